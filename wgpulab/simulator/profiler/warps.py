"""The model GPU's memory. It runs threads in warps, fetches storage in sectors, and banks its workgroup memory."""

import numpy as np

from ..values import Data

# These are as on NVIDIA's and AMD's GPUs. A bank is one word of 4 bytes wide.
WARP, SECTOR_BYTES, BANKS = 32, 32, 32
IDLE = -1


def by_warp(values: Data, workgroup_size: int, fill: int) -> Data:
    """Turn a row for each thread into a row for each warp. A workgroup's last warp is made whole with `fill`."""
    rows = values.reshape(-1, workgroup_size, values[0].size)
    if spare := -workgroup_size % WARP:
        rows = np.pad(rows, ((0, 0), (0, spare), (0, 0)), constant_values=fill)
    return rows.reshape(-1, WARP * rows.shape[2])


class Requests:
    """The words that some warps ask for, a warp to a row, with IDLE for a thread that takes no part."""

    def __init__(self, words: Data) -> None:
        self._sorted = np.sort(words, 1)
        self._is_new = _firsts(self._sorted)

    @property
    def distinct_words(self) -> Data:
        return self._is_new.sum(1)

    @property
    def threads(self) -> Data:
        """Count each thread once for each word that it asks for."""
        return (self._sorted != IDLE).sum(1)

    @property
    def sectors(self) -> Data:
        return _firsts(self._sorted // (SECTOR_BYTES // 4)).sum(1)

    @property
    def bank_cycles(self) -> Data:
        """A bank gives one word in a cycle, to all the threads that want it."""
        slots = np.arange(len(self._sorted))[:, None] * BANKS + self._sorted % BANKS
        return np.bincount(slots[self._is_new], minlength=len(slots) * BANKS).reshape(-1, BANKS).max(1)

    @property
    def fewest_bank_cycles(self) -> Data:
        return -(-self.distinct_words // BANKS)


def _firsts(rows: Data) -> Data:
    is_new = rows != IDLE
    is_new[:, 1:] &= rows[:, 1:] != rows[:, :-1]
    return is_new
