"""Resize and Upsample."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import FLOAT32, Array, DType
from ...core.errors import UnsupportedError
from ...numerics import bounds
from ...numerics.bounds import Expected
from ...numerics.tracing import REFERENCE, Arithmetic
from ...program import Binding, Tensor, array, f32, read, u32
from ..common import boxes, folds
from ..common.boxes import Walk
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from . import blending, filters, scaling
from .filters import Filter
from .scaling import Axis


def _fill(node: Node) -> Array:
    with np.errstate(all="ignore"):
        return blending.converted(np.array(node.attrs.get("extrapolation_value", 0.0)), node.dtype)


def _merged(axes: Sequence[Axis], kind: Filter) -> tuple[list[Axis], tuple[int, ...]]:
    """The axes with each run of unchanged ones as one, and the places of the others among them."""
    merged, resized = list[Axis](), list[int]()
    for changes, run in itertools.groupby(axes, kind.changes):
        for axis in run if changes else [Axis.kept(math.prod(each.old for each in run))]:
            resized += [len(merged)] if changes else []
            merged.append(axis)
    if not resized:
        return [*merged, Axis.kept(1)], (len(merged),)
    return merged, tuple(resized)


def _fixed_point(tables: Sequence[Array]) -> list[Array]:
    """Weights whose rows keep their exact sums, so that a constant image stays constant."""
    gain = math.prod(float(np.abs(table).sum(-1).max(initial=1)) for table in tables)
    if gain >= 2 ** (63 - folds.FRACTION_BITS):
        raise UnsupportedError(f"This filter amplifies {gain:.0f} times, too much for integers.", "cubic_coeff_a")
    one = 2**folds.FRACTION_BITS
    fixed = [np.rint(table * one).astype(np.int64) for table in tables]
    for table in fixed:
        sums = table.sum(-1)
        table[np.arange(len(table)), table.argmax(-1)] += (sums + one // 2) // one * one - sums
    return fixed


def _tables(kind: Filter, axes: Sequence[Axis], strides: Sequence[int], dtype: DType) -> dict[str, Binding]:
    cells, weights = [], []
    for axis, stride in zip(axes, strides, strict=True):
        if kind.mode == "nearest":
            offsets = kind.nearest(axis)[:, None] * stride
        else:
            taps = kind.taps(axis)
            offsets = np.where(taps.used, taps.pixels * stride, blending.SKIPPED)
            weights.append(taps.weights)
        cells.append(np.where(kind.outside(axis)[:, None], blending.FILLED, offsets))

    def joined(parts: Sequence[Array], numpy: Any) -> Binding:
        return read(Tensor.holding(np.concatenate([part.reshape(-1) for part in parts]).astype(numpy)))

    if not weights:
        return {"cells": joined(cells, np.uint32)}
    weights = weights if dtype.is_float else _fixed_point(weights)
    return {"cells": joined(cells, np.uint32), "weights": joined(weights, blending.weight_dtype(dtype).numpy)}


def _lower(node: Node) -> Walk:
    x, axes, kind = node.tensors[0], scaling.axes_of(node), Filter.of(node)
    y = Tensor(x.dtype, tuple(axis.new for axis in axes))
    if not any(map(kind.changes, axes)):
        kind = replace(kind, mode="nearest")
    view, resized = _merged(axes, kind)
    x_shape = tuple(axis.old for axis in view)
    moved, strides = [view[at] for at in resized], [shapes.strides(x_shape)[at] for at in resized]
    widths, blends = tuple(map(kind.width, moved)), kind.mode != "nearest"
    starts = [0, *itertools.accumulate(axis.new * width for axis, width in zip(moved, widths, strict=True))]
    shapes.check_size((starts[-1],), 16)
    walk = Walk(
        "resample/resize.wgsl",
        x,
        y,
        widths,
        folds.blend(x.dtype, truncates=False) if blends else folds.pick(x.dtype),
        x_shape,
        tuple(axis.new for axis in view),
        _tables(kind, moved, strides, x.dtype),
        {"taps": array("u32", widths), "tables": array("u32", starts[:-1])},
        {
            "view_rank": len(view),
            "resized": resized,
            "taps": 0 if kind.antialias else widths[0],
            "weight_type": blending.weight_dtype(x.dtype).value_type if blends else None,
        },
        has_planes=0 not in resized,
        weighted=blends,
        gaps=blends or kind.crops,
        fill=_fill(node) if kind.crops else None,
    )
    return replace(walk, textbook=_textbook(walk, kind, moved, strides))


def _textbook(walk: Walk, kind: Filter, moved: Sequence[Axis], strides: Sequence[int]) -> Walk:
    in_floats = {
        "taps": array("u32", walk.sides),
        "steps": array("u32", strides),
        "origins": array("f32", (_single(axis.origin) for axis in moved)),
        "slopes": array("f32", (_single(axis.slope) for axis in moved)),
        "lasts": array("f32", (axis.old - 1 for axis in moved)),
        "squeezes": array("f32", (float(kind.squeeze(axis)) for axis in moved)),
        "a": f32(kind.cubic_a),
        "excludes_outside": u32(kind.excludes_outside),
    }
    options = {**walk.options, "mode": kind.mode, "rounding": kind.rounding}
    return replace(walk, template="resample/resize_naive.wgsl", bindings={}, uniforms=in_floats, options=options)


def _single(number: Fraction) -> float:
    return float(np.clip(float(number), *FLOAT32.limits))


def _reference(node: Node) -> Sequence[Expected]:
    axes, kind = scaling.axes_of(node), Filter.of(node)
    shape, elements = tuple(axis.new for axis in axes), math.prod(max(axis.old, axis.new) for axis in axes)
    changed = [at for at, axis in enumerate(axes) if kind.changes(axis)]
    overlap = math.prod(min(kind.width(axes[at]), axes[at].old) for at in changed)
    return slabs.tiled(lambda tile: [_expect(node, kind, axes, changed, tile)], shape, elements, shared=overlap)


def _expect(node: Node, kind: Filter, axes: Sequence[Axis], changed: Sequence[int], tile: slabs.Tile) -> Expected:
    parts = list(map(Axis.part, axes, tile))
    outside = functools.reduce(np.logical_or.outer, map(kind.outside, parts), np.zeros((), bool))

    def cropped(pixels: Mapping[int, Array]) -> tuple[Array, dict[int, Array]]:
        """What the tile reads of x, and these pixels of each changed axis as indices into that."""
        sides = list(tile)
        for at, each in pixels.items():
            sides[at] = slice(each.min(), each.max() + 1) if each.size else slice(0, 0)
        return np.asarray(node.inputs[0][tuple(sides)]), {at: each - sides[at].start for at, each in pixels.items()}

    if kind.mode == "nearest" or not changed:
        x, nearest = cropped({at: kind.nearest(parts[at]) for at in changed})
        for at in changed:
            x = np.take(x, nearest[at], at)
        return Expected(np.where(outside, _fill(node), x), has_freedoms=False)

    def precise(margin: int, arithmetic: Arithmetic = REFERENCE) -> tuple[Array, dict[int, blending.Taps]]:
        taps = {at: kind.taps(parts[at], margin) for at in changed}
        x, pixels = cropped({at: each.pixels for at, each in taps.items()})
        return blending.precise(x, arithmetic), {at: replace(each, pixels=pixels[at]) for at, each in taps.items()}

    def gathered(values: Array, at: int, taps: blending.Taps) -> Array:
        return np.moveaxis(values, at, -1)[..., taps.pixels]

    def reach(at: int) -> Array:
        indices = np.arange(tile[at].start, tile[at].stop)[:, None]
        return np.asarray(1 + abs(float(axes[at].origin)) + abs(float(axes[at].slope)) * indices)

    def slack() -> Array:
        roundoff = bounds.unit_roundoff(node.dtype) if node.dtype.is_float else 2.0**-folds.FRACTION_BITS
        values, wider = precise(margin=1)
        errors = np.zeros_like(values)
        for at, taps in wider.items():
            near, drift = gathered(values, at, taps), blending.COORDINATE_ROUNDINGS * roundoff * reach(at)
            errors = np.moveaxis(taps.blend_errors(near, gathered(errors, at, taps), drift, roundoff), -1, at)
            values = np.moveaxis(taps.blend(near), -1, at)
        return np.where(outside, 0, errors)

    def formula(arithmetic: Arithmetic) -> Any:
        blended, own = precise(blending.margin_for(arithmetic), arithmetic)
        for at, taps in own.items():
            blended = np.moveaxis(taps.blend_near(gathered(blended, at, taps), reach(at)), -1, at)
        return np.where(outside, blending.precise(_fill(node)), blended)

    return blending.expected(formula, node.dtype, slack)


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    kind, offsets = Filter.of(node), np.zeros(1, np.int64)
    for axis, at in zip(scaling.axes_of(node), index, strict=True):
        if kind.mode == "nearest":
            pixels = kind.nearest(axis)[at : at + 1]
        else:
            taps = kind.taps(axis)
            pixels = np.unique(taps.pixels[at][taps.used[at]])
        offsets = np.add.outer(offsets * axis.old, pixels[:0] if kind.outside(axis)[at] else pixels).reshape(-1)
    return {0: offsets}


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    return [sampling.make(sampling.shapes[0])]


def _example(example: Example) -> Mapping[str, Any]:
    rank = len(example.shapes[0])
    required: dict[str, Any] = {"roi": [], "scales": []} if example.version == 11 else {}
    if {"sizes", "axes"} & set(example.given):
        return required
    return required | {"scales": [1] * (rank - 2) + [2] * min(rank, 2)}


def _test_cases(dtype: DType) -> list[str]:
    return ["mode=cubic scales=1,1,0.75,2" if dtype.is_float else "mode=linear"]


OPS = [
    Op(
        name,
        boxes.KERNELS,
        _lower,
        _reference,
        _sample,
        "interpolation",
        "A NaN reaches the outputs that give its pixel a weight other than 0.",
        "1x2x4x5",
        _example,
        {
            "mode": filters.modes,
            "nearest_mode": lambda version: filters.ROUNDINGS,
            "coordinate_transformation_mode": scaling.transformations,
            "keep_aspect_ratio_policy": lambda version: scaling.POLICIES,
        },
        feeds=_feeds,
        host_inputs={"roi": "FLOATS", "scales": "FLOATS", "sizes": "INTS"},
        is_slow_in_evaluator=True,
        test_cases=_test_cases if name == "Resize" else [""],
    )
    for name in ("Resize", "Upsample")
]
