"""The strided copy, which other families use to move a tensor bit for bit."""

from ..program import Dispatch, Tensor, View, read, write
from ..shapes import ceil_div
from .declarations import WORKGROUP


def copy(x: Tensor, y: Tensor, view: View | None = None) -> Dispatch:
    """Write the elements of `view`, or all of x, to y in row-major order."""
    return Dispatch(
        "copy/strided.wgsl",
        ceil_div(y.size, WORKGROUP),
        {"x": read(x, view=view or View.contiguous((x.size,))), "y": write(y)},
        options={"workgroup": WORKGROUP},
    )
