"""Pooling, and the ops that undo a sliding window."""

from . import col2im, global_pools, pools, unpool

OPS = [*pools.OPS, *global_pools.OPS, *unpool.OPS, *col2im.OPS]
