"""Plots as pictures that read on light and dark themes, and on a repository's page."""

import base64
import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK = "#808080"


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # here, since it takes half a second to load

    return Figure(figsize=(width, height), dpi=90, layout="constrained")


def as_png(figure: "Figure") -> str:
    """Give the figure as a PNG in base64."""
    for axes in figure.axes:
        axes.tick_params(colors=INK, labelsize=8, which="both")
        axes.spines[:].set_color(INK)
        for text in (axes.title, axes.xaxis.label, axes.yaxis.label):
            text.set(color=INK, fontsize=10)
    png = io.BytesIO()
    figure.savefig(png, format="png", transparent=True, metadata={"Software": None})
    return base64.b64encode(png.getvalue()).decode()
