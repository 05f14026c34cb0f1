"""ONNX Runtime's MatMulBnb4: a product with weights of four bits, each of which picks one of 16 levels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.dtypes import FLOAT32, UINT8, Array
from ...core.errors import InputError
from ...core.shapes import ceil_div
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Tensor
from ..common.composing import random_bytes
from ..common.steps import Recipe, Steps, recipe_kernels
from ..spec.cost import multiply_adds
from ..spec.microsoft import refuse, setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from .kernels import low_bit
from .low_bit import check_sizes, dequantized
from .references import sum_of_products

_FP4 = np.array([0, 0.0625, 8, 12, 4, 6, 2, 3]) / 12
# NormalFloat's levels are quantiles of a normal distribution (Dettmers et al., "QLoRA", 2023).
_NF4_BELOW = (1, 0.6961928009986877, 0.5250730514526367, 0.39491748809814453, 0.28444138169288635)
_NF4_BELOW_NEAR = (0.18477343022823334, 0.09105003625154495)
_NF4_ABOVE = (0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224, 0.44070982933044434)
_LEVELS = np.array(
    [
        [*_FP4, *-_FP4],
        [*np.negative(_NF4_BELOW + _NF4_BELOW_NEAR), 0, *_NF4_ABOVE, 0.5626170039176941, 0.7229568362236023, 1],
    ],
    np.float32,
)


def _leading(steps: Steps, x: Tensor, size: int) -> Tensor:
    """ONNX Runtime takes the weights and their scales in any shape, and ignores what is left over."""
    flat = x.reshaped((x.size,))
    return flat if x.size == size else steps.run("Slice", flat, starts=[0], ends=[size])


def _lower(node: Node) -> Recipe:
    refuse(node, "transB")
    a, (columns, terms, block) = node.tensors[0], check_sizes(node.attrs)
    if a.shape[-1:] != (terms,):
        raise InputError(f"K is {terms}, so A's last axis must be that long, but A has shape {a.shape}.", "shape")
    sizes = ceil_div(columns * terms, 2), ceil_div(columns * terms, block)
    for name, x, size in zip(("B", "absmax"), node.tensors[1:], sizes, strict=True):
        if x.size < size:
            raise InputError(f"{name} needs {size} elements for these K, N and block_size, not {x.size}.", "shape")
    levels = Tensor.holding(_LEVELS[int(node.flag("quant_type"))])

    def recipe(steps: Steps) -> Sequence[Tensor]:
        codes, scales = (_leading(steps, x, size) for x, size in zip(node.tensors[1:], sizes, strict=True))
        product = low_bit.LowBitProduct(a, codes, scales, None, None, columns, 4, block, levels=levels)
        if terms % block == 0:
            return steps.solve(low_bit.KERNELS, product)
        # A block runs on from one column into the next, so all the weights are unpacked as one long column.
        padded = steps.run("Pad", codes, pads=[0, scales.size * block // 2 - codes.size])
        flat = replace(product, a=Tensor(a.dtype, (columns * terms,)), b=padded, columns=1)
        return [low_bit.by_floats(steps, product, low_bit.unpack(steps, flat).reshaped((columns, terms)))]

    return recipe


def _reference(node: Node) -> Sequence[Expected]:
    (a, packed, scales), (columns, terms, block) = node.inputs, check_sizes(node.attrs)
    packed, scales = packed.ravel()[: ceil_div(columns * terms, 2)], scales.ravel()[: ceil_div(columns * terms, block)]
    levels = _LEVELS[node.attrs["quant_type"]][np.stack([packed >> 4, packed & 15], 1).reshape(1, -1)]
    weights = dequantized(levels, np.zeros((1, len(scales))), scales[None], block)[0, : columns * terms]
    return [
        sum_of_products(node.dtype, np.matmul, [a, bits.round_to(weights.reshape(columns, terms).T, FLOAT32)], terms, 3)
    ]


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "A's. K, N and block_size give the others")
    columns, terms, block = check_sizes(sampling.attrs)
    a, codes = sampling.make(sampling.shapes[0]), random_bytes(sampling, (ceil_div(columns * terms, 2),))
    return [a, codes, bits.round_to(sampling.rng.uniform(0.5, 1.5, ceil_div(columns * terms, block)), sampling.dtype)]


OP = Op(
    **signature(
        "MatMulBnb4",
        "A B:uint8 absmax",
        "Y",
        setting("K", "INT", ..., "The length of A's rows."),
        setting("N", "INT", ..., "The length of Y's rows."),
        setting("block_size", "INT", ..., "How many weights share a scale: a power of two, 16 or more."),
        setting("quant_type", "INT", ..., "The levels: 0 for FP4, and 1 for NF4."),
        setting("transB", "INT", 1, "0 multiplies by the weights untransposed, as only training does."),
        setting("training_mode", "INT", 0, "It has no effect on the result."),
        types={"uint8": (UINT8,)},
    ),
    kernels=recipe_kernels(
        "product with levels",
        "steps",
        "MatMulNBits' kernels, with a table of levels.",
        "The same, on its naive kernel.",
    ),
    lower=_lower,
    reference=_reference,
    sample=_sample,
    bound="chained sum",
    nan_rule="A NaN propagates, and inf × 0 is NaN.",
    example_shape="4x64",
    example_attrs=lambda example: {"K": math.prod(example.shapes[0][-1:]), "N": 6, "block_size": 32, "quant_type": 1},
    neutral_values=lambda node: [0],
    axis_labels=lambda node: [[*range(node.inputs[0].ndim - 1), None], *([None] * x.ndim for x in node.inputs[1:])],
    cost=multiply_adds(lambda node, y: y.size * node.attrs["K"]),
    test_cases=["shape=3x64 N=7"],
)
