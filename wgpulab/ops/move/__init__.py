"""Ops that rearrange a tensor by its shape and their settings alone, or that make one from a few numbers.

An op that moves nothing shares its input's memory. Most others give shaders/move/rows.wgsl a source of two functions:
`locate` finds what a row is made of, and `fetch` reads one item of up to 16 bytes. So all dtypes share a few pipelines,
and narrow ones need no atomics. One pass of Concat joins 7 inputs, and more are joined in groups first. Range sums in
128-bit fixed point.
"""

from . import bands, joins, packing, pads, reshapes, sequences, slices, transposes

OPS = [op for module in (reshapes, transposes, slices, joins, pads, bands, sequences, packing) for op in module.OPS]

__all__ = ["OPS"]
