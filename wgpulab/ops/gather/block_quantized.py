"""ONNX Runtime's GatherBlockQuantized: a Gather from a table that is quantised in blocks."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core import dtypes, shapes
from ...core.dtypes import FLOAT32, INT32, INT64, UINT8, Array
from ...core.errors import InputError
from ...core.shapes import Shape, ceil_div
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Tensor, View, read, u32, write
from ..common.composing import random_bytes, require_shape
from ..common.steps import Recipe, Steps, recipe_kernels
from ..map.quantization import scaled
from ..move.kernels import replaced
from ..spec.cost import picking_cost
from ..spec.microsoft import setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import per_thread

_CODES = [each for each in dtypes.ALL if each.name in ("uint8", "int4", "uint4")]


def _axes(attrs: Mapping[str, Any], rank: int) -> tuple[int, int]:
    """The axis that is gathered, and the one that is quantised."""
    if attrs["bits"] not in (2, 4, 8):
        raise InputError(f"bits must be 2, 4 or 8, not {attrs['bits']}.", "bits")
    if (block := attrs["block_size"]) < 16 or block & (block - 1):
        raise InputError(f"block_size must be a power of two, 16 or more, not {block}.", "block_size")
    gathered, quantized = (shapes.normalize_axis(attrs[name], rank, name) for name in ("gather_axis", "quantize_axis"))
    return gathered, quantized


def _per_element(node: Node) -> int:
    """Bytes hold their codes packed along the last axis."""
    return int(8 // node.attrs["bits"]) if node.tensors[0].dtype == UINT8 else 1


def _packed_shape(shape: Shape, per_element: int) -> Shape:
    return (*shape[:-1], ceil_div(shape[-1], per_element))


def _lower(node: Node) -> Recipe:
    (data, indices, scales), zeros = node.tensors[:3], node.optional_tensor(3)
    (gathered, quantized), per_element = _axes(node.attrs, len(data.shape)), _per_element(node)
    if data.dtype == UINT8 and (gathered, quantized) != (0, len(data.shape) - 1):
        raise InputError("Data in uint8 is gathered along its first axis and quantised along its last.", "gather_axis")
    shape = (*data.shape[:-1], data.shape[-1] * per_element)
    blocks = replaced(shape, quantized, ceil_div(shape[quantized], node.attrs["block_size"]))
    require_shape(node, 2, blocks)
    require_shape(node, 3, _packed_shape(blocks, per_element))
    sizes = {
        "slots": shape[gathered],
        "inner": math.prod(shape[gathered + 1 :]),
        "length": shape[quantized],
        "after": math.prod(shape[quantized + 1 :]),
        "blocks": blocks[quantized],
        "block_size": node.attrs["block_size"],
    }

    def recipe(steps: Steps) -> Sequence[Tensor]:
        y = Tensor(scales.dtype, replaced(shape, gathered, *indices.shape))
        given = {"data": data, "indices": indices, "scales": scales} | ({"zeros": zeros} if zeros else {})
        bindings = {name: read(x, view=View.contiguous((x.size,))) for name, x in given.items()}
        bindings["y"] = write(y, view=View.contiguous((y.size,)))
        options: dict[str, Any] = {
            "width": node.attrs["bits"] if data.dtype == UINT8 else None,
            "has_zeros": bool(zeros),
            "index_bits": indices.dtype.bits,
            "naive": steps.naive,
        }
        uniforms = {name: u32(size) for name, size in sizes.items()}
        steps.add(per_thread("gather/block_quantized.wgsl", y.size, bindings, uniforms, FLOAT32, **options))
        return [y]

    return recipe


def _reference(node: Node) -> Sequence[Expected]:
    (data, indices, scales), zeros, width = node.inputs[:3], node.optional_input(3), node.attrs["bits"]
    gathered, quantized = _axes(node.attrs, data.ndim)
    is_packed, size = data.dtype == np.uint8, data.shape[gathered]
    length = data.shape[quantized] * _per_element(node)
    size = length if gathered == quantized else size
    is_inside = (indices >= -size) & (indices < size)
    rows, blocks = np.where(is_inside, indices % max(size, 1), 0), np.arange(length) // node.attrs["block_size"]
    if not size:
        shape = replaced(replaced(data.shape, quantized, length), gathered, *indices.shape)
        return [Expected(np.zeros(shape, scales.dtype))]

    def taken(x: Array, is_by_block: bool) -> Array:
        # The rows are picked first where they can be, since the table is large.
        picks_first = gathered != quantized
        x = x.take(rows.reshape(-1), gathered) if picks_first else x
        x = bits.unpacked(x, width) if x.dtype == np.uint8 else x
        x = x.take(blocks, quantized) if is_by_block else x
        x = x if picks_first else x.take(rows.reshape(-1), gathered)
        return bits.widen(x).reshape(replaced(x.shape, gathered, *indices.shape))

    zero = (2 ** (width - 1) if is_packed else 0) if zeros is None else taken(zeros, True)
    is_inside = is_inside.reshape(*indices.shape, *[1] * (data.ndim - gathered - 1))
    codes, factors = (np.where(is_inside, each, 0) for each in (taken(data, False) - zero, taken(scales, True)))
    return [scaled(codes, factors.astype(scales.dtype), node.dtype, 1)]


def _table(node: Node) -> Mapping[int, Array]:
    """The data as the values that it stands for."""
    data, _, *others = node.inputs
    rows = np.arange(data.shape[node.attrs["gather_axis"]])
    return {0: _reference(node.with_inputs([data, rows, *others]))[0].value}


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, "that of the table's bytes, and optionally the indices'")
    shape, attrs = sampling.shapes[0], sampling.attrs
    _axes(attrs, len(shape))
    blocks = (*shape[:-1], ceil_div(shape[-1] * 8 // attrs["bits"], attrs["block_size"]))
    indices = sampling.rng.integers(-shape[0], max(shape[0], 1), sampling.shape(1, shape[:1]))
    zeros = random_bytes(sampling, _packed_shape(blocks, 8 // attrs["bits"]))
    return [random_bytes(sampling, shape), indices, sampling.make(blocks), zeros]


OP = Op(
    **signature(
        "GatherBlockQuantized",
        "data:C indices:I scales zero_points?:C",
        "output",
        setting("bits", "INT", 4, "Of each code in uint8 data: 2, 4 or 8."),
        setting("block_size", "INT", 128, "How many codes share a scale: a power of two, 16 or more."),
        setting("gather_axis", "INT", 0, "The axis that the indices pick along."),
        setting("quantize_axis", "INT", 1, "The axis that the blocks lie along."),
        types={"C": _CODES, "I": (INT32, INT64)},
        principal="scales",
    ),
    kernels=recipe_kernels(
        "quantised gather", "wide", "One thread for each element, with an unbounded exponent.", "In plain floats."
    ),
    lower=_lower,
    reference=_reference,
    sample=_sample,
    bound="short formula",
    nan_rule="A NaN scale gives a NaN, and inf × 0 is NaN.",
    example_shape="6x16",
    example_attrs=lambda example: {"block_size": 16, "quantize_axis": len(example.shapes[0]) - 1},
    axis_labels=lambda node: [range(x.ndim) if at == 1 else [None] * x.ndim for at, x in enumerate(node.inputs)],
    table_axis=lambda attrs: attrs.get("gather_axis", 0),
    cost=picking_cost,
    unpacked=_table,
    test_cases=["shape=7x20"],
)
