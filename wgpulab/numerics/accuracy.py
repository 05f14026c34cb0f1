"""How far off a driver's built-in functions may be: a decent one's, and the worst that WGSL allows."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import ml_dtypes
import numpy as np

from ..core.dtypes import Array, DType

# Polynomials for these are fitted for a small absolute error, so near a zero their relative error is large.
_ABSOLUTE = {"log", "log2", "log10", "sin", "cos", "tanh", "erf", "arcsin", "arccos"}
# And these are written with exp, log or erf, and a subtraction.
_ABSOLUTE |= {"sinh", "arcsinh", "arccosh", "arctanh", "expm1", "log1p", "logaddexp", "erfc", "expit", "ndtr"}
# A decent range reduction loses digits as the angle grows, and beyond this one no more are excused.
_WIDEST_ANGLE = 4096


class Driver(IntEnum):
    """Each takes one more of WGSL's freedoms than the one before."""

    DECENT = 0
    ROUNDS_EITHER_WAY = 1
    POOR_BUILT_INS = 2
    ANY_SINE = 3


def roundoff(dtype: DType) -> float:
    """The relative error of one operation in the type itself, as in native float16 arithmetic."""
    return 2.0 ** -(dtype.fraction_bits + 1)


def ulp(values: Array, dtype: DType) -> Array:
    """The distance between the dtype's values around these wide ones."""
    exponent = np.frexp(np.maximum(np.abs(values), float(ml_dtypes.finfo(dtype.numpy).smallest_normal)))[1]
    return np.asarray(np.ldexp(values.dtype.type(roundoff(dtype)), exponent))


@dataclass(frozen=True)
class Accuracy:
    dtype: DType
    driver: Driver = Driver.DECENT

    @property
    def has_poor_built_ins(self) -> bool:
        return self.driver >= Driver.POOR_BUILT_INS

    def error(self, function: str, x: Array, y: Array) -> Array:
        """Of the function that NumPy names so, at `x`, where its true value is `y`."""
        decent = self._decent(function, np.abs(x), np.abs(y))
        if self.has_poor_built_ins and (allowed := self._allowed(x, y).get(function)):
            return np.asarray(np.maximum(decent, allowed()))
        return decent

    def _decent(self, function: str, x: Array, y: Array) -> Array:
        # A 16-bit result is mostly a float32 one, rounded.
        roundings = 8 if self.dtype.bits >= 32 else 3
        size = roundings * (np.maximum(y, 1) if function in _ABSOLUTE else y)
        if function in ("exp", "exp2"):  # the argument is rounded as it is scaled
            size = size + 2 * x * y
        elif function in ("sin", "cos"):
            size = size + 2 * np.minimum(x, _WIDEST_ANGLE if self.dtype.bits >= 32 else 8)
        elif function == "power":
            size = size + 4 * y * np.abs(np.log(np.where(y > 0, y, 1)))
        elif function in ("arcsin", "arccos", "arctan"):  # drivers use short polynomials for these, as Mesa does
            polynomial = 2.0**-14 * y if function == "arctan" else 2.0**-11 * np.maximum(y, 1 / 8)
            size = size + polynomial / roundoff(self.dtype)
        elif function == "erf":  # WGSL has none, so it is a series, summed in the dtype
            size = size + 8 / (1 + 4 * x * x)
        return np.asarray(size * roundoff(self.dtype))

    def _allowed(self, x: Array, y: Array) -> dict[str, Callable[[], Array | float]]:
        """From the two columns of WGSL's table of accuracy."""
        is_half, step = self.dtype.bits < 32, ulp(y, self.dtype)

        def sine() -> Array:
            outside = 2 if self.driver == Driver.ANY_SINE else 0
            return np.where(np.abs(x) <= np.pi, 2.0**-7 if is_half else 2.0**-11, outside)

        def arc(absolute: float = 0) -> Array:
            return np.asarray(
                np.maximum(absolute and (3.91e-3 if is_half else absolute), (5 if is_half else 4096) * step)
            )

        return {
            "exp": lambda: ((1 if is_half else 3) + 2 * np.abs(x)) * step,
            "log": lambda: np.where((x >= 0.5) & (x <= 2), 2.0**-7 if is_half else 2.0**-21, 3 * step),
            "sin": sine,
            "cos": sine,
            "arcsin": lambda: arc(6.81e-5),
            "arccos": lambda: arc(6.77e-5),
            "arctan": arc,
            # Or sinh / cosh, each from two exponentials.
            "tanh": lambda: np.maximum(1e-5, 16 * roundoff(self.dtype)),
        }
