"""Grading an exercise: every case must run and pass, on the reader's adapter and in the simulator."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .. import wgsl
from ..check import case_line
from ..check.arguments import make_case
from ..check.case import Case
from ..check.checking import diagnosed, examined, judged
from ..check.results.report import INCOMPLETE, Report
from ..check.user.kernel import Kernel
from ..core import progress
from ..core.errors import Error, InputError, ProgramError, brief
from ..debug.shrink import shrink
from ..debug.sweep import plan_sweep
from ..debug.sweep_results import ERROR, Cell, Sweep, filled_in
from ..formats.course.lessons import keep_answer
from ..runtime import adapters
from ..wgsl import types
from ..wgsl.builtins import BUILTINS
from . import reads as read_counts
from .grades import Grade
from .reasons import has_right_values

_FLOATS = {
    *(name for name, each in types.PREDECLARED.items() if each.scalar and each.scalar.is_float),
    *(name for name in BUILTINS if name.startswith("unpack") and name.endswith(("float", "norm"))),
}
_SIMULATOR = "simulator:flush=1"
_RECIPE = {"shape", "shapes", "dtype", "dtypes", "pattern", "patterns", "seed"}
_SHRINK_SECONDS = 2


def grade(
    answer: Kernel,
    /,
    *variations: Mapping[str, Any],
    exercise: str | None = None,
    bits_only: bool = False,
    must_use: Mapping[str, str] | None = None,
    reads: Mapping[str, int] | None = None,
    **keywords: Any,
) -> Grade:
    """Grade a kernel on a list of cases, and say why the first one that fails does so.

    Each case runs on your adapter and in the simulator, which flushes subnormals and looks for hazards. So a race, a
    float comparison that flushing breaks, or a compare-exchange with no retry fails on every driver. So does a
    kernel that a browser would refuse, that waives a hazard, or that could not be examined whole.

    Parameters:
        answer: A Kernel from `as_op` or `against`.
        *variations: The groups of cases, the simplest first. Each is a dict that amends `keywords`. Its `about` says
            what the group tests, in words that can follow "It fails on". Its `inputs` is a list of the op's input
            arrays, which make one case in the place of generated ones.
        exercise: The exercise's name. An answer that passes is kept as `passed/NAME.wgsl`, which `contents` ticks. A
            Kernel named "solution" is not kept.
        bits_only: Turn down an answer that names a float type, even if every case passes.
        must_use: Names that the answer must have in its code, each with a sentence that says why.
        reads: The most numbers that any one thread may read, by address space, as in `{"storage": 1, "workgroup": 9}`.
        **keywords: What `wl.sweep` takes, such as `shapes`, `patterns` and the op's attributes.

    Returns:
        A grade, which is true if the answer passed and draws itself in a notebook. `reason` says why it did not,
        `failure` is the Report of a small failing case, and `sweep` holds each case's verdict.

    Examples:
        >>> copy = wl.Kernel('''
        ...     @group(0) @binding(0) var<storage, read> x: array<i32>;
        ...     @group(0) @binding(1) var<storage, read_write> y: array<i32>;
        ...     @compute @workgroup_size(1)
        ...     fn main(@builtin(workgroup_id) id: vec3u) { y[id.x] = x[id.x]; }''')
        >>> bool(grade(copy.as_op("Identity"), shapes=[(5,)], patterns=["random"]))
        True
        >>> grade(copy.as_op("Abs"), {"about": "a negative number", "inputs": [np.int32([-2])]}).reason
        'It fails on a negative number. Given [-2], the answer is [2], but the kernel gives [-2].'
    """
    if not isinstance(answer, Kernel):
        raise InputError(f"The answer must be a Kernel, not {brief(answer)}.")
    if exercise is not None and not str(exercise).isidentifier():
        raise InputError(f"An exercise's name must be an identifier, not {brief(exercise)}.", "exercise")
    if not isinstance(reads or {}, Mapping) or not {*(reads or ())} <= read_counts.SPACES.keys():
        raise InputError(f'reads must be a dict with the keys "storage" or "workgroup", not {brief(reads)}.', "reads")
    if not isinstance(must_use or {}, Mapping):
        raise InputError(f"must_use must be a dict of names and reasons, not {brief(must_use)}.", "must_use")
    planned = [test for each in variations or [{}] for test in _plan(answer, keywords | dict(each))]
    done, topics = Sweep(cell for _, cell, _ in planned), [about for about, _, _ in planned]
    failure, failed_on, objection = None, "", ""
    for position, (about, cell, case) in enumerate(planned):
        try:
            with progress.shown(f"Grading case {position + 1} of {len(planned)}"):
                report = _strictest_report(case.unshared(), cell.adapter)
        except Error as error:  # at once, since an endless loop would use up its time limit on every case
            done.cells[position] = replace(cell, verdict=ERROR, summary=str(error))
            which = f"The case of {about}" if about else f"Shape {cell.shape} with pattern {cell.pattern}"
            return Grade(done, str(error) if isinstance(error, ProgramError) else f"{which} did not run: {error}")
        if failure is None and not report.ok:
            failure, failed_on = (report := diagnosed(report)), about
        elif failure is None and not objection:
            objection = _waiver(report) or (read_counts.excess(report, reads) if reads else "")
        done.cells[position] = filled_in(cell, report)
    if failure is not None:
        count = sum(not cell.ok for cell in done.cells)
        objection = f"{count} of {len(planned)} cases {'fails' if count == 1 else 'fail'}."
        small = _made_small(failure)
        return Grade(done, objection, small, failed_on, small is not failure, topics)
    names = _names_in(answer)
    for name, why in (must_use or {}).items():
        if name not in names:
            objection = f"The values are right here, but the answer needs `{name}`. {why}"
    if bits_only and (found := names & _FLOATS):
        objection = f"Work on the bits alone: what {min(found)} does with edge values is up to the driver."
    return Grade(done, objection) if objection else Grade(done, topics=topics, note=_keep(answer, exercise))


def _waiver(report: Report) -> str:
    return next((f"An exercise allows no waiver. {each.message}" for each in report.hazards if each.waived), "")


def _keep(answer: Kernel, exercise: str | None) -> str:
    if exercise is None:
        return ""
    if answer.name == "solution":
        return "Only an answer of your own gets a tick."
    try:
        return f"Your answer is kept in `{keep_answer(exercise, answer.source)}`."
    except InputError as error:
        return f"It gets no tick on the first page. {error}"


def _plan(answer: Kernel, keywords: dict[str, Any]) -> Iterator[tuple[str, Cell, Case]]:
    about, inputs = str(keywords.pop("about", "")), keywords.pop("inputs", None)
    if inputs is None:
        sweep = plan_sweep(answer, **keywords)
        for position, cell in enumerate(sweep.cells):
            case = sweep.case_of(position)
            assert isinstance(case, Case)
            yield about, cell, case
        return
    if not isinstance(inputs, list | tuple) or not inputs:
        raise InputError(f"inputs must be a list with an array for each of the op's inputs, not {brief(inputs)}.")
    asked = keywords.pop("adapters", None) or [keywords.pop("adapter", None)]
    case = make_case(answer, inputs, {name: value for name, value in keywords.items() if name not in _RECIPE})
    shape = case_line.shapes_to_text(list(case.shapes))
    for adapter in adapters.adapters() if asked == "all" else [asked] if isinstance(asked, str) else asked:
        yield about, Cell(shape, case.dtype, "", answer.name, adapters.choose(adapter).name, str(case)), case


def _strictest_report(case: Case, adapter: str) -> Report:
    """Give the adapter's Report, unless only the simulator's values are wrong. It has no causes yet."""
    report = examined(judged(case, adapter))
    if not report.ok or adapter == _SIMULATOR:
        return report
    simulated = judged(case, _SIMULATOR)
    return report if has_right_values(simulated) else examined(simulated)


def _made_small(failure: Report) -> Report:
    """A case that was written by hand is small already, and shows just what its `about` says."""
    assert failure.case
    if not failure.case.pattern or failure.verdict == INCOMPLETE:
        return failure
    small = shrink(failure, seconds=_SHRINK_SECONDS)
    # A smaller shape may bring out another hazard, which is not what the case is about.
    return small if small.case is not failure.case and _first_hazard(small) == _first_hazard(failure) else failure


def _first_hazard(report: Report) -> tuple[str, tuple[int, ...]] | None:
    return next(((each.kind, each.lines) for each in report.hazards if each.fails), None)


def _names_in(answer: Kernel) -> frozenset[str]:
    with suppress(Error):  # the run says what is wrong
        return wgsl.outline(answer.source).whole.names
    return frozenset()
