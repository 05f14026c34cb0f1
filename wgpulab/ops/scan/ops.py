"""CumSum, CumProd and LogCumSumExp."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.dtypes import Array, DType
from ...numerics import bounds
from ...numerics.bounds import Expected
from ...numerics.tracing import Formula
from ...program import Tensor
from ..common import reducers, rows
from ..common.formulas import is_naive
from ..spec.node import Node
from ..spec.op import Op
from . import plain, references
from .kernels import KERNELS, Scan


def _forwards(node: Node, x: Array, neutral: float) -> Array:
    """The rows whose inclusive, forward scan along the last axis is the result."""
    x = np.moveaxis(x, rows.axis_of(node), -1)[..., :: -1 if node.flag("reverse") else 1]
    if node.flag("exclusive"):
        x = np.roll(x, 1, -1)
        x[..., :1] = neutral
    return x


def _back(node: Node, scanned: Array) -> Array:
    return np.moveaxis(scanned[..., :: -1 if node.flag("reverse") else 1], -1, rows.axis_of(node))


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    axis, own = rows.axis_of(node), not node.flag("exclusive")
    row = rows.offsets_along(node.tensors[0].shape, axis, index)
    return {0: row[index[axis] + 1 - own :] if node.flag("reverse") else row[: index[axis] + own]}


@dataclass(frozen=True)
class _Kind:
    reducer: Callable[[DType], reducers.Reducer]
    combine: np.ufunc
    neutral: float
    neutral_bits: str
    prefixes: Callable[[Array], references.Prefixes]

    def lower(self, node: Node) -> Scan:
        x, flags = node.tensors[0], (node.flag("reverse"), node.flag("exclusive"))
        y = Tensor(x.dtype, x.shape)
        return Scan(node.op, rows.around(x, rows.axis_of(node)), y, self.reducer(x.dtype), self.neutral_bits, *flags)

    def reference(self, node: Node) -> Sequence[Expected]:
        def scanned(x: Any) -> Any:
            x = _forwards(node, x, self.neutral)
            if self.combine is np.logaddexp and is_naive(x):
                return _back(node, np.log(np.add.accumulate(np.exp(x), -1)))
            return _back(node, self.combine.accumulate(x, -1, x.dtype))

        if not node.dtype.is_float:
            return [Expected(np.ascontiguousarray(scanned(node.inputs[0])))]
        # The answer is the same scan, taken with care for the range and for the reference's own rounding.
        found, roundoff = self.prefixes(_forwards(node, node.inputs[0], self.neutral)), bounds.unit_roundoff(node.dtype)
        expected = bounds.within(
            _back(node, found.precise), node.dtype, lambda: _back(node, found.roundings) * roundoff
        )
        return [replace(expected, formula=Formula(lambda arithmetic: scanned(arithmetic.load(node.inputs[0]))))]


def _declare(name: str, kind: _Kind, bound: str, *test_cases: str) -> Op:
    return Op(
        name,
        KERNELS,
        kind.lower,
        kind.reference,
        rows.sample_along_axis,
        bound,
        nan_rule="A NaN reaches every total that includes it.",
        plain=plain.cum_sum if name == "CumSum" else None,
        example_attrs=lambda example: {"axis": -1},
        split_axes=rows.split_axes,
        neutral_values=lambda node: [kind.neutral],
        feeds=_feeds,
        host_inputs={"axis": "INT"},
        test_cases=test_cases,
    )


OPS = [
    _declare(
        "CumSum",
        _Kind(reducers.summation, np.add, 0, "Bits()", references.sums),
        "running sum",
        "shape=6x2100 axis=1",
        "shape=2x300x5 axis=1 reverse=1 exclusive=1",
    ),
    _declare(
        "CumProd",
        _Kind(reducers.product, np.multiply, 1, "ONE_BITS", references.products),
        "product",
        "shape=6x2100 axis=1 reverse=1 exclusive=1",
    ),
    _declare(
        "LogCumSumExp",
        _Kind(reducers.exp_sum, np.logaddexp, -np.inf, "LOWEST_BITS", references.log_sums),
        "running exponential sum",
        "shape=6x2100 axis=1",
    ),
]
