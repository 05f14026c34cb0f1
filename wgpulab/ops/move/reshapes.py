"""Ops that need no kernel: they give the same bytes another shape, or report the shape."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.dtypes import BOOL, Array
from ...core.errors import InputError, UnsupportedError
from ...core.shapes import Shape
from ...program import Tensor, View
from ..common.steps import Recipe, Steps
from ..spec.node import Node
from ..spec.op import Op
from .kernels import distinct_axes, moving_op, viewed


def _reshape_shape(node: Node) -> Shape:
    old, wanted = node.tensors[0].shape, list(node.attrs["shape"])
    if wanted.count(-1) > 1 or any(size < -1 for size in wanted):
        raise InputError(f"shape {wanted} may have one -1, and no other negative entry.", "shape")
    copies_zeros = not node.flag("allowzero")
    if copies_zeros and 0 in wanted[len(old) :]:
        raise InputError(f"A 0 in shape {wanted} copies a dimension that data of shape {old} lacks.", "shape")
    sizes = [old[axis] if size == 0 and copies_zeros else size for axis, size in enumerate(wanted)]
    if -1 in sizes:
        if 0 in sizes:
            raise InputError(f"The -1 in shape {wanted} could be any size, since another is 0.", "shape")
        sizes[sizes.index(-1)] = math.prod(old) // -math.prod(sizes)
    if math.prod(sizes) != math.prod(old):
        raise InputError(f"data of shape {old} has {math.prod(old):,} elements, which do not fit {wanted}.", "shape")
    return tuple(sizes)


def _reshape(node: Node) -> Array:
    x, keeps_zeros = node.inputs[0], node.flag("allowzero")
    return x.reshape([size if size or keeps_zeros else x.shape[axis] for axis, size in enumerate(node.attrs["shape"])])


def _flatten_shape(node: Node) -> Shape:
    old, axis = node.tensors[0].shape, node.attrs["axis"]
    if abs(axis) > len(old):
        raise InputError(f"axis is {axis}, but must be from {-len(old)} to {len(old)} at this rank.", "axis")
    return math.prod(old[:axis]), math.prod(old[axis:])


def _squeezed_axes(node: Node) -> tuple[int, ...] | None:
    """Give the axes, or None for all of size 1. An empty attribute means that too, but an empty input names none."""
    axes: tuple[int, ...] | None = node.attrs["axes"]
    return axes if axes or node.version >= 13 else None


def _squeeze_shape(node: Node) -> Shape:
    old = node.tensors[0].shape
    if (named := _squeezed_axes(node)) is None:
        return tuple(size for size in old if size != 1)
    axes = distinct_axes(named, len(old))
    if wide := [axis for axis in axes if old[axis] != 1]:
        raise InputError(f"Axis {wide[0]} of data has size {old[wide[0]]}; only size 1 can be squeezed.", "axes")
    return tuple(size for axis, size in enumerate(old) if axis not in axes)


def _unsqueeze_shape(node: Node) -> Shape:
    sizes = list(node.tensors[0].shape)
    for axis in sorted(distinct_axes(node.attrs["axes"], len(sizes) + len(node.attrs["axes"]))):
        sizes.insert(axis, 1)
    return tuple(sizes)


def _reshaping(name: str, shape_of: Callable[[Node], Shape], rearrange: Callable[[Node], Array], **others: Any) -> Op:
    def lower(node: Node) -> Recipe:
        y = node.tensors[0].reshaped(shape_of(node))
        return lambda steps: [y]

    return moving_op(name, lower, rearrange, **others)


def _measuring(name: str, measure: Callable[[Node, Shape], int | Shape]) -> Op:
    def lower(node: Node) -> Recipe:
        y = Tensor.holding(np.array(measure(node, node.tensors[0].shape), np.int64))
        return lambda steps: [y]

    return moving_op(name, lower, lambda node: np.array(measure(node, node.tensors[0].shape), np.int64), moved=slice(0))


def _mask_value(node: Node) -> Array:
    # Until opset 10 the mask had the data's dtype.
    return np.ones((), (BOOL if node.version >= 10 else node.dtype).numpy)


def _lower_dropout(node: Node) -> Recipe:
    x, ratio = node.tensors[0], 0.5 if node.attrs["ratio"] is None else node.attrs["ratio"]
    if node.flag("training_mode") and ratio != 0:
        if not 0 < ratio < 1:
            raise InputError(f"ratio must be at least 0 and below 1, not {ratio}.", "ratio")
        raise UnsupportedError(
            "Dropout in training mode is random, and wgpulab has no random ops. Set training_mode or ratio to 0.",
            "training_mode",
        )

    def recipe(steps: Steps) -> Sequence[Tensor]:
        if node.output_count == 1:
            return [x]
        return [x, viewed(steps, Tensor.holding(_mask_value(node)), View(x.shape, (0,) * len(x.shape)))]

    return recipe


def _dropout(node: Node) -> list[Array]:
    return [node.inputs[0], np.broadcast_to(_mask_value(node), node.inputs[0].shape)][: node.output_count]


OPS = [
    _reshaping("Identity", lambda node: node.tensors[0].shape, lambda node: node.inputs[0]),
    _reshaping(
        "Reshape",
        _reshape_shape,
        _reshape,
        example_attrs=lambda example: {"shape": [-1]},
        host_inputs={"shape": "INTS"},
    ),
    _reshaping(
        "Flatten",
        _flatten_shape,
        lambda node: node.inputs[0].reshape(_flatten_shape(node)),
        example_shape="4x2x5",
        example_attrs=lambda example: {} if example.shapes[0] else {"axis": 0},
    ),
    _reshaping(
        "Squeeze",
        _squeeze_shape,
        lambda node: node.inputs[0].squeeze(_squeezed_axes(node)),
        example_shape="8x1x5",
        host_inputs={"axes": "INTS"},
    ),
    _reshaping(
        "Unsqueeze",
        _unsqueeze_shape,
        lambda node: np.expand_dims(node.inputs[0], node.attrs["axes"]),
        example_attrs=lambda example: {"axes": [0]},
        host_inputs={"axes": "INTS"},
    ),
    _measuring("Shape", lambda node, shape: shape[node.attrs.get("start") : node.attrs.get("end")]),
    _measuring("Size", lambda node, shape: math.prod(shape)),
    moving_op("Dropout", _lower_dropout, _dropout, host_inputs={"ratio": "FLOAT", "training_mode": "INT"}),
]
