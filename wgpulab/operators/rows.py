"""A tensor seen as rows along one axis, for the families that scan, sort and transform rows."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from .. import shapes
from ..dtypes import Array
from ..program import Tensor
from ..shapes import Shape


def around(x: Tensor, axis: int) -> Tensor:
    """The same elements as outer x axis x inner."""
    return x.reshaped((math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])))


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def offsets_along(shape: Shape, axis: int, index: Sequence[int]) -> Array:
    """The flat offsets of the row through `index`."""
    strides = shapes.strides(shape)
    start = sum(i * stride for i, stride in zip(resized(tuple(index), axis, 0), strides, strict=True))
    return start + np.arange(shape[axis]) * strides[axis]


def labels_keeping(rank: int, *axes: int) -> list[Hashable]:
    """Axis labels that let a shrink cut any axis but these."""
    return [None if axis in axes or axis - rank in axes else axis for axis in range(rank)]
