"""Runs a job under the other choices that WGSL leaves to a GPU, and judges each result.

A small job runs whole. Of a large one, a sample of each pass's workgroups runs both ways. What that changes is put
into the GPU's own result, which goes through the later passes and is judged. Only a doubt makes it run whole.
"""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...core.dtypes import Array
from ...program.job import Job
from ...program.tensor import Tensor
from ..hazards import Hazard
from ..simulation import Budget, Endless, Options, Part, Unfinished, programs_of
from ..stages import Run, Stage, stages
from ..statements import Program
from .trials import IsRight, Trial, trial

_SAMPLE_THREADS, _FEWEST_IN_A_ROW = 2**10, 2
_SMALL_WORK = 2**23  # This takes the simulator about 0.01 s.
_ENDLESS_FACTOR, _SOME_WORK = 64, 2**23  # A run that needs so much more work than the usual one is taken for endless.


@dataclass(frozen=True)
class Clock:
    seconds: float
    start: float = field(default_factory=time.thread_time)

    def budget(self, most_work: float = math.inf) -> Budget:
        return Budget(most_work=most_work, seconds=self.seconds, since=self.start, ends_at_fault=True)


@dataclass(frozen=True)
class Outcome:
    hazards: Sequence[Hazard]
    is_right: bool
    outputs: Sequence[Array] = ()  # These are known only after a whole run.
    stopped: Unfinished | None = None


def sample_of(job: Job, pass_index: int, also: Collection[int] = ()) -> Part:
    """Choose neighbours at the start, in the middle and at the end of a pass."""
    count, size = math.prod(job.passes[pass_index].grid), math.prod(programs_of(job)[pass_index].shape)
    row = np.arange(min(max(_SAMPLE_THREADS // size // 3, _FEWEST_IN_A_ROW), count))
    chosen = np.concatenate([row, row + (count - len(row)) // 2, row + count - len(row), np.array([*also], int)])
    return Part(pass_index, np.unique(chosen))


@dataclass
class Variations:
    """`whole` is the run under the `usual` options, unless the GPU has watched itself instead."""

    job: Job
    accepts: IsRight
    run: Run
    clock: Clock
    usual: Options
    whole: Trial | None
    is_right_on_gpu: bool
    of_note: Mapping[int, Collection[int]]  # These workgroups of each pass are in every sample.
    ran: set[object] = field(default_factory=set)  # These statements have run in some trial.
    has_sampled: bool = False

    @cached_property
    def first(self) -> Outcome:
        return self._outcome(self.whole) if self.whole else Outcome([], self.is_right_on_gpu)

    @property
    def is_sampled(self) -> bool:
        is_large = not self.whole or self.whole.simulation.work > _SMALL_WORK
        return is_large and self.is_right_on_gpu and self.first.is_right

    def _outcome(self, run: Trial) -> Outcome:
        return Outcome(run.hazards, run.is_right(self.accepts), run.outputs, run.stopped)

    def _trial(self, job: Job, options: Options, like: Trial | None, part: Part | None = None) -> Trial:
        """Raise if time runs out. Only another subgroup size can make an honest loop much longer than it is `like`."""
        is_capped = like and not like.stopped and options.subgroup_size != self.usual.subgroup_size
        most_work = _ENDLESS_FACTOR * like.simulation.work + _SOME_WORK if like and is_capped else math.inf
        run = trial(job, options, replace(self.clock.budget(most_work), ends_at_fault=False), part=part)
        self.ran |= run.sanitizer.ran
        if run.stopped and not isinstance(run.stopped, Endless) and run.simulation.work <= most_work:
            raise run.stopped
        return run

    def in_whole(self, options: Options) -> Outcome:
        return self._outcome(self._trial(self.job, options, self.whole))

    def sampled(self, choices: Sequence[Options], matters: Callable[[Program], bool]) -> dict[Options, Outcome]:
        """Give the outcomes that samples can tell. The other choices need a whole run."""
        found = dict.fromkeys(choices if self.is_sampled else (), Outcome([], True))
        for stage in stages(self.job, self.run) if found else ():
            if not matters(programs_of(self.job)[stage.pass_index]):
                continue
            part = sample_of(self.job, stage.pass_index, self.of_note.get(stage.pass_index, ()))
            usual = self._trial(stage.job, self.usual, None, part)
            for options in [each for each, outcome in found.items() if outcome.is_right]:
                other = self._trial(stage.job, options, usual, part)
                if outcome := self._judged(stage, usual, other):
                    found[options] = replace(outcome, hazards=[*found[options].hazards, *outcome.hazards])
                else:
                    del found[options]
        self.has_sampled |= bool(found)
        return found

    def _judged(self, stage: Stage, usual: Trial, other: Trial) -> Outcome | None:
        if other.stopped or other.fails:
            return Outcome(other.hazards, False, stopped=other.stopped)
        pairs = {x: [run.simulation.regions[x].raw[: x.nbytes] for run in (usual, other)] for x in stage.writable}
        if all(np.array_equal(*each) for each in pairs.values()):
            return Outcome(other.hazards, True)
        accumulates = programs_of(self.job)[stage.pass_index].uses_atomics
        after = {x: _patched(x, stage.after[x], old, new, accumulates) for x, (old, new) in pairs.items()}
        is_right = self.accepts(stage.finished_from(after), None)
        # A workgroup's own elements of an output are final. Anything else may not fit the other workgroups' work.
        return Outcome(other.hazards, is_right) if is_right or (stage.is_last and not accumulates) else None


def _patched(tensor: Tensor, whole: Array, usual: Array, other: Array, accumulates: bool) -> Array:
    """Make the change from `usual` to `other` in the GPU's bytes. What other workgroups may have added to stays."""
    words = f"u{tensor.dtype.size}"
    changed, numbers = usual.view(words) != other.view(words), tensor.dtype.numpy if tensor.dtype.is_float else words
    with np.errstate(all="ignore"):
        new = whole.view(numbers) + (other.view(numbers) - usual.view(numbers)) if accumulates else other
    return np.where(changed, new.view(words), whole.view(words)).view(np.uint8)
