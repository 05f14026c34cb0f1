"""Where an output element came from: the thread that wrote it, and the input cells that went into its value."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...core.errors import UnsupportedError
from ...wgsl import syntax
from ..machine import Access, Machine, Thread, Watcher
from ..memory import Region
from ..values import Data, Lanes, aligned

_MOST_NODES = 2**25


@dataclass(frozen=True)
class Write:
    pass_index: int
    workgroup: int
    thread: Thread
    line: int
    count: int  # of all the writes to the element, of which this is the last


class LastWrite(Watcher):
    """`region` is set before the run. The element is the bits from `first_bit` to `end_bit`."""

    region: Region

    def __init__(self, first_bit: int, end_bit: int) -> None:
        self._first_bit, self._end_bit = first_bit, end_bit
        self.found: Write | None = None

    def _record(self, machine: Machine, access: Access, is_mine: Data = True) -> None:
        if access.binding.region is self.region:
            start = 8 * access.addresses
            hits = (start < self._end_bit) & (start + 8 * access.scalar.size > self._first_bit) & is_mine
            rows = np.flatnonzero(hits.reshape(len(hits), -1).any(1) & access.active.mask)
            if rows.size:
                batch, count = machine.batch, rows.size + (self.found.count if self.found else 0)
                workgroup = int(batch.workgroups[batch.group[rows[-1]]])
                self.found = Write(
                    batch.pass_index, workgroup, batch.thread(rows[-1]), machine.line(access.node), count
                )

    def writes(self, machine: Machine, access: Access, value: Lanes) -> None:
        self._record(machine, access)

    def updates(self, machine: Machine, access: Access, function: str, operand: Lanes | None) -> Data:
        width = self._end_bit - self._first_bit
        if operand and width < 32 and function in ("Xor", "Or"):  # its neighbours share the word
            self._record(machine, access, operand.data >> self._first_bit % 32 & (1 << width) - 1 != 0)
        elif operand:
            self._record(machine, access)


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
