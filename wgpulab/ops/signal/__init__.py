"""Fourier transforms, and the windows and filter banks that go with them.

Each signal is first scaled by its largest exponent, so nothing overflows and subnormal signals keep their digits.
Angles are reduced as ratios of integers. Windows work in sin²(t/2), which keeps their ends accurate and their halves
symmetric.
"""

from . import tables, transforms

OPS = [*transforms.OPS, *tables.OPS]
