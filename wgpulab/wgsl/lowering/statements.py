"""Prints functions and their statements."""

import itertools
from collections.abc import Iterator, Sequence

from .. import syntax, types
from ..control_flow import CONTINUE, NEXT, behavior
from ..rules.extensions import is_through_swizzle
from ..syntax import Declaration, Expression, Function, Statement
from ..types import Pointer
from .expressions import ExpressionPrinter, Place, Route
from .spelling import Spelling, name_of


class Printer(ExpressionPrinter):
    def __init__(self, spelling: Spelling) -> None:
        super().__init__(spelling)
        self._copies: dict[tuple[Function, tuple[Route, ...]], str] = {}
        self._pending: list[tuple[Function, tuple[Route, ...]]] = []
        self._temporaries = (f"wgpulab_t{number}" for number in itertools.count())
        self._lines: list[tuple[int, str]] = []

    def function_for(self, function: Function, routes: Sequence[Route]) -> str:
        if (key := (function, tuple(routes))) not in self._copies:
            self._copies[key] = f"{name_of(function)}_copy{len(self._copies)}"
            self._pending.append(key)
        return self._copies[key]

    def functions(self) -> list[tuple[int, str]]:
        """The lines of the functions that were named and of all that they call, with their offsets in the source."""
        while self._pending:
            function, routes = key = self._pending.pop()
            result = self.spelling.type(function.type) if function.annotation else ""
            parameters = ", ".join(self._parameters(function, iter(routes)))
            self._add(function, f"fn {self._copies[key]}({parameters}){f' -> {result}' if result else ''} {{")
            self._statement(function.body)
            # wgpu asks for a last `return` even where the end cannot be reached.
            ends_in_return = any(isinstance(each, syntax.Return) for each in function.body.statements)
            self._add(function, f"return {result}(); }}" if result and not ends_in_return else "}")
        return self._lines

    def _add(self, origin: syntax.Node, text: str) -> None:
        self._lines.append((origin.start, text))

    def _parameters(self, function: Function, routes: Iterator[Route]) -> Iterator[str]:
        for each in function.fields:
            name = name_of(each)
            if not isinstance(each.type, Pointer):
                yield f"{name}: {self.spelling.type(each.type)}"
                continue
            route = next(routes)
            indices = {f"{name}_index{at}": kind for at, kind in enumerate(route.index_types)}
            self.pointers[each] = Place(route, route.variable or f"(*{name})", tuple(indices))
            if not route.variable:
                yield f"{name}: ptr<function, {self.spelling.type(route.type)}>"
            yield from (f"{index}: {kind}" for index, kind in indices.items())

    def _kept(self, origin: syntax.Node, text: str) -> str:
        """Evaluate it now, and only once."""
        self._add(origin, f"let {(name := next(self._temporaries))} = {text};")
        return name

    def _pinned(self, node: Expression) -> Place:
        place = self.place(node)
        return place._replace(indices=tuple(x if x[:-1].isdigit() else self._kept(node, x) for x in place.indices))

    def _statement(self, node: Statement | None) -> None:
        match node:
            case syntax.Block():
                for each in node.statements:  # Names are unique, so it needs no scope of its own.
                    self._statement(each)
                    if NEXT not in behavior(each):
                        break
            case Declaration(kind="let", initializer=Expression(type=Pointer()) as pointer):
                self.pointers[node] = self._pinned(pointer)
            case Declaration(kind="let" | "var"):
                # wgpu would carry a `var` with no value over to the next iteration, and take a `let` for a constant.
                value = self.value(node.initializer) if node.initializer else self.spelling.zero(node.type)
                is_plain = node.initializer and node.initializer.value is not None and node.type.depth < 2
                self._add(node, f"{'var' if is_plain else node.kind} {name_of(node)} = {value};")
            case syntax.Assignment():
                self._assignment(node)
            case syntax.Evaluation(keyword="" | "_", expression=value):
                self._add(node, f"{'' if value.type is types.NOTHING else '_ = '}{self.value(value)};")
            case syntax.Return():
                self._add(node, f"return {self.value(node.value) if node.value else ''};")
            case syntax.Jump():
                self._add(node, f"{node.keyword};")
            case syntax.If():
                for at, (condition, body) in enumerate(node.branches):
                    self._braced(condition, f"{'else ' * bool(at)}if {self.value(condition)}", body)
                if node.otherwise:
                    self._braced(node.otherwise, "else", node.otherwise)
            case syntax.Switch():
                self._add(node, f"switch {self.value(node.selector)} {{")
                for selectors, body in node.clauses:
                    self._braced(body, f"case {', '.join(self.value(x) if x else 'default' for x in selectors)}", body)
                self._add(node, "}")
            case syntax.Loop():
                self._loop(node)

    def _braced(self, origin: syntax.Node, head: str, body: Statement) -> None:
        self._add(origin, f"{head} {{")
        self._statement(body)
        self._add(origin, "}")

    def _loop(self, node: syntax.Loop) -> None:
        self._statement(node.initializer)
        self._add(
            node, f"loop {{ if {self.value(node.condition)} {{}} else {{ break; }}" if node.condition else "loop {"
        )
        self._statement(node.body)
        if node.continuing and behavior(node.body) & {NEXT, CONTINUE}:
            self._add(node.continuing, "continuing {")
            self._statement(node.continuing)
            self._add(node.continuing, f"break if {self.value(node.break_if)}; }}" if node.break_if else "}")
        self._add(node, "}")

    def _assignment(self, node: syntax.Assignment) -> None:
        held = node.target.type
        targets = self._lanes(node.target) if is_through_swizzle(node.target) else [str(self._pinned(node.target))]
        old = targets[0] if len(targets) == 1 else f"{held}({', '.join(targets)})"
        value = self.binary(node.operator, old, node.value, held) if node.operator else self.value(node.value)
        if len(targets) == 1:
            return self._add(node, f"{targets[0]} = {value};")
        value = self._kept(node, value)
        self._add(node, " ".join(f"{each} = {value}[{at}];" for at, each in enumerate(targets)))

    def _lanes(self, node: Expression) -> list[str]:
        """The scalars in memory that a vector, a swizzle or one lane of it stands for."""
        if isinstance(node, syntax.Member) and is_through_swizzle(node):
            lanes = self._lanes(node.base)
            return [lanes[at] for at in node.positions]
        if isinstance(node, syntax.Index) and is_through_swizzle(node):
            vectors, _, positions = zip(*(each[:-1].rpartition("[") for each in self._lanes(node.base)), strict=True)
            position = self._kept(node, f"vec{len(positions)}({', '.join(positions)})[{self.value(node.index)}]")
            return [f"{vectors[0]}[{position}]"]
        vector = self._pinned(node)
        return [
            f"{vector}[{at}u]"
            for at in range((node.type.target if isinstance(node.type, Pointer) else node.type).values)
        ]
