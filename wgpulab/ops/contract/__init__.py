"""Sums of products: matrix products of every kind, and Einsum.

Each op lowers to steps. A step sums the products of two strided operands, and applies a scale and a bias as it stores.

The tile is the one that a cost model expects to finish first on a large GPU. Where tiles are few, workgroups share the
sum. In a large product, rows that are not aligned are first packed into vec4s.

The integer ops subtract their zero points into int16, sum in int32, and rescale in a last pass. GroupedMatMul's `tiled`
multiplies by every group and then picks, so it only serves up to 16 groups for each selection.
"""

from . import einsum, fused, gemm, grouped, low_bit, normal_float, quantized

OPS = [*einsum.OPS, gemm.OP, grouped.OP, *quantized.OPS, fused.OP, low_bit.OP, normal_float.OP]
