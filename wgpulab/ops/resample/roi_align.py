"""RoiAlign."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...numerics import bits, bounds
from ...numerics.arithmetics import RMS_SHARE
from ...numerics.bounds import Expected
from ...numerics.tracing import arithmetic_of
from ...program import Tensor, atomic, f32, read, u32
from ..common import boxes, folds, indices
from ..common.boxes import Walk
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from . import blending, regions
from .blending import Taps

_MODES = ("avg", "max")
_SHIFTS = {"half_pixel": 0.5, "output_half_pixel": 0.0}
_HIGHEST_RATIO = 2**12


@dataclass(frozen=True)
class _Settings:
    bins: tuple[int, int]
    ratio: int  # samples along each side of a bin, or 0 for one to a pixel
    shift: float
    averages: bool

    @classmethod
    def of(cls, node: Node) -> "_Settings":
        for name in ("output_height", "output_width"):
            if node.attrs[name] < 1:
                raise InputError(f"{name} must be 1 or more, not {node.attrs[name]}.", name)
        if not 0 <= (ratio := node.attrs["sampling_ratio"]) <= _HIGHEST_RATIO:
            raise InputError(f"sampling_ratio must be from 0 to {_HIGHEST_RATIO:,}, not {ratio}.", "sampling_ratio")
        name = "coordinate_transformation_mode"
        shift = _SHIFTS[node.choice(name, _SHIFTS)] if name in node.attrs else 0.0
        bins = node.attrs["output_height"], node.attrs["output_width"]
        return cls(bins, ratio, shift, node.choice("mode", _MODES) == "avg")


def _lower(node: Node) -> Walk:
    regions.check_shapes(node, 4)
    (x, rois, images), settings = node.tensors, _Settings.of(node)
    if images.shape != rois.shape[:1]:
        raise InputError(f"batch_indices must have shape {rois.shape[:1]}, not {images.shape}.", "shape")
    y = Tensor(x.dtype, (rois.shape[0], x.shape[1], *settings.bins))
    faults = {
        "bad_index": regions.bad_image("batch_indices", images, x.shape[0]),
        "bad_corner": regions.bad_corner(rois),
    }
    return Walk(
        "resample/roi_align.wgsl",
        x,
        y,
        # Adaptive samples are over half a pixel apart, and only those on the image are visited.
        tuple(2 * (settings.ratio or 2 * size + 8) for size in x.shape[2:]),
        folds.total(x.dtype, mean=True) if settings.averages else folds.largest_weighted(x.dtype),
        x.shape,
        y.shape,
        {"rois": read(rois), "indices": read(images), **{name: atomic(each.flag) for name, each in faults.items()}},
        {"scale": f32(node.attrs["spatial_scale"]), "shift": f32(settings.shift), "ratio": u32(settings.ratio)},
        {"farthest": regions.FARTHEST},
        weighted=True,
        sides_depend_on_data=not settings.ratio,
        faults=list(faults.values()),
    )


def _samples(settings: _Settings, start: Array, end: Array, bins: int) -> Array:
    """[bins, samples] coordinates, with each step rounded to the corners' type as ONNX's runtimes do."""
    real = start.dtype.type
    side = (end - start if settings.shift else max(end - start, real(1))) / real(bins)
    count = settings.ratio or max(int(np.ceil(side)), 0)
    origins = start + np.arange(bins, dtype=real) * side
    return np.asarray(origins[:, None] + (np.arange(count, dtype=real) + real(0.5)) * (side / real(max(count, 1))))


def _taps(samples: Array, size: int, margin: int) -> Taps:
    """[bins, samples, taps], with `margin` more taps on each side whose weights are zero."""
    inside = (samples >= -1) & (samples <= size)
    # Samples that miss the image in every bin only count towards the divisor.
    order = np.argsort(~inside, -1, kind="stable")[:, : inside.sum(-1).max() + 1]
    samples, inside = (np.take_along_axis(each, order, -1)[..., None] for each in (samples, inside))
    at, steps = np.clip(bits.widen(samples), 0, size - 1), np.arange(-margin, 2 + margin)
    weights = np.where(steps == 1, at % 1, np.where(steps == 0, 1 - at % 1, 0))
    return Taps(
        np.clip(at.astype(np.int64) + steps, 0, size - 1), weights, inside & (steps >= 0) & (steps < 2), 1.0 * inside
    )


def _pooled(image: Array, samples: Sequence[Array], averages: bool, roundoff: float | None = None) -> Array:
    """One region's bins; or, given `roundoff`, their error bounds. The columns are folded first."""
    values, errors = image, np.zeros_like(image)
    if 0 in (each.shape[1] for each in samples):
        return np.zeros((len(image), *map(len, samples)), image.dtype)
    for along in reversed(samples):
        taps = _taps(along, values.shape[-1], 1 if roundoff else blending.margin_for(arithmetic_of(image)))
        near, count = values[..., taps.pixels], along.shape[1]
        if roundoff is not None:
            drift = blending.COORDINATE_ROUNDINGS * roundoff * (1 + float(np.abs(along).max()))
            drift += float(bounds.chained_roundings(2 * min(count, taps.pixels.shape[1]))) * roundoff
            each = taps.blend_errors(near, errors[..., taps.pixels], drift, roundoff)
            errors = np.moveaxis(each.sum(-1) / count if averages else each.max(-1), -1, 1)
        if averages:
            values = taps.blend_near(near, float(np.abs(along).max())).sum(-1) / count
        else:
            weights = arithmetic_of(near).off_by(taps.weights, RMS_SHARE * (2 + float(np.abs(along).max())))
            products = np.where((taps.weights == 0) & ~np.isnan(near), 0, near * weights)
            values = np.where(taps.used.any(-1), np.where(taps.used, products, -np.inf).max(-1), 0).max(-1)
        values = np.moveaxis(values, -1, 1)
    return values if roundoff is None else errors


def _reference(node: Node) -> Sequence[Expected]:
    (x, rois, images), settings, real = node.inputs, _Settings.of(node), node.dtype.arithmetic.numpy.type
    scaled = rois.astype(real) * real(node.attrs["spatial_scale"])
    indices.raise_at_first(
        regions.bad_image("batch_indices", node.tensors[2], len(x)), (images < 0) | (images >= len(x))
    )
    indices.raise_at_first(regions.bad_corner(node.tensors[1]), ~(np.abs(scaled) <= regions.FARTHEST))

    def each_region(x: Array, roundoff: float | None = None) -> Array:
        y = np.zeros_like(x, shape=(len(rois), x.shape[1], *settings.bins))
        for region, corners in enumerate(scaled - real(settings.shift)):
            samples = [_samples(settings, corners[1 - axis], corners[3 - axis], settings.bins[axis]) for axis in (0, 1)]
            y[region] = _pooled(x[images[region]], samples, settings.averages, roundoff)
        return y

    def slack(precise: Array) -> Array:
        return each_region(bits.widen(x), bounds.unit_roundoff(node.dtype))

    return [bounds.of_formula(lambda arithmetic: each_region(arithmetic.load(x)), node.dtype, slack)]


def _sample(sampling: Sampling) -> Sequence[Array]:
    return regions.sample(sampling, 4)


OPS = [
    Op(
        "RoiAlign",
        boxes.KERNELS,
        _lower,
        _reference,
        _sample,
        "interpolation",
        "A NaN pixel reaches every bin that has it as a tap. A corner that is NaN is an error.",
        "2x2x6x7",
        lambda example: {"output_height": 2, "output_width": 3, "sampling_ratio": 2},
        {"mode": lambda version: _MODES, "coordinate_transformation_mode": lambda version: list(_SHIFTS)},
        split_axes=lambda node: [slabs.SplitAxis({0: 1}, [1])],
        axis_labels=lambda node: [[None, "C", "H", "W"], ["regions", None], ["regions"]],
        is_slow_in_evaluator=True,
    )
]
