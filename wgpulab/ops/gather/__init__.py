"""Ops that read at indices taken from data."""

from . import block_quantized, gathers, one_hot, sequences

OPS = [*gathers.OPS, *one_hot.OPS, *sequences.OPS, block_quantized.OP]

__all__ = ["OPS"]
