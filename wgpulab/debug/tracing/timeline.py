"""One thread's recorded steps, and the ways to find one among them."""

import bisect
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import attrgetter

from ...core.errors import UnsupportedError
from ...simulator.arithmetic import Specials
from ...simulator.machine import FloatUnit, Machine, Operation
from ...simulator.recorders.phases import PhaseRecorder
from ...simulator.recorders.steps import Fact, Frame, Step
from ...simulator.simulation import programs_of
from ...simulator.values import Data
from ...wgsl import syntax
from ...wgsl.syntax import Declaration
from .replay import Replay


class Timeline:
    """A step is named by its position in `steps`."""

    def __init__(
        self,
        replay: Replay,
        pass_index: int,
        workgroup: int,
        thread: int,
        first_phase: int = 0,
        special: str = "",
        buffers: bool = False,
    ) -> None:
        """`special` is a kind of special value, such as NaN. `special_time` is then when the first is made."""
        self.pass_index, self.workgroup, self.thread = pass_index, workgroup, thread
        self.shader = programs_of(replay.job)[pass_index]
        self.source, self.threads = self.shader.module.source, math.prod(self.shader.shape)
        self._recorder = recorder = PhaseRecorder(self.shader, pass_index, workgroup, thread, first_phase, buffers)
        self.special_time, self.cut_short = 0, ""
        simulation = replay.simulation(recorder, self._timing(replay, special) if special else None)
        try:
            replay.run_for(simulation, pass_index, workgroup)
        except UnsupportedError as error:
            if not recorder.steps:
                raise
            self.cut_short = str(error)
        recorder.close_phase()
        self.steps, self.phases, self.takers = recorder.steps, recorder.phases, recorder.takers
        self.privates, self.uniforms, self.regions = recorder.privates, recorder.uniforms, simulation.regions
        if not self.steps:
            raise UnsupportedError("This thread takes no step.")

        self._visits: dict[Frame, dict[syntax.Node, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._settings: dict[syntax.Node, list[int]] = defaultdict(list)
        self._runs: dict[int, list[list[int]]] = defaultdict(list)  # each iteration's first and last step
        for at, step in enumerate(self.steps):
            self._visits[step.frame][step.node].append(at)
            for fact in step.facts:
                if fact.verb == "sets":
                    self._settings[fact.node].append(at)
            for run, number in step.loops:
                spans = self._runs[id(run)]
                spans += [[at, at]] if number >= len(spans) else []
                spans[-1][1] = at

    def _timing(self, replay: Replay, kind: str) -> FloatUnit:
        specials = Specials(replay.job, replay.options.flush)

        def compute(machine: Machine, operation: Operation, operands: Data) -> Data:
            if kind not in specials.found:
                self.special_time = self._recorder.time
            return specials(machine, operation, operands)

        return compute

    def line(self, node: syntax.Node) -> int:
        """Give a step's line in the pass's source. A function's is that of its name, below any attributes."""
        is_function = isinstance(node, syntax.Function)
        return self.source.position(self.source.text.find("fn", node.start) if is_function else node.start)[0]

    def at_time(self, time: int) -> int:
        """Give the step at this time. If the thread is idle then, give its next step, or else its last."""
        return min(bisect.bisect_left(self.steps, time, key=attrgetter("time")), len(self.steps) - 1)

    def find(self, start: int, direction: int, test: Callable[[Step], object]) -> int | None:
        """Give the nearest step that meets the test, after `start` or before it."""
        positions = range(start + direction, len(self.steps) if direction > 0 else -1, direction)
        return next((at for at in positions if test(self.steps[at])), None)

    def accesses(self) -> Iterator[tuple[int, Fact]]:
        return ((at, fact) for at, step in enumerate(self.steps) for fact in step.facts if fact.binding)

    def latest_visits(self, frame: Frame, position: int) -> list[int]:
        """Give the last time that a call took each of its steps, up to this position."""
        visits = self._visits[frame].values()
        return sorted(each[count - 1] for each in visits if (count := bisect.bisect_right(each, position)))

    def setting(self, variable: Declaration, before: int) -> tuple[int, Fact] | None:
        """Give the step that last set a variable before this position, and what it set."""
        positions = self._settings.get(variable, [])
        if not (count := bisect.bisect_left(positions, before)):
            return None
        at = positions[count - 1]
        return at, next(x for x in reversed(self.steps[at].facts) if x.verb == "sets" and x.node is variable)

    def iteration_count(self, position: int, level: int) -> int:
        """Count the iterations of one of the loops around a step. The test that ends the loop is not one."""
        run = self.steps[position].loops[level].run
        spans = self._runs[id(run)]
        last = self.steps[spans[-1][1]].node
        return len(spans) - (isinstance(run.node, syntax.Loop) and last is run.node.condition)

    def in_iteration(self, position: int, level: int, number: int) -> int:
        """Give the same step in another iteration of a loop around it, or else that iteration's first."""
        step = self.steps[position]
        spans, inner = self._runs[id(step.loops[level].run)], [x.number for x in step.loops[level + 1 :]]
        first, last = spans[max(min(number, len(spans) - 1), 0)]
        same = [at for at in range(first, last + 1) if self.steps[at].node is step.node]
        exact = (at for at in same if [x.number for x in self.steps[at].loops[level + 1 :]] == inner)
        return next(exact, same[-1] if same else first)

    def phase_at(self, position: int) -> int:
        """Give the phase of workgroup memory that a step lies in, or else the last one before it."""
        return max(bisect.bisect_right(self.phases, self.steps[position].time, key=attrgetter("start")) - 1, 0)
