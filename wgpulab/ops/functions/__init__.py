"""Elementwise transcendental functions. They run on the map family's kernels."""

from . import activations, elementary, power

OPS = [*elementary.OPS, *activations.OPS, *power.OPS]
