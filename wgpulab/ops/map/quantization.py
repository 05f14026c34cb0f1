"""QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear."""

from collections.abc import Sequence

import numpy as np

from ...core import dtypes, shapes
from ...core.dtypes import FLOAT32, FLOAT64, UINT8, Array, DType
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Tensor
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from . import granularity
from .casts import cast_map, converted
from .declare import elementwise, formula, sample_operands, within_roundings
from .kernels import KERNELS, Passes, Problem
from .problem import Map

_CODES = tuple(map(dtypes.parse, ("uint8", "int8", "uint16", "int16")))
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
    return _chosen_dtype(node, "precision", (*_FLOATS, FLOAT64)) or (scale if scale.is_float else FLOAT64)


def _lower_quantize(node: Node) -> Problem:
    granularity.check(node)
    codes, precision = _code_dtype(node), _precision(node)

    def quantize(passes: Passes) -> Sequence[Tensor]:
        dtype = FLOAT32 if passes.naive and precision == FLOAT64 else precision
        x, scale = (each if each.dtype == dtype else passes.map(cast_map(each, dtype)) for each in node.tensors[:2])
        inputs = granularity.aligned(passes, node, x, scale, node.optional_tensor(2) or _zero(codes))
        return [passes.map(_map("quantize", inputs, Tensor(codes, inputs[0].shape), dtype)).reshaped(x.shape)]

    return quantize


def _value_dtype(node: Node) -> DType:
    return _chosen_dtype(node, "output_dtype", _FLOATS) or node.tensors[1].dtype


def _lower_dequantize(node: Node) -> Problem:
    granularity.check(node)
    (x, scale), values = node.tensors[:2], _value_dtype(node)

    def dequantize(passes: Passes) -> Sequence[Tensor]:
        inputs = granularity.aligned(passes, node, x, scale, node.optional_tensor(2) or _zero(x.dtype))
        return [passes.map(_map("dequantize", inputs, Tensor(values, inputs[0].shape), FLOAT32)).reshaped(x.shape)]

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


def _codes(x: Array, scale: Array, zero_point: Array | int, precision: DType, codes: DType) -> Array:
    x, scale = (converted(each, precision).astype(np.float64) for each in (x, scale))
    steps = np.rint(bits.round_to(x / scale, precision).astype(np.float64))
    return np.asarray(np.clip(np.where(np.isnan(steps), -np.inf, steps) + zero_point, *codes.limits), codes.numpy)


def _quantize(node: Node) -> Expected:
    scale = granularity.spread(node, node.inputs[1])
    return Expected(_codes(node.inputs[0], scale, _zero_points(node), _precision(node), _code_dtype(node)))


def _dequantize(node: Node) -> Expected:
    scale = bits.widen(granularity.spread(node, node.inputs[1]))
    return within_roundings(np.asarray((node.inputs[0] - _zero_points(node)) * scale), _value_dtype(node), 3)


def _dynamic(node: Node) -> Sequence[Expected]:
    x = node.inputs[0]
    low, high = np.asarray(x.min(initial=0)), np.asarray(x.max(initial=0))
    precise_scale = np.where(high == low, 1, np.float64(high - low) / 255)
    scale = bits.round_to(precise_scale, FLOAT32)
    zero_point = _codes(np.asarray(-low), scale, 0, FLOAT32, UINT8)
    y = _codes(x, scale, zero_point, FLOAT32, UINT8)
    return [Expected(y), within_roundings(precise_scale, FLOAT32, 5), Expected(zero_point)]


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
    zero_point = sampling.rng.integers(-20, 20, shape) + (128 if codes.kind == "uint" else 0)
    return [x, np.where(scale == 0, bits.from_bits(1, dtype), scale), np.asarray(zero_point).astype(codes.numpy)]


def _sample_dequantize(sampling: Sampling) -> Sequence[Array]:
    x, shape = sampling.make(sampling.shapes[0]), _parameter_shape(sampling)
    scale = sampling.make(shape, dtype=FLOAT32)
    return [x, scale] if sampling.dtype.bits == 32 else [x, scale, sampling.make(shape)]


OPS = [
    elementwise(
        "QuantizeLinear",
        _lower_quantize,
        _quantize,
        nan_rule="A NaN gives the lowest code.",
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
