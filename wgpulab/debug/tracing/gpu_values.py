"""The values that the GPU itself computes, which it records while it runs an instrumented copy of the shader."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from ...program.job import Job, Output
from ...simulator.instrumented.records import MOST_RECORDS, Record, first_departure, recorded
from ...simulator.lines import line_in_words
from ...simulator.simulation import Simulation
from ...simulator.stages import Run, stages
from .annotations import value_text
from .answers import Values
from .replay import Replay

Visit = tuple[int, int]  # a statement's offset, and how many times the thread has run it before


class Comparison(NamedTuple):
    simulated: list[Record]
    on_gpu: list[Record]
    departure: Visit | None
    sentence: str


class GpuValues:
    def __init__(self, replay: Replay, run: Run) -> None:
        # With this flag, memory that nothing has written starts as the same junk on both sides.
        self._replay, self._run, self._job = replay, run, replace(replay.job, writes_whole_words=True)

    def _simulated(self, job: Job, pass_index: int, workgroup: int, threads: Sequence[int]) -> list[Record]:
        def simulate(recording: Job) -> list[Output]:
            only = len(recording.passes) - 1, workgroup
            return Simulation(recording, self._replay.options).run(only=only).outputs()

        return recorded(job, simulate, pass_index, workgroup, threads)

    def compare(self, pass_index: int, workgroup: int, threads: Sequence[int] = ()) -> Comparison:
        """Record a workgroup on both sides, and find where the GPU departs from the simulator."""
        on_gpu = recorded(self._job, self._run, pass_index, workgroup, threads)
        simulated = alone = self._simulated(self._job, pass_index, workgroup, threads)
        if (found := first_departure(simulated, on_gpu)) is None:
            which = f"the first {MOST_RECORDS:,} values" if len(on_gpu) >= MOST_RECORDS else "every value"
            return Comparison(
                simulated, on_gpu, None, f"The GPU agrees with the simulator on {which} that it recorded."
            )
        if len(list(self._job.order())) > 1:
            # This pass is only at fault if it also departs from a simulation that starts from the GPU's memory.
            stage = next(x for x in stages(self._job, self._run) if pass_index not in x.steps[1:])
            alone = self._simulated(replace(stage.job, passes=[stage.one_pass]), 0, workgroup, threads)
        own = first_departure(alone, on_gpu)
        (ours, theirs), records = own or found, alone if own else simulated
        place, other = (line_in_words(self._job, pass_index, each.line) for each in (ours, theirs))
        gpu, cpu = (value_text(each.value, is_whole=True) for each in (theirs, ours))
        what = f"`{ours.name}` of thread {ours.local} is {gpu}, not {cpu}"
        if ours.start != theirs.start:
            what = f"thread {ours.local} goes to {other} instead"
        sentence = f"The GPU departs at {place}: {what}."
        if not own:
            sentence = f"The GPU departs in an earlier pass, and has left other values in memory. At {place}, {what}."
        visit = next(at for at, x in zip(visits(x.start for x in records), records, strict=True) if x is ours)
        return Comparison(simulated, on_gpu, visit, sentence)

    def in_place_of(self, simulated: Values, records: Iterable[Record], pass_index: int) -> Values:
        """Put the GPU's records in the rows that their statements have in the simulator."""
        by_thread = defaultdict[int, list[Record]](list)
        for each in records:
            by_thread[each.local].append(each)
        kinds = {(x.value.shape, x.value.dtype) for own in by_thread.values() for x in own}
        if len(kinds) > 1 or (simulated.unrecorded and not kinds):
            raise InputError(
                f"The GPU records scalars and vectors where they are assigned, which {simulated.name} is not there, "
                "or not with one type. Give the line of one assignment.",
                "line",
            )
        (shape, dtype), active = next(iter(kinds), ((1,), np.float32)), simulated.active
        counts = np.array([len(by_thread[thread]) for thread in range(active.shape[1])])
        if not np.array_equal(counts, active.sum(0)):
            # The GPU took other branches, so a row can only be each thread's next value.
            active, longest = np.arange(counts.max())[:, None] < counts, by_thread[int(counts.argmax())]
            lines = [self._replay.users_line(pass_index, each.line) for each in longest]
            simulated = replace(simulated, lines=lines, total=len(lines), iterations=[()] * len(lines))
        array = np.zeros((*active.shape, *shape), dtype)
        for thread in np.flatnonzero(counts).tolist():
            array[active[:, thread], thread] = [each.value for each in by_thread[thread]]
        shaped = array[..., 0] if shape == (1,) else array
        return replace(simulated, array=shaped, active=active, recorded_on=str(self._replay.adapter))


def visits(starts: Iterable[int]) -> list[Visit]:
    counts, found = Counter[int](), []
    for start in starts:
        found.append((start, counts[start]))
        counts[start] += 1
    return found
