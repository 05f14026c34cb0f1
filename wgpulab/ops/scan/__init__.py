"""Running totals along an axis."""

from .ops import OPS

__all__ = ["OPS"]
