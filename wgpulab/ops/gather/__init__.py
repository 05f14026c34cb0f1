"""Ops that read at indices taken from data."""

from . import gathers, one_hot, sequences

OPS = [*gathers.OPS, *one_hot.OPS, *sequences.OPS]

__all__ = ["OPS"]
