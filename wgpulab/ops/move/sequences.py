"""ConstantOfShape and Range. Their outputs' shapes come from their inputs' values, so their plans resume."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import InputError
from ...core.shapes import MAX_ELEMENTS, ceil_div
from ...numerics import array_text, bits, bounds
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Capabilities, Plan, Tensor, Uniform, View, i32, read, u32, vector, write
from ..common.moving import as_unsigned
from ..common.steps import Steps
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import NAIVE, Kernels, Variant, per_thread
from .kernels import NAIVE_SUMMARY, ROWS, ROWS_SUMMARY, checked_sizes, moving_op, viewed

_FIXED_POINT_BITS = 125  # of 128: a sum's carry and its sign need the rest


@dataclass(frozen=True)
class Generation:
    """`finish` gets the elements of the `deciding` tensors, and makes the output."""

    deciding: Sequence[Tensor]
    finish: Callable[[Steps, Sequence[int]], Tensor]


def _variant(name: str, summary: str) -> Variant[Generation]:
    def build(problem: Generation, capabilities: Capabilities) -> Plan:
        def resume(numbers: Sequence[int]) -> Plan:
            steps = Steps(capabilities, name == NAIVE)
            return steps.plan([problem.finish(steps, numbers)])

        return Plan([], problem.deciding, resume=resume)

    return Variant(name, summary, build)


KERNELS = Kernels("generate", [_variant(ROWS, ROWS_SUMMARY), _variant(NAIVE, NAIVE_SUMMARY)], lambda *_: ROWS)


def _constant(node: Node) -> Array:
    value = np.zeros((), np.float32) if node.attrs["value"] is None else array_text.parse(node.attrs["value"])
    if value.size != 1:
        raise InputError(f"value must have one element, not {value.size}.", "value")
    return value.reshape(())


def _lower_constant(node: Node) -> Generation:
    value = Tensor.holding(_constant(node))
    if len(node.tensors[0].shape) != 1:
        raise InputError(f"The input is a shape, so it must have one axis, not {len(node.tensors[0].shape)}.", "inputs")
    return Generation(
        node.tensors, lambda steps, sizes: viewed(steps, value, View(checked_sizes(sizes, "input"), (0,) * len(sizes)))
    )


def _constant_of_shape(node: Node) -> Array:
    y = Tensor(dtypes.of(_constant(node)), checked_sizes(node.inputs[0].tolist(), "input"))
    return np.broadcast_to(_constant(node), y.shape)


def _numbers(arrays: Sequence[Array]) -> list[float]:
    return [float(x.item()) if dtypes.of(x).is_float else x.item() for x in arrays]


def _range_length(start: float, limit: float, delta: float) -> int:
    for name, number in {"start": start, "limit": limit, "delta": delta}.items():
        if not math.isfinite(number):
            raise InputError(f"Range's {name} must be finite, not {number}.", "inputs")
    if delta == 0:
        raise InputError("Range's delta must not be 0.", "inputs")
    if limit == start or (limit < start) != (delta < 0):
        return 0
    if isinstance(delta, int):
        length: float = ceil_div(int(limit - start), delta)
    else:
        length = (limit - start) / delta if math.isfinite(limit - start) else limit / delta - start / delta
    if length > MAX_ELEMENTS:
        raise InputError(f"Range from {start} to {limit} by {delta} has over {MAX_ELEMENTS:,} elements.", "inputs")
    return max(math.ceil(length), 1)


def _fixed_point(start: float, delta: float, y: Tensor) -> Mapping[str, Uniform]:
    """start and delta as 128-bit integers on one scale, as fine as the largest element allows."""
    top = max(math.frexp(delta)[1] + y.size.bit_length(), math.frexp(start or delta)[1])
    exponent = top - _FIXED_POINT_BITS
    bias = (y.dtype.infinity_bits >> y.dtype.fraction_bits) // 2

    def words(number: float) -> Uniform:
        exact = Fraction(number) / Fraction(2) ** exponent
        odd_if_cut = math.floor(exact) | (exact.denominator > 1)  # so that a tiny start still breaks a tie
        return vector("u32", [odd_if_cut >> 32 * word & 0xFFFFFFFF for word in range(4)])

    return {"origin": words(start), "step": words(delta), "scale": i32(exponent + bias - 1 + y.dtype.fraction_bits)}


def _fill_range(steps: Steps, node: Node, patterns: Sequence[int]) -> Tensor:
    start, limit, delta = _numbers([bits.from_bits(pattern, node.dtype) for pattern in patterns])
    y = Tensor(node.dtype, (_range_length(start, limit, delta),))
    bindings = {"start": read(node.tensors[0]), "delta": read(node.tensors[2])}
    if steps.naive:
        steps.add(per_thread("move/naive_range.wgsl", y.size, {**bindings, "y": write(y)}, dtype=y.dtype))
    else:
        uniforms = {"count": u32(y.size), "columns": u32(y.size)}
        uniforms |= _fixed_point(start, delta, y) if y.dtype.is_float else {}
        source = ("move/sources/range.wgsl",)
        bindings["y"] = write(y, 4)
        steps.add(per_thread("move/rows.wgsl", ceil_div(y.size, 4), bindings, uniforms, y.dtype, source, v4=""))
    return y


def _lower_range(node: Node) -> Generation:
    for formal, x in zip(node.formals, node.tensors, strict=True):
        if x.size != 1:
            raise InputError(f"Range's {formal.name} must be a scalar, not of shape {x.shape}.", "inputs")
    if node.dtype.is_float and node.dtype.bits == 16 and node.attrs["stash_type"] not in (1, 11):
        raise InputError(
            f"stash_type must be 1 (float32) or 11 (float64), not {node.attrs['stash_type']}.", "stash_type"
        )
    return Generation([as_unsigned(x) for x in node.tensors], lambda steps, found: _fill_range(steps, node, found))


def _range(node: Node) -> Sequence[Expected]:
    y = Tensor(node.dtype, (_range_length(*_numbers(node.inputs)),))
    start, _, delta = (x.reshape(()) for x in node.inputs)
    if not y.dtype.is_float:
        return [Expected((start + np.arange(y.size) * delta).astype(y.dtype.numpy), has_freedoms=False)]

    def formula(arithmetic: Arithmetic) -> Any:
        values = arithmetic.load(start) + np.arange(y.size) * arithmetic.load(delta)
        values[:1] = arithmetic.load(start)  # A -0 keeps its sign.
        return values

    def slack(precise: Array) -> Any:
        # ONNX's formula rounds the position, the product and the sum. The default kernel rounds only once.
        return bounds.unit_roundoff(y.dtype) * (2 * np.abs(np.arange(y.size) * bits.widen(delta)) + np.abs(precise))

    return [bounds.of_formula(formula, y.dtype, slack)]


def _as_range(start: float, delta: float, length: int, dtype: DType) -> list[Array]:
    """The inputs of a range of about this length, or none if the dtype has no such range."""
    end = start + length * delta
    if dtype.limits[0] <= end <= dtype.limits[1]:
        inputs = [np.array(number, dtype.numpy) for number in (start, end, delta)]
        with suppress(InputError):
            if abs(_range_length(*_numbers(inputs)) - length) <= 1 + length // 16:
                return inputs
    return []


def _sample_range(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one, whose size is the length of the range")
    length, dtype = math.prod(sampling.shapes[0]), sampling.dtype
    drawn = _numbers([np.asarray(x) for x in sampling.make((32,))])
    for start, delta in [*zip(drawn[::2], drawn[1::2], strict=True), *((0, each) for each in drawn), (0, 1)]:
        if inputs := _as_range(start, delta, length, dtype):
            return inputs
    raise InputError(f"A range of {length:,} elements from 0 does not fit {dtype}.", "shape")


def _sample_shape(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one, the output's")
    return [np.array(sampling.shapes[0], np.int64)]


OPS = [
    moving_op(
        "ConstantOfShape",
        _lower_constant,
        _constant_of_shape,
        _sample_shape,
        KERNELS,
        moved=slice(0),
        example_attrs=lambda example: {"value": "float32:1:1.5"},
        axis_labels=lambda node: [[None]],
    ),
    Op(
        "Range",
        KERNELS,
        _lower_range,
        _range,
        _sample_range,
        "integers: exact; floats: the three roundings of start + i * delta",
        "A NaN or an infinity is an error.",
        example_shape="40",
    ),
]
