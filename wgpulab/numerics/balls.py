"""Values that carry their own error bound, so that a reference written as the formula also gives its tolerance.

A Ball is a precise value and how far a kernel may be from it, if each of the kernel's steps rounds once to the
working precision and nothing overflows or underflows on the way.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array, DType
from . import bits, bounds
from .bounds import Expected


@dataclass(frozen=True)
class Ball:
    value: Array
    error: Array
    roundoff: float

    __array_ufunc__ = None  # so that array * ball reaches __rmul__

    @classmethod
    def of(cls, array: Array, dtype: DType | None = None) -> "Ball":
        """An input, which has no error. `dtype` is the op's, where the array has another."""
        dtype = dtype or dtypes.of(array)
        with np.errstate(invalid="ignore"):
            value = np.asarray(array).astype(np.longdouble if dtype == dtypes.FLOAT64 else np.float64)
        return cls(value, np.broadcast_to(value.dtype.type(0), value.shape), bounds.unit_roundoff(dtype))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def like(self, other: Any) -> "Ball":
        """A number or an array as an exact Ball of this precision."""
        if isinstance(other, Ball):
            return other
        value = np.asarray(other).astype(self.value.dtype)
        return Ball(value, np.zeros_like(value), self.roundoff)

    def rounded(self, value: Array, carried: Any, roundings: float = 1) -> "Ball":
        """A step's result, from the error that its operands carry into it. Infinities and NaN are exact."""
        error = carried + (np.abs(value) + carried) * (roundings * self.roundoff)
        return Ball(np.asarray(value), np.where(np.isfinite(value) & ~np.isnan(error), error, 0), self.roundoff)

    def __neg__(self) -> "Ball":
        return Ball(-self.value, self.error, self.roundoff)

    def __abs__(self) -> "Ball":
        return Ball(np.abs(self.value), self.error, self.roundoff)

    def __add__(self, other: Any) -> "Ball":
        other = self.like(other)
        return self.rounded(self.value + other.value, self.error + other.error)

    def __sub__(self, other: Any) -> "Ball":
        return self + -self.like(other)

    def __rsub__(self, other: Any) -> "Ball":
        return -self + self.like(other)

    def __mul__(self, other: Any) -> "Ball":
        other = self.like(other)
        carried = np.abs(self.value) * other.error + self.error * (np.abs(other.value) + other.error)
        return self.rounded(self.value * other.value, carried)

    def __truediv__(self, other: Any) -> "Ball":
        other = self.like(other)
        value = self.value / other.value
        carried = (self.error + np.abs(value) * other.error) / np.maximum(np.abs(other.value) - other.error, 0)
        return self.rounded(value, carried, 5)  # WGSL allows its division 2.5 ULP

    def __rtruediv__(self, other: Any) -> "Ball":
        return self.like(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def through(self, function: Callable[[Array], Array], ulps: float, lowest: float = -np.inf) -> "Ball":
        """A monotonic function that kernels compute within `ulps`, and whose domain starts at `lowest`."""
        value = function(self.value)
        ends = np.maximum(self.value - self.error, lowest), self.value + self.error
        carried = np.maximum(*(np.abs(function(end) - value) for end in ends))
        return self.rounded(value, carried, 2 * ulps)

    def sqrt(self) -> "Ball":
        return self.through(np.sqrt, 2, lowest=0)

    def exp(self) -> "Ball":
        return self.through(np.exp, 4)

    def log(self) -> "Ball":
        return self.through(np.log, 4, lowest=0)

    def sum(self, axis: Any, keepdims: bool = False, chained: bool = False) -> "Ball":
        """Under the `sum` bound, or with `chained` the `chained sum` bound."""
        value = np.asarray(self.value.sum(axis, keepdims=keepdims))
        terms = self.value.size // max(value.size, 1)
        roundings = bounds.chained_roundings(terms) if chained else bounds.blocked_roundings(terms)
        each = self.error + (np.abs(self.value) + self.error) * (roundings * self.roundoff)
        return self.rounded(value, each.sum(axis, keepdims=keepdims), 0)

    def contracted(self, other: "Ball", contract: Callable[[Array, Array], Array], terms: int) -> "Ball":
        """Sums of `terms` products, under the `chained sum` bound. `contract` is linear in both arguments."""
        other_size, relative = np.abs(other.value) + other.error, bounds.chained_roundings(terms) * self.roundoff
        carried = contract(np.abs(self.value), other.error + other_size * relative)
        if self.error.any():
            carried = carried + contract(self.error, other_size) * (1 + relative)
        return self.rounded(contract(self.value, other.value), carried, 0)

    def __matmul__(self, other: "Ball") -> "Ball":
        return self.contracted(other, np.matmul, self.shape[-1])

    def moved(self, move: Callable[[Array], Array]) -> "Ball":
        """After a reshape, a transpose or anything else that only moves elements."""
        return Ball(move(self.value), move(self.error), self.roundoff)

    def __getitem__(self, index: Any) -> "Ball":
        return self.moved(lambda array: array[index])

    def where(self, condition: Array, otherwise: Any) -> "Ball":
        other = self.like(otherwise)
        pairs = ((self.value, other.value), (self.error, other.error))
        value, error = (np.where(condition, *pair) for pair in pairs)
        return Ball(value, error, self.roundoff)

    def expected(self, dtype: DType) -> Expected:
        return bounds.within(np.asarray(self.value), dtype, lambda: self.error)


class Collector:
    """An output that a recurrence gives piece by piece. Only its value and its bound are kept, all rounded."""

    def __init__(self, shape: tuple[int, ...], dtype: DType) -> None:
        self._dtype = dtype
        self._value, self._low, self._high = (np.empty(shape, dtype.numpy) for _ in range(3))
        self._slack = np.empty(shape, dtype.arithmetic.numpy)

    def __setitem__(self, index: Any, piece: Ball) -> None:
        self._value[index] = bits.round_to(piece.value, self._dtype)
        self._slack[index] = piece.error
        self._low[index], self._high[index] = bounds.rounded_ends(piece.value, piece.error, self._dtype)

    def expected(self, move: Callable[[Array], Array] = lambda array: array) -> Expected:
        value, low, high = (np.ascontiguousarray(move(each)) for each in (self._value, self._low, self._high))
        return replace(bounds.between(value, lambda: (low, high)), slack=lambda: move(self._slack))


def joined(join: Callable[[list[Array]], Array], balls: list[Ball]) -> Ball:
    """Several Balls as one, by np.stack, np.concatenate or the like."""
    return Ball(join([each.value for each in balls]), join([each.error for each in balls]), balls[0].roundoff)
