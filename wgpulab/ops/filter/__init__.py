"""Ops that keep some of their input, so that their outputs' shapes depend on the data."""

from . import nonzero, suppression, unique

OPS = [*nonzero.OPS, *unique.OPS, *suppression.OPS]
