"""Runs a Report's job again in the simulator, as its adapter would, while a recorder looks on."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from ...check.results.diagnosis import subgroup_size_of
from ...core.dtypes import Array
from ...core.errors import Error, UnsupportedError
from ...program.job import Job
from ...runtime.executor import Adapter
from ...runtime.simulated import SimulatedAdapter
from ...simulator.lines import users_line
from ...simulator.machine import FloatUnit, Watcher
from ...simulator.recorders.writers import LastWrites
from ...simulator.simulation import Budget, Options, Simulation, Unfinished, programs_of
from ..probe import flushes_subnormals

_BUDGET = Budget(most_work=2**33)
_MOST_THREADS_RUN_WHOLE = 2**15  # a workgroup of a larger dispatch runs alone


@cache
def options_like(adapter: Adapter) -> Options:
    """Measure whether the adapter flushes subnormals, and the size of its subgroups."""
    if isinstance(adapter, SimulatedAdapter):
        return adapter.options
    with suppress(Error):
        return Options(subgroup_size=subgroup_size_of(adapter), flush=flushes_subnormals(adapter))
    return Options()


@contextmanager
def within_budget() -> Iterator[None]:
    try:
        yield
    except Unfinished as stopped:
        raise UnsupportedError(f"{stopped} Trace a smaller shape, or the result of wl.shrink.", "shape") from None


class Replay:
    def __init__(self, job: Job, adapter: Adapter) -> None:
        self.job, self.adapter, self.options = job, adapter, options_like(adapter)
        self._whole: dict[int, tuple[LastWrites, Array]] = {}

    @property
    def manner(self) -> str:
        """How the simulator imitates the adapter, in a sentence."""
        size, uses_subgroups = self.options.subgroup_size, any(x.uses_subgroups for x in programs_of(self.job))
        subgroups = f", with subgroups of {size}" if size and uses_subgroups else ""
        subnormals = "flushed" if self.options.flush else "kept"
        return f"Simulated on the CPU like {self.adapter.device}: subnormals are {subnormals}{subgroups}."

    def users_line(self, pass_index: int, line: int) -> int:
        return users_line(self.job.passes[pass_index], line)[1]

    def simulation(self, watcher: Watcher | None, arithmetic: FloatUnit | None = None) -> Simulation:
        return Simulation(self.job, self.options, watcher, arithmetic, _BUDGET)

    def run_for(self, simulation: Simulation, pass_index: int, workgroup: int) -> None:
        """Run as much as one workgroup depends on. Within a pass, it can only depend on others through atomics."""
        shader = simulation.programs[pass_index]
        is_small = math.prod(self.job.passes[pass_index].grid + shader.shape) <= _MOST_THREADS_RUN_WHOLE
        is_alone = not (is_small and any(name.startswith("atomic") for name in shader.builtins))
        with within_budget():
            simulation.run(only=(pass_index, workgroup) if is_alone else None)

    def whole(self, output: int) -> tuple[LastWrites, Array]:
        """Give who wrote each element of an output, and the simulator's values for it."""
        if output not in self._whole:
            tensor = self.job.outputs[output]
            simulation = self.simulation(writes := LastWrites(tensor))
            writes.region = simulation.regions[tensor.storage]
            with within_budget():
                self._whole[output] = writes, simulation.run().outputs()[output].array
        return self._whole[output]
