"""wgpu's adapters and their two executors: one in this process, and one in a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

from ... import wgsl
from ...core.dtypes import Array
from ...core.errors import CompileError
from ...program import Tensor
from ...program.job import Job, Output
from ...program.tensor import Resident
from .. import worker
from ..executor import Adapter, Executor, Prepared
from . import dialect, drivers, timing
from .device import Device, open_device
from .execution import loaded, run_job
from .replay import Replay

_Result = TypeVar("_Result")


class NativeAdapter(Adapter):
    def executor(self) -> Executor:
        return _InProcess(self)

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

    @property
    def device(self) -> Device:
        return open_device(self.adapter)

    def compile(self, source: str) -> None:
        self.device.validate(source)

    def run(self, job: Job) -> list[Output]:
        return run_job(self.device, job)

    def time(self, job: Job, samples: int) -> list[float]:
        return timing.time_job(self.device, job, samples)

    def upload(self, array: Array) -> Resident:
        tensor = Tensor.holding(array)
        with loaded(self.device, Job([], [tensor])) as execution:
            return execution.keep(tensor)

    def run_resident(self, job: Job, kept: int) -> tuple[list[Resident], list[Output]]:
        """It only waits for the run if there is something to read."""
        with loaded(self.device, job) as execution:
            read = execution.run(job.outputs[kept:])
            return [execution.keep(tensor) for tensor in job.outputs[:kept]], read

    def prepared(self, job: Job, inputs: Sequence[Tensor], kept: int) -> Prepared:
        return Replay(self.device, job, inputs, kept).again


@dataclass(frozen=True)
class _InWorker(Executor):
    adapter: Adapter
    timeout: float

    def compile(self, source: str) -> None:
        try:
            self._call(Device.validate, dialect.for_wgpu(source), self.timeout)
        except CompileError as error:
            raise next(wgsl.read(source).problems(), error) from None

    def run(self, job: Job) -> list[Output]:
        if "llvmpipe" not in self.adapter.device:
            return self._on_job(run_job, job, dialect.translated(job), self.timeout)
        *outputs, flag = self._on_job(run_job, job, dialect.translated(job, watch_loops=True), self.timeout)
        dialect.check_loops_ended(flag, self.adapter)
        return outputs

    def time(self, job: Job, samples: int) -> list[float]:
        measure = partial(timing.time_job, samples=samples)
        return self._on_job(measure, job, dialect.translated(job), self.timeout * (samples + 2))

    def upload(self, array: Array) -> Resident:
        return self.adapter.executor().upload(array)  # the worker's device ends with it

    def _on_job(self, action: Callable[[Device, Job], _Result], job: Job, translated: Job, timeout: float) -> _Result:
        try:
            return self._call(action, translated, timeout)
        except CompileError:
            for each in job.passes:
                self.compile(each.source)  # for an error in the user's own text
            raise

    def _call(self, action: Callable[[Device, Any], _Result], argument: Any, timeout: float) -> _Result:
        return worker.call(self.adapter.name, action, argument, timeout)
