"""Prints what an entry point reaches in the plain part of WGSL, which wgpu compiles as the spec means it.

The text comes from the typed tree, and not from edits to the source. So every name is unique, no alias, `const` or
override is left, each constant expression is a literal, and the only pointers lead to whole local variables.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .. import types
from ..module import Module
from ..rules.declarations import parts
from ..rules.extensions import enabled, has_uniform_layout
from ..scopes import number_of
from ..syntax import Declaration, Function
from . import entry_point
from .entry_point import NAME as ENTRY_POINT
from .spelling import Spelling, name_of
from .statements import Printer

__all__ = ["ENTRY_POINT", "Lowered", "lower"]


class Lowered(NamedTuple):
    text: str
    offsets: Sequence[int]  # for each line, the place in the source that it came from
    in_storage: frozenset[tuple[int | None, int | None]]  # the group and binding of each uniform that moved there


def lower(module: Module, entry: Function, last: Sequence[str] = ()) -> Lowered:
    """The module must have no problems. Each thread ends with the statements `last`."""
    spelling, reached = Spelling(module), module.reached_from(entry)
    printer = Printer(spelling)
    lines = [(0, "enable f16;")] if "f16" in enabled(module) else []
    lines += [(each.start, _struct(spelling, each)) for each in reached if each.kind == "struct"]
    lines += [(each.start, _variable(printer, each)) for each in reached if each.kind == "var"]
    called = printer.function_for(entry, ())
    lines += printer.functions()
    lines += [(entry.start, each) for each in entry_point.lines(module, entry, spelling, called, last)]
    lines += [(entry.start, each) for each in spelling.helpers.values()]
    moved = frozenset((number_of(x, "group"), number_of(x, "binding")) for x in reached if _moves_to_storage(x))
    return Lowered("".join(f"{text}\n" for _, text in lines), [offset for offset, _ in lines], moved)


def _numbered(node: Declaration, *attributes: str) -> str:
    return "".join(f"@{name}({number}) " for name in attributes if (number := number_of(node, name)) is not None)


def _struct(spelling: Spelling, node: Declaration) -> str:
    members = (f"{_numbered(each, 'align', 'size')}{each.name}: {spelling.type(each.type)}" for each in node.fields)
    return f"struct {name_of(node)} {{ {', '.join(members)} }}"


def _moves_to_storage(node: Declaration) -> bool:
    """wgpu refuses a uniform that is laid out like storage, and mishandles one that holds a matrix of two rows."""
    has_two_rows = any(isinstance(each, types.Matrix) and each.item.count == 2 for each in parts(node.type))
    return node.space == "uniform" and (has_two_rows or not has_uniform_layout(node.type))


def _variable(printer: Printer, node: Declaration) -> str:
    space = f"storage, {node.access}" if node.space == "storage" or _moves_to_storage(node) else node.space
    value = ""
    if node.space == "private":
        value = f" = {printer.value(node.initializer) if node.initializer else printer.spelling.zero(node.type)}"
    return (
        f"{_numbered(node, 'group', 'binding')}var<{space}> {name_of(node)}: {printer.spelling.type(node.type)}{value};"
    )
