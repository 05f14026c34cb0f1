"""The global pools: reductions of each channel, on the reduce family's kernels wherever it has one."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics.bounds import Expected
from ...program import Tensor
from ..common import boxes, folds
from ..common.steps import COMPOSITE, Recipe, Steps
from ..common.windows import Window
from ..reduce import references as reductions
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from . import references
from .pools import order, sample_planes, walk_windows

_REDUCTIONS = {("GlobalAveragePool", 0): "ReduceMean", ("GlobalMaxPool", 0): "ReduceMax"}
_REDUCTIONS |= {("GlobalLpPool", 1): "ReduceL1", ("GlobalLpPool", 2): "ReduceL2"}


def _rows_and_result(shape: Shape) -> tuple[Shape, Shape]:
    if len(shape) < 2:
        raise InputError(f"X needs batch and channel axes, but has rank {len(shape)}.", "shape")
    return (*shape[:2], math.prod(shape[2:])), (*shape[:2], *[1] * (len(shape) - 2))


def _whole(length: int) -> list[Window]:
    return [Window(length, max(length, 1), stride=1, dilation=1, before=0, after=0, count=1)]


def _lower(node: Node) -> Recipe:
    rows_shape, shape = _rows_and_result(node.tensors[0].shape)
    rows, p = node.tensors[0].reshaped(rows_shape), order(node) if "p" in node.attrs else 0

    def recipe(steps: Steps) -> Sequence[Tensor]:
        if reduction := _REDUCTIONS.get((node.op, p)):
            return [steps.run(reduction, rows, axes=[2]).reshaped(shape)]
        walk = walk_windows(rows, _whole(rows_shape[2]), folds.norm(node.dtype, p))
        return [steps.include(boxes.build(walk, steps.capabilities, steps.naive))[0].reshaped(shape)]

    return recipe


def _reference(node: Node) -> Sequence[Expected]:
    x = node.inputs[0]
    (*_, length), shape = _rows_and_result(x.shape)
    if node.op == "GlobalLpPool":
        whole = [_whole(size)[0] for size in x.shape[2:]]
        return [references.norm(x, whole, order(node))]
    return [(reductions.mean if node.op == "GlobalAveragePool" else reductions.largest)(x.reshape(*shape, length))]


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    (_, channels, length), _ = _rows_and_result(node.inputs[0].shape)
    return {0: (index[0] * channels + index[1]) * length + np.arange(length)}


OPS = [
    Op(
        name,
        COMPOSITE,
        _lower,
        _reference,
        sample_planes,
        bound,
        "A NaN propagates.",
        "2x3x7x8",
        split_axes=slabs.planes,
        feeds=_feeds,
        is_slow_in_evaluator=True,
    )
    for name, bound in {"GlobalAveragePool": "sum", "GlobalMaxPool": "exact", "GlobalLpPool": "chained sum"}.items()
]
