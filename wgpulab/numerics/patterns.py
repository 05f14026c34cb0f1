"""Seeded input patterns.

A pattern fills a matrix of rows, where a row is the set of elements that the op combines. Rows take
turns at the pattern's forms, so a few rows cover its leading, middle and trailing cases.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from ..core.dtypes import Array, DType
from ..core.errors import InputError, unknown
from ..core.shapes import Shape
from . import bits

Rng: TypeAlias = np.random.Generator
Fill: TypeAlias = Callable[[Rng, DType, tuple[int, int]], Array]

_FLOATS = ("float",)
_NUMBERS = ("float", "int", "uint")
_ANY = (*_NUMBERS, "bool")


@dataclass(frozen=True)
class Pattern:
    name: str
    summary: str
    kinds: tuple[str, ...]
    fill: Fill
    needs_indices: bool = False

    def fits(self, dtype: DType) -> bool:
        return dtype.kind in self.kinds and (not dtype.is_small or self.name in _SMALL_FILLS)

    def make(self, rng: Rng, dtype: DType, shape: Shape, row_axes: tuple[int, ...]) -> Array:
        if not self.fits(dtype):
            others = ", ".join(name for name, pattern in PATTERNS.items() if pattern.fits(dtype))
            raise InputError(f"Pattern {self.name!r} does not fit {dtype}. These do: {others}.", "pattern")
        if 0 in shape:
            return np.zeros(shape, dtype.numpy)
        order = [axis for axis in range(len(shape)) if axis not in row_axes] + list(row_axes)
        length = math.prod(shape[axis] for axis in row_axes)
        rows = (_SMALL_FILLS[self.name] if dtype.is_small else self.fill)(
            rng, dtype, (math.prod(shape) // length, length)
        )
        arranged = rows.reshape([shape[axis] for axis in order]).transpose(np.argsort(order).tolist())
        return np.asarray(arranged, order="C")


PATTERNS: dict[str, Pattern] = {}
_ALIASES = {
    "inf": "infinities",
    "infinity": "infinities",
    "denormal": "subnormal",
    "subnormals": "subnormal",
    "nan_whole_row": "nan_row",
    "large_magnitudes": "large",
    "duplicates": "duplicate_indices",
}


def find(name: Any) -> Pattern:
    key = re.sub(r"[ -]", "_", str(name).strip().lower())
    if (pattern := PATTERNS.get(_ALIASES.get(key, key))) is None:
        raise unknown("pattern", name, PATTERNS)
    return pattern


def _pattern(kinds: tuple[str, ...], needs_indices: bool = False) -> Callable[[Fill], Fill]:
    def register(fill: Fill) -> Fill:
        name = fill.__name__.lstrip("_")
        PATTERNS[name] = Pattern(name, fill.__doc__ or "", kinds, fill, needs_indices)
        return fill

    return register


def _cast(values: Array | list[float], dtype: DType) -> Array:
    return bits.round_to(np.asarray(values), dtype)


def _pick(rng: Rng, choices: Array, size: tuple[int, int]) -> Array:
    return choices[rng.integers(len(choices), size=size, dtype=np.uint8)]


def _plant(rng: Rng, rows: Array, values: Any, first: int = 0) -> None:
    """Put one value in each row, at a random position from `first` on, or at the last."""
    count, length = rows.shape
    rows[np.arange(count), rng.integers(min(first, length - 1), length, count)] = values


@_pattern(_ANY)
def _random(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Standard normal floats, integers up to 100 in size, or fair booleans."""
    if dtype.is_float:
        return _cast(rng.standard_normal(size, np.float64 if dtype.bits == 64 else np.float32), dtype)
    low, high = dtype.limits
    return rng.integers(max(low, -100), min(high, 100), size, dtype.numpy, endpoint=True)


@_pattern(_FLOATS)
def _specials(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Rows take turns: a leading NaN, subnormals, infinities, signed zeros, ties, a later NaN."""
    rows = np.empty(size, dtype.numpy)
    forms = (_nan_leading, _subnormal, _infinities, _signed_zeros, _ties, _nan_middle)
    for turn, form in enumerate(forms[: size[0]]):
        share = rows[turn :: len(forms)]
        share[...] = form(rng, dtype, (len(share), size[1]))
    return rows


@_pattern(_FLOATS)
def _nan(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Rows take turns: a later NaN, a leading NaN, all NaN, no NaN, a last NaN with its sign bit set."""
    rows = _random(rng, dtype, size)
    _plant(rng, rows[0::5], np.nan, first=1)
    rows[1::5, 0] = np.nan
    rows[2::5] = np.nan
    rows[4::5, -1] = bits.from_bits(dtype.mask, dtype)
    return rows


@_pattern(_FLOATS)
def _nan_leading(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Each row starts with a NaN."""
    rows = _random(rng, dtype, size)
    rows[:, 0] = np.nan
    return rows


@_pattern(_FLOATS)
def _nan_middle(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Each row has a NaN in the middle."""
    rows = _random(rng, dtype, size)
    rows[:, size[1] // 2] = np.nan
    return rows


@_pattern(_FLOATS)
def _nan_row(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Every other row is all NaN."""
    rows = _random(rng, dtype, size)
    rows[::2] = np.nan
    return rows


@_pattern(_FLOATS)
def _infinities(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Rows take turns: both infinities, one -inf, one +inf, all -inf, one number among -inf."""
    rows = _random(rng, dtype, size)
    rows[0::5, 0] = -np.inf
    _plant(rng, rows[0::5], np.inf, first=1)
    _plant(rng, rows[1::5], -np.inf)
    _plant(rng, rows[2::5], np.inf)
    rows[3::5] = rows[4::5] = -np.inf
    _plant(rng, rows[4::5], 3)
    return rows


@_pattern(_FLOATS)
def _subnormal(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Subnormals among zeros: of both signs, then positive only, then with one normal number."""
    magnitudes = rng.integers(1, dtype.smallest_normal_bits, size, dtype.unsigned)
    signs = _pick(rng, np.array([0, dtype.sign_bit], dtype.unsigned), size)
    signs[1::3] = 0
    rows = bits.from_bits(np.where(rng.random(size) < 0.6, magnitudes | signs, 0), dtype)
    # A zero first and a subnormal after it: flushing then changes which element leads.
    rows[:, 0] = 0
    _plant(rng, rows, bits.from_bits(magnitudes[:, 0], dtype), first=1)
    _plant(rng, rows[2::3], -1.5)
    return rows


@_pattern(_ANY)
def _ties(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Each row's highest and lowest value repeat: side by side, and a lane, a workgroup or half a row apart."""
    count, length = size
    if dtype.kind == "bool":
        rows, low, high = np.zeros(size, bool), 0, 1
    else:
        rows, low, high = _cast(rng.integers(2, 6, size), dtype), 1, 7
    for value in (low, high):
        first = rng.integers(max(length // 2, 1), size=count)
        for gap in (0, 1, 4, 32, 255, 256, 1024, length // 2):
            reached = np.flatnonzero(first + gap < length)
            rows[reached, first[reached] + gap] = value
    return rows


@_pattern(_FLOATS)
def _signed_zeros(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Rows take turns: -0 before +0, +0 before -0, all -0, zeros among negative numbers."""
    rows = _pick(rng, _cast([0.0, -0.0], dtype), size)
    rows[0::4, -1], rows[0::4, 0] = 0.0, -0.0
    rows[1::4, -1], rows[1::4, 0] = -0.0, 0.0
    rows[2::4] = -0.0
    rows[3::4, ::2] = -1
    return rows


@_pattern(_ANY)
def _extremes(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """The type's lowest and highest values and their neighbours; some rows hold only one of them."""
    low, high = dtype.limits
    if dtype.is_float:
        tiny = float(ml_dtypes.finfo(dtype.numpy).smallest_normal)
        below_high = float(bits.from_bits(dtype.infinity_bits - 2, dtype))
        choices = [low, high, below_high, -below_high, tiny, -tiny, 1]
    else:
        choices = [low, high, low + 1, high - 1, high // 2, high // 2 + 1, 0]
    rows = _pick(rng, np.array(choices, dtype.numpy), size)
    rows[1::4], rows[2::4] = low, high
    return rows


@_pattern(_NUMBERS)
def _large(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Floats whose exp or square overflows, or integers that use every bit."""
    if not dtype.is_float:
        patterns = rng.integers(dtype.mask, size=size, dtype=dtype.unsigned, endpoint=True)
        patterns[1::3] |= dtype.sign_bit
        # Rows that differ in the high half alone.
        patterns[2::3] &= dtype.mask ^ (dtype.mask >> (dtype.bits // 2))
        return bits.from_bits(patterns, dtype)
    rows = rng.standard_normal(size)
    rows[0::4] += 1000
    rows[1::4] *= dtype.limits[1] ** 0.6
    rows[2::4] -= 1000
    rows[3::4] *= 40
    return _cast(rows, dtype)


@_pattern(("float", "int"))
def _cancellation(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Large values that cancel in pairs, and small ones that hold the true sum."""
    rows = _random(rng, dtype, size)
    pairs = (size[1] + 1) // 3
    scale = min(2.0**dtype.fraction_bits, 2.0**24) if dtype.is_float else dtype.limits[1] / 2
    large = _cast(rng.uniform(0.5, 1, (size[0], pairs)) * scale, dtype)
    rows[:, :pairs], rows[:, size[1] - pairs :] = large, -large
    return rows


@_pattern(_ANY)
def _constant(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """One value everywhere: 0.1, which no float holds exactly, or 3, or true."""
    return _cast(np.full(size, 0.1 if dtype.is_float else 3), dtype)


@_pattern(_ANY)
def _ramp(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """0, 1, 2, ... along the rows, starting again where the type runs out of whole numbers."""
    period = 2 << dtype.fraction_bits if dtype.is_float else min(dtype.limits[1] + 1, 2**31)
    return _cast(np.arange(math.prod(size)).reshape(size) % period, dtype)


@_pattern(_ANY, needs_indices=True)
def _duplicate_indices(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Many updates aimed at a few places, with values that show each one lost."""
    if dtype.is_float:
        return _cast(np.exp(rng.uniform(-0.25, 0.25, size)), dtype)
    if dtype.kind == "bool":
        return _random(rng, dtype, size)
    return np.asarray(_random(rng, dtype, size) | 1)


@_pattern(("int", "uint"))
def _bits(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    """Random bits, as in packed codes or flags, with some words all zeros and some all ones."""
    words = rng.integers(dtype.mask, size=size, dtype=dtype.unsigned, endpoint=True)
    words.flat[3::16], words.flat[6::16] = 0, dtype.mask
    return bits.from_bits(words, dtype)


def _every_value(dtype: DType) -> Array:
    """List all the values of a small type in order, with any NaN last."""
    values = bits.from_bits(np.arange(dtype.mask + 1), dtype)
    return values[np.argsort(bits.widen(values), kind="stable")]


def _finite_values(dtype: DType) -> Array:
    values = _every_value(dtype)
    return values[np.isfinite(bits.widen(values))]


def _small_specials(rng: Rng, dtype: DType, size: tuple[int, int]) -> Array:
    values = _every_value(dtype)
    return _pick(rng, values[(bits.classify(values) > 0) | (bits.magnitude_bits(values) == 0)], size)


# A small type has at most 256 values, so a few patterns cover it: `ramp` goes through them all.
_SMALL_FILLS: dict[str, Fill] = {
    "random": lambda rng, dtype, size: _pick(rng, _finite_values(dtype), size),
    "specials": _small_specials,
    "extremes": lambda rng, dtype, size: _pick(rng, _finite_values(dtype)[[0, 1, -2, -1]], size),
    "ramp": lambda rng, dtype, size: np.resize(bits.from_bits(np.arange(dtype.mask + 1), dtype), size),
}
