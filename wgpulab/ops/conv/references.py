"""Convolution on the CPU."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...core.dtypes import Array
from ...numerics.bounds import Expected
from ..common.windows import Window
from ..spec import slabs
from .geometry import Geometry


def tiled(
    geometry: Geometry,
    x: Array,
    expect: Callable[[Geometry, Array, slabs.Tile], Expected],
    part: Callable[[Window, slice], tuple[Window, slice]] = Window.part,
    shared: int = 0,
) -> Sequence[Expected]:
    """`expect` gets each tile of the output as a convolution of its own: the geometry, and the pixels that it reads."""

    def compute(tile: slabs.Tile) -> Sequence[Expected]:
        windows, pixels = zip(*map(part, geometry.windows, tile[2:]), strict=True)
        cropped = x[tile[0], :, *pixels]
        return [expect(replace(geometry, images=len(cropped), windows=windows), cropped, tile)]

    shape, channels = geometry.y_shape, x.shape[1]
    terms = channels * geometry.kernel_size
    elements = max(x.size, math.prod((shape[0], *shape[2:], max(terms, shape[1]))))
    overlap = channels * math.prod(min(window.span, window.size) for window in geometry.windows)
    shared = max(shared, overlap, terms * geometry.outputs)
    return slabs.tiled(compute, shape, elements, (0, *range(2, len(shape))), shared)


def patches(geometry: Geometry, image: Array) -> Array:
    """Unfold one image into [channel, taps..., pixels...]. The padding holds zeros."""
    rank = len(geometry.windows)
    bordered, indices = np.pad(image, [(0, 0)] + [(0, 1)] * rank), []
    for axis, window in enumerate(geometry.windows):
        at, shape = window.cells().T, [1] * (2 * rank)
        shape[axis], shape[rank + axis] = at.shape
        indices.append(np.where((at >= 0) & (at < window.size), at, window.size).reshape(shape))
    patches: Array = bordered[np.arange(len(image)).reshape(len(image), *[1] * 2 * rank), *indices]
    return patches


def weigh(geometry: Geometry, w: Array, columns: Array) -> Array:
    """One image's output, from its patches."""
    groups, terms = geometry.groups, geometry.terms
    pixels = math.prod(geometry.y_shape[2:])
    sums = w.reshape(groups, geometry.outputs, terms) @ columns.reshape(groups, terms, pixels)
    return sums.reshape(geometry.y_shape[1:])


def with_bias(y: Array, bias: Array | None) -> Array:
    return y if bias is None else y + per_channel(bias, y.ndim - 1)


def per_channel(values: Array, rank: int) -> Array:
    """Shaped to broadcast along the first of `rank` axes."""
    return values.reshape(values.size, *[1] * (rank - 1))


def convolve(geometry: Geometry, x: Array, w: Array, bias: Array | None = None) -> Array:
    y = np.zeros_like(x, shape=geometry.y_shape, order="C")
    for index, image in enumerate(x):
        y[index] = weigh(geometry, w, patches(geometry, image))
    return with_bias(y, bias)
