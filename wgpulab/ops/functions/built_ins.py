"""What to expect of a kernel that is written with WGSL's built-ins, so that its errors can be explained."""

from collections.abc import Callable

import numpy as np

from ...core.dtypes import FLOAT64, Array, DType
from ...numerics import bits, bounds
from ..spec.node import Node


def _ulp(y: Array) -> Array:
    return np.asarray(np.ldexp(1.0, np.frexp(y)[1] - 24))


def _sine_error(x: Array, y: Array) -> Array:
    # WGSL promises nothing outside this interval, so nothing there can be shown to be its freedom.
    return np.where(np.abs(x) <= np.pi, 2.0**-11, 0)


# From WGSL's table of float32 accuracy: the error allowed at an argument x, where the true result is y.
_ALLOWED_ERRORS: dict[str, Callable[[Array, Array], Array]] = {
    "Exp": lambda x, y: (3 + 2 * np.abs(x)) * _ulp(y) * (y > 0),
    "Log": lambda x, y: np.where((x >= 0.5) & (x <= 2), 2.0**-21, 3 * _ulp(y)),
    "Sin": _sine_error,
    "Cos": _sine_error,
    "Asin": lambda x, y: np.maximum(6.81e-5, 4096 * _ulp(y)),
    "Acos": lambda x, y: np.maximum(6.77e-5, 4096 * _ulp(y)),
    "Atan": lambda x, y: 4096 * _ulp(y) * (y != 0),
    "Tanh": lambda x, y: np.full_like(y, 1e-5),
}

# The usual formulas that overflow on the way to a finite result.
_TEXTBOOKS: dict[str, Callable[[Array], Array]] = {
    "Softplus": lambda x: np.log(np.exp(x) + 1),
    "Sinh": lambda x: (np.exp(x) - np.exp(-x)) / 2,
    "Cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "Tanh": lambda x: (np.exp(x) - np.exp(-x)) / (np.exp(x) + np.exp(-x)),
    "Asinh": lambda x: np.log(x + np.sqrt(x * x + 1)),
    "Acosh": lambda x: np.log(x + np.sqrt(x * x - 1)),
}


def allowance(node: Node, function: Callable[[Array], Array]) -> Callable[[Array], Array] | None:
    """An Expected's `built_in_allows`, for an op that WGSL has a built-in with a stated error for."""
    if node.op not in _ALLOWED_ERRORS or node.dtype == FLOAT64:
        return None

    def allows(got: Array) -> Array:
        with np.errstate(all="ignore"):
            x = bits.widen(node.inputs[0])
            y = function(x)
            return bounds.within(y, node.dtype, lambda: _ALLOWED_ERRORS[node.op](x, y)).agrees_with(got)

    return allows


def textbook(op: str) -> Callable[[Node, DType], Array] | None:
    """An Op's `textbook`."""
    if op not in _TEXTBOOKS:
        return None
    return lambda node, dtype: np.asarray(_TEXTBOOKS[op](node.inputs[0].astype(dtype.numpy)))
