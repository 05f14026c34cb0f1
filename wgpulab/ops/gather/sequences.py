"""Ops that take one number for each sequence of a batch: ReverseSequence and TensorScatter."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...program import Tensor, u32
from ..common.moving import Items
from ..common.steps import Recipe, Steps
from ..move.kernels import moving_op, replaced
from ..spec.node import Node
from ..spec.sampling import Sampling
from .kernels import Indices

_MODES = ("linear", "circular")


def _check_one_for_each(indices: Indices, batches: int) -> None:
    if (shape := indices.tensor.shape) != (batches,):
        raise InputError(f"{indices.name} has shape {shape}, but the batch needs shape {(batches,)}.", "shape")


def _time_axis(shape: Shape, time_axis: int, batch_axis: int) -> int:
    if len(shape) < 2:
        raise InputError(f"ReverseSequence needs an input of rank 2 or more, not of shape {shape}.", "shape")
    if {time_axis, batch_axis} != {0, 1}:
        raise InputError(f"time_axis and batch_axis must be 0 and 1, not {time_axis} and {batch_axis}.", "time_axis")
    return time_axis


def _lengths(node: Node) -> Indices:
    times = node.tensors[0].shape[node.attrs["time_axis"]]
    return Indices("sequence_lens", node.tensors[1], lambda where: f"a length from 0 to {times}")


def _lower_reverse(node: Node) -> Recipe:
    x = node.tensors[0]
    time = _time_axis(x.shape, node.attrs["time_axis"], node.attrs["batch_axis"])
    _check_one_for_each(_lengths(node), x.shape[1 - time])
    y, columns, strides = Tensor(x.dtype, x.shape), math.prod(x.shape[2:]), shapes.strides(x.shape[:2])
    uniforms = {"times": u32(x.shape[time]), "time_stride": u32(strides[time])}
    uniforms |= {"batches": u32(x.shape[1 - time]), "batch_stride": u32(strides[1 - time])}

    def recipe(steps: Steps) -> Sequence[Tensor]:
        items = Items.dividing([columns], x.dtype, steps.naive)
        return _lengths(node).add_pass(steps, items, "reversed", y, columns, {"x": items.read(x)}, uniforms)

    return recipe


def _reverse_sequence(node: Node) -> Array:
    if not node.inputs[0].size:
        return node.inputs[0]
    x = np.moveaxis(node.inputs[0], node.attrs["time_axis"], 0)
    lengths, times = _lengths(node).checked(0, len(x)), np.arange(len(x))[:, None]
    y = x[np.where(times < lengths, lengths - 1 - times, times), np.arange(len(lengths))]
    return np.moveaxis(y, 0, node.attrs["time_axis"])


def _sample_reverse(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    shape = sampling.shapes[0]
    time = _time_axis(shape, sampling.attrs["time_axis"], sampling.attrs["batch_axis"])
    return [sampling.make(shape), sampling.rng.integers(shape[time] + 1, size=shape[1 - time])]


def _sequence_axis(cache: Shape, axis: int) -> int:
    if (normal := shapes.normalize_axis(axis, len(cache))) == 0:
        raise InputError(f"axis {axis} is the batch axis of past_cache, of shape {cache}. Choose a later one.", "axis")
    return normal


def _write_indices(node: Node) -> Indices:
    cache, update = node.tensors[:2]
    axis = node.attrs["axis"]
    given = node.optional_tensor(2) or Tensor.holding(np.zeros(cache.shape[0], np.int64))
    return Indices(
        "write_indices", given, lambda where: f"{update.shape[axis]} steps in a cache of {cache.shape[axis]}"
    )


def _lower_cache(node: Node) -> Recipe:
    cache, update = node.tensors[:2]
    axis, circular = _sequence_axis(cache.shape, node.attrs["axis"]), node.choice("mode", _MODES) == "circular"
    agrees = len(update.shape) == len(cache.shape) and replaced(update.shape, axis) == replaced(cache.shape, axis)
    if not agrees or update.shape[axis] > cache.shape[axis]:
        raise InputError(
            f"update has shape {update.shape}, but must be like past_cache, {cache.shape}, or shorter on axis {axis}.",
            "shape",
        )
    _check_one_for_each(_write_indices(node), cache.shape[0])
    y, columns = Tensor(cache.dtype, cache.shape), math.prod(cache.shape[axis + 1 :])
    uniforms = {"capacity": u32(cache.shape[axis]), "length": u32(update.shape[axis])}
    uniforms["lines_per_batch"] = u32(math.prod(cache.shape[1:axis]))

    def recipe(steps: Steps) -> Sequence[Tensor]:
        items = Items.dividing([columns], y.dtype, steps.naive)
        bindings = {"x": items.read(cache), "update": items.read(update)}
        return _write_indices(node).add_pass(steps, items, "cache", y, columns, bindings, uniforms, circular=circular)

    return recipe


def _tensor_scatter(node: Node) -> Array:
    if not (y := node.inputs[0].copy()).size:
        return y
    cache, update = (np.moveaxis(each, node.attrs["axis"], 1) for each in (y, node.inputs[1]))
    (batches, capacity), length, indices = cache.shape[:2], update.shape[1], _write_indices(node)
    starts = (
        indices.checked(0, capacity - length) if node.attrs["mode"] == "linear" else indices.tensor.read() % capacity
    )
    cache[np.arange(batches)[:, None], (starts[:, None] + np.arange(length)) % capacity] = update
    return y


def _sample_cache(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, "the cache's, and optionally the update's")
    shape = sampling.shapes[0]
    axis = _sequence_axis(shape, sampling.attrs["axis"])
    update = sampling.shape(1, replaced(shape, axis, (shape[axis] + 1) // 2))
    room = shape[axis] - math.prod(update[axis : axis + 1]) if sampling.attrs["mode"] == "linear" else 2 * shape[axis]
    return [sampling.make(shape), sampling.make(update), sampling.rng.integers(max(room, 0) + 1, size=shape[0])]


def _cache_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    axes: list[Hashable] = list(range(node.inputs[0].ndim))
    own = axes.copy()
    own[node.attrs["axis"]] = "update"
    return [axes, own, axes[:1]][: len(node.inputs)]


OPS = [
    moving_op(
        "ReverseSequence",
        _lower_reverse,
        _reverse_sequence,
        _sample_reverse,
        axis_labels=lambda node: [range(node.inputs[0].ndim), [node.attrs["batch_axis"]]],
    ),
    moving_op(
        "TensorScatter",
        _lower_cache,
        _tensor_scatter,
        _sample_cache,
        moved=slice(2),
        example_shape="2x6x4",
        choices={"mode": lambda version: _MODES},
        axis_labels=_cache_labels,
    ),
]
