"""Each exercise's grader passes honest answers, and tells wrong ones why they fail, on every driver."""

import re

import pytest
from course import LESSONS, graded, sources
from exercise_answers import HONEST, STARTERS, WRONG

from wgpulab.tutorial import grading

pytestmark = pytest.mark.slow

every_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


@pytest.fixture(autouse=True)
def on_each_adapter(adapter, monkeypatch):
    monkeypatch.setenv("WGPULAB_ADAPTER", adapter.name)


def each_answer(answers):
    listed = [(path, number, answer) for path in LESSONS for number, answer in enumerate(answers[path.name[:2]])]
    return [pytest.param(path, *answer, id=f"{path.stem}-{number}") for path, number, answer in listed]


def edited(path, old, new):
    solution = sources(path, "solution")
    assert any(old in source for source in solution)
    return [source.replace(old, new) for source in solution]


def assert_turned_down(grade, reason):
    said = repr(grade)
    assert not grade and re.search(reason, said, re.DOTALL), said
    assert "unexplained" not in said + grade._repr_html_(), said


@every_lesson
def test_the_solution_passes_and_an_idle_kernel_does_not(path):
    kernel, *rest = sources(path, "solution")
    assert graded(path, kernel, *rest)
    idle = re.sub(r"(fn main\(.*?\) \{\n).*?^\}", r"\1}", kernel, count=1, flags=re.DOTALL | re.MULTILINE)
    assert not graded(path, idle, *rest)


@every_lesson
def test_the_starter_is_told_what_it_lacks(path):
    assert_turned_down(graded(path, *sources(path, "answer")), STARTERS[path.name[:2]])


@pytest.mark.parametrize(("path", "old", "new", "reason"), each_answer(WRONG))
def test_a_wrong_answer_gets_its_reason(path, old, new, reason, monkeypatch):
    if re.search("Given|got ", reason):  # the values are those of the smallest case, however slow the machine
        monkeypatch.setattr(grading, "_SHRINK_SECONDS", 120)
    assert_turned_down(graded(path, *edited(path, old, new)), reason)


@pytest.mark.parametrize(("path", "old", "new"), each_answer(HONEST))
def test_another_honest_answer_passes(path, old, new):
    assert (grade := graded(path, *edited(path, old, new))), repr(grade)
