"""Which part of a tensor is on show."""

import bisect
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from ...core.dtypes import Array
from ...core.shapes import Shape, ceil_div

_WINDOW = (8, 5)
_OVERVIEW = (6, 18)
_ZOOM_STEP = 6


def _around(position: int, length: int, limit: int) -> range:
    start = 0 if position < length else max(min(position - length // 2, limit - length), 0)
    return range(start, min(start + length, limit))


@dataclass(frozen=True)
class Viewport:
    """A tensor as a matrix: the last axis of `order` runs across, and all the others down, so none hides."""

    shape: Shape
    cursor: tuple[int, ...]
    order: tuple[int, ...]
    zoom: int = 0

    @classmethod
    def at(cls, shape: Shape, offset: int) -> "Viewport":
        cursor = tuple(map(int, np.unravel_index(offset, shape))) if math.prod(shape) else (0,) * len(shape)
        return cls(shape, cursor, tuple(range(len(shape))))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def _arranged_shape(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.order)

    @property
    def _position(self) -> int:
        return (
            int(np.ravel_multi_index([self.cursor[axis] for axis in self.order], self._arranged_shape))
            if self.shape
            else 0
        )

    def index(self, position: int) -> tuple[int, ...]:
        arranged = np.unravel_index(position, self._arranged_shape)
        return tuple(int(arranged[self.order.index(axis)]) for axis in range(len(self.shape)))

    def moved(self, down: int, across: int) -> "Viewport":
        position = self._position + down * self._window_width + across
        return replace(self, cursor=self.index(position)) if 0 <= position < self.size else self

    def with_axis(self, axis: int, place: int) -> "Viewport":
        """Put this axis across (-1) or down (-2). It trades places with the one that was."""
        order = list(self.order)
        order[order.index(axis)], order[place] = order[place], axis
        return replace(self, order=tuple(order), zoom=0)

    @property
    def _window_width(self) -> int:
        """A vector is wrapped into rows."""
        return self._arranged_shape[-1] if len(self.shape) > 1 else min(self.size, _WINDOW[1])

    @property
    def _window_columns(self) -> range:
        return _around(self._position % self._window_width, _WINDOW[1], self._window_width)

    @property
    def column_labels(self) -> list[str]:
        return (
            [f"{'+' if len(self.shape) == 1 else ''}{column}" for column in self._window_columns] if self.shape else []
        )

    def window(self) -> list[tuple[str, list[tuple[int, ...]]]]:
        """The rows around the cursor: each one's label, and its elements' indices."""
        width, rows = self._window_width, []
        for row in _around(self._position // width, _WINDOW[0], ceil_div(self.size, width)):
            indices = [self.index(at) for column in self._window_columns if (at := row * width + column) < self.size]
            first = self.index(row * width)
            leading = [first[axis] for axis in self.order[:-1] or self.order]
            rows.append(
                (
                    ("…" if len(leading) > 3 else "")
                    + ",".join(map(str, leading[-2:] if len(leading) > 3 else leading)),
                    indices,
                )
            )
        return rows

    def matrix(self, array: Array) -> Array:
        return array.transpose(self.order).reshape(-1, self._arranged_shape[-1])

    @property
    def region(self) -> tuple[range, range]:
        """The rows and columns of the matrix that the overview covers."""
        width = self._arranged_shape[-1]
        places = zip(divmod(self._position, width), (self.size // width, width), _OVERVIEW, strict=True)
        rows, columns = (
            _around(at, max(ceil_div(whole, _ZOOM_STEP**self.zoom), least), whole) for at, whole, least in places
        )
        return rows, columns

    @property
    def can_zoom_in(self) -> bool:
        return bool(self.shape and self.size) and any(
            len(a) > most for a, most in zip(self.region, _OVERVIEW, strict=True)
        )

    def block_edges(self) -> tuple[list[int], list[int]]:
        rows, columns = (
            [span.start + block * len(span) // min(most, len(span)) for block in range(min(most, len(span)) + 1)]
            for span, most in zip(self.region, _OVERVIEW, strict=True)
        )
        return rows, columns

    @property
    def cursor_block(self) -> tuple[int, int]:
        places = zip(self.block_edges(), divmod(self._position, self._arranged_shape[-1]), strict=True)
        row, column = (bisect.bisect_right(edges, at) - 1 for edges, at in places)
        return row, column

    def offset(self, index: tuple[int, ...]) -> int:
        return int(np.ravel_multi_index(index, self.shape)) if self.shape else 0

    def pool(self, array: Array, fold: np.ufunc = np.maximum) -> Array:
        """The extreme of each block, so that no single element can hide."""
        rows, columns = self.block_edges()
        part = self.matrix(array)[rows[0] : rows[-1], columns[0] : columns[-1]]
        bands = np.stack([fold.reduce(part[a - rows[0] : b - rows[0]], 0) for a, b in itertools.pairwise(rows)])
        return fold.reduceat(bands, np.subtract(columns[:-1], columns[0]), 1)

    def into_block(self, row: int, column: int, interest: Array) -> "Viewport":
        """Zoomed in, with the cursor on the block's most interesting element."""
        rows, columns = self.block_edges()
        block = self.matrix(interest)[rows[row] : rows[row + 1], columns[column] : columns[column + 1]]
        down, across = divmod(int(np.argmax(block)), block.shape[1])
        position = (rows[row] + down) * self._arranged_shape[-1] + columns[column] + across
        return replace(self, cursor=self.index(position), zoom=self.zoom + self.can_zoom_in)
