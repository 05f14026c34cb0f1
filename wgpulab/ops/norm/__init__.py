"""The normalisations."""

from . import lrn, ops

OPS = [*ops.OPS, *lrn.OPS]
