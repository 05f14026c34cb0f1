"""Ops that read an image at coordinates: resizing, grids and regions of interest."""

from . import affine_grid, grid_sample, resize, roi_align, roi_pool

OPS = [*resize.OPS, *grid_sample.OPS, *affine_grid.OPS, *roi_align.OPS, *roi_pool.OPS]
