"""The rules on how a shader is written: brackets between operators, names, and the order of directives."""

import re
from collections.abc import Iterator

from .. import syntax
from ..module import Module
from ..operators import COMPARISONS

_RESERVED = frozenset(
    """NULL Self abstract active alignas alignof as asm asm_fragment async attribute auto await become cast catch class
    co_await co_return co_yield coherent column_major common compile compile_fragment concept const_cast consteval
    constexpr constinit crate debugger decltype delete demote demote_to_helper do dynamic_cast enum explicit export
    extends extern external fallthrough filter final finally friend from fxgroup get goto groupshared highp impl
    implements import inline instanceof interface layout lowp macro macro_rules match mediump meta mod module move mut
    mutable namespace new nil noexcept noinline nointerpolation non_coherent noncoherent noperspective null nullptr of
    operator package packoffset partition pass patch pixelfragment precise precision premerge priv protected pub public
    readonly ref regardless register reinterpret_cast require resource restrict self set shared sizeof smooth snorm
    static static_assert static_cast std subroutine super target template this thread_local throw trait try type typedef
    typeid typename typeof union unless unorm unsafe unsized use using varying virtual volatile wgsl where with
    writeonly yield""".split()  # noqa: SIM905
)
_ARITHMETIC = ("+", "-", "*", "/", "%")
_SHIFTS = ("<<", ">>")
# The operators that may stand without brackets in an operand of each.
_MAY_HOLD = {
    **dict.fromkeys(_ARITHMETIC, _ARITHMETIC),
    **dict.fromkeys(_SHIFTS, ()),
    **dict.fromkeys(COMPARISONS, (*_ARITHMETIC, *_SHIFTS)),
    **{each: (each,) for each in "&|^"},
    **{each: (each, *_ARITHMETIC, *_SHIFTS, *COMPARISONS) for each in ("&&", "||")},
}
_SEVERITIES = ("error", "warning", "info", "off")


def violations(module: Module) -> Iterator[tuple[int, str]]:
    for node in module.expressions:
        if isinstance(node, syntax.Binary):
            for inner in (x for x in node.operands if isinstance(x, syntax.Binary) and not x.is_bracketed):
                if inner.operator not in _MAY_HOLD[node.operator]:
                    meant = f"`({module.source.excerpt(inner.start, inner.end)})`"
                    yield inner.start, f"mixing `{inner.operator}` and `{node.operator}` needs brackets, as in {meant}"
        elif isinstance(node, syntax.Literal) and re.fullmatch(r"0\d+[iufh]?", node.text):
            yield node.start, f"`{node.text}` may not start with a zero"
    for statement in module.all_statements:
        for each in (statement, *statement.fields) if isinstance(statement, syntax.Declaration) else ():
            if each.name in _RESERVED or each.name.startswith("__"):
                yield each.start, f"`{each.name}` is reserved, so it cannot be a name"
    first = next((each.start for each in module.statements if not isinstance(each, syntax.Directive)), None)
    for late in module.statements:
        if isinstance(late, syntax.Directive) and first is not None and late.start > first:
            yield late.start, f"`{late.keyword}` must come before every declaration"
    severities: dict[tuple[int, int, str], str] = {}
    for offset, (start, end), words in diagnostic_filters(module):
        if len(words) != 2 or words[0] not in _SEVERITIES:
            yield offset, f"`diagnostic` takes one of {', '.join(_SEVERITIES)}, and then a rule"
        elif severities.setdefault((start, end, words[1]), words[0]) != words[0]:
            yield offset, f"`{words[1]}` is given two severities"


def diagnostic_filters(module: Module) -> Iterator[tuple[int, tuple[int, int], list[str]]]:
    """The offset of each filter, the span that it covers, and its severity and rule. Outer ones come first."""
    for node in module.all_statements:
        if isinstance(node, syntax.Directive) and node.keyword == "diagnostic":
            yield node.start, (0, len(module.source.text)), list(node.names)
        for each in node.attributes if isinstance(node, syntax.Function) else node.filters:
            if each.name == "diagnostic":
                yield each.start, (node.start, node.end), syntax.words(each.arguments)
