"""Compiles an expression to a flat list of steps that work on a stack. A long sum is deep, so nothing recurses."""

import re
from collections.abc import Callable, Container, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from ..core.errors import UnsupportedError
from ..wgsl import operators, syntax, types
from ..wgsl.builtins import BUILTINS, reinterpreted
from ..wgsl.source import Source
from ..wgsl.syntax import Expression
from ..wgsl.types import Matrix, Pointer, Scalar, Type, Vector
from . import subgroup_matrices, values
from .collectives import collective
from .machine import Machine, Operation
from .memory import fields_of
from .references import Private
from .values import Data, Lanes, Tree, aligned, collapsed

Evaluate: TypeAlias = Callable[[Machine], Tree]
Apply: TypeAlias = Callable[..., Tree]  # takes the machine and the operands
# What a node does, and its operands, each with whether its value is wanted rather than its place.
_Rule: TypeAlias = tuple[Apply | None, Sequence[tuple[Expression, bool]]]

MEMORY_STEPS = 6  # what an access to shared memory costs, in steps
_MIXING_LANES = re.compile(
    r"all|any|cross|determinant|distance|dot.*|faceForward|length|normalize|reflect|refract|transpose|(un)?pack.*"
)
# WGSL leaves a negative base's power undefined, and most drivers give NaN where NumPy would give a number.
_AS_ON_A_GPU = {"pow": lambda x, y: np.power(np.where(x < 0, np.nan, x), y)}


class ExpressionCompiler:
    """`call` compiles a call of one of the shader's own functions. The results of the `unused` calls are dropped."""

    def __init__(
        self, source: Source, call: Callable[[syntax.Call, syntax.Function], Apply], unused: Container[Expression]
    ) -> None:
        self._source, self._call_of, self._unused = source, call, unused
        self.mentioned: set[str] = set()  # the names of the variables and members in what it has compiled

    def refusal(self, node: syntax.Node, what: str) -> UnsupportedError:
        return UnsupportedError(f"The simulator cannot run {what}, at line {self._source.position(node.start)[0]}.")

    def compile(self, root: Expression, wants_value: bool = True) -> Evaluate:
        steps: list[tuple[Apply, int]] = []
        pending, cost = [(root, wants_value)], 0
        while pending:
            node, wants_value = pending.pop()
            loads = wants_value and node.is_reference
            apply, operands = self._loading(node) if loads else self._rule(node)
            steps += [(apply, len(operands))] if apply else []
            pending += operands
            cost += MEMORY_STEPS if loads and node.root and node.root.space in ("storage", "workgroup") else 1
        steps.reverse()

        def evaluate(machine: Machine) -> Tree:
            machine.spend(cost)
            stack: list[Tree] = []
            for apply, count in steps:
                if count == 0:
                    stack.append(apply(machine))
                elif count == 1:
                    stack[-1] = apply(machine, stack[-1])
                elif count == 2:
                    right = stack.pop()
                    stack[-1] = apply(machine, stack[-1], right)
                else:
                    stack[-count:] = [apply(machine, *stack[-count:])]
            return stack[0]

        return evaluate

    def _loading(self, node: Expression) -> _Rule:
        """The two commonest loads take one step: of a thread's own variable, and of a uniform that never changes."""
        if isinstance(node.type, types.Opaque):
            return self._rule(node)
        fields, whole = fields_of(node.type), node
        while isinstance(whole, syntax.Member):
            whole = whole.base
        variable = whole.declaration if isinstance(whole, syntax.Name) else None
        if variable and variable.space in ("function", "private") and whole is node:
            return lambda machine: machine.names[variable].whole(), ()
        if not variable or variable.space not in ("uniform", "immediate"):
            return lambda machine, place: place.load(machine, node, fields), [(node, False)]
        place_of = self.compile(node, False)

        def once(machine: Machine) -> Tree:
            if node not in machine.uniforms:
                machine.uniforms[node] = place_of(machine).load(machine, node, fields)
            return machine.uniforms[node]

        return once, ()

    def _rule(self, node: Expression) -> _Rule:
        if node.type is types.UNKNOWN or (isinstance(node.type, types.Opaque) and node.type is not types.NOTHING):
            named = node.callee if isinstance(node, syntax.Call) else node
            raise self.refusal(node, f"`{self._source.excerpt(named.start, named.end)}`")
        if node.value is not None:
            value = values.constant(node.value, node.type)
            return lambda machine: value, ()
        match node:
            case syntax.Name(declaration=syntax.Declaration(kind="var" | "let" | "field") as declaration):
                self.mentioned.add(declaration.name)
                return lambda machine: machine.names[declaration], ()
            case syntax.Name(declaration=syntax.Declaration(initializer=Expression() as initializer)):
                return None, [(initializer, True)]  # a constant that was too large to fold
            case syntax.Unary(operator="&" | "*"):
                return None, [(node.operand, node.operator == "*")]
            case syntax.Unary():
                return _computing(operators.UNARY[node.operator], True), [(node.operand, True)]
            case syntax.Binary(operator="&&" | "||"):
                return _short_circuit(node, self.compile(node.right)), [(node.left, True)]
            case syntax.Binary():
                return binary(node, node.operator, node.left.type, node.right.type), _wanted(node.operands)
            case syntax.Index():
                return _indexing(node), [(node.base, not node.base.is_reference), (node.index, True)]
            case syntax.Member():
                self.mentioned.add(node.name)
                return _member(node)
            case syntax.Call():
                return self._call(node), _wanted(node.arguments)
        raise self.refusal(node, f"`{self._source.excerpt(node.start, node.end)}`")

    def _call(self, node: syntax.Call) -> Apply:
        callee, name = node.callee, node.callee.text
        if isinstance(callee.declaration, syntax.Function):
            return self._call_of(node, callee.declaration)
        if callee.is_type:
            return _constructing(node)
        if name == "bitcast":
            given, wanted = node.arguments[0].type.scalar, node.type.scalar
            assert given and wanted
            cast = partial(_bitcast, given.numpy, wanted.numpy)
            return _computing(cast, given.size == wanted.size)
        if name.startswith("subgroupMatrix"):
            return subgroup_matrices.builtin(node)
        if name == "select":
            return _select
        if (compute := _AS_ON_A_GPU.get(name) or BUILTINS[name].compute) is None:
            return collective(node, node not in self._unused)
        has_floats = any(each.type.scalar and each.type.scalar.is_float for each in (node, *node.arguments))
        operation = Operation(node, compute, node.type.scalar) if has_floats and name != "abs" else None
        return _computing(
            compute,
            not _MIXING_LANES.fullmatch(name),
            operation,
            name.startswith(("extractBits", "insertBits", "unpack")),
        )


def _wanted(operands: Sequence[Expression]) -> list[tuple[Expression, bool]]:
    return [(each, True) for each in operands]


def _whole(node: syntax.Index | syntax.Member) -> Type:
    return node.base.type.target if isinstance(node.base.type, Pointer) else node.base.type


def _bitcast(given: Any, wanted: Any, x: Data) -> Data:
    return reinterpreted(x.astype(given, copy=False), wanted)  # a rerun in float64 holds wider floats


def _computing(
    compute: Callable[..., Data], by_lane: bool, operation: Operation | None = None, drops_bits: bool = False
) -> Apply:
    def apply(machine: Machine, *operands: Lanes) -> Tree:
        arrays, taints, from_data = [], [], False
        for each in operands:
            arrays.append(each.data)
            from_data |= each.from_data
            if each.taint is not None:
                taints.append(each.taint)
        data = machine.arithmetic(machine, operation, arrays) if operation and machine.arithmetic else compute(*arrays)
        taint, join = None, machine.watcher.join
        if taints:
            taint = (
                reduce(join, taints) if by_lane else aligned(reduce(join, [collapsed(x, join) for x in taints]), data)
            )
            taint = machine.watcher.masks(machine, apply, data, taint) if drops_bits else taint
        if type(data) is tuple:
            return tuple(Lanes(each, taint, from_data) for each in data)
        return Lanes(data, taint, from_data)

    return apply


def binary(node: syntax.Node, operator: str, left: Type, right: Type) -> Apply:
    compute, scalar = operators.binary_function(operator, left, right), left.scalar
    result = types.BOOL if operator in operators.COMPARISONS else scalar
    operation = Operation(node, compute, result) if scalar and scalar.is_float else None
    by_lane = not isinstance(left, Matrix) and not isinstance(right, Matrix)
    general = _computing(compute, by_lane, operation, operator in ("&", "<<", ">>") and scalar is not types.BOOL)

    def apply(machine: Machine, a: Lanes, b: Lanes) -> Tree:
        if a.taint is None and b.taint is None and not (operation and machine.arithmetic):
            return Lanes(compute(a.data, b.data), None, a.from_data or b.from_data)
        value = general(machine, a, b)
        if value.taint is not None and (operator == "&" or (operator == "|" and scalar is types.BOOL)):
            # A known zero decides `&` alone, as a known true does `|`.
            decides = [(x.taints == 0) & (x.data == (operator == "|")) for x in (a, b)]
            machine.follows_data |= any(x.from_data and d.any() for x, d in zip((a, b), decides, strict=True))
            return Lanes(value.data, np.where(decides[0] | decides[1], 0, value.taint), value.from_data)
        return value

    return apply


def _select(machine: Machine, no: Lanes, yes: Lanes, condition: Lanes) -> Lanes:
    value = values.chosen(condition.data, yes, no)
    if condition.from_data:
        value.from_data = True
        machine.follows_data |= value.taint is not None  # the data decides whether the taint is kept
    return value.also_tainted(condition.taint, machine.watcher.join)


def _short_circuit(node: syntax.Binary, right: Evaluate) -> Apply:
    def apply(machine: Machine, left: Lanes) -> Lanes:
        # The left side's taint goes to the result and is no branch yet, since `select` may still discard it.
        entry, goes_on = machine.active, left.data[:, 0] == (node.operator == "&&")
        machine.follows_data |= left.from_data
        if (undecided := entry.split(goes_on)[0]) is None:
            return left
        machine.active = undecided
        value = right(machine)
        machine.active = entry
        if left.taint is not None:
            # The right side alone may decide, as in `x[i] > 0.0 && i < n`.
            decides = (value.taints == 0) & (value.data == (node.operator == "||"))
            value = value.also_tainted(np.where(decides, 0, left.taint), machine.watcher.join)
        merged = value if undecided is entry else values.chosen(goes_on, value, left)
        return Lanes(merged.data, merged.taint, value.from_data or left.from_data)

    return apply


def _indexing(node: syntax.Index) -> Apply:
    whole = _whole(node)
    assert isinstance(whole, types.Array | Vector | Matrix)
    if node.is_reference:
        return lambda machine, place, index: place.indexed(machine, node, whole, whole.count, index)

    def of_value(machine: Machine, value: Tree, index: Lanes) -> Tree:
        place = Private.holding(value, machine.active).indexed(machine, node, whole, whole.count, index)
        return place.load(machine, node, None)

    return of_value


def _member(node: syntax.Member) -> _Rule:
    whole, base, (first, *_) = _whole(node), node.base, node.positions
    if node.is_reference:
        if isinstance(whole, types.Struct):
            return lambda machine, place: place.member(whole, node.name), [(base, not base.is_reference)]
        if isinstance(whole, Vector) and len(node.positions) > 1:
            return lambda machine, place: place.swizzled(whole, node.positions), [(base, not base.is_reference)]
        return lambda machine, place: place.item(whole, node.type, first), [(base, not base.is_reference)]
    if isinstance(whole, types.Struct):
        return lambda machine, value: value[first], [(base, True)]
    lanes = (slice(None), list(node.positions) if len(node.positions) > 1 else slice(first, first + 1))
    return lambda machine, value: value.moved(lambda x: x[lanes]), [(base, True)]


def _constructing(node: syntax.Call) -> Apply:
    built, scalar = node.type, node.type.scalar
    if not node.arguments:
        zero = values.zero(built)
        return lambda machine: zero(machine.batch.subgroup_size)
    if isinstance(built, types.SubgroupMatrix):
        return partial(subgroup_matrices.filled, built)
    if isinstance(built, types.Struct):
        return lambda machine, *members: members
    if isinstance(built, types.Array):
        return lambda machine, *items: values.stacked(items)
    assert scalar and isinstance(built, Scalar | Vector | Matrix)
    given = node.arguments[0].type
    if len(node.arguments) == 1 and given.values == built.values:
        if given.scalar is scalar:
            return lambda machine, value: value
        convert = partial(operators.converted, scalar=scalar)
        return _computing(convert, True, Operation(node, convert, scalar, True) if scalar.is_float else None)
    shape = (built.count, built.item.count) if isinstance(built, Matrix) else (built.values,)

    def arrange(parts: Sequence[Data]) -> Data:
        lanes = parts[0].repeat(built.values, 1) if len(parts) == 1 else values.side_by_side(parts)
        return lanes.reshape(len(lanes), *shape)

    return lambda machine, *parts: values.gathered(arrange, parts)
