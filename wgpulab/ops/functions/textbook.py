"""These ops as most kernels write them. The errors of their steps are the ordinary bound."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.dtypes import Array, DType
from ...numerics.balls import Ball
from ..common.formulas import BuiltIns, Steps, textbook_formula
from ..spec.node import Node
from . import precise


def _either(a: Ball, b: Ball) -> Ball:
    """Two formulas for one value are in use, so the worse one counts."""
    return replace(a, error=np.maximum(a.error, b.error))


def _sigmoid(f: BuiltIns, x: Ball) -> Ball:
    return _either(1 / (1 + f.exp(-x)), (1 + f.tanh(x * 0.5)) * 0.5)


def _softplus(f: BuiltIns, x: Ball) -> Ball:
    return f.log(1 + f.exp(x))


def _erf(f: BuiltIns, x: Ball) -> Ball:
    return f.call(lambda values: precise.erf(np.ravel(values)).reshape(np.shape(values)), x, "erf")


def _elu(f: BuiltIns, x: Ball, exponent: Ball) -> Ball:
    return (f.setting("alpha") * (f.exp(exponent) - 1)).where(x.value < 0, x)


def gelu(f: BuiltIns, x: Ball) -> Ball:
    if f.node.attrs["approximate"] == "tanh":
        return x * 0.5 * (1 + f.tanh(f.number(np.sqrt(2 / np.pi)) * (x + f.number(0.044715) * x * x * x)))
    return x * 0.5 * (1 + _erf(f, x * f.number(np.sqrt(0.5))))


def _swish(f: BuiltIns, x: Ball) -> Ball:
    return x * _sigmoid(f, f.setting("alpha") * x)


def _power(f: BuiltIns, x: Ball, y: Ball) -> Ball:
    size = f.exp(y * f.log(abs(x)))
    return replace(size, value=np.power(x.value, y.value))


_FORMULAS: dict[str, Steps] = {
    "Exp": BuiltIns.exp,
    "Expm1": lambda f, x: f.exp(x) - 1,
    "Log": BuiltIns.log,
    "Log1p": lambda f, x: f.log(1 + x),
    "Sigmoid": _sigmoid,
    "Softplus": _softplus,
    "Sin": lambda f, x: f.call(np.sin, x),
    "Cos": lambda f, x: f.call(np.cos, x),
    "Tan": lambda f, x: f.call(np.sin, x) / f.call(np.cos, x),
    "Asin": lambda f, x: f.call(np.arcsin, x),
    "Acos": lambda f, x: f.call(np.arccos, x),
    "Atan": lambda f, x: f.call(np.arctan, x),
    "Sinh": lambda f, x: (f.exp(x) - f.exp(-x)) * 0.5,
    "Cosh": lambda f, x: (f.exp(x) + f.exp(-x)) * 0.5,
    "Tanh": BuiltIns.tanh,
    "Asinh": lambda f, x: f.log(x + (x * x + 1).sqrt()),
    "Acosh": lambda f, x: f.log(x + (x * x - 1).sqrt()),
    "Atanh": lambda f, x: f.log((1 + x) / (1 - x)) * 0.5,
    "Erf": _erf,
    "Elu": lambda f, x: _elu(f, x, x),
    "Selu": lambda f, x: f.setting("gamma") * _elu(f, x, x),
    "Celu": lambda f, x: _elu(f, x, x / f.setting("alpha")),
    "Swish": _swish,
    "Mish": lambda f, x: x * f.tanh(_softplus(f, x)),
    "Gelu": gelu,
    "SwiGLU": lambda f, a, b: _swish(f, a) * b,
    "GeGLU": lambda f, a, b: gelu(f, a) * b,
    "Pow": _power,
}

# The usual formulas that overflow on the way to a finite result.
_OVERFLOWING: dict[str, Callable[[Array], Array]] = {
    "Softplus": lambda x: np.log(np.exp(x) + 1),
    "Sinh": lambda x: (np.exp(x) - np.exp(-x)) / 2,
    "Cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "Tanh": lambda x: (np.exp(x) - np.exp(-x)) / (np.exp(x) + np.exp(-x)),
    "Asinh": lambda x: np.log(x + np.sqrt(x * x + 1)),
    "Acosh": lambda x: np.log(x + np.sqrt(x * x - 1)),
}


def facts(op: str) -> dict[str, Any]:
    """An Op's `formula` and `textbook`."""

    def in_dtype(node: Node, dtype: DType) -> Array:
        return np.asarray(_OVERFLOWING[op](node.inputs[0].astype(dtype.numpy)))

    return {"formula": textbook_formula(_FORMULAS[op]), "textbook": in_dtype if op in _OVERFLOWING else None}
