"""Which scale and zero point serve each element of a quantised tensor: one for all, per axis, or per block."""

import math
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape, ceil_div
from ...program import Tensor
from ..common.steps import Steps
from ..spec import slabs
from ..spec.node import Node
from .declare import broadcast_offset


def _block_size(node: Node) -> int:
    return int(node.attrs.get("block_size") or 0)


def _axis(node: Node) -> int | None:
    """The axis along which the scale varies, if it does."""
    x, scale = node.tensors[:2]
    is_blocked = _block_size(node) and len(scale.shape) == len(x.shape) > 0
    if scale.shape in ((), (1,)) and not is_blocked:
        return None
    if "axis" not in node.attrs:
        raise InputError(f"{node.op} of opset {node.version} takes one scale, not {scale.size}.", "shape")
    return shapes.normalize_axis(node.attrs["axis"], len(x.shape))


def scale_shape(shape: Shape, axis: int, block_size: int) -> Shape:
    if block_size < 0:
        raise InputError(f"block_size must be 0 or more, not {block_size}.", "block_size")
    return (*shape[:axis], ceil_div(shape[axis], block_size), *shape[axis + 1 :]) if block_size else (shape[axis],)


def check(node: Node) -> None:
    (x, scale), zero_point, block_size = node.tensors[:2], node.optional_tensor(2), _block_size(node)
    if (axis := _axis(node)) is not None and scale.shape != (wanted := scale_shape(x.shape, axis, block_size)):
        how = f"in blocks of {block_size} along axis {axis}" if block_size else f"along axis {axis}"
        raise InputError(
            f"For x of shape {x.shape} {how}, the scale must have shape {wanted}, not {scale.shape}.", "shape"
        )
    if zero_point and zero_point.shape != scale.shape and (zero_point.size, scale.size) != (1, 1):
        raise InputError(f"The zero point must have the scale's shape, {scale.shape}, not {zero_point.shape}.", "shape")


def aligned(steps: Steps, node: Node, x: Tensor, *parameters: Tensor) -> list[Tensor]:
    """x and its scale and zero point, in shapes that broadcast to one another."""
    if (axis := _axis(node)) is None:
        return [x, *(each.reshaped(()) for each in parameters)]
    outer, length, inner = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    block = min(_block_size(node), length)
    if block and length % block:
        blocks = np.arange(length, dtype=np.int32) // block
        return [
            x,
            *(
                steps.run("Gather", each, blocks, axis=axis) if each.size != 1 else each.reshaped(())
                for each in parameters
            ),
        ]
    if block:
        x_shape, shape = (outer, length // block, block, inner), (outer, length // block, 1, inner)
    else:
        x_shape, shape = (outer, length, 1, inner), (1, length, 1, 1)
    return [
        x.reshaped(x_shape),
        *(each.reshaped(shape) if each.size != 1 else each.reshaped(()) for each in parameters),
    ]


def spread(node: Node, parameter: Array) -> Array:
    """Shape a scale or a zero point so that it broadcasts to x, for the reference."""
    shape = node.inputs[0].shape
    if parameter.size == 1:
        return parameter.reshape(())
    axis = node.attrs["axis"] % len(shape)
    if _block_size(node):
        return np.take(parameter, np.arange(shape[axis]) // _block_size(node), axis)
    return parameter.reshape(shape[axis], *[1] * (len(shape) - axis - 1))


def feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    offsets = spread(node, np.arange(node.inputs[1].size).reshape(node.inputs[1].shape))
    own = offsets.reshape(-1)[broadcast_offset(offsets.shape, index)]
    return {0: broadcast_offset(node.inputs[0].shape, index)} | dict.fromkeys(range(1, len(node.inputs)), own)


def axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    axis, (x, *parameters) = _axis(node), node.inputs
    labels = [None if each == axis and _block_size(node) else each for each in range(x.ndim)]
    return [labels, *(labels if axis is not None and _block_size(node) else [axis] * each.ndim for each in parameters)]


def split_axes(node: Node) -> list[slabs.SplitAxis]:
    if (axis := _axis(node)) is None:
        return slabs.across(node, operands=1)
    return slabs.across(node, [axis], operands=None if _block_size(node) else 1)
