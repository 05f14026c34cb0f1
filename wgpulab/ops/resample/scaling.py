"""What Resize's settings mean: each axis's new size, and where its new indices lie on the old axis.

All of it is in exact fractions, since a coordinate in floats misses the ties that decide the nearest pixel.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ..spec.node import Node

CROP = "tf_crop_and_resize"
POLICIES = ("stretch", "not_larger", "not_smaller")
_HALF = Fraction(1, 2)


def transformations(version: int) -> Sequence[str]:
    usual = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", CROP]
    return (
        usual
        + (["tf_half_pixel_for_nn"] if version == 11 else [])
        + (["half_pixel_symmetric"] if version >= 19 else [])
    )


def transformation(node: Node) -> str:
    name = "coordinate_transformation_mode"
    return node.choice(name, transformations(node.version)) if name in node.attrs else "asymmetric"


@dataclass(frozen=True)
class Axis:
    """New index i lies at `origin + i * slope` on the old axis."""

    old: int
    new: int
    scale: Fraction
    origin: Fraction = Fraction(0)
    slope: Fraction = Fraction(1)

    @classmethod
    def kept(cls, size: int) -> "Axis":
        return cls(size, size, Fraction(1))

    @property
    def is_kept(self) -> bool:
        return self.new == self.old and self.origin == 0 and (self.slope == 1 or self.new <= 1)

    def part(self, indices: slice) -> "Axis":
        """Some of the new indices alone, on the whole old axis."""
        return replace(self, new=indices.stop - indices.start, origin=self.origin + indices.start * self.slope)

    def coordinates(self) -> tuple[Array, int]:
        """Numerators over one denominator. They are Python's integers where int64 would not do."""
        denominator = math.lcm(self.origin.denominator, self.slope.denominator)
        origin, slope = int(self.origin * denominator), int(self.slope * denominator)
        fits = abs(origin) + (abs(slope) + denominator) * (self.new + self.old + 2) < 2**60
        return origin + slope * np.arange(self.new).astype(np.int64 if fits else object), denominator


def listed_axes(node: Node) -> list[int]:
    rank = len(node.tensors[0].shape)
    axes = [shapes.normalize_axis(axis, rank, "axes") for axis in node.attrs.get("axes") or range(rank)]
    if len(set(axes)) < len(axes):
        raise InputError(f"axes {list(node.attrs['axes'])} names one axis twice.", "axes")
    return axes


def _exact(node: Node, name: str, count: int) -> list[Fraction]:
    values = node.attrs.get(name) or ()
    if len(values) != count:
        raise InputError(f"{name} has {len(values)} entries, but the resized axes need {count}.", name)
    if not all(map(math.isfinite, values)):
        raise InputError(f"{name} is {list(values)}; each entry must be finite.", name)
    return list(map(Fraction, values))


def _sizes_and_scales(node: Node, old: Sequence[int]) -> tuple[list[int], list[Fraction]]:
    if old and bool(node.attrs["scales"]) == bool(node.attrs.get("sizes")):
        wanted = "scales or sizes, and not both" if "sizes" in node.attrs else "scales"
        raise InputError(f"{node.op} needs {wanted}.", "scales")
    if node.attrs["scales"]:
        scales = _exact(node, "scales", len(old))
        if min(scales) <= 0 or (node.op == "Upsample" and min(scales) < 1):
            least = "1 or more" if node.op == "Upsample" else "above 0"
            raise InputError(f"scales is {list(node.attrs['scales'])}; each must be {least}.", "scales")
        return [math.floor(size * scale) for size, scale in zip(old, scales, strict=True)], scales
    sizes = _exact(node, "sizes", len(old))
    if any(size < 0 or (size and not before) for size, before in zip(sizes, old, strict=True)):
        raise InputError(
            f"sizes is {list(node.attrs['sizes'])}; none may be negative, and an empty axis must stay empty.", "sizes"
        )
    scales = [size / before if before else Fraction(1) for size, before in zip(sizes, old, strict=True)]
    name = "keep_aspect_ratio_policy"
    if old and name in node.attrs and (policy := node.choice(name, POLICIES)) != "stretch":
        scales = [min(scales) if policy == "not_larger" else max(scales)] * len(old)
    return [math.floor(size * scale + _HALF) for size, scale in zip(old, scales, strict=True)], scales


def _line(mode: str, old: int, new: int, scale: Fraction, start: Fraction, end: Fraction) -> tuple[Fraction, Fraction]:
    """The origin and slope of a coordinate_transformation_mode."""
    if mode in ("align_corners", CROP):
        if new > 1:
            return start * (old - 1), (end - start) * (old - 1) / (new - 1)
        return (start + end) / 2 * (old - 1) if mode == CROP else Fraction(0), Fraction(0)
    origin = {
        "asymmetric": Fraction(0),
        "half_pixel": _HALF / scale - _HALF,
        "pytorch_half_pixel": _HALF / scale - _HALF if new > 1 else Fraction(0),
        "half_pixel_symmetric": (old - new / scale) / 2 + _HALF / scale - _HALF,
        "tf_half_pixel_for_nn": _HALF / scale,
    }[mode]
    return origin, 1 / scale


def axes_of(node: Node) -> list[Axis]:
    shape, listed, mode = node.tensors[0].shape, listed_axes(node), transformation(node)
    sizes, scales = _sizes_and_scales(node, [shape[axis] for axis in listed])
    whole = [Fraction(0)] * len(listed) + [Fraction(1)] * len(listed)
    roi = _exact(node, "roi", len(whole)) if mode == CROP else whole
    axes = list(map(Axis.kept, shape))
    for at, (axis, size, scale) in enumerate(zip(listed, sizes, scales, strict=True)):
        start, end = roi[at :: len(listed)]
        if size and (scale != 1 or start != 0 or end != 1):
            axes[axis] = Axis(shape[axis], size, scale, *_line(mode, shape[axis], size, scale, start, end))
        else:
            axes[axis] = Axis(shape[axis], size, scale)
    shapes.check_size(tuple(axis.new for axis in axes))
    return axes
