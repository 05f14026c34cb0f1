"""Ops that rearrange a tensor by its shape and their settings alone, or that make one from a few numbers."""

from . import bands, joins, packing, pads, reshapes, sequences, slices, transposes

OPS = [op for module in (reshapes, transposes, slices, joins, pads, bands, sequences, packing) for op in module.OPS]

__all__ = ["OPS"]
