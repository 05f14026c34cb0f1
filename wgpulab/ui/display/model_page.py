"""A model's nodes as a table, beside a plot of their errors."""

from collections.abc import Callable, Sequence
from typing import Any

from ...models.results import ModelReport, NodeResult
from .plots import INK, as_png, new_figure
from .rendering import render
from .sweep_page import MARKS

_SEVERITY = ("wrong", "error", "no GPU kernel", "permitted", "close", "exact")
# Each column's first order has the nodes of most interest on top.
ORDERS: dict[str, Callable[[NodeResult], Any]] = {
    "#": lambda node: node.index,
    "node": lambda node: node.name,
    "op": lambda node: node.op,
    "verdict": lambda node: (_SEVERITY.index(node.verdict), node.ok),
    "alone": lambda node: -(node.error_alone or 0),
    "in graph": lambda node: -(node.error_in_graph or 0),
}
_ROWS_IN_A_STATIC_PAGE, _ROWS_IN_A_WIDGET = 12, 2000
_SMALLEST_PLOTTED = 1e-9


def model_html(report: ModelReport, order: tuple[str, bool] | None = None) -> str:
    """`order` is a widget's column and whether it is reversed. A static page lists the worst nodes."""
    column, reverse = order or ("alone" if report.ok else "verdict", False)
    rows = sorted(report.nodes, key=ORDERS[column], reverse=reverse)
    return render(
        "model.html",
        report=report,
        rows=rows[: _ROWS_IN_A_WIDGET if order else _ROWS_IN_A_STATIC_PAGE],
        columns=ORDERS,
        order=(column, reverse),
        marks=MARKS,
        clickable=order is not None,
        plot=report.nodes and _plot(report),
    )


def _plot(report: ModelReport) -> str:
    figure = new_figure(3.55, 3.7)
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
    axes.set(yscale="log", xlim=(-1, top[-1].index + 1), xlabel="node", ylabel="error, as a share of the largest value")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    figure.legend(loc="outside upper center", ncols=2, frameon=False, labelcolor=INK, fontsize=9)
    return as_png(figure)
