"""Ops that fold rows: the reductions, and those that rewrite each row from its total.

Each folds the middle axis of an outer × length × inner view, once for each run of adjacent axes. A reducer in
shaders/common/reducers/ says how values merge, and a variant says which threads merge them. On a real GPU a thread
first adds plain floats, and only walks its terms again with scaled accumulators if one was tiny, huge or not finite.
"""

from . import reductions, row_ops

OPS = [*row_ops.OPS, *reductions.OPS]
