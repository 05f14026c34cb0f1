"""How far off one step of a kernel may be: on a decent driver, and on the worst that WGSL allows."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import ml_dtypes
import numpy as np

from ..core.dtypes import Array, DType
from .blocks import blockwise
from .tracing import one_step


class Driver(IntEnum):
    """Each takes one more of WGSL's freedoms than the one before."""

    DECENT = 0
    POOR_BUILT_INS = 1
    ANY_SINE = 2


def roundoff(dtype: DType) -> float:
    """Give the relative error of one operation in the type itself, as in native float16 arithmetic."""
    return 2.0 ** -(dtype.fraction_bits + 1)


def smallest_normal(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype.numpy).smallest_normal)


@blockwise
def ulp(values: Array, dtype: DType) -> Array:
    """Give the distance between the dtype's values around these wide ones."""
    exponent = np.frexp(np.maximum(np.abs(values), smallest_normal(dtype)))[1]
    return np.asarray(np.ldexp(values.dtype.type(roundoff(dtype)), exponent))


# Only the error of this stand-in is used, so any function of about erf's shape will do.
_erf = one_step("erf")(np.tanh)

# Kernels build these functions from others, and inherit their errors and overflows. WGSL's table of accuracy
# gives the forms of its own built-ins. The rest are the usual ones, under NumPy's and SciPy's names.
INHERITED: dict[str, Callable[..., Any]] = {
    "tan": lambda x: np.sin(x) / np.cos(x),
    "sinh": lambda x: (np.exp(x) - np.exp(-x)) / 2,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "arcsinh": lambda x: np.log(x + np.sqrt(x * x + 1)),
    "arccosh": lambda x: np.log(x + np.sqrt(x * x - 1)),
    "arctanh": lambda x: np.log((1 + x) / (1 - x)) / 2,
    "power": lambda x, y: np.exp(y * np.log(np.abs(x))),
    "logaddexp": lambda a, b: np.log(np.exp(a) + np.exp(b)),
    "exp_minus_one": lambda x: np.exp(x) - 1,
    "expit": lambda x: (1 + np.tanh(x / 2)) / 2,
    "ndtr": lambda x: (1 + _erf(x * 0.5**0.5)) / 2,
    "erfc": lambda x: 1 - _erf(x),
}
ROUNDED = frozenset(("add", "subtract", "multiply", "square"))
BY_THE_MEDIAN = frozenset(("expm1", "log1p"))  # What they may be off by depends on all the values.
# Polynomials for these are fitted for a small absolute error, so near a zero their relative error is large.
_ABSOLUTE = {"log", "log2", "log10", "sin", "cos", "tanh", "erf", "arcsin", "arccos"}
# A decent range reduction loses digits as the angle grows, and beyond this one no more are excused.
_WIDEST_ANGLE = 4096


@dataclass(frozen=True)
class Accuracy:
    """The errors of a driver's functions in one dtype. The manual's page on functions has both tables."""

    dtype: DType
    driver: Driver = Driver.DECENT

    def error(self, function: str, x: Array, y: Array) -> Array:
        """Give the most that the function which NumPy names so is off by at `x`, where its true value is `y`."""
        decent = self._decent(function, np.abs(x), np.abs(y))
        if self.driver > Driver.DECENT and (allowed := self._allowed(x, y).get(function)):
            return np.asarray(np.maximum(decent, allowed()))
        return decent

    def _decent(self, function: str, x: Array, y: Array) -> Array:
        """These cover Mesa, SwiftShader and NVIDIA, as `wl.probe` measures them."""
        if function in ("divide", "reciprocal", "sqrt"):  # A GPU multiplies by a reciprocal or an inverse root.
            return np.asarray(1.5 * ulp(y, self.dtype))
        if function in ("fmod", "remainder"):
            return np.zeros_like(y)
        # A 16-bit result is mostly a float32 one, rounded.
        roundings = 8 if self.dtype.bits >= 32 else 3
        size = roundings * np.maximum(y, 1 if function in _ABSOLUTE else smallest_normal(self.dtype))
        if function in ("exp", "exp2"):  # The argument is rounded as it is scaled.
            size = size + 2 * x * y
        elif function in ("sin", "cos"):
            size = size + 2 * np.minimum(x, _WIDEST_ANGLE if self.dtype.bits >= 32 else 8)
        elif function in ("arcsin", "arccos"):  # Mesa uses short polynomials for these and for arctan.
            size = size + 2.0**-11 * np.maximum(y, 1 / 8) / roundoff(self.dtype)
        elif function in ("arctan", "arctan2"):
            size = size + 2.0**-14 * y / roundoff(self.dtype)
        elif function == "erf":  # WGSL has none, so it is a series, summed in the dtype.
            size = size + 8 / (1 + 4 * x * x)
        elif function in BY_THE_MEDIAN and (finite := y[np.isfinite(y)]).size:
            # exp(x) - 1 and log(1 + x) serve on ordinary values. They do not where most are under 1/16.
            size = roundings * np.maximum(y, min(16 * float(np.median(finite)), 1)) + 2 * x * y * (function == "expm1")
        return np.asarray(size * roundoff(self.dtype))

    def _allowed(self, x: Array, y: Array) -> dict[str, Callable[[], Array | float]]:
        """These come from the two columns of WGSL's table of accuracy."""
        is_half, step = self.dtype.bits < 32, ulp(y, self.dtype)

        def sine() -> Array:
            outside = 2 if self.driver == Driver.ANY_SINE else 0
            return np.where(np.abs(x) <= np.pi, 2.0**-7 if is_half else 2.0**-11, outside)

        def arc(absolute: float = 0) -> Array:
            return np.asarray(
                np.maximum(absolute and (3.91e-3 if is_half else absolute), (5 if is_half else 4096) * step)
            )

        return {
            **dict.fromkeys(("divide", "reciprocal"), lambda: 2.5 * step),
            # WGSL's % is x - y * trunc(x / y), whose product is rounded.
            **dict.fromkeys(("fmod", "remainder"), lambda: 1.5 * ulp(x, self.dtype)),
            "sqrt": lambda: 4.5 * step,  # It is the reciprocal of inverseSqrt.
            "exp": lambda: ((1 if is_half else 3) + 2 * np.abs(x)) * step,
            "log": lambda: np.where((x >= 0.5) & (x <= 2), 2.0**-7 if is_half else 2.0**-21, 3 * step),
            "sin": sine,
            "cos": sine,
            "arcsin": lambda: arc(6.81e-5),
            "arccos": lambda: arc(6.77e-5),
            "arctan": arc,
            "arctan2": arc,
            # Or it is sinh / cosh, each from two exponentials.
            "tanh": lambda: np.maximum(1e-5, 16 * roundoff(self.dtype)),
        }
