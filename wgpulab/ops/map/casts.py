"""Cast, CastLike and BitCast."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import InputError
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Capabilities, Dispatch, Tensor
from ..spec import slabs
from ..spec.node import Node
from ..spec.sampling import Sampling
from . import small_casts
from .declare import broadcast_offset, elementwise, formula, to_map
from .kernels import VEC4, Passes, Problem
from .problem import Map
from .small_casts import Narrowing


def _target(node: Node) -> DType:
    if node.op == "CastLike":
        return node.tensors[1].dtype
    if (dtype := node.element_type("to")) is None:
        raise InputError(f"{node.op} needs a dtype in to, such as float16.", "to")
    return dtype


def cast_map(x: Tensor, to: DType) -> Map:
    return Map(formula("convert", x.dtype, "cast"), [x], Tensor(to, x.shape), x.dtype)


def _lower_cast(node: Node) -> Problem:
    source, to = node.tensors[0], _target(node)
    if source.dtype == to or not (source.dtype.is_small or to.is_small):
        return cast_map(source, to)
    narrowing = Narrowing.of(node, to)

    def cast(passes: Passes) -> Sequence[Tensor]:
        x = source
        if x.dtype.is_small:
            x = passes.map(small_casts.same_value(x, small_casts.carrier(x.dtype)))
        if not to.is_small:
            return [x if x.dtype == to else passes.map(cast_map(x, to))]
        if not to.is_float:
            whole = x if x.dtype == dtypes.INT32 else passes.map(cast_map(x, dtypes.INT32))
            return [passes.map((small_casts.held_or_zero if x.dtype.is_float else small_casts.same_value)(whole, to))]
        if x.dtype.arithmetic != dtypes.FLOAT32:
            x = passes.map(small_casts.rounded_to_odd(x) if x.dtype.bits >= 32 else cast_map(x, dtypes.FLOAT32))
        return [passes.map(narrowing.map(x))]

    return cast


def cast_into(x: Tensor, y: Tensor, capabilities: Capabilities) -> list[Dispatch]:
    """Make the passes that cast another family's wide results to their output's type."""
    passes = Passes(replace(capabilities, knobs=()), VEC4)
    passes.map(replace(cast_map(x, y.dtype), output=y.reshaped(x.shape)))
    return passes.dispatches


def _float_to_integer(x: Array, to: DType) -> Array:
    whole = np.trunc(x.astype(np.float64))
    if to.is_small:
        return np.where(whole == np.clip(whole, *to.limits), whole, 0).astype(np.int8).astype(to.numpy)
    half_range = 2.0 ** (63 if to.bits == 64 or to == dtypes.UINT32 else 31)
    fits = (whole >= -half_range) & (whole < half_range * (2 if to.name == "uint64" else 1))
    whole = np.where(fits, whole, -half_range)
    return np.where(whole >= 2.0**63, whole - 2.0**64, whole).astype(np.int64).astype(to.numpy)


def _integer_to_float(x: Array, to: DType) -> Array:
    if x.itemsize < 8 or to == dtypes.FLOAT64:
        return bits.round_to(x.astype(np.float64), to)
    return bits.round_to(_rounded_to_odd(x), to)


def _rounded_to_odd(x: Array) -> Array:
    # Float64 would round a long integer first, so its last 11 bits become one that says whether any was set.
    size = np.abs(x).astype(np.uint64)
    size = np.where(size < 2**53, size, (size | ((size & 2047) + 2047)) >> 11 << 11)
    return np.asarray(np.where(x < 0, -1.0, 1.0) * size.astype(np.float64))


def converted(x: Array, to: DType) -> Array:
    """Cast on the CPU, to any type but a small float."""
    if dtypes.of(x).is_small:
        x = x.astype(small_casts.carrier(dtypes.of(x)).numpy)
    if to.kind == "bool":
        return np.asarray(x.astype(np.float64) != 0)
    if dtypes.of(x).is_float:
        return bits.round_to(x.astype(np.float64), to) if to.is_float else _float_to_integer(x, to)
    return _integer_to_float(x, to) if to.is_float else x.astype(to.numpy)


def _cast(node: Node) -> Expected:
    x, to = node.inputs[0], _target(node)
    if to.is_float and to.is_small and x.dtype != to.numpy:
        precise = x.astype(np.float64) if dtypes.of(x).is_float or x.itemsize < 8 else _rounded_to_odd(x)
        return Expected(Narrowing.of(node, to).on_cpu(precise), has_freedoms=False)
    return Expected(x if x.dtype == to.numpy and to.is_small else converted(x, to), has_freedoms=False)


def _example_target(dtype: DType) -> DType:
    return dtypes.FLOAT16 if dtype == dtypes.FLOAT32 else dtypes.FLOAT32


def _sample_cast_like(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, "one, or one for each of its 2 inputs")
    return [sampling.make(sampling.shapes[0]), np.zeros(sampling.shape(1, (1,)), _example_target(sampling.dtype).numpy)]


def _lower_bit_cast(node: Node) -> Map:
    if (to := _target(node)).value_bits != node.dtype.value_bits:
        raise InputError(
            f"BitCast keeps the width: {node.dtype} has {node.dtype.value_bits} bits, and {to} has {to.value_bits}.",
            "to",
        )
    return to_map(node, formula("reinterpret", node.dtype, "bitwise"), to)


def _bit_cast(node: Node) -> Expected:
    x, to = node.inputs[0], _target(node)
    return Expected(np.asarray(bits.bits_of(x) != 0) if to.kind == "bool" else x.view(to.numpy), has_freedoms=False)


_NAN_RULE = "A NaN stays a NaN, is true as a bool, and is out of range as an integer."

OPS = [
    elementwise(
        "Cast",
        _lower_cast,
        _cast,
        nan_rule=_NAN_RULE,
        choices={"round_mode": lambda version: list(small_casts.ROUND_MODES)},
        example_attrs=lambda example: {"to": _example_target(example.dtype)},
    ),
    elementwise(
        "CastLike",
        _lower_cast,
        _cast,
        nan_rule=_NAN_RULE,
        choices={"round_mode": lambda version: list(small_casts.ROUND_MODES)},
        sample=_sample_cast_like,
        split_axes=lambda node: slabs.across(node, operands=1),
        feeds=lambda node, index: {0: broadcast_offset(node.tensors[0].shape, index)},
        axis_labels=lambda node: [range(node.inputs[0].ndim), [None] * node.inputs[1].ndim],
    ),
    elementwise(
        "BitCast",
        _lower_bit_cast,
        _bit_cast,
        nan_rule="Bits are kept, a NaN's too.",
        example_attrs=lambda example: {
            "to": f"{'uint' if example.dtype.kind == 'int' else 'int'}{example.dtype.value_bits}"
        },
    ),
]
