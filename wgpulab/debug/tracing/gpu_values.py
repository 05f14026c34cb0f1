"""The values that the GPU itself computes, which it records while it runs an instrumented copy of the shader."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...core.errors import InputError
from ...program.job import Job, Output
from ...simulator.instrumented.records import MOST_RECORDS, Record, first_departure, recorded
from ...simulator.lines import line_in_words
from ...simulator.simulation import Simulation
from ...simulator.stages import Run
from .annotations import value_text
from .answers import Values
from .replay import Replay

Visit = tuple[int, int]  # a statement's offset, and how many times the thread has run it before


class GpuValues:
    def __init__(self, replay: Replay, run: Run) -> None:
        self._replay, self._run = replay, run

    def both(self, pass_index: int, workgroup: int, threads: Sequence[int] = ()) -> tuple[list[Record], list[Record]]:
        """Give the simulator's records, and the GPU's."""
        replay = self._replay

        def simulate(job: Job) -> list[Output]:
            return Simulation(job, replay.options).run(only=(len(job.passes) - 1, workgroup)).outputs()

        on_gpu = recorded(replay.job, self._run, pass_index, workgroup, threads)
        return recorded(replay.job, simulate, pass_index, workgroup, threads), on_gpu

    def departure(
        self, pass_index: int, simulated: Sequence[Record], on_gpu: Sequence[Record]
    ) -> tuple[Record | None, str]:
        """Give the simulator's record at which the GPU departs from it, and say so in a sentence."""
        if (found := first_departure(simulated, on_gpu)) is None:
            which = f"the first {MOST_RECORDS:,} values" if len(on_gpu) >= MOST_RECORDS else "every value"
            return None, f"The GPU agrees with the simulator on {which} that it recorded."
        ours, theirs = found
        place = line_in_words(self._replay.job, pass_index, ours.line)
        if ours.start != theirs.start:
            other = line_in_words(self._replay.job, pass_index, theirs.line)
            return ours, f"On the GPU, thread {ours.local} goes to {other}, where the simulator goes to {place}."
        gpu, cpu = (value_text(each.value, is_whole=True) for each in (theirs, ours))
        return ours, f"The GPU departs at {place}: `{ours.name}` of thread {ours.local} is {gpu}, not {cpu}."

    def in_place_of(self, simulated: Values, starts: Collection[int], pass_index: int, workgroup: int) -> Values:
        """Give what the statements at these offsets assign on the GPU. `simulated` has their rows in the simulator."""
        by_thread = defaultdict[int, list[Record]](list)
        for each in recorded(self._replay.job, self._run, pass_index, workgroup):
            by_thread[each.local] += [each] if each.start in starts else []
        kinds = {(x.value.shape, x.value.dtype) for own in by_thread.values() for x in own}
        if len(kinds) > 1 or (simulated.total and not kinds):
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
