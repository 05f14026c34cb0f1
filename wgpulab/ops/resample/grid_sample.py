"""GridSample."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import FLOAT32, UINT32, Array, DType
from ...core.errors import InputError, UnsupportedError
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Tensor, View, array, read, u32, write
from ..common import boxes, folds, windows
from ..common.boxes import Walk
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import per_thread
from . import blending
from .blending import Taps

_PADDINGS = ("zeros", "border", "reflection")
_LONGEST_AXIS = 2**29  # twice a mirrored axis must fit an i32


def _tap_counts(version: int) -> dict[str, int]:
    prefix = "bi" if version < 20 else ""
    return {f"{prefix}linear": 2, "nearest": 1, f"{prefix}cubic": 4}


@dataclass(frozen=True)
class _Sampler:
    taps: int
    padding: str
    aligned: bool

    @classmethod
    def of(cls, node: Node) -> "_Sampler":
        counts = _tap_counts(node.version)
        return cls(
            counts[node.choice("mode", counts)], node.choice("padding_mode", _PADDINGS), node.flag("align_corners")
        )

    def coordinates(self, grid: Array, size: int) -> Array:
        """Turn the grid into pixels, rounding each step as ONNX's runtimes do. A place that does not exist is NaN."""
        shifted = grid + 1
        at = shifted * ((size - 1) / 2) if self.aligned else shifted * (size / 2) - 0.5
        if self.padding == "reflection":
            return np.asarray(np.fmod(at, self._period(size)))
        if self.padding == "border":
            margin = 0 if self.aligned else 0.5
            return np.where(at < -margin, 0, np.where(at > size - 1 + margin, size - 1, at))
        return np.asarray(np.clip(at, -4, size + 4))

    def _period(self, size: int) -> int:
        return 2 * (max(size - 1, 1) if self.aligned else size)

    def taps_at(self, at: Array, size: int, margin: int = 0) -> Taps:
        """Give the taps around these coordinates, with `margin` more of weight zero on each side."""
        at, half = bits.widen(np.where(np.isnan(at), 0, at))[..., None], self.taps // 2 + margin
        steps = np.arange(1 - half, 1 + half)
        places = np.rint(at) if self.taps == 1 else np.floor(at) + steps
        distance, pixels = np.abs(places - at), places.astype(np.int64)
        to_one, to_two = (np.abs(places - at - np.sign(places - at) * whole) for whole in (1, 2))
        to_one, to_two = (
            np.where(distance == 0, -1, np.copysign(to_one, distance - 1)),
            np.copysign(to_two, distance - 2),
        )
        weights = blending.cubic(distance, to_one, to_two, -0.75) if self.taps == 4 else np.maximum(-to_one, 0)
        used = (pixels >= 0) & (pixels < size) | (self.padding != "zeros")
        if self.taps > 1:
            used &= (-self.taps // 2 < steps) & (steps <= self.taps // 2)
        if self.padding == "reflection":
            pixels %= self._period(size)
            pixels = np.minimum(pixels, self._period(size) - pixels - (not self.aligned))
        return Taps(np.clip(pixels, 0, size - 1), weights, used, 2.0)


def _output_shape(node: Node) -> shapes.Shape:
    x, grid = node.tensors
    sizes = windows.spatial_shape(x.shape)
    if len(grid.shape) != len(x.shape) or (grid.shape[0], grid.shape[-1]) != (x.shape[0], len(sizes)):
        wanted = ", ".join(map(str, (x.shape[0], *["any"] * len(sizes), len(sizes))))
        raise InputError(f"For X of shape {x.shape}, grid must have shape ({wanted}), not {grid.shape}.", "shape")
    shape = (*x.shape[:2], *grid.shape[1:-1])
    if 0 in sizes and 0 not in shape:
        raise InputError(f"X of shape {x.shape} has no pixels to sample.", "shape")
    if max(sizes) > _LONGEST_AXIS:
        raise UnsupportedError(f"GridSample takes axes of up to {_LONGEST_AXIS:,} pixels.", "shape")
    return shape


def _undefined(dtype: DType) -> Array:
    return np.array(np.nan if dtype.is_float else 0, dtype.numpy)


def _lower(node: Node) -> Walk:
    walk = _walk(node, blending.weight_dtype(node.dtype))
    return replace(walk, textbook=_walk(node, FLOAT32))


def _walk(node: Node, weight_dtype: DType) -> Walk:
    (x, grid), sampler, y = node.tensors, _Sampler.of(node), Tensor(node.dtype, _output_shape(node))
    sizes, blends = x.shape[2:], sampler.taps > 1
    tables = {"cells": Tensor(UINT32, (grid.size * sampler.taps,))}
    if blends:
        tables["weights"] = Tensor(weight_dtype, tables["cells"].shape)
    layout: dict[str, Any] = {"taps": sampler.taps, "weight_type": weight_dtype.value_type if blends else None}
    listing = per_thread(
        "resample/grid_taps.wgsl",
        grid.size if y.size else 0,
        {"grid": read(grid, view=View.contiguous((grid.size,))), **{name: write(t) for name, t in tables.items()}},
        {"sizes": array("u32", sizes), "steps": array("u32", shapes.strides(sizes))},
        grid.dtype,
        padding=sampler.padding,
        aligned=sampler.aligned,
        **layout,
    )
    return Walk(
        "resample/grid_boxes.wgsl",
        x,
        y,
        (sampler.taps,) * len(sizes),
        folds.blend(x.dtype, truncates=True) if blends else folds.pick(x.dtype),
        y_shape=(*y.shape[:2], math.prod(y.shape[2:])),
        bindings={name: read(table) for name, table in tables.items()},
        uniforms={"plane": u32(math.prod(sizes))},
        options=layout,
        weighted=blends,
        gaps=True,
        fill=_undefined(x.dtype),
        preparation=[listing],
    )


def _neighbourhoods(x: Array, taps: Sequence[Taps]) -> Array:
    """[channels, batch, points, a tap for each axis...], from taps of shape [batch, points, taps]."""
    rank = len(taps)
    images = np.arange(len(x)).reshape(-1, *[1] * (rank + 1))
    pixels = [np.expand_dims(t.pixels, [2 + a for a in range(rank) if a != axis]) for axis, t in enumerate(taps)]
    return np.asarray(np.moveaxis(np.moveaxis(x, 1, -1)[(images, *pixels)], -1, 0))


def _last_first(taps: Sequence[Taps]) -> list[tuple[int, Taps]]:
    """Each axis's taps, shaped to fold the last axis that a neighbourhood has left."""

    def spread(axis: int, table: Array) -> Array:
        return np.expand_dims(table, list(range(2, 2 + axis)))

    return [(a, replace(t, weights=spread(a, t.weights), used=spread(a, t.used))) for a, t in enumerate(taps)][::-1]


def _reference(node: Node) -> Sequence[Expected]:
    (x, grid), sampler, shape = node.inputs, _Sampler.of(node), _output_shape(node)
    if 0 in shape:
        return [Expected(np.zeros(shape, x.dtype))]

    def compute(tile: slabs.Tile) -> Sequence[Expected]:
        return [_expect(node, sampler, x[tile[:2]], grid[tile[0], *tile[2:]])]

    taps = math.prod(shape) * max(sampler.taps, 2) ** grid.shape[-1]
    return slabs.tiled(compute, shape, taps, (0, *range(2, len(shape)), 1))


def _expect(node: Node, sampler: _Sampler, x: Array, grid: Array) -> Expected:
    shape = (*x.shape[:2], *grid.shape[1:-1])
    sizes, working = x.shape[2:], node.tensors[1].dtype.arithmetic
    grid = np.moveaxis(grid.astype(working.numpy).reshape(len(x), -1, len(sizes)), -1, 0)[::-1]
    places = list(map(sampler.coordinates, grid, sizes))
    undefined = np.isnan(places).any(0)

    def laid_out(values: Array, filler: Array | float) -> Array:
        return np.moveaxis(np.where(undefined, filler, values), 0, 1).reshape(shape)

    def slack() -> Array:
        roundoff = max(map(bounds.unit_roundoff, (working, node.dtype if node.dtype.is_float else FLOAT32)))
        wider = [sampler.taps_at(at, size, margin=1) for at, size in zip(places, sizes, strict=True)]
        values = blending.precise(_neighbourhoods(x, wider))
        errors = np.zeros_like(values)
        for axis, each in _last_first(wider):
            # Far outside, the coordinate as rounded is the one that counts, or anything would pass.
            drift = blending.COORDINATE_ROUNDINGS * roundoff * sizes[axis]
            values, errors = each.blend(values), each.blend_errors(values, errors, drift, roundoff)
        return laid_out(errors, 0)

    def formula(arithmetic: Arithmetic) -> Any:
        margin = blending.margin_for(arithmetic)
        taps = [sampler.taps_at(at, size, margin) for at, size in zip(places, sizes, strict=True)]
        values = blending.precise(_neighbourhoods(x, taps), arithmetic)
        for axis, each in _last_first(taps):
            values = each.blend_near(values, sizes[axis] / 2)
        return laid_out(values, np.nan)

    if sampler.taps > 1:
        return blending.expected(formula, node.dtype, slack, truncates=True)
    picked = _neighbourhoods(x, nearest := list(map(sampler.taps_at, places, sizes)))
    for _, each in _last_first(nearest):
        picked = np.where(each.used, picked, np.zeros((), x.dtype))[..., 0]
    return Expected(laid_out(picked, _undefined(node.dtype)), has_freedoms=False)


def _sample(sampling: Sampling) -> Sequence[Array]:
    """The pattern fills X. The grid reaches past the image, and every third coordinate is a multiple of 1/4."""
    sampling.allow_shapes(2, "X's, and optionally the grid's")
    shape = sampling.shapes[0]
    sizes = windows.spatial_shape(shape)
    grid_shape = sampling.shape(1, (shape[0], *sizes, len(sizes)))
    shapes.check_size(grid_shape, 8)
    sampling.check_size(grid_shape)
    x, grid = sampling.make(shape), sampling.rng.uniform(-1.3, 1.3, grid_shape)
    grid.reshape(-1)[::3] = np.rint(grid.reshape(-1)[::3] * 4) / 4
    # A float32 grid lets float64 pixels be picked on adapters without float64.
    return [x, bits.round_to(grid, sampling.dtype if sampling.dtype.is_float and sampling.dtype.bits < 64 else FLOAT32)]


_CHOICES: dict[str, Callable[[int], Sequence[str]]] = {
    "mode": lambda version: list(_tap_counts(version)),
    "padding_mode": lambda version: _PADDINGS,
}


OPS = [
    Op(
        "GridSample",
        boxes.KERNELS,
        _lower,
        _reference,
        _sample,
        "interpolation",
        "A NaN pixel reaches every output that has it as a tap. A NaN coordinate gives NaN, or 0 for integers.",
        "2x2x4x5",
        choices=_CHOICES,
        axis_labels=lambda node: [
            ["N", "C", *[None] * (x.ndim - 2)] if at == 0 else ["N", *range(x.ndim - 2), None]
            for at, x in enumerate(node.inputs)
        ],
        is_slow_in_evaluator=True,
        # Interpolating integers is slow to compile, and Resize covers it in every dtype.
        test_cases=lambda dtype: ["" if dtype.is_float or dtype.name in ("int32", "uint8") else "mode=nearest"],
    )
]
