"""The ten Reduce ops."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import Array, DType
from ...core.errors import InputError
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Tensor
from ..common import reducers
from ..common.reducers import Reducer
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Alternative, Op
from ..spec.sampling import Sampling
from . import plain, references
from .kernels import KERNELS
from .problem import Reduction
from .row_ops import losing_value, row_offsets

_ONNX_RUNTIME = "ONNX Runtime's CPU provider"


@dataclass(frozen=True)
class _Kind:
    reducer: Callable[[DType], Reducer]
    reference: Callable[[Array], Expected]  # folds the last axis
    bound: str
    keeps_lone_value: bool = False


_KINDS = {
    "ReduceSum": _Kind(reducers.summation, references.total, "sum", True),
    "ReduceMean": _Kind(partial(reducers.summation, result="mean"), references.mean, "sum", True),
    "ReduceL1": _Kind(partial(reducers.summation, term="abs"), references.l1, "sum"),
    "ReduceSumSquare": _Kind(partial(reducers.summation, term="square"), references.sum_square, "sum"),
    "ReduceL2": _Kind(partial(reducers.summation, term="square", result="root"), references.l2, "sum"),
    "ReduceLogSum": _Kind(partial(reducers.summation, result="log"), references.log_sum, "sum"),
    "ReduceLogSumExp": _Kind(reducers.exp_sum, references.log_sum_exp, "exponential sum"),
    "ReduceProd": _Kind(reducers.product, references.product, "product", True),
    "ReduceMax": _Kind(partial(reducers.extreme, largest=True), references.largest, "exact", True),
    "ReduceMin": _Kind(partial(reducers.extreme, largest=False), references.smallest, "exact", True),
}


def _resolve_axes(listed: Sequence[int] | None, attrs: Mapping[str, Any], rank: int) -> tuple[int, ...]:
    if not listed:
        return () if attrs.get("noop_with_empty_axes") else tuple(range(rank))
    axes = sorted(shapes.normalize_axis(axis, rank, "axes") for axis in listed)
    if len(set(axes)) < len(axes):
        raise InputError(f"axes {list(listed)} names one axis twice.", "axes")
    return tuple(axes)


def _axes_of(node: Node) -> tuple[int, ...]:
    node.flag("noop_with_empty_axes")
    return _resolve_axes(node.attrs["axes"], node.attrs, len(node.tensors[0].shape))


def _lower(node: Node) -> Reduction:
    x, axes, kind = node.tensors[0], _axes_of(node), _KINDS[node.op]
    keeps = node.flag("keepdims")
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape) if keeps or axis not in axes)
    is_identity = kind.keeps_lone_value and not axes
    return Reduction(node.op, x, Tensor(x.dtype, shape), axes, kind.reducer(x.dtype), is_identity=is_identity)


def _as_rows(node: Node) -> Array:
    """The input in the output's shape, plus a last axis that holds each output's elements."""
    x, axes = node.inputs[0], _axes_of(node)
    kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
    rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*kept, math.prod(x.shape[axis] for axis in axes))
    return np.expand_dims(rows, axes) if node.attrs["keepdims"] else rows


def _reference(node: Node) -> Sequence[Expected]:
    kind = _KINDS[node.op]
    if kind.keeps_lone_value and not _axes_of(node):
        return [Expected(node.inputs[0], has_freedoms=False)]
    return [kind.reference(_as_rows(node))]


def _onnx_runtime(node: Node) -> Alternative | None:
    """What ONNX Runtime's CPU provider gives, where that differs by rule."""
    x, reference = node.inputs[0], _KINDS[node.op].reference
    if node.op in ("ReduceMax", "ReduceMin") and bits.is_nan(x).any():
        rows = _as_rows(node)
        output = reference(np.where(bits.is_nan(rows), rows[..., :1], rows)).value
        return Alternative(
            "A compare-and-keep loop, as in ONNX Runtime's CPU provider,", "ignores a later NaN", [output]
        )
    if node.op == "ReduceMean" and x.size == 0:
        return Alternative(
            _ONNX_RUNTIME, "takes the mean of nothing to be 0", [np.zeros(_as_rows(node).shape[:-1], x.dtype)]
        )
    if node.op in ("ReduceSum", "ReduceL1", "ReduceSumSquare", "ReduceProd") and not node.dtype.is_float:
        rows, (low, high) = _as_rows(node), node.dtype.limits
        rough = reference(rows.astype(np.float64)).value
        ends = np.array([low, high], x.dtype)
        output = np.where(rough > high, ends[1], np.where(rough < low, ends[0], reference(rows).value))
        return Alternative(_ONNX_RUNTIME, "saturates an integer that overflows", [output])
    return None


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    (shape,) = sampling.shapes
    return [sampling.make(shape, _resolve_axes(sampling.attrs.get("axes"), sampling.attrs, len(shape)))]


def _neutral_values(node: Node) -> Sequence[float]:
    if node.op in ("ReduceMax", "ReduceMin", "ReduceLogSumExp"):
        return losing_value(node)
    return [1 if node.op == "ReduceProd" else 0]


OPS = [
    Op(
        name,
        KERNELS,
        _lower,
        _reference,
        _sample,
        kind.bound,
        "A NaN propagates.",
        plain=plain.BY_OP.get(name),
        alternative=_onnx_runtime,
        split_axes=lambda node: slabs.across(node, _axes_of(node), drops=not node.flag("keepdims")),
        neutral_values=_neutral_values,
        feeds=lambda node, index: {0: row_offsets(node.inputs[0].shape, _axes_of(node), index)},
        host_inputs={"axes": "INTS"},
        test_cases=["shape=6x1028 axes=1", "shape=2x70x8 axes=1"],
        explorer_attrs=lambda example: {"axes": "-1" if len(example.shapes[0]) > 1 else ""},
    )
    for name, kind in _KINDS.items()
]
