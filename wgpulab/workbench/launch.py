"""A job ready to run: the library's in this process, or a user's in the worker."""

import abc
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..dtypes import FLOAT16, Array, DType
from ..errors import InputError, UnsupportedError
from ..gpu import loop_cap, timing, worker
from ..gpu.adapters import Adapter
from ..gpu.device import Device, open_device
from ..gpu.execution import loaded, run_job, upload
from ..gpu.halves import converts_halves_exactly
from ..gpu.transfers import DeviceArray
from ..numerics.verdicts import poison_for
from ..operators.declarations import Op
from ..operators.node import Node
from ..program import Capabilities, Fault
from ..program.job import Job, Output
from ..program.tensor import Buffer
from . import tuned
from .plans import Planned, plan_for

DEFAULT_TIMEOUT = 10.0


@dataclass(frozen=True)
class Launch:
    adapter: Adapter
    variant: str
    job: Job
    faults: Sequence[Fault] = ()
    timeout: float | None = None  # set for users' WGSL
    on_adapter: bool = True  # False for an engine that runs on the CPU

    def poisoned(self, poison: Sequence[Array]) -> "Launch":
        """With each output filled and guarded. One that starts with values of its own keeps them."""
        filled: dict[Buffer, Array] = {}
        for tensor, fill in zip(self.job.outputs, poison, strict=True):
            own = self.job.contents(tensor.storage)
            filled[tensor.storage] = fill if own is None else np.asarray(own)
        return replace(self, job=replace(self.job, poison=filled))

    def run(self) -> list[Output]:
        count, job = len(self.job.outputs), self._with_flags()
        if self.timeout is None:
            outputs = run_job(open_device(self.adapter), job)
        else:
            outputs = worker.call(self.adapter, loop_cap.run_watched, job, self.timeout)
        self._raise_faults(outputs[count:])
        return outputs[:count]

    def run_against(self, wanted: Sequence[Array], from_zeros: bool = False) -> list[tuple[Output, Array | None]]:
        """Each output, and the poison that it started as: bits that differ from the wanted ones."""
        poison = [poison_for(want, tensor.shape) for want, tensor in zip(wanted, self.job.outputs, strict=True)]
        starts = list(map(np.zeros_like, poison)) if from_zeros else poison
        return list(zip(self.poisoned(starts).run(), poison, strict=True))

    def run_on_device(self) -> list[DeviceArray]:
        """The outputs stay on the GPU. It only waits for the run if the data could be invalid."""
        device = open_device(self.adapter)
        if self.timeout is not None or not self.job.outputs:  # the worker has a device of its own
            return [upload(device, output.array) for output in self.run()]
        with loaded(device, self._with_flags()) as execution:
            self._raise_faults(execution.run([fault.flag for fault in self.faults]))
            return [execution.keep(tensor) for tensor in self.job.outputs]

    def _with_flags(self) -> Job:
        flags = [fault.flag for fault in self.faults]
        return replace(self.job, outputs=[*self.job.outputs, *flags]) if flags else self.job

    def _raise_faults(self, flags: Sequence[Output]) -> None:
        for fault, flag in zip(self.faults, flags, strict=True):
            if flag.array:
                raise fault.error(int(flag.array))

    def time(self, samples: int) -> list[float]:
        self.run()  # a time means nothing if the run has an error
        measure = partial(timing.time_job, samples=samples)
        if self.timeout is None:
            return measure(open_device(self.adapter), self.job)
        return worker.call(self.adapter, measure, self.job, self.timeout * (samples + 2))


class Custom(abc.ABC):
    """WGSL of a user's own, in the place of one of the library's variants."""

    name: str
    op: str | None = None  # what it computes, unless a call says
    has_own_reference = False

    @property
    def dtype(self) -> DType | None:
        """The dtype to generate inputs in, unless a call says."""
        return None

    def declare(self, op: str) -> Op | None:
        """How its results are judged, if not as the library's op's are."""
        return None

    def as_python(self) -> str:
        """An expression for it in the user's notebook, or nothing if there is none."""
        return ""

    @abc.abstractmethod
    def launch_for(self, op: Op, node: Node, adapter: Adapter) -> Launch: ...


def _capabilities(node: Node, device: Device) -> Capabilities:
    """The device's. Its float16 conversions are only tried once a node could gain by them."""
    if device.capabilities.software or all(each.dtype != FLOAT16 for each in node.tensors):
        return device.capabilities
    return replace(device.capabilities, native_halves=converts_halves_exactly(device))


def _remembered(op: Op, node: Node, adapter: Adapter, capabilities: Capabilities) -> Planned | None:
    if best := tuned.remembered(node, adapter):
        with suppress(InputError, UnsupportedError):  # another version of the library tuned it
            return plan_for(op, node, capabilities, best)
    return None


def prepare(op: Op, node: Node, variant: str | Custom | None, adapter: Adapter) -> Launch:
    device = open_device(adapter)
    if isinstance(variant, Custom):
        launch = variant.launch_for(op, node, adapter)
    else:
        capabilities = _capabilities(node, device)
        planned = _remembered(op, node, adapter, capabilities) if variant is None else None
        planned = planned or plan_for(op, node, capabilities, variant)
        while True:
            launch = Launch(adapter, planned.variant, planned.job, planned.faults)
            if planned.plan.resume is None:
                break
            counts = [int(count) for output in launch.run() for count in output.array.flat]
            planned = Planned.of(planned.variant, planned.plan.resume(counts))
    device.check_fits(launch.job)
    return launch
