"""The normalisations on the CPU, from each op's own arguments."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from ...core.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Array
from ...numerics import bounds
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ..common.precision import allow_non_finite, attribute, operand, working_dtype
from ..spec import slabs
from ..spec.node import Node

# A kernel may round the mean as ReduceMean may, but never by more than this share of what the row is divided by.
_WORST_MEAN = 1 / 64
MVN_EPSILON = 1e-9  # fixed, until opset 29 made it an attribute
STASH_TYPES = {1: FLOAT32, 10: FLOAT16, 11: FLOAT64, 16: BFLOAT16}  # by ONNX's numbers
# Gives a tile's share of a row's statistic, or of anything else that broadcasts to x.
_Pick: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True)
class _Measured:
    rough: Array
    correction: Array
    shift: Array  # how far a kernel's mean may be off
    mean: Ball
    variance: Ball

    def centred(self, x: Ball, pick: _Pick) -> Ball:
        return x.rounded(x.value - pick(self.rough) - pick(self.correction), pick(self.shift), 2)


def _measure(x: Ball, axes: tuple[int, ...], epsilon: float = 0) -> _Measured:
    """It overwrites x's values, which may be the largest array of a check."""
    count = math.prod(x.shape[axis] for axis in axes)

    def average(values: Array) -> Array:
        return np.asarray(values.sum(axes, keepdims=True) / x.value.dtype.type(count))

    # The second mean takes out the first one's rounding, which counts when the spread is a few units in the last place.
    rough, centred = average(x.value), x.value
    centred -= rough
    correction = np.where(np.isfinite(rough), average(centred), 0)
    centred -= correction
    mean, variance = rough + correction, average(np.square(centred, out=centred))
    relative = (bounds.blocked_roundings(count) + 8) * x.roundoff
    deviation = np.sqrt(variance)
    shift = 2 * relative * deviation + np.minimum(
        relative * np.abs(mean), _WORST_MEAN * np.sqrt(variance + max(epsilon, 0))
    )
    return _Measured(
        rough,
        correction,
        shift,
        x.rounded(mean, shift, 2),
        x.rounded(variance, np.square(shift) + 4 * relative * variance),
    )


def _result(node: Node, normalised: Callable[[Ball, _Pick], Ball], lay: _Pick = lambda array: array) -> Expected:
    """The normalised x, times any input 1, plus any input 2. `lay` makes those two broadcast to x."""
    x, affine, working = node.inputs[0], list(map(lay, node.inputs[1:3])), working_dtype(node.tensors)
    dtype = node.tensors[1 if node.op == "RMSNormalization" else 0].dtype

    def compute(tile: slabs.Tile) -> Sequence[Expected]:
        pick = partial(slabs.broadcast_to, tile)
        y = normalised(Ball.of(pick(x), working), pick)
        if not affine:
            return [y.expected(dtype)]
        scale, *bias = (Ball.of(pick(each), working) for each in affine)
        result = y * scale + bias[0] if bias else y * scale
        uncertain = np.isinf(scale.value)
        if uncertain.any():
            uncertain = uncertain & (np.abs(y.value) < y.error)
        return [allow_non_finite(result.expected(dtype), uncertain)]

    return slabs.tiled(compute, x.shape, x.size)[0]


def _standardised(rows: _Measured, inverse: Ball, x: Ball, pick: _Pick) -> Ball:
    return rows.centred(x, pick) * inverse.moved(pick)


def _inverse(node: Node, variance: Ball) -> Ball:
    return 1 / (variance + attribute(node, "epsilon")).sqrt()


def trailing_axes(node: Node) -> tuple[int, ...]:
    rank = node.inputs[0].ndim
    return tuple(range(node.attrs["axis"] % rank, rank))


def layer(node: Node) -> Sequence[Expected]:
    rows = _measure(operand(node, 0), trailing_axes(node), node.attrs["epsilon"])
    inverse = _inverse(node, rows.variance)
    stash = STASH_TYPES[node.attrs["stash_type"]]
    outputs = [_result(node, partial(_standardised, rows, inverse)), rows.mean.expected(stash)]
    return [*outputs, inverse.expected(stash)][: node.output_count]


def root_mean_square(node: Node) -> Sequence[Expected]:
    x, axes = operand(node, 0), trailing_axes(node)
    mean_square = (x * x).sum(axes, keepdims=True) / math.prod(x.shape[axis] for axis in axes)
    inverse = _inverse(node, mean_square)
    return [_result(node, lambda x, pick: x * inverse.moved(pick))]


def _by_channel(node: Node, values: Array) -> Array:
    return values.reshape((*node.inputs[0].shape[1:2], *[1] * (node.inputs[0].ndim - 2)))


def instance(node: Node) -> Sequence[Expected]:
    rows = _measure(operand(node, 0), tuple(range(2, node.inputs[0].ndim)), node.attrs["epsilon"])
    return [_result(node, partial(_standardised, rows, _inverse(node, rows.variance)), partial(_by_channel, node))]


def group(node: Node) -> Sequence[Expected]:
    (images, channels, *pixels), groups = node.inputs[0].shape, node.attrs["num_groups"]
    size = channels // groups
    rows = _measure(
        operand(node, 0).moved(lambda a: a.reshape(images, groups, size * math.prod(pixels))),
        (2,),
        node.attrs["epsilon"],
    )
    inverse, places = _inverse(node, rows.variance), np.indices((images, channels, *[1] * len(pixels)), sparse=True)

    def normalised(x: Ball, pick: _Pick) -> Ball:
        image, channel = (pick(each) for each in places[:2])
        return _standardised(rows, inverse, x, lambda statistic: statistic[image, channel // size, 0])

    return [_result(node, normalised, lambda a: _by_channel(node, np.repeat(a, size) if node.version < 21 else a))]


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
    is_spatial, (_, *trailing) = node.attrs.get("spatial", 1), node.inputs[0].shape

    def lay(values: Array) -> Array:
        return _by_channel(node, values) if is_spatial else values.reshape(trailing)

    old_mean, old_variance = (operand(node, at).moved(lay) for at in (3, 4))

    def inferred(x: Ball, pick: _Pick) -> Ball:
        mean, variance = old_mean.moved(pick), old_variance.moved(pick)
        return _less_given_mean(node, x, mean, variance) * _inverse(node, variance)

    if not trains(node):
        return [_result(node, inferred, lay)]
    rows = _measure(operand(node, 0), (0, *range(2, node.inputs[0].ndim * is_spatial)), node.attrs["epsilon"])
    y = _result(node, partial(_standardised, rows, _inverse(node, rows.variance)), lay)
    momentum = old_mean.like(attribute(node, "momentum"))
    running = [
        old * momentum + new * (1 - momentum) for old, new in ((old_mean, rows.mean), (old_variance, rows.variance))
    ]
    statistics = [
        each.moved(lambda a: a.reshape(node.inputs[3].shape)) for each in (*running, rows.mean, rows.variance)
    ]
    return [y, *(each.expected(node.tensors[3].dtype) for each in statistics)][: node.output_count]


def mean_variance(node: Node) -> Sequence[Expected]:
    rows = _measure(operand(node, 0), tuple(node.attrs["axes"] or range(node.inputs[0].ndim)))
    divisor = rows.variance.sqrt() + attribute(node, "epsilon", MVN_EPSILON)
    return [_result(node, lambda x, pick: rows.centred(x, pick) / divisor.moved(pick))]


def lp(node: Node) -> Sequence[Expected]:
    x, axis = operand(node, 0), node.attrs["axis"]
    norm = abs(x).sum(axis, keepdims=True) if node.attrs["p"] == 1 else (x * x).sum(axis, keepdims=True).sqrt()
    inverse = (1 / norm).where(norm.value != 0, 0)
    return [_result(node, lambda x, pick: x * inverse.moved(pick))]
