"""Resize's filters: for each new index of an axis, the pixels that it reads and their weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ..spec.node import Node
from . import scaling
from .blending import Taps, cubic
from .scaling import Axis

ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
# Before nearest_mode existed, a coordinate was rounded up when shrinking and down when growing.
_OLD_ROUNDING = "shrink_up"
_REACH = {"nearest": 0, "linear": 1, "cubic": 2}
_NEGLIGIBLE = 2.0**-80


def modes(version: int) -> Sequence[str]:
    return list(_REACH)[: 3 if version >= 11 else 2]


@dataclass(frozen=True)
class Filter:
    mode: str
    rounding: str
    cubic_a: float
    antialias: bool
    excludes_outside: bool
    crops: bool

    @classmethod
    def of(cls, node: Node) -> "Filter":
        mode, cubic_a = node.choice("mode", modes(node.version)), node.attrs.get("cubic_coeff_a", 0)
        if mode == "cubic" and not math.isfinite(cubic_a):
            raise InputError(f"cubic_coeff_a must be finite, not {cubic_a}.", "cubic_coeff_a")
        if mode == "nearest" and node.flag("antialias"):
            raise InputError("antialias needs mode linear or cubic, not nearest.", "antialias")
        rounding = node.choice("nearest_mode", ROUNDINGS) if "nearest_mode" in node.attrs else _OLD_ROUNDING
        crops = scaling.transformation(node) == scaling.CROP
        return cls(mode, rounding, cubic_a, node.flag("antialias"), node.flag("exclude_outside"), crops)

    def squeeze(self, axis: Axis) -> Fraction:
        """What a distance is multiplied by. Antialiasing stretches the filter over all that a pixel replaces."""
        return min(axis.scale, Fraction(1)) if self.antialias and axis.new else Fraction(1)

    def width(self, axis: Axis) -> int:
        return max(2 * math.ceil(_REACH[self.mode] / self.squeeze(axis)), 1)

    def changes(self, axis: Axis) -> bool:
        return not axis.is_kept or self.squeeze(axis) < 1

    def outside(self, axis: Axis) -> Array:
        """The new indices that get extrapolation_value."""
        numerators, denominator = axis.coordinates()
        return np.asarray(self.crops & ((numerators < 0) | (numerators > (axis.old - 1) * denominator)), bool)

    def nearest(self, axis: Axis) -> Array:
        numerators, denominator = axis.coordinates()
        nudge = {
            "floor": 0,
            "ceil": denominator - 1,
            "round_prefer_floor": (denominator - 1) // 2,
            "round_prefer_ceil": denominator // 2,
            _OLD_ROUNDING: denominator - 1 if axis.scale < 1 else 0,
        }[self.rounding]
        return np.asarray(np.clip((numerators + nudge) // denominator, 0, axis.old - 1), np.int64)

    def taps(self, axis: Axis, margin: int = 0) -> Taps:
        """Give each output's taps, with `margin` more of weight zero on each side. A tap of weight zero is left out."""
        numerators, denominator = axis.coordinates()
        numerators, half = np.where(self.outside(axis), 0, numerators)[:, None], self.width(axis) // 2 + margin
        steps, squeeze = np.arange(1 - half, 1 + half), self.squeeze(axis)
        pixels = (numerators // denominator).astype(np.int64) + steps
        # A distance is `apart / unit`. Its differences from 1 and 2 are taken in integers, so zeros are exact.
        unit = denominator * squeeze.denominator
        integers = np.int64 if 4 * (half + 1) * unit < 2**63 else object
        apart = np.abs(steps.astype(integers) * denominator - (numerators % denominator).astype(integers))
        distance, to_one, to_two = (_quotient(apart * squeeze.numerator - each * unit, unit) for each in range(3))
        weights = cubic(distance, to_one, to_two, self.cubic_a) if self.mode == "cubic" else np.maximum(-to_one, 0)
        if self.excludes_outside:
            weights = np.where((pixels >= 0) & (pixels < axis.old), weights, 0)
        weights = np.where(np.abs(weights) < _NEGLIGIBLE, 0, weights)
        total = weights.sum(-1, keepdims=True)
        total = np.where(total == 0, 1, total)
        steepness = float(squeeze) * (2 + abs(self.cubic_a) if self.mode == "cubic" else 1) / np.abs(total)
        return Taps(np.clip(pixels, 0, axis.old - 1), weights / total, weights != 0, steepness)


def _quotient(numerators: Array, denominator: int) -> Array:
    return np.asarray(numerators.astype(np.longdouble) / np.longdouble(denominator))
