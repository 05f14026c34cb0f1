"""A job ready to run: the library's in this process, or a user's in the worker."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..dtypes import Array, DType
from ..gpu import loop_cap, timing, worker
from ..gpu.adapters import Adapter
from ..gpu.device import open_device
from ..gpu.execution import run_job
from ..operators.declarations import NAIVE, Op
from ..operators.node import Node
from ..program import Fault
from ..program.job import Job, Output

DEFAULT_TIMEOUT = 10.0


@dataclass(frozen=True)
class Launch:
    adapter: Adapter
    variant: str
    job: Job
    faults: Sequence[Fault] = ()
    timeout: float | None = None  # set for users' WGSL

    def poisoned(self, poison: Sequence[Array]) -> "Launch":
        """With each output filled and guarded. One that starts with values of its own keeps them."""
        pairs = zip(self.job.outputs, poison, strict=True)
        filled = {each.storage: fill if each.storage.data is None else each.read() for each, fill in pairs}
        return replace(self, job=replace(self.job, poison=filled))  # type: ignore[arg-type]

    def run(self) -> list[Output]:
        job = replace(self.job, outputs=[*self.job.outputs, *(fault.flag for fault in self.faults)])
        if self.timeout is None:
            outputs = run_job(open_device(self.adapter), job)
        else:
            outputs = worker.call(self.adapter, loop_cap.run_watched, job, self.timeout)
        count = len(self.job.outputs)
        for fault, flag in zip(self.faults, outputs[count:], strict=True):
            if flag.array:
                raise fault.error(int(flag.array))
        return outputs[:count]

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

    @abc.abstractmethod
    def launch_for(self, op: Op, node: Node, adapter: Adapter) -> Launch: ...


def prepare(op: Op, node: Node, variant: str | Custom | None, adapter: Adapter) -> Launch:
    device = open_device(adapter)
    if isinstance(variant, Custom):
        launch = variant.launch_for(op, node, adapter)
    else:
        name, plan = op.plan(node, device.capabilities, variant)
        launch = Launch(adapter, name, plan.job(trusted=name != NAIVE), plan.faults)
        while plan.resume is not None:
            plan = plan.resume([int(count) for output in launch.run() for count in output.array.flat])
            launch = replace(launch, job=plan.job(launch.job.trusted), faults=plan.faults)
    device.check_fits(launch.job)
    return launch
