"""Finds the sums whose terms cancel once a compiler regroups them, as in Kahan's summation."""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ...wgsl import syntax, types
from ...wgsl.source import Edit
from ...wgsl.syntax import Declaration, Expression, Function, Statement
from .sites import Change, Shader, Site, has_effects, is_call, is_float

_MOST_TERMS = 16


class _Term(NamedTuple):
    text: str
    versions: tuple[tuple[Declaration, int], ...]  # of the memory that it reads


class _Sum(NamedTuple):
    terms: dict[_Term, int]  # with their coefficients
    has_cancelled: bool = False


def cancelling_sums(shader: Shader) -> Iterator[Site]:
    for function in shader.functions:
        yield from _Sums(shader).through(function.body)


class _Sums:
    """Follows a function's sums through its `let`s and assignments, as far as straight-line code allows."""

    def __init__(self, shader: Shader) -> None:
        self._shader, self._versions = shader, Counter[Declaration]()
        self._held: dict[Declaration, _Sum] = {}
        self._unique = itertools.count()

    def through(self, node: Statement | None) -> Iterator[Site]:
        if isinstance(node, syntax.Block):
            for each in node.statements:
                yield from self.through(each)
        elif isinstance(node, syntax.If | syntax.Switch | syntax.Loop):
            for child in node.children:
                self._forget(node)
                yield from self.through(child)
            self._forget(node)
        elif node:
            sums: dict[Expression, _Sum] = {}
            for root in filter(None, node.expressions):
                for part in filter(is_float, root.bottom_up()):
                    if found := self._expanded(part, sums):
                        sums[part] = found
            yield from self._sites(sums)
            variable, value = self._assigned(node, sums)
            self._forget(node)
            if variable and value:
                self._held[variable] = _Sum(value.terms)

    def _assigned(self, node: Statement, sums: dict[Expression, _Sum]) -> tuple[Declaration | None, _Sum | None]:
        if isinstance(node, Declaration) and node.initializer:
            return node, sums.get(node.initializer)
        if isinstance(node, syntax.Assignment) and isinstance(node.target, syntax.Name) and is_float(node.target):
            if node.operator in ("+", "-"):
                return node.target.root, self._added(
                    node.operator, *(self._sum(x, sums) for x in (node.target, node.value))
                )
            return node.target.root, None if node.operator else sums.get(node.value)
        return None, None

    def _forget(self, node: Statement) -> None:
        """Give a new version to all that a statement may change."""
        for statement in node.walk():
            changed = [statement.target.root] if isinstance(statement, syntax.Assignment) else []
            calls = (
                x for each in statement.expressions if each for x in each.bottom_up() if isinstance(x, syntax.Call)
            )
            for call in calls:
                changed += [each.root for each in call.arguments if isinstance(each.type, types.Pointer)]
                if isinstance(call.callee.declaration, Function) or call.type is types.NOTHING:
                    changed += [x for x in self._shader.module.declarations.values() if x.access == "read_write"]
            for each in filter(None, changed):
                self._versions[each] += 1
                self._held.pop(each, None)

    def _expanded(self, node: Expression, sums: dict[Expression, _Sum]) -> _Sum | None:
        if isinstance(node, syntax.Name) and node.declaration:
            return self._held.get(node.declaration)
        if isinstance(node, syntax.Binary) and node.operator in ("+", "-") and node.value is None:
            return self._added(node.operator, self._sum(node.left, sums), self._sum(node.right, sums))
        if isinstance(node, syntax.Unary) and node.operator == "-" and node.value is None:
            return self._added("-", _Sum({}), self._sum(node.operand, sums))
        if is_call(node, "fma") and node.value is None:
            a, b = map(self._term, node.operands[:2])
            product = _Term(f"({a.text}) * ({b.text})", (*a.versions, *b.versions))
            return self._added("+", _Sum({product: 1}), self._sum(node.operands[2], sums))
        return None

    def _sum(self, node: Expression, sums: dict[Expression, _Sum]) -> _Sum:
        """A constant goes by its value, however it is spelled."""
        if node.value is not None and node.value.min() == node.value.max():
            number = float(node.value.flat[0])
            return _Sum({_Term(repr(abs(number)), ()): -1 if number < 0 else 1})
        return sums.get(node) or _Sum({self._term(node): 1})

    def _added(self, operator: str, a: _Sum, b: _Sum) -> _Sum | None:
        terms, sign = dict(a.terms), 1 if operator == "+" else -1
        for term, count in b.terms.items():
            terms[term] = terms.get(term, 0) + sign * count
        kept = {term: count for term, count in terms.items() if count}
        has_cancelled = a.has_cancelled or b.has_cancelled or len(kept) < len(terms)
        return _Sum(kept, has_cancelled) if len(kept) <= _MOST_TERMS else None

    def _term(self, node: Expression) -> _Term:
        roots = {x.root: None for x in node.bottom_up() if x.root}
        versions: list[tuple[Declaration, int]] = [(root, self._versions[root]) for root in roots]
        if has_effects(node):  # It equals nothing else, and cannot be evaluated again.
            versions.append((self._shader.entry, -1 - next(self._unique)))
        text = self._shader.module.source.text[node.start : node.end]
        return _Term(text[1:-1] if node.is_bracketed else text, tuple(versions))

    def _sites(self, sums: dict[Expression, _Sum]) -> Iterator[Site]:
        done: set[Hashable] = set()
        for node, found in reversed(sums.items()):  # The outermost come first.
            can_spell = all(self._versions[x] == version for term in found.terms for x, version in term.versions)
            # `v - v` rounds nothing. It is only there to meet a NaN or an infinity.
            is_trivial = len({self._term(each) for each in node.operands}) < len(node.operands)
            if found.has_cancelled and can_spell and node not in done and not (is_trivial or has_effects(node)):
                done.update(node.bottom_up())
                terms = [f"{count} * {node.type}({' '.join(x.text.split())})" for x, count in found.terms.items()]
                yield Site([node], Change([Edit(node.start, node.end, f"{node.type}({' + '.join(terms)})")]))
