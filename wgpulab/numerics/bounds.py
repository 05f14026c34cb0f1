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
from .blocks import blockwise
from .tracing import REFERENCE, Arithmetic, Formula

# Past this many terms a bound stops growing, or it would let any result pass.
LONGEST_CHAIN = 8192
# A larger result's interval is found at once, so that its wide temporaries are gone before the GPU's arrays come.
_MOST_KEPT_PRECISE = 2**19
# Another reference rounds in its own way, so a result this near it passes where the op has any bound.
_ULPS_FROM_ANOTHER_REFERENCE = 4


@dataclass(frozen=True)
class ErrorSize:
    """A result's RMS error and an honest kernel's, as shares of the answer's size."""

    actual: float
    honest: float


@dataclass(frozen=True)
class Expected:
    """One output's answer, and the results that pass for it."""

    value: Array
    # It says where a result is inside the error bound. None asks for the value's very bits.
    accepts: Callable[[Array], Array] | None = None
    # The axes along which elements stand or fall together, as a Hardmax row does.
    row_axes: tuple[int, ...] = ()
    # False where no freedom of WGSL can explain a difference, as when values are only moved.
    has_freedoms: bool = True
    # The error model runs this. Without one, the ordinary bound is the same as the library's.
    formula: Formula | None = None
    is_stated: bool = False  # A tolerance has taken the place of the bound.
    own: "Expected | None" = None  # This is our reference's answer, where the value is another's.
    # Judging adds the rest. They say where each freedom of WGSL explains a result, how large its error is, and what
    # a saved file must hold to judge another.
    freedoms: Mapping[str, Callable[[Array], Array]] = field(default_factory=dict)
    measure: Callable[[Array], ErrorSize | None] | None = None
    as_numbers: "Callable[[Array], Allowance] | None" = None
    tight: "Expected | None" = None  # This has the library's bound.

    def agrees_with(self, got: Array) -> Array:
        """Say where `got` is exact or close."""
        exact = bits.same_bits(got, self.value)
        return exact if self.accepts is None or exact.all() else np.asarray(exact | self.accepts(got))

    def allowance(self, accepted: Array) -> "Allowance":
        """Give the bound as numbers. `accepted` is a result that has passed."""
        return self.as_numbers(accepted) if self.as_numbers else Allowance(self.value, *accepted_range(self))


@dataclass(frozen=True)
class Allowance:
    """An answer with its error bound as numbers. A saved test holds one in the place of your function.

    The function that you give to `Kernel.against` may return one for an output, to state a bound of your own.

    Attributes:
        value: The answer, in the output's dtype.
        low: The lowest value that each element may have.
        high: The highest.
        budget: If it is given, each element's error is divided by it, and the root mean square must be at most 1. A
            NaN leaves an element out of that.

    Examples:
        >>> copy = wl.Kernel('''
        ...     @group(0) @binding(0) var<storage, read> x: array<f32>;
        ...     @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        ...     @compute @workgroup_size(1) fn main() { y[0] = x[0]; }''')
        >>> about_three = wl.Allowance(*np.float32([[3], [2.5], [3.5]]))
        >>> wl.check(copy.against(lambda x: about_three), np.float32([3.25])).verdict
        'close'
    """

    value: Array
    low: Array
    high: Array
    budget: Array | None = None

    def expected(self) -> Expected:
        def accepts(got: Array) -> Array:
            with np.errstate(all="ignore"):
                error = np.abs(bits.widen(got) - bits.widen(self.value))
                return within_budget((self.low <= got) & (got <= self.high), error, self.budget)[0]

        return Expected(self.value, accepts, is_stated=True, as_numbers=lambda accepted: self)


def rms(values: Array) -> float:
    """Give the root mean square of the values that are finite."""
    if values.dtype == np.float64 and 1e-200 < (squares := float(np.vdot(values, values))) < math.inf:
        return math.sqrt(squares / values.size)
    values = np.abs(values[np.isfinite(values)])
    largest = values.max(initial=0)
    return float(largest * np.sqrt(np.mean(np.square(values / largest)))) if largest else 0.0


@blockwise
def _ratios(inside: Array, error: Array, budget: Array) -> Array:
    return np.where(inside, error / budget, np.nan)


def within_budget(inside: Array, error: Array, budget: Array | None) -> tuple[Array, float]:
    """Fail the elements with the larger errors if the whole output is over its budget, and give the share used."""
    if budget is None:
        return np.asarray(inside), 0
    # Only those inside their limits count, so that a few gross errors do not fail the elements that are right.
    used = rms(ratios := _ratios(inside, error, budget))
    return np.asarray(inside & ~(ratios > 1) if used > 1 else inside), used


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
    return _rounded_ends(np.asarray(precise), np.broadcast_to(slack, np.shape(precise)), dtype)


@blockwise
def _rounded_ends(precise: Array, slack: Array, dtype: DType) -> tuple[Array, Array]:
    reach = np.where(np.isfinite(precise), slack, 0)
    return bits.round_to(precise - reach, dtype), bits.round_to(precise + reach, dtype)


def within(precise: Array, dtype: DType, slack: Callable[[], Array]) -> Expected:
    """Accept whatever a value within `slack` of `precise` rounds to. Infinities must be met exactly."""
    if np.size(precise) <= _MOST_KEPT_PRECISE:
        return between(bits.round_to(precise, dtype), lambda: rounded_ends(precise, slack(), dtype))
    with np.errstate(all="ignore"):
        ends = rounded_ends(precise, slack(), dtype)
    return between(bits.round_to(precise, dtype), lambda: ends)


def of_formula(formula: Callable[[Arithmetic], Any], dtype: DType, slack: Callable[[Array], Any]) -> Expected:
    """Run a formula for its answer. `slack` gives the hardened kernels' bound from that answer."""
    precise = np.asarray(formula(REFERENCE))
    return replace(within(precise, dtype, lambda: slack(precise)), formula=Formula(formula))


def rearranged(expected: Expected, move: Callable[[Array], Array]) -> Expected:
    """Give the same answer after a reshape, a transpose or anything else that keeps each element once."""
    formula, shape = expected.formula, expected.value.shape

    def accepts(got: Array) -> Array:
        before = np.empty(got.size, got.dtype)
        before[move(np.arange(got.size).reshape(shape))] = got
        return move(expected.agrees_with(before.reshape(shape)))

    moved = formula and replace(formula, run=lambda arithmetic: move(formula.run(arithmetic)))
    return Expected(np.ascontiguousarray(move(expected.value)), accepts, formula=moved)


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

    @blockwise
    def is_near(got: Array, value: Array) -> Array:
        steps = bits.ulps(got, value)
        if not dtypes.of(value).is_float:
            allowed = atol + rtol * np.abs(value.astype(np.float64))
            return np.asarray((steps <= ulps) | (steps <= allowed))
        a, b = bits.widen(got), bits.widen(value)
        with np.errstate(all="ignore"):
            near = (steps <= ulps) | (np.abs(a - b) <= atol + rtol * np.abs(b))
        return np.asarray(near & np.isfinite(a) & np.isfinite(b))

    return Expected(value, lambda got: is_near(got, value))


def stated(ours: Expected, value: Array, *, atol: float = 0, rtol: float = 0, ulps: int = 0) -> Expected:
    """A tolerance around this value takes the place of the bound."""
    accepts = tolerating(value, atol=atol, rtol=rtol, ulps=ulps).accepts
    return replace(ours, value=value, accepts=accepts, is_stated=True, as_numbers=None)


def rebased(ours: Expected, value: Array) -> Expected:
    """Another reference's value, with our bound: a result passes very near it, or if both are inside the bound."""
    if ours.accepts is None or value.shape != ours.value.shape:
        return Expected(value, row_axes=ours.row_axes, has_freedoms=ours.has_freedoms)
    near = tolerating(value, ulps=_ULPS_FROM_ANOTHER_REFERENCE)

    def accepts(got: Array) -> Array:
        return np.asarray(near.agrees_with(got) | (ours.agrees_with(got) & ours.agrees_with(value)))

    return replace(ours, value=value, accepts=accepts, own=ours, measure=None, as_numbers=None, tight=None)
