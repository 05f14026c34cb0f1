"""Concat and Split."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape, ceil_div
from ...program import Tensor, View, array
from ..common.moving import Items
from ..common.steps import Recipe, Steps
from ..spec.node import Node
from ..spec.sampling import Example, Sampling
from ..spec.schemas import OUTPUTS
from .kernels import checked_sizes, moving_op, replaced, viewed

_MOST_INPUTS = 7  # of one pass: with the output, the storage buffers that WebGPU's baseline allows
_MOST_OUTPUTS = 2**16


def _join(steps: Steps, parts: Sequence[Tensor]) -> Tensor:
    """Matrices side by side. Too many for one pass are joined in groups first."""
    if len(parts) == 1:
        return parts[0]
    if len(parts) > _MOST_INPUTS:
        return _join(steps, [_join(steps, parts[at : at + _MOST_INPUTS]) for at in range(0, len(parts), _MOST_INPUTS)])
    widths = [part.shape[1] for part in parts]
    y = Tensor(parts[0].dtype, (parts[0].shape[0], sum(widths)))
    items = Items.dividing(widths, y.dtype, steps.naive)
    counts = [items.count(width) for width in widths]
    bindings = {f"x{at}": items.read(part) for at, part in enumerate(parts)}
    uniforms = {"widths": array("u32", counts), "starts": array("u32", accumulate(counts[:-1], initial=0))}
    steps.add(items.dispatch("move/sources/joined.wgsl", y, sum(widths), bindings, uniforms, inputs=len(parts)))
    return y


def _lower_concat(node: Node) -> Recipe:
    first = node.tensors[0].shape
    axis = shapes.normalize_axis(node.attrs["axis"], len(first))
    for at, x in enumerate(node.tensors):
        if len(x.shape) != len(first) or replaced(x.shape, axis) != replaced(first, axis):
            raise InputError(f"Input {at} has shape {x.shape}, but must match {first} except on axis {axis}.", "shape")
    y = Tensor(node.dtype, replaced(first, axis, sum(x.shape[axis] for x in node.tensors)))
    parts = [x.reshaped((math.prod(first[:axis]), math.prod(x.shape[axis:]))) for x in node.tensors if x.size]
    return lambda steps: [_join(steps, parts).reshaped(y.shape) if parts else y]


def _sample_concat(sampling: Sampling) -> Sequence[Array]:
    return [sampling.make(shape) for shape in sampling.shapes * (2 if len(sampling.shapes) == 1 else 1)]


def _differing_axis(sizes: Sequence[Shape]) -> int:
    return next((axis for axis, along in enumerate(zip(*sizes, strict=False)) if len(set(along)) > 1), 0)


def _concat_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    rank = node.inputs[0].ndim
    joined = node.attrs["axis"] % rank
    return [[("own", at) if axis == joined else axis for axis in range(rank)] for at in range(len(node.inputs))]


def _split_sizes(node: Node, length: int) -> Shape:
    given, count, wanted = node.attrs["split"], node.attrs.get("num_outputs"), node.attrs[OUTPUTS]
    if given and count is not None:
        raise InputError("Give split or num_outputs, not both.", "num_outputs")
    if given:
        sizes = checked_sizes(given, "split")
        if sum(sizes) != length:
            raise InputError(f"split {list(sizes)} adds up to {sum(sizes)}, but the axis has size {length}.", "split")
    else:
        sizes = _even_sizes(node, length, wanted if count is None else count)
    if wanted not in (None, len(sizes)):
        raise InputError(f"Split makes {len(sizes)} parts, but {wanted} outputs are wanted.", OUTPUTS)
    return sizes


def _even_sizes(node: Node, length: int, count: int | None) -> Shape:
    field = "num_outputs" if "num_outputs" in node.attrs else OUTPUTS
    if count is None:
        raise InputError(f"Split needs split, or the number of parts as {field}.", "split")
    if not 1 <= count <= _MOST_OUTPUTS:
        raise InputError(f"{field} must be from 1 to {_MOST_OUTPUTS:,}, not {count}.", field)
    size = ceil_div(length, count)
    last = length - size * (count - 1)
    if last < 0 or (last != size and field == OUTPUTS):
        but = "" if field == OUTPUTS else ", not even with a smaller last one"
        raise InputError(f"An axis of size {length} does not split into {count} equal parts{but}.", field)
    return (size,) * (count - 1) + (last,)


def _lower_split(node: Node) -> Recipe:
    x = node.tensors[0]
    axis, strides = shapes.normalize_axis(node.attrs["axis"], len(x.shape)), shapes.strides(x.shape)
    sizes = _split_sizes(node, x.shape[axis])
    return lambda steps: [
        viewed(steps, x, View(replaced(x.shape, axis, size), strides), (end - size) * strides[axis])
        for size, end in zip(sizes, accumulate(sizes), strict=True)
    ]


def _split(node: Node) -> list[Array]:
    x, axis = node.inputs[0], node.attrs["axis"]
    return np.split(x, np.cumsum(_split_sizes(node, x.shape[axis]))[:-1], axis)


def _example_split(example: Example) -> Mapping[str, Any]:
    if {"split", "num_outputs", OUTPUTS} & set(example.given):
        return {}
    return {"num_outputs" if example.version >= 18 else OUTPUTS: 2}


OPS = [
    moving_op(
        "Concat",
        _lower_concat,
        lambda node: np.concatenate(node.inputs, node.attrs["axis"]),
        _sample_concat,
        moved=slice(None),
        example_attrs=lambda example: {"axis": _differing_axis(example.shapes)},
        axis_labels=_concat_labels,
    ),
    moving_op("Split", _lower_split, _split, example_attrs=_example_split, host_inputs={"split": "INTS"}),
]
