"""A model's nodes as a table, beside a plot of their errors. A capture's dispatches have the same table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from ...models.results import ModelReport, NodeResult
from .plots import INK, as_png, new_figure
from .rendering import render
from .sweep_page import MARKS

_SEVERITY = ("wrong", "error", "no GPU kernel", "not checked", "incomplete", "permitted", "close", "exact")
# Each column's first order has the nodes of most interest on top.
ORDERS: dict[str, Callable[[NodeResult], Any]] = {
    "#": lambda node: node.index,
    "node": lambda node: node.name,
    "op": lambda node: node.op,
    "verdict": lambda node: (_SEVERITY.index(node.verdict), node.ok),
    "alone": lambda node: -(node.error_alone or 0),
    "in graph": lambda node: -(node.error_in_graph or 0),
}
_ROWS_IN_A_STATIC_PAGE, _ROWS_IN_A_WIDGET = 12, 100
_SMALLEST_PLOTTED = 1e-9
# Sorting and paging must not wait for matplotlib. Each is kept with the number of nodes that it shows.
_PLOTS: WeakKeyDictionary[ModelReport, tuple[int, str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Listing:
    """Which rows are shown. A static page has fewer, and nothing to click."""

    column: str = "#"
    reverse: bool = False
    query: str = ""
    start: int = 0
    is_static: bool = False

    def changed(self, name: str, value: str) -> "Listing":
        match name:
            case "sort":
                return Listing(value, self.column == value and not self.reverse, self.query)
            case "find":
                return replace(self, query=value, start=0)
        return replace(self, start=int(value)) if name == "page" else self

    def html(
        self,
        template: str,
        report: Any,
        results: Iterable[tuple[Any, str]],
        orders: Mapping[str, Callable[[Any], Any]],
        **context: Any,
    ) -> str:
        """Each result comes with the text that a search looks in. `orders` has a sort key for each column."""
        found = [each for each, text in results if self.query.strip().lower() in text.lower()]
        length = _ROWS_IN_A_STATIC_PAGE if self.is_static else _ROWS_IN_A_WIDGET
        rows = sorted(found, key=orders[self.column], reverse=self.reverse)[self.start : self.start + length]
        context |= {"found": len(found), "length": length, "columns": orders, "marks": MARKS}
        return render(template, report=report, rows=rows, listing=self, **context)


def model_html(report: ModelReport, listing: Listing | None = None) -> str:
    """Draw a model's report. Without a `listing`, it is a static page of the worst nodes."""
    shown = listing or Listing("alone" if report.ok else "verdict", is_static=True)
    if report.nodes and _PLOTS.get(report, (0, ""))[0] != len(report.nodes):
        _PLOTS[report] = len(report.nodes), _plot(report)
    searched = ((node, f"{node.name} {node.op} {node.verdict}") for node in report.nodes)
    return shown.html("model.html", report, searched, ORDERS, plot=report.nodes and _PLOTS[report][1])


def _plot(report: ModelReport) -> str:
    figure = new_figure(9, 2.1)
    axes, top = figure.subplots(), report.nodes

    def series(error: Callable[[NodeResult], float | None]) -> tuple[Sequence[int], Sequence[float]]:
        points = [(node.index, value) for node in top if (value := error(node)) and value < float("inf")]
        return [index for index, _ in points], [max(value, _SMALLEST_PLOTTED) for _, value in points]

    axes.plot(
        *series(lambda node: node.error_in_graph), ".-", color="C0", linewidth=0.8, markersize=3, label="in the graph"
    )
    axes.plot(*series(lambda node: node.error_alone), ".", color="C1", markersize=3, label="alone")
    if broken := [node.index for node in top if node.error_in_graph == float("inf")]:
        where = axes.get_xaxis_transform()
        axes.plot(broken, [0.97] * len(broken), "x", color="C4", markersize=4, transform=where, label="NaN or infinity")
    if report.first_wrong:
        axes.axvline(report.first_wrong.index, color="C3", linewidth=1, linestyle="--", label="first wrong")
    largest = max(axes.get_ylim()[1] * 10, 1e-4)
    axes.set_ylim(_SMALLEST_PLOTTED / 2, largest)
    axes.set(yscale="log", xlim=(-1, top[-1].index + 1), xlabel="node", ylabel="relative error")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    figure.legend(loc="outside right center", frameon=False, labelcolor=INK, fontsize=9)
    return as_png(figure)
