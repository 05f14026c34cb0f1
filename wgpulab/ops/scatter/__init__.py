"""Ops that write updates at indices taken from data."""

from .ops import OPS

__all__ = ["OPS"]
