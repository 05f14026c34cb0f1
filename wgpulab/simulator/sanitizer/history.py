"""The race rule, and a record of accesses that applies it to many threads at once.

Two accesses to one cell of memory race if they are in one pass, one of them writes, and they are not ordered:

1. Accesses of different workgroups are never ordered.
2. Within a workgroup, they are ordered if a barrier for their kind of memory lies between them.
3. Otherwise those of different subgroups are not ordered.
4. Within a subgroup, they are ordered if a `subgroupBarrier` lies between them, or if one thread made both.

An access's stamp holds those facts as fields of one integer, in that order from the top. So the highest field in
which two stamps differ decides: if it says who made the access they race, and if it says when they do not.
"""

import math
from typing import NamedTuple

import numpy as np

from ..machine import Access, Batch
from ..values import Data, aligned

_BITS = 61
_PRESENT = 2 << _BITS  # Every stamp has this bit, so zero stands for none.
COUNTS = 1 << _BITS  # An access whose line is not waived has this bit, so that no waived one takes its place.
_MOST_PENDING = 2**21


class Stamp(NamedTuple):
    workgroup: int
    barriers: int
    subgroup: int
    subgroup_barriers: int
    thread: int  # This counts within the subgroup.
    line: int


class StampFormat:
    """This says where a stamp's fields lie, for one kind of memory in one pass."""

    def __init__(self, batch: Batch, space: str, lines: int, has_subgroup_barriers: bool) -> None:
        # Where no barrier tells subgroups apart, a whole workgroup counts as one.
        self.subgroup_size = batch.subgroup_size if has_subgroup_barriers else batch.size
        largest = math.prod(batch.grid) - 1, (batch.size - 1) // self.subgroup_size, self.subgroup_size - 1, lines
        workgroup, subgroup, thread, line = (each.bit_length() for each in largest)
        spare = _BITS - workgroup - subgroup - thread - line
        inner = spare // 2 * has_subgroup_barriers
        widths = Stamp(workgroup, spare - inner, subgroup, inner, thread, line)
        self._shifts = Stamp(*(sum(widths[at + 1 :]) for at in range(len(widths))))
        self.masks = masks = Stamp(*((1 << bits) - 1 << at for bits, at in zip(widths, self._shifts, strict=True)))
        self._who = masks.workgroup | masks.subgroup | masks.thread
        self._when = _PRESENT | masks.barriers | masks.subgroup_barriers
        # A cell keeps its greatest stamp, and the greatest with each field of "who" turned upside down. That gives the
        # highest and the lowest of each, so if any earlier access races with a new one, one of those does.
        turned = (masks.workgroup * (space == "storage"), masks.subgroup, masks.thread)
        self.flips = np.array([0, *filter(None, turned)])

    def stamps(self, batch: Batch, barriers: Data, subgroup_barriers: Data) -> Data:
        """Stamp each thread's accesses, leaving out the line. The counts of barriers are for each thread."""
        subgroup, thread = np.divmod(batch.local, self.subgroup_size)
        who = batch.workgroups[batch.group] << self._shifts.workgroup | subgroup << self._shifts.subgroup
        return _PRESENT | who | thread << self._shifts.thread | self.when(barriers, subgroup_barriers)

    def when(self, barriers: Data, subgroup_barriers: Data) -> Data:
        return barriers << self._shifts.barriers | subgroup_barriers << self._shifts.subgroup_barriers

    def race(self, a: Data, b: Data) -> Data:
        differing = a ^ b
        return differing & self._who > differing & self._when

    def read(self, stamp: int) -> Stamp:
        return Stamp(*((int(stamp) & mask) >> at for mask, at in zip(self.masks, self._shifts, strict=True)))


def flattened(access: Access, stamps: Data, line: int) -> tuple[Data, Data]:
    """The cells that the running threads touch, and the stamp of each."""
    cells = access.binding.region.cells(access.scalar, access.active.of(access.addresses))
    own = access.active.of(stamps) + line
    return cells.ravel(), own if cells.size == len(own) else np.broadcast_to(aligned(own, cells), cells.shape).ravel()


class History:
    """This holds past accesses of one kind. Most reads never meet a write, so they are entered only on demand."""

    def __init__(self, cell_count: int, stamp_format: StampFormat) -> None:
        self._cell_count, self._format = cell_count, stamp_format
        self._table: Data = None
        self._pending: list[tuple[Access, Data, int]] = []
        self._pending_size = 0
        self.is_empty = True

    def forget(self) -> None:
        """All that has happened is ordered before all that will."""
        self._pending, self._pending_size, self.is_empty = [], 0, True

    def add_later(self, access: Access, stamps: Data, line: int) -> None:
        self._pending.append((access, stamps, line))
        self._pending_size += max(access.addresses.size, len(stamps), 256)
        self.is_empty = False
        if self._pending_size > _MOST_PENDING:
            self._catch_up()

    def add(self, cells: Data, stamps: Data) -> None:
        if self._table is None:
            self._table = np.zeros((len(self._format.flips), self._cell_count), np.int64)
        for kept, flip in zip(self._table, self._format.flips, strict=True):
            np.maximum.at(kept, cells, stamps ^ flip)
        self.is_empty = False

    def _catch_up(self) -> None:
        pending, self._pending, self._pending_size = self._pending, [], 0
        for each in pending:
            self.add(*flattened(*each))

    def latest(self, cells: Data) -> Data:
        """Give the greatest stamp of each cell, or 0. Give None if all are 0."""
        if self.is_empty:
            return None
        self._catch_up()
        return kept if np.count_nonzero(kept := self._table[0].take(cells)) else None

    def unordered(self, cells: Data, stamps: Data) -> Data:
        """Give each access the stamp of one that is not ordered with it, or 0. Give None if all are 0."""
        if self.latest(cells) is None:
            return None
        others = self._table.take(cells, 1) ^ self._format.flips[:, None]
        found = self._format.race(others, stamps)
        return others[found.argmax(0), np.arange(len(cells))] * found.any(0) if np.count_nonzero(found) else None
