"""Has each pass watch itself on the GPU, and the simulator run only the workgroups that it names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...core import progress
from ...core.errors import Error
from ...program.job import Job
from .. import hazards
from ..hazards import Hazard
from ..instrumented import shadow
from ..simulation import USUAL_SUBGROUP_SIZE, Options, Part, Unfinished, programs_of
from ..stages import Run, Stage, stages
from .races import Meeting
from .trials import Trial, trial
from .variations import Clock, sample_of

# The simulator confirms a suspicion with a hazard of one of these kinds.
_CONFIRMED_BY = {
    shadow.RACE: ("a race", hazards.RACE, hazards.SAME_VALUE),
    shadow.OUT_OF_BOUNDS: ("an index out of bounds", hazards.OUT_OF_BOUNDS_READ, hazards.OUT_OF_BOUNDS_WRITE),
    shadow.DIVERGED: ("a divergent barrier", hazards.DIVERGENT_BARRIER),
}
_MOST_MEETINGS_SAMPLED = 4


@dataclass
class Watched:
    hazards: list[Hazard] = field(default_factory=list)
    meetings: list[Meeting] = field(default_factory=list)
    ran: set[object] = field(default_factory=set)
    suspects: int = 0
    unconfirmed: dict[Sequence[str], str] = field(default_factory=dict)  # The key has the kinds that would confirm it.
    stopped: Unfinished | None = None

    def add(self, run: Trial) -> None:
        self.hazards += run.hazards
        self.meetings += run.sanitizer.meetings
        self.stopped = self.stopped or run.stopped


def watched_on_gpu(job: Job, run: Run, workgroup_bytes: int, options: Options, clock: Clock) -> Watched | None:
    """Give None where only a simulation of the whole job can tell."""
    found, unwritten = Watched(), None
    try:
        for stage in stages(job, run):
            progress.note(f"looking for hazards on the GPU, in pass {stage.pass_index + 1}")
            unwritten = shadow.unwritten_at_first(stage.job) if unwritten is None else unwritten
            seen = shadow.watch(stage, unwritten, workgroup_bytes, options.subgroup_size or USUAL_SUBGROUP_SIZE)
            found.ran |= seen.ran
            found.suspects += len(seen.suspects)
            fed = {buffer: cells for buffer, cells in unwritten.items() if buffer in stage.job.feeds}
            if len(seen.suspects):
                part = Part(stage.pass_index, seen.suspects)
                found.add(confirmed := trial(stage.job, options, clock.budget(), part=part, unwritten=fed))
                if not stage.is_last and confirmed.sanitizer.leaves_junk:
                    return None  # Only the later passes can tell whether it has an effect.
                found.unconfirmed |= _unconfirmed(stage, seen, confirmed)
            shader = programs_of(job)[stage.pass_index]
            if (shader.uses_atomics or shader.uses_subgroups) and not found.stopped:
                part = sample_of(job, stage.pass_index, seen.meeting[:_MOST_MEETINGS_SAMPLED].tolist())
                found.add(trial(stage.job, options, clock.budget(), part=part, unwritten=fed))
            if found.stopped or any(each.fails for each in found.hazards):
                break
            unwritten = seen.unwritten
    except Error:  # The watching shader may need more bindings, memory or time than the adapter has.
        return None
    return found


def _unconfirmed(stage: Stage, seen: shadow.Seen, run: Trial) -> Iterator[tuple[Sequence[str], str]]:
    for flag, (what, *kinds) in _CONFIRMED_BY.items():
        if (flagged := np.flatnonzero(seen.flags & flag)).size and not any(x.kind in kinds for x in run.hazards):
            words = (
                f"The GPU saw {what} in workgroup {flagged[0]:,} of pass {stage.pass_index + 1}, which the simulator "
                "does not repeat. The shader may take another path there, because of rounding or the order of atomics."
            )
            yield tuple(kinds), words
