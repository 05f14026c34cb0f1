"""What a Trace answers with. Each draws itself in a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.drawing import Drawable
from ...core.dtypes import Array
from ...core.errors import InputError, brief
from ...simulator.machine import Thread
from ...simulator.profiler.warps import IDLE, SECTOR_BYTES, Requests, by_warp

_LEAST_USED = 0.66  # of the sectors fetched, for an access to count as coalesced. A misaligned run uses 4 of 5
_ITERATIONS_MEASURED = 64
_INDICES_LISTED = 4


@dataclass(frozen=True, repr=False, eq=False)
class Origin(Drawable):
    """Where an output element came from, in the simulator.

    Attributes:
        element: The element, as in "y[5, 0]".
        thread: The thread that wrote it last, or None if nothing wrote it.
        line: The line that wrote it, or None.
        pass_index: The pass that wrote it, or None.
        inputs: For each buffer by name, the indices of the elements that went into the value, one index to a row.
        offsets: The same elements as flat offsets, by the input's position in the case.
        shapes: The shape of each buffer in `inputs`.
        written: Which thread wrote it and where, in words.
        file: The file that `line` is in, if the shader came from files.

    Examples:
        >>> origin = wl.trace(wl.check("Relu", shape=8, variant="naive")).origin(5)
        >>> origin.thread.local, origin.offsets[0].tolist()
        (5, [5])
    """

    element: str
    thread: Thread | None
    line: int | None
    pass_index: int | None
    inputs: Mapping[str, Array]
    offsets: Mapping[int, Array]
    shapes: Mapping[str, tuple[int, ...]]
    written: str
    file: str = ""

    @property
    def summary(self) -> str:
        """All of it in a sentence."""
        if self.thread is None:
            return f"{self.element} is never written."
        sources = "; ".join(_indices_in_words(name, indices) for name, indices in self.inputs.items())
        return f"{self.element} is {self.written}, from {sources or 'no input'}."

    def __repr__(self) -> str:
        return self.summary


def _indices_in_words(name: str, indices: Array) -> str:
    """Spell some indices, as a slice if they fill a box, which may have a step."""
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
    """A variable in one workgroup. It has a row for each time that any thread passed the line.

    Attributes:
        name: The variable's name.
        workgroup: The workgroup's (x, y, z).
        array: The values, with the shape (rows, threads) and then the variable's own shape.
        active: Whether each thread took part in each row. Where it did not, `array` means nothing.
        lines: The line of each row.
        total: How many rows there were. Only the first few thousand are kept.
        iterations: For each row, the iteration of each loop around its line, counting from 0.
        recorded_on: The adapter that recorded the values. It is empty if they are the simulator's.
        unrecorded: The lines that change the variable in a way that the adapter cannot record.

    Examples:
        >>> values = wl.trace(wl.check("Hardmax", [1.0, 5.0, 2.0], variant="naive")).values("best")
        >>> values.array[values.active].tolist()
        [1.0, 5.0]
    """

    name: str
    workgroup: tuple[int, int, int]
    array: Array
    active: Array
    lines: Sequence[int]
    total: int
    iterations: Sequence[tuple[int, ...]]
    recorded_on: str = ""
    unrecorded: Sequence[int] = ()

    def of(self, thread: int) -> Array:
        """Give the values that one thread had, in order.

        Parameters:
            thread: The thread's `local_invocation_index`.

        Examples:
            >>> values = wl.trace(wl.check("Hardmax", [[1.0, 5.0], [7.0, 2.0]], variant="naive")).values("best")
            >>> values.of(thread=1).tolist()
            [7.0]
        """
        if not isinstance(thread, int | np.integer) or not 0 <= thread < self.active.shape[1]:
            raise InputError(f"thread is a number from 0 to {self.active.shape[1] - 1}, not {brief(thread)}.", "thread")
        return np.asarray(self.array[self.active[:, thread], thread])

    @property
    def summary(self) -> str:
        """The lines and the number of rows, in a sentence."""
        if not self.total:
            return f"`{self.name}`: no thread of workgroup {self.workgroup} gets there."
        lines = sorted(set(self.lines))
        times = "once" if self.total == 1 else f"{self.total:,} times"
        kept = f", of which the first {len(self.lines):,} are kept" if len(self.lines) < self.total else ""
        gaps = "".join(f" The GPU cannot record what line {each} does to it." for each in self.unrecorded)
        by = f" on {self.recorded_on}" if self.recorded_on else ""
        where = f"line{'s' if len(lines) > 1 else ''} {', '.join(map(str, lines))}"
        return f"`{self.name}` at {where}, in workgroup {self.workgroup}: recorded {times}{by}{kept}.{gaps}"

    def __repr__(self) -> str:
        idle = np.broadcast_to(~self.active.reshape(self.active.shape + (1,) * (self.array.ndim - 2)), self.array.shape)
        return f"{self.summary}\n{np.ma.masked_array(self.array, idle)}"


@dataclass(frozen=True, repr=False, eq=False)
class Access(Drawable):
    """One read or write in a shader's source, as one workgroup made it in the simulator.

    Its costs are those of a model GPU. That GPU runs threads in warps of 32, fetches storage in sectors of 32 bytes,
    and has 32 banks of workgroup memory, each 4 bytes wide.

    Attributes:
        line: The line.
        text: The access as it is written.
        variable: The name of the buffer or the workgroup variable.
        space: "storage" or "workgroup".
        verb: "reads", "writes", or for an atomic, "updates".
        width: How many bytes one thread moves.
        addresses: Each thread's offset in bytes, or -1 if it was idle, with the shape (times run, threads).
        iterations: For each time that it ran, the iteration of each loop around it, counting from 0.

    Examples:
        >>> access = wl.trace(wl.check("Relu", shape=64, variant="naive")).accesses()[0]
        >>> access.addresses[0, :4].tolist(), access.coalescing
        ([0, 4, 8, 12], 1.0)
    """

    line: int
    text: str
    variable: str
    space: str
    verb: str  # reads, writes, or for an atomic, updates
    width: int
    addresses: Array
    iterations: Sequence[tuple[int, ...]]

    @property
    def writes(self) -> bool:
        return self.verb != "reads"

    @cached_property
    def _requests(self) -> Requests:
        """These are the words that each warp touches in each of some iterations."""
        iterations = self.addresses[:: -(-len(self.addresses) // _ITERATIONS_MEASURED)]
        starts = iterations.reshape(-1, 1)
        words = np.where(starts >= 0, (starts + np.arange(0, self.width, 4)) // 4, IDLE)
        return Requests(by_warp(words, iterations.shape[1], IDLE))

    @cached_property
    def coalescing(self) -> float | None:
        """This is the share of the storage sectors fetched that the warps really need. 1 is best."""
        if self.space != "storage":
            return None
        needed = -(-4 * self._requests.distinct_words // SECTOR_BYTES)
        return float(needed.sum() / self._requests.sectors.sum())

    @cached_property
    def bank_conflicts(self) -> int | None:
        """This is how many times longer the worst warp's workgroup access takes than it needs to. 1 is best."""
        if self.space != "workgroup":
            return None
        return int((-(-self._requests.bank_cycles // np.maximum(self._requests.fewest_bank_cycles, 1))).max())

    @property
    def is_slow(self) -> bool:
        return (self.coalescing or 1) < _LEAST_USED or (self.bank_conflicts or 1) > 1

    @property
    def summary(self) -> str:
        """The cost in words."""
        if self.coalescing is None:
            return f"{self.bank_conflicts}-way bank conflict" if self.is_slow else "no bank conflict"
        return f"not coalesced: {1 / self.coalescing:.2g} times the memory traffic" if self.is_slow else "coalesced"

    def __repr__(self) -> str:
        return f"line {self.line} {self.verb} {self.text}: {self.summary}"


class Accesses(list[Access], Drawable):
    """A list with an Access for each read and write, in the order of their lines. It prints one to a line.

    Examples:
        >>> sorted(access.verb for access in wl.trace(wl.check("Relu", variant="naive")).accesses())
        ['reads', 'writes']
    """

    def __repr__(self) -> str:
        return "\n".join(map(repr, self)) or "No thread of this workgroup touches shared memory."
