"""A job that stays loaded, so that running it again only takes new inputs and one list of commands."""

import weakref
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from ...core.dtypes import Array
from ...core.errors import DeviceLostError
from ...core.shapes import round_up
from ...program import Tensor
from ...program.job import Job, Output
from ...program.tensor import Buffer, Resident
from ..executor import feeds_of
from . import private
from .device import Device
from .execution import Execution
from .memory import STORAGE, Block
from .transfers import DeviceArray, Lease, fill, submit_and_read

# Finishing a run's commands can take longer than the GPU takes to run them, so several runs' are on their way.
_RUNS_AHEAD = 2


def _finished(encoder: Any, compute: Any) -> Any:
    compute.end()
    return encoder.finish()


class Replay(Execution):
    """This repeats a library job that is short enough for one submission, and frees its memory when it goes."""

    def __init__(self, device: Device, job: Job, inputs: Sequence[Tensor], kept: int) -> None:
        super().__init__(device, job)
        self._inputs, self._staying, self._read = inputs, job.outputs[:kept], job.outputs[kept:]
        self._largest = device.adapter.capabilities.largest_binding
        self._ahead: deque[Future[Any]] = deque()  # the next runs' commands
        self._is_fed = False
        weakref.finalize(self, device.memory.give_back, self._owned).atexit = False
        written = {slot.resource for each in job.passes for slot in each.slots if slot.kind == "storage"}
        with device.in_use():
            self.load()
            starting = [buffer for buffer in job.buffers if buffer in written and job.contents(buffer) is not None]
            self._restores = [(self._original(buffer), *self._bound[buffer]) for buffer in starting]
        commands = [command for batch in self.batches() for command in batch]
        self._dispatch = private.dispatcher([(pipeline, groups, each.grid) for pipeline, groups, each in commands])

    def again(self, values: Sequence[Array | Resident | None]) -> tuple[list[Resident], list[Output]]:
        device = self.device
        with device.in_use():
            # Taken first: submitting commands twice aborts the process, and an interrupt could lead to that.
            commands = self._ahead.popleft().result() if self._ahead else _finished(*self._encoding())
            fed, encoder = self._feed(values), device.native.create_command_encoder()
            device.native.queue.submit([*fed, commands])
            staying = [self._copy_out(encoder, each) for each in self._staying]
            parts = [self._bound[each.storage] for each in self._read]
            contents = submit_and_read(device, encoder, parts, meanwhile=self._encode_ahead)
        return staying, list(map(self._job.output, self._read, contents))

    def _encode_ahead(self) -> None:
        """WebGPU cannot submit commands again. Most of encoding them anew needs no Python, so threads do it."""
        while len(self._ahead) < _RUNS_AHEAD:
            self._ahead.append(self.device.background.submit(_finished, *self._encoding()))

    def _restoring(self) -> Any:
        """Give an encoder that puts back what the buffers start with."""
        encoder = self.device.native.create_command_encoder()
        for original, block, size in self._restores:
            private.copy_buffer(encoder, original.native, 0, block.native, 0, size)
        return encoder

    def _encoding(self) -> tuple[Any, Any]:
        encoder = self._restoring()
        self._dispatch(compute := encoder.begin_compute_pass())
        return encoder, compute

    def _original(self, buffer: Buffer) -> Block:
        """What a buffer starts with, such as a flag's zero, kept for each run to start from."""
        allocation = self._job.allocation(buffer, self._largest)
        fill(self.device, block := self.take(allocation.size, STORAGE), allocation)
        return block

    def _feed(self, values: Sequence[Array | Resident | None]) -> list[Any]:
        """Upload the values from the host, and return the commands that copy the others."""
        job, encoder = replace(self._job, feeds=feeds_of(self._inputs, values)), None
        if len(job.feeds) < len(self._inputs) and not self._is_fed:
            raise DeviceLostError(f"The last run's values were lost with the device of {self.device.adapter}.")
        self._is_fed = True
        for tensor, value in job.feeds.items():
            block = self._bound[tensor][0]
            if isinstance(value, DeviceArray) and value.lease.device is self.device:
                encoder = encoder or self.device.native.create_command_encoder()
                encoder.copy_buffer_to_buffer(value.lease.block.native, 0, block.native, 0, round_up(tensor.nbytes, 4))
            else:
                fill(self.device, block, job.allocation(tensor, self._largest))
        return [encoder.finish()] if encoder else []

    def _copy_out(self, encoder: Any, tensor: Tensor) -> Resident:
        """The next run overwrites the job's own buffer."""
        block, size = self._bound[tensor.storage]
        lease = Lease(self.device, self.device.memory.take(size, STORAGE))
        encoder.copy_buffer_to_buffer(block.native, 0, lease.block.native, 0, size)
        return DeviceArray(lease, tensor.dtype.numpy, tensor.shape, None)
