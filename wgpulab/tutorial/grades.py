"""A grade, in words and as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..check.results.report import Report
from ..core.dtypes import Array
from ..debug.sweep_results import Sweep
from ..numerics import bits
from ..runtime import simulated
from ..ui.display.rendering import render
from ..ui.display.sweep_page import sweep_html

_MOST_VALUES_IN_A_SENTENCE = 16


@dataclass(frozen=True, repr=False)
class Grade:
    """True when the answer passed. `failure` is a small case on which it did not, for `wl.Explorer`."""

    sweep: Sweep
    objection: str = ""
    failure: Report | None = None
    failed_on: str = ""  # what the first failing case is about
    is_shrunk: bool = False
    topics: Sequence[str] = ()  # what each of the sweep's cells is about
    notes: Sequence[str] = ()  # what the simulator left out

    @property
    def reason(self) -> str:
        """Why the answer did not pass, in a few sentences."""
        if self.failure is None:
            return self.objection
        sentences = [f"It fails on {self.failed_on}."] if self.failed_on else []
        if self.is_shrunk:
            sentences.append("Here is a small case with the same fault.")
        if self.failure.adapter and simulated.is_named(self.failure.adapter.name):
            sentences.append("This run is simulated: your adapter may hide a fault that other GPUs show.")
        hazard = next((each.message for each in self.failure.hazards if each.fails), None)
        return " ".join([*sentences, hazard or _example(self.failure)])

    @property
    def _checklist(self) -> dict[str, bool]:
        failed = {about for about, cell in zip(self.topics, self.sweep.cells, strict=False) if not cell.ok}
        return {about: about not in failed for about in self.topics if about}

    def __bool__(self) -> bool:
        return not self.objection

    def __repr__(self) -> str:
        if self.failure is not None:
            return f"Not yet. {self.objection} {self.reason}\n{self.failure!r}"
        return "\n".join([f"Passed. {self.sweep.summary}", *self.notes]) if self else f"Not yet. {self.objection}"

    def _repr_html_(self) -> str:
        # One group alone, since two may hold the same shape and pattern.
        cells = zip(self.topics, self.sweep.cells, strict=False)
        group = Sweep(cell for about, cell in cells if about == self.failed_on and cell.pattern)
        matrix = sweep_html(group) if group.cells else ""
        return render("grade.html", grade=self, checklist=self._checklist, matrix=matrix)


def _example(report: Report) -> str:
    """A small case's values, or else the first wrong element of a large one."""
    assert report.case
    inputs, (first, *others) = report.case.inputs, report.comparisons
    is_plain = not (others or first.unwritten.any() or first.overrun_bytes) and first.misshapen is None
    if is_plain and sum(each.size for each in (*inputs, first.want)) <= _MOST_VALUES_IN_A_SENTENCE:
        given = " and ".join(map(_listed, inputs))
        return f"Given {given}, the answer is {_listed(first.want)}, but the kernel gives {_listed(first.got)}."
    wrong = next((each for each in report.mismatches(1) if each.verdict != "close"), None)
    return f"The first wrong element is {wrong}." if wrong and is_plain else report.summary_of_values


def _listed(array: Array) -> str:
    if array.ndim:
        return f"[{', '.join(_listed(np.asarray(each)) for each in array)}]"
    return f"NaN ({bits.to_hex(array)})" if bits.is_nan(array) else bits.to_text(array)
