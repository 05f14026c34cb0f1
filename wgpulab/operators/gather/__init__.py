"""Ops that read at indices taken from data."""

from . import gathers

OPS = [*gathers.OPS]

__all__ = ["OPS"]
