"""A place in a simulated run, and every way to move it: by steps, by iterations, and to where something happened."""

import itertools
import math
import re
from functools import lru_cache, partial

import numpy as np

from ..core.errors import InputError, brief
from ..numerics import bits
from ..simulator.arithmetic import INFINITY, NAN
from ..simulator.hazards import Hazard, HazardAccess
from ..simulator.lines import users_line
from ..simulator.recorders.phases import MOST_PHASES
from ..simulator.recorders.steps import Fact, Frame, Step
from ..simulator.simulation import programs_of
from ..simulator.values import Data
from ..wgsl import syntax
from .tracing.annotations import Annotation, annotations, from_gpu, number_text
from .tracing.gpu_values import visits
from .tracing.timeline import Timeline
from .tracing.trace import Trace
from .tracing.workgroup_memory import Barrier, barrier_of

_TIMELINES_KEPT = 2


class Debugger:
    """It stands just after a step of one thread. A move that cannot be made raises an InputError, which says why."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.replay = trace, trace.replay
        self._timelines = lru_cache(_TIMELINES_KEPT)(partial(Timeline, self.replay))
        self._barriers: dict[tuple[int, int, int], Barrier] = {}
        self.timeline: Timeline | None = None
        self.position = 0
        self.remark = ""  # about the place that the last move came to
        self.difference = ""  # between the simulator and the GPU, in the element that was last looked up
        self.shows_gpu = False
        self._from_gpu = lru_cache(_TIMELINES_KEPT)(self._record_on_gpu)
        self._time = 0  # It outlasts a visit to a thread that is idle then.

    @property
    def current(self) -> Timeline:
        if self.timeline is None:
            self.open(next((at for at, each in enumerate(self.trace.passes) if 0 not in each.grid), 0), 0, 0, 0)
        assert self.timeline
        return self.timeline

    @property
    def step(self) -> Step:
        return self.current.steps[self.position]

    @property
    def workgroups(self) -> int:
        return math.prod(self.trace.passes[self.current.pass_index].grid)

    @property
    def frames(self) -> list[tuple[Frame, int]]:
        """The calls in progress from the entry point down, each with the line that it is at."""
        frame, found = self.step.frame, [(self.step.frame, self.current.line(self.step.node))]
        while frame.caller and frame.call:
            found.append((frame.caller, self.current.line(frame.call.node)))
            frame = frame.caller
        return found[::-1]

    def annotations(self) -> dict[int, list[Annotation]]:
        return annotations(self.current, self.position, self._from_gpu(self.current)[0] if self.shows_gpu else {})

    def _record_on_gpu(self, timeline: Timeline) -> tuple[dict[int, Annotation], int | None, str]:
        """Give the GPU's value at each step, and the step at which it departs from the simulator, with a sentence."""
        both = self.trace.gpu.compare(timeline.pass_index, timeline.workgroup, [timeline.thread])
        taken = [
            at for at, x in enumerate(timeline.steps) if isinstance(x.node, syntax.Assignment | syntax.Declaration)
        ]
        positions = dict(zip(visits(timeline.steps[at].node.start for at in taken), taken, strict=True))
        ours, theirs = (dict(zip(visits(x.start for x in each), each, strict=True)) for each in both[:2])
        shown = {positions[visit]: from_gpu(x, ours.get(visit)) for visit, x in theirs.items() if visit in positions}
        # A helper takes no step, so a departure in one is put down to the next step that records a value.
        later = itertools.dropwhile(lambda visit: visit != both.departure, ours)
        return shown, next((positions[visit] for visit in later if visit in positions), None), both.sentence

    def toggle_gpu(self) -> None:
        """Show the GPU's own values beside the simulator's, and go to the first that differs; or hide them again."""
        if not self.shows_gpu:
            _, position, sentence = self._from_gpu(self.current)
            self._go(self.position if position is None else position)
            self.remark = sentence
        self.shows_gpu = not self.shows_gpu

    def barriers(self, numbers: range) -> list[Barrier]:
        """Give workgroup memory at these barriers. Only so many are recorded at once."""
        here, found = self.current, []
        for number in numbers:
            if (key := (here.pass_index, here.workgroup, number)) not in self._barriers:
                recorded = here
                if here.phases[number].usages is None:
                    recorded = self._timelines(here.pass_index, here.workgroup, 0, number - number % MOST_PHASES)
                self._barriers = dict(list(self._barriers.items())[-MOST_PHASES:])
                self._barriers[key] = barrier_of(recorded, number, self.trace.passes[here.pass_index])
            found.append(self._barriers[key])
        return found

    def open(self, pass_index: int, workgroup: int, thread: int, time: int) -> None:
        _check(pass_index, len(self.trace.passes), "pass")
        if 0 in self.trace.passes[pass_index].grid:
            raise InputError("No thread runs here, since the launch has no workgroups.")
        _check(workgroup, math.prod(self.trace.passes[pass_index].grid), "workgroup")
        _check(thread, math.prod(programs_of(self.replay.job)[pass_index].shape), "thread")
        timeline = self._timelines(pass_index, workgroup, thread)
        self._go(timeline.at_time(time), timeline)
        self._time = time

    def _go(self, position: int | None, timeline: Timeline | None = None, otherwise: str = "") -> None:
        if position is None:
            raise InputError(otherwise)
        self.timeline, self.position = timeline or self.current, position
        self._time, self.remark = self.step.time, ""

    def to_step(self, position: int) -> None:
        self._go(max(min(position, len(self.current.steps) - 1), 0))

    def move(self, direction: int, depth: float = math.inf) -> None:
        """Take a step forwards or back, and pass over those in calls that are deeper than `depth`."""
        found = self.current.find(self.position, direction, lambda step: step.frame.depth <= depth)
        self._go(found, otherwise=self._no_more("step", direction))

    def to_barrier(self, direction: int) -> None:
        steps = self.current.steps
        barriers = [at for at in range(1, len(steps)) if steps[at].barriers != steps[at - 1].barriers]
        ahead = (at for at in barriers[::direction] if (at - self.position) * direction > 0)
        self._go(next(ahead, None), otherwise=self._no_more("barrier", direction))

    def _no_more(self, what: str, direction: int) -> str:
        if direction > 0 and self.current.cut_short:
            return self.current.cut_short
        return f"Thread {self.current.thread} has no {'later' if direction > 0 else 'earlier'} {what}."

    def to_iteration(self, level: int, number: int) -> None:
        if level not in range(len(self.step.loops)):
            raise InputError("This step is in no loop.")
        self._go(self.current.in_iteration(self.position, level, number))

    def to_frame(self, depth: int) -> None:
        """Go to the step with which a call in progress is entered, or one that it has made."""
        frames = [frame for frame, _ in self.frames]
        inner = frames[min(depth + 1, len(frames) - 1)]
        self._go(self.current.find(-1, 1, lambda step: step.frame is inner))
        if depth + 1 < len(frames):
            self._go(self.current.find(self.position, 1, lambda step: step.frame.depth <= depth) or self.position)

    def to_thread(self, thread: int, time: int | None = None) -> None:
        here, time = self.current, self._time if time is None else time
        self.open(here.pass_index, here.workgroup, thread, time)
        if self.step.time != time:
            which = "next" if self.step.time > time else "last"
            self.remark = f"Thread {thread} is idle at that step. This is its {which} one."

    def to_workgroup(self, workgroup: int) -> None:
        self.open(self.current.pass_index, workgroup, self.current.thread, self._time)

    def to_phase(self, number: int, thread: int) -> None:
        """Go to a thread's last use of workgroup memory before a barrier."""
        here = self.current
        self.open(here.pass_index, here.workgroup, thread, here.phases[number].end)
        here = self.current
        uses = (at for at, x in here.accesses() if x.binding and x.binding.variable.space == "workgroup")
        self._go(max((at for at in uses if here.phase_at(at) == number), default=self.position))

    def to_line(self, pass_index: int, file: str, number: int) -> None:
        """Go to the next time that a line runs: in this thread if it does, or else in the first that does."""
        one_pass = self.trace.passes[pass_index]
        if self.timeline is None or self.timeline.pass_index != pass_index:
            self.open(pass_index, 0, 0, 0)
        here = self.current
        nodes = {node for node in here.takers if users_line(one_pass, here.line(node)) == (file, number)}
        if not nodes:
            raise InputError(f"No thread of workgroup {here.workgroup} takes a step at line {number}.")
        for start in (self.position, -1):
            if (found := here.find(start, 1, lambda step: step.node in nodes)) is not None:
                return self._go(found)
        thread, time = min((here.takers[node] for node in nodes), key=lambda each: each.time)
        self.open(pass_index, here.workgroup, thread, time)
        self.remark = f"Thread {here.thread} never gets to line {number}, so this is thread {thread}."

    def to_access(self, hazard: Hazard, side: int) -> None:
        """Go to one of a hazard's accesses. In a loop, choose the time when no barrier parts it from the other."""
        visited = [self._making(hazard.pass_index, each) for each in hazard.accesses]
        (timeline, own), (other, theirs), access = visited[side], visited[-1 - side], hazard.accesses[side]
        if not own:  # It is only made under another schedule, or with another size of subgroup.
            self._go(0, timeline)
            return self.to_line(
                hazard.pass_index, *users_line(self.trace.passes[hazard.pass_index], access.source_line)
            )
        if other is not timeline and other.workgroup == timeline.workgroup:
            is_storage = not any(x.space == "workgroup" and _names(x, access) for x in timeline.shader.variables)
            phases = {other.steps[at].barriers[is_storage] for at in theirs}
            own = [at for at in own if timeline.steps[at].barriers[is_storage] in phases] or own
        self._go(own[0], timeline)
        self.remark = f"Thread {timeline.thread} {access.verb} `{access.element}` here."

    def _making(self, pass_index: int, access: HazardAccess) -> tuple[Timeline, list[int]]:
        workgroup = int(np.ravel_multi_index(access.thread.workgroup, self.trace.passes[pass_index].grid, order="F"))
        timeline = self._timelines(pass_index, workgroup, access.thread.local)

        def is_it(fact: Fact) -> bool:
            if fact.binding is None or (fact.verb == "reads") != (access.verb in ("reads", "loads")):
                return fact.verb == "overruns" and access.element.endswith(f"[{fact.value[0]}]")
            names = map(fact.binding.element, fact.addresses.flat) if _names(fact.binding.variable, access) else ()
            return any(name == access.element or name.startswith(f"{access.element}.") for name in names)

        found = [(at, fact) for at, step in enumerate(timeline.steps) for fact in step.facts if is_it(fact)]
        on_the_line = [at for at, fact in found if timeline.line(fact.node) == access.source_line]
        return timeline, on_the_line or [at for at, _ in found]

    def to_element(self, output: int, offset: int) -> None:
        """Go to the step that wrote an element last, in the caller if that step is all that its function does."""
        (writes, simulated), tensor = self.replay.whole(output), self.replay.job.outputs[output]
        name = str(list(map(int, np.unravel_index(offset, tensor.shape))) or "the result")
        self.difference = ""
        if (write := writes.of(offset)) is None:
            raise InputError(f"No thread writes {name}. Check the number of workgroups, and the guards.")
        timeline = self._timelines(write.pass_index, write.workgroup, write.thread)
        region, byte = timeline.regions[tensor.storage], offset * tensor.dtype.bits // 8
        found = [
            (at, fact)
            for at, fact in timeline.accesses()
            if fact.verb != "reads"
            and fact.binding
            and fact.binding.region is region
            and ((fact.addresses <= byte) & (byte < fact.addresses + fact.value.itemsize)).any()
        ]
        # An atomic that finds the final value there already has not made it.
        word = region.raw[byte // 4 * 4 :][:4].tobytes()
        found = [(at, x) for at, x in found if x.verb == "writes" or x.value.tobytes() != word] or found
        self._go(found[-1][0] if found else len(timeline.steps) - 1, timeline)
        while self.step.frame.caller and _is_one_statement(self.step.frame.function):
            self.move(1, self.step.frame.depth - 1)
        times = f"was written {write.count:,} times, and this is the last" if write.count > 1 else "is written here"
        times = times if write.count else "keeps its first value, which this atomic does not change"
        self.remark = f"{name} {times}." if found else timeline.cut_short
        comparison = self.trace.report.comparisons[output]
        if comparison.misshapen is None and comparison.got.dtype == simulated.dtype:
            ours, theirs = (x.reshape(-1)[offset : offset + 1] for x in (simulated, comparison.got))
            if not bits.same_bits(ours, theirs).all():
                got = "nothing" if comparison.unwritten.flat[offset] else number_text(theirs[0], True)
                self.difference = f"The GPU wrote {got} to {name}, but the simulator {number_text(ours[0], True)}."

    def to_first_nan(self) -> None:
        """Go to the first NaN that is made. Failing that, go to one that this thread is given, or to an infinity."""
        made = {each.kind: each for each in self.trace.specials}
        given = self.current.find(-1, 1, lambda step: any(_has_nan(fact.value) for fact in step.facts))
        if NAN not in made and given is not None:
            self._go(given)
            self.remark = f"No line makes a NaN. This is the first one that thread {self.current.thread} is given."
        elif special := made.get(NAN) or made.get(INFINITY):
            grid = self.trace.passes[special.pass_index].grid
            workgroup = int(np.ravel_multi_index(special.thread.workgroup, grid, order="F"))
            timeline = self._timelines(special.pass_index, workgroup, special.thread.local, 0, special.kind)
            self._go(timeline.at_time(timeline.special_time), timeline)
            self.remark = ("" if special.kind == NAN else "No line makes a NaN. ") + special.message
        else:
            extent = "" if self.trace.is_small else f" {self.trace.examined}"
            raise InputError(f"No line makes a NaN or an infinity.{extent}")


def _check(number: int, count: int, name: str) -> None:
    if number not in range(count):
        raise InputError(f"The {name} is a number from 0 to {count - 1:,}, not {brief(number)}.", name)


def _names(variable: syntax.Declaration, access: HazardAccess) -> bool:
    return re.split(r"[.\[]", access.element)[0] == variable.name


def _is_one_statement(function: syntax.Function) -> bool:
    return len(function.body.statements) == 1 and not function.body.statements[0].children


def _has_nan(value: Data) -> bool:
    if type(value) is tuple:
        return any(map(_has_nan, value))
    return value is not None and value.dtype.kind == "f" and bool(np.isnan(value).any())
