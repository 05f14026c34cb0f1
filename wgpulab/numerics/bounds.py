"""What a reference expects: the value rounded once, and how far from it a result may be."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array, DType
from ..core.errors import InputError, brief
from . import bits

# Past this many terms a bound stops growing, or it would let any result pass.
LONGEST_CHAIN = 8192
# A larger result's interval is found at once, so that its wide temporaries are gone before the GPU's arrays come.
_MOST_KEPT_PRECISE = 2**19
_BLOCK = 2**15


@dataclass(frozen=True)
class Expected:
    value: Array
    # Given a result, where it is inside the error bound. None asks for the value's very bits.
    accepts: Callable[[Array], Array] | None = None
    # The axes along which elements stand or fall together, as a Hardmax row does.
    row_axes: tuple[int, ...] = ()
    # False where no freedom of WGSL can explain a difference, as when values are only moved.
    has_freedoms: bool = True
    # Given a result, where it is within the error that WGSL allows its built-in for this function.
    built_in_allows: Callable[[Array], Array] | None = None

    def agrees_with(self, got: Array) -> Array:
        """Where `got` is exact or close."""
        exact = bits.same_bits(got, self.value)
        return exact if self.accepts is None or exact.all() else np.asarray(exact | self.accepts(got))


def unit_roundoff(dtype: DType) -> float:
    """The relative error of one operation in the type that kernels compute `dtype` in."""
    return 2.0 ** -(dtype.arithmetic.fraction_bits + 1)


def blocked_roundings(length: int) -> float:
    """The roundings allowed to a sum of `length` terms that may be added in blocks or as a tree."""
    return min(length, 128 + 4 * math.log2(max(length, 1))) + 2


def chained_roundings(length: Array | int) -> Array:
    """The roundings allowed to a sum of `length` terms that may be added one by one, in any order."""
    return np.asarray(np.minimum(length, LONGEST_CHAIN) + 2)


def between(value: Array, interval: Callable[[], tuple[Array, Array]]) -> Expected:
    """Accept results from `low` to `high`. The interval is only computed if some result is inexact."""

    interval = cache(interval)

    def accepts(got: Array) -> Array:
        with np.errstate(all="ignore"):
            low, high = interval()
            return np.asarray((low <= got) & (got <= high))

    return Expected(value, accepts)


def rounded_ends(precise: Array, slack: Array, dtype: DType) -> tuple[Array, Array]:
    middle, slack = np.ravel(precise), np.broadcast_to(slack, np.shape(precise)).reshape(-1)
    low, high = np.empty((2, middle.size), dtype.numpy)
    for start in range(0, middle.size, _BLOCK):
        part = slice(start, start + _BLOCK)
        reach = np.where(np.isfinite(middle[part]), slack[part], 0)
        low[part], high[part] = (bits.round_to(middle[part] + sign * reach, dtype) for sign in (-1, 1))
    return low.reshape(np.shape(precise)), high.reshape(np.shape(precise))


def within(precise: Array, dtype: DType, slack: Callable[[], Array]) -> Expected:
    """Accept whatever a value within `slack` of `precise` rounds to. Infinities must be met exactly."""

    def interval() -> tuple[Array, Array]:
        return rounded_ends(precise, slack(), dtype)

    if np.size(precise) <= _MOST_KEPT_PRECISE:
        return between(bits.round_to(precise, dtype), interval)
    with np.errstate(all="ignore"):
        ends = interval()
    return between(bits.round_to(precise, dtype), lambda: ends)


def product(mantissa: Array, exponent: Array, factors: Array | int, dtype: DType) -> Expected:
    """A product given as mantissa * 2^exponent. Each factor adds one rounding, whatever the order."""
    precise = np.ldexp(mantissa, np.clip(exponent, -5000, 5000).astype(np.int32))
    return within(precise, dtype, lambda: np.abs(precise) * np.expm1(factors * unit_roundoff(dtype)))


def accepted_range(expected: Expected) -> tuple[Array, Array]:
    """The lowest and highest value that each element may have, found by bisection over the dtype's values."""
    dtype, center = dtypes.of(expected.value), bits.order_key(expected.value)
    ends = []
    for move, room in ((np.subtract, center), (np.add, dtype.mask - center)):
        reach = np.zeros_like(center)
        for bit in reversed(range(dtype.bits if expected.accepts else 0)):
            trial = np.minimum(reach | (1 << bit), room)
            value = bits.from_order_key(move(center, trial), dtype)
            reach = np.where(expected.agrees_with(value) & ~bits.is_nan(value), trial, reach)
        ends.append(
            np.where(bits.is_nan(expected.value), expected.value, bits.from_order_key(move(center, reach), dtype))
        )
    return ends[0], ends[1]


def checked_tolerances(**limits: Any) -> dict[str, Any]:
    for name, limit in limits.items():
        if not (isinstance(limit, numbers.Real) and float(limit) >= 0):
            raise InputError(f"{name} must be a number, 0 or more, not {brief(limit)}.", name)
    return limits


def tolerating(value: Array, *, atol: float = 0, rtol: float = 0, ulps: int = 0) -> Expected:
    """Accept results within `atol + rtol * |value|` of the value, or within `ulps` steps of it."""

    def accepts(got: Array) -> Array:
        steps = bits.ulps(got, value)
        if not dtypes.of(value).is_float:
            allowed = atol + rtol * np.abs(value.astype(np.float64))
            return np.asarray((steps <= ulps) | (steps <= allowed))
        a, b = bits.widen(got), bits.widen(value)
        with np.errstate(all="ignore"):
            near = (steps <= ulps) | (np.abs(a - b) <= atol + rtol * np.abs(b))
        return np.asarray(near & np.isfinite(a) & np.isfinite(b))

    return Expected(value, accepts)
