"""A sweep's matrix."""

from typing import Any

from ..display.matrix import sweep_html
from ..workbench.launch import Custom
from ..workbench.sweep import plan_sweep
from ..workbench.sweep_results import Sweep
from .explorer import Explorer
from .overview import Overview


class SweepExplorer(Overview):
    """Takes the arguments of `wl.sweep`, or a sweep that has run. `sweep` holds the results so far."""

    _hint = "Click a cell to open it."

    def __init__(self, op: str | Custom | Sweep, /, *, executor: Any = None, **keywords: Any) -> None:
        self.sweep = op if isinstance(op, Sweep) else plan_sweep(op, executor, keywords)
        super().__init__(self.sweep)

    def _html(self) -> str:
        return sweep_html(self.sweep, clickable=True)

    def _explorer_for(self, cell: int) -> Explorer:
        return Explorer(self.sweep.case_of(cell), adapter=self.sweep.cells[cell].adapter or None)
