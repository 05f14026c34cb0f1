"""What RoiAlign and MaxRoiPool share: checking regions of interest, and making some up."""

import math

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape, check_size
from ...numerics import bits
from ...program import ErrorFlag, Tensor
from ..common import indices
from ..spec.node import Node
from ..spec.sampling import Sampling

# Within this many pixels of the origin, a float32 still tells half pixels apart.
FARTHEST = 2**22


def check_shapes(node: Node, columns: int) -> None:
    x, rois = node.tensors[:2]
    if len(x.shape) != 4 or 0 in x.shape[2:]:
        raise InputError(
            f"X must be [batch, channels, height, width] and have pixels, but has shape {x.shape}.", "shape"
        )
    if len(rois.shape) != 2 or rois.shape[1] != columns:
        raise InputError(f"rois must be [regions, {columns}], but has shape {rois.shape}.", "shape")
    if not math.isfinite(scale := node.attrs["spatial_scale"]):
        raise InputError(f"spatial_scale must be finite, not {scale}.", "spatial_scale")


def bad_image(name: str, tensor: Tensor, images: int) -> ErrorFlag:
    return indices.bad_index(name, tensor, lambda where: f"a batch of {images:,}")


def bad_corner(rois: Tensor) -> ErrorFlag:
    return indices.bad_index("rois", rois, lambda where: f"a corner, which must be within {FARTHEST:,} once scaled")


def sample(sampling: Sampling, columns: int) -> tuple[Array, Array, Array]:
    """X from the pattern, corners on and around it, and the image of each region."""
    sampling.allow_shapes(2, "X's, and optionally that of rois")
    shape: Shape = sampling.shapes[0]
    rois_shape = sampling.shape(1, (0 if shape[:1] == (0,) else 6, columns))  # no image, no region
    if len(shape) != 4 or rois_shape[1:] != (columns,):
        raise InputError(f"X must have rank 4 and rois {columns} columns; got {shape} and {rois_shape}.", "shape")
    check_size(rois_shape, 8)
    x, count = sampling.make(shape, (2, 3)), rois_shape[0]
    scale = sampling.attrs["spatial_scale"] or 1
    corners = np.sort(sampling.rng.uniform(-0.3, 1.3, (count, 2, 2)), 1) * shape[:1:-1]
    corners[::2] = np.rint(corners[::2] * 2) / 2
    return x, bits.round_to(corners.reshape(count, 4) / scale, sampling.dtype), np.arange(count) % max(shape[0], 1)
