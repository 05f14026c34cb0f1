"""Who has read or written each cell of memory, kept so that any access that is not ordered with another is found.

An access has a stamp: from the top, its workgroup, the barriers that this had passed, its thread, and its line.
Two are ordered if one thread made both, or if a barrier of their workgroup lies between them.
"""

from typing import NamedTuple

import numpy as np

from ..machine import Access
from ..values import Data, aligned

_LOCAL, _EPOCH, _GROUP, _END = 16, 26, 43, 63
# A cell keeps the greatest stamp under each of these flips: of the last workgroup since its last barrier, the last
# thread and the first; and one of the first workgroup. If any access is unordered with a new one, one of these is.
_FLIPS = np.array([0, (1 << _EPOCH) - (1 << _LOCAL), (1 << _END) - (1 << _GROUP)])
_COLUMNS = np.arange(len(_FLIPS))
_MOST_PENDING = 2**21
MOST_LINES = (1 << _LOCAL) - 1


def stamps_of(ordinals: Data, epochs: Data, local: Data) -> Data:
    """Stamp accesses, leaving out the line. `ordinals` number the workgroups in the order in which they ran."""
    return (ordinals + 1) << _GROUP | epochs % (1 << _GROUP - _EPOCH) << _EPOCH | local << _LOCAL


def in_one_workgroup(a: Data, b: Data) -> Data:
    return a >> _GROUP == b >> _GROUP


class Stamp(NamedTuple):
    ordinal: int
    local: int
    line: int

    @classmethod
    def of(cls, stamp: int) -> "Stamp":
        return cls(
            (int(stamp) >> _GROUP) - 1, int(stamp) >> _LOCAL & (1 << _EPOCH - _LOCAL) - 1, int(stamp) & MOST_LINES
        )


def flattened(access: Access, stamps: Data, line: int) -> tuple[Data, Data]:
    """The cells that the running threads touch, and the stamp of each."""
    cells = access.binding.region.cells(access.scalar, access.active.of(access.addresses))
    own = access.active.of(stamps) + min(line, MOST_LINES)
    return cells.ravel(), own if cells.size == len(own) else np.broadcast_to(aligned(own, cells), cells.shape).ravel()


class History:
    """This holds past reads, or past writes. Most reads never meet a write, so they are entered only on demand."""

    def __init__(self, cell_count: int) -> None:
        self._cell_count = cell_count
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
            self._table = np.zeros((self._cell_count, len(_FLIPS)), np.int64)
        places = cells[:, None] * len(_FLIPS) + _COLUMNS
        np.maximum.at(self._table.reshape(-1), places.ravel(), (stamps[:, None] ^ _FLIPS).ravel())
        self.is_empty = False

    def _catch_up(self) -> None:
        pending, self._pending, self._pending_size = self._pending, [], 0
        for each in pending:
            self.add(*flattened(*each))

    def unordered(self, cells: Data, stamps: Data) -> Data:
        """Give each access the stamp of one that is not ordered with it, or 0. Give None if all are 0."""
        if self.is_empty:
            return None
        if self._pending:
            self._catch_up()
        kept = self._table.take(cells, 0)
        others = kept ^ _FLIPS
        differs = others ^ stamps[:, None]
        found = np.logical_and(differs >> _LOCAL, kept)
        if not np.count_nonzero(found):
            return None
        found &= (differs >= 1 << _GROUP) | (differs < 1 << _EPOCH)
        return others[np.arange(len(cells)), found.argmax(1)] * found.any(1) if found.any() else None

    def includes(self, cells: Data, stamps: Data) -> Data:
        """Whether each thread lies within a range of several that have touched its cell since the last barrier."""
        kept, own = (self._table[cells] ^ _FLIPS) >> _LOCAL, stamps >> _LOCAL
        low, high = kept.min(1), kept.max(1)
        in_group = (1 << _EPOCH - _LOCAL) - 1
        is_among = (kept[:, 1] & in_group <= own & in_group) & (own & in_group <= kept[:, 0] & in_group)
        return (low < high) & is_among & (low >> _GROUP - _LOCAL <= own >> _GROUP - _LOCAL) & (own <= high)
