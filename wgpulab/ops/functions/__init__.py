"""Elementwise transcendental functions. They run on the map family's kernels."""

from . import activations, biased, elementary, power

OPS = [*elementary.OPS, *activations.OPS, *power.OPS, *biased.OPS]
