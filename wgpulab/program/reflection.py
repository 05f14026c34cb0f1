"""What a user's WGSL declares: its bindings and its entry point."""

import ast
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from ..errors import ProgramError, unknown
from . import linker, wgsl_types
from .job import SlotKind
from .wgsl_types import Type

_ATTRIBUTES = r"((?:@\w+\s*(?:\((?:[^()]|\([^()]*\))*\))?\s*)*)"
_VARIABLE = re.compile(_ATTRIBUTES + r"\bvar\s*<\s*(storage|uniform)\b([^>]*)>\s*(\w+)\s*:([^;@]+);")
_FUNCTION = re.compile(_ATTRIBUTES + r"\bfn\s+(\w+)\s*\(((?:[^()]|\([^()]*\))*)\)")
_MEMBER = re.compile(_ATTRIBUTES + r"(\w+)\s*:(.+?)(?=,\s*(?:@|\w+\s*:|$)|$)", re.DOTALL)

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.LShift: lambda value, shift: value << min(shift, 64),
}


def blank(text: str) -> str:
    """Spaces in place of the text, so that every line and column after it stays where it was."""
    return re.sub(r"[^\n]", " ", text)


def blank_comments(source: str) -> str:
    pieces, depth, kept = [], 0, 0
    position = 0
    while match := re.compile(r"/\*|\*/" if depth else r"/\*|//.*").search(source, position):
        position = match.end()
        if not depth:
            pieces.append(source[kept : match.start()])
            kept = match.start()
        depth += {"/*": 1, "*/": -1}.get(match[0], 0)
        if not depth:
            pieces.append(blank(source[kept:position]))
            kept = position
    return "".join(pieces) + source[kept:]


def keep_entry_point(source: str, name: str | None) -> str:
    """Of several entry points, keep one, and blank the functions and variables that it does not reach."""
    code = blank_comments(source)
    entries = [match[2] for match in _FUNCTION.finditer(code) if re.search(r"@compute\b", match[1])]
    if name is not None and name not in entries:
        raise unknown("entry point", name, entries, "entry_point")
    if len(entries) < 2 or (name or "main") not in entries:
        return source
    spans, start, depth = {}, 0, 0
    for mark in re.finditer(r"[{};]", code):
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        if depth == 0:
            if declared := re.search(r"\b(?:fn|var\s*<[^>]*>)\s*(\w+)", code[start : mark.end()]):
                spans[declared[1]] = slice(start, mark.end())
            start = mark.end()
    reached = linker.reached_from(name or "main", {each: code[span] for each, span in spans.items()})
    for span in (span for each, span in spans.items() if each not in reached):
        source = source[: span.start] + blank(source[span]) + source[span.stop :]
    return source


@dataclass(frozen=True)
class Variable:
    name: str
    group: int
    binding: int
    kind: SlotKind
    type: Type


@dataclass(frozen=True)
class Function:
    name: str
    attributes: str
    parameters: str
    start: int
    end: int  # of the parameter list


class Module(wgsl_types.Scope):
    def __init__(self, source: str) -> None:
        self.source = source
        self.code = blank_comments(source)

    @cached_property
    def variables(self) -> list[Variable]:
        """The buffers, in the order of their groups and bindings."""
        found = []
        for attributes, space, access, name, type_text in _VARIABLE.findall(self.code):
            group, binding = (self._attribute(attributes, key) for key in ("group", "binding"))
            if group is None or binding is None:
                raise ProgramError(f"{name} needs both @group and @binding.")
            kind: SlotKind = (
                "uniform" if space == "uniform" else "storage" if "write" in access else "read-only-storage"
            )
            found.append(Variable(name, group, binding, kind, wgsl_types.parse(type_text, self)))
        return sorted(found, key=lambda variable: (variable.group, variable.binding))

    @cached_property
    def entry_point(self) -> Function:
        entries = [
            Function(match[2], match[1], match[3], match.start(), match.end())
            for match in _FUNCTION.finditer(self.code)
            if re.search(r"@compute\b", match[1])
        ]
        if len(entries) != 1:
            raise ProgramError(
                f"The shader has {len(entries)} @compute functions. Name one main, or pass entry_point=."
            )
        return entries[0]

    @property
    def workgroup_size(self) -> int:
        match = re.search(r"@workgroup_size\s*\(([^)]*)\)", self.entry_point.attributes)
        return math.prod(self.integer(size) for size in match[1].split(",") if size.strip()) if match else 1

    def measures(self, name: str) -> bool:
        """Whether the shader asks for this buffer's length."""
        return bool(re.search(rf"\barrayLength\s*\(\s*&\s*\(?\s*{re.escape(name)}\b", self.code))

    def _attribute(self, attributes: str, name: str) -> int | None:
        match = re.search(rf"@{name}\s*\(([^)]*)\)", attributes)
        return self.integer(match[1].rstrip(", ")) if match else None

    def integer(self, text: str) -> int:
        """A constant expression of numbers, constants and + - * / <<."""
        try:
            return self._evaluate(
                ast.parse(re.sub(r"\b(0x[0-9a-fA-F]+|\d+)[ui]\b", r"\1", text).strip(), mode="eval").body
            )
        except (SyntaxError, ValueError, ArithmeticError):
            raise ProgramError(f"Cannot work out the constant {text.strip()!r}. Write it as a number.") from None

    def _evaluate(self, node: ast.expr) -> int:
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            return node.value
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            value: int = _OPERATORS[type(node.op)](self._evaluate(node.left), self._evaluate(node.right))
            return value
        name = node.id if isinstance(node, ast.Name) else ""
        if name and (match := re.search(rf"\b(?:const|override)\s+{name}\s*(?::[^=;]+)?=([^;]+);", self.code)):
            return self._without(match).integer(match[1])
        raise ValueError

    def type(self, name: str) -> Type:
        if match := re.search(rf"\balias\s+{re.escape(name)}\s*=([^;]+);", self.code):
            return wgsl_types.parse(match[1], self._without(match))
        if not (match := re.search(rf"\bstruct\s+{re.escape(name)}\s*\{{([^}}]*)\}}", self.code)):
            return super().type(name)
        rest = self._without(match)
        return wgsl_types.struct_of(
            [
                (member, wgsl_types.parse(text, rest), self._attribute(extra, "align"), self._attribute(extra, "size"))
                for extra, member, text in _MEMBER.findall(match[1].strip())
            ]
        )

    def _without(self, declaration: re.Match[str]) -> "Module":
        """The scope for a declaration's own text, so that one that names itself is an error and not a loop."""
        return Module(self.code[: declaration.start()] + self.code[declaration.end() :])
