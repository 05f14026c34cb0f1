"""Runs a job under the other choices that WGSL leaves to a GPU, and judges each result.

A job runs whole if that is quick. Otherwise the simulator runs a sample of a pass's workgroups under the other choice,
and the GPU runs all the rest of the job. So the result is a whole one too. Only a doubt makes a large job run whole.
"""

import math
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...core.dtypes import Array
from ...program.job import Job
from ...program.tensor import Tensor
from ...wgsl import syntax
from ..hazards import Hazard
from ..instrumented.probes import without_workgroups
from ..simulation import Budget, Endless, Options, Part, Unfinished, programs_of
from ..stages import Run, Stage, stages
from ..statements import Program
from .trials import IsRight, Trial, trial

_SAMPLE_THREADS, _FEWEST_IN_A_ROW = 2**10, 2
_AFFORDABLE_WORK = 2**29  # All the whole runs of one kind may take so much, which is a few seconds.
_ENDLESS_FACTOR, _SOME_WORK = 64, 2**23  # A run that needs so much more work than the usual one is taken for endless.
_DEPENDS_ON_A_CHOICE = re.compile("(atomic|subgroup|quad)[A-Z].*")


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
    blames_usual: bool = False  # The sample is wrong under the usual options, and right under these.


def sample_of(job: Job, pass_index: int, also: Collection[int] = ()) -> Part:
    """Choose neighbours at the start, in the middle and at the end of a pass."""
    count, size = math.prod(job.passes[pass_index].grid), math.prod(programs_of(job)[pass_index].shape)
    row = np.arange(min(max(_SAMPLE_THREADS // size // 3, _FEWEST_IN_A_ROW), count))
    chosen = np.concatenate([row, row + (count - len(row)) // 2, row + count - len(row), np.array([*also], int)])
    return Part(pass_index, np.unique(chosen))


@dataclass(frozen=True)
class _Sample:
    """Some workgroups of a stage, which run before the others or after them."""

    stage: Stage
    part: Part
    is_last: bool

    @cached_property
    def _others(self) -> Stage:
        passes = list(self.stage.job.passes)
        passes[self.part.pass_index] = without_workgroups(self.stage.one_pass, self.part.workgroups.tolist())
        return replace(self.stage, job=replace(self.stage.job, passes=passes))

    @cached_property
    def job(self) -> Job:
        """This is the job with its memory as the sample finds it."""
        return self.stage.fed(self._others.after).job if self.is_last else self.stage.job

    def left_by(self, run: Trial) -> dict[Tensor, Array]:
        return {each: run.simulation.regions[each].raw[: each.nbytes] for each in self.stage.writable}

    def outputs(self, run: Trial) -> list[Array]:
        start = replace(self._others, job=replace(self._others.job, feeds=self.job.feeds)).fed(self.left_by(run))
        return start.outputs(skipped=int(self.is_last))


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
    ran: set[object]  # These statements have run in some trial.
    has_sampled: bool = False

    @cached_property
    def first(self) -> Outcome:
        return self._outcome(self.whole) if self.whole else Outcome([], self.is_right_on_gpu)

    def _outcome(self, run: Trial) -> Outcome:
        return Outcome(run.hazards, run.is_right(self.accepts), run.outputs, run.stopped)

    def _trial(self, job: Job, options: Options, like: Trial | None, part: Part | None = None) -> Trial:
        """Raise if time runs out. Only another subgroup size can make an honest loop much longer than it is `like`."""
        is_capped = like and not like.stopped and options.subgroup_size != self.usual.subgroup_size
        most_work = _ENDLESS_FACTOR * like.simulation.work + _SOME_WORK if like and is_capped else math.inf
        run = trial(job, options, replace(self.clock.budget(most_work), ends_at_fault=False), part=part)
        self.ran |= run.sanitizer.ran.keys()
        if run.stopped and not isinstance(run.stopped, Endless) and run.simulation.work <= most_work:
            raise run.stopped
        return run

    def in_whole(self, options: Options) -> Outcome:
        return self._outcome(self._trial(self.job, options, self.whole))

    def sampled(self, choices: Sequence[Options], matters: Callable[[Program], bool]) -> dict[Options, Outcome]:
        """Give the outcomes that samples can tell. The other choices need a whole run."""
        is_small = self.whole and len(choices) * self.whole.simulation.work <= _AFFORDABLE_WORK
        if is_small or not (self.is_right_on_gpu and self.first.is_right):
            return {}
        found = dict.fromkeys(choices, Outcome([], True))
        for stage in stages(self.job, self.run):
            if not matters(shader := programs_of(self.job)[stage.pass_index]):
                continue
            unreached = {each for each in shader.steps if each in self.ran and _depends_on_a_choice(each)}
            for sample in self._samples(stage, unreached):
                usual = self._trial(sample.job, self.usual, None, sample.part)
                unreached -= usual.sanitizer.ran.keys()
                self._try(sample, usual, found)
                if not unreached or not all(each.is_right for each in found.values()):
                    break
            else:
                return {}
        self.has_sampled |= bool(found)
        return found

    def _samples(self, stage: Stage, wanted: Collection[syntax.Statement]) -> Iterator[_Sample]:
        at, reaching = stage.pass_index, self.whole.sanitizer.ran if self.whole else {}
        firsts = [reaching[each] for each in wanted if each in reaching]
        part = sample_of(self.job, at, [*self.of_note.get(at, ()), *firsts])
        part = part._replace(workgroups=part.workgroups[part.workgroups < math.prod(stage.one_pass.grid)])
        yield _Sample(stage, part, False)
        # The last workgroup to finish may have work of its own. But the GPU must not be left waiting for the sample.
        loops = (x for each in programs_of(self.job)[at].functions for x in each.walk() if isinstance(x, syntax.Loop))
        if all(each.condition and each.continuing for each in loops):
            yield _Sample(stage, part, True)

    def _try(self, sample: _Sample, usual: Trial, found: dict[Options, Outcome]) -> None:
        """Judge each choice on a sample, and drop from `found` those that it leaves in doubt."""
        stage, is_usual_right = sample.stage, None
        faults = {(each.kind, each.lines) for each in usual.hazards if each.fails}
        for options, before in [each for each in found.items() if each[1].is_right]:
            other = self._trial(sample.job, options, usual, sample.part)
            has_own_fault = other.stopped or any(x.fails and (x.kind, x.lines) not in faults for x in other.hazards)
            outcome = Outcome([*before.hazards, *other.hazards], not has_own_fault, (), other.stopped)
            found[options] = outcome
            if not outcome.is_right or all(map(np.array_equal, *(sample.left_by(x).values() for x in (usual, other)))):
                continue
            if is_usual_right is None:
                is_usual_right = not usual.stopped and self.accepts(sample.outputs(usual), None)
            is_right = self.accepts(sample.outputs(other), None)
            # Any order of workgroups is one that a GPU may choose. But it never mixes two subgroup sizes.
            is_final = stage.is_last and not programs_of(self.job)[stage.pass_index].uses_atomics and is_usual_right
            if is_right != is_usual_right and (is_final or options.subgroup_size == self.usual.subgroup_size):
                found[options] = replace(outcome, is_right=False, blames_usual=is_right)
            elif not (is_right and is_usual_right):
                del found[options]


def _depends_on_a_choice(statement: syntax.Statement) -> bool:
    nodes = (node for root in filter(None, statement.expressions) for node in root.bottom_up())
    return any(isinstance(each, syntax.Call) and _DEPENDS_ON_A_CHOICE.fullmatch(each.callee.text) for each in nodes)
