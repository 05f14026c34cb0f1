"""The exponential linear units, and the activations that multiply x by a smooth gate."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Uniform, f32, i32
from ..map.declare import elementwise, to_map
from ..map.problem import Map
from ..spec.node import Node
from ..spec.op import Op
from . import precise
from .declare import formula, ulp_bound, within_ulps

_APPROXIMATIONS = ("none", "tanh")
_GELU_CHOICES = {"approximate": lambda version: _APPROXIMATIONS}
_GATED_NAN_RULE = "A NaN gives a NaN, and so does an infinity that shuts the gate, as -inf does."


def _coefficient(node: Node, name: str) -> float:
    value = float(np.float32(node.attrs[name]))
    if not math.isfinite(value):
        raise InputError(f"{node.op}'s {name} must be finite, not {value}.", name)
    return value


def _lower(node: Node, function: str) -> Map:
    uniforms: dict[str, Uniform] = {}
    for name in sorted(node.attrs.keys() & {"alpha", "gamma"}):
        mantissa, exponent = math.frexp(value := _coefficient(node, name))
        uniforms |= {name: f32(value), f"{name}_mantissa": f32(2 * mantissa), f"{name}_exponent": i32(exponent - 1)}
    return to_map(node, formula(function, "activations", "gaussian"), uniforms=uniforms)


def _lower_celu(node: Node) -> Map:
    if not (alpha := _coefficient(node, "alpha")):
        raise InputError("Celu divides by alpha, so alpha must not be 0.", "alpha")
    return _lower(node, "elu" if alpha == 1 else "celu")


def _elu(node: Node, x: Array) -> Array:
    return np.where(x < 0, _coefficient(node, "alpha") * precise.exp_minus_one(x), x)


def _selu(node: Node, x: Array) -> Array:
    return _coefficient(node, "gamma") * _elu(node, x)


def _celu(node: Node, x: Array) -> Array:
    alpha = _coefficient(node, "alpha")
    return np.where(x < 0, alpha * precise.exp_minus_one(x / alpha), x)


def _linear_unit(name: str, lower: Callable[[Node], Map], function: Callable[[Node, Array], Array], ulps: int) -> Op:
    def reference(node: Node) -> Expected:
        return within_ulps(lambda x: function(node, x), node.inputs, node.dtype, ulps)

    return elementwise(name, lower, reference, ulp_bound(ulps))


@dataclass(frozen=True)
class _Gate:
    function: str  # in WGSL, of x times the gate
    precise: Callable[[Array], Array]


def _swish_gate(node: Node) -> _Gate:
    alpha = _coefficient(node, "alpha")
    return _Gate("silu" if alpha == 1 else "swish", lambda x: precise.sigmoid(alpha * x))


def _mish_gate(node: Node) -> _Gate:
    return _Gate("mish", lambda x: np.tanh(precise.softplus(x)))


def _gelu_gate(node: Node) -> _Gate:
    if node.choice("approximate", _APPROXIMATIONS) == "tanh":
        return _Gate("gelu_tanh", precise.tanh_gelu_gate)
    return _Gate("gelu", precise.normal_cdf)


def _gated(name: str, gate_of: Callable[[Node], _Gate], ulps: int, **declaration: Any) -> Op:
    def reference(node: Node) -> Expected:
        gate = gate_of(node).precise
        return within_ulps(lambda x: x * gate(x), node.inputs, node.dtype, ulps)

    def lower(node: Node) -> Map:
        return _lower(node, gate_of(node).function)

    return elementwise(name, lower, reference, ulp_bound(ulps), _GATED_NAN_RULE, **declaration)


def _gated_unit(name: str, gate_of: Callable[[Node], _Gate], ulps: int, **declaration: Any) -> Op:
    def lower(node: Node) -> Map:
        a, b = (x.shape for x in node.tensors)
        if a != b:
            raise InputError(f"{name} does not broadcast: A has shape {a}, so B must too, but has {b}.", "shape")
        return _lower(node, f"{gate_of(node).function}_unit")

    def reference(node: Node) -> Expected:
        gate = gate_of(node).precise

        def product(a: Array, b: Array) -> Any:
            activation = a * gate(a)
            return np.where(np.isinf(b), bits.round_to(activation, node.dtype.arithmetic), activation) * b

        return within_ulps(product, node.inputs, node.dtype, ulps)

    nan_rule = f"{_GATED_NAN_RULE} So does an infinite B where the activation rounds to 0."
    return elementwise(name, lower, reference, ulp_bound(ulps), nan_rule, **declaration)


OPS = [
    _linear_unit("Elu", lambda node: _lower(node, "elu"), _elu, 4),
    _linear_unit("Selu", lambda node: _lower(node, "selu"), _selu, 4),
    _linear_unit("Celu", _lower_celu, _celu, 4),
    _gated("Swish", _swish_gate, 5),
    _gated("Mish", _mish_gate, 6),
    _gated("Gelu", _gelu_gate, 8, choices=_GELU_CHOICES, test_cases=["shape=7x9", "shape=7x9 approximate=tanh"]),
    _gated_unit("SwiGLU", _swish_gate, 6),
    _gated_unit("GeGLU", _gelu_gate, 9, choices=_GELU_CHOICES),
]
