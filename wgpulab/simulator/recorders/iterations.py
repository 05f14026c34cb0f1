"""Records of one workgroup, for each iteration: a variable's values, and the addresses that its threads touch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...wgsl import syntax, types
from ...wgsl.syntax import Declaration, Statement
from ..machine import Access, Machine, Watcher
from ..memory import fields_of
from ..references import Reference
from ..statements import Program
from ..values import Data, Lanes

MOST_ITERATIONS = 4096
_MOST_VALUES = 2**24


@dataclass
class Iterations:
    """Each iteration has a row for every thread of the workgroup, or one for all."""

    rows: list[Data] = field(default_factory=list)
    active: list[Data] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    loops: list[tuple[int, ...]] = field(default_factory=list)  # the iterations of the loops around the line
    count: int = 0  # with those that were not kept

    def add(self, data: Data, mask: Data, part: slice, line: int, machine: Machine) -> None:
        if mask[part].any():
            self.count += 1
            own = data if len(data) != len(mask) else data[part]
            if self.count <= min(MOST_ITERATIONS, _MOST_VALUES // own.size):
                self.rows.append(own.copy())
                self.active.append(mask[part].copy())
                self.lines.append(line)
                self.loops.append(iterations_of(machine))

    def stacked(self, threads: int) -> tuple[Data, Data]:
        if not self.rows:
            return np.zeros((0, threads, 1)), np.zeros((0, threads), bool)
        rows = np.stack(np.broadcast_arrays(*self.rows))
        return np.broadcast_to(rows, (len(rows), threads, *rows.shape[2:])), np.stack(self.active)


class OneWorkgroup(Watcher):
    def __init__(self, pass_index: int, workgroup: int) -> None:
        self._pass_index, self._workgroup = pass_index, workgroup
        self.part: slice | None = None  # its threads, in the batch that is running

    def begins(self, machine: Machine) -> None:
        batch, found = machine.batch, np.flatnonzero(machine.batch.workgroups == self._workgroup)
        is_here = batch.pass_index == self._pass_index and found.size
        self.part = slice(found[0] * batch.size, (found[0] + 1) * batch.size) if is_here else None

    def touched(self, access: Access) -> tuple[Data, Data]:
        """Give the workgroup's threads that make an access, and a row of addresses for each."""
        threads, addresses = np.flatnonzero(access.active.mask[self.part]), access.addresses
        rows = addresses[self.part][threads] if len(addresses) > 1 else addresses.repeat(len(threads), 0)
        return threads, rows.reshape(len(threads), addresses[0].size)


def iterations_of(machine: Machine) -> tuple[int, ...]:
    """Give the iteration of each running loop, counting from 0, with the outermost first."""
    return tuple(each.iterations for each in machine.loops if isinstance(each.node, syntax.Loop))


def assigned(statement: Statement) -> Declaration | None:
    """The variable that it declares or changes."""
    if isinstance(statement, syntax.Assignment):
        return statement.target.root
    return statement if isinstance(statement, Declaration) and statement.kind in ("var", "let") else None


def changes(statement: Statement, variable: Declaration) -> bool:
    """Say whether it assigns to the variable, or hands a pointer to it to a function or an atomic that may write."""
    if not isinstance(statement, Declaration | syntax.Assignment | syntax.Evaluation):
        return False
    nodes = (each for root in statement.expressions if root for each in root.bottom_up())
    calls = (x for x in nodes if isinstance(x, syntax.Call) and not x.callee.text.endswith("Load"))
    pointers = (x for call in calls for x in call.arguments if isinstance(x.type, types.Pointer))
    return assigned(statement) is variable or any(each.root is variable for each in pointers)


def in_scope(shader: Program, name: str) -> Iterator[tuple[Statement, Declaration]]:
    """Each statement that runs where this name means a variable, and that variable."""

    def visit(statement: Statement, meant: Declaration | None) -> Iterator[tuple[Statement, Declaration]]:
        is_loop = isinstance(statement, syntax.Loop)
        if isinstance(statement, syntax.Loop) and (first := statement.initializer) and _declares(first, name):
            meant = assigned(first)
        if (
            meant
            and not isinstance(statement, syntax.Block)
            and (assigned(statement) or not isinstance(statement, Declaration))
        ):
            yield statement, meant
        for child in filter(None, statement.children):
            meant = assigned(child) if not is_loop and _declares(child, name) else meant
            yield from visit(child, meant)
            if isinstance(statement, syntax.Loop) and statement.keyword == "loop" and child is statement.body:
                meant = next((assigned(x) for x in statement.body.statements if _declares(x, name)), meant)

    outer = next((each for each in shader.variables if each.name == name), None)
    for function in shader.functions:
        yield from visit(function.body, next((each for each in function.fields if each.name == name), outer))


def _declares(statement: Statement, name: str) -> bool:
    return isinstance(statement, Declaration) and statement.name == name


def held_type(variable: Declaration) -> types.Type:
    return variable.type.target if isinstance(variable.type, types.Pointer) else variable.type


class ValueRecorder(OneWorkgroup):
    """This records each of some statements' variable, or the member of a struct at the given positions."""

    def __init__(
        self, pass_index: int, workgroup: int, places: Mapping[Statement, tuple[Declaration, Sequence[int]]]
    ) -> None:
        super().__init__(pass_index, workgroup)
        self._places, self.iterations = places, Iterations()

    def passes(self, machine: Machine, node: Statement) -> None:
        if self.part and (place := self._places.get(node)):
            variable, positions = place
            value = machine.names[variable]
            if isinstance(value, Reference):
                value = value.load(machine, node, fields_of(held_type(variable)))
            for position in positions:
                value = value[position]
            line = machine.source.position(node.start)[0]
            self.iterations.add(value.data, machine.active.mask, self.part, line, machine)


@dataclass
class Touches:
    """These are the addresses that one expression touches. `width` is the bytes that a thread moves at once."""

    line: int
    text: str
    variable: Declaration
    verb: str  # reads, writes or updates
    width: int
    iterations: Iterations = field(default_factory=Iterations)


class AccessRecorder(OneWorkgroup):
    def __init__(self, pass_index: int, workgroup: int) -> None:
        super().__init__(pass_index, workgroup)
        self.found: dict[tuple[syntax.Node, Declaration, str], Touches] = {}

    def _record(self, machine: Machine, access: Access, verb: str) -> None:
        if self.part:
            node, variable = machine.helper_call or access.node, access.binding.variable
            if (key := (node, variable, verb)) not in self.found:
                width = access.addresses[0].size * access.scalar.size
                self.found[key] = Touches(machine.line(node), machine.text(node), variable, verb, width)
            first = access.binding.offsets(access.addresses.reshape(len(access.addresses), -1)[:, :1])
            self.found[key].iterations.add(first, access.active.mask, self.part, 0, machine)

    def reads(self, machine: Machine, access: Access) -> Data:
        self._record(machine, access, "reads")

    def writes(self, machine: Machine, access: Access, value: Lanes) -> None:
        self._record(machine, access, "writes")

    def updates(self, machine: Machine, access: Access, function: str, operand: Lanes | None) -> Data:
        self._record(machine, access, "updates" if operand else "reads")
