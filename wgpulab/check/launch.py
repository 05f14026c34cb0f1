"""A subject's work for one node, ready to run."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..core.dtypes import Array
from ..numerics.verdicts import poison_for
from ..program import ErrorFlag
from ..program.job import Job, Output, Pass
from ..program.tensor import Buffer, Resident
from ..runtime.executor import Adapter, Executor


@dataclass(frozen=True)
class Launch(abc.ABC):
    adapter: Adapter
    variant: str  # the one that runs, chosen or forced
    cause_of_failure: ClassVar[str] = "the engine failed"  # of a run that fails whatever its outputs are

    @property
    def runs_on(self) -> Adapter | None:
        """This is the adapter that does the work, or None if the CPU does."""
        return self.adapter

    @property
    def passes(self) -> Sequence[Pass]:
        """The shaders, as far as they are known."""
        return ()

    @property
    def notes(self) -> Sequence[str]:
        """What a Report should say about how it ran."""
        return ()

    @property
    def shown_job(self) -> Job | None:
        """This is the job for the simulator to run, unless the shaders and buffers are another runtime's."""
        return None

    @property
    def users_job(self) -> Job | None:
        """This is the job to examine for hazards, which the library's own kernels are not."""
        return None

    def buffers(self) -> dict[str, Array]:
        """Runs it, and gives every buffer that has a name."""
        return {}

    @abc.abstractmethod
    def run(self) -> list[Output]: ...

    @abc.abstractmethod
    def run_against(self, wanted: Sequence[Array], from_zeros: bool = False) -> list[tuple[Output, Array | None]]:
        """Each output, and the poison that it started as, if any: bits that differ from the wanted ones."""

    @abc.abstractmethod
    def of_job(self) -> "JobLaunch":
        """Give the launch with its shaders and buffers, as timing needs. Raise if they are another runtime's."""

    def run_resident(self) -> list[Resident]:
        """The outputs stay on the adapter."""
        return [self.adapter.executor().upload(output.array) for output in self.run()]


@dataclass(frozen=True)
class JobLaunch(Launch):
    executor: Executor
    job: Job
    faults: Sequence[ErrorFlag] = ()
    is_users: bool = False

    @property
    def passes(self) -> Sequence[Pass]:
        return self.job.passes

    @property
    def shown_job(self) -> Job:
        return self.job

    @property
    def users_job(self) -> Job | None:
        return self.job if self.is_users else None

    def of_job(self) -> "JobLaunch":
        return self

    def poisoned(self, poison: Sequence[Array]) -> "JobLaunch":
        """Fill each output with poison, and guard its end. One that starts with values of its own keeps them."""
        filled: dict[Buffer, Array] = {}
        for tensor, fill in zip(self.job.outputs, poison, strict=True):
            own = self.job.contents(tensor.storage)
            filled[tensor.storage] = fill if own is None else np.asarray(own)
        return replace(self, job=replace(self.job, poison=filled))

    def run(self) -> list[Output]:
        count, outputs = len(self.job.outputs), self.executor.run(self._with_flags())
        self._raise_faults(outputs[count:])
        return outputs[:count]

    def run_against(self, wanted: Sequence[Array], from_zeros: bool = False) -> list[tuple[Output, Array | None]]:
        poison = [poison_for(want, tensor.shape) for want, tensor in zip(wanted, self.job.outputs, strict=True)]
        starts = list(map(np.zeros_like, poison)) if from_zeros else poison
        return list(zip(self.poisoned(starts).run(), poison, strict=True))

    def run_resident(self) -> list[Resident]:
        kept, flags = self.executor.run_resident(self._with_flags(), len(self.job.outputs))
        self._raise_faults(flags)
        return kept

    def time(self, samples: int) -> list[float]:
        self.run()  # a time means nothing if the run has an error
        return self.executor.time(self.job, samples)

    def _with_flags(self) -> Job:
        flags = [fault.flag for fault in self.faults]
        return replace(self.job, outputs=[*self.job.outputs, *flags]) if flags else self.job

    def _raise_faults(self, flags: Sequence[Output]) -> None:
        for fault, flag in zip(self.faults, flags, strict=True):
            if flag.array:
                raise fault.error(int(flag.array))
