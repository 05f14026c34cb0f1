"""Work for a device, fully spelled out. It is plain data, so it can go to another process or to a browser."""

import base64
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from ..core.dtypes import Array
from ..core.shapes import round_up
from .tensor import Buffer, Resident, Tensor

SlotKind: TypeAlias = Literal["read-only-storage", "storage", "uniform", "immediate"]

GUARD_BYTE = 0xC3
_GUARD_BYTES = 1024
# Fills what follows an input, so that reading it shows. Unlike the guard, or copying it there would not.
JUNK_BYTE = 0x7B
# Room for the widest access. It also keeps bindings from being empty, which aborts the process.
_PADDING = 64
_NO_BYTES = np.empty(0, np.uint8)


def in_base64(data: Array | bytes) -> str:
    return base64.b64encode(data if isinstance(data, bytes) else data.tobytes()).decode()


@dataclass(frozen=True)
class Slot:
    group: int
    binding: int  # -1 for an immediate, which is in no group
    kind: SlotKind
    resource: Buffer | bytes
    size: int | None = None  # the bytes that the shader sees, if not the whole allocation


@dataclass(frozen=True, eq=False)
class Repeat:
    """Neighbouring passes that share one of these are a loop's body. They keep their own count, in a buffer."""

    times: int


@dataclass(frozen=True)
class Pass:
    name: str
    source: str
    slots: tuple[Slot, ...]
    grid: tuple[int, int, int]
    entry_point: str = "main"
    repeat: Repeat | None = None
    subgroup_size: int | None = None  # the one that its author intends
    origins: tuple[tuple[str, int], ...] = ()  # for each line of a preprocessed source, its file and its line there
    target: str = "webgpu"  # or "wgpu", for a shader that browsers need not accept

    @cached_property
    def immediates(self) -> bytes:
        return b"".join(x.resource for x in self.slots if x.kind == "immediate" and isinstance(x.resource, bytes))


@dataclass(frozen=True)
class Allocation:
    """`size` bytes: `head`, then `padding` repeated. With no padding the buffer is left as it comes."""

    size: int
    head: Array
    padding: int | None


@dataclass(frozen=True)
class Output:
    array: Array
    overrun_bytes: int  # guard bytes that changed
    failure: str = ""  # why the run is wrong, whatever the values


@dataclass(frozen=True)
class Job:
    passes: Sequence[Pass]
    outputs: Sequence[Tensor]
    trusted: bool = False  # may be compiled without wgpu's runtime checks
    # These outputs start as the given arrays, followed by a guard that shows overruns.
    poison: Mapping[Buffer, Array] = field(default_factory=dict)
    # A user's kernel may write all of a packed output's last word, which the library's never do.
    writes_whole_words: bool = False
    # The values of inputs that were planned without any.
    feeds: Mapping[Tensor, Array | Resident] = field(default_factory=dict)

    @property
    def only_reads_inputs(self) -> bool:
        """Whether an input that is on the device already can be bound as it is."""
        return not self.writes_whole_words and not self.poison

    @cached_property
    def buffers(self) -> list[Buffer]:
        bound = [slot.resource for each in self.passes for slot in each.slots if not isinstance(slot.resource, bytes)]
        return list(dict.fromkeys([*bound, *(each.storage for each in self.outputs)]))

    @cached_property
    def largest_buffer(self) -> int:
        return max((buffer.nbytes for buffer in self.buffers), default=0)

    def order(self) -> Iterator[int]:
        """The passes' positions, as they run."""
        for repeat, positions in itertools.groupby(range(len(self.passes)), lambda at: self.passes[at].repeat):
            for body in itertools.repeat(list(positions), repeat.times if repeat else 1):
                yield from body

    def contents(self, buffer: Buffer) -> Array | Resident | None:
        """What a buffer holds before the first pass, poison aside."""
        return self.feeds.get(buffer, buffer.data) if isinstance(buffer, Tensor) else None

    def size_of(self, buffer: Buffer, largest_binding: int) -> int:
        guard = _GUARD_BYTES if buffer in self.poison else 0
        return min(round_up(max(buffer.nbytes, 1), _PADDING) + guard, largest_binding // 4 * 4)

    def allocation(self, buffer: Buffer, largest_binding: int) -> Allocation:
        size, data = self.size_of(buffer, largest_binding), self.poison.get(buffer, self.contents(buffer))
        if data is not None:
            head = (data if isinstance(data, np.ndarray) else data.read()).ravel().view(np.uint8)
            return Allocation(size, head, GUARD_BYTE if buffer in self.poison else JUNK_BYTE)
        # What an earlier run left in scratch memory could hide from a check a pass that reads it too early.
        return Allocation(size, _NO_BYTES, JUNK_BYTE if self.poison or self.writes_whole_words else None)

    def guard_start(self, tensor: Tensor) -> int:
        bound = [slot.size or 0 for each in self.passes for slot in each.slots if slot.resource is tensor.storage]
        return max([round_up(tensor.nbytes, 4 if self.writes_whole_words else 1), *bound])

    def output(self, tensor: Tensor, raw: Array) -> Output:
        guarded = tensor.storage in self.poison
        overrun = int(np.count_nonzero(raw[self.guard_start(tensor) :] != GUARD_BYTE)) if guarded else 0
        return Output(raw[: tensor.nbytes].view(tensor.dtype.numpy).reshape(tensor.shape), overrun)

    def to_json(self, largest_binding: int, encode: Callable[[Array | bytes], Any] = in_base64) -> dict[str, Any]:
        """All that another program needs to run it. Buffers go by their positions."""
        places = {buffer: at for at, buffer in enumerate(self.buffers)}

        def slot_json(slot: Slot) -> dict[str, Any]:
            held = slot.resource
            contents = {"bytes": encode(held)} if isinstance(held, bytes) else {"buffer": places[held]}
            return {"group": slot.group, "binding": slot.binding, "kind": slot.kind, "size": slot.size, **contents}

        allocations = (self.allocation(each, largest_binding) for each in self.buffers)
        return {
            "guard": GUARD_BYTE,
            "buffers": [{"size": x.size, "head": encode(x.head), "padding": x.padding or 0} for x in allocations],
            "passes": [
                {"source": x.source, "entry": x.entry_point, "grid": x.grid, "slots": list(map(slot_json, x.slots))}
                | {"immediateSize": len(x.immediates)}
                for x in self.passes
            ],
            "order": list(self.order()),
            "outputs": [{"buffer": places[each.storage], "end": self.guard_start(each)} for each in self.outputs],
        }
