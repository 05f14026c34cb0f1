"""The lessons and their exercises, for the tests."""

import json
import re
from dataclasses import dataclass
from functools import cache

import nbformat

import wgpulab as wl
from wgpulab.core import resources

FIRST_PAGE, *LESSONS = NOTEBOOKS = sorted(resources.NOTEBOOKS.glob("*.ipynb"))
# The lab's reports use these words, but no lesson teaches them.
UNTAUGHT = r"unexplained|logic error|suspect|RMS|honest implementation|float64|taint|wl\.trace|\[\[\["


@cache
def cells_of(path):
    """This skips nbformat's validation, which is slow, and which one test does."""
    return nbformat.v4.to_notebook_json(json.loads(path.read_bytes())).cells


def tagged(path, tag):
    return [cell for cell in cells_of(path) if tag in cell.metadata.get("tags", ())]


@dataclass(frozen=True)
class Exercise:
    """Each field holds the source of the cells with that tag."""

    setup: list[str]
    answer: list[str]
    solution: list[str]
    grade: str

    @property
    def name(self):
        return re.search(r'exercise="(\w+)"', self.grade)[1]

    def graded(self, *answer, grader=None, **options):
        """Give what a fresh kernel makes of the exercise, with these cells as the answer."""
        names = {}
        for source in [*self.setup, *answer]:
            if source.startswith("%%wgsl"):
                names["answer"] = wl.Kernel(source.replace("%%wgsl", "//", 1), name="answer", **options)
            else:
                exec(source.replace("solution_launch", "launch"), names)
        return eval(self.grade, names | ({"grade": grader} if grader else {}))


def _exercises(path):
    setup, answers, solutions, grades = (
        [cell.source for cell in tagged(path, tag)] for tag in ("setup", "answer", "solution", "grade")
    )
    if len(grades) == 1:
        return [Exercise(setup, answers, solutions, grades[0])]
    return [Exercise(setup, [a], [b], c) for a, b, c in zip(answers, solutions, grades, strict=True)]


EXERCISES = {each.name: each for path in LESSONS for each in _exercises(path)}
