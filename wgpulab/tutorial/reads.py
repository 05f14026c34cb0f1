"""Counting what each thread reads, so that a puzzle can ask for a method and not only for a result."""

from collections.abc import Mapping

import numpy as np

from ..check.results.report import Report
from ..simulator.machine import Access, Machine, Watcher
from ..simulator.simulation import Options, Simulation
from ..simulator.values import Data, Lanes

SPACES = {"storage": "buffers", "workgroup": "workgroup memory"}


class _Counter(Watcher):
    def __init__(self) -> None:
        self.most = dict.fromkeys(SPACES, 0)
        self._counts: dict[str, Data] = {}

    def begins(self, machine: Machine) -> None:
        self._counts = {space: np.zeros(len(machine.batch.rows), int) for space in SPACES}

    def reads(self, machine: Machine, access: Access) -> Data:
        if (space := access.binding.variable.space) in SPACES:
            self._counts[space] += access.active.mask * access.addresses[0].size
            self.most[space] = max(self.most[space], int(self._counts[space].max()))

    def updates(self, machine: Machine, access: Access, function: str, operand: Lanes | None) -> Data:
        if function != "atomicStore":
            self.reads(machine, access)


def excess(report: Report, limits: Mapping[str, int]) -> str:
    """Say which limit the busiest thread goes over, if any."""
    assert report.launch
    Simulation(report.launch.of_job().job, Options(), counter := _Counter()).run()
    for space, limit in limits.items():
        if counter.most[space] > limit:
            return (
                f"The values are right, but one thread reads {counter.most[space]:,} numbers from {SPACES[space]}, and "
                f"this exercise allows {limit:,}. Share the work among the threads."
            )
    return ""
