"""A job loaded on a device: its buffers, its commands, and its outputs."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from ...program import Tensor
from ...program.job import Job, Output, Pass
from ...program.tensor import Buffer
from .device import Device
from .memory import STORAGE, Block, Entry
from .transfers import DeviceArray, Lease, fill, submit_and_read, submit_and_wait

# An uploaded array this small keeps its values on the host too, since it may be a shape.
_MOST_REMEMBERED = 64
# The driver holds each command until it has run, so a long loop is submitted in batches.
BATCH_COMMANDS = 4096

Command: TypeAlias = tuple[Any, list[Any], Pass]  # with its pipeline and bind groups


class Execution:
    def __init__(self, device: Device, job: Job) -> None:
        self.device = device
        self._job = job
        self._owned: list[Block] = []
        self._bound: dict[Buffer, tuple[Block, int]] = {}
        self._kept: dict[Buffer, DeviceArray] = {}
        self._commands: list[Command | None] = []  # for each pass, unless it has nothing to do

    def load(self) -> None:
        job, largest = self._job, self.device.adapter.capabilities.largest_binding
        self.device.adapter.check_binds(job.largest_buffer)
        for buffer in job.buffers:
            given = job.contents(buffer)
            if isinstance(given, DeviceArray) and given.lease.device is self.device and job.only_reads_inputs:
                self._bound[buffer] = given.lease.block, job.size_of(buffer, largest)
                self._kept[buffer] = given
            else:
                allocation = job.allocation(buffer, largest)
                self._bound[buffer] = self.take(allocation.size, STORAGE), allocation.size
                fill(self.device, self._owned[-1], allocation)
        self._commands = [None if 0 in each.grid and job.trusted else self._bind(each) for each in job.passes]

    def take(self, size: int, usage: str) -> Block:
        self._owned.append(self.device.memory.take(size, usage))
        return self._owned[-1]

    def _bind(self, one_pass: Pass) -> Command:
        pipeline, layouts = self.device.pipeline(one_pass, self._job.trusted)
        groups: list[list[Entry]] = [[] for _ in layouts]
        for slot in one_pass.slots:
            if slot.kind == "immediate":
                continue
            if isinstance(slot.resource, bytes):
                groups[slot.group].append((slot.binding, slot.resource, slot.size or len(slot.resource)))
            else:
                block, size = self._bound[slot.resource]
                groups[slot.group].append((slot.binding, block, slot.size or size))
        return pipeline, list(map(self.device.memory.bind_group, layouts, map(tuple, groups))), one_pass

    def batches(self, runs: int = 1) -> Iterator[list[Command]]:
        """The job's commands, `runs` times over. There is always one batch, though it may be empty."""
        commands = filter(None, (self._commands[at] for _ in range(runs) for at in self._job.order()))
        yield list(itertools.islice(commands, BATCH_COMMANDS))
        while batch := list(itertools.islice(commands, BATCH_COMMANDS)):
            yield batch

    def encode(self, batch: Sequence[Command], timestamp_writes: dict[str, Any] | None = None) -> Any:
        """An encoder that holds the commands, in one compute pass."""
        encoder = self.device.native.create_command_encoder()
        compute = encoder.begin_compute_pass(timestamp_writes=timestamp_writes)
        for pipeline, bind_groups, one_pass in batch:
            compute.set_pipeline(pipeline)
            for index, bind_group in enumerate(bind_groups):
                compute.set_bind_group(index, bind_group)
            if immediates := one_pass.immediates:
                compute.set_immediates(0, immediates, 0, len(immediates))
            compute.dispatch_workgroups(*one_pass.grid)
        compute.end()
        return encoder

    def run(self, outputs: Sequence[Tensor]) -> list[Output]:
        """Run the job, and read these tensors back."""
        batches = self.batches()
        encoder = self.encode(next(batches))
        for batch in batches:
            submit_and_wait(self.device, encoder, self._bound[self._job.buffers[0]][0])
            encoder = self.encode(batch)
        return self.read(encoder, outputs)

    def read(self, encoder: Any, outputs: Sequence[Tensor]) -> list[Output]:
        """Submit the last commands, and read these tensors back."""
        contents = submit_and_read(self.device, encoder, [self._bound[each.storage] for each in outputs])
        return list(map(self._job.output, outputs, contents))

    def keep(self, tensor: Tensor) -> DeviceArray:
        """Take a tensor out of this run's memory, so that it outlives the run."""
        storage = tensor.storage
        if storage not in self._kept:
            block, given = self._bound[storage][0], self._job.contents(storage)
            is_known = isinstance(given, np.ndarray) and given.size <= _MOST_REMEMBERED and not any(self._commands)
            self._owned.remove(block)
            known = np.array(given) if is_known else None
            self._kept[storage] = DeviceArray(Lease(self.device, block), storage.dtype.numpy, storage.shape, known)
        return self._kept[storage].reshaped(tensor.dtype.numpy, tensor.shape)

    def release(self) -> None:
        self.device.memory.give_back(self._owned)
        self.device.memory.collect()


@contextmanager
def loaded(device: Device, job: Job, kind: Callable[[Device, Job], Execution] = Execution) -> Iterator[Execution]:
    execution = kind(device, job)
    with device.in_use():
        try:
            execution.load()
            yield execution
        finally:
            execution.release()


def run_job(device: Device, job: Job) -> list[Output]:
    with loaded(device, job) as execution:
        return execution.run(job.outputs)
