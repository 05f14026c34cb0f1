"""The functions that NumPy lacks, for flat arrays of float64 or long double, with all their digits in the tails."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...numerics.tracing import one_step

# From here on, Laplace's continued fraction for the normal tail has converged after _FRACTION_TERMS terms.
_FRACTION_FROM = 8
_FRACTION_TERMS = 30


def _each(function: Callable[[float], float], x: Array) -> Array:
    return np.fromiter(map(function, x.astype(np.float64).tolist()), np.float64, x.size).astype(x.dtype)


def _pi(like: Array) -> Array:
    return np.asarray(4 * np.arctan(like.dtype.type(1)))


@one_step("erf")
def erf(x: Array) -> Array:
    # The C library's erf is of float64, which would round a subnormal result early.
    return np.where(np.abs(x) < 2.0**-60, x * 2 / np.sqrt(_pi(x)), _each(math.erf, x))


@one_step("ndtr")
def normal_cdf(x: Array) -> Array:
    argument = -x / np.sqrt(x.dtype.type(2))
    result = _each(math.erfc, argument) / 2
    if x.dtype != np.float64:
        # erfc saw its argument rounded to float64, and magnifies that error. Its slope puts that right.
        lost = np.nan_to_num(argument - argument.astype(np.float64))
        result -= lost * np.exp(-argument * argument) / np.sqrt(_pi(x))
    far = x < -_FRACTION_FROM
    size = fraction = -x[far]
    for term in range(_FRACTION_TERMS, 0, -1):
        fraction = size + term / fraction
    head = size.astype(np.float32).clip(max=1000).astype(x.dtype)  # short, so that its square is exact
    density = np.exp(-head * head / 2) * np.exp((head - size) * (head + size) / 2) / np.sqrt(2 * _pi(x))
    result[far] = density / fraction
    return result


def tanh_gelu_gate(x: Array) -> Array:
    return sigmoid(np.sqrt(8 / _pi(x)) * (x + x * x * x * 44715 / 1000000))


@one_step("expit")
def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def softplus(x: Array) -> Any:
    return np.logaddexp(0, x)


# ONNX defines its exponential units by exp(x) - 1, so their kernels need not be as accurate as expm1.
exp_minus_one = one_step("exp_minus_one")(lambda x: np.expm1(x))
