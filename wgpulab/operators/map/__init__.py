"""Elementwise ops: each output element is a function of one element of each input, after broadcasting."""

from . import arithmetic, casts, selection

OPS = [*arithmetic.OPS, *casts.OPS, *selection.OPS]
