"""QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core import dtypes, shapes
from ...core.dtypes import FLOAT32, FLOAT64, UINT8, Array, DType
from ...core.errors import InputError, UnsupportedError
from ...core.shapes import Shape
from ...numerics import bits, tracing
from ...numerics.bounds import Expected
from ...numerics.tracing import REFERENCE, Arithmetic
from ...program import Tensor
from ..common.precision import cast
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from . import granularity
from .casts import converted
from .declare import elementwise, formula, of_inputs, sample_operands, within_roundings
from .kernels import KERNELS, Passes, Problem
from .problem import Map
from .small_casts import Narrowing

_CODES = (
    *map(dtypes.parse, ("uint8", "int8", "uint16", "int16")),
    *(each for each in dtypes.SMALL if each != dtypes.FLOAT8_E8M0),
)
_FLOATS = (FLOAT32, dtypes.FLOAT16, dtypes.BFLOAT16)


def _map(function: str, inputs: Sequence[Tensor], output: Tensor, dtype: DType) -> Map:
    return Map(formula(function, dtype, "quantize", "signs_and_rounding", form="widened"), inputs, output, dtype)


def _zero(dtype: DType) -> Tensor:
    return Tensor.holding(np.zeros((), dtype.numpy))


def _chosen_dtype(node: Node, name: str, allowed: Sequence[DType]) -> DType | None:
    if (dtype := node.element_type(name)) and dtype not in allowed:
        raise InputError(f"{name} is {dtype}; {node.op} allows: {', '.join(map(str, allowed))}.", name)
    return dtype


def _code_dtype(node: Node) -> DType:
    asked, zero_point = _chosen_dtype(node, "output_dtype", _CODES), node.optional_tensor(2)
    if asked and zero_point and asked != zero_point.dtype:
        raise InputError(f"output_dtype is {asked}, but the zero point is {zero_point.dtype}.", "output_dtype")
    return zero_point.dtype if zero_point else asked or UINT8


def _precision(node: Node) -> DType:
    """The type that QuantizeLinear divides in. For an integer scale it is one that holds every int32."""
    scale = node.tensors[1].dtype
    return _chosen_dtype(node, "precision", (*_FLOATS, FLOAT64)) or (
        FLOAT32 if scale.is_small else scale if scale.is_float else FLOAT64
    )


def _narrowing(node: Node) -> Narrowing:
    return Narrowing(_code_dtype(node), node.flag("saturate"), node.flag("saturate"))


def _lower_quantize(node: Node) -> Problem:
    granularity.check(node)
    codes, precision = _code_dtype(node), _precision(node)
    if codes.is_float and precision == FLOAT64:
        raise UnsupportedError(f"wgpulab cannot divide in float64 for {codes}. Set precision to float32.", "precision")

    def quantize(passes: Passes) -> Sequence[Tensor]:
        dtype = FLOAT32 if passes.naive and precision == FLOAT64 else precision
        x, scale = (cast(passes, each, dtype) for each in node.tensors[:2])
        inputs = granularity.aligned(passes, node, x, scale, node.optional_tensor(2) or _zero(codes))
        problem = _map(
            "quantize_float" if codes.is_float else "quantize", inputs, Tensor(codes, inputs[0].shape), dtype
        )
        if codes.is_float:
            problem = replace(problem, uniforms=_narrowing(node).uniforms)
        return [passes.map(problem).reshaped(x.shape)]

    return quantize


def _value_dtype(node: Node) -> DType:
    if (dtype := _chosen_dtype(node, "output_dtype", _FLOATS) or node.tensors[1].dtype).is_small:
        raise InputError(f"With a scale in {dtype}, output_dtype must say what the result is in.", "output_dtype")
    return dtype


def _lower_dequantize(node: Node) -> Problem:
    granularity.check(node)
    (x, scale), values = node.tensors[:2], _value_dtype(node)

    def dequantize(passes: Passes) -> Sequence[Tensor]:
        inputs = granularity.aligned(passes, node, x, scale, node.optional_tensor(2) or _zero(x.dtype))
        name = "dequantize_float" if x.dtype.is_float else "dequantize"
        return [passes.map(_map(name, inputs, Tensor(values, inputs[0].shape), FLOAT32)).reshaped(x.shape)]

    return dequantize


def _lower_dynamic(node: Node) -> Problem:
    (x,) = node.tensors

    def quantize(passes: Passes) -> Sequence[Tensor]:
        low, high = (passes.run(op, x, keepdims=0) for op in ("ReduceMin", "ReduceMax"))
        scale = passes.map(_map("range_scale", [low, high], Tensor(FLOAT32, ()), FLOAT32))
        zero_point = passes.map(_map("range_zero_point", [low, scale, _zero(UINT8)], Tensor(UINT8, ()), FLOAT32))
        y = passes.map(_map("quantize", [x, scale, zero_point], Tensor(UINT8, x.shape), FLOAT32))
        return [y, scale, zero_point]

    return quantize


def _zero_points(node: Node) -> Array:
    given = node.optional_input(2)
    return np.zeros(()) if given is None else granularity.spread(node, given).astype(np.float64)


def _quotient(x: Array, scale: Array, precision: DType) -> Array:
    x, scale = (converted(each, precision).astype(np.float64) for each in (x, scale))
    return bits.round_to(x / scale, precision).astype(np.float64)


def _codes(x: Array, scale: Array, zero_point: Array | int, precision: DType, codes: DType) -> Array:
    steps = np.rint(_quotient(x, scale, precision))
    return np.asarray(np.clip(np.where(np.isnan(steps), -np.inf, steps) + zero_point, *codes.limits), codes.numpy)


def _quantize(node: Node) -> Expected:
    x, scale, zeros = node.inputs[0], granularity.spread(node, node.inputs[1]), _zero_points(node)
    if not _code_dtype(node).is_float:
        return Expected(_codes(x, scale, zeros, _precision(node), _code_dtype(node)))
    quotient = _quotient(x, scale, _precision(node))
    shifted = np.where(zeros == 0, quotient, bits.round_to(quotient + zeros, FLOAT32))
    return Expected(_narrowing(node).on_cpu(shifted))


def _dequantize(node: Node) -> Expected:
    return scaled(
        bits.widen(node.inputs[0]) - _zero_points(node), granularity.spread(node, node.inputs[1]), _value_dtype(node), 3
    )


def scaled(codes: Array, scale: Array, dtype: DType, roundings: int) -> Expected:
    """Dequantise codes whose zero point has been subtracted."""

    def formula(arithmetic: Arithmetic) -> Any:
        return arithmetic.hold(codes) * arithmetic.load(np.asarray(scale))

    expected = within_roundings(dtype, roundings, np.asarray(formula(REFERENCE)))
    return replace(expected, formula=tracing.Formula(formula))


def _dynamic(node: Node) -> Sequence[Expected]:
    x = node.inputs[0]
    low, high = np.asarray(x.min(initial=0)), np.asarray(x.max(initial=0))
    span = np.where(high == low, np.float32(255), high - low)
    scale = of_inputs(lambda x: x / 255, [span], partial(within_roundings, FLOAT32, 5))
    zero_point = _codes(np.asarray(-low), scale.value, 0, FLOAT32, UINT8)
    return [Expected(_codes(x, scale.value, zero_point, FLOAT32, UINT8)), scale, Expected(zero_point)]


def _parameter_shape(sampling: Sampling) -> Shape:
    """The second shape if there is one; else per axis or per block, as far as the opset and the rank allow."""
    sampling.allow_shapes(2, "one for x, and one for the scale and the zero point")
    shape, block_size = sampling.shapes[0], sampling.attrs.get("block_size") or 0
    if len(sampling.shapes) > 1 or "axis" not in sampling.attrs or (len(shape) < 2 and not block_size):
        return sampling.shape(1, ())
    return granularity.scale_shape(shape, shapes.normalize_axis(sampling.attrs["axis"], len(shape)), block_size)


def _scale_dtype(sampling: Sampling) -> DType:
    x, scale = sampling.schema.inputs[:2]
    return sampling.dtype if sampling.dtype.is_float or scale.type_variable == x.type_variable else FLOAT32


def _sample_quantize(sampling: Sampling) -> Sequence[Array]:
    x, shape = sampling.make(sampling.shapes[0]), _parameter_shape(sampling)
    # Scales that suit the pattern's size. The powers of two give exact ties.
    sizes = np.abs(bits.widen(x.reshape(-1)[:4096]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    typical = 2.0 ** np.floor(np.log2(np.median(sizes))) if sizes.size else 1
    dtype = _scale_dtype(sampling)
    scale = converted(np.asarray(typical * sampling.rng.choice([0.5, 0.125, 0.03, 0.01], shape)), dtype)
    asked = sampling.attrs.get("output_dtype")
    codes = dtypes.parse(str(asked)) if asked else UINT8
    zero_point: Array = sampling.rng.integers(-20, 20, shape) + (128 if codes.kind == "uint" else 0)
    if codes.is_small:
        zero_point = np.zeros(shape) if codes.is_float else sampling.rng.integers(*codes.limits, shape, endpoint=True)
    return [x, np.where(scale == 0, bits.from_bits(1, dtype), scale), np.asarray(zero_point).astype(codes.numpy)]


def _sample_dequantize(sampling: Sampling) -> Sequence[Array]:
    x, shape = sampling.make(sampling.shapes[0]), _parameter_shape(sampling)
    scale = sampling.make(shape, dtype=FLOAT32)
    return [x, scale] if sampling.dtype.bits == 32 or sampling.dtype.is_float else [x, scale, sampling.make(shape)]


OPS = [
    elementwise(
        "QuantizeLinear",
        _lower_quantize,
        _quantize,
        nan_rule="A NaN gives the lowest integer code, and stays a NaN in float8.",
        sample=_sample_quantize,
        split_axes=granularity.split_axes,
        feeds=granularity.feeds,
        axis_labels=granularity.axis_labels,
    ),
    elementwise(
        "DequantizeLinear",
        _lower_dequantize,
        _dequantize,
        "short formula",
        "A NaN scale gives a NaN.",
        sample=_sample_dequantize,
        split_axes=granularity.split_axes,
        feeds=granularity.feeds,
        axis_labels=granularity.axis_labels,
    ),
    Op(
        "DynamicQuantizeLinear",
        KERNELS,
        _lower_dynamic,
        _dynamic,
        sample=lambda sampling: sample_operands(sampling, [None]),
        bound="quotient",
        nan_rule="A NaN makes the scale NaN, and every code 0.",
    ),
]
