"""One run of a Job: its buffers, and its passes in batches of workgroups."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.errors import Error, ProgramError, RunFailedError
from ..core.shapes import round_up
from ..program.job import JUNK_BYTE, Job, Output, Slot
from ..program.tensor import Buffer
from ..wgsl.syntax import Declaration
from .arithmetic import flushing
from .lines import line_in_words
from .machine import Batch, FloatUnit, Machine, Spinning, Watcher
from .memory import Binding, Region
from .references import Shared
from .schedules import THREADS, WORKGROUPS, Schedule, Scheduler
from .statements import OWN_FAULTS, Program, failure, program
from .values import Active, Data

SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)
USUAL_SUBGROUP_SIZE = 32
LARGEST_BINDING = 2**31
_BATCH_THREADS = 2**15
_FEW_THREADS = 2**9
_BATCH_VALUES = 2**23  # in the variables of all its threads


@dataclass(frozen=True)
class Options:
    subgroup_size: int | None = None  # None for the one that a pass declares, or else 32
    flush: bool = False  # f32 arithmetic takes subnormals for zero
    spurious: bool = False  # half of all compare-exchanges fail for no reason
    schedule: Schedule = Schedule()  # noqa: RUF009 (it is frozen)


@dataclass(frozen=True)
class Budget:
    """A unit of work is about one operation of one thread. A step of a batch costs 2,000 more than its threads."""

    work: float = math.inf  # past this, or past `threads`, a pass starts no further batch
    threads: float = math.inf
    most_work: float = math.inf  # past this the run stops, wherever it is
    seconds: float = math.inf
    since: float | None = None  # The seconds count from this `time.thread_time()`, if not from the run's start.
    ends_at_fault: bool = False  # A long run need not go on once a hazard has failed.


UNLIMITED = Budget()
SAMPLE = Budget(2**29, 2**19, 2**31)
_LINGERING, _MANY_ITERATIONS = Budget(2**24, 2**12, 2**29), 256


class Unfinished(RunFailedError):
    """`loop` is the line of the loop that had run longest, and its iterations."""

    def __init__(self, message: str, pass_index: int = 0, loop: tuple[int, int] | None = None) -> None:
        super().__init__(message)
        self.pass_index, self.loop = pass_index, loop


class Endless(Unfinished):
    """A loop's state repeats. If it polls an atomic, `waits_in` is that one's address space."""

    waits_in = ""


class Part(NamedTuple):
    """Some workgroups of one pass, by their flat numbers."""

    pass_index: int
    workgroups: Data


def programs_of(job: Job) -> list[Program]:
    return [program(each.source, each.entry_point) for each in job.passes]


def workgroups_of(job: Job) -> int:
    return sum(math.prod(job.passes[at].grid) for at in job.order())


def bound_variables(job: Job, pass_index: int) -> Iterator[tuple[Declaration, Slot]]:
    """Give each variable that a pass uses and the host binds, with its slot."""
    one_pass = job.passes[pass_index]
    shader = program(one_pass.source, one_pass.entry_point)
    places = {None if slot.kind == "immediate" else (slot.group, slot.binding): slot for slot in one_pass.slots}
    resources = {each.name: each for each in shader.module.resources(shader.entry)}
    for variable in shader.variables:
        if resource := resources.get(variable.name):
            place = None if resource.space == "immediate" else (resource.group, resource.binding)
            if place not in places:
                raise ProgramError(f"Nothing is bound to `{variable.name}`.")
            yield variable, places[place]


def values_in(slot: Slot) -> int:
    """Count the bytes of a binding that hold values, and not padding."""
    held = slot.resource
    return len(held) if isinstance(held, bytes) else slot.size or round_up(held.nbytes, 4)


class Simulation:
    def __init__(
        self,
        job: Job,
        options: Options,
        watcher: Watcher | None = None,
        arithmetic: FloatUnit | None = None,
        budget: Budget = UNLIMITED,
        part: Part | None = None,
        junk: int | None = None,
    ) -> None:
        """`junk` is the byte that out-of-bounds reads, padding and unwritten buffers give, if not the usual ones.

        With a `part`, nothing else runs, so the job's buffers must start as the passes before it leave them.
        """
        self.job, self.options, self.watcher, self.budget = job, options, watcher or Watcher(), budget
        self._junk, self._part, self._scheduler = junk, part, Scheduler(options.schedule)
        self._arithmetic = arithmetic or (flushing if options.flush else None)
        self._failures = np.random.default_rng(0) if options.spurious else None
        self.programs = programs_of(job)
        self._slots = [list(bound_variables(job, at)) for at in range(len(job.passes))]
        self.regions = {buffer: self._region(buffer) for buffer in job.buffers}
        self.work = 0
        self.workgroups_run = 0
        self.workgroups = len(part.workgroups) if part else workgroups_of(job)
        self.follows_data = False  # a branch or an address depended on the contents of a buffer
        self._last: Machine | None = None
        self._deadline = (budget.since or time.thread_time()) + budget.seconds

    def name_of(self, buffer: Buffer) -> str:
        """Name a buffer as the first pass that uses it does. A generated binding `x` keeps its words in `x_words`."""
        names = (x.name for slots in self._slots for x, slot in slots if slot.resource is buffer)
        return next(names, "").removesuffix("_words")

    def _region(self, buffer: Buffer) -> Region:
        passes = zip(self.programs, self._slots, strict=True)
        seen_as = {x: shader.cell_size(x) for shader, slots in passes for x, slot in slots if slot.resource is buffer}
        allocation = self.job.allocation(buffer, LARGEST_BINDING)
        size = round_up(allocation.size + max((each.type.size for each in seen_as), default=0), 8)
        raw = np.full(size, (allocation.padding or JUNK_BYTE) if self._junk is None else self._junk, np.uint8)
        raw[: len(allocation.head)] = allocation.head
        return Region(raw, min(seen_as.values(), default=4), self.job.contents(buffer) is not None)

    def _binding(self, variable: Declaration, slot: Slot) -> Binding:
        if isinstance(held := slot.resource, bytes):
            padded = held.ljust(round_up(max(len(held), variable.type.size), 8), b"\0")
            return Binding(variable, len(held), Region(np.frombuffer(padded, np.uint8), 4, True), len(held))
        bound = slot.size or self.job.size_of(held, LARGEST_BINDING)
        return Binding(variable, values_in(slot), self.regions[held], bound)

    def run(self, batch_threads: int = _BATCH_THREADS, only: tuple[int, int] | None = None) -> "Simulation":
        """`only` is a pass and one of its workgroups: the others of that pass, and later passes, are left out."""
        order = [self._part.pass_index] if self._part else list(self.job.order())
        if only:
            order = order[: len(order) - order[::-1].index(only[0])]
        last = np.array([only[1]]) if only else self._part and self._part.workgroups
        with np.errstate(all="ignore"):
            for done, at in enumerate(order):
                share = self.work + (self.budget.work - self.work) / (len(order) - done)
                self._run_pass(at, batch_threads, share, last if done == len(order) - 1 else None)
        return self

    def _run_pass(self, at: int, batch_threads: int, most_work: float, chosen: Data) -> None:
        one_pass, shader = self.job.passes[at], self.programs[at]
        count, size = math.prod(one_pass.grid), math.prod(shader.shape)
        subgroup_size = shader.subgroup_size or self.options.subgroup_size or one_pass.subgroup_size
        shared = sum(each.type.values for each in shader.variables if each.space == "workgroup")
        fitting = min(batch_threads // size, _BATCH_VALUES // (1 + shared + size * shader.values_per_thread))
        bindings, started = [self._binding(*each) for each in self._slots[at]], self.workgroups_run

        def run(workgroups: Data) -> None:
            batch = Batch(at, one_pass.grid, shader.shape, workgroups, subgroup_size or USUAL_SUBGROUP_SIZE)
            self._run_batch(shader, batch, bindings)
            self.workgroups_run += len(workgroups)

        def has_budget(_: object) -> bool:
            ran = self.workgroups_run - started
            return not ran or (self.work <= most_work and ran * size < self.budget.threads)

        numbers, most = np.arange(count) if chosen is None else chosen, max(fitting, 2)

        def run_part(part: Data) -> None:
            is_in_order = shader.uses_atomics or chosen is not None
            batches = self._in_order(part, size, most) if is_in_order else (part[x] for x in _spread(len(part), most))
            for workgroups in itertools.takewhile(has_budget, batches):
                run(workgroups)

        self._last = None
        if self.options.schedule.apart == WORKGROUPS:
            self._scheduler.run(partial(run_part, each) for each in self._scheduler.parts(numbers))
        else:
            run_part(numbers)
        if self._last:
            self.watcher.ends_pass(self._last, self.workgroups_run - started == count)

    def _in_order(self, workgroups: Data, size: int, most: int) -> Iterator[Data]:
        """Grow the batches while that pays. It does not where all threads retry a compare-exchange of one word."""
        start, step, cost = 0, min(max(_FEW_THREADS // size, 2), most), math.inf
        while start < len(workgroups):
            before = self.work
            yield workgroups[start : start + step]
            start, cost, last = start + step, (self.work - before) / step, cost
            step = min(2 * step, most) if cost < last else step

    def _run_batch(self, shader: Program, batch: Batch, bindings: list[Binding]) -> None:
        places = {each.variable: Shared(each, 0) for each in bindings}
        for variable in (each for each in shader.variables if each.space == "workgroup"):
            size, copies = round_up(variable.type.size, 8), len(batch.workgroups)
            region = Region(np.zeros(size * copies, np.uint8), shader.cell_size(variable), False)
            places[variable] = Shared(Binding(variable, size, region, size), batch.group * size if copies > 1 else 0)
        if self.options.schedule.apart != THREADS:
            return self._run_threads(shader, batch, places, None)
        # The threads of a subgroup must stay together to use its built-ins.
        unit = batch.subgroup_size if shader.uses_subgroups else 1
        units = batch.local // unit
        parts = self._scheduler.parts(np.arange(units[-1] + 1), unit)
        self._scheduler.run(partial(self._run_threads, shader, batch, places, np.isin(units, x)) for x in parts)

    def _run_threads(self, shader: Program, batch: Batch, places: dict[Declaration, Shared], mask: Data) -> None:
        self._last = machine = Machine(
            batch, shader.module.source, self.watcher, self._arithmetic, self._failures, self._check, self._scheduler
        )
        machine.bindings, machine.junk = [each.binding for each in places.values()], self._junk or 0
        machine.names |= places
        if mask is not None:
            machine.active = Active(mask, int(mask.sum()))
        self.watcher.begins(machine)
        try:
            shader.run(machine)
        except Spinning:
            raise self._endless(machine) from None
        except OWN_FAULTS as error:
            raise failure(error) from error
        finally:
            self.work += machine.work
            self.follows_data |= machine.follows_data
            machine.names.clear()

    def _endless(self, machine: Machine) -> Endless:
        at, loop = machine.batch.pass_index, machine.loops[-1]
        line, thread = machine.source.position(loop.node.start)[0], machine.batch.thread(machine.active.threads[0])
        message = f"In the simulator, the loop at {line_in_words(self.job, at, line)} never ends in {thread}"
        if polled := machine.last_atomic:
            element = polled.binding.element(polled.active.of(polled.addresses)[0, 0])
            why = f"it waits for `{element}` to change"
        else:
            why = "its iterations change nothing"
        endless = Endless(f"{message}: {why}.", at, (line, loop.iterations))
        endless.waits_in = polled.binding.variable.space if polled else ""
        return endless

    def _check(self, machine: Machine) -> None:
        is_late = time.thread_time() > self._deadline
        if is_late or self.work + machine.work > self.budget.most_work:
            at, loop = machine.batch.pass_index, machine.longest_loop()
            limit = f"after {self.budget.seconds:g} s" if is_late else "at the end of its budget"
            where = (
                f", in iteration {loop[1] + 1:,} of the loop at {line_in_words(self.job, at, loop[0])}" if loop else ""
            )
            raise Unfinished(f"The simulator stopped {limit}{where}.", at, loop)

    @property
    def is_whole(self) -> bool:
        return self.workgroups_run == self.workgroups

    def outputs(self) -> list[Output]:
        found = []
        for tensor in self.job.outputs:
            size = self.job.size_of(tensor.storage, LARGEST_BINDING)
            found.append(self.job.output(tensor, self.regions[tensor.storage].raw[:size]))
        return found


def within_budget(start: Callable[[], Simulation]) -> Simulation:
    """Run it; and if even the first batch of a sample is too much, run another with few workgroups in a batch."""
    simulation = start()
    try:
        return simulation.run()
    except Unfinished as stopped:
        grid, shape = simulation.job.passes[stopped.pass_index].grid, simulation.programs[stopped.pass_index].shape
        if (
            simulation.work < simulation.budget.most_work
            or simulation.budget.threads == math.inf
            or math.prod(grid) <= 2
            or math.prod(grid + shape) <= 4 * _FEW_THREADS
        ):
            raise
    return start().run(_FEW_THREADS)


def where_it_lingers(job: Job) -> str:
    """Describe the longest loop of a job that did not end on a GPU, if the simulator finds one."""
    try:
        Simulation(job, Options(), budget=_LINGERING).run(batch_threads=0)
    except Endless as endless:
        return f" {endless}"
    except Unfinished as stopped:
        if stopped.loop and stopped.loop[1] >= _MANY_ITERATIONS:
            line, iterations = line_in_words(job, stopped.pass_index, stopped.loop[0]), stopped.loop[1]
            return f" In the simulator, the loop at {line} was still running after {iterations:,} iterations."
    except Error:  # it cannot run this shader
        pass
    return ""


def _spread(count: int, size: int) -> Iterator[Data]:
    """First both ends of the dispatch, where faults gather. Then stretches between, ever more finely spread."""
    if count <= size:
        yield from [np.arange(count)] if count else []
        return
    head, tail = size - size // 2, count - size // 2
    yield np.concatenate([np.arange(head), np.arange(tail, count)])
    starts = range(head, tail, size)
    gap = 1 << len(starts).bit_length()
    while gap := gap // 2:
        yield from (np.arange(start, min(start + size, tail)) for start in starts[gap - 1 :: 2 * gap])
