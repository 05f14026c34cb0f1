"""The input cells that went into an output element's value."""

from collections.abc import Iterable

import numpy as np

from ...core.errors import UnsupportedError
from ...wgsl import syntax
from ..machine import Machine, Watcher
from ..memory import Region
from ..values import Data, Lanes, aligned

_MOST_NODES = 2**25


class Lineage(Watcher):
    """A taint is a node of a graph. The input cells are its leaves, and each join of two taints makes a new one.

    With `decisions`, whatever a thread writes also descends from the values that its branches have tested.
    """

    def __init__(self, decisions: bool) -> None:
        self._decisions, self._decided = decisions, np.zeros(1, np.int64)
        self._leaves: dict[Region, int] = {}  # the taint of each one's first cell
        self._joins: list[tuple[int, Data, Data]] = []  # the first of some new nodes, and their parents
        self._next, self._joined = 1, 0

    def watch(self, inputs: Iterable[Region]) -> None:
        for region in inputs:
            self._leaves[region] = self._next
            region.taints = np.arange(self._next, self._next + region.cell_count)
            self._next += region.cell_count

    def join(self, a: Data, b: Data) -> Data:
        a, b = np.broadcast_arrays(a, b)
        joined, both = np.maximum(a, b), (a != 0) & (b != 0) & (a != b)
        if count := int(np.count_nonzero(both)):
            self._joined += count
            if self._joined > _MOST_NODES:
                raise UnsupportedError("This run has too many operations to follow. Try a smaller shape, or wl.shrink.")
            self._joins.append((self._next, a[both].astype(np.uint32), b[both].astype(np.uint32)))
            joined[both] = np.arange(self._next, self._next + count)
            self._next += count
        return joined

    def begins(self, machine: Machine) -> None:
        self._decided = np.zeros(1, np.int64)

    def steers(self, machine: Machine, node: syntax.Node, value: Lanes, role: str) -> None:
        if self._decisions:
            self._decided = self.join(self._decided, value.taint[:, 0] * machine.active.mask)

    def stores(self, machine: Machine, value: Lanes) -> Lanes:
        return value.also_tainted(aligned(self._decided, value.data), self.join) if self._decisions else value

    def sources(self, taints: Data) -> dict[Region, Data]:
        """The input cells that these taints descend from."""
        needed = np.zeros(self._next, bool)
        needed[taints] = True
        for first, a, b in reversed(self._joins):
            if (which := needed[first : first + len(a)]).any():
                needed[a[which]] = needed[b[which]] = True
        return {x: np.flatnonzero(needed[first : first + x.cell_count]) for x, first in self._leaves.items()}
