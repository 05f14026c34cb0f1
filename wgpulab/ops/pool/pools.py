"""MaxPool, AveragePool and LpPool."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import INT64, Array
from ...core.errors import InputError
from ...numerics.bounds import Expected
from ...program import Tensor, View, array, u32, write
from ..common import boxes, folds, windows
from ..common.boxes import Walk
from ..common.folds import Fold
from ..common.windows import Window
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Alternative, Op
from ..spec.sampling import Example, Sampling
from . import references

# |x|^p keeps its exponent in an i32.
_HIGHEST_P = 2**16


def order(node: Node) -> int:
    if not 1 <= (p := node.attrs["p"]) <= _HIGHEST_P:
        raise InputError(f"p must be from 1 to {_HIGHEST_P:,}, not {p}.", "p")
    return int(p)


def _windows(node: Node) -> tuple[Window, ...]:
    sizes = windows.spatial_shape(node.tensors[0].shape)
    return windows.sliding(node, sizes, windows.per_axis(node, "kernel_shape", len(sizes), 1))


def walk_windows(x: Tensor, laid: Sequence[Window], fold: Fold, counts_padding: bool = False) -> Walk:
    planes, counts = math.prod(x.shape[:2]), [window.count for window in laid]
    return Walk(
        "pool/windows.wgsl",
        x,
        Tensor(x.dtype, (*x.shape[:2], *counts)),
        tuple(min(window.kernel, window.size) for window in laid),
        fold,
        x_shape=(planes, *(window.size for window in laid)),
        y_shape=(planes, *counts),
        has_planes=True,
        uniforms={
            "kernel": array("u32", (window.kernel for window in laid)),
            "strides": array("u32", (window.stride for window in laid)),
            "dilations": array("u32", (window.dilation for window in laid)),
            "before": array("u32", (window.before for window in laid)),
            "padded": array("u32", (min(w.before + w.size + w.after, shapes.MAX_ELEMENTS) for w in laid)),
            "counts_padding": u32(counts_padding),
        },
    )


def _lower_max(node: Node) -> Walk:
    x, column_major = node.tensors[0], node.flag("storage_order")
    walk = walk_windows(x, _windows(node), folds.largest(x.dtype, positions=node.output_count > 1))
    if node.output_count == 1:
        return walk
    sizes, positions = x.shape[2:], Tensor(INT64, walk.y.shape)
    strides = shapes.strides(sizes[::-1])[::-1] if column_major else shapes.strides(sizes)
    numbering = View((math.prod(x.shape[:2]), *sizes), (math.prod(sizes), *strides))
    return replace(walk, bindings={"positions": write(positions, view=numbering)}, more_outputs=[positions])


def _averaged_windows(node: Node) -> tuple[Window, ...]:
    """What hangs over the padding in ceil mode is not counted, but for the one case that ONNX's node suite fixes.

    There, dilated windows on an input without padding take their overhang for padding.
    """
    laid = _windows(node)
    if all(w.dilation == 1 for w in laid) or any(w.before or w.after for w in laid):
        return laid
    return tuple(replace(w, after=w.stride) for w in laid)


def _lower_average(node: Node) -> Walk:
    fold = folds.total(node.dtype, mean=True)
    return walk_windows(node.tensors[0], _averaged_windows(node), fold, node.flag("count_include_pad"))


def _pooled(node: Node, laid: Sequence[Window], pool: Callable[..., Expected], setting: int) -> Sequence[Expected]:
    x = node.inputs[0]
    return references.tiled(x, laid, lambda tile, part: [pool(x[tile], part, setting)])


def _average(node: Node) -> Sequence[Expected]:
    return _pooled(node, _averaged_windows(node), references.average, node.flag("count_include_pad"))


def _without_overhang(node: Node) -> Alternative | None:
    if not node.flag("count_include_pad") or _averaged_windows(node) == _windows(node):
        return None
    (output,) = _pooled(node, _windows(node), references.average, True)
    return Alternative("ONNX Runtime's CPU provider", "never counts a window's overhang", [output.value])


def _max(node: Node) -> Sequence[Expected]:
    x = node.inputs[0]
    strides = shapes.strides(x.shape)
    if node.flag("storage_order"):
        strides = (*strides[:2], *shapes.strides(x.shape[:1:-1])[::-1])

    def expect(tile: slabs.Tile, laid: Sequence[Window]) -> Sequence[Expected]:
        values, offsets = references.largest(x[tile], laid)
        if node.output_count == 1:
            return [Expected(values)]
        steps = (np.arange(side.start, side.stop) * stride for side, stride in zip(tile, strides, strict=True))
        numbers = functools.reduce(np.add.outer, steps)
        return [Expected(values), Expected(np.append(numbers, -1)[offsets].astype(np.int64))]

    return references.tiled(x, _windows(node), expect)


def sample_planes(sampling: Sampling) -> Sequence[Array]:
    """One input, whose every channel is a row of the pattern."""
    sampling.allow_shapes(1, "one")
    (shape,) = sampling.shapes
    return [sampling.make(shape, range(2, len(shape)))]


def batch_and_channels(node: Node) -> Sequence[Sequence[Hashable]]:
    return [["N", "C", *range(2, node.inputs[0].ndim)]]


def feeds_of(laid: Callable[[Node], Sequence[Window]]) -> Callable[[Node, tuple[int, ...]], Mapping[int, Array]]:
    def feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
        taps = [w.cells()[at][references.is_inside(w)[at]] for w, at in zip(laid(node), index[2:], strict=True)]
        strides = shapes.strides(node.inputs[0].shape)
        offsets = map(np.multiply, [*index[:2], *taps], strides)
        return {0: np.ravel(functools.reduce(np.add.outer, offsets))}

    return feeds


def _example(example: Example) -> Mapping[str, Any]:
    sizes = example.shapes[0][2:]
    return {"kernel_shape": [max(min(size, 3), 1) for size in sizes], "strides": [2] * len(sizes)}


_RAGGED = "shape=2x3x6x7 kernel_shape=3,2 strides=2,2 pads=1,0,1,1"
_pool = functools.partial(
    Op,
    kernels=boxes.KERNELS,
    sample=sample_planes,
    example_shape="2x3x7x8",
    example_attrs=_example,
    choices={"auto_pad": lambda version: windows.AUTO_PADS},
    axis_labels=batch_and_channels,
    feeds=feeds_of(_windows),
    is_slow_in_evaluator=True,
)

OPS = [
    _pool(
        "MaxPool",
        lower=_lower_max,
        reference=_max,
        bound="exact",
        nan_rule="A NaN propagates, and Indices points at the first.",
        test_cases=[f"{_RAGGED} outputs=2"],
    ),
    _pool(
        "AveragePool",
        lower=_lower_average,
        reference=_average,
        alternative=_without_overhang,
        bound="chained sum",
        nan_rule="A NaN propagates.",
        test_cases=[_RAGGED],
    ),
    _pool(
        "LpPool",
        lower=lambda node: walk_windows(node.tensors[0], _windows(node), folds.norm(node.dtype, order(node))),
        reference=lambda node: _pooled(node, _windows(node), references.norm, order(node)),
        bound="chained sum",
        nan_rule="A NaN propagates.",
        test_cases=lambda dtype: [f"{_RAGGED} p={2 if dtype.name == 'float16' else 3}"],
    ),
]
