"""One linear layer of every expert, whose weights are floats or codes of a few bits."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...core.dtypes import FLOAT32, Array
from ...core.errors import InputError
from ...core.shapes import ceil_div, round_up
from ...numerics import bits
from ...program import Tensor
from ..attention.heads import require_shape
from ..common.composing import named
from ..common.steps import Steps
from ..contract import grouped
from ..contract.kernels import low_bit
from ..contract.low_bit import dequantized
from ..spec.node import Node


@dataclass(frozen=True)
class Layer:
    """Its weights are experts x outputs x inputs."""

    weights: Tensor
    bias: Tensor | None
    experts: int
    outputs: int
    inputs: int

    def apply(self, steps: Steps, x: Tensor, chosen: Tensor) -> Tensor:
        """Multiply each row of x by the weights of each expert in that row of `chosen`."""
        y = Tensor(FLOAT32, (*chosen.shape, self.outputs))
        return steps.solve(grouped.OP.kernels, grouped.product(x, self.weights, chosen, self.bias, y, "gnk"))[0]

    def values(self, expert: int) -> Array:
        """Give one expert's weights on the host."""
        return np.asarray(self.weights.read()[expert])


@dataclass(frozen=True)
class QuantizedLayer(Layer):
    scales: Tensor
    zeros: Tensor | None
    bits: int
    block_size: int  # 0 if each output has one scale

    def apply(self, steps: Steps, x: Tensor, chosen: Tensor) -> Tensor:
        codes, zeros, block = self.weights, self.zeros, self.block_size or round_up(self.inputs, 32 // self.bits)
        if missing := -self.inputs % block * self.bits // 8:  # The kernel reads whole blocks.
            codes = steps.run("Pad", codes, pads=[0, missing], axes=[2])
        if zeros and not self.block_size:  # It also wants each output's zero point in a byte of its own.
            shifts = np.arange(0, 8, self.bits, dtype=np.uint8)
            apart = steps.run("BitShift", zeros.reshaped((*zeros.shape, 1)), shifts, direction="RIGHT")
            flat = apart.reshaped((self.experts, zeros.shape[1] * len(shifts)))
            zeros = steps.run("Slice", flat, starts=[0], ends=[self.outputs], axes=[1])
        rows = x.reshaped((x.shape[0], 1, self.inputs))
        product = low_bit.LowBitProduct(
            rows, codes, self.scales, zeros, self.bias, self.outputs, self.bits, block, experts=chosen
        )
        return steps.solve(low_bit.KERNELS, product)[0]

    def values(self, expert: int) -> Array:
        codes, block = bits.unpacked(self.weights.read()[expert], self.bits), self.block_size or self.inputs
        scales = self.scales.read()[expert].reshape(self.outputs, -1)
        zeros = np.full(scales.shape, 2 ** (self.bits - 1))
        if self.zeros:
            given = bits.unpacked(self.zeros.read()[expert], self.bits)
            zeros = given[:, : scales.shape[1]] if self.block_size else given[: self.outputs, None]
        return bits.round_to(dequantized(codes, zeros, scales, block), FLOAT32)


def code_bits(attrs: Mapping[str, int], name: str) -> int:
    """Give the width of a layer's codes."""
    field = f"{name}_expert_weight_bits" if attrs[f"{name}_expert_weight_bits"] else "expert_weight_bits"
    if attrs[field] not in (2, 4, 8):
        raise InputError(f"{field} must be 2, 4 or 8, not {attrs[field]}.", field)
    return attrs[field]


def checked(node: Node, name: str, experts: int, outputs: int, inputs: int) -> Layer:
    """Give the layer whose inputs are named as in `fc1_scales`."""
    given = named(node)
    weights, bias = given[f"{name}_experts_weights"], given.get(f"{name}_experts_bias")
    if bias:
        require_shape(f"{name}_experts_bias", bias.shape, (experts, outputs))
    if node.op == "MoE":
        # Older models declare the last two axes the other way round, over the same bytes.
        require_shape(f"{name}_experts_weights", weights.shape, (experts, outputs, inputs), (experts, inputs, outputs))
        return Layer(weights.reshaped((experts, outputs, inputs)), bias, experts, outputs, inputs)

    width, block = code_bits(node.attrs, name), node.attrs["block_size"] or 0
    if block and (block < 16 or block & (block - 1)):
        raise InputError(f"block_size must be a power of two, 16 or more, not {block}.", "block_size")
    if inputs * width % 8:
        raise InputError(f"{inputs} weights of {width} bits, which {name} has in a row, are no whole bytes.", "shape")
    scales, zeros = given[f"{name}_scales"], given.get(f"{name}_zero_points")
    shape, blocks = (experts, outputs, inputs * width // 8), [ceil_div(inputs, block)] if block else []
    require_shape(f"{name}_experts_weights", weights.shape, shape, (experts, inputs, outputs * width // 8))
    require_shape(f"{name}_scales", scales.shape, (experts, outputs, *blocks))
    if zeros:
        packed = (*scales.shape[:-1], ceil_div(scales.shape[-1] * width, 8))
        require_shape(f"{name}_zero_points", zeros.shape, packed)
    return QuantizedLayer(weights.reshaped(shape), bias, experts, outputs, inputs, scales, zeros, width, block)
