"""MaxRoiPool."""

import itertools
from collections.abc import Sequence

import numpy as np

from ...core.dtypes import FLOAT64, Array
from ...core.errors import InputError
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Tensor, atomic, f32, read
from ..common import boxes, folds, indices
from ..common.boxes import Walk
from ..pool.references import ranks
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from . import regions

_MOST_BINS = 2**15  # the shader multiplies two numbers of bins in a u32


def _lower(node: Node) -> Walk:
    regions.check_shapes(node, 5)
    (x, rois), bins = node.tensors, node.attrs["pooled_shape"]
    if len(bins) != 2 or not all(1 <= count <= _MOST_BINS for count in bins):
        raise InputError(f"pooled_shape is {list(bins)}; it needs two sizes from 1 to {_MOST_BINS:,}.", "pooled_shape")
    y = Tensor(x.dtype, (rois.shape[0], x.shape[1], *bins))
    faults = {"bad_index": regions.bad_image("rois", rois, x.shape[0]), "bad_corner": regions.bad_corner(rois)}
    return Walk(
        "resample/roi_pool.wgsl",
        x,
        y,
        x.shape[2:],
        folds.largest(x.dtype),
        x.shape,
        y.shape,
        {"rois": read(rois), **{name: atomic(each.flag) for name, each in faults.items()}},
        {"scale": f32(node.attrs["spatial_scale"])},
        {"farthest": regions.FARTHEST},
        fill=np.zeros((), x.dtype.numpy),
        sides_depend_on_data=True,
        faults=list(faults.values()),
    )


def _bins(start: int, last: int, count: int) -> list[slice]:
    extent = max(last - start + 1, 1)
    return [
        slice(max(start + i * extent // count, 0), max(start - -(i + 1) * extent // count, 0)) for i in range(count)
    ]


def _reference(node: Node) -> Sequence[Expected]:
    (x, rois), bins = node.inputs, node.attrs["pooled_shape"]
    if node.dtype == FLOAT64:
        rois = bits.from_bits(bits.bits_of(rois) >> 29 << 29, FLOAT64)  # towards zero, to a float32's digits
    rois, is_image = rois.astype(np.float32), np.arange(5) == 0
    scaled = (rois * np.float32(node.attrs["spatial_scale"])).astype(np.float64)
    indices.raise_at_first(
        regions.bad_image("rois", node.tensors[1], len(x)), is_image & ~((rois > -1) & (rois < len(x)))
    )
    indices.raise_at_first(regions.bad_corner(node.tensors[1]), ~is_image & ~(np.abs(scaled) <= regions.FARTHEST))
    corners = np.trunc(scaled + np.copysign(0.5, scaled))[:, 1:].astype(np.int64).tolist()
    y, channels = np.zeros((len(rois), x.shape[1], *bins), x.dtype), np.arange(x.shape[1])
    for region, (left, top, right, bottom) in enumerate(corners):
        spans = enumerate(_bins(top, bottom, bins[0])), enumerate(_bins(left, right, bins[1]))
        for (row, rows), (column, columns) in itertools.product(*spans):
            if (cells := x[int(rois[region, 0]), :, rows, columns]).size:
                cells = cells.reshape(len(channels), -1)
                y[region, :, row, column] = cells[channels, ranks(cells).argmax(-1)]
    return [Expected(y)]


def _sample(sampling: Sampling) -> Sequence[Array]:
    x, corners, images = regions.sample(sampling, 5)
    return [x, np.concatenate([images[:, None].astype(x.dtype), corners], 1)]


OPS = [
    Op(
        "MaxRoiPool",
        boxes.KERNELS,
        _lower,
        _reference,
        _sample,
        "exact",
        "A NaN pixel propagates. A NaN in rois is an error.",
        "2x2x6x7",
        lambda example: {"pooled_shape": [2, 3]},
        axis_labels=lambda node: [[None, "C", "H", "W"], ["regions", None]],
        is_slow_in_evaluator=True,
    )
]
