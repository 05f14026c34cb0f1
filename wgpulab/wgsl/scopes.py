"""Resolves declarations and statements, each in its scope."""

import graphlib
from collections.abc import Iterator, Sequence

from . import constructors, syntax, types
from .expressions import Resolver
from .syntax import Declaration, Expression, Function, Statement
from .types import BOOL, UNKNOWN, Mismatch

_NUMERIC_ATTRIBUTES = ("group", "binding", "id", "align", "size", "workgroup_size", "subgroup_size")


class ModuleResolver(Resolver):
    def resolve_module(self, statements: Sequence[Statement]) -> None:
        declarations = [each for each in statements if isinstance(each, Declaration)]
        for each in declarations:
            self._declare(each)
        # A module's declarations may come in any order, and a body may call any function.
        for each in self._in_order(declarations):
            self.owner = each
            self._declaration(each)
        for function in (each for each in declarations if isinstance(each, Function)):
            self.owner = function
            self.scopes.append({each.name: each for each in function.fields})
            for statement in function.body.statements:  # they share the parameters' scope
                self._statement(statement)
            self.scopes.pop()
        self.owner = Declaration(0, 0, "const", "")
        for assertion in statements:
            if isinstance(assertion, syntax.Evaluation):
                self._statement(assertion)

    def _in_order(self, declarations: Sequence[Declaration]) -> Sequence[Declaration]:
        known = self.scopes[0]
        needs = {each: [known[name] for name in _names_in_head(each) if name in known] for each in declarations}
        try:
            return list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as cycle:
            first = cycle.args[1][0]
            raise self.source.error(first.start, f"`{first.name}` is defined in terms of itself") from None

    def _declare(self, declaration: Declaration) -> None:
        if self.scopes[-1].setdefault(declaration.name, declaration) is not declaration:
            self.problems.append((declaration.start, f"`{declaration.name}` is declared twice"))

    def _declaration(self, node: Declaration) -> None:
        for attribute in node.attributes:
            for argument in attribute.arguments if attribute.name in _NUMERIC_ATTRIBUTES else ():
                self.resolve(argument)
        for each in node.fields:
            self._declaration(each)
        if node.annotation:
            node.type = self.resolve_type(node.annotation)
        elif isinstance(node, Function):
            node.type = types.NOTHING
        elif node.kind == "struct":
            self._struct(node)
        if node.initializer:
            given = self.resolve(node.initializer)
            node.type = node.type if node.annotation else given if node.kind == "const" else given.concrete()
            self.expect(node.initializer, node.type, f"`{node.name}`")
            if node.kind in ("const", "override") and node.initializer.type == node.type:
                node.value = node.initializer.value
        if node.kind == "var":
            node.space = node.space or ("function" if len(self.scopes) > 1 else "handle")
            node.names_access = bool(node.access)
            node.access, node.root = node.access or types.default_access(node.space), node
        elif isinstance(node.type, types.Pointer):
            node.root = node.initializer.root if node.initializer else node

    def _struct(self, node: Declaration) -> None:
        try:
            fields = [
                types.Field(each.name, each.type, number_of(each, "align"), number_of(each, "size"))
                for each in node.fields
            ]
            if all(each.type is not UNKNOWN for each in fields):
                node.type = constructors.not_too_deep(types.Struct(node.name, fields))
        except Mismatch as mismatch:
            self.problems.append((node.start, str(mismatch)))

    def _statement(self, node: Statement | None) -> None:
        match node:
            case Declaration():
                self._declaration(node)
                self._declare(node)
            case syntax.Assignment():
                self._assignment(node)
            case syntax.Evaluation():
                self.expect(node.expression, self.resolve(node.expression).concrete(), "")
            case syntax.Return(value=Expression() as value):
                self.resolve(value)
                self.expect(value, self.owner.type, f"the result of `{self.owner.name}`")
            case syntax.Block():
                self.scopes.append({})
                for each in node.statements:
                    self._statement(each)
                self.scopes.pop()
            case syntax.If():
                for condition, body in node.branches:
                    self._condition(condition)
                    self._statement(body)
                self._statement(node.otherwise)
            case syntax.Switch():
                self._switch(node)
            case syntax.Loop():
                self._loop(node)

    def _condition(self, condition: Expression | None) -> None:
        if condition:
            self.resolve(condition)
            self.expect(condition, BOOL, "a condition")

    def _assignment(self, node: syntax.Assignment) -> None:
        target, root = self.resolve(node.target), node.target.root
        self.resolve(node.value)
        if target is UNKNOWN:
            return
        try:
            if not node.target.is_reference:
                raise Mismatch(f"{self.quote(node.target)} cannot be changed: only a `var` can")
            if root and root.access == "read":
                raise Mismatch(f"`{root.name}` is read-only: it is var<{root.space}>, without read_write")
            if node.operator and self.apply(node.operator, node.target, node.value) in (target, UNKNOWN):
                return
            if node.value.type is not UNKNOWN and not types.converts(node.value.type, target):
                raise Mismatch(f"{self.describe(node.target)}, but {self.describe(node.value)}")
            self.expect(node.value, target, "")
        except Mismatch as mismatch:
            self.problems.append((node.start, str(mismatch)))

    def _switch(self, node: syntax.Switch) -> None:
        compared = [node.selector, *(each for selectors, _ in node.clauses for each in selectors if each)]
        given = list(map(self.resolve, compared))
        wanted = next((each for each in given if not each.is_abstract), types.I32)
        for each in compared:
            self.expect(each, wanted, "this switch's selector")
        for _, body in node.clauses:
            self._statement(body)

    def _loop(self, node: syntax.Loop) -> None:
        outer = len(self.scopes)
        self.scopes.append({})
        self._statement(node.initializer)
        self._condition(node.condition)
        # A `continuing` block sees what the body declares, but a `for`'s update does not.
        for block in filter(None, (node.body, node.continuing)):
            self.scopes.append({})
            for each in block.statements:
                self._statement(each)
            if node.keyword != "loop":
                self.scopes.pop()
        self._condition(node.break_if)
        del self.scopes[outer:]


def number_of(declaration: Declaration, attribute: str) -> int | None:
    found = declaration.attribute(attribute)
    return constructors.whole_number(found.arguments[0]) if found and found.arguments else None


def _names_in_head(declaration: Declaration) -> Iterator[str]:
    """The names that it uses outside any body."""
    for each in (declaration, *declaration.fields):
        numbers = [x for a in each.attributes if a.name in _NUMERIC_ATTRIBUTES for x in a.arguments]
        for expression in filter(None, (each.annotation, each.initializer, *numbers)):
            for node in expression.bottom_up():
                if isinstance(named := node.callee if isinstance(node, syntax.Call) else node, syntax.Name):
                    yield named.text
