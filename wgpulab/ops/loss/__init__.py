"""The classification losses."""

from .ops import OPS

__all__ = ["OPS"]
