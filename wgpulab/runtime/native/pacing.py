"""Large jobs on a software adapter, run a fraction of a second at a time.

Nothing can stop a dispatch once it is submitted, and on the CPU one can take minutes. So a long one goes in slices of
its grid, and an interrupt has only the current slice to wait for.
"""

import os
import re
import struct
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from ...core import progress
from ...program import Tensor
from ...program.job import Job, Output, Pass, Slot
from .device import Device
from .execution import BATCH_COMMANDS, Command, Execution
from .transfers import submit_and_wait

SLICE_SECONDS = 0.25
LARGE_BYTES = 2**19  # a job whose buffers are all smaller is soon over
_MOST_GROWTH = 16  # from one slice to the next
_MOST_REMEMBERED = 4096
_FIRST_SLICE = 2 * (os.cpu_count() or 1)  # workgroups: enough for every core
_MAIN = re.compile(r"fn main\((\w+): (Thread|Grid)\b(.*\) \{)")
_SLICE = """
struct GridSlice {{ first: vec3<u32>, groups: vec3<u32> }}
@group(0) @binding({binding}) var<uniform> grid_slice: GridSlice;
"""


def execution_for(device: Device, job: Job) -> Execution:
    if device.adapter.software and job.largest_buffer >= LARGE_BYTES:
        return _Paced(device, job)
    return Execution(device, job)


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

    def run(self, outputs: Sequence[Tensor]) -> list[Output]:
        """A pass is timed when it first runs. Those that proved short then go together, as far as a slice holds."""
        known, passes = self.device.pass_seconds, self._job.passes
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        keys = [(x.source, x.grid, *(s.resource for s in x.slots if isinstance(s.resource, bytes))) for x in passes]
        batch: list[Command] = []
        batch_seconds = 0.0
        for at in self._job.order():
            if (command := self._commands[at]) is None:
                continue
            seconds = known.get(keys[at], SLICE_SECONDS)
            if batch and (batch_seconds + seconds >= SLICE_SECONDS or len(batch) == BATCH_COMMANDS):
                self._wait_for(batch)
                batch, batch_seconds = [], 0.0
            if seconds < SLICE_SECONDS:
                batch.append(command)
                batch_seconds += seconds
            else:
                known[keys[at]] = self._in_slices(at, command)
        return self.read(self.encode(batch), outputs)

    def _in_slices(self, at: int, whole: Command) -> float:
        """Run one pass, and return the seconds that it took."""
        one_pass = self._job.passes[at]
        length = max(one_pass.grid)
        axis, start, count, total = one_pass.grid.index(length), 0, _FIRST_SLICE, 0.0
        while start < length:
            count = min(count, length - start)
            if (part := _slice_of(one_pass, axis, start, count)) is None:
                return self._wait_for([whole])
            with progress.step(f"pass {at + 1} of {len(self._job.passes)} on the GPU, {start / length:.0%}"):
                seconds = self._wait_for([super()._bind(part)])
            start, total = start + count, total + seconds
            count = max(int(count * min(SLICE_SECONDS / max(seconds, 1e-6), _MOST_GROWTH)), _FIRST_SLICE)
        return total

    def _wait_for(self, batch: Sequence[Command]) -> float:
        began = time.perf_counter()
        submit_and_wait(self.device, self.encode(batch), self._bound[self._job.buffers[0]][0])
        return time.perf_counter() - began
