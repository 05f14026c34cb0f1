"""Grading an exercise: a sweep in which every case must run, and pass."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .. import wgsl
from ..check.case import Case
from ..check.checking import check_case
from ..check.results.report import Report
from ..check.user.kernel import Kernel
from ..core.errors import Error, InputError, brief
from ..debug.shrink import shrink
from ..debug.sweep import plan_sweep
from ..debug.sweep_results import Sweep, run_cell
from ..ui.display.rendering import render
from ..ui.display.sweep_page import sweep_html
from ..wgsl import types
from ..wgsl.builtins import BUILTINS

_FLOATS = {
    *(name for name, each in types.PREDECLARED.items() if each.scalar and each.scalar.is_float),
    *(name for name in BUILTINS if name.startswith("unpack") and name.endswith(("float", "norm"))),
}
_SHRINK_SECONDS = 1


@dataclass(frozen=True, repr=False)
class Grade:
    """True when the answer passed. `failure` is a small case on which it did not, for `wl.Explorer`."""

    sweep: Sweep
    objection: str = ""
    failure: Report | None = None

    def __bool__(self) -> bool:
        return not self.objection

    def __repr__(self) -> str:
        text = f"Not yet. {self.objection}" if self.objection else f"Passed. {self.sweep.summary}"
        return text if self.failure is None else f"{text}\n{self.failure!r}"

    def _repr_html_(self) -> str:
        return render("grade.html", grade=self, matrix=sweep_html(self.sweep) if self.sweep.cells else "")


def grade(answer: Kernel, /, *variations: Mapping[str, Any], bits_only: bool = False, **keywords: Any) -> Grade:
    """Grade a Kernel from `as_op` or `against` on a sweep with these keywords, once for each variation of them.

    `bits_only` turns down an answer that uses floats, which would pass on a driver that happens to keep subnormals.
    """
    if not isinstance(answer, Kernel):
        raise InputError(f"The answer must be a Kernel, not {brief(answer)}.")
    if bits_only and (found := _floats_in(answer)):
        return Grade(Sweep([]), f"Work on the bits alone: what {min(found)} does with edge values is up to the driver.")
    plans = [plan_sweep(answer, **keywords | dict(each)) for each in variations or [{}]]
    done = Sweep(cell for plan in plans for cell in plan.cells)
    cases = [plan.case_of(position) for plan in plans for position in range(len(plan.cells))]
    failed: list[Case] = []
    for position, case in enumerate(cases):
        assert isinstance(case, Case)
        done.cells[position] = cell = run_cell(done.cells[position], case)
        if cell.verdict in ("permitted", "wrong"):
            failed.append(case)
        elif not cell.ok:  # at once, since an endless loop would use up its time limit on every case
            return Grade(done, f"Shape {cell.shape} with pattern {cell.pattern} did not run: {cell.summary}")
    if not failed:
        return Grade(done)
    return Grade(done, f"{len(failed)} of {len(cases)} cases fail.", _small_failure(failed[0], done.cells[0].adapter))


def _floats_in(answer: Kernel) -> frozenset[str]:
    with suppress(Error):  # the run says what is wrong
        return wgsl.outline(answer.source).whole.names & _FLOATS
    return frozenset()


def _small_failure(case: Case, adapter: str) -> Report | None:
    try:
        return shrink(check_case(case, adapter), seconds=_SHRINK_SECONDS)
    except Error:  # a race need not show a second time
        return None
