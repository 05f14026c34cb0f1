"""Sums of products: matrix products of every kind, and Einsum."""

from . import einsum, gemm, grouped, quantized

OPS = [*einsum.OPS, gemm.OP, grouped.OP, *quantized.OPS]
