"""What a Trace answers with. Each draws itself in a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.drawing import Drawable
from ...core.dtypes import Array
from ...core.errors import InputError, brief
from ...simulator.machine import Thread

# As on NVIDIA's and AMD's GPUs.
WARP, SECTOR_BYTES, BANKS = 32, 32, 32
_LEAST_USED = 0.66  # of the sectors fetched, for an access to count as coalesced. A misaligned run uses 4 of 5
_TURNS_MEASURED = 64
_INDICES_LISTED = 4


@dataclass(frozen=True, repr=False, eq=False)
class Origin(Drawable):
    """Where an output element came from, in the simulator. `thread` and `line` are None if nothing wrote it.

    `inputs` has for each buffer the indices, one to a row, of the elements that went into the value. `offsets` has
    the same as flat offsets, by the input's position in the case.
    """

    element: str
    thread: Thread | None
    line: int | None
    pass_index: int | None
    inputs: Mapping[str, Array]
    offsets: Mapping[int, Array]
    shapes: Mapping[str, tuple[int, ...]]
    written: str  # who wrote it and where, in words
    file: str = ""  # that `line` is in, if it came from one

    @property
    def summary(self) -> str:
        if self.thread is None:
            return f"{self.element} is never written."
        sources = "; ".join(_indices_in_words(name, indices) for name, indices in self.inputs.items())
        return f"{self.element} is {self.written}, from {sources or 'no input'}."

    def __repr__(self) -> str:
        return self.summary


def _indices_in_words(name: str, indices: Array) -> str:
    """As a slice if they fill a box, which may have a step."""
    axes = [np.unique(each) for each in indices.T]
    steps = [np.unique(np.diff(each)) for each in axes]
    if np.prod([len(each) for each in axes]) == len(indices) and all(len(each) <= 1 for each in steps):
        parts = [
            f"{x[0]}" if len(x) == 1 else f"{x[0]}:{x[-1] + 1}" + (f":{step[0]}" if step[0] > 1 else "")
            for x, step in zip(axes, steps, strict=True)
        ]
        return f"{name}[{', '.join(parts)}]" if parts else name
    listed = ", ".join(f"{name}{each}" for each in indices[:_INDICES_LISTED].tolist())
    return listed if len(indices) <= _INDICES_LISTED else f"{listed} and {len(indices) - _INDICES_LISTED:,} more"


@dataclass(frozen=True, repr=False, eq=False)
class Values(Drawable):
    """A variable in one workgroup, in the simulator. A turn is one time that any of its threads passed the line.

    `array` has the shape (turns, threads), then the variable's own. It only means something where `active` is true.
    `lines` has each turn's line. Of `total` turns, the first few thousand are kept.
    """

    name: str
    workgroup: tuple[int, int, int]
    array: Array
    active: Array
    lines: Sequence[int]
    total: int

    def of(self, thread: int) -> Array:
        """The values that the thread with this local_invocation_index had, turn by turn."""
        if not isinstance(thread, int | np.integer) or not 0 <= thread < self.active.shape[1]:
            raise InputError(f"thread is a number from 0 to {self.active.shape[1] - 1}, not {brief(thread)}.", "thread")
        return np.asarray(self.array[self.active[:, thread], thread])

    @property
    def summary(self) -> str:
        if not self.total:
            return f"`{self.name}`: no thread of workgroup {self.workgroup} gets there."
        lines = sorted(set(self.lines))
        turns = "1 turn" if self.total == 1 else f"{self.total:,} turns"
        kept = f", of which the first {len(self.lines):,} are kept" if len(self.lines) < self.total else ""
        where = f"line{'s' if len(lines) > 1 else ''} {', '.join(map(str, lines))}"
        return f"`{self.name}` at {where}, in workgroup {self.workgroup}: {turns}{kept}."

    def __repr__(self) -> str:
        idle = np.broadcast_to(~self.active.reshape(self.active.shape + (1,) * (self.array.ndim - 2)), self.array.shape)
        return f"{self.summary}\n{np.ma.masked_array(self.array, idle)}"


@dataclass(frozen=True, repr=False, eq=False)
class Access(Drawable):
    """One read or write in the source, in one workgroup of the simulator.

    `addresses` has the shape (turns, threads): each thread's offset in bytes, or -1 if it was idle. A thread moves
    `width` bytes. Costs are those of a model GPU, with 32 threads to a warp, 32-byte sectors and 32 banks.
    """

    line: int
    text: str
    variable: str
    space: str
    verb: str  # reads, writes, or for an atomic, updates
    width: int
    addresses: Array

    @property
    def writes(self) -> bool:
        return self.verb != "reads"

    @cached_property
    def _warps(self) -> list[Array]:
        """The distinct words that each warp touches in each of some turns."""
        turns = self.addresses[:: -(-len(self.addresses) // _TURNS_MEASURED)]
        starts = (row[at : at + WARP] for row in turns for at in range(0, len(row), WARP))
        within = np.arange(0, self.width, 4)
        return [np.unique((x[x >= 0, None] + within) // 4) for x in starts if (x >= 0).any()]

    @cached_property
    def coalescing(self) -> float | None:
        """For storage: the fewest sectors that could hold what the warps touch, over the sectors that do."""
        if self.space != "storage":
            return None
        needed = sum(-(-4 * len(words) // SECTOR_BYTES) for words in self._warps)
        return needed / sum(len(np.unique(4 * words // SECTOR_BYTES)) for words in self._warps)

    @cached_property
    def bank_conflicts(self) -> int | None:
        """For workgroup memory: how many times longer than it need be the worst warp's access takes. 1 is best."""
        if self.space != "workgroup":
            return None
        return max(-(-int(np.bincount(x % BANKS).max()) // -(-len(x) // BANKS)) for x in self._warps)

    @property
    def is_slow(self) -> bool:
        return (self.coalescing or 1) < _LEAST_USED or (self.bank_conflicts or 1) > 1

    @property
    def summary(self) -> str:
        if self.coalescing is None:
            return f"{self.bank_conflicts}-way bank conflict" if self.is_slow else "no bank conflict"
        return f"not coalesced: {1 / self.coalescing:.2g} times the memory traffic" if self.is_slow else "coalesced"

    def __repr__(self) -> str:
        return f"line {self.line} {self.verb} {self.text}: {self.summary}"


class Accesses(list[Access], Drawable):
    def __repr__(self) -> str:
        return "\n".join(map(repr, self)) or "No thread of this workgroup touches shared memory."
