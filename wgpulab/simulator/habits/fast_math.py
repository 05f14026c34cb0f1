"""What a compiler simplifies once it takes floats for real numbers: tests for NaN, and sums whose terms cancel."""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from ...wgsl import operators, syntax, types
from ...wgsl.source import Edit
from ...wgsl.syntax import Declaration, Expression, Function, Statement
from .sites import Change, Shader, Site, is_call

# A comparison's answers when its left side is below, equal to and above its right, and when either is a NaN.
_Answers: TypeAlias = tuple[bool, ...]
_PAIRS = ((0.0, 1.0), (0.0, 0.0), (1.0, 0.0), (float("nan"), 0.0))
_LOGIC = {"&&": all, "&": all, "||": any, "|": any}
_OPPOSITES = {"<": " >= ", "<=": " > "}
_MOST_TERMS = 16


def _is_float(node: Expression) -> bool:
    return isinstance(node.type, types.Scalar | types.Vector) and bool(node.type.scalar and node.type.scalar.is_float)


def _has_effects(node: Expression) -> bool:
    calls = (each.callee for each in node.bottom_up() if isinstance(each, syntax.Call))
    return any(isinstance(each.declaration, Function) or each.text.startswith("atomic") for each in calls)


def _spelled(shader: Shader, node: Expression) -> str:
    """The same text for two expressions that are plainly the same value."""
    while isinstance(node, syntax.Name) and node.declaration and node.declaration.kind == "let":
        copied = node.declaration.initializer
        if not isinstance(copied, syntax.Name) or copied.is_reference:
            break
        node = copied
    text = shader.module.source.text[node.start : node.end]
    return "".join((text[1:-1] if node.is_bracketed else text).split())


def _is_zero_if_finite(shader: Shader, node: Expression) -> bool:
    if not isinstance(node, syntax.Binary):
        return False
    if node.operator == "*":
        return any(each.value is not None and not each.value.any() for each in node.operands)
    return node.operator == "-" and _spelled(shader, node.left) == _spelled(shader, node.right)


def nan_tests(shader: Shader) -> Iterator[Site]:
    """A test on one pair of floats that has the same answer for all numbers, and the other for a NaN."""
    known: dict[Expression, tuple[frozenset[str], _Answers]] = {}
    for node in shader.expressions:
        if isinstance(node, syntax.Binary) and node.operator in operators.COMPARISONS and _is_float(node.left):
            left, right = (_spelled(shader, each) for each in node.operands)
            pairs = _PAIRS if left < right else tuple(pair[::-1] for pair in _PAIRS)
            is_with_zero = node.right.value is not None and not node.right.value.any()
            if left == right or (is_with_zero and _is_zero_if_finite(shader, node.left)):
                pairs = (_PAIRS[1], _PAIRS[1], _PAIRS[1], _PAIRS[3])
            known[node] = frozenset([left, right]), tuple(bool(operators.COMPARISONS[node.operator](*x)) for x in pairs)
        elif isinstance(node, syntax.Unary) and node.operand in known:
            known[node] = known[node.operand][0], tuple(not each for each in known[node.operand][1])
        elif isinstance(node, syntax.Binary) and node.operator in _LOGIC and {*node.operands} <= known.keys():
            (one, a), (other, b) = known[node.left], known[node.right]
            if one == other:
                known[node] = one, tuple(map(_LOGIC[node.operator], zip(a, b, strict=True)))
    tests = {node: x[0] for node, (_, x) in known.items() if x[0] == x[1] == x[2] != x[3] and not _has_effects(node)}
    inner = {each for node in tests for each in node.operands}
    for node in (each for each in tests if each not in inner):
        yield Site([node], Change([Edit(node.start, node.end, f"{node.type}({str(tests[node]).lower()})")]))
    # `abs(v) <= LARGEST` tells a NaN only as long as it is not turned into `!(abs(v) > LARGEST)`.
    for node in (each for each in known if isinstance(each, syntax.Binary) and each.operator in _OPPOSITES):
        if is_call(node.left, "abs") and _is_near_largest(node.right):
            edits = [Edit(node.left.start, node.left.start, "!("), Edit(node.right.end, node.right.end, ")")]
            yield Site([node], Change([*edits, Edit(node.left.end, node.right.start, _OPPOSITES[node.operator])]))


def _is_near_largest(node: Expression) -> bool:
    return node.value is not None and bool(node.value.min() > np.finfo(node.value.dtype).max / 4)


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
                for part in filter(_is_float, root.bottom_up()):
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
        if isinstance(node, syntax.Assignment) and isinstance(node.target, syntax.Name) and _is_float(node.target):
            if node.operator in ("+", "-"):
                return node.target.root, self._added(node.operator, node.target, node.value, sums)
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
            return self._added(node.operator, node.left, node.right, sums)
        return None

    def _added(self, operator: str, left: Expression, right: Expression, sums: dict[Expression, _Sum]) -> _Sum | None:
        a, b = (sums.get(each) or _Sum({self._term(each): 1}) for each in (left, right))
        terms, sign = dict(a.terms), 1 if operator == "+" else -1
        for term, count in b.terms.items():
            terms[term] = terms.get(term, 0) + sign * count
        kept = {term: count for term, count in terms.items() if count}
        has_cancelled = a.has_cancelled or b.has_cancelled or len(kept) < len(terms)
        return _Sum(kept, has_cancelled) if len(kept) <= _MOST_TERMS else None

    def _term(self, node: Expression) -> _Term:
        roots = {x.root: None for x in node.bottom_up() if x.root}
        versions: list[tuple[Declaration, int]] = [(root, self._versions[root]) for root in roots]
        if _has_effects(node):  # It equals nothing else, and cannot be evaluated again.
            versions.append((self._shader.entry, -1 - next(self._unique)))
        text = self._shader.module.source.text[node.start : node.end]
        return _Term(text[1:-1] if node.is_bracketed else text, tuple(versions))

    def _sites(self, sums: dict[Expression, _Sum]) -> Iterator[Site]:
        done: set[Hashable] = set()
        for node, found in reversed(sums.items()):  # The outermost come first.
            can_spell = all(self._versions[x] == version for term in found.terms for x, version in term.versions)
            # `v - v` rounds nothing. It is only there to meet a NaN or an infinity.
            if found.has_cancelled and can_spell and node not in done and not _is_zero_if_finite(self._shader, node):
                if _has_effects(node):
                    continue
                done.update(node.bottom_up())
                terms = [f"{count} * {node.type}({' '.join(x.text.split())})" for x, count in found.terms.items()]
                yield Site([node], Change([Edit(node.start, node.end, f"{node.type}({' + '.join(terms)})")]))
