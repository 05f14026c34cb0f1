"""The normalisations."""

from . import lrn, ops, skip

OPS = [*ops.OPS, *lrn.OPS, *skip.OPS]
