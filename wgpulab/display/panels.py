"""A tensor as a panel: a window of its values, and an overview of the whole when it is larger."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..dtypes import Array
from ..numerics import bits
from ..numerics.bits import Special
from ..numerics.verdicts import Comparison, Verdict
from ..shapes import Shape, ceil_div
from . import cells
from .cells import SPECIALS, UNWRITTEN, VERDICTS, Cell

_WINDOW = (8, 5)
_OVERVIEW = (6, 18)


@dataclass(frozen=True)
class Window:
    """A few rows and columns of a tensor seen as a matrix. A vector is wrapped into rows."""

    shape: Shape
    focus: int  # the offset to show

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def width(self) -> int:
        return self.shape[-1] if len(self.shape) > 1 else min(self.size, _WINDOW[1])

    @property
    def rows(self) -> range:
        return _around(self.focus // self.width, _WINDOW[0], ceil_div(self.size, self.width))

    @property
    def columns(self) -> range:
        return _around(self.focus % self.width, _WINDOW[1], self.width)

    @property
    def is_whole(self) -> bool:
        return len(self.rows) * len(self.columns) >= self.size

    def index(self, offset: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(offset, self.shape)))

    def offsets(self, row: int) -> list[int]:
        return [offset for column in self.columns if (offset := row * self.width + column) < self.size]

    def row_label(self, row: int) -> str:
        index = self.index(row * self.width)
        leading = index[:-1] if len(index) > 1 else index
        return ",".join(map(str, leading)) if len(leading) < 4 else "…" + ",".join(map(str, leading[-2:]))

    def column_labels(self) -> list[str]:
        return [f"+{column}" if len(self.shape) == 1 else str(column) for column in self.columns] * bool(self.shape)


def _around(position: int, length: int, limit: int) -> range:
    start = 0 if position < length else min(position - length // 2, limit - length)
    return range(start, min(start + length, limit))


@dataclass(frozen=True)
class Panel:
    title: str
    subtitle: str
    column_labels: list[str]
    rows: list[tuple[str, list[Cell]]]
    overview: list[list[Cell]]
    census: str


def focus_of(array: Array) -> int:
    """The first special value, or else the start."""
    return int(np.argmax(bits.classify(array) > 0)) if array.size else 0


def values_panel(title: str, array: Array, focus: int, scale: float, unwritten: Array | None = None) -> Panel:
    subtitle = f"{array.dtype.name} {'×'.join(map(str, array.shape)) or 'scalar'}"
    classes = bits.classify(array)
    if unwritten is not None:
        classes[unwritten] = Special.NONE  # poison is not a result

    def cell(index: tuple[int, ...]) -> Cell:
        if unwritten is not None and unwritten[index]:
            return Cell(UNWRITTEN.label, UNWRITTEN.colour, f"{list(index)}: {UNWRITTEN.meaning}", marked=True)
        return cells.value_cell(np.asarray(array[index]), index, scale)

    def overview() -> Iterator[Iterator[Cell]]:
        values = cells.ordinary_values(array)
        highs, lows = _pool(values), -_pool(-values)
        for row in zip(_pool(classes), np.where(highs >= -lows, highs, lows), strict=True):
            yield (_block(special, float(value), scale) for special, value in zip(*row, strict=True))

    counts = np.bincount(classes.reshape(-1), minlength=len(Special))
    census = [f"{mark.label}\u00a0×{counts[special]:,}" for special, mark in SPECIALS.items() if counts[special]]
    return _panel(title, subtitle, Window(array.shape, focus), cell, overview, census)


def _block(special: int, value: float, scale: float) -> Cell:
    mark = SPECIALS.get(Special(special))
    return Cell(mark.glyph, mark.colour) if mark else Cell(colour=cells.shade(value, scale))


def difference_panel(comparison: Comparison, focus: int) -> Panel:
    def cell(index: tuple[int, ...]) -> Cell:
        got, want = np.asarray(comparison.got[index]), np.asarray(comparison.want[index])
        verdict, unwritten = Verdict(comparison.verdicts[index]), bool(comparison.unwritten[index])
        return cells.difference_cell(got, want, index, verdict, unwritten)

    def overview() -> Iterator[Iterator[Cell]]:
        for row in _pool(comparison.verdicts):
            yield (Cell(VERDICTS[Verdict(worst)].glyph, VERDICTS[Verdict(worst)].colour) for worst in row)

    census = [f"{count:,}\u00a0{verdict.label}" for verdict, count in reversed(comparison.counts.items()) if count]
    return _panel("Difference", "", Window(comparison.got.shape, focus), cell, overview, census)


def _panel(
    title: str,
    subtitle: str,
    window: Window,
    cell: Callable[[tuple[int, ...]], Cell],
    overview: Callable[[], Iterator[Iterator[Cell]]],
    census: list[str],
) -> Panel:
    if window.size == 0:
        return Panel(title, subtitle, [], [], [], "No elements")
    rows = [(window.row_label(row), [cell(window.index(at)) for at in window.offsets(row)]) for row in window.rows]
    blocks = [] if window.is_whole else [list(row) for row in overview()]
    return Panel(title, subtitle, window.column_labels(), rows, blocks, " · ".join(census))


def _pool(array: Array) -> Array:
    """The highest value in each block of the tensor, so that no single element can hide."""
    matrix = array.reshape(-1, array.shape[-1])
    for axis in (1, 0):
        blocks = min(_OVERVIEW[axis], matrix.shape[axis])
        matrix = np.maximum.reduceat(matrix, np.arange(blocks) * matrix.shape[axis] // blocks, axis)
    return matrix
