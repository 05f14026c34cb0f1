"""The simulator as an adapter. It is never listed, and only chosen by name."""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from .. import wgsl
from ..core.errors import AdapterError, UnsupportedError, brief
from ..program.job import Job, Output
from ..program.plan import MAX_WORKGROUPS_PER_DIMENSION
from ..simulator.simulation import SUBGROUP_SIZES, USUAL_SUBGROUP_SIZE, Budget, Options, Simulation, programs_of
from .executor import Adapter, Executor

NAME = "simulator"
_FEATURES = frozenset(
    [
        "subgroup",
        "shader-f16",
        "shader-f64",
        "shader-int64",
        "shader-float32-atomic",
        "immediates",
        "chromium-experimental-subgroup-matrix",
    ]
)
_LIMITS = {
    "max-compute-invocations-per-workgroup": 1024,
    "max-compute-workgroup-storage-size": 2**16,
    "max-compute-workgroups-per-dimension": MAX_WORKGROUPS_PER_DIMENSION,
    "max-storage-buffer-binding-size": 2**28,
    "max-storage-buffers-per-shader-stage": 64,
    "subgroup-matrix-side": 16,
}


@dataclass(frozen=True)
class SimulatedAdapter(Adapter):
    options: Options = field(default_factory=Options)

    def executor(self) -> Executor:
        return _Simulating(self, math.inf)

    def sandbox(self, timeout: float) -> Executor:
        return _Simulating(self, timeout)

    def __str__(self) -> str:
        return f"{self.device} ({self.driver})"


def is_named(text: str) -> bool:
    return text.partition(":")[0].strip() == NAME


@cache
def simulator(text: str = NAME) -> SimulatedAdapter:
    """Open the simulator by its name, which may have options: `simulator:subgroup_size=8,flush=1,spurious=1`."""
    given: dict[str, Any] = {}
    for option in filter(None, "".join(text.partition(":")[2].split()).split(",")):
        name, _, value = option.partition("=")
        if name not in (known := ["subgroup_size", "flush", "spurious"]):
            raise AdapterError(f"The simulator has no option {brief(name)}. It has {', '.join(known)}.", "adapter")
        allowed = [str(each) for each in (SUBGROUP_SIZES if name == "subgroup_size" else (0, 1))]
        if value not in allowed:
            raise AdapterError(f"The simulator's {name} is one of {', '.join(allowed)}, not {brief(value)}.", "adapter")
        given[name] = int(value)
    spelled = ",".join(f"{name}={value}" for name, value in sorted(given.items()) if value)
    name, driver = (f"{NAME}:{spelled}", f"simulated, with {spelled}") if spelled else (NAME, "simulated")
    size = given.get("subgroup_size", USUAL_SUBGROUP_SIZE)
    limits = _LIMITS | {"subgroup-matrix-threads": size}
    return SimulatedAdapter(
        name, "WGSL simulator", f"{driver}, not a GPU", "NumPy", True, _FEATURES, limits, Options(**given)
    )


@dataclass(frozen=True)
class _Simulating(Executor):
    adapter: SimulatedAdapter
    timeout: float

    def compile(self, source: str) -> None:
        for problem in wgsl.read(source).problems():
            raise problem

    def run(self, job: Job) -> list[Output]:
        programs_of(job)  # A fault in the text comes before any limit.
        self.adapter.check_limits(job)
        budget = Budget(seconds=self.timeout)
        return Simulation(job, self.adapter.options, budget=budget).run().outputs()

    def time(self, job: Job, samples: int) -> list[float]:
        raise UnsupportedError("The simulator's time says nothing of a GPU's. Choose another adapter.", "adapter")
