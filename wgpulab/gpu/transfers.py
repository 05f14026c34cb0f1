"""Bytes to and from a device, and arrays that stay there."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..dtypes import Array
from ..program.job import Allocation
from ..program.tensor import Resident
from ..program.wgsl_types import round_up
from ..shapes import Shape
from .device import Device, driver_errors
from .memory import STAGING, Block

# Up to this size, copying on the host costs less than another call to the driver.
_SMALL_BYTES = 2**16


def fill(device: Device, block: Block, allocation: Allocation) -> None:
    if allocation.padding is None:
        return
    head = allocation.head
    direct = len(head) // 4 * 4 if len(head) > _SMALL_BYTES else 0
    tail = np.full(allocation.size - direct, allocation.padding, np.uint8)
    tail[: len(head) - direct] = head[direct:]
    for offset, part in ((0, head[:direct]), (direct, tail)):
        if len(part):
            device.native.queue.write_buffer(block.native, offset, part)


def submit_and_read(device: Device, encoder: Any, parts: Sequence[tuple[Block, int]]) -> list[Array]:
    """Submit the encoder's commands, and return so many bytes of each block, as they are afterwards."""
    sizes = [round_up(size, 4) for _, size in parts]
    # Small parts share a staging buffer, since each mapping waits for the device.
    shared = sum(sizes) <= _SMALL_BYTES
    places: list[tuple[Block, int]] = []
    stagings: list[Block] = []
    try:
        offset = 0
        for (block, _), size in zip(parts, sizes, strict=True):
            if not (shared and stagings):
                stagings.append(device.memory.take(sum(sizes) + 16 * len(sizes) if shared else size + 4, STAGING))
                offset = 0
            encoder.copy_buffer_to_buffer(block.native, 0, stagings[-1].native, offset, size)
            places.append((stagings[-1], offset))
            offset += round_up(size, 16)
        device.native.queue.submit([encoder.finish()])
        contents = {staging: _mapped_copy(staging) for staging in stagings}
    finally:
        device.memory.give_back([each for each in stagings if each.native.map_state == "unmapped"])
    return [contents[staging][start : start + size] for (staging, start), (_, size) in zip(places, parts, strict=True)]


def _mapped_copy(staging: Block) -> Array:
    staging.native.map_sync("READ")
    try:
        return np.frombuffer(staging.native.read_mapped(copy=False), np.uint8).copy()
    finally:
        staging.native.unmap()


class DeviceArray(Resident):
    """An array on a GPU. `wl.run` takes it, and then leaves its results there too; `numpy()` fetches it."""

    def __init__(self, device: Device, block: Block, dtype: np.dtype[Any], shape: Shape, known: Array | None) -> None:
        self.dtype, self.shape, self.adapter = dtype, shape, device.adapter
        self._device, self.block, self._known = device, block, known
        self._owner: DeviceArray | None = None  # the array whose end frees the block, if not this one
        weakref.finalize(self, device.memory.give_back, [block]).atexit = False

    def reshaped(self, dtype: np.dtype[Any], shape: Shape) -> "DeviceArray":
        """The same bytes. No kernel writes to its inputs, so they can be shared."""
        alias = object.__new__(DeviceArray)
        vars(alias).update(vars(self))
        alias.dtype, alias.shape, alias._owner = dtype, shape, self._owner or self
        alias._known = None if self._known is None else self._known.reshape(-1).view(dtype).reshape(shape)
        return alias

    def read(self) -> Array:
        if self._known is not None:
            return self._known
        with self._device.lock, driver_errors(self.adapter):
            size = int(np.prod(self.shape)) * self.dtype.itemsize
            (raw,) = submit_and_read(self._device, self._device.native.create_command_encoder(), [(self.block, size)])
        return raw.view(self.dtype).reshape(self.shape)

    def numpy(self) -> Array:
        return self.read() if self._known is None else self._known.copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.read(),)  # another process gets the values

    def __repr__(self) -> str:
        return f"<{self.dtype.name} {self.shape} on {self.adapter}>"
