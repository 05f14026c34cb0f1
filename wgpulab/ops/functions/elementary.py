"""Functions of one argument that have no attributes."""

from collections.abc import Callable

import numpy as np

from ...core.dtypes import Array
from ...numerics.bounds import Expected
from ..map.declare import PROPAGATES, elementwise, to_map
from ..map.problem import Map
from ..spec.node import Node
from ..spec.op import Op
from . import precise
from .declare import formula, ulp_bound, within_ulps

_ERF_ULPS = 3


def _declare(name: str, function: Callable[[Array], Array], ulps: int, *files: str, undefined: str = "") -> Op:
    def reference(node: Node) -> Expected:
        return within_ulps(function, node.inputs, node.dtype, ulps)

    return elementwise(
        name,
        formula(f"real_{name.lower()}", *files),
        reference,
        ulp_bound(ulps),
        f"A NaN gives a NaN, and so does {undefined}." if undefined else PROPAGATES,
    )


def _lower_erf(node: Node) -> Map:
    if node.dtype.is_float:
        return to_map(node, formula("real_erf", "gaussian"))
    return to_map(node, formula("integer_erf", "gaussian", form="bits"))


def _erf(node: Node) -> Expected:
    if node.dtype.is_float:
        return within_ulps(precise.erf, node.inputs, node.dtype, _ERF_ULPS)
    x = node.inputs[0]
    return Expected(precise.erf(x.astype(np.float64).ravel()).astype(np.float32).astype(x.dtype).reshape(x.shape))


OPS = [
    _declare("Exp", np.exp, 1),
    _declare("Expm1", np.expm1, 2),
    _declare("Log", np.log, 2, undefined="a negative number"),
    _declare("Log1p", np.log1p, 2, undefined="a number below -1"),
    _declare("Sigmoid", precise.sigmoid, 3),
    _declare("Softplus", precise.softplus, 3),
    _declare("Sin", np.sin, 2, "trigonometric", undefined="an infinity"),
    _declare("Cos", np.cos, 2, "trigonometric", undefined="an infinity"),
    _declare("Tan", np.tan, 5, "trigonometric", undefined="an infinity"),
    _declare("Asin", np.arcsin, 2, "trigonometric", undefined="a number outside [-1, 1]"),
    _declare("Acos", np.arccos, 2, "trigonometric", undefined="a number outside [-1, 1]"),
    _declare("Atan", np.arctan, 3, "trigonometric"),
    _declare("Sinh", np.sinh, 2, "hyperbolic"),
    _declare("Cosh", np.cosh, 2, "hyperbolic"),
    _declare("Tanh", np.tanh, 2),
    _declare("Asinh", np.arcsinh, 3, "hyperbolic"),
    _declare("Acosh", np.arccosh, 3, "hyperbolic", undefined="a number below 1"),
    _declare("Atanh", np.arctanh, 3, "hyperbolic", undefined="a number outside [-1, 1]"),
    elementwise("Erf", _lower_erf, _erf, ulp_bound(_ERF_ULPS)),
]
