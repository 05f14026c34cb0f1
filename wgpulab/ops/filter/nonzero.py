"""NonZero and Compress."""

import math
from collections.abc import Sequence

import numpy as np

from ...core import shapes
from ...core.dtypes import BOOL, INT64, UINT32, Array
from ...core.errors import InputError
from ...core.shapes import Shape, ceil_div
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Tensor, View, read, u32, write
from ..common.steps import Steps
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import per_thread
from .kernels import KERNELS, Filter, Tally

_MARKS_PER_WORD = 32


def nonzero(steps: Steps, x: Tensor, shape: Shape) -> Tally:
    """The indices of the non-zero elements among x's first, seen in `shape`. They come as one row for each axis."""
    size = math.prod(shape)
    masks, counts = (Tensor(UINT32, (ceil_div(size, _MARKS_PER_WORD),)) for _ in range(2))
    bindings = {"x": read(x.reshaped((x.size,)), 4), "masks": write(masks), "counts": write(counts)}
    steps.add(per_thread("filter/masks.wgsl", masks.size, bindings, {"count": u32(size)}, x.dtype, naive=steps.naive))

    def finish(count: int) -> Sequence[Tensor]:
        y = Tensor(INT64, (len(shape), count))
        if y.size:
            earlier = steps.run("CumSum", counts, axis=0, exclusive=1)
            bindings = {"masks": read(masks, view=View.contiguous(shape)), "earlier": read(earlier), "y": write(y)}
            steps.add(per_thread("filter/positions.wgsl", size, bindings))
        return [y]

    return Tally(counts, finish)


def _nonzero_reference(node: Node) -> Sequence[Expected]:
    x = node.inputs[0]
    marks = (bits.magnitude_bits(x) if node.dtype.is_float else x) != 0
    return [Expected(np.ascontiguousarray(np.argwhere(marks).T, np.int64))]


def _sample_nonzero(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    x = sampling.make(sampling.shapes[0])
    return [np.where(sampling.rng.random(x.shape) < 0.3, np.zeros_like(x), x)]


def along_axis(node: Node) -> tuple[Tensor, int]:
    """The first input and its axis. Without an axis, the input is flattened."""
    x, axis = node.tensors[0], node.attrs["axis"]
    return (x.reshaped((x.size,)), 0) if axis is None else (x, shapes.normalize_axis(axis, len(x.shape)))


def _lower_compress(node: Node) -> Filter:
    (x, axis), condition = along_axis(node), node.tensors[1]
    if len(condition.shape) != 1:
        raise InputError(f"condition must have one axis, not shape {condition.shape}.", "inputs")

    def tally(steps: Steps) -> Tally:
        marked = nonzero(steps, condition, (min(condition.size, x.shape[axis]),))

        def finish(count: int) -> Sequence[Tensor]:
            return [steps.run("Gather", x, marked.finish(count)[0].reshaped((count,)), axis=axis)]

        return Tally(marked.counts, finish)

    return tally


def _compress_reference(node: Node) -> Sequence[Expected]:
    (x, condition), axis = node.inputs, node.attrs["axis"]
    length = x.size if axis is None else x.shape[axis]
    return [Expected(np.compress(condition[:length], x.reshape(-1) if axis is None else x, axis), has_freedoms=False)]


def _sample_compress(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, "the input's, and optionally the condition's")
    shape, axis = sampling.shapes[0], sampling.attrs["axis"]
    length = math.prod(shape) if axis is None else shape[shapes.normalize_axis(axis, len(shape))]
    return [sampling.make(shape), sampling.make(sampling.shape(1, (length,)), dtype=BOOL)]


OPS = [
    Op(
        "NonZero",
        KERNELS,
        lambda node: lambda steps: nonzero(steps, node.tensors[0], node.tensors[0].shape),
        _nonzero_reference,
        _sample_nonzero,
        bound="exact",
        nan_rule="A NaN is not zero, and nor is a subnormal.",
        test_cases=["shape=6x45"],
    ),
    Op(
        "Compress",
        KERNELS,
        _lower_compress,
        _compress_reference,
        _sample_compress,
        bound="exact",
        nan_rule="Bits are moved unchanged.",
        axis_labels=lambda node: [range(node.inputs[0].ndim), ["condition"]],
        test_cases=["shape=6x45 axis=1"],
    ),
]
