"""Arithmetic, signs and rounding: correctly rounded floats, and integers that wrap."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...numerics import bits
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ..common.formulas import BuiltIns, textbook_formula
from ..spec.node import Node
from ..spec.op import Op
from . import plain
from .declare import elementwise, exactly, formula, on_bits, plain_inputs, to_map, within_roundings
from .kernels import IEEE_KERNELS
from .problem import Map


def _rounded_once(operation: Callable[..., Array], node: Node) -> Expected:
    # For these operations float64 has digits enough that rounding it again changes nothing. Long double has not.
    return exactly(operation(*plain_inputs(node)), node.dtype)


def _as_wgsl_allows(operation: Callable[..., Array], node: Node) -> Expected:
    """Our kernels round correctly. Another is close with the error that WGSL allows its `/` and `sqrt`."""
    expected = _rounded_once(operation, node)
    if not node.dtype.is_float:
        return expected

    def accepts(got: Array) -> Array:
        with np.errstate(all="ignore"):
            precise = np.asarray(operation(*map(bits.widen, node.inputs)))
            inexact = np.asarray(precise != bits.widen(expected.value))
            return np.asarray(inexact & within_roundings(precise, node.dtype, 5).agrees_with(got))

    return Expected(expected.value, accepts)


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return np.asarray(a / b)
    return np.asarray((a - np.fmod(a, b)) // b)


def _declare(name: str, function: str, operation: Callable[..., Array], bound: str = "exact", **declaration: Any) -> Op:
    reference = _rounded_once if bound == "exact" else _as_wgsl_allows

    def steps(f: BuiltIns, *operands: Ball) -> Ball:
        precise = f.ball(operation(*(each.value for each in operands)))
        if bound == "exact":
            return f.either_way(precise)
        # A GPU multiplies by a reciprocal, and takes a root as the reciprocal of an inverse root.
        return f.within_ulps(precise.value, (4.5 if name == "Sqrt" else 2.5) if f.accuracy.has_poor_built_ins else 1.5)

    return elementwise(
        name,
        lambda node: to_map(node, formula(function, node.dtype, form="widened")),
        lambda node: reference(operation, node),
        bound,
        formula=textbook_formula(steps),
        **declaration,
    )


def _lower_mod(node: Node) -> Map:
    function = "truncated_remainder" if node.flag("fmod") else "floored_remainder"
    return to_map(node, formula(function, node.dtype, form="widened"))


def _textbook_mod(f: BuiltIns, x: Ball, y: Ball) -> Ball:
    """WGSL's % is x - y * trunc(x / y), whose product is rounded."""
    precise = f.ball((np.fmod if f.node.flag("fmod") else np.mod)(x.value, y.value))
    return x - x.rounded(x.value - precise.value, 0, 2) if f.accuracy.has_poor_built_ins else precise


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
        formula=textbook_formula(_textbook_mod),
        test_cases=_TEST_CASES,
    ),
    on_bits("Neg", "negate", np.negative, "signs_and_rounding"),
    on_bits("Abs", "absolute", np.abs, "signs_and_rounding"),
    on_bits("Sign", "signum", np.sign, "signs_and_rounding"),
    on_bits("Floor", "round_down", np.floor, "signs_and_rounding"),
    on_bits("Ceil", "round_up", np.ceil, "signs_and_rounding"),
    on_bits("Round", "round_to_even", np.rint, "signs_and_rounding"),
]
