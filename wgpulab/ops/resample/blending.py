"""Interpolation on the CPU, with the error bound that Resize, GridSample and RoiAlign share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...numerics import bits, bounds
from ...numerics.arithmetics import RMS_SHARE
from ...numerics.bounds import Expected
from ...numerics.tracing import REFERENCE, Arithmetic, Traced, Tracer, arithmetic_of, plain
from ..common import folds

# The offsets that shaders/common/boxes/common.wgsl gives a meaning.
SKIPPED, FILLED = 0xFFFFFFFF, 0xFFFFFFFE
# How many roundings of its largest term a coordinate may be off by, when a kernel computes it in floats.
COORDINATE_ROUNDINGS = 4


@dataclass(frozen=True)
class Taps:
    """The pixels that samples read on one axis. The last axis of each array runs over a sample's taps."""

    pixels: Array
    weights: Array
    used: Array
    steepness: Array | float  # the most that a weight changes when its coordinate moves by one

    def blend(self, values: Any) -> Any:
        """`values` are those at `pixels`."""
        weights = arithmetic_of(values).hold(self.weights.astype(values.dtype))
        return np.where(self.used, values * weights, 0).sum(-1)

    def blend_near(self, values: Any, reach: Array | float) -> Any:
        """Blend as a kernel does whose coordinates are floats of up to this size, and so are rounded."""
        if not isinstance(values, Traced):
            return self.blend(values)
        sizes = np.where(np.isfinite(plain(values)), plain(values), 0) * (self.steepness * (reach + 2) * RMS_SHARE)
        return values.tracer.off_by(self.blend(values), np.sqrt(np.square(sizes).sum(-1)))

    def blend_errors(self, values: Array, errors: Array, drift: Array | float, roundoff: float) -> Array:
        """The error of `blend`, if its values are off by `errors` and its coordinate by `drift`."""
        sizes, errors = (np.where(np.isfinite(values), each, 0) for each in (np.abs(values), errors))
        weights = np.abs(self.weights).astype(values.dtype)
        # The textbook's cubic rounds its terms, which are some 16 times the largest weight.
        wobble = (
            self.steepness * (drift + 16 * roundoff) + weights * bounds.chained_roundings(weights.shape[-1]) * roundoff
        )
        return np.asarray((weights * errors + wobble * (sizes + errors)).sum(-1))


def cubic(distance: Array, to_one: Array, to_two: Array, a: float) -> Array:
    """Keys' cubic, factored at its zeros. `to_one` and `to_two` are the distance less 1 and less 2."""
    near = to_one * (((a + 2) * distance - 1) * distance - 1)
    return np.where(to_one <= 0, near, np.where(to_two < 0, a * to_one * to_two**2, 0))


def weight_dtype(dtype: DType) -> DType:
    """What kernels hold weights in: floats, or fixed point for integers."""
    return dtype.arithmetic if dtype.is_float else dtypes.INT64


def precise(x: Array, arithmetic: Arithmetic = REFERENCE) -> Any:
    return arithmetic.load(x) if dtypes.of(x).is_float else x.astype(np.longdouble)


def margin_for(arithmetic: Arithmetic) -> int:
    """A rounded coordinate may reach one more pixel on each side, so the error model needs those too."""
    return int(isinstance(arithmetic, Tracer))


def converted(values: Array, dtype: DType, truncates: bool = False) -> Array:
    """Floats are rounded. Integers are truncated or rounded to even, and saturate; NaN becomes 0."""
    if dtype.is_float:
        return bits.round_to(values, dtype)
    low, high = dtype.limits
    scale = math.ldexp(1, folds.GUARD_BITS)
    rounded = np.rint(np.where(np.isnan(values), 0, values).astype(np.longdouble) * scale) / scale
    whole = np.trunc(rounded) if truncates else np.rint(rounded)
    inside = np.where(whole < high, np.maximum(whole, low), 0).astype(dtype.numpy)
    return np.where(whole < high, inside, np.array(high, dtype.numpy))


def expected(
    formula: Callable[[Arithmetic], Any], dtype: DType, slack: Callable[[], Array], truncates: bool = False
) -> Expected:
    if dtype.is_float:
        return bounds.of_formula(formula, dtype, lambda precise: slack())
    values = formula(REFERENCE)

    def interval() -> tuple[Array, Array]:
        distance = slack() + math.ldexp(1, -folds.GUARD_BITS)
        return converted(values - distance, dtype, truncates), converted(values + distance, dtype, truncates)

    return bounds.between(converted(values, dtype, truncates), interval)
