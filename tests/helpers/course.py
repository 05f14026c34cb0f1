"""The lessons and their exercises, for the tests."""

import nbformat

import wgpulab as wl
from wgpulab.core import resources

LESSONS = sorted(resources.NOTEBOOKS.glob("*.ipynb"))


def cells_of(path):
    return nbformat.read(path, as_version=4).cells


def tagged(path, tag):
    return [cell for cell in cells_of(path) if tag in cell.metadata.get("tags", ())]


def sources(path, tag):
    return [cell.source for cell in tagged(path, tag)]


def graded(path, *answer):
    """What a fresh kernel makes of the exercise, with these cells as the answer."""
    names = {}
    for source in [*sources(path, "setup"), *answer]:
        if source.startswith("%%wgsl"):
            names["answer"] = wl.Kernel(source.replace("%%wgsl", "//", 1), name="answer")
        else:
            exec(source, names)
    (grader,) = sources(path, "grade")
    return eval(grader, names)
