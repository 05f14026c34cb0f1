"""A tensor seen as rows along one axis, for the families that scan, sort and transform rows."""

import math
from collections.abc import Sequence

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.shapes import Shape
from ...program import Tensor
from ..spec import slabs
from ..spec.node import Node
from ..spec.sampling import Sampling


def axis_of(node: Node) -> int:
    return shapes.normalize_axis(node.attrs["axis"], len(node.tensors[0].shape))


def split_axes(node: Node) -> list[slabs.SplitAxis]:
    return slabs.across(node, [axis_of(node)])


def sample_along_axis(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    (shape,) = sampling.shapes
    return [sampling.make(shape, [shapes.normalize_axis(sampling.attrs["axis"], len(shape))])]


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
