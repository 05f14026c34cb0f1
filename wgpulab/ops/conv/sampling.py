"""Generated inputs for convolutions, and how their axes go together."""

from collections.abc import Callable, Hashable, Mapping, Sequence

from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ..common import windows
from ..spec.node import Node
from ..spec.sampling import Sampling

EXAMPLE_SHAPE = "1x2x6x7"
CHOICES: Mapping[str, Callable[[int], Sequence[str]]] = {"auto_pad": lambda version: windows.AUTO_PADS}
_OUTPUTS_PER_GROUP = 3


def image_and_weights(sampling: Sampling, transposed: bool = False) -> tuple[Array, Array]:
    """Unless its shape is given, the kernel is 3 taps long, or as long as the axis. A row is one pixel's channels."""
    sampling.allow_shapes(2, "X's, or X's and W's")
    x, groups = sampling.shapes[0], sampling.attrs["group"]
    usual = [min(max(size, 1), 3) for size in windows.spatial_shape(x)]
    kernel = sampling.attrs["kernel_shape"] or usual
    if groups < 1 or x[1] % groups:
        raise InputError(f"group is {groups}, but must be a divisor of X's {x[1]} channels.", "group")
    if min(kernel) < 1:
        raise InputError(f"kernel_shape is {list(kernel)}; each entry must be 1 or more.", "kernel_shape")
    channels = (x[1], _OUTPUTS_PER_GROUP) if transposed else (groups * _OUTPUTS_PER_GROUP, x[1] // groups)
    w: Shape = sampling.shape(1, (*channels, *kernel))
    if len(w) != len(x):
        raise InputError(f"W has shape {w}, but must have the rank of X, which is {len(x)}.", "shape")
    return sampling.make(x, [1]), sampling.make(w, [int(not transposed), *range(2, len(w))])


def axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    """Channels can only be cut where there is one group, and kernels not at all."""
    inputs, outputs = ("c", "m") if node.attrs["group"] == 1 else (None, None)
    rank = len(node.tensors[0].shape) - 2
    weights = [inputs, outputs] if node.op == "ConvTranspose" else [outputs, inputs]
    by_name = {"x": ["n", inputs, *range(rank)], "w": weights + [None] * rank}
    return [
        by_name.get(formal.name.lower(), [outputs] * len(x.shape))
        for formal, x in zip(node.formals, node.tensors, strict=True)
    ]
