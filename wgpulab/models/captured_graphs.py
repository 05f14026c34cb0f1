"""A captured graph is a run of a graph's steps, planned once for given shapes and then run as one job.

The steps are planned on stand-ins for whatever depends on the inputs' values. One that touches no stand-in, as shape
arithmetic does not, runs at once and leaves a constant. One that needs a stand-in's values to plan ends the run.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ..check.launch import JobLaunch
from ..core import dtypes
from ..core.dtypes import Array
from ..core.shapes import Shape
from ..program.job import Job, Pass
from ..program.joining import rebound, sharing_scratch, without_repeats
from ..program.tensor import Buffer, NoValuesYet, Resident, Tensor
from ..runtime.executor import Adapter
from .graph import Step, freeing

# A step's launch, or its outputs if the host knows them, or None if the step must run by itself.
Planned: TypeAlias = JobLaunch | list[Array] | None
Launcher: TypeAlias = Callable[[Step, dict[str, Any]], Planned]

_MOST_COMMANDS = 4096  # the driver holds each one until it has run
# Past this, results that are constant are computed in each run all the same: they may be a model's unpacked weights.
_MOST_FOLDED_BYTES = 2**28
_SHAPE_BYTES = 512


class _StandIn(Resident):
    def __init__(self, storage: Tensor, dtype: np.dtype[Any], shape: Shape, adapter: Adapter) -> None:
        self.storage, self.dtype, self.shape, self.adapter = storage, dtype, shape, adapter

    @property
    def tensor(self) -> Tensor:
        return self.storage.reshaped(self.shape, dtypes.of_numpy(self.dtype))

    def read(self) -> Array:
        raise NoValuesYet


class CapturedGraph:
    """The first `count` of the steps. `fixed` names the values that are the same whenever the shapes are."""

    def __init__(
        self,
        steps: Sequence[Step],
        outputs: Collection[str],
        values: Mapping[str, Any],
        fixed: Collection[str],
        launcher: Launcher,
        adapter: Adapter,
    ) -> None:
        self.count, self.nbytes, self._adapter = 0, 0, adapter
        self._passes: list[Pass] = []
        self._flags: list[Tensor] = []
        self._commands = 0
        wanted = {*outputs, *(name for step in steps for name in step.reads)}
        given = {
            name: _StandIn(Tensor(dtypes.of_numpy(x.dtype), x.shape), x.dtype, x.shape, adapter)
            for name, x in values.items()
            if name in wanted and name not in fixed
        }
        live: dict[str, Any] = {name: values[name] for name in fixed if name in wanted} | given
        for step in freeing(steps, outputs, live):
            with step.blamed():
                if (results := self._add(step, live, launcher)) is None:
                    break
                live.update(step.named(results))
            self.count += 1

        self.constants = {name: x for name, x in live.items() if not isinstance(x, _StandIn)}
        self._unchanged = [name for name in live if name in given]
        self._made = [name for name in live if name not in given and name not in self.constants]
        job = Job(self._passes, [*(live[name].tensor for name in self._made), *self._flags], trusted=True)
        inputs = {name: x.storage for name, x in given.items() if x.storage in job.buffers}
        job = sharing_scratch(without_repeats(job, inputs.values(), self._flags), inputs.values())
        self.nbytes += sum(each.nbytes for each in job.buffers if not isinstance(job.contents(each), Resident))
        self._inputs = list(inputs)
        kept = 0 if self.count == len(steps) else len(self._made)
        self._run = adapter.executor().prepared(job, list(inputs.values()), kept) if job.buffers else None

    def run(self, values: Mapping[str, Any]) -> dict[str, Any] | None:
        """The values that are still needed afterwards, or None if a shader found the data invalid.

        A value of None keeps what the last run left in that input, on an executor that `keeps_inputs`.
        """
        kept, read = self._run([values[name] for name in self._inputs]) if self._run else ([], [])
        results = [*kept, *(each.array for each in read)]
        if any(results[len(self._made) :]):
            return None
        made = dict(zip(self._made, results, strict=False))
        return self.constants | {name: values[name] for name in self._unchanged} | made

    def _add(self, step: Step, live: dict[str, Any], launcher: Launcher) -> Sequence[Any] | None:
        try:
            launch = launcher(step, live)
        except NoValuesYet:
            return None
        if not isinstance(launch, JobLaunch):
            return launch
        job = launch.job
        is_constant = not any(isinstance(job.contents(each), _StandIn) for each in job.buffers)
        size = sum(each.nbytes for each in job.outputs) if job.passes else 0
        if is_constant and (size <= _SHAPE_BYTES or self.nbytes + size <= _MOST_FOLDED_BYTES):
            self.nbytes += size
            return launch.run_resident()
        self._commands += sum(each.repeat.times if each.repeat else 1 for each in job.passes)
        if self._commands > _MOST_COMMANDS or not job.trusted:
            return None

        launch.executor.compile_ahead(job)
        # Nodes that are alike share one job, so each gets buffers of its own here.
        own: dict[Buffer, Any] = {each: _own(job, each) for each in job.buffers}
        # All steps raise the same flags, since a run that finds invalid data is taken again step by step.
        self._flags += (Tensor.flag() for _ in range(len(launch.faults) - len(self._flags)))
        own |= {fault.flag: shared for fault, shared in zip(launch.faults, self._flags, strict=False)}
        self._passes += rebound(job.passes, own)
        return [_StandIn(own[each.storage], each.dtype.numpy, each.shape, self._adapter) for each in job.outputs]


def _own(job: Job, buffer: Buffer) -> Buffer:
    if not isinstance(buffer, Tensor):
        return replace(buffer)
    contents = job.contents(buffer)
    return contents.storage if isinstance(contents, _StandIn) else replace(buffer, data=contents)
