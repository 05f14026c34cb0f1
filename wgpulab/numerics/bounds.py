"""What a reference expects: the value rounded once, and how far from it a result may be."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array, DType
from ..core.errors import InputError, brief
from . import bits
from .stepwise import Arithmetic

# Past this many terms a bound stops growing, or it would let any result pass.
LONGEST_CHAIN = 8192
# A larger result's interval is found at once, so that its wide temporaries are gone before the GPU's arrays come.
_MOST_KEPT_PRECISE = 2**19
_BLOCK = 2**15
# Another reference rounds in its own way, so a result this near it passes where the op has any bound.
_ULPS_FROM_ANOTHER_REFERENCE = 4


@dataclass(frozen=True)
class ErrorSize:
    """In the root mean square, as shares of the answer's size."""

    actual: float
    honest: float


@dataclass(frozen=True)
class Expected:
    value: Array
    # Given a result, where it is inside the error bound. None asks for the value's very bits.
    accepts: Callable[[Array], Array] | None = None
    # The axes along which elements stand or fall together, as a Hardmax row does.
    row_axes: tuple[int, ...] = ()
    # False where no freedom of WGSL can explain a difference, as when values are only moved.
    has_freedoms: bool = True
    # Each element's worst-case error. Without it, the ordinary bound is the same as the library's.
    slack: Callable[[], Array] | None = None
    # The textbook's formula in plain NumPy, on inputs that the arithmetic loads.
    steps: Callable[[Arithmetic], Array] | None = None
    is_stated: bool = False  # a tolerance has taken the place of the bound
    own: "Expected | None" = None  # our reference's answer, where the value is another's
    # Judging adds the rest. Given a result: where each freedom of WGSL explains it, and the size of its error.
    freedoms: Mapping[str, Callable[[Array], Array]] = field(default_factory=dict)
    measure: Callable[[Array], ErrorSize | None] | None = None
    tight: "Expected | None" = None  # with the library's bound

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
        return replace(between(bits.round_to(precise, dtype), interval), slack=slack)
    with np.errstate(all="ignore"):
        reach = np.asarray(slack())
        ends, kept = rounded_ends(precise, reach, dtype), reach.astype(dtype.arithmetic.numpy)
    return replace(between(bits.round_to(precise, dtype), lambda: ends), slack=lambda: kept)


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


def stated(ours: Expected, value: Array, *, atol: float = 0, rtol: float = 0, ulps: int = 0) -> Expected:
    """A tolerance around this value takes the place of the bound."""
    accepts = tolerating(value, atol=atol, rtol=rtol, ulps=ulps).accepts
    return replace(ours, value=value, accepts=accepts, is_stated=True)


def rebased(ours: Expected, value: Array) -> Expected:
    """Another reference's value, with our bound: a result passes very near it, or if both are inside the bound."""
    if ours.accepts is None or value.shape != ours.value.shape:
        return Expected(value, row_axes=ours.row_axes, has_freedoms=ours.has_freedoms)
    near = tolerating(value, ulps=_ULPS_FROM_ANOTHER_REFERENCE)

    def accepts(got: Array) -> Array:
        return np.asarray(near.agrees_with(got) | (ours.agrees_with(got) & ours.agrees_with(value)))

    return replace(ours, value=value, accepts=accepts, own=ours, measure=None, tight=None)
