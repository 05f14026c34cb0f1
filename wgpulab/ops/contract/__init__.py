"""Sums of products: matrix products of every kind, and Einsum."""

from . import einsum, fused, gemm, grouped, low_bit, quantized

OPS = [*einsum.OPS, gemm.OP, grouped.OP, *quantized.OPS, fused.OP, low_bit.OP]
