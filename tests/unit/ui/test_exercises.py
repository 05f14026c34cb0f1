"""Each exercise's grader passes honest answers, and tells wrong ones why they fail, on every driver."""

import re

import pytest
from course import EXERCISES, UNTAUGHT
from exercise_answers import HONEST, RIGHT_MUTANTS, STARTERS, WRONG
from wgsl_mutants import BARRIER, mutants_of

from wgpulab.tutorial import grade, grading

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def on_each_adapter(adapter, monkeypatch):
    monkeypatch.setenv("WGPULAB_ADAPTER", adapter.name)


def each_answer(answers):
    listed = [(name, number, answer) for name in answers for number, answer in enumerate(answers[name])]
    return [pytest.param(EXERCISES[name], *answer, id=f"{name}-{number}") for name, number, answer in listed]


def edited(exercise, old, new):
    assert any(old in source for source in exercise.solution)
    return [source.replace(old, new) for source in exercise.solution]


def assert_turned_down(grade, reason):
    said = repr(grade)
    assert not grade and re.search(reason, said, re.DOTALL), said
    assert not re.search(UNTAUGHT, said + grade._repr_html_()), said


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_passes_and_an_idle_kernel_does_not(name, on_each_adapter, monkeypatch):
    monkeypatch.setattr(grading, "_made_small", lambda failure: failure)
    kernel, *rest = EXERCISES[name].solution
    assert (passed := EXERCISES[name].graded(kernel, *rest)), repr(passed)
    idle = re.sub(r"(fn main\(.*?\) \{\n).*?^\}", r"\1}", kernel, count=1, flags=re.DOTALL | re.MULTILINE)
    assert not EXERCISES[name].graded(idle, *rest, grader=up_to_a_failure)


@pytest.mark.parametrize("name", STARTERS)
def test_the_starter_is_told_what_it_lacks(name, on_each_adapter):
    assert_turned_down(EXERCISES[name].graded(*EXERCISES[name].answer), STARTERS[name])


@pytest.mark.parametrize(("exercise", "old", "new", "reason"), each_answer(WRONG))
def test_a_wrong_answer_gets_its_reason(exercise, old, new, reason, on_each_adapter, monkeypatch):
    # A reason with values in it needs the smallest case, however slow the machine. The others need no shrinking.
    monkeypatch.setattr(grading, "_SHRINK_SECONDS", 120 if "Given" in reason else 0.01)
    assert_turned_down(exercise.graded(*edited(exercise, old, new), grader=up_to_a_failure), reason)


@pytest.mark.parametrize(("exercise", "old", "new"), each_answer(HONEST))
def test_another_honest_answer_passes(exercise, old, new, on_each_adapter):
    assert (passed := exercise.graded(*edited(exercise, old, new))), repr(passed)


def up_to_a_failure(answer, *variations, **keywords):
    """Grade one group of cases at a time, which saves the time of those after a failure."""
    grades = []
    for variation in variations or [{}]:
        grades.append(found := grade(answer, variation, **keywords))
        if not all(cell.ok for cell in found.sweep.cells):
            return found
    return min(grades, key=bool)


@pytest.mark.parametrize("name", EXERCISES)
def test_each_mutant_of_the_solution_fails_with_a_reason_or_is_right(name, monkeypatch):
    monkeypatch.setenv("WGPULAB_ADAPTER", grading._SIMULATOR)
    monkeypatch.setattr(grading, "_made_small", lambda failure: failure)
    exercise, right = EXERCISES[name], RIGHT_MUTANTS.get(name, {})
    kernel, *rest = exercise.solution
    mutants, passed = mutants_of(kernel.replace("%%wgsl", "//", 1)), set()
    for mutant in mutants:
        options = {"timeout": 0.5} if mutant.may_never_end and mutant.line not in right else {}
        found = exercise.graded(f"%%wgsl{mutant.source[2:]}", *rest, grader=up_to_a_failure, **options)
        if found:
            passed.add(mutant.line)
        elif found.failure is None:
            assert mutant.may_never_end and re.search("stopped after|never ends|reads \\d+", found.reason), found.reason
        else:
            assert_turned_down(found, "Race on" if mutant.kind == BARRIER else r"at line \d|should be|the answer is")
    assert mutants and passed == set(right)
