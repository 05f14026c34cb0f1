"""One run of a job under the sanitizer."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

from ...core.dtypes import Array
from ...program.job import Job
from ...program.tensor import Buffer
from .. import hazards
from ..hazards import Hazard
from ..machine import FloatUnit
from ..simulation import SAMPLE, Budget, Endless, Options, Part, Simulation, Unfinished, programs_of, within_budget
from .findings import HazardLog, hazard_at
from .masks import JUNK_BYTES, Masked
from .watcher import Sanitizer

# Given the outputs, whether they are right. If only some elements were computed, it gets their masks too.
IsRight: TypeAlias = Callable[[Sequence[Array], Sequence[Array] | None], bool]

_WHY_NO_WAY_OUT = {
    "storage": " No workgroup is promised that another runs while it waits, and on Apple, Mali and Adreno GPUs this "
    "can hang. After a few tries, let it compute the value itself; or use another pass.",
    "workgroup": " A thread that spins may keep the one that it waits for from running. Use a barrier.",
}


@dataclass(frozen=True)
class Trial:
    hazards: list[Hazard]
    simulation: Simulation
    sanitizer: Sanitizer
    stopped: Unfinished | None

    @property
    def fails(self) -> bool:
        return any(each.fails for each in self.hazards)

    @property
    def outputs(self) -> list[Array]:
        return [each.array for each in self.simulation.outputs()]

    def computed(self) -> list[Array] | None:
        if self.simulation.is_whole:
            return None
        return [self.sanitizer.computed(self.simulation.regions[x.storage], x) for x in self.simulation.job.outputs]

    def is_right(self, accepts: IsRight) -> bool:
        return not self.stopped and accepts(self.outputs, self.computed())


def trial(
    job: Job,
    options: Options,
    budget: Budget = SAMPLE,
    arithmetic: FloatUnit | None = None,
    part: Part | None = None,
    unwritten: Mapping[Buffer, Array] | None = None,
) -> Trial:
    """`unwritten` marks the halves of words that no earlier pass has written, where those passes are left out."""
    run = partial(_watched, job, options, budget, arithmetic, part, unwritten or {})
    first, of_junk = run(None, None), (hazards.OUT_OF_BOUNDS_READ, hazards.UNWRITTEN)
    doubtful = [each for each in first.hazards if each.fails and each.kind in of_junk and first.sanitizer.masks_taints]
    if not doubtful:
        return first
    if any(each.any() for each in (unwritten or {}).values()):
        raise Unfinished("Other junk cannot be put where an earlier pass has left its own.")
    last, masked = first, Masked()
    for junk in () if first.stopped else (*JUNK_BYTES, None):
        last = run(masked, junk)
    last.sanitizer.compared_data = True
    if last.stopped and not isinstance(last.stopped, Endless):  # The doubt is left, so the run cannot pass.
        return replace(last, hazards=[each for each in first.hazards if each not in doubtful])
    return last


def _watched(
    job: Job,
    options: Options,
    budget: Budget,
    arithmetic: FloatUnit | None,
    part: Part | None,
    unwritten: Mapping[Buffer, Array],
    masked: Masked | None,
    junk: int | None,
) -> Trial:
    findings, started = HazardLog(job), list[tuple[Simulation, Sanitizer]]()

    def start() -> Simulation:
        sanitizer = Sanitizer(job, findings, masked)
        # The sanitizer follows one batch at a time, so it cannot watch parts that take turns.
        watcher = None if options.schedule.apart else sanitizer
        simulation = Simulation(job, options, watcher, arithmetic, budget, part, junk)
        sanitizer.watch(simulation, unwritten)
        started[:] = [(simulation, sanitizer)]
        return simulation

    try:
        within_budget(start)
        stopped = None
    except Unfinished as unfinished:
        stopped = unfinished.with_traceback(None)
    simulation, sanitizer = started[0]
    sanitizer.finish()
    found = findings.hazards()
    if isinstance(stopped, Endless) and stopped.loop:
        kind = hazards.ENDLESS_WAIT if stopped.waits_in else hazards.ENDLESS_LOOP
        message = f"{stopped}{_WHY_NO_WAY_OUT.get(stopped.waits_in, '')}"
        found.append(hazard_at(job, kind, message, True, stopped.pass_index, [stopped.loop[0]]))
    return Trial(sorted(found, key=lambda each: not each.fails), simulation, sanitizer, stopped)


def extent(run: Trial) -> str:
    """Say how much of its job a trial has watched."""
    ran, total = run.simulation.workgroups_run, run.simulation.workgroups
    if not total:
        return "No workgroup runs, so there is nothing to simulate."
    if ran < total:
        return f"Simulated {ran:,} of {total:,} workgroups for hazards.{f' {run.stopped}' if run.stopped else ''}"
    return f"Simulated {'the one workgroup' if total == 1 else f'all {total:,} workgroups'} for hazards."


def calls_of(job: Job, names: re.Pattern[str]) -> Iterator[tuple[int, int, str]]:
    """The pass, the line and the name of each call of these built-ins."""
    for at, shader in enumerate(programs_of(job)):
        for call in (call for function in shader.functions for call in function.calls):
            if call.callee.declaration is None and names.fullmatch(call.callee.text):
                yield at, shader.module.source.position(call.start)[0], call.callee.text
