"""Ops that rearrange a tensor by its shape and their settings alone, or that make one from a few numbers."""

from . import joins, reshapes, sequences, slices, transposes

OPS = [*reshapes.OPS, *transposes.OPS, *slices.OPS, *joins.OPS, *sequences.OPS]

__all__ = ["OPS"]
