"""A model's nodes, and their errors."""

from typing import Any

from ...formats.model_files import plan_model_check
from ...models.results import ModelReport
from ..display.model_page import ORDERS, model_html
from .explorer import Explorer
from .overview import Overview, work_for


class ModelExplorer(Overview):
    """Takes the arguments of `wl.check_model`, or its result. `report` holds the nodes so far."""

    _hint = "Click a node to open it with its real inputs, or a heading to sort."
    _step_seconds = 1.0  # each step redraws the plot

    def __init__(self, model: Any, feeds: Any = None, **options: Any) -> None:
        self.report = work_for(model, ModelReport, plan_model_check, {"feeds": feeds, **options})
        self._order = ("#", False)
        super().__init__(self.report)

    def _html(self) -> str:
        return model_html(self.report, self._order)

    def _explorer_for(self, cell: int) -> Explorer:
        return Explorer(self.report.open(cell))

    def _sort(self, column: str) -> None:
        if column in ORDERS:
            self._order = column, self._order == (column, False)
