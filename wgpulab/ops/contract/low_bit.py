"""ONNX Runtime's MatMulNBits: a product with weights of 2, 4 or 8 bits, in blocks that each have a scale."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ...core.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT8, UINT8, Array
from ...core.errors import InputError
from ...core.shapes import ceil_div
from ...numerics import bits
from ...numerics.accuracy import roundoff
from ...numerics.arithmetics import RMS_SHARE
from ...numerics.bounds import Expected
from ...numerics.tracing import Traced
from ..common.composing import random_bytes, require_shape
from ..spec import slabs
from ..spec.cost import multiply_adds
from ..spec.microsoft import FLOATS, refuse, setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from . import plain
from .broadcasting import offsets_at
from .kernels.low_bit import KERNELS, LowBitProduct
from .references import sum_of_products

_NARROWED_BY_LEVEL = {2: FLOAT16, 3: BFLOAT16, 4: INT8}
_LONGEST_INT8_BLOCK = 128  # ONNX Runtime's WebGPU provider takes this many, whatever block_size is
_SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)


def check_sizes(attrs: Mapping[str, Any]) -> tuple[int, int, int]:
    """Give N, K and the size of a block."""
    if (block := attrs["block_size"]) < 16 or block & (block - 1):
        raise InputError(f"block_size must be a power of two, 16 or more, not {block}.", "block_size")
    for name in "KN":
        if attrs[name] < 0:
            raise InputError(f"{name} must be 0 or more, not {attrs[name]}.", name)
    return attrs["N"], attrs["K"], block


def _layout(attrs: Mapping[str, Any]) -> tuple[int, int, int]:
    """B's shape: its columns, the blocks of each, and the bytes of a block."""
    if (width := attrs["bits"]) not in (2, 4, 8):
        raise InputError(f"bits must be 2, 4 or 8, not {width}.", "bits")
    columns, terms, block = check_sizes(attrs)
    return columns, ceil_div(terms, block), block * width // 8


def _lower(node: Node) -> LowBitProduct:
    refuse(node, "g_idx", "weight_prepacked")
    (a, b, scales), zeros, attrs = node.tensors[:3], node.optional_tensor(3), node.attrs
    columns, blocks, size = _layout(attrs)
    if a.shape[-1:] != (attrs["K"],):
        raise InputError(f"K is {attrs['K']}, so A's last axis must be that long, but A has shape {a.shape}.", "shape")
    require_shape(node, 1, (columns, blocks, size), (columns, blocks * size), (columns * blocks, size))
    require_shape(node, 2, (columns, blocks), (columns * blocks,))
    per_column = ceil_div(blocks * attrs["bits"], 8) if zeros and zeros.dtype == UINT8 else blocks
    require_shape(node, 3, (columns, per_column), (columns * per_column,))
    require_shape(node, 5, (columns,))
    return LowBitProduct(a, b, scales, zeros, node.optional_tensor(5), columns, attrs["bits"], attrs["block_size"])


def dequantized(codes: Array, zeros: Array, scales: Array, block: int) -> Array:
    """Give the values of rows of codes. A float32 must hold each, so some overflow or lose digits."""
    zeros, scales = (np.repeat(x.astype(np.float64), block, 1)[:, : codes.shape[1]] for x in (zeros, scales))
    values = (codes - zeros) * scales
    held = bits.round_to(values, FLOAT32)
    return np.where(np.isinf(held) | (np.abs(held) < _SMALLEST_NORMAL), held, values)


def _weights(node: Node, chosen: slice = slice(None)) -> Array:
    """Give the values of some of B's columns, as rows."""
    (columns, blocks, size), width, given = _layout(node.attrs), node.attrs["bits"], node.optional_input(3)
    codes = bits.unpacked(node.inputs[1].reshape(columns, blocks * size)[chosen], width)[:, : node.attrs["K"]]
    zeros = np.full((1, blocks), 2.0 ** (width - 1))
    if given is not None:
        zeros = given.reshape(columns, given.size // columns if columns else blocks)[chosen]
        zeros = bits.unpacked(zeros, width) if given.dtype == np.uint8 else zeros
    return dequantized(codes, zeros, node.inputs[2].reshape(columns, blocks)[chosen], node.attrs["block_size"])


def _narrowing_error(node: Node) -> Array:
    """Give the RMS error of A as its accuracy_level lets a kernel hold it. In int8, each block has its own scale."""
    a, dtype = np.abs(bits.widen(node.inputs[0])), _NARROWED_BY_LEVEL[node.attrs["accuracy_level"]]
    if dtype.is_float:
        return a * (RMS_SHARE * roundoff(dtype))
    block = max(node.attrs["block_size"], _LONGEST_INT8_BLOCK)
    largest = np.maximum.reduceat(a, np.arange(0, a.shape[-1], block), -1) if a.size else a
    return np.asarray(np.repeat(largest / 127 / math.sqrt(12), block, -1)[..., : a.shape[-1]])


def _reference(node: Node) -> Sequence[Expected]:
    a, bias, (columns, terms) = node.inputs[0], node.optional_input(5), (node.attrs[name] for name in "NK")
    shape = (*a.shape[:-1], columns)

    def formula(a: Array, weights: Array, *bias: Array) -> Array:
        # Where the node lets a kernel narrow A, one that does is honest. Ours are still held to the tight bound.
        if isinstance(a, Traced) and node.attrs["accuracy_level"] in _NARROWED_BY_LEVEL:
            a = a.tracer.off_by(a, _narrowing_error(node) / roundoff(FLOAT32))
        return sum(bias, a @ weights)

    def compute(tile: slabs.Tile) -> Sequence[Expected]:
        # In float32, as every kernel holds them: that is one of the two roundings allowed for.
        operands = [a, bits.round_to(_weights(node, tile[-1]), FLOAT32).T, *([] if bias is None else [bias[tile[-1]]])]
        return [sum_of_products(node.dtype, formula, operands, terms, 3)]

    return slabs.tiled(compute, shape, max(columns * terms, math.prod(shape)), [len(shape) - 1], shared=a.size)


def _sample(sampling: Sampling) -> Sequence[Array | None]:
    sampling.allow_shapes(1, "A's. K, N and block_size give the others")
    (columns, blocks, size), width, rng = _layout(sampling.attrs), sampling.attrs["bits"], sampling.rng
    a = sampling.make(sampling.shapes[0])
    codes = random_bytes(sampling, (columns, blocks, size))
    scales = bits.round_to(rng.uniform(0.5, 1.5, (columns, blocks)) / 2 ** (width - 1), sampling.dtype)
    return [
        a,
        codes,
        scales,
        random_bytes(sampling, (columns, ceil_div(blocks * width, 8))),
        None,
        sampling.ordinary((columns,)),
    ]


def _example(example: Example) -> Mapping[str, Any]:
    return {"K": math.prod(example.shapes[0][-1:]), "N": 6, "block_size": 32}


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    """K and N are attributes too, so only A's rows can be cut."""
    return [[*range(node.inputs[0].ndim - 1), None], *([None] * x.ndim for x in node.inputs[1:])]


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    """A row of A, a column's weights as their values, and that column's share of each other input."""
    (*row, column), columns = index, node.attrs["N"]
    fed = {
        0: offsets_at(node.tensors[0].shape, [*row, None]),
        1: offsets_at((columns, node.attrs["K"]), [column, None]),
    }
    return fed | {
        at: offsets_at((columns, x.size // columns), [column, None]) for at, x in enumerate(node.tensors[2:], 2)
    }


OP = Op(
    **signature(
        "MatMulNBits",
        "A B:uint8 scales zero_points?:Z g_idx?:int32 bias?",
        "Y",
        setting("K", "INT", ..., "The length of A's rows."),
        setting("N", "INT", ..., "The length of Y's rows."),
        setting("bits", "INT", 4, "Of each weight: 2, 4 or 8."),
        setting("block_size", "INT", ..., "How many weights along K share a scale: a power of two, 16 or more."),
        setting("accuracy_level", "INT", 0, "How far another runtime may narrow A. Our kernels never do."),
        setting("weight_prepacked", "INT", 0, "Whether B is in one provider's private layout."),
        types={"uint8": (UINT8,), "Z": (UINT8, *FLOATS)},
    ),
    kernels=KERNELS,
    plain=plain.mat_mul_n_bits,
    lower=_lower,
    reference=_reference,
    sample=_sample,
    bound="chained sum",
    nan_rule="A NaN propagates, and inf × 0 is NaN.",
    example_shape="4x64",
    example_attrs=_example,
    neutral_values=lambda node: [0],
    axis_labels=_axis_labels,
    feeds=_feeds,
    unpacked=lambda node: {1: bits.round_to(_weights(node), FLOAT32)},
    cost=multiply_adds(lambda node, y: y.size * node.attrs["K"]),
    test_cases=["shape=6x96 N=7", "shape=2x3x37 bits=2 block_size=16", "shape=6x32 bits=8 N=9"],
)
