"""The spec's behavior analysis: the ways in which each statement can end, and the jumps that have nowhere to go."""

import graphlib
from collections.abc import Iterator, Sequence
from functools import lru_cache

from . import syntax, types
from .syntax import Function, Statement

NEXT, BREAK, CONTINUE, RETURN = "next", "break", "continue", "return"
_ONLY_NEXT = frozenset([NEXT])


@lru_cache(maxsize=4096)
def behavior(node: Statement | None) -> frozenset[str]:
    match node:
        case syntax.Return():
            return frozenset([RETURN])
        case syntax.Jump(keyword="break" | "continue" as keyword):
            return frozenset([keyword])
        case syntax.Block():
            found = _ONLY_NEXT
            for each in node.statements:
                found = found - {NEXT} | behavior(each) if NEXT in found else found
            return found
        case syntax.If():
            return frozenset[str]().union(*map(behavior, node.children))
        case syntax.Switch():
            found = frozenset[str]().union(*map(behavior, node.children))
            return found - {BREAK} | {NEXT} if BREAK in found else found
        case syntax.Loop():
            found = behavior(node.body)
            can_end = BREAK in found or node.condition or (node.break_if and found & {NEXT, CONTINUE})
            return found & {RETURN} | (_ONLY_NEXT if can_end else frozenset())
    return _ONLY_NEXT


def callees_first(functions: Sequence[Function]) -> list[Function]:
    """Raises a CycleError for recursion."""
    callees = {each: [used for used in each.uses if isinstance(used, Function)] for each in functions}
    return list(graphlib.TopologicalSorter(callees).static_order())


def problems(functions: Sequence[Function]) -> Iterator[tuple[int, str]]:
    try:
        callees_first(functions)
    except graphlib.CycleError as cycle:
        first = cycle.args[1][0]
        yield first.start, f"`{first.name}` calls itself, and WGSL has no recursion"
    for function in functions:
        yield from _stray_jumps(function)
        if function.annotation and NEXT in behavior(function.body):
            yield function.end - 1, f"`{function.name}` can reach its end without a `return`"


def _stray_jumps(function: Function) -> Iterator[tuple[int, str]]:
    pending: list[tuple[Statement, set[str]]] = [(function.body, {RETURN})]  # each with the jumps that it may make
    while pending:
        node, allowed = pending.pop()
        match node:
            case syntax.Return() if RETURN not in allowed:
                yield node.start, "`return` cannot stand in a `continuing` block"
            case syntax.Return(value=None) if function.type not in (types.NOTHING, types.UNKNOWN):
                yield node.start, f"`{function.name}` must return a value"
            case syntax.Jump(keyword="break" | "continue" as keyword) if keyword not in allowed:
                yield node.start, f"`{keyword}` must be in the body of a loop{' or a switch' * (keyword == BREAK)}"
            case syntax.Loop():
                pending.append((node.body, allowed | {BREAK, CONTINUE}))
                pending += [(node.continuing, set())] if node.continuing else []
            case _:
                inner = allowed | {BREAK} if isinstance(node, syntax.Switch) else allowed
                pending += [(each, inner) for each in node.children if each]
