"""Pow, for every pair of a base's and an exponent's dtype."""

import decimal
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...numerics.bounds import Expected
from ..map.declare import elementwise, sample_operands, to_map
from ..spec.node import Node
from ..spec.sampling import Sampling
from .declare import formula, ulp_bound, within_ulps

_ULPS = 1
_FORMULA = formula("pow_bits", "power", "fixed_power", form="bits")


def _quiet(x: Array) -> Array:
    """C's pow makes 1^y and x^0 NaN for a signalling NaN alone, and only some processors quieten one in a cast."""
    return np.where(np.isnan(x), np.nan, x) if x.dtype.kind == "f" else x


def _float_power(base: Array, exponent: Array) -> Any:
    base, exponent = _quiet(base), _quiet(exponent)
    if exponent.dtype.kind == "f":
        return np.power(base, exponent)
    # As a float, a long integer would lose its last bit, and with it the sign of the result.
    size = np.power(np.abs(base), exponent.astype(base.dtype))
    return np.where(exponent & 1, np.copysign(size, base), size)


def _wrapped_power(base: Array, exponent: Array) -> Array:
    """A negative exponent gives the truncated reciprocal, and for a base of 0 the lowest integer."""
    wrapped = np.power(base.astype(np.uint64), exponent.astype(np.uint64)).astype(base.dtype)
    reciprocal = np.where(base == 0, np.iinfo(base.dtype).min, 0).astype(base.dtype)
    return np.where((exponent >= 0) | (np.abs(base) == 1), wrapped, reciprocal)


def _truncated_power(base: Array, exponent: Array) -> Array:
    """A result that is out of range, or NaN, is the lowest integer."""
    limits, exponent = np.iinfo(base.dtype), _quiet(exponent.astype(np.float64))
    estimate = np.power(base.astype(np.float64), exponent)
    size = np.abs(estimate)
    result = np.where(size < limits.max, estimate, limits.min).astype(base.dtype)
    result[(exponent < 0) & (size <= 1) & (base != 1) & (base != -1)] = 0
    # Float64 cannot tell on which side of a whole number these lie.
    unsure = (size > 1.5) & (size < 2.0**limits.bits) & (np.abs(size - np.round(size)) <= size * 2.0**-44)
    with decimal.localcontext(prec=60):
        nudge = 1 + decimal.Decimal("1e-50")
        pairs = list(zip(base[unsure].tolist(), exponent[unsure].tolist(), strict=True))
        powers = {(x, y): int(decimal.Decimal(x) ** decimal.Decimal(y) * nudge) for x, y in set(pairs)}
    result[unsure] = [powers[pair] if abs(powers[pair]) <= limits.max else limits.min for pair in pairs]
    return result


def _reference(node: Node) -> Expected:
    if node.dtype.is_float:
        return within_ulps(_float_power, node.inputs, node.dtype, _ULPS)
    base, exponent = np.broadcast_arrays(*node.inputs)
    power = _truncated_power if dtypes.of(exponent).is_float else _wrapped_power
    return Expected(power(base.ravel(), exponent.ravel()).reshape(base.shape))


def _sample(sampling: Sampling) -> list[Array]:
    """Draw tame operands. With random ones, half of the float powers would be NaN and most integer ones would wrap."""
    base, exponent = sample_operands(sampling, [None, None])
    if sampling.pattern.name != "random":
        return [base, exponent]
    if sampling.dtype.is_float:
        return [np.asarray(np.abs(base)), exponent]
    return [np.asarray(np.fmod(base, 20)), np.asarray(exponent % 8)]


OPS = [
    elementwise(
        "Pow",
        lambda node: to_map(node, _FORMULA),
        _reference,
        f"{ulp_bound(_ULPS)}; exact for integers",
        "A NaN gives a NaN, but x^0 and 1^y are 1. A negative base with a fractional exponent gives a NaN.",
        sample=_sample,
        test_cases=["shape=7x9", "'shape=5x8;8'"],
    )
]
