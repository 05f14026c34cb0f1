"""The passes that every family needs: copying a tensor bit for bit, and clearing one."""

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


def clear(**counters: Tensor) -> Dispatch:
    """Zero uint32 tensors. Scratch memory holds anything until a pass writes it."""
    return Dispatch(
        "copy/clear.wgsl",
        ceil_div(max(tensor.size for tensor in counters.values()), WORKGROUP),
        {name: write(tensor) for name, tensor in counters.items()},
        options={"workgroup": WORKGROUP, "names": tuple(counters)},
    )
