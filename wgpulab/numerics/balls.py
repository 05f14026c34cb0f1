"""Ball arithmetic: a formula that is run on Balls gives its own worst case, which is the hardened kernels' bound.

A Ball is a precise value and how far a kernel may be from it, if each of the kernel's steps rounds once to the
working precision and nothing overflows or underflows on the way. Where that would be too loose or too tight, a step
is a `singledispatch` function, and its overload for Balls is derived by hand.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array, DType
from . import bits, bounds
from .bounds import Expected
from .tracing import Arithmetic, Formula


@dataclass(frozen=True, eq=False)
class Ball(np.lib.mixins.NDArrayOperatorsMixin):
    value: Array
    error: Array
    roundoff: float

    @classmethod
    def of(cls, array: Array, dtype: DType | None = None) -> "Ball":
        """Make an input, which has no error. `dtype` is the op's, where the array has another."""
        dtype = dtype or dtypes.of(array)
        with np.errstate(invalid="ignore"):
            value = np.asarray(array).astype(np.longdouble if dtype == dtypes.FLOAT64 else np.float64)
        return cls(value, np.broadcast_to(value.dtype.type(0), value.shape), bounds.unit_roundoff(dtype))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return self.value.ndim

    @cached_property
    def sizes(self) -> Array:
        return np.asarray(np.abs(self.value))

    @cached_property
    def squares(self) -> Array:
        return np.asarray(np.square(self.value))

    def like(self, other: Any) -> "Ball":
        """Make a number or an array an exact Ball of this precision."""
        if isinstance(other, Ball):
            return other
        value = np.asarray(other).astype(self.value.dtype)
        return Ball(value, np.zeros_like(value), self.roundoff)

    def rounded(self, value: Array, carried: Any, roundings: float = 1) -> "Ball":
        """Make a step's result, from the error that its operands carry into it. Infinities and NaN are exact."""
        error = carried + (np.abs(value) + carried) * (roundings * self.roundoff)
        return Ball(np.asarray(value), np.where(np.isfinite(value) & ~np.isnan(error), error, 0), self.roundoff)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> Any:
        a, b = (self.like(operands[at]) for at in (0, -1))
        match ufunc:
            case np.negative | np.absolute:
                return replace(a, value=ufunc(a.value))
            case np.add | np.subtract:
                return a.rounded(ufunc(a.value, b.value), a.error + b.error)
            case np.multiply:
                return a.rounded(a.value * b.value, np.abs(a.value) * b.error + a.error * (np.abs(b.value) + b.error))
            case np.divide:
                value = a.value / b.value
                carried = (a.error + np.abs(value) * b.error) / np.maximum(np.abs(b.value) - b.error, 0)
                return a.rounded(value, carried, 5)  # WGSL allows its division 2.5 ULP.
            case np.sqrt:
                return a.through(np.sqrt, 2, lowest=0)
            case np.tanh:
                return a.through(np.tanh, 4)
            case np.matmul:
                return a.contracted(b, np.matmul, a.shape[-1])
            case np.not_equal:
                return ufunc(a.value, b.value)
        return NotImplemented

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> "Ball":
        """Any other function must only move its first argument's elements, or choose between two with `np.where`."""

        def of(part: str) -> Any:
            def taken(x: Any) -> Any:
                parts = [getattr(self.like(each), part) for each in (x if isinstance(x, list) else [x])]
                return parts if isinstance(x, list) else parts[0]

            if function is np.where:
                return np.where(arguments[0], *map(taken, arguments[1:]))
            return function(taken(arguments[0]), *arguments[1:], **options)

        return Ball(of("value"), of("error"), self.roundoff)

    def through(self, function: Callable[[Array], Array], ulps: float, lowest: float = -np.inf) -> "Ball":
        """Apply a monotonic function that kernels compute within `ulps`, and whose domain starts at `lowest`."""
        value = function(self.value)
        ends = np.maximum(self.value - self.error, lowest), self.value + self.error
        carried = np.maximum(*(np.abs(function(end) - value) for end in ends))
        return self.rounded(value, carried, 2 * ulps)

    def sum(self, axis: Any, keepdims: bool = False) -> "Ball":
        """Add under the `sum` bound."""
        value = np.asarray(self.value.sum(axis, keepdims=keepdims))
        roundings = bounds.blocked_roundings(self.value.size // max(value.size, 1))
        each = self.error + (np.abs(self.value) + self.error) * (roundings * self.roundoff)
        return self.rounded(value, each.sum(axis, keepdims=keepdims), 0)

    def contracted(self, other: "Ball", contract: Callable[[Array, Array], Array], terms: int) -> "Ball":
        """Add up `terms` products under the `chained sum` bound. `contract` is linear in both arguments."""
        other_size, relative = np.abs(other.value) + other.error, bounds.chained_roundings(terms) * self.roundoff
        carried = contract(np.abs(self.value), other.error + other_size * relative)
        if self.error.any():
            carried = carried + contract(self.error, other_size) * (1 + relative)
        return self.rounded(contract(self.value, other.value), carried, 0)

    def __getitem__(self, index: Any) -> "Ball":
        return Ball(self.value[index], self.error[index], self.roundoff)

    def reshape(self, *shape: Any) -> "Ball":
        return Ball(self.value.reshape(*shape), self.error.reshape(*shape), self.roundoff)

    def swapaxes(self, first: int, second: int) -> "Ball":
        return Ball(self.value.swapaxes(first, second), self.error.swapaxes(first, second), self.roundoff)

    def expected(self, dtype: DType) -> Expected:
        return bounds.within(np.asarray(self.value), dtype, lambda: self.error)


class _Collector:
    """An output that a recurrence gives piece by piece. Only its value and its bound are kept, all rounded."""

    def __init__(self, shape: tuple[int, ...], dtype: DType) -> None:
        self._dtype = dtype
        self._value, self._low, self._high = (np.empty(shape, dtype.numpy) for _ in range(3))

    def __setitem__(self, index: Any, piece: Ball) -> None:
        self._value[index] = bits.round_to(piece.value, self._dtype)
        self._low[index], self._high[index] = bounds.rounded_ends(piece.value, piece.error, self._dtype)

    def expected(self, dtype: DType) -> Expected:
        return bounds.between(self._value, lambda: (self._low, self._high))


@dataclass
class WorstCase(Arithmetic):
    """Loads a formula's inputs as Balls."""

    working: DType

    def load(self, x: Array) -> Ball:
        return Ball.of(x, self.working)

    def hold(self, value: Any) -> Ball:
        return self.load(value)

    def zeros(self, shape: tuple[int, ...], dtype: DType) -> _Collector:
        return _Collector(shape, dtype)


def expect(formula: Callable[[Arithmetic], Sequence[Any]], working: DType, dtypes: Sequence[DType]) -> list[Expected]:
    """Run a formula for its first outputs, one for each dtype, and for their worst case."""
    outputs = zip(formula(WorstCase(working)) if dtypes else (), dtypes, strict=False)
    return [with_formula(ball.expected(dtype), formula, at) for at, (ball, dtype) in enumerate(outputs)]


def with_formula(expected: Expected, formula: Callable[[Arithmetic], Sequence[Any]], output: int = 0) -> Expected:
    return replace(expected, formula=Formula(lambda arithmetic: formula(arithmetic)[output]))
