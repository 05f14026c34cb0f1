"""Compiles a shader's entry point to closures. Each runs a statement for the machine's active threads."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import TypeAlias

import numpy as np

from .. import wgsl
from ..core.errors import UnsupportedError
from ..wgsl import syntax, types
from ..wgsl.syntax import Declaration, Expression, Function
from . import spinning, values
from .expressions import MEMORY_STEPS, Apply, Evaluate, ExpressionCompiler, binary
from .machine import Batch, Exits, Machine, Spinning
from .memory import cell_size, fields_of
from .references import Private
from .values import Active, Tree

# It returns the threads that go on to the next statement, if any do.
_Run: TypeAlias = Callable[[Machine], Active | None]
_Condition: TypeAlias = Callable[[Machine], tuple[Active | None, Active | None]]
OWN_FAULTS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)


def failure(error: Exception) -> UnsupportedError:
    """Turn a fault of the simulator's own into an error that leaves a check `incomplete`."""
    if isinstance(error, RecursionError):
        return UnsupportedError("The simulator cannot run calls or blocks that are nested this deeply.")
    return UnsupportedError(f"The simulator failed on this shader, with {error!r}. Please report that.")


class Program:
    """Raises an UnsupportedError that names what the simulator cannot run."""

    def __init__(self, source: str, entry_point: str) -> None:
        self.module = module = wgsl.read(source)
        self.entry = entry = module.entry_point(entry_point)
        self.shape, self.subgroup_size = module.workgroup_size(entry), module.subgroup_size(entry)
        reached = module.reached_from(entry)
        self.variables = [each for each in reached if each.kind == "var"]
        self.functions = [each for each in reached if isinstance(each, Function)]
        self._inputs = module.builtin_inputs(entry)
        # The helpers that are generated for a binding `x` are named `x_get` and so on, and use `x_words`.
        self._helpers = tuple(x.name.removesuffix("words") for x in self.variables if x.name.endswith("_words"))
        statements = [x for each in self.functions for x in each.walk()]
        self.unused_results = {x.expression for x in statements if isinstance(x, syntax.Evaluation)}
        self._expressions = ExpressionCompiler(module.source, self._call, self.unused_results)
        self._bodies: dict[Function, _Run] = {}
        for each in self.variables:
            if isinstance(each.type, types.Opaque):
                raise self._expressions.refusal(each, f"the type of `{each.name}`")
        try:
            self._privates = [self._declaration(each) for each in self.variables if each.space == "private"]
            self._body = self._function(entry)
        except OWN_FAULTS as error:
            raise next(module.problems(entry), failure(error)) from error
        if problem := next(module.problems(entry), None):
            raise problem
        called = {call.callee.text for each in self.functions for call in each.calls if not call.callee.declaration}
        # Generated shaders often take every built-in input, and use few.
        used = {name for name, (x, member) in self._inputs.items() if (member or x).name in self._expressions.mentioned}
        self.builtins = frozenset(called | used)
        probe = Batch(0, (1, 1, 1), (1, 1, 1), np.zeros(1, int), 4)
        for name, (parameter, _) in self._inputs.items():
            try:
                probe.builtin(name)
            except KeyError:
                raise self._expressions.refusal(parameter, f"@builtin({name})") from None
        own = [x for x in statements if isinstance(x, Declaration) and x.kind == "var"]
        self.values_per_thread = sum(x.type.values for x in own + self.variables if x.space in ("function", "private"))

    @property
    def uses_subgroups(self) -> bool:
        return any("subgroup" in name or name.startswith("quad") for name in self.builtins)

    @property
    def uses_atomics(self) -> bool:
        return any(name.startswith("atomic") for name in self.builtins)

    @property
    def uses_atomic_results(self) -> bool:
        used = {call.callee.text for each in self.functions for call in each.calls if call not in self.unused_results}
        return not used.isdisjoint(["atomicAdd", "atomicSub", "atomicOr", "atomicAnd"])

    @property
    def uses_matrices(self) -> bool:
        return any(name.startswith("subgroupMatrix") for name in self.builtins)

    def cell_size(self, variable: Declaration) -> int:
        """Count the fewest bytes that are written together. A subgroup matrix may be narrower than its array."""
        stores = (x for each in self.functions for x in each.calls if x.callee.text == "subgroupMatrixStore")
        return min([cell_size(variable.type), *(each.arguments[2].type.alignment for each in stores)])

    @cached_property
    def steps(self) -> list[syntax.Statement]:
        """These are the statements that do something, as the blocks of the shader's own functions list them."""
        own = [x for each in self.functions if not each.name.startswith(self._helpers) for x in each.walk()]
        updates = {x.continuing for x in own if isinstance(x, syntax.Loop) and x.keyword == "for"}
        listed = [
            x for block in own if isinstance(block, syntax.Block) and block not in updates for x in block.statements
        ]
        return [x for x in listed if not isinstance(x, syntax.Block) and getattr(x, "kind", "") != "const"]

    def run(self, machine: Machine) -> None:
        for declare in self._privates:
            declare(machine)
        for parameter in self.entry.fields:
            inputs = [machine.batch.builtin(name) for name, (each, _) in self._inputs.items() if each is parameter]
            machine.names[parameter] = tuple(inputs) if isinstance(parameter.type, types.Struct) else inputs[0]
        machine.calls.append(Exits(self.entry, [], []))
        self._body(machine)

    def _function(self, function: Function) -> _Run:
        if function not in self._bodies:
            self._bodies[function] = self._statement(function.body)
        return self._bodies[function]

    def _call(self, node: syntax.Call, function: Function) -> Apply:
        body, is_helper = self._function(function), function.name.startswith(self._helpers)

        def call(machine: Machine, *arguments: Tree) -> Tree:
            entry, outer = machine.active, machine.helper_call
            machine.names.update(zip(function.fields, arguments, strict=True))
            machine.helper_call = outer or (node if is_helper else None)
            machine.calls.append(Exits(function, [], []))
            machine.watcher.enters(machine, node)
            body(machine)
            machine.active, machine.helper_call = entry, outer
            return machine.calls.pop().result

        return call

    def _statement(self, node: syntax.Statement) -> _Run:
        match node:
            case syntax.Block():
                return self._block(node)
            case Declaration(kind="var" | "let"):
                return self._declaration(node)
            case syntax.Assignment():
                return self._assignment(node)
            case syntax.Evaluation():
                return self._evaluation(node)
            case syntax.Return():
                return self._return(node)
            case syntax.Jump(keyword="break" | "continue"):
                return partial(_jump, node)
            case syntax.If():
                return self._if(node)
            case syntax.Switch():
                return self._switch(node)
            case syntax.Loop():
                return self._loop(node)
            case Declaration(kind="const"):
                return lambda machine: machine.active
        raise self._expressions.refusal(node, f"`{self.module.source.excerpt(node.start, node.end)}`")

    def _block(self, node: syntax.Block) -> _Run:
        statements = list(map(self._statement, node.statements))

        def run(machine: Machine) -> Active | None:
            for statement in statements:
                if (active := statement(machine)) is None:
                    return None
                machine.active = active
            return machine.active

        return run

    def _declaration(self, node: Declaration) -> _Run:
        if node.initializer is None and isinstance(node.type, types.Opaque):
            raise self._expressions.refusal(node, f"the type of `{node.name}`")
        zero = values.zero(node.type)
        given = node.initializer and self._expressions.compile(node.initializer)
        initial = given or (lambda machine: zero(machine.batch.subgroup_size))

        def run(machine: Machine) -> Active:
            value = initial(machine)
            machine.names[node] = Private.holding(value, machine.active) if node.kind == "var" else value
            machine.watcher.passes(machine, node)
            return machine.active

        return run

    def _assignment(self, node: syntax.Assignment) -> _Run:
        target = node.target
        place_of, value_of = self._expressions.compile(target, False), self._expressions.compile(node.value)
        combine = binary(node, node.operator, target.type, node.value.type) if node.operator else None
        fields = fields_of(target.type)
        cost = 2 * MEMORY_STEPS if target.root and target.root.space in ("storage", "workgroup") else 1

        def run(machine: Machine) -> Active:
            machine.spend(cost)
            place = place_of(machine)
            if combine:
                value = combine(machine, place.load(machine, target, fields), value_of(machine))
            else:
                value = value_of(machine)
            place.store(machine, target, fields, value)
            machine.watcher.passes(machine, node)
            return machine.active

        return run

    def _evaluation(self, node: syntax.Evaluation) -> _Run:
        evaluate = self._expressions.compile(node.expression)

        def run(machine: Machine) -> Active:
            machine.spend(MEMORY_STEPS)
            evaluate(machine)
            machine.watcher.passes(machine, node)
            return machine.active

        return run

    def _return(self, node: syntax.Return) -> _Run:
        if node.value is None:
            return lambda machine: machine.watcher.passes(machine, node)
        evaluate = self._watched(node.value)

        def run(machine: Machine) -> None:
            machine.watcher.passes(machine, node)
            value, call, mask = evaluate(machine), machine.calls[-1], machine.active.mask
            if call.result is not None:
                value = values.each_leaf(lambda new, old: values.chosen(mask, new, old), value, call.result)
            call.result = value

        return run

    def _watched(self, node: Expression) -> Evaluate:
        evaluate = self._expressions.compile(node)

        def watched(machine: Machine) -> Tree:
            machine.watcher.evaluates(machine, node, value := evaluate(machine))
            return value

        return watched

    def _condition(self, node: Expression) -> _Condition:
        evaluate = self._watched(node)
        return lambda machine: machine.active.split(machine.steer(node, evaluate(machine), "a branch"))

    def _if(self, node: syntax.If) -> _Run:
        branches = [(self._condition(condition), self._block(body)) for condition, body in node.branches]
        otherwise = self._block(node.otherwise) if node.otherwise else None

        def run(machine: Machine) -> Active | None:
            machine.watcher.passes(machine, node)
            entry, going_on = machine.active, []
            for condition, body in branches:
                taking, rest = condition(machine)
                if taking:
                    machine.active = taking
                    going_on.append(body(machine))
                if rest is None:
                    return entry.rejoined(going_on)
                machine.active = rest
            return entry.rejoined([*going_on, otherwise(machine) if otherwise else machine.active])

        return run

    def _switch(self, node: syntax.Switch) -> _Run:
        selector = self._watched(node.selector)
        # The default goes last, and takes whoever is left.
        clauses = [
            (None if None in cases else [each.value[0] for each in cases if each], self._block(body))
            for cases, body in sorted(node.clauses, key=lambda clause: None in clause[0])
        ]

        def run(machine: Machine) -> Active | None:
            machine.watcher.passes(machine, node)
            entry, chosen = machine.active, machine.steer(node.selector, selector(machine), "a branch")
            rest: Active | None = entry
            exits = Exits(node, [], machine.loops[-1].continued if machine.loops else [])
            machine.loops.append(exits)
            for cases, body in clauses:
                if rest is None:
                    break
                taking, rest = (rest, None) if cases is None else rest.split((chosen[:, None] == cases).any(1))
                if taking:
                    machine.active = taking
                    exits.broken.append(body(machine))
            return entry.rejoined([*machine.loops.pop().broken, rest])

        return run

    def _loop(self, node: syntax.Loop) -> _Run:
        initializer = self._statement(node.initializer) if node.initializer else None
        condition = self._condition(node.condition) if node.condition else None
        body, continuing = self._block(node.body), self._block(node.continuing) if node.continuing else None
        break_if = self._condition(node.break_if) if node.break_if else None

        def iteration(machine: Machine, exits: Exits) -> Active | None:
            machine.spend(1)
            machine.watcher.passes(machine, node)
            active: Active | None = machine.active
            if condition:
                active, leaving = condition(machine)
                exits.broken.append(leaving)
            if active is None:
                return None
            machine.active = active
            active = active.rejoined([body(machine), *exits.continued])
            exits.continued.clear()
            if active and continuing:
                machine.active = active
                continuing(machine)
            if active and break_if:
                machine.active = active
                leaving, active = break_if(machine)
                exits.broken.append(leaving)
            return active

        def run(machine: Machine) -> Active | None:
            entry, exits, left = machine.active, Exits(node, [], []), None
            if initializer:
                initializer(machine)
            machine.loops.append(exits)
            while True:
                active = iteration(machine, exits)
                if any(exits.broken):
                    left = entry.rejoined([left, *exits.broken])
                exits.broken.clear()
                if active is None:
                    machine.loops.pop()
                    return left
                machine.active = active
                exits.iterations += 1
                # A spurious failure is drawn anew in each iteration, so a retry only seems to spin.
                looks = exits.iterations % spinning.PERIOD in spinning.LOOKS and not machine.failures
                if looks and spinning.is_spinning(machine, exits) and not machine.scheduler.lets_others_run():
                    raise Spinning

        return run


def _jump(node: syntax.Jump, machine: Machine) -> None:
    machine.watcher.passes(machine, node)
    exits = machine.loops[-1]
    (exits.broken if node.keyword == "break" else exits.continued).append(machine.active)


@lru_cache(maxsize=128)
def program(source: str, entry_point: str) -> Program:
    return Program(source, entry_point)
