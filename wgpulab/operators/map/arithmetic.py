"""Add, Sub, Mul, Div, Mod, Reciprocal and Sqrt: correctly rounded floats, and integers that wrap."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...dtypes import Array
from ...numerics.bounds import Expected
from ..declarations import Op
from ..node import Node
from .declare import elementwise, exactly, formula, to_map
from .family import IEEE_FAMILY
from .problem import Map


def _rounded_once(operation: Callable[..., Array], node: Node) -> Expected:
    # For these operations float64 has digits enough that rounding it again changes nothing. Long double has not.
    return exactly(operation(*(x.astype(np.float64) if node.dtype.is_float else x for x in node.inputs)), node.dtype)


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return np.asarray(a / b)
    return np.asarray((a - np.fmod(a, b)) // b)


def _declare(name: str, function: str, operation: Callable[..., Array], **declaration: Any) -> Op:
    return elementwise(
        name,
        lambda node: to_map(node, formula(function, node.dtype, form="widened")),
        lambda node: _rounded_once(operation, node),
        **declaration,
    )


def _lower_mod(node: Node) -> Map:
    function = "truncated_remainder" if node.flag("fmod") else "floored_remainder"
    return to_map(node, formula(function, node.dtype, form="widened"))


OPS = [
    _declare("Add", "add", np.add, family=IEEE_FAMILY),
    _declare("Sub", "subtract", np.subtract, family=IEEE_FAMILY),
    _declare("Mul", "multiply", np.multiply, family=IEEE_FAMILY),
    _declare("Div", "divide", _divide, family=IEEE_FAMILY),
    _declare("Sqrt", "square_root", np.sqrt, family=IEEE_FAMILY),
    _declare("Reciprocal", "reciprocal", np.reciprocal),
    elementwise("Mod", _lower_mod, lambda node: _rounded_once(np.fmod if node.flag("fmod") else np.mod, node)),
]
