"""Large jobs on a software adapter, run a fraction of a second at a time.

Nothing can stop a dispatch once it is submitted, and on the CPU one can take minutes. So a long one goes in slices of
its grid, and an interrupt has only the current slice to wait for.
"""

import os
import re
import struct
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from ...core import progress
from ...core.dtypes import Array
from ...program import Tensor
from ...program.job import Job, Output, Pass, Slot
from ...program.tensor import Resident
from .device import Device
from .execution import BATCH_COMMANDS, Command, Execution
from .replay import Replay
from .transfers import submit_and_wait

SLICE_SECONDS = 0.25
_REPLAY_SLICES = 4  # a model that takes less than so many is replayed whole, which is quicker
LARGE_BYTES = 2**19  # a job whose buffers are all smaller is soon over
_MOST_GROWTH = 16  # from one slice to the next
_MOST_REMEMBERED = 4096
_FIRST_SLICE = 2 * (os.cpu_count() or 1)  # workgroups: enough for every core
_MAIN = re.compile(r"fn main\((\w+): (Thread|Grid)\b(.*\) \{)")
_SLICE = """
struct GridSlice {{ first: vec3<u32>, groups: vec3<u32> }}
@group(0) @binding({binding}) var<uniform> grid_slice: GridSlice;
"""


def _is_large(device: Device, job: Job) -> bool:
    return device.adapter.software and job.largest_buffer >= LARGE_BYTES


def execution_for(device: Device, job: Job) -> Execution:
    return (_Paced if _is_large(device, job) else Execution)(device, job)


def replay_for(device: Device, job: Job, inputs: Sequence[Tensor], kept: int) -> Replay:
    return (_PacedReplay if _is_large(device, job) else Replay)(device, job, inputs, kept)


@lru_cache(maxsize=512)
def _offset_source(source: str, binding: int) -> str | None:
    """The shader, with its workgroups numbered as in the whole grid. None if it finds its place in another way."""

    def header(match: re.Match[str]) -> str:
        name, kind, rest = match.groups()
        local = ", in_slice.local" if kind == "Thread" else ""
        whole = f"{kind}(in_slice.group + grid_slice.first, grid_slice.groups{local})"
        return f"fn main(in_slice: {kind}{rest} let {name} = {whole};"

    rewritten, count = _MAIN.subn(header, source)
    return rewritten + _SLICE.format(binding=binding) if count == 1 else None


def _slice_of(one_pass: Pass, axis: int, start: int, count: int) -> Pass | None:
    binding = max((slot.binding for slot in one_pass.slots), default=0) + 1
    if (source := _offset_source(one_pass.source, binding)) is None:
        return None
    first, (x, y, z) = [0, 0, 0], (count if at == axis else size for at, size in enumerate(one_pass.grid))
    first[axis] = start
    place = Slot(0, binding, "uniform", struct.pack("<3I4x3I4x", *first, *one_pass.grid))
    return replace(one_pass, source=source, grid=(x, y, z), slots=(*one_pass.slots, place))


class _Paced(Execution):
    def _bind(self, one_pass: Pass) -> Command:
        return super()._bind(_slice_of(one_pass, 0, 0, one_pass.grid[0]) or one_pass)

    @cached_property
    def _keys(self) -> list[Hashable]:
        """What each pass's time depends on."""
        return [
            (each.source, each.grid, *(slot.resource for slot in each.slots if isinstance(slot.resource, bytes)))
            for each in self._job.passes
        ]

    def batches(self, runs: int = 1) -> Iterator[list[Command]]:
        """The caller waits for each before it takes the next, which is how a pass is timed when it first runs.

        Passes that proved short then go together, as far as a slice holds them.
        """
        known = self.device.pass_seconds
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        batch: list[Command] = []
        batch_seconds = 0.0
        for at in (at for _ in range(runs) for at in self._job.order()):
            if (command := self._commands[at]) is None:
                continue
            seconds = known.get(self._keys[at], SLICE_SECONDS)
            if batch and (batch_seconds + seconds >= SLICE_SECONDS or len(batch) == BATCH_COMMANDS):
                yield batch
                batch, batch_seconds = [], 0.0
            if seconds < SLICE_SECONDS:
                batch.append(command)
                batch_seconds += seconds
            else:
                began = time.perf_counter()
                yield from self._slices(at, command)
                known[self._keys[at]] = time.perf_counter() - began
        if batch:
            yield batch

    def _slices(self, at: int, whole: Command) -> Iterator[list[Command]]:
        one_pass = self._job.passes[at]
        length = max(one_pass.grid)
        axis, start, count = one_pass.grid.index(length), 0, _FIRST_SLICE
        while start < length:
            count = min(count, length - start)
            if (part := _slice_of(one_pass, axis, start, count)) is None:
                yield [whole]
                return
            progress.note(f"pass {at + 1} of {len(self._job.passes)}, {start / length:.0%}")
            command, began = super()._bind(part), time.perf_counter()
            yield [command]
            growth = min(SLICE_SECONDS / max(time.perf_counter() - began, 1e-6), _MOST_GROWTH)
            start, count = start + count, max(int(count * growth), _FIRST_SLICE)

    def run(self, outputs: Sequence[Tensor]) -> list[Output]:
        self._run_passes()
        return self.read(self.device.native.create_command_encoder(), outputs)

    def _run_passes(self) -> None:
        with progress.step(""):
            for batch in _Paced.batches(self):
                self._wait_for(batch)

    def _wait_for(self, batch: Sequence[Command]) -> None:
        submit_and_wait(self.device, self.encode(batch), self._bound[self._job.buffers[0]][0])


class _PacedReplay(Replay, _Paced):
    def batches(self, runs: int = 1) -> Iterator[list[Command]]:
        return Execution.batches(self, runs)  # the whole passes, for a Replay to keep

    def again(self, values: Sequence[Array | Resident | None]) -> tuple[list[Resident], list[Output]]:
        device, most = self.device, _REPLAY_SLICES * SLICE_SECONDS
        if sum(device.pass_seconds.get(self._keys[at], most) for at in self._job.order() if self._commands[at]) < most:
            return super().again(values)
        with device.in_use():
            device.native.queue.submit([*self._feed(values), self._restoring().finish()])
            self._run_passes()
            encoder = device.native.create_command_encoder()
            return [self._copy_out(encoder, each) for each in self._staying], self.read(encoder, self._read)
