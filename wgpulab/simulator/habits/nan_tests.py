"""Finds the comparisons by which a function tells a NaN from every number. Fast math takes it for a number."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...wgsl import syntax, types
from ...wgsl.operators import COMPARISONS
from ...wgsl.source import Edit
from ...wgsl.syntax import Binary, Expression
from .sites import Change, Shader, Site, has_effects, is_float

_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_ALWAYS_ZERO = "always zero"


class _Test(NamedTuple):
    """A comparison, as `value operator bound`. Where both sides vary, the value is their difference."""

    node: Binary
    operator: str
    bound: float


def nan_tests(shader: Shader) -> Iterator[Site]:
    numbers = _value_numbers(shader)
    groups = defaultdict[tuple[Hashable, ...], list[_Test]](list)  # by the value that they test
    for node in shader.expressions:
        if isinstance(node, Binary) and node.operator in COMPARISONS and is_float(node.left):
            (left, right), operator = node.operands, node.operator
            if left.value is not None or (right.value is None and numbers[left] > numbers[right]):
                left, right, operator = right, left, _MIRRORED.get(operator, operator)
            key: tuple[Hashable, ...] = (numbers[left],) if right.value is not None else (numbers[left], numbers[right])
            if _are_same(shader, numbers, left, right) or _is_zero(numbers, left):
                key = (_ALWAYS_ZERO, node)
            groups[key].append(_Test(node, operator, 0.0 if right.value is None else float(right.value[0])))
    for key, tests in groups.items():
        if (number := _stand_in(tests, key[0] == _ALWAYS_ZERO)) is not None:
            yield Site([each.node for each in tests], _taken_for(number if len(key) == 1 else 0.0, tests))


def _value_numbers(shader: Shader) -> dict[Expression, int]:
    """Number the expressions, so that two which are plainly one value have one number, however they are spelled."""
    numbers: dict[Expression, int] = {}
    known: dict[Hashable, int] = {}

    def number(node: Expression) -> int:
        key = node.value.tobytes() if isinstance(node.value, np.ndarray) else node
        return numbers.setdefault(node, known.setdefault(key, len(known)))

    for node in shader.expressions:
        declared = node.declaration if isinstance(node, syntax.Name) else None
        if declared and declared.kind == "let" and declared.initializer:
            numbers[node] = number(declared.initializer)
        else:
            word = node.callee.text if isinstance(node, syntax.Call) else getattr(node, "operator", "")
            operands = tuple(map(number, node.operands))
            key = declared or (type(node).__name__, word, getattr(node, "name", ""), operands)
            is_unique = isinstance(node, syntax.Call) and has_effects(node)
            numbers[node] = known.setdefault(node if is_unique else key, len(known))
    return numbers


def _are_same(shader: Shader, numbers: dict[Expression, int], a: Expression, b: Expression) -> bool:
    """They are one value, or two parameters to which some call gives one value."""
    parameters = [each.declaration for each in (a, b) if isinstance(each, syntax.Name)]
    for call in shader.module.calls if len(parameters) == 2 else ():
        given = dict(
            zip(call.callee.declaration.fields if call.callee.declaration else (), call.arguments, strict=False)
        )
        passed = [numbers.get(given[each]) for each in parameters if each in given]
        if len(passed) == 2 and passed[0] is not None and passed[0] == passed[1]:
            return True
    return numbers[a] == numbers[b]


def _is_zero(numbers: dict[Expression, int], node: Expression) -> bool:
    """It is `v - v` or `v * 0`, which is zero unless `v` is a NaN or infinite."""
    if isinstance(node, Binary) and node.operator == "*":
        return any(each.value is not None and not each.value.any() for each in node.operands)
    return isinstance(node, Binary) and node.operator == "-" and numbers[node.left] == numbers[node.right]


def _stand_in(tests: Sequence[_Test], is_zero: bool) -> float | None:
    """The number whose answers are most like a NaN's, unless one has just the same. A compiler folds later tests."""

    def differences(number: float) -> list[bool]:
        return [COMPARISONS[x.operator](number, x.bound) != (x.operator == "!=") for x in tests]

    # A bound near the end of the range only asks whether the value is finite.
    largest = 2.0**14 if tests[0].node.left.type.scalar is types.F16 else 1e29
    bounds = sorted({-largest / 2, 0.0, largest / 2, *(x.bound for x in tests if abs(x.bound) < largest / 2)})
    numbers = [0.0] if is_zero else [*bounds, *((a + b) / 2 for a, b in itertools.pairwise(bounds))]
    best = min(numbers, key=lambda number: (sum(differences(number)), differences(number), abs(number)))
    return best if any(differences(best)) else None


def _taken_for(number: float, tests: Sequence[_Test]) -> Change:
    """Have the tests see this number in a NaN's place. Every other value goes through unchanged."""
    edits, helpers = [], []
    for side in (x for each in tests for x in each.node.operands if x.value is None):
        held, wide, words = side.type, side.type.with_scalar(types.F32), side.type.with_scalar(types.U32)
        name = f"wgpulab_number_{held.scalar}_{held.values}"
        is_nan = f"(bitcast<{words}>({wide}(a)) & {words}(0x7fffffffu)) > {words}(0x7f800000u)"
        helpers.append(f"fn {name}(a: {held}, b: {held}) -> {held} {{ return select(a, b, {is_nan}); }}")
        edits += [Edit(side.start, side.start, f"{name}("), Edit(side.end, side.end, f", {held}({number!r}))")]
    return Change(edits, helpers)
