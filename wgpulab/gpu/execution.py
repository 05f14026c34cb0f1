"""A job loaded on a device: its buffers, its commands, and its outputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..dtypes import Array
from ..program import Tensor
from ..program.job import Job, Output, Pass
from ..program.tensor import Buffer
from .device import Device, driver_errors
from .memory import STORAGE, Block, Entry
from .transfers import DeviceArray, fill, submit_and_read

# An uploaded array this small keeps its values on the host too, since it may be a shape.
_MOST_REMEMBERED = 64


class Execution:
    def __init__(self, device: Device, job: Job) -> None:
        self.device = device
        self._job = job
        self._owned: list[Block] = []
        self._bound: dict[Buffer, tuple[Block, int]] = {}
        self._kept: dict[Buffer, DeviceArray] = {}
        self._commands: list[tuple[Any, list[Any], tuple[int, int, int]]] = []

    def load(self) -> None:
        job, largest = self._job, self.device.largest_binding
        self.device.check_fits(job)
        for buffer in job.buffers:
            given = job.contents(buffer)
            if isinstance(given, DeviceArray) and given.adapter == self.device.adapter and job.only_reads_inputs:
                self._bound[buffer] = given.block, job.size_of(buffer, largest)
                self._kept[buffer] = given
            else:
                allocation = job.allocation(buffer, largest)
                self._bound[buffer] = self.take(allocation.size, STORAGE), allocation.size
                fill(self.device, self._owned[-1], allocation)
        self._commands = [self._bind(each) for each in job.passes if 0 not in each.grid or not job.trusted]

    def take(self, size: int, usage: str) -> Block:
        self._owned.append(self.device.memory.take(size, usage))
        return self._owned[-1]

    def _bind(self, one_pass: Pass) -> tuple[Any, list[Any], tuple[int, int, int]]:
        pipeline, layouts = self.device.pipeline(one_pass, self._job.trusted)
        groups: list[list[Entry]] = [[] for _ in layouts]
        for slot in one_pass.slots:
            if isinstance(slot.resource, bytes):
                groups[slot.group].append((slot.binding, slot.resource, slot.size or len(slot.resource)))
            else:
                block, size = self._bound[slot.resource]
                groups[slot.group].append((slot.binding, block, slot.size or size))
        return pipeline, list(map(self.device.memory.bind_group, layouts, map(tuple, groups))), one_pass.grid

    def encode(self, encoder: Any, runs: int = 1, timestamp_writes: dict[str, Any] | None = None) -> None:
        """Record the job, `runs` times over, in one compute pass."""
        compute = encoder.begin_compute_pass(timestamp_writes=timestamp_writes)
        for pipeline, bind_groups, grid in self._commands * runs:
            compute.set_pipeline(pipeline)
            for index, bind_group in enumerate(bind_groups):
                compute.set_bind_group(index, bind_group)
            compute.dispatch_workgroups(*grid)
        compute.end()

    def run(self, outputs: Sequence[Tensor]) -> list[Output]:
        """Run the job, and read these tensors back."""
        encoder = self.device.native.create_command_encoder()
        self.encode(encoder)
        contents = submit_and_read(self.device, encoder, [self._bound[each.storage] for each in outputs])
        return list(map(self._job.output, outputs, contents))

    def keep(self, tensor: Tensor) -> DeviceArray:
        """Take a tensor out of this run's memory, so that it outlives the run."""
        storage = tensor.storage
        if storage not in self._kept:
            block, given = self._bound[storage][0], self._job.contents(storage)
            is_known = isinstance(given, np.ndarray) and given.size <= _MOST_REMEMBERED and not self._commands
            self._owned.remove(block)
            known = np.array(given) if is_known else None
            self._kept[storage] = DeviceArray(self.device, block, storage.dtype.numpy, storage.shape, known)
        return self._kept[storage].reshaped(tensor.dtype.numpy, tensor.shape)

    def release(self) -> None:
        self.device.memory.give_back(self._owned)
        self.device.memory.collect()


@contextmanager
def loaded(device: Device, job: Job) -> Iterator[Execution]:
    execution = Execution(device, job)
    with device.lock, driver_errors(device.adapter):
        try:
            execution.load()
            yield execution
        finally:
            execution.release()


def run_job(device: Device, job: Job) -> list[Output]:
    with loaded(device, job) as execution:
        return execution.run(job.outputs)


def upload(device: Device, array: Array) -> DeviceArray:
    tensor = Tensor.holding(array)
    with loaded(device, Job([], [tensor])) as execution:
        return execution.keep(tensor)
