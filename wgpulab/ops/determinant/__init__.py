"""Det, by Gaussian elimination."""

from .ops import OPS

__all__ = ["OPS"]
