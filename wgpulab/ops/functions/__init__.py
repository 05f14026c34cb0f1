"""Elementwise transcendental functions. They run on the map family's kernels.

The only inexact built-ins that they use are division and `sqrt`, and `fma` need not be fused.
scripts/fit_polynomials.py writes their polynomials and tables. `Wide` keeps the exponent in an integer, for drivers
that flush. `Split` is a short head and a tail, whose products are exact. `opaque` stops a compiler from reordering
arithmetic.

Sin, Cos and Tan take π/2 in three pieces below 4,096, and Payne and Hanek's reduction above that. Pow of floats is 2^(y
log₂ x) in `Split`s, and an integer to a float power uses 128-bit fixed point. Results near or below the smallest normal
number take a slower path.
"""

from . import activations, biased, elementary, power

OPS = [*elementary.OPS, *activations.OPS, *power.OPS, *biased.OPS]
