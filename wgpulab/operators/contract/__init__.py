"""Sums of products: MatMul and Einsum."""

from .ops import OPS

__all__ = ["OPS"]
