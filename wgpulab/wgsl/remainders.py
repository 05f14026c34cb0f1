"""Signed `%` as a division. wgpu leaves a negative operand to Vulkan, where NVIDIA makes `-1 % 8` come out as 7."""

import bisect
from collections.abc import Iterator

from . import syntax, types
from .module import Module
from .source import Edit
from .tokens import tokenize

_FUNCTION = "\nfn {name}(a: {held}, b: {held}) -> {held} {{ return select(a - a / b * b, {held}(), b == {held}()); }}\n"


def signed_remainders(module: Module) -> Iterator[Edit]:
    """A call in the place of each one that is not a constant expression."""
    end = len(module.source.text)
    found = [node for function in module.functions for each in function.walk() for node in _remainders(each)]
    tokens = tokenize(module.source) if found else []
    signs = [token.start for token in tokens if token.text in ("%", "%=")]
    for node in found:
        held = _result(node)
        call = f"{_name(held)}({held}("
        if isinstance(node, syntax.Binary):
            sign = signs[bisect.bisect_left(signs, node.left.end)]
            first, last = node.left.start, node.right.end  # inside any brackets of its own
            yield from (Edit(first, first, call), Edit(sign, sign + 1, f"), {held}("), Edit(last, last, "))"))
        else:
            sign = signs[bisect.bisect_left(signs, node.target.end)]
            target = " ".join(each.text for each in tokens if node.target.start <= each.start < node.target.end)
            yield Edit(sign, sign + 2, f"= {call}{target}), {held}(")
            yield Edit(node.end, node.end, "))")
    for name, held in sorted({_name(held): held for held in map(_result, found)}.items()):
        yield Edit(end, end, _FUNCTION.format(name=name, held=held))


def _name(held: types.Type) -> str:
    return f"wgpulab_remainder_{held.scalar}_{held.count if isinstance(held, types.Vector) else 1}"


def _result(node: syntax.Binary | syntax.Assignment) -> types.Type:
    return node.type if isinstance(node, syntax.Binary) else node.target.type


def _remainders(statement: syntax.Statement) -> Iterator[syntax.Binary | syntax.Assignment]:
    """The outer before the inner, as their calls must open."""
    found: list[syntax.Binary | syntax.Assignment] = [
        node
        for root in filter(None, statement.expressions)
        for node in reversed(root.bottom_up())
        if isinstance(node, syntax.Binary) and node.operator == "%" and node.value is None
    ]
    if isinstance(statement, syntax.Assignment) and statement.operator == "%" and _can_repeat(statement.target):
        found.append(statement)
    return (node for node in found if _result(node).scalar in (types.I32, types.I64))


def _can_repeat(target: syntax.Expression) -> bool:
    """Whether a copy of its text means the same: it calls no function, and needs no rewrite of its own."""
    return not any(
        (isinstance(node, syntax.Call) and not node.callee.is_type)
        or (isinstance(node, syntax.Binary) and node.operator == "%" and node.type.scalar is not types.U32)
        for node in target.bottom_up()
    )
