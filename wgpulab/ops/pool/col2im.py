"""Col2Im: sums overlapping blocks back into an image."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...program import Tensor, array, read, u32
from ..common import boxes, folds, windows
from ..common.boxes import Walk
from ..common.windows import Window
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from .references import is_inside


def _geometry(node: Node) -> tuple[tuple[Window, ...], Shape]:
    """The blocks as windows on the image, and the output's shape."""
    x, rank = node.tensors[0], len(node.attrs["image_shape"])
    if len(x.shape) != 3:
        raise InputError(f"The input must be [batch, channels x block, blocks], but has shape {x.shape}.", "shape")
    if not rank:
        raise InputError("image_shape is empty; it needs a size for each spatial axis.", "image_shape")
    image, block = (windows.per_axis(node, name, rank, 1) for name in ("image_shape", "block_shape"))
    laid = windows.sliding(node, image, block)
    if x.shape[1] % math.prod(block):
        raise InputError(
            f"Axis 1 has size {x.shape[1]}, which is no multiple of a block's {math.prod(block)}.", "shape"
        )
    if x.shape[2] != (count := math.prod(window.count for window in laid)):
        raise InputError(f"Axis 2 has size {x.shape[2]}, but {count:,} blocks fit an image of {image}.", "shape")
    return laid, (x.shape[0], x.shape[1] // math.prod(block), *image)


def _covers(window: Window, tap_stride: int, block_stride: int) -> tuple[Array, int]:
    """Give each pixel of an axis its first term's offset and its number of terms, and give the step between terms."""
    block, tap = np.nonzero(is_inside(window))
    pixels = window.cells()[block, tap]
    first = np.full(window.size, shapes.MAX_ELEMENTS)
    np.minimum.at(first, pixels, tap * tap_stride + block * block_stride)
    # A later tap meets the same pixel in an earlier block.
    step = (window.stride * tap_stride - window.dilation * block_stride) // math.gcd(window.stride, window.dilation)
    return np.stack([first, np.bincount(pixels, minlength=window.size)], -1), step % 2**32


def _lower(node: Node) -> Walk:
    x, (laid, shape) = node.tensors[0], _geometry(node)
    y, rank = Tensor(x.dtype, shape), len(laid)
    plane = [*(window.kernel for window in laid), *(window.count for window in laid)]
    strides = shapes.strides(plane)
    tables, steps = zip(*map(_covers, laid, strides[:rank], strides[rank:]), strict=True)
    return Walk(
        "pool/columns.wgsl",
        x,
        y,
        tuple(int(table[:, 1].max()) for table in tables),
        folds.total(x.dtype),
        y_shape=(math.prod(shape[:2]), *shape[2:]),
        bindings={"covers": read(Tensor.holding(np.concatenate(tables).astype(np.uint32)))},
        uniforms={
            "plane": u32(math.prod(plane)),
            "first_rows": array("u32", (sum(shape[2 : 2 + axis]) for axis in range(rank))),
            "steps": array("u32", steps),
        },
    )


def _pixels(laid: Sequence[Window]) -> Array:
    """Give the flat pixel that each tap of each block lands on, in the input's order. Padding is negative."""
    strides = shapes.strides([window.size for window in laid])
    along = [np.where(is_inside(w), w.cells() * stride, -(2**40)) for w, stride in zip(laid, strides, strict=True)]
    pixels = functools.reduce(np.add.outer, along)
    return np.asarray(pixels.transpose(*range(1, pixels.ndim, 2), *range(0, pixels.ndim, 2)).reshape(-1))


def _reference(node: Node) -> Sequence[Expected]:
    laid, shape = _geometry(node)
    pixels = _pixels(laid)
    blocks = node.inputs[0].reshape(*shape[:2], len(pixels))

    def summed(terms: Array) -> Array:
        planes = math.prod(terms.shape[:2])
        image = np.zeros_like(terms, shape=(math.prod(shape[2:]), planes), order="C")
        np.add.at(image, pixels[pixels >= 0], terms.reshape(planes, len(pixels)).T[pixels >= 0])
        return image.T.copy().reshape(*terms.shape[:2], *shape[2:])

    def expect(x: Array) -> Expected:
        def slack(precise: Array) -> Array:
            roundings = bounds.chained_roundings(summed(np.ones(x.shape)))
            return np.asarray(roundings * bounds.unit_roundoff(node.dtype) * summed(np.abs(bits.widen(x))))

        if not node.dtype.is_float:
            return Expected(summed(x))
        return bounds.of_formula(lambda arithmetic: summed(arithmetic.load(x)), node.dtype, slack)

    return slabs.tiled(lambda tile: [expect(blocks[tile])], shape[:2], max(blocks.size, math.prod(shape)))


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    laid, shape = _geometry(node)
    pixels = _pixels(laid)
    plane, pixel = divmod(int(np.ravel_multi_index(index, shape)), math.prod(shape[2:]))
    return {0: plane * len(pixels) + np.flatnonzero(pixels == pixel)}


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    return [sampling.make(sampling.shapes[0])]


def _example(example: Example) -> Mapping[str, Any]:
    """Blocks of up to 2 x 2, one pixel apart, in as square a grid as their number allows."""
    *_, taps, count = (1, 1, *example.shapes[0])
    block = [2 if taps % 4 == 0 else 1, 2 if taps % 2 == 0 else 1]
    rows = max((each for each in range(1, math.isqrt(count) + 1) if count % each == 0), default=1)
    return {"block_shape": block, "image_shape": [rows + block[0] - 1, count // rows + block[1] - 1]}


OPS = [
    Op(
        "Col2Im",
        boxes.KERNELS,
        _lower,
        _reference,
        _sample,
        "chained sum",
        "A NaN propagates.",
        "2x8x12",
        _example,
        axis_labels=lambda node: [["N", None, None]],
        feeds=_feeds,
        host_inputs={"image_shape": "INTS", "block_shape": "INTS"},
        is_slow_in_evaluator=True,
    )
]
