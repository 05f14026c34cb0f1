"""Bytes to and from a device, and arrays that stay there."""

import itertools
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...core.shapes import Shape, round_up
from ...program.job import Allocation
from ...program.tensor import Resident
from . import private
from .device import Device
from .memory import STAGING, Block

# Up to this size, copying on the host costs less than another call to the driver.
_SMALL_BYTES = 2**16
_PIECE_BYTES = 2**23


def fill(device: Device, block: Block, allocation: Allocation) -> None:
    if allocation.padding is None:
        return
    head = allocation.head
    direct = len(head) // 4 * 4 if len(head) > _SMALL_BYTES else 0
    tail = head[direct:].tobytes().ljust(allocation.size - direct, bytes([allocation.padding]))
    queue = device.native.queue
    for offset in range(0, direct, _PIECE_BYTES):
        if offset:  # the driver holds a copy of each write until the queue has run it
            submit_and_wait(device, device.native.create_command_encoder(), block)
        queue.write_buffer(block.native, offset, head[offset : min(offset + _PIECE_BYTES, direct)])
    if len(tail):
        queue.write_buffer(block.native, direct, tail)


def submit_and_wait(device: Device, encoder: Any, any_block: Block) -> None:
    submit_and_read(device, encoder, [(any_block, 4)])


def submit_and_read(
    device: Device, encoder: Any, parts: Sequence[tuple[Block, int]], meanwhile: Callable[[], None] = lambda: None
) -> list[Array]:
    """Submit the encoder's commands, and give so many bytes of each block afterwards. The wait is spent `meanwhile`."""
    results = [np.empty(round_up(size, 4), np.uint8) for _, size in parts]
    # One staging buffer takes as much as it holds at a time, since each mapping waits for the device.
    rounds: list[list[tuple[Block, int, Array]]] = [[]]
    filled = 0
    for (block, _), result in zip(parts, results, strict=True):
        for start in range(0, len(result), _PIECE_BYTES):
            piece = result[start : start + _PIECE_BYTES]
            if (filled := filled + len(piece)) > _PIECE_BYTES:
                rounds.append([])
                filled = len(piece)
            rounds[-1].append((block, start, piece))
    for number, pieces in enumerate(rounds):
        _read(device, device.native.create_command_encoder() if number else encoder, pieces, meanwhile)
    return [result[:size] for result, (_, size) in zip(results, parts, strict=True)]


def _read(
    device: Device, encoder: Any, pieces: Sequence[tuple[Block, int, Array]], meanwhile: Callable[[], None]
) -> None:
    """Fill each piece from its place in its block."""
    if not pieces:
        device.submit(encoder)
        meanwhile()
        return
    *offsets, total = itertools.accumulate((len(piece) for _, _, piece in pieces), initial=0)
    staging = device.memory.take(total, STAGING)
    try:
        for (block, start, piece), offset in zip(pieces, offsets, strict=True):
            private.copy_buffer(encoder, block.native, start, staging.native, offset, len(piece))
        device.submit(encoder)
        meanwhile()
        private.map_submitted(staging.native)
        mapped = np.frombuffer(staging.native.read_mapped(copy=False), np.uint8)
        for (_, _, piece), offset in zip(pieces, offsets, strict=True):
            piece[:] = mapped[offset : offset + len(piece)]
    finally:
        if staging.native.map_state == "mapped":
            staging.native.unmap()
        # An interrupt can leave a mapping pending, and submitting such a buffer aborts the process.
        if staging.native.map_state == "unmapped":
            device.memory.give_back([staging])


class Lease:
    """A block that goes back to its device with the last reference to this."""

    def __init__(self, device: Device, block: Block) -> None:
        self.device, self.block = device, block
        weakref.finalize(self, device.memory.give_back, [block]).atexit = False


class DeviceArray(Resident):
    """An array on a GPU. `wl.run` takes it, and then leaves its results there too; `numpy()` fetches it."""

    def __init__(self, lease: Lease, dtype: np.dtype[Any], shape: Shape, known: Array | None) -> None:
        self.lease, self.dtype, self.shape, self.adapter = lease, dtype, shape, lease.device.adapter
        self.known = known

    def reshaped(self, dtype: np.dtype[Any], shape: Shape) -> "DeviceArray":
        """The same bytes. No kernel writes to its inputs, so they can be shared."""
        known = None if self.known is None else self.known.reshape(-1).view(dtype).reshape(shape)
        return DeviceArray(self.lease, dtype, shape, known)

    def read(self) -> Array:
        return download([self])[0]

    def numpy(self) -> Array:
        return self.read() if self.known is None else self.known.copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.read(),)  # another process gets the values

    def __repr__(self) -> str:
        return f"<{self.dtype.name} {self.shape} on {self.adapter}>"


def download(arrays: Sequence[DeviceArray]) -> list[Array]:
    """They must all be on one device."""
    raws: Iterator[Array] = iter(())
    if parts := [(x.lease.block, math.prod(x.shape) * x.dtype.itemsize) for x in arrays if x.known is None]:
        device = arrays[0].lease.device
        with device.in_use():
            raws = iter(submit_and_read(device, device.native.create_command_encoder(), parts))
    return [next(raws).view(x.dtype).reshape(x.shape) if x.known is None else x.known for x in arrays]
