"""Scatter on the CPU, given the flat position that each updated element goes to."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...numerics import bits, bounds
from ...numerics.arithmetics import RMS_SHARE
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic, Formula, plain


def scatter(data: Array, positions: Array, updates: Array, reduction: str) -> Expected:
    positions, updates = positions.reshape(-1), updates.reshape(-1)
    if reduction == "none":
        last = np.full(data.size, -1)
        np.maximum.at(last, positions, np.arange(len(positions)))
        result = data.flatten()
        result[last >= 0] = updates[last[last >= 0]]
        return Expected(result.reshape(data.shape), has_freedoms=False)
    counts = np.bincount(positions, minlength=data.size).reshape(data.shape) + 1
    if dtypes.of(data).is_float:
        return _scatter_floats(data, positions, updates, reduction, counts)
    if reduction == "mean":
        sums = _fold(np.add, data.astype(object), positions, updates.astype(object))
        return Expected((sums // counts.astype(object)).astype(data.dtype))
    operation = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}[reduction]
    return Expected(_fold(operation, data, positions, updates))


def _fold(operation: np.ufunc, start: Array, positions: Array, updates: Array) -> Array:
    result = start.flatten()
    operation.at(result, positions, updates)
    return result.reshape(start.shape)


def _scatter_floats(data: Array, positions: Array, updates: Array, reduction: str, counts: Array) -> Expected:
    dtype, start, terms = dtypes.of(data), bits.widen(data), bits.widen(updates)
    if reduction in ("max", "min"):
        result = _fold(np.maximum if reduction == "max" else np.minimum, start, positions, terms)
        # +0 counts as above -0, so that the answer does not depend on the order.
        zero = 0.0 if reduction == "max" else -0.0
        is_zero = [(x == 0) & (np.signbit(x) == np.signbit(zero)) for x in (start, terms)]
        has_zero = _fold(np.logical_or, is_zero[0], positions, is_zero[1])
        return Expected(bits.round_to(np.where(result == 0, np.where(has_zero, zero, -zero), result), dtype))

    def folded(operation: np.ufunc, arithmetic: Arithmetic) -> Array:
        return _fold(operation, arithmetic.load(data), positions, arithmetic.load(updates))

    def product(arithmetic: Arithmetic) -> Any:
        exact = folded(np.multiply, arithmetic)
        return arithmetic.off_by(exact, np.abs(plain(exact)) * np.sqrt(counts - 1) * RMS_SHARE)

    if reduction == "mul":
        expected = bounds.product(*_products(start, positions, terms), counts - 1, dtype)
        return replace(expected, formula=Formula(product))
    divisor = counts if reduction == "mean" else 1

    def slack(precise: Array) -> Array:
        roundings = np.where(counts > 1, bounds.chained_roundings(counts) + 6 * (reduction == "mean"), 0)
        magnitudes = _fold(np.add, np.abs(start), positions, np.abs(terms))
        return np.asarray(magnitudes * roundings * bounds.unit_roundoff(dtype) / divisor)

    return bounds.of_formula(lambda arithmetic: folded(np.add, arithmetic) / divisor, dtype, slack)


def _products(start: Array, positions: Array, factors: Array) -> tuple[Array, Array]:
    """Each element's product as a mantissa and an exponent, so that no partial product leaves the range."""
    owners = np.concatenate([np.arange(start.size), positions])
    order = np.argsort(owners, kind="stable")
    owners, values = owners[order], np.concatenate([start.reshape(-1), factors])[order]
    exponent = np.zeros(start.size, np.int64)
    while True:
        values, exponents = np.frexp(values)
        np.add.at(exponent, owners, exponents)
        if len(owners) == start.size:
            return values.reshape(start.shape), exponent.reshape(start.shape)
        rank = np.arange(len(owners)) - np.searchsorted(owners, owners)
        blocks = np.flatnonzero(rank % 512 == 0)
        owners, values = owners[blocks], np.multiply.reduceat(values, blocks)
