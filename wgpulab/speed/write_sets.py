"""Which bytes of its buffers a job writes. An app's buffers may hold the answer already, so values cannot show that."""

from collections.abc import Mapping

import numpy as np

from ..core.dtypes import Array
from ..program.job import Job
from ..simulator.machine import Access, Machine, Watcher
from ..simulator.simulation import Budget, Options, Simulation
from ..simulator.values import Lanes

_SECONDS = 60


class _Marking(Watcher):
    def __init__(self) -> None:
        self.written: dict[str, Array] = {}

    def writes(self, machine: Machine, access: Access, value: Lanes | None) -> None:
        if (variable := access.binding.variable).space == "storage":
            if variable.name not in self.written:
                self.written[variable.name] = np.zeros(len(access.binding.region.raw), bool)
            starts = access.active.of(access.addresses)
            self.written[variable.name][starts[..., None] + np.arange(access.scalar.size)] = True

    def updates(self, machine: Machine, access: Access, function: str, operand: Lanes | None) -> None:
        if function != "Load":
            self.writes(machine, access, operand)


def write_set(job: Job) -> dict[str, Array]:
    """Give a mask of the written bytes for each buffer, by its name."""
    Simulation(job, Options(), marking := _Marking(), budget=Budget(seconds=_SECONDS)).run()
    return marking.written


def left_out(own: Mapping[str, Array], wanted: Mapping[str, Array]) -> str:
    """Say what a setting does not write, of all that the starting one does."""
    for name, mask in wanted.items():
        if missing := np.setdiff1d(np.flatnonzero(mask), np.flatnonzero(own.get(name, ())), True).size:
            return (
                f"It leaves {missing:,} of the {mask.sum():,} bytes of `{name}` unwritten that the starting setting "
                "writes. Its values look right only because the buffer held them before."
            )
    return ""
