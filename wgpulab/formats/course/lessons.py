"""The list of lessons, and which of their exercises the learner has passed."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from ...core import atomic_files, resources

FIRST_PAGE = "00_contents.ipynb"
_PASSED = Path("passed")


@dataclass(frozen=True)
class Lesson:
    file: str
    title: str
    question: str
    exercises: list[str]


def lessons() -> list[Lesson]:
    return [_lesson(path) for path in sorted(resources.NOTEBOOKS.glob("*.ipynb")) if path.name != FIRST_PAGE]


def _lesson(path: Path) -> Lesson:
    notebook = json.loads(path.read_bytes())
    text = "\n".join("".join(cell["source"]) for cell in notebook["cells"])
    title = text.partition("\n")[0].removeprefix("# ")
    return Lesson(path.name, title, notebook["metadata"]["question"], re.findall(r'exercise="(\w+)"', text))


def keep_answer(exercise: str, source: str) -> Path:
    """The kept answer is the tick. It goes by the exercise's name, so it outlasts a lesson's new name or number."""
    atomic_files.write(path := _PASSED / f"{exercise}.wgsl", source, parents=True)
    return path


@dataclass(frozen=True, repr=False)
class Contents:
    markdown: str

    def __repr__(self) -> str:
        return self.markdown

    def _repr_markdown_(self) -> str:
        return self.markdown


def contents(folder: str | Path = ".") -> Contents:
    """List the lessons, with a tick for each one whose exercises you have passed.

    Parameters:
        folder: The folder of your notebooks. The grader keeps each answer that passes in its subfolder `passed`.

    Returns:
        A table that draws itself in a notebook.

    Examples:
        >>> str(contents()).splitlines()[0]
        'You have passed no lesson yet. Begin with [1. A primer for NumPy users](01_primer.ipynb).'
    """
    rows, left, every = [], [], lessons()
    for lesson in every:
        count = sum((folder / _PASSED / f"{name}.wgsl").exists() for name in lesson.exercises)
        link, total = f"[{lesson.title}]({lesson.file})", len(lesson.exercises)
        tick = "✓" if count == total else f"{count} of {total}" if count else ""
        rows.append(f"| {tick} | {link} | {lesson.question} |")
        left += [link] if count < total else []
    if not left:
        head = "You have passed every lesson."
    elif len(left) == len(every):
        head = f"You have passed no lesson yet. Begin with {left[0]}."
    else:
        head = f"You have passed {len(every) - len(left)} of {len(every)} lessons. Next is {left[0]}."
    return Contents("\n".join([head, "", "| passed | lesson | its question |", "| :-: | :-- | :-- |", *rows]))
