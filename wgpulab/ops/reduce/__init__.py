"""Ops that fold rows: the reductions, and those that rewrite each row from its total."""

from . import reductions, row_ops

OPS = [*row_ops.OPS, *reductions.OPS]
