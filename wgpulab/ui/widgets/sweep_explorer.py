"""A sweep's matrix."""

from typing import Any

from ...check.roles import Subject
from ...debug.sweep import plan_sweep
from ...debug.sweep_results import Sweep
from ..display.sweep_page import sweep_html
from .explorer import Explorer
from .overview import Overview, work_for


class SweepExplorer(Overview):
    """Takes the arguments of `wl.sweep`, or a sweep that has run.

    >>> wl.SweepExplorer("Relu", dtypes=["float32"], patterns=["random"], shapes=[3]).sweep.ok
    True
    """

    _hint = "Click a cell to open it."

    def __init__(self, op: str | Subject | Sweep, /, **keywords: Any) -> None:
        self._sweep = work_for(op, Sweep, plan_sweep, keywords)
        super().__init__(self._sweep)

    @property
    def sweep(self) -> Sweep:
        """Reading it waits for the cases that have yet to run."""
        self._finish()
        return self._sweep

    def _html(self) -> str:
        return sweep_html(self._sweep, clickable=True)

    def _explorer_for(self, cell: int) -> tuple[Explorer, str]:
        each = self._sweep.cells[cell]
        name = f"{each.dtype}, shape {each.shape}, pattern {each.pattern}, variant {each.variant}"
        return Explorer(self._sweep.case_of(cell), adapter=each.adapter or None), name
