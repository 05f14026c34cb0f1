"""The normalisations on the CPU, from each op's own arguments."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Array, DType
from ...numerics import bits, bounds
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ..node import Node
from ..precision import allow_non_finite, attribute, operand

# A kernel may round the mean as ReduceMean may, but never by more than this share of what the row is divided by.
_WORST_MEAN = 1 / 64
MVN_EPSILON = 1e-9  # fixed, until opset 29 made it an attribute
STASH_TYPES = {1: FLOAT32, 10: FLOAT16, 11: FLOAT64, 16: BFLOAT16}  # by ONNX's numbers


@dataclass(frozen=True)
class _Measured:
    mean: Ball
    centred: Ball
    variance: Ball


def _measure(x: Ball, axes: tuple[int, ...], epsilon: float = 0) -> _Measured:
    count = math.prod(x.shape[axis] for axis in axes)

    def average(values: Array) -> Array:
        return np.asarray(values.sum(axes, keepdims=True) / x.value.dtype.type(count))

    # The second mean takes out the first one's rounding, which counts when the spread is a few units in the last place.
    rough = average(x.value)
    centred = x.value - rough
    correction = np.where(np.isfinite(rough), average(centred), 0)
    centred -= correction
    mean, variance = rough + correction, average(np.square(centred))
    relative = (bounds.blocked_roundings(count) + 8) * x.roundoff
    deviation = np.sqrt(variance)
    shift = 2 * relative * deviation + np.minimum(
        relative * np.abs(mean), _WORST_MEAN * np.sqrt(variance + max(epsilon, 0))
    )
    return _Measured(
        x.rounded(mean, shift, 2),
        x.rounded(centred, shift, 2),
        x.rounded(variance, np.square(shift) + 4 * relative * variance),
    )


def _affine(node: Node, y: Ball, shape: Sequence[int] | None = None) -> Expected:
    """The op's result: y times input 1, plus input 2 if there is one. Both are seen as `shape`."""
    scale, *bias = (
        operand(node, at).moved(lambda a: a if shape is None else a.reshape(shape))
        for at in range(1, min(len(node.inputs), 3))
    )
    result = y * scale + bias[0] if bias else y * scale
    uncertain = np.isinf(scale.value)
    if uncertain.any():
        uncertain = (uncertain & (np.abs(y.value) < y.error)).reshape(node.inputs[0].shape)
    dtype = node.tensors[1 if node.op == "RMSNormalization" else 0].dtype
    return allow_non_finite(result.moved(lambda a: a.reshape(node.inputs[0].shape)).expected(dtype), uncertain)


def _inverse(node: Node, variance: Ball) -> Ball:
    return 1 / (variance + attribute(node, "epsilon")).sqrt()


def _trailing_axes(node: Node) -> tuple[int, ...]:
    rank = node.inputs[0].ndim
    return tuple(range(node.attrs["axis"] % rank, rank))


def layer(node: Node) -> Sequence[Expected]:
    rows = _measure(operand(node, 0), _trailing_axes(node), node.attrs["epsilon"])
    inverse = _inverse(node, rows.variance)
    stash = STASH_TYPES[node.attrs["stash_type"]]
    outputs = [_affine(node, rows.centred * inverse), rows.mean.expected(stash)]
    return [*outputs, inverse.expected(stash)][: node.output_count]


def root_mean_square(node: Node) -> Sequence[Expected]:
    x, axes = operand(node, 0), _trailing_axes(node)
    mean_square = (x * x).sum(axes, keepdims=True) / math.prod(x.shape[axis] for axis in axes)
    return [_affine(node, x * _inverse(node, mean_square))]


def _by_channel(x: Ball) -> tuple[int, ...]:
    return (*x.shape[1:2], *[1] * (len(x.shape) - 2))


def instance(node: Node) -> Sequence[Expected]:
    x = operand(node, 0)
    rows = _measure(x, tuple(range(2, len(x.shape))), node.attrs["epsilon"])
    return [_affine(node, rows.centred * _inverse(node, rows.variance), _by_channel(x))]


def group(node: Node) -> Sequence[Expected]:
    x, groups = operand(node, 0), node.attrs["num_groups"]
    rows = _measure(
        x.moved(lambda a: a.reshape(x.shape[0], groups, math.prod(x.shape[1:]) // groups)), (2,), node.attrs["epsilon"]
    )
    y = rows.centred * _inverse(node, rows.variance)
    if node.version < 21:
        return [_affine(node, y, (groups, 1))]
    return [_affine(node, y.moved(lambda a: a.reshape(x.shape)), _by_channel(x))]


def _less_given_mean(node: Node, x: Ball, mean: Ball, variance: Ball) -> Ball:
    """x - mean, with room for the usual folding of inference into a x + (bias - a mean).

    That rounds a x, a mean and the bracket: together three roundings of the mean's size, and two of the difference's.
    """
    deviation = np.sqrt(np.maximum(variance.value + node.attrs["epsilon"], 0))
    shift = np.minimum(3 * x.roundoff * np.abs(mean.value), _WORST_MEAN * deviation)
    return x.rounded(x.value - mean.value, shift, 2)


def trains(node: Node) -> bool:
    return node.flag("training_mode") if "training_mode" in node.attrs else node.output_count > 1


def batch(node: Node) -> Sequence[Expected]:
    x, is_spatial = operand(node, 0), node.attrs.get("spatial", 1)
    shape = _by_channel(x) if is_spatial else x.shape[1:]
    old_mean, old_variance = (operand(node, at).moved(lambda a: a.reshape(shape)) for at in (3, 4))
    if not trains(node):
        return [_affine(node, _less_given_mean(node, x, old_mean, old_variance) * _inverse(node, old_variance), shape)]
    rows = _measure(x, (0, *range(2, len(x.shape) * is_spatial)), node.attrs["epsilon"])
    y = _affine(node, rows.centred * _inverse(node, rows.variance), shape)
    momentum = x.like(attribute(node, "momentum"))
    running = [
        old * momentum + new * (1 - momentum) for old, new in ((old_mean, rows.mean), (old_variance, rows.variance))
    ]
    statistics = [
        each.moved(lambda a: a.reshape(node.inputs[3].shape)) for each in (*running, rows.mean, rows.variance)
    ]
    return [y, *(each.expected(node.tensors[3].dtype) for each in statistics)][: node.output_count]


def mean_variance(node: Node) -> Sequence[Expected]:
    x = operand(node, 0)
    rows = _measure(x, tuple(node.attrs["axes"] or range(len(x.shape))))
    return [(rows.centred / (rows.variance.sqrt() + attribute(node, "epsilon", MVN_EPSILON))).expected(node.dtype)]


def lp(node: Node) -> Sequence[Expected]:
    x, axis = operand(node, 0), node.attrs["axis"]
    norm = abs(x).sum(axis, keepdims=True) if node.attrs["p"] == 1 else (x * x).sum(axis, keepdims=True).sqrt()
    return [(x * (1 / norm).where(norm.value != 0, 0)).expected(node.dtype)]


def textbook_layer(node: Node, dtype: DType) -> Array:
    """With the variance as E[x²] - E[x]², each sum added term by term."""
    x, scale, *bias = (each.astype(dtype.numpy) for each in node.inputs)
    if not x.size:
        return x
    rows = x.reshape(*x.shape[: _trailing_axes(node)[0]], -1)
    number: Any = dtype.numpy.type
    mean, mean_square = (np.cumsum(terms, -1)[..., -1:] / number(rows.shape[-1]) for terms in (rows, rows * rows))
    variance = mean_square - mean * mean
    # Dividing by a variance that overflowed gives zeros, which would hide that it did.
    deviation = np.sqrt(np.where(np.isfinite(variance), variance, number(np.nan)) + number(node.attrs["epsilon"]))
    return np.asarray(sum(bias, ((rows - mean) / deviation).reshape(x.shape) * scale))


def layer_suspects(node: Node, output: int, got: Array) -> Mapping[str, Array]:
    """Where a row is what one variance gives that is off by the roundings of E[x²], which E[x]² then lays bare."""
    if output or not got.size:
        return {}
    x, scale, *bias = (bits.widen(each) for each in node.inputs)
    axes = _trailing_axes(node)
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    noise = bounds.unit_roundoff(node.dtype) * bounds.blocked_roundings(x.size // mean.size)
    least, most = (variance + node.attrs["epsilon"] + sign * noise * mean * mean for sign in (-1, 1))
    # Both ends, with the mean's own rounding. A variance that came out as zero or less gives anything.
    ends = [
        sum(bias, (x - mean + shift * noise * np.abs(mean)) / np.sqrt(end) * scale)
        for end in (least, most)
        for shift in (-1, 1)
    ]
    low, high = (bits.round_to(pick(ends, axis=0), node.dtype) for pick in (np.min, np.max))
    fits = np.all((low <= got) & (got <= high), axes, keepdims=True) | (least <= 0)
    dwarfed = (mean * mean > 16 * variance) & np.isfinite(bits.round_to(mean * mean, node.dtype.arithmetic))
    return {"cancellation in E[x²] − E[x]²": np.broadcast_to(fits & dwarfed, got.shape)}
