"""A model's nodes, and their errors."""

from typing import Any

from ...formats.model_files import plan_model_check
from ...models.results import ModelReport
from ..display.model_page import model_html
from .explorer import Explorer
from .overview import ListingOverview, work_for

_INPUTS = {"reference": "the reference's inputs", "running": "the inputs that it really got"}


class ModelExplorer(ListingOverview):
    """A widget that checks a model, and plots its nodes' errors beside a table that you can sort and search.

    It fills in as it runs, and can be cancelled and resumed. A click on a node opens it in an Explorer, on the inputs
    that it really got or on the reference's.

    Parameters:
        model: A model as in `wl.check_model`, or the result of that function.
        feeds: The model's inputs, as in `wl.check_model`.
        **options: The other arguments of `wl.check_model`.

    Examples:
        >>> model = onnx.parser.parse_model('<opset_import: ["": 18]> g (float[2] x) => (float[2] y) { y = Relu(x) }')
        >>> wl.ModelExplorer(model).report.ok
        True
    """

    _hint = "Click a node to open it, or a heading to sort."
    _searched = "name, op or verdict"
    _step_seconds = 1.0  # each step redraws the plot

    def __init__(self, model: Any, feeds: Any = None, **options: Any) -> None:
        self._report = work_for(model, ModelReport, plan_model_check, {"feeds": feeds, **options})
        self._inputs = self._report.default_inputs
        super().__init__(self._report)

    @property
    def report(self) -> ModelReport:
        """The model's result. Reading it waits for the nodes that are left, unless you cancelled the check."""
        self._finish()
        return self._report

    @property
    def _other_inputs(self) -> str:
        return next(name for name in _INPUTS if name != self._inputs)

    def _html(self) -> str:
        return model_html(self._report, self._listing)

    def _explorer_for(self, cell: int) -> tuple[Explorer, str]:
        report = self._report.open(cell, self._inputs)
        node = next(each for each in self._report.nodes if each.index == cell)
        fault = f", where it makes {node.makes}" if node.makes and self._inputs == "running" else ""
        return Explorer(report), f"{node}, on {_INPUTS[self._inputs]}{fault}"

    def _alternative(self) -> str:
        return f"Open it on {_INPUTS[self._other_inputs]}"

    def _change(self, name: str, value: str) -> None:
        super()._change(name, value)
        if name == "alternative" and self._opened:
            self._inputs = self._other_inputs
            self._open(self._opened["cell"])
