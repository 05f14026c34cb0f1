"""The pools on the CPU. Each is separable, so it is taken one axis at a time, the last first."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ..common.windows import Window
from ..spec import slabs


def tiled(
    x: Array, windows: Sequence[Window], expect: Callable[[slabs.Tile, Sequence[Window]], Sequence[Expected]]
) -> Sequence[Expected]:
    """`expect` gets each tile of the output as a pool of its own: what it reads of x, and its windows over that."""

    def compute(tile: slabs.Tile) -> Sequence[Expected]:
        laid, pixels = zip(*map(Window.part, windows, tile[2:]), strict=True)
        return expect((*tile[:2], *pixels), laid)

    shape = (*x.shape[:2], *(window.count for window in windows))
    elements = max(x.size, math.prod(shape) * max(window.kernel for window in windows))
    return slabs.tiled(compute, shape, elements, shared=math.prod(min(each.span, each.size) for each in windows))


def is_inside(window: Window) -> Array:
    places = window.cells()
    return np.asarray((places >= 0) & (places < window.size))


def _taps(x: Array, axis: int, window: Window, padding: int = 0) -> Array:
    """x with a window in place of each element of `axis`, and that window's taps on a new last axis."""
    widths = [(0, int(each == axis)) for each in range(x.ndim)]
    padded = np.pad(x, widths, constant_values=padding)
    return np.moveaxis(np.take(padded, np.where(is_inside(window), window.cells(), -1), axis), axis + 1, -1)


def _last_first(windows: Sequence[Window]) -> list[tuple[int, Window]]:
    return list(enumerate(windows, 2))[::-1]


def _folded(x: Array, windows: Sequence[Window], fold: Callable[[Array], Array]) -> Array:
    for axis, window in _last_first(windows):
        x = fold(_taps(x, axis, window))
    return x


def _roundings(windows: Sequence[Window]) -> Array:
    return bounds.chained_roundings(min(math.prod(window.kernel for window in windows), bounds.LONGEST_CHAIN))


def ranks(x: Array) -> Array:
    """Positive integers that sort as a maximum sees the values: NaN above all, and both zeros alike."""
    dtype = dtypes.of(x)
    if not dtype.is_float:
        return bits.order_key(x).astype(np.uint64) + 1
    unsigned_zeros = bits.from_bits(np.where(bits.magnitude_bits(x) == 0, 0, bits.bits_of(x)), dtype)
    return np.where(bits.is_nan(x), dtype.mask, bits.order_key(unsigned_zeros))


def largest(x: Array, windows: Sequence[Window]) -> tuple[Array, Array]:
    """Each window's first maximum and its flat offset. One that holds only padding gets the lowest value and -1."""
    dtype, keys, offsets = dtypes.of(x), ranks(x), np.arange(x.size).reshape(x.shape)
    for axis, window in _last_first(windows):
        alternatives = _taps(keys, axis, window), _taps(offsets, axis, window, -1)
        winners = alternatives[0].argmax(-1, keepdims=True)
        keys, offsets = (np.take_along_axis(each, winners, -1)[..., 0] for each in alternatives)
    lowest = np.array(-np.inf if dtype.is_float else dtype.limits[0], x.dtype)
    return np.append(x, lowest)[offsets], offsets


def average(x: Array, windows: Sequence[Window], counts_padding: bool) -> Expected:
    dtype, divisor = dtypes.of(x), np.ones((), np.longdouble if x.dtype == np.float64 else np.float64)
    for window in windows:
        counted = window.cells() < window.size + window.after if counts_padding else is_inside(window)
        divisor = np.multiply.outer(divisor, counted.sum(-1))

    def mean(values: Any) -> Any:
        return _folded(values, windows, lambda taps: taps.sum(-1)) / divisor

    relative = (_roundings(windows) + 6) * bounds.unit_roundoff(dtype)
    return _of_windows(mean, x, windows, lambda precise: relative * mean(np.abs(bits.widen(x))))


def _of_windows(
    formula: Callable[[Any], Any], x: Array, windows: Sequence[Window], slack: Callable[[Array], Any]
) -> Expected:
    terms = math.prod(window.kernel for window in windows)
    return bounds.of_formula(lambda arithmetic: formula(arithmetic.chained(terms).load(x)), dtypes.of(x), slack)


def norm(x: Array, windows: Sequence[Window], p: int) -> Expected:
    def fold(taps: Any) -> Any:
        top = taps.max(-1)
        relative = ((taps / top[..., None]) ** p).sum(-1) ** (1 / taps.dtype.type(p))
        return np.where(np.isfinite(top) & (top > 0), top * relative, top)

    relative = (_roundings(windows) / p + 16) * bounds.unit_roundoff(dtypes.of(x))
    return _of_windows(lambda x: _folded(np.abs(x), windows, fold), x, windows, lambda precise: precise * relative)
