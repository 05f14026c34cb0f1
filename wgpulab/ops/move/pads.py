"""Pad and CenterCropPad."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...numerics import bits
from ...program import Tensor, View, array, u32
from ..common.moving import Items
from ..common.steps import Recipe, Steps
from ..spec.node import Node
from ..spec.sampling import Example, Sampling
from .kernels import checked_sizes, distinct_axes, moving_op, viewed

_MODES_SINCE = {"constant": 2, "reflect": 2, "edge": 2, "wrap": 19}


class _Axis(NamedTuple):
    """`size` elements that lie `stride` apart in x, at place `before` of y's `total`."""

    size: int
    stride: int
    before: int
    total: int

    @property
    def is_padded(self) -> bool:
        return self.total != self.size


def _modes(version: int) -> Sequence[str]:
    return [mode for mode, since in _MODES_SINCE.items() if since <= version]


def _named_axes(node: Node) -> Sequence[int]:
    rank, axes = len(node.tensors[0].shape), node.attrs.get("axes")
    return range(rank) if axes is None else distinct_axes(axes, rank)


def _pad_margins(node: Node) -> list[tuple[int, int]]:
    """What each axis gains before and after. A negative margin crops."""
    shape, pads, axes = node.tensors[0].shape, node.attrs["pads"], _named_axes(node)
    if len(pads) != 2 * len(axes):
        raise InputError(f"pads has {len(pads)} entries, but needs two for each of {len(axes)} axes.", "pads")
    given = {axis: (pads[k], pads[k + len(axes)]) for k, axis in enumerate(axes)}
    for axis, margins in given.items():
        if shape[axis] + sum(margins) < 0:
            raise InputError(f"pads {list(margins)} remove more than the {shape[axis]} places of axis {axis}.", "pads")
    return [given.get(axis, (0, 0)) for axis in range(len(shape))]


def _fewest_axes(axes: Sequence[_Axis]) -> list[_Axis]:
    """Neighbours that are not padded are merged where they can be. The last axis has stride 1."""
    joined: list[_Axis] = []
    for axis in axes:
        if joined and not (axis.is_padded or joined[-1].is_padded) and joined[-1].stride == axis.size * axis.stride:
            size = joined.pop().size * axis.size
            axis = _Axis(size, axis.stride, 0, size)
        joined.append(axis)
    return joined


def _add_padding(
    steps: Steps, x: Tensor, y: Tensor, axes: Sequence[_Axis], start: int, mode: str, fill: Tensor
) -> None:
    *outer, last = _fewest_axes(axes)
    # Only a constant can be laid down several elements at a time.
    lengths = [start, last.size, last.before, last.total, *(axis.stride for axis in outer)]
    items = Items.dividing(lengths if mode == "constant" or not last.is_padded else [1], x.dtype, steps.naive)
    view = View(tuple(axis.total for axis in outer), tuple(axis.stride for axis in outer))
    bindings = {"x": items.read(x, view)}
    if mode == "constant":
        bindings["fill"] = items.read(viewed(steps, fill, View((items.length,), (0,))))
    uniforms = {
        "start": u32(items.count(start)),
        "befores": array("u32", [*(axis.before for axis in outer), items.count(last.before)]),
        "sizes": array("u32", [*(axis.size for axis in outer), items.count(last.size)]),
    }
    steps.add(items.dispatch("move/sources/padded.wgsl", y, last.total, bindings, uniforms, mode=mode))


def _padding(x: Tensor, margins: Sequence[tuple[int, int]], mode: str, fill: Tensor) -> Recipe:
    axes, start = [], 0
    for size, stride, (before, after) in zip(x.shape, shapes.strides(x.shape), margins, strict=True):
        axes.append(_Axis(max(size + min(before, 0) + min(after, 0), 0), stride, max(before, 0), size + before + after))
        start += max(-before, 0) * stride
    y, kept = Tensor(x.dtype, tuple(axis.total for axis in axes)), tuple(axis.size for axis in axes)
    if mode != "constant" and (bare := [at for at, axis in enumerate(axes) if axis.is_padded and not axis.size]):
        raise InputError(f"Axis {bare[0]} has no elements left for mode {mode!r} to repeat.", "pads")

    def recipe(steps: Steps) -> Sequence[Tensor]:
        if kept == y.shape:
            return [viewed(steps, x, View(kept, shapes.strides(x.shape)), start)]
        if 0 in kept:
            return [viewed(steps, fill, View(y.shape, (0,) * len(kept)))]
        _add_padding(steps, x, y, axes, start, mode, fill)
        return [y]

    return recipe


def _constant(node: Node) -> Tensor:
    if (given := node.optional_tensor(1)) is None:
        return Tensor.holding(bits.round_to(np.array(node.attrs.get("value", 0.0), np.float64), node.dtype))
    if given.size != 1:
        raise InputError(f"constant_value must be a scalar, not of shape {given.shape}.", "inputs")
    return given


def _lower_pad(node: Node) -> Recipe:
    return _padding(node.tensors[0], _pad_margins(node), node.choice("mode", _modes(node.version)), _constant(node))


def _pad(node: Node) -> Array:
    x, margins, mode = node.inputs[0], _pad_margins(node), node.attrs["mode"]
    kept = x[(*(slice(max(-before, 0), min(after, 0) or None) for before, after in margins), ...)]
    added = [(max(before, 0), max(after, 0)) for before, after in margins]
    if mode != "constant":
        return np.asarray(np.pad(kept, added, mode)) if x.ndim else x
    y = np.full(
        [size + sum(pair) for size, pair in zip(x.shape, margins, strict=True)], _constant(node).read().flat[0], x.dtype
    )
    if kept.size:
        y[tuple(slice(before, before + size) for size, (before, _) in zip(kept.shape, added, strict=True))] = kept
    return y


def _sample_pad(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    x = sampling.make(sampling.shapes[0])
    return [x, sampling.make(())] if sampling.version >= 11 and sampling.attrs["mode"] == "constant" else [x]


def _example_pads(example: Example) -> Mapping[str, Any]:
    rank = len(example.shapes[0])
    return {"pads": [size * (axis >= rank - 2) for size in (1, 2) for axis in range(rank)]}


def _target_sizes(node: Node) -> list[int]:
    sizes, axes = checked_sizes(node.attrs["shape"], "shape"), _named_axes(node)
    if len(sizes) != len(axes):
        raise InputError(f"shape has {len(sizes)} entries, but needs one for each of {len(axes)} axes.", "shape")
    given = dict(zip(axes, sizes, strict=True))
    return [given.get(axis, size) for axis, size in enumerate(node.tensors[0].shape)]


def _lower_center(node: Node) -> Recipe:
    gains = [new - old for old, new in zip(node.tensors[0].shape, _target_sizes(node), strict=True)]
    margins = [(math.trunc(gain / 2), gain - math.trunc(gain / 2)) for gain in gains]
    return _padding(node.tensors[0], margins, "constant", _constant(node))


def _center_crop_pad(node: Node) -> Array:
    x = node.inputs[0]
    y = np.zeros(_target_sizes(node), x.dtype)
    common = list(map(min, x.shape, y.shape))

    def middle(of: Array) -> tuple[slice, ...]:
        return tuple(slice((size - n) // 2, (size + n) // 2) for size, n in zip(of.shape, common, strict=True))

    y[middle(y)] = x[middle(x)]
    return y


def _example_center(example: Example) -> Mapping[str, Any]:
    shape = example.shapes[0]
    return {"shape": [size - size // 3 for size in shape[:-1]] + [size + 3 for size in shape[-1:]]}


OPS = [
    moving_op(
        "Pad",
        _lower_pad,
        _pad,
        _sample_pad,
        moved=slice(2),
        example_attrs=_example_pads,
        choices={"mode": _modes},
        host_inputs={"pads": "INTS", "axes": "INTS"},
    ),
    moving_op(
        "CenterCropPad", _lower_center, _center_crop_pad, example_attrs=_example_center, host_inputs={"shape": "INTS"}
    ),
]
