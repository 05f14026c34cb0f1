"""Running totals along an axis.

A team of threads takes a tile at a time through workgroup memory. Each thread folds a run of neighbours, the team scans
the runs' totals, and each thread rewrites its run.
"""

from .ops import OPS

__all__ = ["OPS"]
