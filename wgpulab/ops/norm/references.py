"""The normalisations on the CPU, from each op's own arguments."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, singledispatch
from typing import Any, TypeAlias

import numpy as np

from ...core.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Array, DType
from ...numerics import bounds
from ...numerics.balls import Ball, WorstCase, with_formula
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ..common.formulas import is_naive
from ..common.precision import allow_non_finite, attribute, working_dtype
from ..spec import slabs
from ..spec.node import Node

# A kernel may round the mean as ReduceMean may, but never by more than this share of what the row is divided by.
_WORST_MEAN = 1 / 64
MVN_EPSILON = 1e-9  # fixed, until opset 29 made it an attribute
STASH_TYPES = {1: FLOAT32, 10: FLOAT16, 11: FLOAT64, 16: BFLOAT16}  # by ONNX's numbers
# It gives a tile's share of a row's statistic, or of anything else that broadcasts to x.
_Pick: TypeAlias = Callable[[Any], Any]
# It takes some of x, and what picks that part from the statistics.
_Normalise: TypeAlias = Callable[[Any, _Pick], Any]


@dataclass(frozen=True)
class _Moments:
    mean: Any
    variance: Any
    centred: _Normalise


def _average(x: Any, axes: tuple[int, ...]) -> Any:
    return x.sum(axes, keepdims=True) / math.prod(x.shape[axis] for axis in axes)


@singledispatch
def _moments(x: Any, axes: tuple[int, ...], epsilon: float = 0) -> _Moments:
    mean = _average(x, axes)
    variance = _average(x * x, axes) - mean * mean if is_naive(x) else _average(np.square(x - mean), axes)
    return _Moments(mean, variance, lambda x, pick: x - pick(mean))


@_moments.register
def _(x: Ball, axes: tuple[int, ...], epsilon: float = 0) -> _Moments:
    """This overwrites x's values, which may be the largest array of a check."""
    # The second mean takes out the first one's rounding, which counts when the spread is a few units in the last place.
    rough, centred = _average(x.value, axes), x.value
    centred -= rough
    correction = np.where(np.isfinite(rough), _average(centred, axes), 0)
    centred -= correction
    mean, variance = rough + correction, _average(np.square(centred, out=centred), axes)
    relative = (bounds.blocked_roundings(math.prod(x.shape[axis] for axis in axes)) + 8) * x.roundoff
    # This is how far a kernel's mean may be off.
    shift = 2 * relative * np.sqrt(variance) + np.minimum(
        relative * np.abs(mean), _WORST_MEAN * np.sqrt(variance + max(epsilon, 0))
    )
    return _Moments(
        x.rounded(mean, shift, 2),
        x.rounded(variance, np.square(shift) + 4 * relative * variance),
        lambda x, pick: x.rounded(x.value - pick(rough) - pick(correction), pick(shift), 2),
    )


def _expect(
    node: Node,
    measure: Callable[[Arithmetic], Sequence[Any]],
    lay: _Pick = lambda array: array,
    statistics: DType = FLOAT32,
) -> list[Expected]:
    """`measure` gives what normalises x, and then any other outputs. `lay` makes scale and bias broadcast to x."""
    x, affine, worst_case = node.inputs[0], list(map(lay, node.inputs[1:3])), WorstCase(working_dtype(node.tensors))
    dtype = node.tensors[1 if node.op == "RMSNormalization" else 0].dtype

    def scaled(arithmetic: Arithmetic, y: Any, pick: _Pick) -> Any:
        for combine, operand in zip((np.multiply, np.add), affine, strict=False):
            y = combine(y, arithmetic.load(pick(operand)))
        return y

    def formula(arithmetic: Arithmetic) -> list[Any]:
        normalise, *others = measure(arithmetic)
        return [scaled(arithmetic, normalise(arithmetic.load(x), lambda each: each), lambda each: each), *others]

    normalise, *others = measure(worst_case)

    def compute(tile: slabs.Tile) -> Sequence[Expected]:
        pick = partial(slabs.broadcast_to, tile)
        y = normalise(worst_case.load(pick(x)), pick)
        uncertain = np.isinf(pick(affine[0])) if affine else np.asarray(False)
        if uncertain.any():
            uncertain = uncertain & (np.abs(y.value) < y.error)
        return [allow_non_finite(scaled(worst_case, y, pick).expected(dtype), uncertain)]

    outputs = [*slabs.tiled(compute, x.shape, x.size), *(each.expected(statistics) for each in others)]
    return [with_formula(each, formula, at) for at, each in enumerate(outputs[: node.output_count])]


def _standardise(node: Node, rows: _Moments) -> _Normalise:
    inverse = _inverse(node, rows.variance)
    return lambda x, pick: rows.centred(x, pick) * pick(inverse)


def _inverse(node: Node, variance: Any) -> Any:
    return 1 / np.sqrt(variance + attribute(node, "epsilon"))


def _measured(node: Node, arithmetic: Arithmetic, axes: Iterable[int]) -> _Moments:
    return _moments(arithmetic.load(node.inputs[0]), tuple(axes), node.attrs["epsilon"])


def trailing_axes(node: Node) -> tuple[int, ...]:
    rank = node.inputs[0].ndim
    return tuple(range(node.attrs["axis"] % rank, rank))


def layer(node: Node) -> Sequence[Expected]:
    def measure(arithmetic: Arithmetic) -> list[Any]:
        rows = _measured(node, arithmetic, trailing_axes(node))
        return [_standardise(node, rows), rows.mean, _inverse(node, rows.variance)]

    return _expect(node, measure, statistics=STASH_TYPES[node.attrs["stash_type"]])


def root_mean_square(node: Node) -> Sequence[Expected]:
    def measure(arithmetic: Arithmetic) -> list[Any]:
        x = arithmetic.load(node.inputs[0])
        inverse = _inverse(node, _average(x * x, trailing_axes(node)))
        return [lambda x, pick: x * pick(inverse)]

    return _expect(node, measure)


def _by_channel(node: Node, values: Array) -> Array:
    return values.reshape((*node.inputs[0].shape[1:2], *[1] * (node.inputs[0].ndim - 2)))


def instance(node: Node) -> Sequence[Expected]:
    axes = range(2, node.inputs[0].ndim)
    return _expect(node, lambda each: [_standardise(node, _measured(node, each, axes))], partial(_by_channel, node))


def group(node: Node) -> Sequence[Expected]:
    (images, channels, *pixels), groups = node.inputs[0].shape, node.attrs["num_groups"]
    size, places = channels // groups, np.indices((images, channels, *[1] * len(pixels)), sparse=True)

    def measure(arithmetic: Arithmetic) -> list[_Normalise]:
        grouped = arithmetic.load(node.inputs[0]).reshape(images, groups, size * math.prod(pixels))
        standardise = _standardise(node, _moments(grouped, (2,), node.attrs["epsilon"]))
        return [
            lambda x, pick: standardise(x, lambda statistic: statistic[pick(places[0]), pick(places[1]) // size, 0])
        ]

    return _expect(node, measure, lambda a: _by_channel(node, np.repeat(a, size) if node.version < 21 else a))


@singledispatch
def _less_given_mean(x: Any, mean: Any, variance: Any, epsilon: float) -> Any:
    return x - mean


@_less_given_mean.register
def _(x: Ball, mean: Ball, variance: Ball, epsilon: float) -> Ball:
    """This leaves room for the usual folding of inference into a x + (bias - a mean).

    That rounds a x, a mean and the bracket: together three roundings of the mean's size, and two of the difference's.
    """
    deviation = np.sqrt(np.maximum(variance.value + epsilon, 0))
    shift = np.minimum(3 * x.roundoff * np.abs(mean.value), _WORST_MEAN * deviation)
    return x.rounded(x.value - mean.value, shift, 2)


def trains(node: Node) -> bool:
    return node.flag("training_mode") if "training_mode" in node.attrs else node.output_count > 1


def batch(node: Node) -> Sequence[Expected]:
    is_spatial, (_, *trailing) = node.attrs.get("spatial", 1), node.inputs[0].shape

    def lay(values: Array) -> Array:
        return _by_channel(node, values) if is_spatial else values.reshape(trailing)

    def measure(arithmetic: Arithmetic) -> list[Any]:
        old = mean, variance = [arithmetic.load(lay(each)) for each in node.inputs[3:5]]
        if not trains(node):
            epsilon = node.attrs["epsilon"]
            rows = _Moments(mean, variance, lambda x, pick: _less_given_mean(x, pick(mean), pick(variance), epsilon))
            return [_standardise(node, rows)]
        rows = _measured(node, arithmetic, (0, *range(2, node.inputs[0].ndim * is_spatial)))
        momentum, new = arithmetic.hold(np.float64(attribute(node, "momentum"))), (rows.mean, rows.variance)
        running = [before * momentum + now * (1 - momentum) for before, now in zip(old, new, strict=True)]
        return [_standardise(node, rows), *(each.reshape(node.inputs[3].shape) for each in (*running, *new))]

    return _expect(node, measure, lay, node.tensors[3].dtype)


def mean_variance(node: Node) -> Sequence[Expected]:
    def measure(arithmetic: Arithmetic) -> list[_Normalise]:
        rows = _moments(arithmetic.load(node.inputs[0]), tuple(node.attrs["axes"] or range(node.inputs[0].ndim)))
        divisor = np.sqrt(rows.variance) + attribute(node, "epsilon", MVN_EPSILON)
        return [lambda x, pick: rows.centred(x, pick) / pick(divisor)]

    return _expect(node, measure)


def lp(node: Node) -> Sequence[Expected]:
    def measure(arithmetic: Arithmetic) -> list[_Normalise]:
        x, axis = arithmetic.load(node.inputs[0]), node.attrs["axis"]
        norm = abs(x).sum(axis, keepdims=True) if node.attrs["p"] == 1 else np.sqrt((x * x).sum(axis, keepdims=True))
        inverse = np.where(norm != 0, 1 / norm, 0)
        return [lambda x, pick: x * pick(inverse)]

    return _expect(node, measure)
