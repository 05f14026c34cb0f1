"""A job's counts for each line: of all its workgroups, or scaled up from a sample of them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from ...program.job import Job
from ...wgsl import syntax
from ..simulation import Budget, Options, Part, Simulation, Unfinished, programs_of, workgroups_of
from ..stages import Run, stages
from .operations import work_in
from .warps import SECTOR_BYTES, WARP
from .watcher import UPDATES, Counting, Place, Traffic

Site: TypeAlias = tuple[int, int]  # a pass, and a line of its source
# The cycles that each of these takes on the model GPU. A sector is taken to come from a cache.
SECTOR_CYCLES, BANK_CYCLES, BARRIER_CYCLES = 1, 1, 2
QUEUE_CYCLES = {"workgroup": 2, "storage": 4}  # for each atomic that waits for another at its address
_FEW_THREADS, _PILOT_THREADS = 2**12, 2**9
_FEWEST_WORKGROUPS = 16  # in a sample that can be trusted
_STEP_OVERHEAD = 2000  # as the simulator reckons its work


@dataclass
class Counts:
    lines: defaultdict[Site, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    traffic: list[tuple[Site, Traffic]] = field(default_factory=list)
    workgroups: int = 0  # that were simulated
    is_whole: bool = True
    is_rough: bool = False  # The sample is too small to rest a rate on.

    def add(self, job: Job, seen: Counting, scale: float = 1) -> None:
        sources = [each.module.source for each in programs_of(job)]

        def site(place: Place, node: syntax.Node) -> Site:
            return place.pass_index, sources[place.pass_index].position((place.helper_call or node).start)[0]

        for place, step in seen.steps.items():
            threads, warps, line = step["threads"] * scale, step["warps"] * scale, self.lines[site(place, place.node)]
            line["runs"] = max(line["runs"], 0 if place.helper_call else round(threads))
            _add(line, barriers=step["barriers"] * scale, barrier_cycles=step["waiting_warps"] * scale * BARRIER_CYCLES)
            _add(line, lanes=warps * WARP, busy_lanes=threads)
            for work in work_in(place.node):
                cycles = {"division_cycles" if work.is_division else "arithmetic_cycles": work.cycles * warps}
                own = self.lines[site(place, work.node)]
                _add(own, flop=work.flop * threads, integer_ops=work.integer_ops * threads, **cycles)
        for (place, _, _), traffic in seen.traffic.items():
            counts = _add(Counter(), **{name: count * scale for name, count in traffic.counts.items()})
            self.traffic.append((site(place, place.node), replace(traffic, counts=counts)))
            _add(
                self.lines[site(place, place.node)],
                **{"workgroup_bytes" if traffic.space == "workgroup" else "bytes_asked": counts["asked"]},
                bytes_moved=counts["sectors"] * SECTOR_BYTES,
                bank_conflicts=counts["conflicts"],
                storage_cycles=counts["sectors"] * SECTOR_CYCLES,
                workgroup_cycles=(counts["bank_cycles"] + counts["conflicts"]) * BANK_CYCLES,
                atomic_cycles=counts["queued"] * QUEUE_CYCLES[traffic.space] * (traffic.verb == UPDATES),
            )

    def total(self, name: str) -> float:
        return sum(each[name] for each in self.lines.values())

    @property
    def least_bytes(self) -> int:
        """Count each buffer's bytes once for reading and once for writing, or fewer if the shader asks for fewer."""
        asked: Counter[tuple[int, str, bool, int]] = Counter()
        for (at, _), each in self.traffic:
            asked[at, each.variable, each.verb == "reads", each.size] += each.counts["asked"] * (
                each.space == "storage"
            )
        return round(sum(min(count, key[-1]) for key, count in asked.items()))


def _add(counter: Counter[str], **amounts: float) -> Counter[str]:
    counter.update(amounts)
    return counter


def cycles_of(line: Counter[str]) -> float:
    return sum(count for name, count in line.items() if name.endswith("_cycles"))


def count(job: Job, run: Run | None, work: float, seconds: float) -> Counts:
    """Simulate all of the job if that takes about so much `work` or less, and else a sample of each pass.

    In a sample, `run` gives each pass the memory that the ones before it leave. No simulation takes over `seconds`.
    """
    budget, counts = Budget(seconds=seconds), Counts()
    sizes = [math.prod(each.shape) for each in programs_of(job)]
    threads = [size * math.prod(each.grid) for size, each in zip(sizes, job.passes, strict=True)]
    times = Counter(job.order())
    pilots: dict[int, tuple[Job, Counting, Simulation]] = {}
    whole_work = 0.0
    for at, state in _states(job, run) if sum(threads[at] * n for at, n in times.items()) > _FEW_THREADS else ():
        if threads[at]:
            pilots[at] = state, *_sample(state, at, max(_PILOT_THREADS // sizes[at], 2), budget)
            steps = pilots[at][2].work / (pilots[at][2].workgroups * sizes[at] + _STEP_OVERHEAD)
            whole_work += steps * (threads[at] + _STEP_OVERHEAD) * times[at]
    if whole_work <= work:
        Simulation(job, Options(), seen := Counting(), budget=budget).run()
        counts.add(job, seen)
        return replace(counts, workgroups=workgroups_of(job))
    for at, (state, seen, simulation) in pilots.items():
        total = threads[at] // sizes[at]
        with suppress(Unfinished):
            seen, simulation = _sample(state, at, max(int(total * work / 2 / whole_work), _FEWEST_WORKGROUPS), budget)
        counts.add(job, seen, total * times[at] / simulation.workgroups)
        counts.workgroups += simulation.workgroups
        counts.is_rough |= simulation.workgroups < min(total, _FEWEST_WORKGROUPS)
    return replace(counts, is_whole=counts.workgroups == workgroups_of(job))


def _states(job: Job, run: Run | None) -> Iterator[tuple[int, Job]]:
    if run is None or len(job.passes) == 1:
        return ((at, job) for at in dict.fromkeys(job.order()))
    once = replace(job, passes=[replace(each, repeat=None) for each in job.passes], trusted=False)
    return ((stage.pass_index, stage.job) for stage in stages(once, run))


def _sample(job: Job, at: int, wanted: int, budget: Budget) -> tuple[Counting, Simulation]:
    """Take one workgroup at random from each equal stretch of the grid, so that its edges count as they should."""
    total = math.prod(job.passes[at].grid)
    edges = np.linspace(0, total, min(wanted, total) + 1).astype(int)
    part, seen = Part(at, np.random.default_rng(0).integers(edges[:-1], edges[1:])), Counting()
    return seen, Simulation(job, Options(), seen, budget=budget, part=part).run()
