"""TopK, which also sorts for the ops that need an order.

Each element is ordered by an integer key made from its bits, and then by its index, so no two compare equal.
"""

from .top_k import OPS

__all__ = ["OPS"]
