"""Examines a Job for hazards: within a budget, and under each choice that WGSL leaves to the GPU."""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from ...core.dtypes import Array
from ...core.errors import Error
from ...numerics import bits
from ...program.job import Job
from ...program.tensor import Tensor
from .. import hazards
from ..hazards import Hazard
from ..lines import line_in_words
from ..machine import FloatUnit
from ..simulation import (
    SAMPLE,
    SUBGROUP_SIZES,
    USUAL_SUBGROUP_SIZE,
    Budget,
    Options,
    Simulation,
    Unfinished,
    programs_of,
    within_budget,
)
from .findings import HazardLog, hazard_at
from .watcher import Sanitizer

# Given the outputs, whether they are right. If only some elements were computed, it gets their masks too.
IsRight: TypeAlias = Callable[[Sequence[Array], Sequence[Array] | None], bool]

_ENDLESS_FACTOR = 64  # a run that needs this many times the work of one at another subgroup size is taken for endless
_OF_SUBGROUPS, _EXCHANGE = re.compile("(subgroup|quad).*"), re.compile("atomicCompareExchangeWeak")
_JUNK_BYTES = (0x00, 0xFF, 0x7B, 0xC3)  # as floats: zero, NaN, huge and negative
_SOME_WORK = 2**23


@dataclass(frozen=True)
class Examination:
    hazards: Sequence[Hazard]
    extent: str  # how much was examined, in a sentence
    is_whole: bool


NOT_APPLICABLE = Examination([], "", True)


@dataclass(frozen=True)
class Trial:
    """One run under the sanitizer."""

    hazards: list[Hazard]
    simulation: Simulation
    sanitizer: Sanitizer
    stopped: Unfinished | None

    def computed(self) -> list[Array] | None:
        if self.simulation.is_whole:
            return None
        return [self.sanitizer.computed(self.simulation.regions[x.storage], x) for x in self.simulation.job.outputs]

    def is_right(self, accepts: IsRight) -> bool:
        return not self.stopped and accepts([each.array for each in self.simulation.outputs()], self.computed())


def trial(job: Job, options: Options, budget: Budget = SAMPLE, arithmetic: FloatUnit | None = None) -> Trial:
    findings, started = HazardLog(job), list[tuple[Simulation, Sanitizer]]()

    def start() -> Simulation:
        sanitizer = Sanitizer(job, findings)
        simulation = Simulation(job, options, sanitizer, arithmetic, budget)
        sanitizer.watch(simulation)
        started[:] = [(simulation, sanitizer)]
        return simulation

    try:
        within_budget(start)
        stopped = None
    except Unfinished as unfinished:
        stopped = unfinished.with_traceback(None)
    started[0][1].finish()
    found, simulation = findings.hazards(), started[0][0]
    doubtful = [each for each in found if each.fails and each.kind in (hazards.OUT_OF_BOUNDS_READ, hazards.UNWRITTEN)]
    if doubtful and simulation.masks_taints and not stopped:
        started[0][1].compared_data = True
        if _is_the_same_with_any_junk(started[0][1], simulation, budget):
            note = " But a mask drops its bits on the way, and other junk gave the same result."
            found = [replace(x, fails=False, message=x.message + note) if x in doubtful else x for x in found]
    return Trial(sorted(found, key=lambda each: not each.fails), *started[0], stopped)


def _is_the_same_with_any_junk(sanitizer: Sanitizer, first: Simulation, budget: Budget) -> bool:
    """A taint stands for a whole word, so where only some of its bits go on, an experiment decides."""

    def outputs(junk: int) -> list[Array]:
        run = within_budget(lambda: Simulation(first.job, first.options, budget=budget, junk=junk))
        return [each.array for each in run.outputs()]

    kept = [first.is_whole or sanitizer.computed(first.regions[each.storage], each) for each in first.job.outputs]
    try:
        usual, *others = map(outputs, _JUNK_BYTES)
    except Unfinished:
        return False
    return all(
        (bits.same_bits(a, b) | ~np.asarray(known)).all()
        for other in others
        for a, b, known in zip(usual, other, kept, strict=True)
    )


@lru_cache(maxsize=256)
def _remembered(launch: Hashable) -> list[Examination]:
    """A place for its examination, once there is one."""
    return []


def examine(job: Job, accepts: IsRight) -> Examination:
    """An examination that did not depend on the data stands for every job that differs only in its data."""
    if known := _remembered(_without_data(job)):
        return known[0]
    try:
        examination, depends_on_data = _examine(job, accepts)
    except Error as error:
        return Examination([], f"Not examined for hazards. {error}", False)
    if not depends_on_data:
        known.append(examination)
    return examination


def _examine(job: Job, accepts: IsRight) -> tuple[Examination, bool]:
    shaders = programs_of(job)
    is_open = any(x.uses_subgroups and not each.subgroup_size for x, each in zip(shaders, job.passes, strict=True))
    budget = replace(SAMPLE, work=SAMPLE.work / 4) if is_open else SAMPLE
    first = trial(job, Options(), budget)
    found, options = first.hazards, Options()
    if is_open:
        found, options, first = _at_every_subgroup_size(job, accepts, first, budget)
    exchanges = any(calls_of(job, _EXCHANGE))
    if exchanges and not any(each.fails for each in found) and first.is_right(accepts):
        found = [*_with_spurious_failures(job, accepts, options, budget), *found]
    simulation = first.simulation
    depends_on_data = is_open or exchanges or simulation.follows_data or first.sanitizer.compared_data
    return Examination(found, extent(first, is_open), simulation.is_whole and not first.stopped), depends_on_data


def extent(run: Trial, at_every_size: bool = False) -> str:
    ran, total = run.simulation.workgroups_run, run.simulation.workgroups
    sizes = ", at each subgroup size from 4 to 128" if at_every_size else ""
    if run.stopped:
        return f"Only partly examined for hazards. {run.stopped} A smaller shape can be examined whole."
    if not total:
        return "No workgroup runs, so there is nothing to simulate."
    if ran < total:
        return f"Simulated {ran:,} of {total:,} workgroups for hazards, the first and the last among them{sizes}."
    return f"Simulated {'the one workgroup' if total == 1 else f'all {total:,} workgroups'} for hazards{sizes}."


def _identity(hazard: Hazard) -> Hashable:
    return hazard.kind, hazard.pass_index, hazard.source_lines, hazard.fails


def _at_every_subgroup_size(
    job: Job, accepts: IsRight, usual: Trial, budget: Budget
) -> tuple[list[Hazard], Options, Trial]:
    """The hazards; and options and a run with which the kernel is right, if there are any."""
    found: dict[int, list[Hazard]] = {}
    faults: dict[int, str] = {}
    least_work, best = math.inf, (Options(), usual)
    for size in sorted(SUBGROUP_SIZES, key=lambda size: size != USUAL_SUBGROUP_SIZE):
        most_work = min(budget.most_work, _ENDLESS_FACTOR * least_work + _SOME_WORK)
        run = usual if size == USUAL_SUBGROUP_SIZE else trial(job, Options(size), replace(budget, most_work=most_work))
        found[size] = run.hazards
        if not run.stopped:
            least_work = min(least_work, run.simulation.work)
        elif size != USUAL_SUBGROUP_SIZE and (most_work == budget.most_work or not run.stopped.loop):
            return usual.hazards, Options(), run  # there is too much work to tell
        if not run.is_right(accepts):
            loop = run.stopped and run.stopped.loop and line_in_words(job, run.stopped.pass_index, run.stopped.loop[0])
            faults[size] = f"The loop at {loop} does not end." if loop else "Its values are wrong."
        elif USUAL_SUBGROUP_SIZE in faults:
            best = Options(size), run
    if usual.stopped and _ENDLESS_FACTOR * least_work > budget.most_work:
        return usual.hazards, Options(), usual
    everywhere = set.intersection(*({*map(_identity, each)} for each in found.values()))
    own = {size: [x for x in found[size] if x.fails and _identity(x) not in everywhere] for size in SUBGROUP_SIZES}
    right = [size for size in SUBGROUP_SIZES if size not in faults and not own[size]]
    if len(right) in (0, len(SUBGROUP_SIZES)):
        return usual.hazards, *best
    wrong = [size for size in SUBGROUP_SIZES if size not in right]
    example = min(wrong, key=lambda size: (not own[size], abs(size.bit_length() - right[0].bit_length())))
    message = (
        f"The result depends on the subgroup size: it is right at {_listed(right)}, and wrong at {_listed(wrong)}. "
        f"If the kernel is meant for one size, declare it with subgroup_size=. At {example}: "
        f"{own[example][0].message if own[example] else faults[example]}"
    )
    uses = [(at, line) for at, line, _ in calls_of(job, _OF_SUBGROUPS)]
    if own[example]:
        uses[:0] = [(own[example][0].pass_index, line) for line in own[example][0].source_lines]
    at = uses[0][0] if uses else next(at for at, each in enumerate(programs_of(job)) if each.uses_subgroups)
    entry = programs_of(job)[at]
    lines = [line for each, line in uses if each == at] or [entry.module.source.position(entry.entry.start)[0]]
    return [hazard_at(job, hazards.SUBGROUP_SIZE, message, True, at, lines), *found[right[0]]], *best


def _with_spurious_failures(job: Job, accepts: IsRight, options: Options, budget: Budget) -> Iterator[Hazard]:
    run = trial(job, replace(options, spurious=True), budget)
    if not run.stopped and not run.is_right(accepts):
        uses = [(at, line) for at, line, _ in calls_of(job, _EXCHANGE)]
        at, line = uses[0]
        message = (
            f"`atomicCompareExchangeWeak`, at {line_in_words(job, at, line)}, may fail although the values are equal, "
            "and the result is then wrong. Call it in a loop, until its `exchanged` is true."
        )
        yield hazard_at(job, hazards.WEAK_EXCHANGE, message, True, at, [line for each, line in uses if each == at])


def calls_of(job: Job, names: re.Pattern[str]) -> Iterator[tuple[int, int, str]]:
    """The pass, the line and the name of each call of these built-ins."""
    for at, shader in enumerate(programs_of(job)):
        for call in (call for function in shader.functions for call in function.calls):
            if call.callee.declaration is None and names.fullmatch(call.callee.text):
                yield at, shader.module.source.position(call.start)[0], call.callee.text


def _listed(sizes: Sequence[int]) -> str:
    *most, last = map(str, sizes)
    return f"{', '.join(most)} and {last}" if most else last


def _without_data(job: Job) -> Hashable:
    places: dict[Hashable, int] = {buffer: at for at, buffer in enumerate(job.buffers)}
    buffers = tuple((x.nbytes, isinstance(x, Tensor) and x.dtype.bits, job.contents(x) is None) for x in job.buffers)
    passes = tuple(replace(each, repeat=None, slots=()) for each in job.passes)
    slots = tuple(
        (x.group, x.binding, x.size, places.get(x.resource, x.resource)) for each in job.passes for x in each.slots
    )
    return passes, slots, tuple(job.order()), buffers, tuple(places[each.storage] for each in job.outputs)
