"""Ops whose output is a strided view of their input: Slice, Expand and Tile."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...program import View
from ..common.steps import Recipe
from ..spec.cost import picking_cost
from ..spec.node import Node
from ..spec.sampling import Example
from .kernels import checked_sizes, distinct_axes, moving_op, viewed


def _split_axes(node: Node) -> list[tuple[int, int, int, int]]:
    """Each sliced axis, with its start, end and step as given."""
    count = len(node.attrs["starts"])
    defaults = {"axes": range(count), "starts": (), "ends": (), "steps": (1,) * count}
    lists = {name: usual if node.attrs.get(name) is None else node.attrs[name] for name, usual in defaults.items()}
    for name, values in lists.items():
        if len(values) != count:
            raise InputError(f"{name} has {len(values)} entries, but starts has {count}.", name)
    if 0 in lists["steps"]:
        raise InputError("steps must have no 0.", "steps")
    lists["axes"] = distinct_axes(lists["axes"], len(node.tensors[0].shape))
    return list(zip(*lists.values(), strict=True))


def _lower_slice(node: Node) -> Recipe:
    x = node.tensors[0]
    sizes, strides, offset = list(x.shape), list(shapes.strides(x.shape)), 0
    for axis, start, end, step in _split_axes(node):
        size, backward = sizes[axis], step < 0
        start = min(max(start + size * (start < 0), 0), size - backward)
        end = min(max(end + size * (end < 0), -backward), size - backward)
        offset += start * strides[axis]
        sizes[axis] = len(range(start, end, step))
        strides[axis] *= step
    return lambda steps: [viewed(steps, x, View(tuple(sizes), tuple(strides)), offset)]


def _slice(node: Node) -> Array:
    x = node.inputs[0]
    index = [slice(None)] * x.ndim
    for axis, start, end, step in _split_axes(node):
        # Going backward from before the first element, NumPy takes nothing and ONNX takes the first.
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return np.asarray(x[tuple(index)])


def _example_slice(example: Example) -> Mapping[str, Any]:
    rank = len(example.shapes[0])
    return {"starts": [1][:rank], "ends": [2**31 - 1][:rank]}


def _lower_expand(node: Node) -> Recipe:
    x, wanted = node.tensors[0], checked_sizes(node.attrs["shape"], "shape")
    rank = max(len(x.shape), len(wanted))
    old, new = ((1,) * (rank - len(each)) + each for each in (x.shape, wanted))
    if any(1 not in (a, b) and a != b for a, b in zip(old, new, strict=True)):
        raise InputError(f"An input of shape {x.shape} does not broadcast with shape {list(wanted)}.", "shape")
    view = View(
        tuple(b if a == 1 else a for a, b in zip(old, new, strict=True)),
        tuple(stride * (size != 1) for size, stride in zip(old, shapes.strides(old), strict=True)),
    )
    shapes.check_size(view.shape, x.dtype.size)
    return lambda steps: [viewed(steps, x, view)]


def _expand(node: Node) -> Array:
    return np.broadcast_to(node.inputs[0], np.broadcast_shapes(node.inputs[0].shape, node.attrs["shape"]))


def _lower_tile(node: Node) -> Recipe:
    x, repeats = node.tensors[0], checked_sizes(node.attrs["repeats"], "repeats")
    if len(repeats) != len(x.shape):
        raise InputError(f"repeats has {len(repeats)} entries, but the input has {len(x.shape)} axes.", "repeats")
    pairs = list(zip(repeats, x.shape, strict=True))
    view = View(sum(pairs, ()), sum(((0, stride) for stride in shapes.strides(x.shape)), ()))
    shape = tuple(times * size for times, size in pairs)
    shapes.check_size(shape, x.dtype.size)
    return lambda steps: [viewed(steps, x, view, shape=shape)]


OPS = [
    moving_op(
        "Slice",
        _lower_slice,
        _slice,
        example_attrs=_example_slice,
        host_inputs={"starts": "INTS", "ends": "INTS", "axes": "INTS", "steps": "INTS"},
        cost=picking_cost,
    ),
    moving_op(
        "Expand",
        _lower_expand,
        _expand,
        example_shape="8x1",
        example_attrs=lambda example: {"shape": [2, *(3 if size == 1 else size for size in example.shapes[0])]},
        host_inputs={"shape": "INTS"},
    ),
    moving_op(
        "Tile",
        _lower_tile,
        lambda node: np.tile(node.inputs[0], node.attrs["repeats"]),
        example_attrs=lambda example: {"repeats": [1 + (axis == 0) for axis in range(len(example.shapes[0]))]},
        host_inputs={"repeats": "INTS"},
    ),
]
