"""The passes that every family needs: copying a tensor bit for bit, and clearing one."""

from ...program import Dispatch, Tensor, View, write
from ..spec.variants import per_thread
from .moving import strided


def copy(x: Tensor, y: Tensor, view: View | None = None) -> Dispatch:
    """Write the elements of `view`, or all of x, to y in row-major order."""
    return strided(x, y, view or View.contiguous((y.size,)))


def clear(**counters: Tensor) -> Dispatch:
    """Zero uint32 tensors. Scratch memory holds anything until a pass writes it."""
    bindings = {name: write(tensor) for name, tensor in counters.items()}
    return per_thread(
        "common/copy/clear.wgsl", max(each.size for each in counters.values()), bindings, names=tuple(counters)
    )
