"""A sweep's matrix."""

from typing import Any

from ...check.roles import Subject
from ...debug.sweep import plan_sweep
from ...debug.sweep_results import Sweep
from ..display.sweep_page import sweep_html
from .explorer import Explorer
from .overview import Overview, work_for


class SweepExplorer(Overview):
    """A widget that runs a sweep, and shows its verdicts as a matrix.

    It fills in as it runs, and can be cancelled and resumed. A click on a cell opens its case in an Explorer.

    Parameters:
        op: An op as in `wl.sweep`, or a sweep that has run.
        **keywords: The other arguments of `wl.sweep`.

    Examples:
        >>> wl.SweepExplorer("Relu", dtypes=["float32"], patterns=["random"], shapes=[3]).sweep.ok
        True
    """

    _hint = "Click a cell to open it."

    def __init__(self, op: str | Subject | Sweep, /, **keywords: Any) -> None:
        self._sweep = work_for(op, Sweep, plan_sweep, keywords)
        super().__init__(self._sweep)

    @property
    def sweep(self) -> Sweep:
        """The sweep. Reading it waits for the cases that are left, unless you cancelled them."""
        self._finish()
        return self._sweep

    def _html(self) -> str:
        return sweep_html(self._sweep, clickable=True)

    def _explorer_for(self, cell: int) -> tuple[Explorer, str]:
        each = self._sweep.cells[cell]
        name = f"{each.dtype}, shape {each.shape}, pattern {each.pattern}, variant {each.variant}"
        return Explorer(self._sweep.case_of(cell), adapter=each.adapter or None), name
