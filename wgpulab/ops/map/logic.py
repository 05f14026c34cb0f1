"""Comparisons, tests for NaN and infinity, and logic on booleans and on bits."""

from collections.abc import Callable, Sequence

import numpy as np

from ...core.dtypes import BOOL, Array
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import u32
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from .declare import NO_FLOATS, elementwise, formula, on_bits, plain_inputs, sample_operands, to_map
from .problem import Map

_DIRECTIONS = ("LEFT", "RIGHT")


def _comparison(name: str, function: str, operation: Callable[..., Array]) -> Op:
    return on_bits(name, function, operation, output=BOOL, nan_rule="A comparison with a NaN is false.")


def _bitwise(name: str, function: str, operation: Callable[..., Array]) -> Op:
    return on_bits(name, function, operation, "bitwise", nan_rule=NO_FLOATS)


def _lower_is_inf(node: Node) -> Map:
    wanted = {sign: u32(node.flag(f"detect_{sign}")) for sign in ("negative", "positive")}
    return to_map(node, formula("detect_infinity", node.dtype), BOOL, wanted)


def _is_inf(node: Node) -> Expected:
    (x,) = plain_inputs(node)
    return Expected(
        np.asarray((np.isneginf(x) & node.flag("detect_negative")) | (np.isposinf(x) & node.flag("detect_positive")))
    )


def _lower_shift(node: Node) -> Map:
    return to_map(node, formula(f"shift_{node.choice('direction', _DIRECTIONS).lower()}", node.dtype, "bitwise"))


def _shift(node: Node) -> Expected:
    x, count = node.inputs
    in_range = (count >= 0) & (count < node.dtype.bits)
    if node.attrs["direction"] == "LEFT":
        return Expected(np.where(in_range, x << count, 0))
    return Expected(np.where(in_range, x >> count, x >> (node.dtype.bits - 1) >> 1))


def _sample_shift(sampling: Sampling) -> Sequence[Array]:
    x, count = sample_operands(sampling, [None, None])
    # Most of a pattern's counts would shift everything out, so only some stay as they are.
    wrapped = bits.from_bits(bits.bits_of(count) % sampling.dtype.bits, sampling.dtype)
    return [x, np.where(sampling.rng.random(count.shape) < 0.25, count, wrapped)]


OPS = [
    _comparison("Equal", "equal", np.equal),
    _comparison("Less", "less", np.less),
    _comparison("Greater", "greater", np.greater),
    _comparison("LessOrEqual", "less_or_equal", np.less_equal),
    _comparison("GreaterOrEqual", "greater_or_equal", np.greater_equal),
    on_bits("IsNaN", "detect_nan", np.isnan, output=BOOL, nan_rule="True for a NaN of any sign and payload."),
    elementwise("IsInf", _lower_is_inf, _is_inf, nan_rule="A NaN is not infinite."),
    _bitwise("And", "bitwise_and", np.logical_and),
    _bitwise("Or", "bitwise_or", np.logical_or),
    _bitwise("Xor", "bitwise_xor", np.logical_xor),
    _bitwise("Not", "bitwise_not", np.logical_not),
    _bitwise("BitwiseAnd", "bitwise_and", np.bitwise_and),
    _bitwise("BitwiseOr", "bitwise_or", np.bitwise_or),
    _bitwise("BitwiseXor", "bitwise_xor", np.bitwise_xor),
    _bitwise("BitwiseNot", "bitwise_not", np.invert),
    elementwise(
        "BitShift",
        _lower_shift,
        _shift,
        nan_rule=NO_FLOATS,
        sample=_sample_shift,
        example_attrs=lambda example: {"direction": "RIGHT"},
        choices={"direction": lambda version: _DIRECTIONS},
    ),
]
