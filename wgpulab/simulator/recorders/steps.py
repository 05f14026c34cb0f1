"""Every step of one thread, with the values that it read and made, so that a debugger can go both ways."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from ...wgsl import syntax
from ...wgsl.syntax import Declaration, Function
from ..machine import Access, Exits, Machine, OutOfBounds
from ..memory import Binding, Region
from ..references import Private, Reference
from ..statements import Program
from ..values import Data, Lanes, Tree, each_leaf
from .iterations import OneWorkgroup, assigned
from .writers import Update

# The library's shaders have their generated parts below a heading that starts like this.
_GENERATED = "\n// ---- "
_MOST_VALUES_ACROSS = 2**24


class Moment(NamedTuple):
    """`time` counts the steps of the whole workgroup, so it is the same for threads that take a step together."""

    thread: int
    time: int


@dataclass(eq=False, slots=True)
class Fact:
    """One value that a step used or made. For a variable, `node` is its declaration.

    An index that overruns has the array as its `node`, and that one's length as its argument.
    """

    verb: Literal["sets", "gives", "calls", "reads", "writes", "updates", "overruns"]
    node: syntax.Node
    value: Tree
    arguments: tuple[Tree, ...] = ()
    binding: Binding | None = None
    addresses: Data = None
    source: Moment | None = None  # This step wrote what is read, or returned what a call gives.


@dataclass(eq=False, slots=True)
class Frame:
    """One call of a function. A helper takes no steps of its own: its facts go to the step that calls it."""

    function: Function
    call: Fact | None
    caller: "Frame | None"
    is_helper: bool
    depth: int = 0
    pointees: dict[Declaration, Declaration] = field(default_factory=dict)  # by pointer parameter
    pending: list[Fact] = field(default_factory=list)

    def variable(self, root: Declaration) -> Declaration:
        return self.pointees.get(root, root)


class Iteration(NamedTuple):
    run: Exits  # A loop has a new one each time that it starts.
    number: int


@dataclass(eq=False, slots=True)
class Step:
    """A statement that has run, a condition that has been tested, or a function that has been entered."""

    time: int
    node: syntax.Node
    frame: Frame
    loops: tuple[Iteration, ...]
    facts: list[Fact]
    barriers: tuple[int, int]  # how many have ordered workgroup memory so far, and how many storage
    active: Data  # for each thread of the workgroup, whether it takes this step too
    across: Data  # the step's result in each thread, if that is a scalar


@lru_cache(maxsize=1024)
def _is_helper(function: Function, text: str) -> bool:
    """A helper is generated or fits on one line, and does nothing that is worth stepping through."""
    is_small = 0 <= text.find(_GENERATED) < function.start or "\n" not in text[function.body.start : function.body.end]
    callees = [call.callee for call in function.calls]
    return (
        is_small
        and not any(isinstance(each, syntax.Loop) for each in function.walk())
        and not any(each.text.endswith("Barrier") for each in callees)
        and all(_is_helper(x.declaration, text) for x in callees if isinstance(x.declaration, Function))
    )


class StepRecorder(OneWorkgroup):
    def __init__(self, shader: Program, pass_index: int, workgroup: int, thread: int) -> None:
        super().__init__(pass_index, workgroup)
        self.thread, self.time = thread, 0
        self.steps: list[Step] = []
        self.takers: dict[syntax.Node, Moment] = {}  # the first thread to take each step, whichever that is
        self.privates: dict[Declaration, Tree] = {}  # the starting values of the module's `var<private>`
        self.uniforms: dict[syntax.Node, Tree] = {}
        self._entry = shader.entry
        self._helpers = {each for each in shader.functions if _is_helper(each, shader.module.source.text)}
        statements = [x for each in shader.functions for x in each.walk()]
        self._returns = {x.value: x for x in statements if isinstance(x, syntax.Return) and x.value}
        self._frames: list[Frame] = []
        self._writers: dict[Region, Data] = {}  # for each cell, the thread that wrote it last, and 1 + the time
        self._barriers, self._row, self._values_across = (0, 0), 0, 0
        self._written: Data = None
        self._update: tuple[Update, slice, int] | None = None

    def begins(self, machine: Machine) -> None:
        super().begins(machine)
        if self.part:
            self._frames, self._row, self.uniforms = [], self.part.start + self.thread, machine.uniforms

    def enters(self, machine: Machine, node: syntax.Call) -> None:
        if not self.part or not machine.calls:
            return
        caller, function = self._frame(machine, len(machine.calls) - 1), machine.calls[-1].node
        assert isinstance(function, Function)
        is_helper = function in self._helpers
        frame = Frame(function, None, caller, is_helper, caller.depth + (not is_helper))
        self._frames.append(frame)
        for parameter, argument in zip(function.fields, node.arguments, strict=True):
            if isinstance(machine.names[parameter], Reference) and argument.root:
                frame.pointees[parameter] = caller.variable(argument.root)
        if is_helper:
            frame.pending = caller.pending
        if machine.active.mask[self._row] and not caller.is_helper:
            frame.call = Fact("calls", node, None, tuple(self._own(machine.names[x]) for x in function.fields))
            caller.pending.append(frame.call)
        if not is_helper:
            self._enter(machine, frame)

    def passes(self, machine: Machine, node: syntax.Statement) -> None:
        if not self.part:
            return
        if not machine.calls:
            assert isinstance(node, Declaration)
            self.privates[node] = self._own(machine.names[node].whole())
            return
        frame = self._frame(machine, len(machine.calls))
        match node:
            case syntax.If() | syntax.Switch():
                return
            case syntax.Loop(condition=syntax.Expression()) | syntax.Return(value=syntax.Expression()):
                return
        value = None
        if root := assigned(node):
            variable = frame.variable(root)
            held = machine.names.get(variable)
            is_pointer = isinstance(held, Reference) and variable.kind != "var"
            if isinstance(held, Private) and not is_pointer:
                value = held.whole()
            elif not isinstance(held, Reference):
                value = held
            is_seen = not frame.is_helper or variable.space == "private" or variable is not root
            if value is not None and is_seen and machine.active.mask[self._row]:
                frame.pending.append(Fact("sets", variable, self._own(value)))
        self._step(machine, frame, node, value)

    def evaluates(self, machine: Machine, node: syntax.Expression, value: Tree) -> None:
        if not self.part or not machine.calls:
            return
        frame = self._frame(machine, len(machine.calls))
        if machine.active.mask[self._row]:
            if frame.call and node in self._returns:
                frame.call.value = self._own(value)
                frame.call.source = None if frame.is_helper else Moment(self.thread, self.time)
            if not frame.is_helper:
                frame.pending.append(Fact("gives", node, self._own(value)))
        self._step(machine, frame, self._returns.get(node, node), value)

    def reads(self, machine: Machine, access: Access) -> Data:
        self._note(machine, access, "reads", None)

    def writes(self, machine: Machine, access: Access, value: Lanes) -> None:
        self._note(machine, access, "writes", value)
        self._written = value if self.part else None

    def updates(self, machine: Machine, access: Access, function: str, operand: Lanes | None) -> Data:
        self._note(machine, access, "updates" if operand else "reads", operand if function == "Store" else None)
        if operand and function != "Store" and self.part:
            self._update = Update(access, function, operand), self.part, self.time

    def out_of_bounds(self, machine: Machine, outside: OutOfBounds, is_write: bool) -> Data:
        if self.part and machine.calls and outside.mask[self._row]:
            fact = Fact("overruns", outside.array, outside.index[self._row, None], (outside.length,))
            self._frame(machine, len(machine.calls)).pending.append(fact)

    def synchronizes(self, machine: Machine, node: syntax.Call, spaces: Sequence[str]) -> None:
        if self.part:
            self._barriers = self._barriers[0] + ("workgroup" in spaces), self._barriers[1] + ("storage" in spaces)

    def _frame(self, machine: Machine, depth: int) -> Frame:
        """Give the frame at this depth. No hook tells of a return, so any deeper ones are dropped here."""
        if not self._frames:
            self._frames.append(Frame(self._entry, None, None, False))
            self._enter(machine, self._frames[0], np.ones(len(machine.active.mask), bool))
        del self._frames[depth:]
        return self._frames[-1]

    def _enter(self, machine: Machine, frame: Frame, mask: Data = None) -> None:
        parameters = (x for x in frame.function.fields if x not in frame.pointees)
        frame.pending = [Fact("sets", x, self._own(machine.names[x])) for x in parameters]
        self._step(machine, frame, frame.function, None, mask)

    def _step(self, machine: Machine, frame: Frame, node: syntax.Node, result: Tree, mask: Data = None) -> None:
        active = (machine.active.mask if mask is None else mask)[self.part]
        if frame.is_helper or not active.any():
            return
        if node not in self.takers:
            self.takers[node] = Moment(int(active.argmax()), self.time)
        if active[self.thread]:
            loops = tuple(Iteration(x, x.iterations) for x in machine.loops if isinstance(x.node, syntax.Loop))
            across = self._across(self._written if result is None else result)
            self.steps.append(Step(self.time, node, frame, loops, frame.pending, self._barriers, active, across))
        frame.pending, self._written = [], None
        self.time += 1

    def _across(self, result: Tree) -> Data:
        if not isinstance(result, Lanes) or result.data.shape[1:] != (1,) or self._values_across > _MOST_VALUES_ACROSS:
            return None
        values = (result.data if len(result.data) == 1 else result.data[self.part])[:, 0].copy()
        self._values_across += len(values)
        return values

    def _mine(self, data: Data) -> Data:
        return data[self._row if len(data) > 1 else 0].copy()

    def _own(self, value: Tree) -> Tree:
        """Give the thread's own part of a value. A pointer has none."""
        return each_leaf(lambda x: self._mine(x.data) if isinstance(x, Lanes) else None, value)

    def _note(
        self, machine: Machine, access: Access, verb: Literal["reads", "writes", "updates"], new: Lanes | None
    ) -> None:
        if self._update:  # Only now is it known which threads the last atomic had an effect for.
            (update, part, time), self._update = self._update, None
            active = update.access.active
            rows = active.threads[update.changers()[:, 0]]
            rows = rows[(rows >= part.start) & (rows < part.stop)]
            addresses = np.broadcast_to(update.access.addresses, (len(active.mask), 1))[rows]
            self._note_writers(update.access.binding.region, rows - part.start, addresses, time)
        if not self.part or not machine.calls:
            return
        frame, region = self._frame(machine, len(machine.calls)), access.binding.region
        if access.active.mask[self._row]:
            addresses, source = self._mine(access.addresses), None
            if new is not None:
                verb, value = "writes", self._mine(new.data)
            else:
                value = region.load(access.scalar, addresses, self.join).data
                if region in self._writers:
                    thread, time = self._writers[region][addresses.flat[0] // region.cell].tolist()
                    source = Moment(thread, time - 1) if time else None
            frame.pending.append(Fact(verb, access.node, value, (), access.binding, addresses, source))
        if new is not None:
            self._note_writers(region, *self.touched(access), self.time)

    def _note_writers(self, region: Region, threads: Data, addresses: Data, time: int) -> None:
        if region not in self._writers:
            self._writers[region] = np.zeros((region.cell_count, 2), np.int32)
        self._writers[region][addresses // region.cell, 0] = threads[:, None]
        self._writers[region][addresses // region.cell, 1] = time + 1
