"""TopK, which also sorts for the ops that need an order."""

from .top_k import OPS

__all__ = ["OPS"]
