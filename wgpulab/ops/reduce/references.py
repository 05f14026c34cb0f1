"""The Reduce ops on the CPU, each along the last axis: in a wider float, or in exact integers."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...numerics.tracing import Formula
from ..common.formulas import log_row_sum, row_max, row_sum_roundings


def _of_rows(rows: Array, formula: Callable[[Any], Any], slack: Callable[[Array], Any]) -> Expected:
    # NumPy sums pairwise only along contiguous memory.
    return bounds.of_formula(lambda each: formula(each.load(np.ascontiguousarray(rows))), dtypes.of(rows), slack)


def total(rows: Array) -> Expected:
    return _sum_of(lambda x: x, rows)


def l1(rows: Array) -> Expected:
    return _sum_of(np.abs, rows)


def sum_square(rows: Array) -> Expected:
    return _sum_of(np.square, rows)


def _sum_of(term: Callable[[Array], Array], rows: Array) -> Expected:
    dtype = dtypes.of(rows)
    if not dtype.is_float:
        return Expected(np.asarray(term(rows).sum(-1, dtype=rows.dtype)))
    return _of_rows(rows, lambda x: term(x).sum(-1), lambda precise: _sum_slack(term(bits.widen(rows)), dtype))


def _sum_slack(terms: Array, dtype: DType, extra_roundings: int = 0) -> Array:
    roundings = bounds.blocked_roundings(terms.shape[-1]) + extra_roundings
    return np.asarray(np.abs(terms).sum(-1) * (roundings * bounds.unit_roundoff(dtype)))


def _exact_sum(rows: Array) -> Array:
    """Sums as Python integers. The halves are summed apart, so that neither can wrap."""
    wide = rows.astype(np.int64 if rows.dtype.kind == "i" else np.uint64)
    high, low = (np.asarray(half.sum(-1)).astype(object) for half in (wide >> 32, wide & 0xFFFFFFFF))
    return np.asarray(high * 2**32 + low, object)


def _each(function: Callable[[int], int], numbers: Array, dtype: DType) -> Array:
    return np.array([function(number) for number in numbers.flat], dtype.numpy).reshape(numbers.shape)


def mean(rows: Array) -> Expected:
    dtype, count = dtypes.of(rows), rows.shape[-1]
    if not dtype.is_float:
        divisor = max(count, 1)
        return Expected(_each(lambda s: s // divisor if s >= 0 else -(-s // divisor), _exact_sum(rows), dtype))
    return _of_rows(rows, lambda x: x.sum(-1) / count, lambda precise: _sum_slack(bits.widen(rows), dtype, 6) / count)


def l2(rows: Array) -> Expected:
    dtype = dtypes.of(rows)
    if not dtype.is_float:
        squares = np.asarray((rows.astype(object) ** 2).sum(-1), object)
        return Expected(_each(lambda number: min(math.isqrt(number), dtype.limits[1]), squares, dtype))
    relative = (bounds.blocked_roundings(rows.shape[-1]) / 2 + 6) * bounds.unit_roundoff(dtype)
    return _of_rows(rows, lambda x: np.sqrt(np.square(x).sum(-1)), lambda precise: precise * relative)


def log_sum(rows: Array) -> Expected:
    dtype = dtypes.of(rows)
    if not dtype.is_float:
        sums = _exact_sum(rows)

        def whole_part(nudge: float) -> Array:
            return _each(lambda s: int(math.log(s) * (1 + nudge)) if s > 0 else dtype.limits[0], sums, dtype)

        margin = 8 * bounds.unit_roundoff(dtypes.FLOAT32)
        return bounds.between(whole_part(0), lambda: (whole_part(-margin), whole_part(margin)))

    def accepts(got: Array) -> Array:
        with np.errstate(all="ignore"):
            precise = (terms := np.ascontiguousarray(bits.widen(rows))).sum(-1)
            slack = np.where(np.isfinite(precise), _sum_slack(terms, dtype), 0)
            low, high = np.log(np.maximum(precise - slack, 0)), np.log(precise + slack)
            margin = 8 * bounds.unit_roundoff(dtype)
            low = bits.round_to(low * (1 - margin * np.sign(low)), dtype)
            high = bits.round_to(high * (1 + margin * np.sign(high)), dtype)
            # A sum that may come out below zero may have no logarithm.
            return np.asarray(((low <= got) & (got <= high)) | (bits.is_nan(got) & (precise < slack)))

    return replace(_of_rows(rows, lambda x: np.log(x.sum(-1)), np.zeros_like), accepts=accepts)


def log_sum_exp(rows: Array) -> Expected:
    dtype = dtypes.of(rows)
    if rows.shape[-1] == 0:
        return largest(rows)
    if not dtype.is_float:
        return _integer_log_sum_exp(rows)

    def formula(x: Any) -> Any:
        top = row_max(x, -1)
        return np.where(np.isfinite(top), top + log_row_sum(x - top, -1), top)[..., 0]

    def slack(precise: Array) -> Array:
        x = bits.widen(rows)
        roundings = 8 * log_row_sum(x - row_max(x, -1), -1) + row_sum_roundings(x, -1)
        return np.asarray((2 * np.abs(precise) + roundings[..., 0]) * bounds.unit_roundoff(dtype))

    return _of_rows(rows, formula, slack)


def _integer_log_sum_exp(rows: Array) -> Expected:
    dtype, count = dtypes.of(rows), rows.shape[-1]
    top = rows.max(-1, keepdims=True)
    log_sum = np.log(np.exp(-bits.ulps(rows, np.broadcast_to(top, rows.shape)).astype(np.float64)).sum(-1))

    def towards_zero(nudge: float) -> Array:
        whole = np.asarray(np.maximum(log_sum + nudge, 0)).astype(np.int64).astype(object)
        rounded_down = np.asarray(top[..., 0].astype(object) + whole, object)
        # With two terms or more the logarithm has a fraction, however small.
        return _each(lambda n: min(n + (n < 0 and count > 1), dtype.limits[1]), rounded_down, dtype)

    margin = 8 * bounds.blocked_roundings(count) * bounds.unit_roundoff(dtypes.FLOAT32)
    return bounds.between(towards_zero(0), lambda: (towards_zero(-margin), towards_zero(margin)))


def product(rows: Array) -> Expected:
    dtype = dtypes.of(rows)
    if not dtype.is_float:
        return Expected(np.asarray(rows.prod(-1, dtype=rows.dtype)))
    # Mantissas and exponents apart, so that no partial product leaves the range.
    mantissas, exponents = np.frexp(bits.widen(rows))
    exponent = exponents.sum(-1, dtype=np.int64)
    while mantissas.shape[-1] > 512:
        starts = np.arange(0, mantissas.shape[-1], 512)
        mantissas, exponents = np.frexp(np.multiply.reduceat(mantissas, starts, -1))
        exponent = exponent + exponents.sum(-1, dtype=np.int64)
    expected = bounds.product(mantissas.prod(-1), exponent, rows.shape[-1], dtype)
    return replace(expected, formula=Formula(lambda arithmetic: arithmetic.load(rows).prod(-1)))


def largest(rows: Array) -> Expected:
    return _extreme(rows, largest=True)


def smallest(rows: Array) -> Expected:
    return _extreme(rows, largest=False)


def _extreme(rows: Array, largest: bool) -> Expected:
    dtype, fold = dtypes.of(rows), np.max if largest else np.min
    low, high = (-np.inf, np.inf) if dtype.is_float else dtype.limits
    if not dtype.is_float:
        return Expected(np.asarray(fold(rows, -1, initial=low if largest else high)))
    values = bits.widen(rows)
    result = fold(values, -1, initial=low if largest else high)
    # +0 counts as above -0, so that the answer does not depend on the order.
    winning_zero = 0.0 if largest else -0.0
    has_it = ((values == 0) & (np.signbit(values) != largest)).any(-1)
    return Expected(bits.round_to(np.where((result == 0) & has_it, winning_zero, result), dtype))
