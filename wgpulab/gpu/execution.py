"""A job loaded on a device: its buffers, its commands, and reading its outputs back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..dtypes import Array
from ..program.job import Allocation, Job, Output, Pass
from ..program.tensor import Buffer
from .device import Device, driver_errors


class Execution:
    def __init__(self, device: Device, job: Job) -> None:
        self.device = device
        self._job = job
        self._owned: list[Any] = []
        self._buffers: dict[Buffer, Any] = {}
        self._commands: list[tuple[Any, list[Any], tuple[int, int, int]]] = []

    def load(self) -> None:
        self.device.check_fits(self._job)
        for buffer in self._job.buffers:
            self._buffers[buffer] = self._allocate(self._job.allocation(buffer, self.device.largest_binding))
        self._commands = [self._bind(each) for each in self._job.passes if 0 not in each.grid or not self._job.trusted]

    def create_buffer(self, size: int, usage: str) -> Any:
        self._owned.append(self.device.native.create_buffer(size=size, usage=usage))
        return self._owned[-1]

    def _allocate(self, allocation: Allocation) -> Any:
        native = self.create_buffer(allocation.size, "STORAGE|COPY_SRC|COPY_DST")
        if allocation.padding is not None:
            head, whole_words = allocation.head, len(allocation.head) // 4 * 4
            tail = np.full(allocation.size - whole_words, allocation.padding, np.uint8)
            tail[: len(head) - whole_words] = head[whole_words:]
            for offset, part in ((0, head[:whole_words]), (whole_words, tail)):
                if len(part):
                    self.device.native.queue.write_buffer(native, offset, part)
        return native

    def _bind(self, one_pass: Pass) -> tuple[Any, list[Any], tuple[int, int, int]]:
        pipeline, layouts = self.device.pipeline(one_pass, self._job.trusted)
        entries: list[list[dict[str, Any]]] = [[] for _ in layouts]
        for slot in one_pass.slots:
            if isinstance(slot.resource, bytes):
                native = self.create_buffer(len(slot.resource), "UNIFORM|COPY_DST")
                self.device.native.queue.write_buffer(native, 0, slot.resource)
            else:
                native = self._buffers[slot.resource]
            resource = {"buffer": native, "size": slot.size or native.size}
            entries[slot.group].append({"binding": slot.binding, "resource": resource})
        create = self.device.native.create_bind_group
        return pipeline, [create(layout=a, entries=b) for a, b in zip(layouts, entries, strict=True)], one_pass.grid

    def encode(self, encoder: Any, runs: int = 1, timestamp_writes: dict[str, Any] | None = None) -> None:
        """Record the job, `runs` times over, in one compute pass."""
        compute = encoder.begin_compute_pass(timestamp_writes=timestamp_writes)
        for pipeline, bind_groups, grid in self._commands * runs:
            compute.set_pipeline(pipeline)
            for index, bind_group in enumerate(bind_groups):
                compute.set_bind_group(index, bind_group)
            compute.dispatch_workgroups(*grid)
        compute.end()

    def run(self) -> list[Output]:
        encoder = self.device.native.create_command_encoder()
        self.encode(encoder)
        contents = self.submit_and_read(encoder, [self._buffers[tensor.storage] for tensor in self._job.outputs])
        return list(map(self._job.output, self._job.outputs, contents))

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
        return execution.run()
