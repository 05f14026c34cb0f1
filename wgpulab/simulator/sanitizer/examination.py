"""Examines a Job for hazards: in every workgroup, and then under each choice that WGSL leaves to the GPU."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ...core import progress
from ...core.errors import Error
from ...program.job import Job
from ...program.tensor import Tensor
from ..hazards import Hazard
from ..lines import Line, never_run
from ..simulation import USUAL_SUBGROUP_SIZE, Endless, Options, Unfinished, programs_of, workgroups_of
from ..stages import Run
from . import atomics, subgroup_sizes
from .races import Meeting
from .suspects import Watched, watched_on_gpu
from .trials import IsRight, Trial, calls_of, extent, trial
from .variations import Clock, Variations

SECONDS = 60.0
_QUICK_WORK = 2**27  # The simulator does so much in about the time that a driver needs to compile a shader.


@dataclass(frozen=True)
class Examination:
    hazards: Sequence[Hazard]
    extent: str  # This says how much was examined.
    left: str = ""  # This says what was not, why, and what to do. Then the verdict cannot be a pass.
    unreached: Sequence[Line] | None = None  # It is None if that is not known.


NOT_APPLICABLE = Examination([], "")
VALUES_ONLY = Examination([], "Values only: with hazards=False, races and other hazards were not looked for.")


@dataclass(frozen=True)
class Gpu:
    """This is the adapter that ran the job, as far as an examination needs it."""

    run: Run
    is_real: bool  # A software driver watches itself no faster than the simulator does.
    workgroup_bytes: int
    subgroup_size: Callable[[], int | None]


@lru_cache(maxsize=256)
def _remembered(launch: Hashable) -> list[Examination]:
    """A place for its examination, once there is one."""
    return []


def examine(job: Job, accepts: IsRight, gpu: Gpu, is_right_on_gpu: bool, seconds: float = SECONDS) -> Examination:
    """An examination that did not depend on the data stands for every job that differs only in its data."""
    if known := _remembered(_without_data(job)):
        return known[0]
    try:
        with progress.step("looking for hazards"):
            examiner = _Examiner(job, accepts, gpu, is_right_on_gpu, Clock(seconds))
            examination = examiner.run()
    except Error as error:
        return Examination([], "Not examined for hazards.", f"{error} hazards=False judges the values alone.")
    if not examination.left and not examiner.depends_on_data:
        known.append(examination)
    return examination


class _Examiner:
    def __init__(self, job: Job, accepts: IsRight, gpu: Gpu, is_right_on_gpu: bool, clock: Clock) -> None:
        self._job, self._accepts, self._gpu, self._is_right, self._clock = job, accepts, gpu, is_right_on_gpu, clock
        self._is_open = subgroup_sizes.is_open(job)
        self._usual = Options((gpu.subgroup_size() or USUAL_SUBGROUP_SIZE) if self._is_open else None)
        self.depends_on_data = True

    def run(self) -> Examination:
        job, first, watched = self._job, None, None
        if self._gpu.is_real:
            first = trial(job, self._usual, self._clock.budget(_QUICK_WORK))
        if first and first.stopped and not first.fails:
            watched = watched_on_gpu(job, self._gpu.run, self._gpu.workgroup_bytes, self._usual, self._clock)
            # A workgroup that takes its work from a counter does other work when few run, so then all must.
            if watched and (not watched.unconfirmed or any(each.fails for each in watched.hazards)):
                return self._of_the_gpu(watched, first)
            first = None
        first = first or trial(job, self._usual, self._clock.budget())
        seen = {each.kind for each in first.hazards}
        doubts = [words for kinds, words in (watched.unconfirmed if watched else {}).items() if seen.isdisjoint(kinds)]
        found = Examination(first.hazards, extent(first), " ".join([*doubts, _what_to_do(first.stopped)]).strip())
        if first.stopped and not (self._is_open and first.fails):
            return found
        sanitizer = first.sanitizer
        exchanges = any(calls_of(job, atomics.EXCHANGE))
        self.depends_on_data = self._is_open or exchanges or bool(sanitizer.meetings)
        self.depends_on_data |= first.simulation.follows_data or sanitizer.compared_data
        return self._varied(found, first, sanitizer.meetings, sanitizer.ran)

    def _of_the_gpu(self, watched: Watched, quick: Trial) -> Examination:
        words = f"All {workgroups_of(self._job):,} workgroups watched themselves for hazards on the GPU"
        words += f", and the simulator ran the {watched.suspects:,} that they named." if watched.suspects else "."
        merged = {(x.kind, x.pass_index, x.source_lines): x for x in (*quick.hazards, *watched.hazards)}
        found = Examination(sorted(merged.values(), key=lambda each: not each.fails), words)
        if watched.stopped or any(each.fails for each in found.hazards):
            found = replace(found, extent="Watched for hazards on the GPU.", left=_what_to_do(watched.stopped))
            if watched.stopped or not self._is_open:  # Otherwise the fault may be that of one subgroup size.
                return found
            # The passes after the fault were not watched, so their lines are not known to be unreached.
            return replace(self._varied(found, None, [], watched.ran), unreached=None)
        return self._varied(found, None, watched.meetings, watched.ran)

    def _varied(
        self, found: Examination, whole: Trial | None, meetings: Sequence[Meeting], ran: Iterable[object]
    ) -> Examination:
        """Try the other subgroup sizes and schedules."""
        of_note = defaultdict[int, list[int]](list)
        for each in meetings:
            of_note[each.pass_index] += each.workgroups
        runs = Variations(
            self._job, self._accepts, self._gpu.run, self._clock, self._usual, whole, self._is_right, of_note, {*ran}
        )
        hazards, tried = list(found.hazards), []
        try:
            # A subgroup matrix exists only at the sizes of the GPU that has it.
            if self._is_open and not any(each.uses_matrices for each in programs_of(self._job)):
                tried.append("each subgroup size from 4 to 128")
                hazards = subgroup_sizes.with_other_sizes(runs, hazards)
            if not any(each.fails for each in hazards):
                hazards[:0] = atomics.with_spurious_failures(runs)
            if meetings and not any(each.fails for each in hazards):
                tried.append("other orders of threads and workgroups")
                hazards[:0] = atomics.in_other_orders(runs, meetings)
        except Unfinished as stopped:
            left = f"There was no time to try {tried[-1] if tried else 'failing exchanges'}. {_what_to_do(stopped)}"
            return replace(found, hazards=hazards, left=left)
        also = f" Also tried {' and '.join(tried)}{', on samples' * runs.has_sampled}." if tried else ""
        unreached = None if whole and whole.stopped else never_run(self._job, _steps(self._job, runs.ran))
        return Examination(sorted(hazards, key=lambda each: not each.fails), found.extent + also, found.left, unreached)


def _what_to_do(stopped: Unfinished | None) -> str:
    if stopped is None or isinstance(stopped, Endless):
        return str(stopped or "")
    return (
        f"{stopped} Check a smaller shape, allow more seconds as in hazards=600, or judge the values alone with "
        "hazards=False."
    )


def _steps(job: Job, ran: set[object]) -> Iterator[tuple[int, int, bool]]:
    for at, shader in enumerate(programs_of(job)):
        yield from ((at, shader.module.source.position(each.start)[0], each in ran) for each in shader.steps)


def _without_data(job: Job) -> Hashable:
    places: dict[Hashable, int] = {buffer: at for at, buffer in enumerate(job.buffers)}
    buffers = tuple((x.nbytes, isinstance(x, Tensor) and x.dtype.bits, job.contents(x) is None) for x in job.buffers)
    passes = tuple(replace(each, repeat=None, slots=()) for each in job.passes)
    slots = tuple(
        (x.group, x.binding, x.size, places.get(x.resource, x.resource)) for each in job.passes for x in each.slots
    )
    return passes, slots, tuple(job.order()), buffers, tuple(places[each.storage] for each in job.outputs)
