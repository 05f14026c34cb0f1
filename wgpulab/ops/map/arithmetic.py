"""Arithmetic, signs and rounding: correctly rounded floats, and integers that wrap."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...numerics import bits, tracing
from ...numerics.bounds import Expected
from ..spec.node import Node
from ..spec.op import Op
from . import plain
from .declare import elementwise, exactly, formula, on_bits, plain_inputs, to_map, within_roundings
from .kernels import IEEE_KERNELS
from .problem import Map


def _rounded_once(operation: Callable[..., Array], node: Node) -> Expected:
    # For these operations float64 has digits enough that rounding it again changes nothing. Long double has not.
    expected = exactly(operation(*plain_inputs(node)), node.dtype)
    formula = tracing.Formula(lambda arithmetic: operation(*map(arithmetic.load, node.inputs)), is_fixed=True)
    return replace(expected, formula=formula) if node.dtype.is_float else expected


def _as_wgsl_allows(operation: Callable[..., Array], node: Node) -> Expected:
    """Our kernels round correctly. Another is close with the error that WGSL allows its `/` and `sqrt`."""
    expected = _rounded_once(operation, node)

    def accepts(got: Array) -> Array:
        with np.errstate(all="ignore"):
            precise = np.asarray(operation(*map(bits.widen, node.inputs)))
            inexact = np.asarray(precise != bits.widen(expected.value))
            return np.asarray(inexact & within_roundings(node.dtype, 5, precise).agrees_with(got))

    return replace(expected, accepts=accepts) if node.dtype.is_float else expected


def _divide(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return np.divide(a, b)
    return np.asarray((a - np.fmod(a, b)) // b)


def _declare(name: str, function: str, operation: Callable[..., Array], bound: str = "exact", **declaration: Any) -> Op:
    reference = _rounded_once if bound == "exact" else _as_wgsl_allows
    return elementwise(
        name,
        lambda node: to_map(node, formula(function, node.dtype, form="widened")),
        lambda node: reference(operation, node),
        bound,
        **declaration,
    )


def _lower_mod(node: Node) -> Map:
    function = "truncated_remainder" if node.flag("fmod") else "floored_remainder"
    return to_map(node, formula(function, node.dtype, form="widened"))


_TEST_CASES = ["shape=12x9"]  # twelve rows give each of a pattern's forms to both operands

OPS = [
    _declare("Add", "add", np.add, kernels=IEEE_KERNELS, plain=plain.add, test_cases=_TEST_CASES),
    _declare("Sub", "subtract", np.subtract, kernels=IEEE_KERNELS, test_cases=_TEST_CASES),
    _declare("Mul", "multiply", np.multiply, kernels=IEEE_KERNELS, test_cases=_TEST_CASES),
    _declare("Div", "divide", _divide, "quotient", kernels=IEEE_KERNELS, test_cases=_TEST_CASES),
    _declare("Sqrt", "square_root", np.sqrt, "quotient", kernels=IEEE_KERNELS),
    _declare("Reciprocal", "reciprocal", np.reciprocal, "quotient"),
    elementwise(
        "Mod",
        _lower_mod,
        lambda node: _rounded_once(np.fmod if node.flag("fmod") else np.mod, node),
        test_cases=_TEST_CASES,
    ),
    on_bits("Neg", "negate", np.negative, "signs_and_rounding"),
    on_bits("Abs", "absolute", np.abs, "signs_and_rounding"),
    on_bits("Sign", "signum", np.sign, "signs_and_rounding"),
    on_bits("Floor", "round_down", np.floor, "signs_and_rounding"),
    on_bits("Ceil", "round_up", np.ceil, "signs_and_rounding"),
    on_bits("Round", "round_to_even", np.rint, "signs_and_rounding"),
]
