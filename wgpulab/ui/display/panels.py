"""A tensor as a panel: a window of its values, and an overview of the whole when it is larger."""

import abc
import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.dtypes import Array, Special
from ...numerics import bits
from ...numerics.verdicts import Comparison, Verdict
from . import cells
from .cells import SPECIALS, UNWRITTEN, VERDICTS, Cell
from .viewport import Viewport

_ROOM = 30  # characters in a row of a panel


@dataclass(frozen=True)
class Panel:
    title: str
    subtitle: str
    key: str  # to the overview's colours
    viewport: Viewport
    column_labels: list[str]
    rows: list[tuple[str, list[tuple[tuple[int, ...], Cell]]]]
    overview: list[list[Cell]]
    census: str

    @property
    def characters(self) -> int:
        """How many characters wide its table is, if a cell's padding counts as one."""
        columns = itertools.zip_longest(*([len(cell.text) for _, cell in row] for _, row in self.rows), fillvalue=0)
        return sum(max(*each, 4) + 1 for each in columns) + max((len(label) for label, _ in self.rows), default=0)


class Sheet(abc.ABC):
    """Draws one tensor through any viewport, and keeps what takes a pass over all its elements."""

    title: str
    subtitle = ""
    key = ""
    census: list[str]
    marks: list[cells.Mark]  # those that it has

    def __init__(self) -> None:
        self._overview: tuple[object, list[list[Cell]]] = (None, [])

    @abc.abstractmethod
    def cell(self, index: tuple[int, ...]) -> Cell: ...

    @abc.abstractmethod
    def blocks(self, viewport: Viewport) -> list[list[Cell]]: ...

    @abc.abstractmethod
    def interest(self) -> Array:
        """Rank the elements. A block of them shows the one with the highest rank."""

    def panel(self, viewport: Viewport) -> Panel:
        if viewport.size == 0:
            return Panel(self.title, self.subtitle, "", viewport, [], [], [], "No elements")
        rows = [(label, [(index, self.cell(index)) for index in indices]) for label, indices in viewport.window()]
        overview = []
        if sum(len(row) for _, row in rows) < viewport.size:
            if self._overview[0] != (viewport.order, viewport.region):
                self._overview = (viewport.order, viewport.region), self.blocks(viewport)
            overview = self._overview[1]
        census = " · ".join(self.census)
        return Panel(self.title, self.subtitle, self.key, viewport, viewport.column_labels, rows, overview, census)


class Values(Sheet):
    def __init__(
        self,
        title: str,
        array: Array,
        other: Array | None = None,
        verdicts: Array | None = None,
        scale: float | None = None,
        unwritten: Array | None = None,
    ) -> None:
        """`other` is what it is compared with, and `verdicts` how that came out."""
        super().__init__()
        self._other, self._verdicts = other, verdicts
        self._room = _ROOM // min(max(array.shape[-1] if array.ndim else 1, 1), 5)
        self.title, self.subtitle = title, f"{array.dtype.name} {'×'.join(map(str, array.shape)) or 'scalar'}"
        self.array, self._unwritten = array, unwritten
        self._classes = bits.classify(array)
        if unwritten is not None:
            self._classes[unwritten] = Special.NONE  # poison is not a result
        self.scale = scale or self._own_scale()
        counts = np.bincount(self._classes[self._classes > 0], minlength=len(Special))
        self.marks = [mark for special, mark in SPECIALS.items() if counts[special]]
        self.census = [
            f"{mark.label}\u00a0×{counts[special]:,}" for special, mark in SPECIALS.items() if counts[special]
        ]

    @cached_property
    def _numbers(self) -> Array:
        return cells.ordinary_values(self.array)

    def _own_scale(self) -> float:
        """The size that gets the strongest shade. Not the largest, or one outlier would leave the rest blank."""
        sizes = self._numbers[self._numbers != 0]
        return float(np.quantile(np.abs(sizes[:: len(sizes) // 4096 + 1]), 0.9, method="higher")) if len(sizes) else 0

    @cached_property
    def first_special(self) -> int:
        return int(np.argmax(self._classes > 0)) if self.array.size else 0

    def cell(self, index: tuple[int, ...]) -> Cell:
        if self._unwritten is not None and self._unwritten[index]:
            return Cell(UNWRITTEN.label, UNWRITTEN.colour, f"{list(index)}: {UNWRITTEN.meaning}", marked=True)
        # The digits in which a close value differs are only rounding.
        fails = self._verdicts is not None and self._verdicts[index] > Verdict.CLOSE.value
        other = np.asarray(self._other[index]) if self._other is not None and fails else None
        special = Special(self._classes[index])
        return cells.value_cell(np.asarray(self.array[index]), special, index, self.scale, other, self._room)

    def interest(self) -> Array:
        sizes = np.abs(self._numbers)
        return np.where(self._classes > 0, self._classes + 1, sizes / (sizes.max() or 1))

    def blocks(self, viewport: Viewport) -> list[list[Cell]]:
        highs, lows = viewport.pool(self._numbers), viewport.pool(self._numbers, np.minimum)
        extremes = np.where(highs >= -lows, highs, lows)
        scale = float(np.abs(extremes).max())
        self.key = f"blue −, orange +, to {cells.short(scale)}" if scale else ""

        def block(special: int, value: float) -> Cell:
            mark = SPECIALS.get(Special(special))
            return Cell(mark.glyph, mark.colour) if mark else Cell(colour=cells.shade(value, scale, 0.6))

        rows = zip(viewport.pool(self._classes).tolist(), extremes.tolist(), strict=True)
        return [list(map(block, *row)) for row in rows]


class Difference(Sheet):
    title = "Difference"
    key = "each block's worst"

    def __init__(self, comparison: Comparison) -> None:
        super().__init__()
        self._comparison = comparison
        self.marks = [VERDICTS[verdict] for verdict, count in comparison.counts.items() if count]
        self.marks += [UNWRITTEN] if comparison.unwritten.any() else []
        self.census = [
            f"{count:,}\u00a0{verdict.label}" for verdict, count in reversed(comparison.counts.items()) if count
        ]

    def cell(self, index: tuple[int, ...]) -> Cell:
        each = self._comparison
        got, want = np.asarray(each.got[index]), np.asarray(each.want[index])
        return cells.difference_cell(got, want, index, Verdict(each.verdicts[index]), bool(each.unwritten[index]))

    def interest(self) -> Array:
        return self._comparison.verdicts

    def blocks(self, viewport: Viewport) -> list[list[Cell]]:
        marks = (
            [VERDICTS[Verdict(worst)] for worst in row] for row in viewport.pool(self._comparison.verdicts).tolist()
        )
        return [[Cell(mark.glyph, mark.colour) for mark in row] for row in marks]
