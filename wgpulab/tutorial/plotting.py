"""Plots for the lessons."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..ui.display.plots import INK, as_png, new_figure

_STYLE: dict[Any, Any] = {"text.color": INK, "font.size": 9, "legend.frameon": False}


@contextmanager
def plot(description: str, *, size: tuple[float, float] = (7, 2.6), columns: int = 1) -> Iterator[Any]:
    """Draw a Matplotlib plot that reads on a light theme and on a dark one. It is shown when the block ends.

    Parameters:
        description: What the plot shows, for readers who cannot see it.
        size: Its width and height in inches.
        columns: How many panels stand side by side.

    Yields:
        The Matplotlib axes to draw on, or an array of them for several columns.

    Examples:
        >>> with plot("The first squares") as axes:
        ...     lines = axes.plot([0, 1, 4, 9])
        Plot: The first squares
    """
    import matplotlib  # here, since these take a second to load
    from IPython.display import display

    with matplotlib.rc_context(_STYLE):
        figure = new_figure(*size)
        yield figure.subplots(1, columns)
        display(_Picture(description, as_png(figure)))  # type: ignore[no-untyped-call]


class _Picture:
    def __init__(self, description: str, png: str) -> None:
        self._description, self._png = description, png

    def __repr__(self) -> str:
        return f"Plot: {self._description}"

    def _repr_png_(self) -> tuple[str, dict[str, str]]:
        return self._png, {"alt": self._description}
