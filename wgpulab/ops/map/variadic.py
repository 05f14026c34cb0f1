"""Max, Min, Sum and Mean, of any number of inputs."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...numerics import bits, bounds, tracing
from ...numerics.bounds import Expected
from ...numerics.tracing import REFERENCE, Arithmetic
from ...program import Tensor
from ..spec.node import Node
from ..spec.sampling import Sampling
from .casts import cast_map
from .declare import constants, elementwise, formula, sample_operands, to_map, within_roundings
from .kernels import Passes, Problem
from .problem import INPUT_NAMES, Map, broadcast_shape

_PER_PASS = len(INPUT_NAMES)


def _lower_extreme(node: Node) -> Problem:
    chosen = formula("maximum" if node.op == "Max" else "minimum", node.dtype)
    whole, tensors = to_map(node, chosen), node.tensors

    def in_groups(passes: Passes) -> Sequence[Tensor]:
        leader = tensors[0]
        for start in range(1, len(tensors), _PER_PASS - 1):
            group = [leader, *tensors[start : start + _PER_PASS - 1]]
            output = Tensor(node.dtype, broadcast_shape(node.op, [x.shape for x in group]))
            leader = passes.map(Map(chosen, group, output, node.dtype))
        return [leader]

    return whole if len(tensors) <= _PER_PASS else in_groups


def _lower_total(node: Node) -> Problem:
    tensors = node.tensors
    if len(tensors) == 1:
        return cast_map(tensors[0], node.dtype)
    chosen = formula(node.op.lower(), node.dtype, "sums", form="widened")
    whole = to_map(node, chosen, uniforms=constants(node.dtype, count=len(tensors)))

    # A running total in the inputs' own dtype would round too early, and could overflow.
    def stacked(passes: Passes) -> Sequence[Tensor]:
        shape = whole.output.shape
        rows = [x if x.shape == shape else passes.run("Expand", x, shape=shape) for x in tensors]
        stack = passes.run("Concat", *(row.reshaped((1, row.size)) for row in rows), axis=0)
        return [passes.run(f"Reduce{node.op}", stack, axes=[0]).reshaped(shape)]

    return whole if len(tensors) <= _PER_PASS else stacked


def _extreme(node: Node) -> Expected:
    pick = np.maximum if node.op == "Max" else np.minimum
    y = bits.from_order_key(functools.reduce(pick, map(bits.order_key, node.inputs)), node.dtype)
    if node.dtype.is_float:
        has_nan = functools.reduce(np.logical_or, map(bits.is_nan, node.inputs))
        y = np.where(has_nan, np.array(np.nan, y.dtype), y)
    return Expected(y)


def _total(node: Node) -> Expected:
    divisor, more_roundings = (len(node.inputs), 6) if node.op == "Mean" else (1, 0)

    def formula(arithmetic: Arithmetic) -> Any:
        return functools.reduce(np.add, map(arithmetic.load, node.inputs)) / divisor

    size = functools.reduce(np.add, (np.abs(bits.widen(x)) for x in node.inputs)) / divisor
    roundings = int(bounds.chained_roundings(len(node.inputs))) + more_roundings
    expected = within_roundings(node.dtype, roundings, np.asarray(formula(REFERENCE)), size)
    return replace(expected, formula=tracing.Formula(formula))


def _sample(sampling: Sampling) -> Sequence[Array]:
    return sample_operands(sampling, [None] * max(len(sampling.shapes), 2))


_TEST_CASES = ["'shape=12x9;12x9;9'"]  # the last input is broadcast over the rows

OPS = [
    *(elementwise(name, _lower_extreme, _extreme, sample=_sample, test_cases=_TEST_CASES) for name in ("Max", "Min")),
    *(
        elementwise(name, _lower_total, _total, "chained sum", sample=_sample, test_cases=_TEST_CASES)
        for name in ("Sum", "Mean")
    ),
]
