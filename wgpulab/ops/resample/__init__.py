"""Ops that read an image at coordinates: resizing, grids and regions of interest.

All but AffineGrid run on the pools' box kernel, with a weight for each tap. The host works out Resize's coordinates as
exact fractions, so a tie is always seen as one. Coordinates that come from data are rounded in the same steps by the
kernel and by the reference, so both read the same pixels. Integers are interpolated in fixed point with 56 fraction
bits, so a constant image stays constant; Resize then rounds to even, GridSample truncates, and both saturate.
"""

from . import affine_grid, grid_sample, resize, roi_align, roi_pool

OPS = [*resize.OPS, *grid_sample.OPS, *affine_grid.OPS, *roi_align.OPS, *roi_pool.OPS]
