"""Convolutions. They lower to the contraction family, and run on its kernels."""

from . import causal, deformed, forward, fused, transposed

OPS = [*forward.OPS, transposed.OP, deformed.OP, causal.OP, fused.OP]
