"""A device's buffers and bind groups, kept for reuse. Making them costs more than a small op does."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from ...core.shapes import round_up

STORAGE = "STORAGE|COPY_SRC|COPY_DST"
STAGING = "MAP_READ|COPY_DST"
QUERIES = "QUERY_RESOLVE|COPY_SRC"
_MOST_IDLE_BUFFERS = 512
_CACHED_BINDINGS = 2048


@dataclass(frozen=True, eq=False)
class Block:
    native: Any
    size: int
    usage: str


# A binding's number, and a block with the bytes of it to bind, or a uniform's contents.
Entry: TypeAlias = tuple[int, Block | bytes, int]


class Memory:
    """Idle buffers are kept up to `cap` bytes, and the longest idle go first. They hold whatever they last did."""

    def __init__(self, device: Any, cap: int, largest: int) -> None:
        self._device, self.cap, self._largest = device, cap, largest
        self._by_kind: defaultdict[tuple[str, int], list[Block]] = defaultdict(list)
        self._by_age: OrderedDict[Block, None] = OrderedDict()
        self._returned: deque[Block] = deque()
        self.idle_bytes = self.used_bytes = 0
        self.bind_group = lru_cache(_CACHED_BINDINGS)(self._bind_group)
        self._uniform = lru_cache(_CACHED_BINDINGS)(self._new_uniform)

    def take(self, size: int, usage: str) -> Block:
        self.collect()
        # Eight sizes to an octave, so that shapes that differ a little share buffers.
        size = max(min(round_up(size, max(1 << size.bit_length() >> 4, 256)), self._largest), size)
        if idle := self._by_kind.get((usage, size)):
            block = self._withdraw(idle[-1])
        else:
            block = Block(self._device.create_buffer(size=size, usage=usage), size, usage)
        self.used_bytes += size
        return block

    def give_back(self, blocks: Sequence[Block]) -> None:
        """Safe without the device's lock, as the garbage collector needs."""
        self._returned.extend(reversed(blocks))  # the next job of this kind then gets them in the same roles

    def collect(self) -> None:
        while self._returned:
            block = self._returned.popleft()
            self._by_kind[block.usage, block.size].append(block)
            self._by_age[block] = None
            self.idle_bytes += block.size
            self.used_bytes -= block.size
        while self.idle_bytes > self.cap or len(self._by_age) > _MOST_IDLE_BUFFERS:
            # A queued write to a destroyed buffer would abort the next submission, so it goes first.
            self._device.queue.submit([])
            self._withdraw(next(iter(self._by_age))).native.destroy()

    def _withdraw(self, block: Block) -> Block:
        del self._by_age[block]
        self._by_kind[block.usage, block.size].remove(block)
        self.idle_bytes -= block.size
        return block

    def _new_uniform(self, contents: bytes) -> Any:
        native = self._device.create_buffer(size=len(contents), usage="UNIFORM|COPY_DST")
        self._device.queue.write_buffer(native, 0, contents)
        return native

    def _bind_group(self, layout: Any, entries: tuple[Entry, ...]) -> Any:
        described = [
            {
                "binding": binding,
                "resource": {"buffer": self._uniform(what) if isinstance(what, bytes) else what.native, "size": size},
            }
            for binding, what, size in entries
        ]
        return self._device.create_bind_group(layout=layout, entries=described)
