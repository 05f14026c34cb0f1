"""ScatterND, and ScatterElements with its older name Scatter."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial

import numpy as np

from ...core import shapes
from ...core.dtypes import Array, DType
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics.bounds import Expected
from ...program import Tensor, View, array, u32
from ..common.indices import bad_index, elements_axis, out_of_range
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from . import plain, references
from .kernels import KERNELS, REPLACING
from .problem import Scatter

_REDUCTIONS_SINCE = {"none": 11, "add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}
# Under the duplicate_indices pattern: how many slots take all the updates, and how many updates there are.
_HOT_SLOTS = 3
_CROWD = 1000


def _reductions(version: int) -> Sequence[str]:
    return [name for name, since in _REDUCTIONS_SINCE.items() if since <= version]


def _reduction(node: Node) -> str:
    reduction = node.choice("reduction", _reductions(node.version)) if "reduction" in node.attrs else "none"
    if node.dtype.kind != "bool":
        return reduction
    if reduction == "mean":
        raise InputError("ONNX defines no 'mean' of bool.", "reduction")
    return {"add": "max", "mul": "min"}.get(reduction, reduction)


def _nd_updates_shape(data: Shape, indices: Shape) -> Shape:
    if not data or not indices:
        raise InputError(f"ScatterND needs data and indices of rank 1 or more, not {data} and {indices}.", "shape")
    if indices[-1] > len(data):
        raise InputError(f"indices of shape {indices} address {indices[-1]} axes, but data has {len(data)}.", "shape")
    return indices[:-1] + data[indices[-1] :]


def _check_updates(node: Node, shape: Shape) -> None:
    if node.tensors[2].shape != shape:
        raise InputError(f"updates has shape {node.tensors[2].shape}, but must have shape {shape}.", "shape")


def _target(node: Node, where: Sequence[int]) -> str:
    shape = node.tensors[0].shape
    axis = where[-1] if node.op == "ScatterND" else node.attrs["axis"] % len(shape)
    return f"axis {axis} of data, which has size {shape[axis]}"


def _lower(node: Node) -> Scatter:
    data, indices, updates = node.tensors
    if node.op == "ScatterND":
        _check_updates(node, _nd_updates_shape(data.shape, indices.shape))
        addressed = data.shape[: indices.shape[-1]]
        slots, width = math.prod(addressed), math.prod(data.shape[len(addressed) :])
        count = most_per_slot = math.prod(indices.shape[:-1])
        view, uniforms = View.contiguous((indices.size,)), {"dims": array("u32", addressed)}
    else:
        axis = elements_axis(data.shape, indices.shape, node.attrs["axis"])
        _check_updates(node, indices.shape)
        slots, width, count, most_per_slot = data.size, 1, indices.size, indices.shape[axis]
        strides = shapes.strides(data.shape)
        view = View(indices.shape, (*strides[:axis], 0, *strides[axis + 1 :]))
        uniforms = {"axis_size": u32(data.shape[axis]), "axis_stride": u32(strides[axis])}
    y = Tensor(data.dtype, data.shape)
    return Scatter(
        node.op,
        _reduction(node),
        data,
        indices,
        updates,
        y,
        slots,
        count,
        width,
        most_per_slot,
        view,
        uniforms,
        bad_index("indices", indices, partial(_target, node)),
    )


def _positions(node: Node) -> Array:
    """The flat position in the data that each element of the updates goes to."""
    data, indices, updates = node.inputs
    positions = np.arange(data.size).reshape(data.shape)
    is_nd = node.op == "ScatterND"
    sizes = np.array(data.shape[: indices.shape[-1]] if is_nd else data.shape[node.attrs["axis"]], np.int64)
    if len(bad := np.flatnonzero((indices < -sizes) | (indices >= sizes))):
        raise out_of_range("indices", node.tensors[1], int(bad[0]), partial(_target, node))
    if is_nd:
        positions = np.broadcast_to(positions[tuple(np.moveaxis(indices, -1, 0))], updates.shape)
    else:
        where: list[Array] = list(np.indices(indices.shape, sparse=True))
        where[node.attrs["axis"]] = indices
        positions = positions[tuple(where)]
    return positions


def _reference(node: Node) -> Sequence[Expected]:
    data, _, updates = node.inputs
    return [references.scatter(data, _positions(node), updates, node.attrs.get("reduction", "none"))]


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    offset = np.ravel_multi_index(index, node.inputs[0].shape)
    return {0: np.array([offset]), 2: np.flatnonzero(_positions(node) == offset)}


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    data, indices, _ = node.inputs
    if node.op == "ScatterND":
        updating = [("update", axis) for axis in range(indices.ndim - 1)]
        return [range(data.ndim), [*updating, None], [*updating, *range(indices.shape[-1], data.ndim)]]
    axis = node.attrs["axis"] % data.ndim
    own = [
        each if each != axis and indices.shape[each] == data.shape[each] else ("update", each)
        for each in range(data.ndim)
    ]
    return [range(data.ndim), own, own]


def _draw_slots(sampling: Sampling, slots: int, lines: int, count: int) -> Array:
    """`lines` rows of `count` slots. They repeat only where the pattern or the reduction gives that a point."""
    rng = sampling.rng
    if slots == 0 and lines * count:
        raise InputError("The data is empty where it is indexed, so there can be no updates.", "shape")
    if lines * count == 0:
        return np.zeros((lines, count), np.int64)
    if sampling.pattern.needs_indices:
        return rng.choice(rng.choice(slots, min(slots, _HOT_SLOTS), replace=False), (lines, count))
    if sampling.attrs.get("reduction", "none") != "none" and sampling.pattern.name != "random":
        return rng.integers(slots, size=(lines, count))
    return np.asarray(rng.permuted(np.tile(np.arange(slots), (lines, 1)), axis=1)[:, np.arange(count) % slots])


def _update_count(sampling: Sampling, slots: int, width: int) -> int:
    if sampling.pattern.needs_indices and slots:
        return max(slots, min(_CROWD, 2**20 // max(width, 1)))
    return slots - slots // 4


def _sample(sampling: Sampling, indices: Array, sizes: Array | int, updates: Shape, axis: int) -> Sequence[Array]:
    from_the_end = sampling.rng.random(indices.shape) < 0.25
    data = sampling.shapes[0]
    return [
        sampling.make(data, [len(data) - 1]),
        np.asarray(np.where(from_the_end, indices - sizes, indices), np.int64, order="C"),
        sampling.make(updates, [axis][: len(updates)]),
    ]


def _sample_nd(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(3, "the data's, and optionally the indices' and the updates'")
    data = sampling.shapes[0]
    shape: Shape = (_update_count(sampling, math.prod(data[:1]), math.prod(data[1:])), 1)
    shape = sampling.shapes[1] if len(sampling.shapes) > 1 else shape
    updates = _nd_updates_shape(data, shape)
    sizes = np.array(data[: shape[-1]], np.int64)
    slots = _draw_slots(sampling, int(sizes.prod()), 1, math.prod(shape[:-1])).reshape(-1, 1)
    indices = slots // np.maximum(shapes.strides(sizes.tolist()), 1).astype(np.int64) % np.maximum(sizes, 1)
    return _sample(sampling, indices.reshape(shape), sizes, (*sampling.shapes[2:], updates)[0], 0)


def _sample_elements(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(3, "the data's, and optionally the indices' and the updates'")
    data = sampling.shapes[0]
    axis = shapes.normalize_axis(sampling.attrs["axis"], len(data))
    count = _update_count(sampling, data[axis], math.prod(data[:axis] + data[axis + 1 :]))
    shape = sampling.shapes[1] if len(sampling.shapes) > 1 else (*data[:axis], count, *data[axis + 1 :])
    elements_axis(data, shape, axis)
    others = shape[:axis] + shape[axis + 1 :]
    slots = _draw_slots(sampling, data[axis], math.prod(others), shape[axis])
    indices = np.moveaxis(slots.reshape(*others, shape[axis]), -1, axis)
    return _sample(sampling, indices, data[axis], (*sampling.shapes[2:], shape)[0], axis)


def _test_cases(dtype: DType) -> list[str]:
    reductions = ["add", "none", "mul", "max", "min", "mean"]
    return [f"shape=9x4 reduction={name}" for name in reductions if name != "mean" or dtype.kind != "bool"]


OPS = [
    Op(
        name,
        REPLACING if name == "Scatter" else KERNELS,
        _lower,
        _reference,
        sample,
        "exact" if name == "Scatter" else "exact; add and mean: chained sum; mul: product",
        "A NaN keeps its bits." if name == "Scatter" else "A NaN propagates through every reduction.",
        plain=plain.scatter_nd if name == "ScatterND" else None,
        choices={"reduction": _reductions},
        axis_labels=_axis_labels,
        feeds=_feeds,
        test_cases=[""] if name == "Scatter" else _test_cases,
    )
    for name, sample in (
        ("ScatterND", _sample_nd),
        ("ScatterElements", _sample_elements),
        ("Scatter", _sample_elements),
    )
]
