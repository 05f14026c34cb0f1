"""A sweep's matrix."""

from typing import Any

from ...check.roles import Subject
from ...debug.sweep import plan_sweep
from ...debug.sweep_results import Sweep
from ..display.sweep_page import sweep_html
from .explorer import Explorer
from .overview import Overview, work_for


class SweepExplorer(Overview):
    """Takes the arguments of `wl.sweep`, or a sweep that has run. `sweep` holds the results so far."""

    _hint = "Click a cell to open it."

    def __init__(self, op: str | Subject | Sweep, /, **keywords: Any) -> None:
        self.sweep = work_for(op, Sweep, plan_sweep, keywords)
        super().__init__(self.sweep)

    def _html(self) -> str:
        return sweep_html(self.sweep, clickable=True)

    def _explorer_for(self, cell: int) -> Explorer:
        return Explorer(self.sweep.case_of(cell), adapter=self.sweep.cells[cell].adapter or None)
