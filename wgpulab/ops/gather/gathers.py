"""Gather, GatherND and GatherElements."""

import math
from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...program import Tensor, View, array, u32
from ..common.indices import elements_axis
from ..common.moving import Items, merged, outer_axes
from ..common.steps import Recipe, Steps
from ..move.kernels import moving_op, replaced
from ..spec.cost import picking_cost
from ..spec.node import Node
from ..spec.sampling import Sampling
from .kernels import KERNELS, Indices, draw_indices

_SHAPES = "the data's, and optionally the indices'"


def _indices(node: Node) -> Indices:
    def target(where: Sequence[int]) -> str:
        shape = node.tensors[0].shape
        axis = _batch_axes(node) + where[-1] if node.op == "GatherND" else node.attrs["axis"] % len(shape)
        return f"axis {axis} of data, which has size {shape[axis]}"

    return Indices("indices", node.tensors[1], target)


def _take_slices(node: Node, first: int, last: int, shape: Shape, rows_per_block: int) -> Recipe:
    """Each tuple of indices addresses the data's axes from `first` up to `last`."""
    x, indices = node.tensors
    y, dims, columns = Tensor(x.dtype, shape), x.shape[first:last], math.prod(x.shape[last:])
    sizes = {"tuples": indices.size // len(dims), "rows_per_block": rows_per_block, "slots": math.prod(dims)}
    uniforms = {"dims": array("u32", dims)} | {name: u32(size) for name, size in sizes.items()}

    def recipe(steps: Steps) -> Sequence[Tensor]:
        items = Items.dividing([columns], x.dtype, steps.naive)
        return _indices(node).add_pass(steps, items, "slices", y, columns, {"x": items.read(x)}, uniforms)

    return recipe


def _lower_gather(node: Node) -> Recipe:
    x, indices = node.tensors
    axis = shapes.normalize_axis(node.attrs["axis"], len(x.shape))
    return _take_slices(node, axis, axis + 1, replaced(x.shape, axis, *indices.shape), indices.size)


def _gather(node: Node) -> Array:
    x, axis = node.inputs[0], node.attrs["axis"] % node.inputs[0].ndim
    if 0 in (shape := replaced(x.shape, axis, *node.tensors[1].shape)):
        return np.empty(shape, x.dtype)
    return np.asarray(x.take(_indices(node).checked(-x.shape[axis], x.shape[axis] - 1), axis))


def _sample_gather(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, _SHAPES)
    data = sampling.shapes[0]
    size = data[shapes.normalize_axis(sampling.attrs["axis"], len(data))]
    return [sampling.make(data), draw_indices(sampling, sampling.shape(1, (size,)), size)]


def _batch_axes(node: Node) -> int:
    return int(node.attrs.get("batch_dims", 0))


def _addressed_end(data: Shape, indices: Shape, batch: int) -> int:
    """The axis of the data after the last that GatherND's indices address."""
    if not data or not indices:
        raise InputError(f"GatherND needs data and indices of rank 1 or more, not {data} and {indices}.", "shape")
    rank = min(len(data), len(indices))
    if not 0 <= batch < rank:
        raise InputError(f"batch_dims must be from 0 to {rank - 1} for these inputs, not {batch}.", "batch_dims")
    if data[:batch] != indices[:batch]:
        raise InputError(f"data, {data}, and indices, {indices}, must agree on their {batch} batch axes.", "shape")
    if not 1 <= indices[-1] <= len(data) - batch:
        raise InputError(f"indices of shape {indices} must address from 1 to {len(data) - batch} axes.", "shape")
    return batch + indices[-1]


def _lower_nd(node: Node) -> Recipe:
    (data, indices), batch = (x.shape for x in node.tensors), _batch_axes(node)
    end = _addressed_end(data, indices, batch)
    return _take_slices(node, batch, end, indices[:-1] + data[end:], math.prod(indices[batch:-1]))


def _gather_nd(node: Node) -> Array:
    (x, indices), batch = node.inputs, _batch_axes(node)
    end = batch + indices.shape[-1]
    if 0 in (shape := indices.shape[:-1] + x.shape[end:]):
        return np.empty(shape, x.dtype)
    sizes = np.array(x.shape[batch:end])
    batches = np.indices(indices.shape[:-1], sparse=True)[:batch]
    return np.asarray(x[(*batches, *np.moveaxis(_indices(node).checked(-sizes, sizes - 1), -1, 0))])


def _sample_nd(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, _SHAPES)
    data, batch = sampling.shapes[0], sampling.attrs.get("batch_dims", 0)
    shape = sampling.shape(1, (*data[: batch + 1], 1))
    return [sampling.make(data), draw_indices(sampling, shape, data[batch : _addressed_end(data, shape, batch)])]


def _lower_elements(node: Node) -> Recipe:
    x, indices = node.tensors
    axis, strides = elements_axis(x.shape, indices.shape, node.attrs["axis"]), shapes.strides(x.shape)
    y, view = Tensor(x.dtype, indices.shape), merged(View(indices.shape, replaced(strides, axis, 0)))
    uniforms = {"step": u32(view.strides[-1]), "axis_size": u32(x.shape[axis]), "axis_stride": u32(strides[axis])}

    def recipe(steps: Steps) -> Sequence[Tensor]:
        items = Items(x.dtype, naive=steps.naive)
        bindings = {"x": items.read(x, outer_axes(view))}
        return _indices(node).add_pass(steps, items, "elements", y, view.shape[-1], bindings, uniforms)

    return recipe


def _gather_elements(node: Node) -> Array:
    x, axis = node.inputs[0], node.attrs["axis"]
    where: list[Array] = list(np.indices(node.tensors[1].shape, sparse=True))
    where[axis] = _indices(node).checked(-x.shape[axis], x.shape[axis] - 1)
    return np.asarray(x[tuple(where)])


def _sample_elements(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, _SHAPES)
    data, shape = sampling.shapes[0], sampling.shapes[-1]
    return [
        sampling.make(data),
        draw_indices(sampling, shape, data[elements_axis(data, shape, sampling.attrs["axis"])]),
    ]


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    x, indices = node.inputs
    own: list[Hashable] = [("indices", axis) for axis in range(indices.ndim)]
    if node.op == "GatherND":
        own = [*range(_batch_axes(node)), *own[_batch_axes(node) : -1], None]
    return [range(x.ndim), own]


_declare = partial(moving_op, kernels=KERNELS, axis_labels=_axis_labels, cost=picking_cost)

OPS = [
    _declare("Gather", _lower_gather, _gather, _sample_gather, table_axis=lambda attrs: attrs.get("axis", 0)),
    _declare("GatherND", _lower_nd, _gather_nd, _sample_nd),
    _declare("GatherElements", _lower_elements, _gather_elements, _sample_elements),
]
