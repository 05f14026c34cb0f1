"""The activations that need no transcendental function."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ...core.dtypes import FLOAT32, Array
from ...core.errors import InputError
from ...numerics import bits
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ...program import Uniform, u32, vector
from ..common.formulas import BuiltIns, Steps, textbook_formula
from ..spec.node import Node
from ..spec.op import Op
from .declare import constants, elementwise, exactly, formula, plain_inputs, to_map, within_roundings
from .problem import Map

# Larger than any integer, and a multiple of 2^64 as every float32 from here on is.
_BEYOND_INTEGERS = 2.0**100
_BLOCK = 2**15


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


def _prelu(node: Node) -> Expected:
    x, slope = plain_inputs(node)
    return exactly(np.where(x < 0, x * slope, x), node.dtype)


def _in_blocks(expect: Callable[[Array, Node], Expected]) -> Callable[[Node], Expected]:
    """A reference from a function of widened values, which gets few at a time so that its temporaries stay small."""

    def reference(node: Node) -> Expected:
        x = node.inputs[0]
        count = x.size // _BLOCK + 1

        def blocks() -> Iterator[Expected]:
            return (expect(bits.widen(part), node) for part in np.array_split(x.reshape(-1), count))

        def accepts(got: Array) -> Array:
            with np.errstate(all="ignore"):
                parts = map(Expected.agrees_with, blocks(), np.array_split(got.reshape(-1), count))
                return np.concatenate(list(parts)).reshape(x.shape)

        return Expected(np.concatenate([block.value for block in blocks()]).reshape(x.shape), accepts)

    return reference


@_in_blocks
def _leaky_relu(x: Array, node: Node) -> Expected:
    return within_roundings(np.where(x < 0, x * node.attrs["alpha"], x), node.dtype, 1)


@_in_blocks
def _hard_sigmoid(x: Array, node: Node) -> Expected:
    slope, beta = x * node.attrs["alpha"], node.attrs["beta"]
    line = slope + beta
    # Far from both corners, rounding cannot take the result off 0 or 1.
    size = np.where(np.abs(line - 0.5) < 1 + 1e-6 * abs(beta), np.abs(slope) + abs(beta), 0)
    return within_roundings(np.clip(line, 0, 1), node.dtype, 2, size)


@_in_blocks
def _hard_swish(x: Array, node: Node) -> Expected:
    return within_roundings(x * np.clip((x + 3) / 6, 0, 1), node.dtype, 4, np.where(np.abs(x) <= 3, x, 0))


@_in_blocks
def _softsign(x: Array, node: Node) -> Expected:
    return within_roundings(x / (1 + np.abs(x)), node.dtype, 6)


@_in_blocks
def _shrink_floats(x: Array, node: Node) -> Expected:
    lambd, bias = node.attrs["lambd"], node.attrs["bias"]
    return within_roundings(np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0)), node.dtype, 1)


def _plus_truncated(x: Array, amount: float) -> Array:
    """trunc(x + amount), wrapped into x's dtype."""
    down, up = (np.array(whole % 2**64, np.uint64).astype(x.dtype) for whole in (math.floor(amount), math.ceil(amount)))
    return np.asarray(x + np.where(x < math.ceil(-amount), up, down))


def _shrink(node: Node) -> Expected:
    if node.dtype.is_float:
        return _shrink_floats(node)
    x, lambd, bias = node.inputs[0], node.attrs["lambd"], node.attrs["bias"]
    above = np.where(x > math.floor(lambd), _plus_truncated(x, -bias), 0)
    return Expected(np.where(x < math.ceil(-lambd), _plus_truncated(x, bias), above))


_GIVES_ZERO = "A NaN fails every comparison, and so gives 0."
_FORMULA = "short formula"


def _clipped(x: Ball) -> Ball:
    return x.through(lambda values: np.clip(values, 0, 1), 0)


def _textbook_shrink(f: BuiltIns, x: Ball) -> Ball:
    lambd, bias = f.node.attrs["lambd"], f.setting("bias")
    return (x + bias).where(x.value < -lambd, (x - bias).where(x.value > lambd, 0))


def _short(
    name: str, lower: Callable[[Node], Map], reference: Callable[[Node], Expected], steps: Steps, *rule: str
) -> Op:
    return elementwise(name, lower, reference, _FORMULA, *rule, formula=textbook_formula(steps))


OPS = [
    elementwise("Relu", lambda node: to_map(node, formula("relu", node.dtype, "activations")), _relu),
    elementwise("ThresholdedRelu", _lowering("thresholded_relu"), _thresholded_relu, nan_rule=_GIVES_ZERO),
    elementwise(
        "PRelu",
        _lower_prelu,
        _prelu,
        nan_rule="A NaN gives a NaN; a NaN slope only does where x < 0.",
        formula=textbook_formula(lambda f, x, slope: f.either_way(x * slope).where(x.value < 0, x)),
    ),
    _short(
        "LeakyRelu", _lowering("leaky_relu"), _leaky_relu, lambda f, x: (x * f.setting("alpha")).where(x.value < 0, x)
    ),
    _short(
        "HardSigmoid",
        _lowering("hard_sigmoid"),
        _hard_sigmoid,
        lambda f, x: _clipped(x * f.setting("alpha") + f.setting("beta")),
    ),
    _short(
        "HardSwish",
        _lowering("hard_swish", three=3, sixth=1 / 6),
        _hard_swish,
        lambda f, x: x * _clipped(x / 6 + 0.5),
    ),
    _short("Softsign", _lowering("softsign"), _softsign, lambda f, x: x / (1 + abs(x))),
    _short("Shrink", _lower_shrink, _shrink, _textbook_shrink, _GIVES_ZERO),
]
