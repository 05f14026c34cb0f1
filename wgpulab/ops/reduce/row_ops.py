"""Hardmax, ArgMax, ArgMin, Softmax and LogSoftmax."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import INT64, Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Tensor
from ..common import formulas, reducers
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Alternative, Op
from ..spec.sampling import Sampling
from . import kernels, plain, softmax
from .problem import Reduction

# Before this version, Hardmax and the softmaxes treat every axis from `axis` on as one row.
_SINGLE_AXIS_SINCE = 13


def _row_axes(op: str, version: int, attrs: Mapping[str, Any], rank: int) -> tuple[int, ...]:
    axis = shapes.normalize_axis(attrs["axis"], rank)
    flattens = version < _SINGLE_AXIS_SINCE and not op.startswith("Arg")
    return tuple(range(axis, rank)) if flattens else (axis,)


def _axes_of(node: Node) -> tuple[int, ...]:
    return _row_axes(node.op, node.version, node.attrs, len(node.tensors[0].shape))


def _lower_row_rewrite(node: Node) -> Reduction:
    x = node.tensors[0]
    reducer = reducers.leader(x.dtype, largest=True, last=False) if node.op == "Hardmax" else reducers.exp_sum(x.dtype)
    return Reduction(node.op, x, Tensor(x.dtype, x.shape), _axes_of(node), reducer, rewrites_rows=True)


def _lower_arg(node: Node) -> Reduction:
    x, (axis,) = node.tensors[0], _axes_of(node)
    if x.shape[axis] == 0:
        raise InputError(f"{node.op} has no answer along axis {axis} of shape {x.shape}: it is empty.", "shape")
    shape = x.shape[:axis] + ((1,) if node.flag("keepdims") else ()) + x.shape[axis + 1 :]
    reducer = reducers.leader(x.dtype, node.op == "ArgMax", node.flag("select_last_index"))
    return Reduction(node.op, x, Tensor(INT64, shape), (axis,), reducer)


def _as_rows(node: Node) -> tuple[Array, int]:
    """The input, flattened as old opsets ask, and the axis to work along."""
    x = node.inputs[0]
    axis = node.attrs["axis"] % x.ndim
    if node.version < _SINGLE_AXIS_SINCE and not node.op.startswith("Arg"):
        return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])), 1
    return x, axis


def _leaders(node: Node, nan_wins: bool = False) -> Array:
    """Each row's winning position, with the axis kept."""
    x, axis = _as_rows(node)
    smallest, last = node.op == "ArgMin", node.flag("select_last_index")
    values, nan = bits.widen(x) if node.dtype.is_float else x, bits.is_nan(x)
    if nan_wins or not nan.any():
        pick = np.argmin if smallest else np.argmax
        found = pick(np.flip(values, axis) if last else values, axis, keepdims=True)
    else:
        # Not np.fmax, which can lose the leader to a signalling NaN.
        numbers = np.where(nan, losing_value(node)[0], values)
        best = (np.min if smallest else np.max)(numbers, axis, keepdims=True)
        found = np.argmax((np.flip(values, axis) if last else values) == best, axis, keepdims=True)
    found = x.shape[axis] - 1 - found if last else found
    return np.asarray(found if nan_wins else np.where(np.take(nan, [0], axis), 0, found), np.int64)


def _hardmax(node: Node, nan_wins: bool = False) -> Array:
    x, axis = _as_rows(node)
    y = np.zeros_like(x)
    if x.size:
        has_winner = nan_wins | ~bits.is_nan(np.take(x, [0], axis))
        np.put_along_axis(y, _leaders(node, nan_wins), has_winner.astype(x.dtype), axis)
    return y.reshape(node.inputs[0].shape)


def _arg(node: Node, nan_wins: bool = False) -> Array:
    found = _leaders(node, nan_wins)
    return found if node.attrs["keepdims"] else found.squeeze(node.attrs["axis"])


def _nan_wins(node: Node) -> Alternative | None:
    if not bits.is_nan(node.inputs[0]).any():
        return None
    output = (_hardmax if node.op == "Hardmax" else _arg)(node, nan_wins=True)
    return Alternative("ONNX's reference evaluator", "lets a NaN win its row", [output])


def _softmax(node: Node) -> Sequence[Expected]:
    (x, axis), shape = _as_rows(node), node.inputs[0].shape
    if x.size == 0:
        return [Expected(node.inputs[0])]

    def formula(arithmetic: Arithmetic) -> Any:
        function = formulas.softmax if node.op == "Softmax" else formulas.log_softmax
        return function(arithmetic.load(x), axis).reshape(shape)

    def slack(precise: Array) -> Array:
        of_sum = formulas.row_sum_roundings(bits.widen(x), axis)
        if node.op == "Softmax":
            roundings = formulas.exponential_roundings(bits.widen(x), axis)
            roundings += 8 + of_sum
            roundings *= precise.reshape(x.shape)
        else:
            roundings = 8 * np.abs(precise.reshape(x.shape)) + of_sum
        roundings *= bounds.unit_roundoff(node.dtype)
        return roundings.reshape(shape)

    return [replace(bounds.of_formula(formula, node.dtype, slack), row_axes=_axes_of(node))]


def losing_value(node: Node) -> Sequence[float]:
    return [np.inf if node.op.endswith("Min") else -np.inf]


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    return {0: row_offsets(node.inputs[0].shape, _axes_of(node), index)}


def row_offsets(shape: Shape, axes: tuple[int, ...], index: tuple[int, ...]) -> Array:
    """The flat offsets of the row that gives the output at `index`, which may lack the folded axes."""
    kept = iter(index if len(index) < len(shape) else [i for axis, i in enumerate(index) if axis not in axes])
    ranges = [np.arange(size) if axis in axes else np.array([next(kept)]) for axis, size in enumerate(shape)]
    return np.asarray(sum(map(np.multiply, np.ix_(*ranges), shapes.strides(shape)), np.zeros(1, int))).reshape(-1)


def _split_axes(node: Node) -> list[slabs.SplitAxis]:
    return slabs.across(node, _axes_of(node), drops=node.attrs.get("keepdims") == 0)


def _declare(name: str, **declaration: Any) -> Op:
    def sample(sampling: Sampling) -> Sequence[Array]:
        sampling.allow_shapes(1, "one")
        (shape,) = sampling.shapes
        return [sampling.make(shape, _row_axes(name, sampling.version, sampling.attrs, len(shape)))]

    own = softmax.KERNELS if name.endswith("Softmax") else kernels.KERNELS
    return Op(
        name,
        own,
        plain=plain.BY_OP.get(name),
        sample=sample,
        split_axes=_split_axes,
        feeds=_feeds,
        neutral_values=losing_value,
        test_cases=["shape=6x1028 axis=1", "shape=2x70x8 axis=1"],
        **declaration,
    )


_LEADER_RULE = "A NaN never displaces the leader, and a leading NaN is never displaced"

OPS = [
    _declare(
        "Hardmax",
        lower=_lower_row_rewrite,
        reference=lambda node: [Expected(_hardmax(node), row_axes=_axes_of(node))],
        bound="exact",
        nan_rule=f"{_LEADER_RULE}: its row is all zeros.",
        alternative=_nan_wins,
        picks_position=True,
    ),
    *(
        _declare(
            name,
            lower=_lower_arg,
            reference=lambda node: [Expected(_arg(node))],
            bound="exact",
            nan_rule=f"{_LEADER_RULE}.",
            alternative=_nan_wins,
            picks_position=True,
        )
        for name in ("ArgMax", "ArgMin")
    ),
    *(
        _declare(
            name,
            lower=_lower_row_rewrite,
            reference=_softmax,
            bound="exponential sum",
            nan_rule="A row with a NaN, with +inf or with only -inf is all NaN.",
        )
        for name in ("Softmax", "LogSoftmax")
    ),
]
