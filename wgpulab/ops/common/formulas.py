"""Steps that several ops' formulas share. An overload for Balls says how far off a hardened kernel may be there."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Any

import ml_dtypes
import numpy as np

from ...core.dtypes import FLOAT32, Array, DType
from ...numerics import bits, bounds
from ...numerics.balls import Ball
from ...numerics.tracing import Arithmetic, Traced


def is_naive(x: Any) -> bool:
    """Say whether the formula is being run without its guards, to see if a kernel overflows as it then does."""
    return isinstance(x, Traced) and x.tracer.is_naive


@singledispatch
def through(x: Any, function: Callable[[Any], Any], ulps: float, lowest: float = -np.inf) -> Any:
    """Apply a monotonic function, which hardened kernels compute within `ulps`."""
    return function(x)


through.register(Ball, Ball.through)


@singledispatch
def stored(x: Any, dtype: DType) -> Any:
    """Mark an intermediate that a kernel may keep in `dtype`, where it is rounded, and may overflow or underflow."""
    return x


@stored.register
def _(x: Ball, dtype: DType) -> Ball:
    rounded, limits = bits.widen(bits.round_to(x.value, dtype)), ml_dtypes.finfo(dtype.numpy)
    size = np.abs(x.value)
    lost = np.maximum(size * float(limits.eps) / 2 * (dtype.bits < 32), float(limits.smallest_subnormal) * (size > 0))
    # Where terms cancel, the error can be so large that a kernel may overflow or not.
    is_unsure = (x.error > size / 1024) & (np.abs(size - float(limits.max)) < x.error)
    value = np.where((np.isinf(rounded) & ~is_unsure) | (rounded == 0), rounded, x.value)
    errors = [2 * (size + x.error), x.error + lost]
    return replace(x, value=value, error=np.select([is_unsure, np.isfinite(value)], errors))


def sum_in_order(arithmetic: Arithmetic, terms: Sequence[Array]) -> Any:
    """Add inputs that broadcast, as `composing.add_in_order` does on the GPU."""
    total, *others = map(arithmetic.load, terms)
    for term in others:
        total = stored(total + term, FLOAT32)
    return total


def smallest_step(ball: Ball) -> float:
    """Give the smallest subnormal of the ball's precision, which is what storing a tiny intermediate may lose."""
    return float(np.finfo(np.float64 if ball.value.dtype == np.longdouble else np.float32).smallest_subnormal)


def row_max(x: Any, axis: int) -> Any:
    """Give what a softmax subtracts from its row so that no exponential overflows."""
    return 0 if is_naive(x) else x.max(axis, keepdims=True, initial=-np.inf)


def softmax(x: Any, axis: int) -> Any:
    terms = np.exp(x - row_max(x, axis))
    terms /= terms.sum(axis, keepdims=True)
    return terms


def log_row_sum(shifted: Any, axis: int) -> Any:
    """Give log(Σ exp) of rows whose maximum has been subtracted."""
    terms = np.exp(shifted)
    if isinstance(terms, Traced):
        return np.log(terms.sum(axis, keepdims=True))
    # A kernel may lose the digits below those of the maximum's own 1, but the answer must not.
    top = np.argmax(shifted, axis, keepdims=True)
    np.put_along_axis(terms, top, np.take_along_axis(terms, top, axis) - 1, axis)
    return np.log1p(terms.sum(axis, keepdims=True))


@singledispatch
def log_softmax(x: Any, axis: int) -> Any:
    shifted = x - row_max(x, axis)
    return shifted - log_row_sum(shifted, axis)


@log_softmax.register
def _(x: Ball, axis: int) -> Ball:
    return x.rounded(log_softmax(x.value, axis), row_sum_roundings(x.value, axis) * x.roundoff + smallest_step(x), 8)


def exponential_roundings(x: Array, axis: int) -> Array:
    """Rounding x - max moves its exponential by |x - max| roundings, and scaling it for exp2 by as many again."""
    roundings = np.maximum(x - row_max(x, axis), -1000)
    roundings *= -2  # It works in place, since a long row cannot be cut into slabs.
    return np.asarray(roundings)


def row_sum_roundings(x: Array, axis: int) -> Array:
    """Give the relative error of a hardened kernel's row sum, in roundings. The maximum's own term is exact."""
    shares = softmax(x, axis)
    np.put_along_axis(shares, np.argmax(x, axis, keepdims=True), 0, axis)
    roundings = exponential_roundings(x, axis)
    roundings += 2 * bounds.blocked_roundings(x.shape[axis]) + 8
    shares *= roundings
    return np.asarray(shares.sum(axis, keepdims=True))
