"""Pooling, and the ops that undo a sliding window.

shaders/common/boxes/walk.wgsl gives each output a thread, which folds a box of inputs. An op supplies one file that
locates the box, and one that folds. A sum is tried in plain floats, and redone with a separate exponent if it is not
finite or so small that flushing could matter. The global pools run on the reduce family's kernels.
"""

from . import col2im, global_pools, pools, unpool

OPS = [*pools.OPS, *global_pools.OPS, *unpool.OPS, *col2im.OPS]
