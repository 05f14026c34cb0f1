"""The activations that need no transcendental function."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT32, Array
from ...core.errors import InputError
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Uniform, u32, vector
from ..spec.node import Node
from .declare import constants, elementwise, exactly, formula, of_inputs, plain_inputs, to_map, within_roundings
from .problem import Map

# Larger than any integer, and a multiple of 2^64 as every float32 from here on is.
_BEYOND_INTEGERS = 2.0**100


def _lowering(function: str, **more: float) -> Callable[[Node], Map]:
    def lower(node: Node) -> Map:
        uniforms = constants(node.dtype, **node.attrs, **more)
        return to_map(node, formula(function, node.dtype, "activations", form="widened"), uniforms=uniforms)

    return lower


def _lower_prelu(node: Node) -> Map:
    problem, (x, slope) = _lowering("parametric_relu")(node), node.tensors
    if problem.output.shape != x.shape:
        raise InputError(f"PRelu's slope, of shape {slope.shape}, must broadcast to X's shape, {x.shape}.", "shape")
    return problem


def _int128_below(value: float) -> Uniform:
    whole = math.floor(min(max(value, -_BEYOND_INTEGERS), _BEYOND_INTEGERS))
    return vector("u32", [(whole >> shift) & 0xFFFFFFFF for shift in range(0, 128, 32)])


def _lower_shrink(node: Node) -> Map:
    if node.dtype.is_float:
        return _lowering("shrink")(node)
    lambd, bias = node.attrs["lambd"], node.attrs["bias"]
    for name in ("lambd", "bias"):
        if not math.isfinite(node.attrs[name]):
            raise InputError(f"{name} must be finite for {node.dtype} inputs, not {node.attrs[name]}.", name)
    uniforms = {
        "lambd": _int128_below(lambd),
        "bias": _int128_below(bias),
        "minus_bias": _int128_below(-bias),
        "has_fraction": u32(not bias.is_integer()),
        **constants(FLOAT32, float_lambd=lambd, float_bias=bias),
    }
    return to_map(node, formula("shrink", node.dtype, "activations"), uniforms=uniforms)


def _relu(node: Node) -> Expected:
    (x,) = plain_inputs(node)
    return exactly(np.where(x <= 0, 0, x), node.dtype)


def _thresholded_relu(node: Node) -> Expected:
    (x,) = plain_inputs(node)
    return exactly(np.where(x > node.attrs["alpha"], x, 0), node.dtype)


def _leaky(x: Any, slope: Any) -> Any:
    return np.where(x < 0, x * slope, x)


def _prelu(node: Node) -> Expected:
    expected = exactly(_leaky(*plain_inputs(node)), node.dtype)
    return of_inputs(_leaky, node.inputs, lambda precise: expected) if node.dtype.is_float else expected


def _leaky_relu(node: Node) -> Expected:
    return of_inputs(partial(_leaky, slope=node.attrs["alpha"]), node.inputs, partial(within_roundings, node.dtype, 1))


def _hard_sigmoid(node: Node) -> Expected:
    alpha, beta = node.attrs["alpha"], node.attrs["beta"]

    def bounded(precise: Array) -> Expected:
        slope = bits.widen(node.inputs[0]) * alpha
        # Far from both corners, rounding cannot take the result off 0 or 1.
        size = np.where(np.abs(slope + beta - 0.5) < 1 + 1e-6 * abs(beta), np.abs(slope) + abs(beta), 0)
        return within_roundings(node.dtype, 2, precise, size)

    return of_inputs(lambda x: np.clip(x * alpha + beta, 0, 1), node.inputs, bounded)


def _hard_swish(node: Node) -> Expected:
    x = bits.widen(node.inputs[0])
    bounded = partial(within_roundings, node.dtype, 4, size=np.where(np.abs(x) <= 3, x, 0))
    return of_inputs(lambda x: x * np.clip((x + 3) / 6, 0, 1), node.inputs, bounded)


def _softsign(node: Node) -> Expected:
    return of_inputs(lambda x: x / (1 + np.abs(x)), node.inputs, partial(within_roundings, node.dtype, 6))


def _plus_truncated(x: Array, amount: float) -> Array:
    """trunc(x + amount), wrapped into x's dtype."""
    down, up = (np.array(whole % 2**64, np.uint64).astype(x.dtype) for whole in (math.floor(amount), math.ceil(amount)))
    return np.asarray(x + np.where(x < math.ceil(-amount), up, down))


def _shrink(node: Node) -> Expected:
    x, lambd, bias = node.inputs[0], node.attrs["lambd"], node.attrs["bias"]
    if node.dtype.is_float:
        return of_inputs(
            lambda x: np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0)),
            node.inputs,
            partial(within_roundings, node.dtype, 1),
        )
    above = np.where(x > math.floor(lambd), _plus_truncated(x, -bias), 0)
    return Expected(np.where(x < math.ceil(-lambd), _plus_truncated(x, bias), above))


_GIVES_ZERO = "A NaN fails every comparison, and so gives 0."
_FORMULA = "short formula"

OPS = [
    elementwise("Relu", lambda node: to_map(node, formula("relu", node.dtype, "activations")), _relu),
    elementwise("ThresholdedRelu", _lowering("thresholded_relu"), _thresholded_relu, nan_rule=_GIVES_ZERO),
    elementwise("PRelu", _lower_prelu, _prelu, nan_rule="A NaN gives a NaN; a NaN slope only does where x < 0."),
    elementwise("LeakyRelu", _lowering("leaky_relu"), _leaky_relu, _FORMULA),
    elementwise("HardSigmoid", _lowering("hard_sigmoid"), _hard_sigmoid, _FORMULA),
    elementwise("HardSwish", _lowering("hard_swish", three=3, sixth=1 / 6), _hard_swish, _FORMULA),
    elementwise("Softsign", _lowering("softsign"), _softsign, _FORMULA),
    elementwise("Shrink", _lower_shrink, _shrink, _FORMULA, _GIVES_ZERO),
]
