"""Fourier transforms, and the windows and filter banks that go with them."""

from . import tables, transforms

OPS = [*transforms.OPS, *tables.OPS]
