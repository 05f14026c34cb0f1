"""A plan loaded on a device: its buffers, its commands, and reading its outputs back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..dtypes import Array
from ..program import Dispatch, Plan, Tensor
from ..program.tensor import Buffer
from ..shapes import ceil_div
from .device import Device, driver_errors

_GUARD_BYTES = 1024
_GUARD_BYTE = 0xC3
# Fills what follows an input, so that reading it shows. Unlike the guard, or copying it there would not.
_JUNK_BYTE = 0x7B
# Room for the widest access. It also keeps bindings from being empty, which aborts the process.
_PADDING = 32


@dataclass(frozen=True)
class Output:
    array: Array
    overrun_bytes: int  # guard bytes that changed


class Execution:
    """With `poison`, each output starts as the given array, followed by a guard that shows overruns."""

    def __init__(self, device: Device, plan: Plan) -> None:
        self.device = device
        self._plan = plan
        self._owned: list[Any] = []
        self._buffers: dict[Buffer, Any] = {}
        self._commands: list[tuple[Any, Any, tuple[int, int]]] = []
        self._guarded = False

    def load(self, trusted: bool, poison: Sequence[Array] | None) -> None:
        self.device.check_fits(self._plan)
        self._guarded = poison is not None
        poisoned: dict[Buffer, Array] = dict(zip(self._plan.outputs, poison or (), strict=False))
        for buffer in self._plan.buffers:
            self._buffers[buffer] = self._allocate(buffer, poisoned.get(buffer))
        self._commands = [self._bind(each, trusted) for each in self._plan.dispatches if each.workgroups]

    def create_buffer(self, size: int, usage: str) -> Any:
        self._owned.append(self.device.native.create_buffer(size=size, usage=usage))
        return self._owned[-1]

    def _allocate(self, buffer: Buffer, poison: Array | None) -> Any:
        size = max(ceil_div(buffer.nbytes, _PADDING), 1) * _PADDING
        size = min(size + _GUARD_BYTES * (poison is not None), self.device.largest_binding // 4 * 4)
        native = self.create_buffer(size, "STORAGE|COPY_SRC|COPY_DST")
        if poison is not None:
            self._upload(native, poison, size, _GUARD_BYTE)
        elif isinstance(buffer, Tensor) and buffer.data is not None:
            self._upload(native, buffer.data, size, _JUNK_BYTE)
        elif self._guarded:
            # WebGPU zeroes new buffers, which would hide a pass that reads scratch memory too early.
            self._upload(native, np.empty(0, np.uint8), size, _JUNK_BYTE)
        return native

    def _upload(self, native: Any, array: Array, size: int, padding: int) -> None:
        raw = array.reshape(-1).view(np.uint8)
        whole_words = len(raw) // 4 * 4
        tail = np.full(size - whole_words, padding, np.uint8)
        tail[: len(raw) - whole_words] = raw[whole_words:]
        for offset, part in ((0, raw[:whole_words]), (whole_words, tail)):
            if len(part):
                self.device.native.queue.write_buffer(native, offset, part)

    def _bind(self, dispatch: Dispatch, trusted: bool) -> tuple[Any, Any, tuple[int, int]]:
        pipeline, layout = self.device.pipeline(dispatch, trusted)
        natives = [self._buffers[binding.buffer] for binding in dispatch.bindings.values()]
        if uniforms := dispatch.packed_uniforms:
            natives.append(self.create_buffer(len(uniforms), "UNIFORM|COPY_DST"))
            self.device.native.queue.write_buffer(natives[-1], 0, uniforms)
        entries = [{"binding": slot, "resource": {"buffer": native}} for slot, native in enumerate(natives)]
        return pipeline, self.device.native.create_bind_group(layout=layout, entries=entries), dispatch.grid

    def encode(self, encoder: Any, runs: int = 1, timestamp_writes: dict[str, Any] | None = None) -> None:
        """Record the plan, `runs` times over, in one compute pass."""
        compute = encoder.begin_compute_pass(timestamp_writes=timestamp_writes)
        for pipeline, bind_group, grid in self._commands * runs:
            compute.set_pipeline(pipeline)
            compute.set_bind_group(0, bind_group)
            compute.dispatch_workgroups(*grid)
        compute.end()

    def run(self) -> list[Output]:
        encoder = self.device.native.create_command_encoder()
        self.encode(encoder)
        tensors = [*self._plan.outputs, *(fault.flag for fault in self._plan.faults)]
        contents = self.submit_and_read(encoder, [self._buffers[tensor] for tensor in tensors])
        for fault, raw in zip(self._plan.faults, contents[len(self._plan.outputs) :], strict=True):
            if word := int(raw.view(np.uint32)[0]):
                raise fault.error(word)
        return [self._output(tensor, raw) for tensor, raw in zip(self._plan.outputs, contents, strict=False)]

    def _output(self, tensor: Tensor, raw: Array) -> Output:
        overrun = int(np.count_nonzero(raw[tensor.nbytes :] != _GUARD_BYTE)) if self._guarded else 0
        return Output(raw[: tensor.nbytes].view(tensor.dtype.numpy).reshape(tensor.shape), overrun)

    def submit_and_read(self, encoder: Any, natives: Sequence[Any]) -> list[Array]:
        """Submit the encoder's commands, and return the bytes that the buffers hold after them."""
        stagings = [self.create_buffer(native.size, "MAP_READ|COPY_DST") for native in natives]
        for native, staging in zip(natives, stagings, strict=True):
            encoder.copy_buffer_to_buffer(native, 0, staging, 0, native.size)
        self.device.native.queue.submit([encoder.finish()])
        contents = []
        for staging in stagings:
            staging.map_sync("READ")
            contents.append(np.frombuffer(staging.read_mapped(), np.uint8))
            staging.unmap()
        return contents

    def release(self) -> None:
        # A queued write to a destroyed buffer would abort the next submission, so it goes first.
        self.device.native.queue.submit([])
        for native in self._owned:
            native.destroy()


@contextmanager
def loaded(
    device: Device, plan: Plan, *, trusted: bool = False, poison: Sequence[Array] | None = None
) -> Iterator[Execution]:
    """The plan on the device. `trusted` shaders may be compiled without wgpu's runtime checks."""
    execution = Execution(device, plan)
    with driver_errors(device.adapter):
        try:
            execution.load(trusted, poison)
            yield execution
        finally:
            execution.release()
