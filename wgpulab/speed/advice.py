"""What is worth trying on a kernel, from its counts. Each idea comes with the model's cycles that it might save."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..program.job import Job
from ..simulator.lines import line_in_words
from ..simulator.profiler.counts import BANK_CYCLES, SECTOR_CYCLES, Counts, Site, cycles_of
from ..simulator.profiler.warps import BANKS, SECTOR_BYTES, WARP
from ..simulator.profiler.watcher import READS, WRITES, Traffic
from ..simulator.simulation import programs_of

_Idea: TypeAlias = tuple[float, str]
_WORTHWHILE = 0.12  # of all the cycles
_SECOND_IDEA = 1 / 3  # of what the first might save
_MANY_TIMES = 8
_ENOUGH_THREADS = 2**15  # Fewer leave most of a large GPU idle.
_BYTES_FOR_A_THREAD = 512


@dataclass(frozen=True)
class _Pass:
    job: Job
    at: int
    lines: dict[Site, Counter[str]]
    traffic: Sequence[tuple[Site, Traffic]]

    def place(self, site: Site) -> str:
        return line_in_words(self.job, *site)

    def total(self, name: str) -> float:
        return sum(each[name] for each in self.lines.values())

    def worst(self, name: str) -> str:
        return self.place(max(self.lines, key=lambda site: self.lines[site][name]))

    def accesses(self, space: str, *verbs: str) -> list[tuple[Site, Traffic]]:
        return [(site, x) for site, x in self.traffic if x.space == space and (not verbs or x.verb in verbs)]

    @property
    def cycles(self) -> float:
        return sum(map(cycles_of, self.lines.values()))

    @property
    def workgroup_size(self) -> int:
        return math.prod(programs_of(self.job)[self.at].shape)


def advice_for(job: Job, counts: Counts) -> list[str]:
    """Give the one or two ideas that might save the most."""
    ideas: list[_Idea] = []
    for at in dict.fromkeys(at for at, _ in counts.lines):
        lines = {site: each for site, each in counts.lines.items() if site[0] == at}
        one_pass = _Pass(job, at, lines, [each for each in counts.traffic if each[0][0] == at])
        ideas += (idea for rule in _RULES for idea in rule(one_pass))
    ideas.sort(key=lambda idea: -idea[0])
    least = max(_WORTHWHILE * sum(map(cycles_of, counts.lines.values())), _SECOND_IDEA * ideas[0][0] if ideas else 0)
    return list(dict.fromkeys(text for saving, text in ideas if saving > least))[:2]


def _coalescing(one_pass: _Pass) -> Iterator[_Idea]:
    every = one_pass.accesses("storage")
    if not (bad := [(site, x) for site, x in every if 3 * x.counts["wasted"] >= x.counts["sectors"] > 0]):
        return
    site, worst = max(bad, key=lambda each: each[1].counts["wasted"])
    # If other threads took these elements, an access that is as busy and now coalesced would get worse.
    is_torn = any(x.stride == x.width and 2 * x.counts["asked"] >= worst.counts["asked"] for _, x in every)
    remedy = (
        "Pass the values through a tile in workgroup memory, so that both the reads and the writes run along rows. "
        "Pad the tile's rows by one element."
        if is_torn
        else "Let neighbouring threads take neighbouring elements: make the x of the thread's id step along the "
        "last axis, or let a workgroup share a row."
    )
    if worst.stride <= 16 and worst.stride in (2 * worst.width, 4 * worst.width):
        remedy = f"Let each thread move its {worst.stride // worst.width} elements as one vector."
    ratio = worst.counts["sectors"] * SECTOR_BYTES / worst.counts["asked"]
    yield (
        sum(each.counts["wasted"] for _, each in bad) * SECTOR_CYCLES,
        f"Coalesce `{worst.variable}` at {one_pass.place(site)}. Neighbouring threads are {worst.stride:,} bytes "
        f"apart there, so it moves {ratio:.2g} times the bytes that it asks for. {remedy}",
    )


def _bank_conflicts(one_pass: _Pass) -> Iterator[_Idea]:
    by_variable: defaultdict[str, list[tuple[Site, Traffic]]] = defaultdict(list)
    for site, each in one_pass.accesses("workgroup"):
        by_variable[each.variable].append((site, each))
    for own in by_variable.values():
        site, worst = max(own, key=lambda each: each[1].counts["conflicts"])
        ways, items = 1 + worst.counts["conflicts"] / worst.counts["bank_cycles"], worst.stride // worst.width
        remedy = (
            f"Neighbouring threads are {items} elements apart, so pad `{worst.variable}` to make that "
            f"{items + max(4 // worst.width, 1)}."
            if items > 1 and items % 2 == 0
            else f"Index `{worst.variable}` so that neighbouring threads take neighbouring elements."
        )
        yield (
            sum(each.counts["conflicts"] for _, each in own) * BANK_CYCLES,
            f"Remove the {ways:.2g}-way bank conflict at {one_pass.place(site)}, where a warp's threads queue for the "
            f"same few of the {BANKS} banks. {remedy}",
        )


def _times_over(accesses: Sequence[tuple[Site, Traffic]]) -> Iterator[tuple[Site, str, float, float]]:
    """Give each buffer that is gone through many times: its busiest line, its name, the times, and the cycles."""
    for name in dict.fromkeys(each.variable for _, each in accesses):
        own = [(site, x) for site, x in accesses if x.variable == name]
        times = sum(x.counts["asked"] for _, x in own) / max(own[0][1].size, 1)
        if times >= _MANY_TIMES:
            cycles = sum(x.counts["sectors"] - x.counts["wasted"] for _, x in own) * SECTOR_CYCLES
            yield max(own, key=lambda each: each[1].counts["asked"])[0], name, times, cycles


def _reuse(one_pass: _Pass) -> Iterator[_Idea]:
    for site, name, times, cycles in _times_over(one_pass.accesses("storage", WRITES)):
        yield (
            2 * cycles,
            f"Each element of `{name}` is written {times:,.0f} times, at {one_pass.place(site)}. Keep the running "
            "value in a variable, and write it once.",
        )
    shared = {verb: sum(x.counts["asked"] for _, x in one_pass.accesses("workgroup", verb)) for verb in (READS, WRITES)}
    if reread := list(_times_over(one_pass.accesses("storage", READS))):
        site, name, times, _ = max(reread, key=lambda each: each[3])
        if not shared[WRITES]:
            yield (
                sum(each[3] for each in reread) * 3 / 4,
                f"Each element of `{name}` is read {times:,.0f} times, at {one_pass.place(site)}. Let each thread "
                "compute several outputs, such as 4 by 4, from the values that it has loaded. Then let a workgroup "
                "load each tile once into workgroup memory.",
            )
    loads = shared[READS] / 4 / (one_pass.total("flop") / 2 or math.inf)
    if loads >= 1 and shared[READS] >= 4 * shared[WRITES]:
        yield (
            sum(x.counts["bank_cycles"] for _, x in one_pass.accesses("workgroup", READS)) * BANK_CYCLES * 3 / 4,
            f"Each multiply-add loads {loads:.2g} words of workgroup memory, mostly at "
            f"{one_pass.worst('workgroup_bytes')}. Let each thread compute several outputs, such as 4 by 4, so that "
            "a value that it has loaded serves several of them.",
        )


def _idle_lanes(one_pass: _Pass) -> Iterator[_Idea]:
    idle = {site: 1 - x["busy_lanes"] / x["lanes"] for site, x in one_pass.lines.items() if x["lanes"]}
    size = one_pass.workgroup_size
    if (unused := -size % WARP / (size + -size % WARP)) >= 1 / 4:
        yield (
            unused * one_pass.cycles,
            f"Make the workgroup size a multiple of {WARP}, such as 64. With {size}, {unused:.0%} of the lanes idle.",
        )
    elif lost := {site: share * cycles_of(one_pass.lines[site]) for site, share in idle.items() if share >= 1 / 2}:
        site = max(lost, key=lost.__getitem__)
        yield (
            sum(lost.values()),
            f"At {one_pass.place(site)}, {idle[site]:.0%} of the lanes idle while the rest of their warp works. Give "
            "the work to neighbouring threads, or share it among more of them.",
        )


def _occupancy(one_pass: _Pass) -> Iterator[_Idea]:
    threads = one_pass.workgroup_size * math.prod(one_pass.job.passes[one_pass.at].grid)
    nbytes = max((min(x.size, x.counts["asked"]) for _, x in one_pass.accesses("storage")), default=0)
    if threads < _ENOUGH_THREADS and nbytes >= max(threads, _ENOUGH_THREADS / 32) * _BYTES_FOR_A_THREAD:
        which = f" of pass {one_pass.at + 1}" if len(one_pass.job.passes) > 1 else ""
        yield (
            (1 - threads / _ENOUGH_THREADS) * one_pass.cycles,
            f"Use more threads. The {threads:,}{which} go through {nbytes / threads:,.0f} bytes each, and a GPU needs "
            "tens of thousands to be busy. Split each one's loop among a workgroup, or among several.",
        )


def _single_costs(one_pass: _Pass) -> Iterator[_Idea]:
    yield (
        one_pass.total("atomic_cycles"),
        f"The atomics at {one_pass.worst('atomic_cycles')} queue for the same addresses. Combine the values within "
        "each thread and each workgroup first, and then do one atomic for each address.",
    )
    yield (
        one_pass.total("division_cycles") * 0.8,
        f"An integer `/` or `%` by a variable, as at {one_pass.worst('division_cycles')}, takes about 20 instructions. "
        "Make the divisor a constant, move it out of the loop, or use a grid of two dimensions.",
    )
    yield (
        one_pass.total("barrier_cycles") / 2,
        f"The threads do little between barriers, as at {one_pass.worst('barrier_cycles')}. Give each thread more "
        "elements, or use the subgroup built-ins.",
    )


_RULES: Sequence[Callable[[_Pass], Iterator[_Idea]]] = (
    _coalescing,
    _bank_conflicts,
    _reuse,
    _idle_lanes,
    _occupancy,
    _single_costs,
)
