"""One run of a job under the sanitizer."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ...core.dtypes import Array
from ...numerics import bits
from ...program.job import Job
from ...program.tensor import Buffer
from .. import hazards
from ..hazards import Hazard
from ..machine import FloatUnit
from ..simulation import SAMPLE, Budget, Endless, Options, Part, Simulation, Unfinished, programs_of, within_budget
from .findings import HazardLog, hazard_at
from .watcher import Sanitizer

# Given the outputs, whether they are right. If only some elements were computed, it gets their masks too.
IsRight: TypeAlias = Callable[[Sequence[Array], Sequence[Array] | None], bool]

_JUNK_BYTES = (0x00, 0xFF, 0x7B, 0xC3)  # as floats: zero, NaN, huge and negative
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
    findings, started = HazardLog(job), list[tuple[Simulation, Sanitizer]]()

    def start() -> Simulation:
        sanitizer = Sanitizer(job, findings)
        # The sanitizer follows one batch at a time, so it cannot watch parts that take turns.
        simulation = Simulation(job, options, None if options.schedule.apart else sanitizer, arithmetic, budget, part)
        sanitizer.watch(simulation, unwritten or {})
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
        kind, message = hazards.ENDLESS_LOOP, f"{stopped}{_WHY_NO_WAY_OUT.get(stopped.waits_in, '')}"
        kind = hazards.ENDLESS_WAIT if stopped.waits_in else kind
        found.append(hazard_at(job, kind, message, True, stopped.pass_index, [stopped.loop[0]]))
    # Other junk cannot be put where an earlier pass has left its own.
    varied = (hazards.OUT_OF_BOUNDS_READ, None if unwritten else hazards.UNWRITTEN)
    doubtful = [each for each in found if (each.fails or each.waived) and each.kind in varied]
    if doubtful and simulation.masks_taints and not stopped:
        sanitizer.compared_data = True
        if _is_the_same_with_any_junk(sanitizer, simulation, part):
            note = " But a mask drops its bits on the way, and other junk gave the same result."
            found = [replace(x, fails=False, message=x.message + note) if x in doubtful else x for x in found]
    return Trial(sorted(found, key=lambda each: not each.fails), simulation, sanitizer, stopped)


def _is_the_same_with_any_junk(sanitizer: Sanitizer, first: Simulation, part: Part | None) -> bool:
    """A taint stands for a whole word, so where only some of its bits go on, an experiment decides."""

    def outputs(junk: int) -> list[Array]:
        run = within_budget(lambda: Simulation(first.job, first.options, budget=first.budget, part=part, junk=junk))
        return [each.array for each in run.outputs()]

    regions = [(first.regions[each.storage], each) for each in first.job.outputs]
    kept = [region.is_filled or sanitizer.computed(region, tensor) for region, tensor in regions]
    try:
        usual, *others = map(outputs, _JUNK_BYTES)
    except Unfinished:
        return False
    return all(
        (bits.same_bits(a, b) | ~np.asarray(known)).all()
        for other in others
        for a, b, known in zip(usual, other, kept, strict=True)
    )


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
