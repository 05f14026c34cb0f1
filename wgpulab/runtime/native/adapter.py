"""wgpu's adapters and their two executors: one in this process, and one in a worker."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, TypeVar

from ...core.dtypes import Array
from ...core.errors import CompileError, DeviceLostError, RunFailedError, TimedOutError, UnsupportedError
from ...program import Tensor
from ...program.job import Job, Output
from ...program.tensor import Resident
from ...simulator.simulation import where_it_lingers
from .. import worker
from ..executor import Adapter, Executor, Prepared
from . import dialect, drivers, pacing, timing
from .device import Device, open_device
from .execution import loaded, run_job
from .transfers import DeviceArray, download

_Result = TypeVar("_Result")


class NativeAdapter(Adapter):
    def executor(self) -> Executor:
        return _InFork(self) if drivers.were_inherited() else _InProcess(self)

    def sandbox(self, timeout: float) -> Executor:
        return _InWorker(self, timeout)

    def __reduce__(self) -> tuple[Any, ...]:
        return native_adapter, (self.name,)  # another process opens its own


@cache
def native_adapter(name: str) -> Adapter:
    handle = drivers.handles()[name]
    backend, is_software = handle.info["backend_type"], handle.info["adapter_type"] == "CPU"
    limits = {key: int(limit) for key, limit in handle.limits.items()}
    return NativeAdapter(name, *drivers.described(handle), backend, is_software, frozenset(handle.features), limits)


@dataclass(frozen=True)
class _InProcess(Executor):
    adapter: Adapter
    keeps_inputs = True

    @property
    def device(self) -> Device:
        return open_device(self.adapter)

    def compile(self, source: str) -> None:
        self._on_device(Device.validate, source)

    def run(self, job: Job) -> list[Output]:
        return self._on_device(_run_paced, job)

    def time(self, job: Job, samples: int) -> list[float]:
        return self._on_device(partial(timing.time_job, samples=samples), job)

    def compile_ahead(self, job: Job) -> None:
        self.device.compile_ahead(job.passes, job.trusted)

    def upload(self, array: Array) -> Resident:
        return self.run_resident(Job([], [Tensor.holding(array)]), 1)[0][0]

    def download(self, arrays: Sequence[Resident]) -> list[Array]:
        here = [each for each in arrays if isinstance(each, DeviceArray) and each.lease.device is self.device]
        return download(here) if len(here) == len(arrays) else super().download(arrays)

    def run_resident(self, job: Job, kept: int) -> tuple[list[Resident], list[Output]]:
        return self._on_device(partial(_run_resident, kept=kept), job)

    def prepared(self, job: Job, inputs: Sequence[Tensor], kept: int) -> Prepared:
        replay_on = lru_cache(1)(lambda device: pacing.replay_for(device, job, inputs, kept))
        return partial(self._on_device, lambda device, values: replay_on(device).again(values))

    def _on_device(self, action: Callable[[Device, Any], _Result], argument: Any) -> _Result:
        device = self.device
        before = device.submissions
        try:
            return action(device, argument)
        except DeviceLostError:
            if device.submissions != before:
                raise  # this very work may be why, and would only lose the next device too
        return action(self.device, argument)


def _run_paced(device: Device, job: Job) -> list[Output]:
    with loaded(device, job, pacing.execution_for) as execution:
        return execution.run(job.outputs)


def _run_resident(device: Device, job: Job, kept: int) -> tuple[list[Resident], list[Output]]:
    """Run a job and keep its outputs on the device. A GPU is only waited for if there is something to read."""
    with loaded(device, job, pacing.execution_for) as execution:
        read = execution.run(job.outputs[kept:])
        return [execution.keep(tensor) for tensor in job.outputs[:kept]], read


@dataclass(frozen=True)
class _InFork(Executor):
    """A fork cannot use the drivers that it inherited, so the library's shaders go to a worker too."""

    adapter: Adapter

    def compile(self, source: str) -> None:
        worker.call(self.adapter.name, Device.validate, source, math.inf)

    def run(self, job: Job) -> list[Output]:
        return worker.call(self.adapter.name, run_job, job, math.inf)

    def time(self, job: Job, samples: int) -> list[float]:
        return worker.call(self.adapter.name, partial(timing.time_job, samples=samples), job, math.inf)


@dataclass(frozen=True)
class _InWorker(Executor):
    adapter: Adapter
    timeout: float

    def compile(self, source: str) -> None:
        self._check_as_written(source)
        for lowered in dialect.entry_points(source):
            try:
                self._call(Device.validate, lowered.text, self.timeout)
            except CompileError as error:
                raise dialect.refusal(source, error, lowered) from None

    def _check_as_written(self, source: str) -> None:
        try:
            if dialect.is_doubtful(source):
                self._call(Device.validate, dialect.as_written(source), self.timeout)
        except CompileError as error:
            raise dialect.refusal(source, error) from None

    def _translated(self, job: Job, watch_loops: bool = False) -> Job:
        for source in dict.fromkeys(each.source for each in job.passes):
            self._check_as_written(source)
        self.adapter.check_limits(job)
        return dialect.translated(job, watch_loops)

    def run(self, job: Job) -> list[Output]:
        if "llvmpipe" not in self.adapter.device:
            return self._on_job(run_job, job, self._translated(job), self.timeout)
        *outputs, flag = self._on_job(run_job, job, self._translated(job, watch_loops=True), self.timeout)
        if flag.array:
            raise UnsupportedError(
                f"A loop never ended, or needed too many iterations: {self.adapter} stops all of a thread's loops "
                "after 65,535 iterations in total, so the result would be garbage."
                + (where_it_lingers(job) or " Give each thread less work.")
            )
        return outputs

    def time(self, job: Job, samples: int) -> list[float]:
        measure = partial(timing.time_job, samples=samples)
        return self._on_job(measure, job, self._translated(job), self.timeout * (samples + 2))

    def upload(self, array: Array) -> Resident:
        return self.adapter.executor().upload(array)  # the worker's device ends with it

    def _on_job(self, action: Callable[[Device, Job], _Result], job: Job, translated: Job, timeout: float) -> _Result:
        try:
            return self._call(action, translated, timeout)
        except TimedOutError as error:
            raise TimedOutError(f"{error}{where_it_lingers(job)}") from None
        except CompileError:
            for each in job.passes:
                self.compile(each.source)  # for an error in the user's own text
            raise

    def _call(self, action: Callable[[Device, Any], _Result], argument: Any, timeout: float) -> _Result:
        try:
            return worker.call(self.adapter.name, action, argument, timeout)
        except RunFailedError as error:
            if not re.search(r"panicked at \S*naga", str(error)):
                raise
            raise UnsupportedError(f"wgpu's compiler fails on this shader. {dialect.GAP}") from None
