"""Prints expressions. A pointer is never a value here: it is the variable and the path that it stands for."""

import abc
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from .. import syntax, types
from ..syntax import Declaration, Expression, Function
from ..types import Pointer, Type
from .spelling import Spelling, name_of

_SUMS, _PRODUCTS = ("+", "-"), ("*", "/", "%")
_TAKE_A_LANE = ("subgroupBroadcast", "subgroupShuffle", "quadBroadcast")


class Route(NamedTuple):
    """What a function must know in advance of a pointer that it is given."""

    variable: str  # a module's variable, or "" for a local one, whose address is passed
    type: Type  # of the whole variable
    steps: str  # such as `[{}].member`
    index_types: tuple[Type, ...]


class Place(NamedTuple):
    route: Route
    root: str
    indices: tuple[str, ...] = ()

    def then(self, step: str, index: str = "", index_type: Type | None = None) -> "Place":
        kinds = (*self.route.index_types, *filter(None, [index_type]))
        route = self.route._replace(steps=self.route.steps + step, index_types=kinds)
        return Place(route, self.root, (*self.indices, *filter(None, [index])))

    def __str__(self) -> str:
        return self.root + self.route.steps.format(*self.indices)


class ExpressionPrinter(abc.ABC):
    def __init__(self, spelling: Spelling) -> None:
        self.spelling = spelling
        self.pointers: dict[Declaration, Place] = {}  # where each `let` or parameter leads

    @abc.abstractmethod
    def function_for(self, function: Function, routes: Sequence[Route]) -> str:
        """Name the copy of a function that takes these pointers."""

    def place(self, node: Expression) -> Place:
        match node:
            case syntax.Name(declaration=Declaration(kind="var") as variable):
                name = name_of(variable)
                return Place(Route("" if variable.space == "function" else name, variable.type, "", ()), name)
            case syntax.Name(declaration=Declaration() as pointer):
                return self.pointers[pointer]
            case syntax.Index():
                return self.place(node.base).then("[{}]", self.value(node.index), node.index.type)
            case syntax.Member():
                return self.place(node.base).then(f".{node.name}")
        return self.place(node.operands[0])

    def value(self, node: Expression) -> str:
        if node.value is not None:
            with suppress(ValueError):
                return self.spelling.constant(node.type.concrete(), node.value)
        if node.is_reference or isinstance(node.type, Pointer):
            return f"{'' if node.is_reference else '&'}{self.place(node)}"
        match node:
            case syntax.Name(declaration=Declaration(kind="const" | "override", initializer=Expression() as value)):
                return self._operand(value)
            case syntax.Name(declaration=Declaration() as declared):
                return name_of(declared)
            case syntax.Unary():
                return f"({node.operator}{self._operand(node.operand)})"
            case syntax.Index():
                return f"{self._operand(node.base)}[{self.value(node.index)}]"
            case syntax.Member():
                return f"{self._operand(node.base)}.{node.name}"
            case syntax.Binary():
                return self._chain(node)
            case syntax.Call():
                return self._call(node)
        return f"bitcast<{node.type}>(0x7f800000u)"  # a literal that is too large

    def _operand(self, node: Expression) -> str:
        return f"({self.value(node)})" if isinstance(node, syntax.Binary) else self.value(node)

    def _chain(self, node: syntax.Binary) -> str:
        """A long sum is too deep for recursion, both here and in wgpu's parser, so it gets no brackets."""
        chain = [node]
        while isinstance(left := chain[-1].left, syntax.Binary) and left.value is None and _associate(left, node):
            chain.append(left)
        text = self._operand(chain[-1].left)
        for each in reversed(chain):
            text = self.binary(each.operator, text, each.right, each.type)
        return text

    def binary(self, operator: str, left: str, right: Expression, result: Type) -> str:
        if operator == "%" and result.scalar in (types.I32, types.I64):
            return f"{self.spelling.remainder(result)}({result}({left}), {result}({self.value(right)}))"
        # Without its brackets, `a < b` and a later `>` could be taken for a template list.
        text = f"{left} {operator} {self._operand(right)}"
        return f"({text})" if operator == "<" else text

    def _call(self, node: syntax.Call) -> str:
        if isinstance(function := node.callee.declaration, Function):
            routes, passed = [], list[str]()
            for each in node.arguments:
                if isinstance(each.type, Pointer):
                    routes.append((place := self.place(each)).route)
                    passed += [*([] if place.route.variable else [f"&{place.root}"]), *place.indices]
                else:
                    passed.append(self.value(each))
            return f"{self.function_for(function, routes)}({', '.join(passed)})"
        name, arguments = node.callee.text, list(map(self.value, node.arguments))
        if node.callee.is_type:
            name = self.spelling.type(node.type.concrete())
        elif name == "bitcast":
            given = node.arguments[0].type
            name = (
                f"bitcast<{node.type}>" if given.values == node.type.values else self.spelling.bitcast(given, node.type)
            )
        elif name == "subgroupElect":
            return "(subgroupExclusiveAdd(1u) == 0u)"
        elif name in _TAKE_A_LANE:
            arguments[1] = f"u32({arguments[1]})"
        elif name in ("all", "any") and node.arguments[0].type is types.BOOL:
            name = ""
        return f"{name}({', '.join(arguments)})"


def _associate(inner: syntax.Binary, outer: syntax.Binary) -> bool:
    groups = (_SUMS, _PRODUCTS, ("&",), ("|",), ("^",), ("&&",), ("||",))
    return any(inner.operator in group and outer.operator in group for group in groups)
