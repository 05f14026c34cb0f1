"""A shader, parsed and resolved, and what the host must know of it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..core.errors import CompileError, InputError, ProgramError, UnsupportedError, unknown
from . import constants, constructors, control_flow, parser, syntax, types
from .scopes import ModuleResolver, number_of
from .source import Source
from .syntax import Declaration, Function


@dataclass(frozen=True)
class Resource:
    """A variable that the host fills. An immediate one has no group or binding, and takes 0 for both."""

    name: str
    group: int
    binding: int
    space: str  # storage, uniform or immediate
    is_writable: bool
    type: types.Type


class Module:
    """Raises a CompileError for bad syntax. Other faults are only listed, since a driver may know more than we do."""

    def __init__(self, text: str) -> None:
        self.source = Source(text)
        self.statements = parser.parse(self.source)
        resolver = ModuleResolver(self.source)
        with np.errstate(all="ignore"):
            resolver.resolve_module(self.statements)
        self.declarations = resolver.scopes[0]
        self.undeclared = sorted(resolver.undeclared, key=lambda name: name.start)
        self.undeclared_members = frozenset(resolver.undeclared_members)
        self.expressions, self._type_problems = resolver.expressions, resolver.problems

    @cached_property
    def reasons(self) -> list[tuple[int, str]]:
        """The offset and the reason of each problem."""
        undefined = constants.undefined(self.source, self.expressions)
        flow = control_flow.problems(self.functions)
        return sorted([*self._type_problems, *self._entry_point_problems(), *flow, *undefined])

    def _entry_point_problems(self) -> Iterator[tuple[int, str]]:
        for function in self.functions:
            if [each.name for each in function.attributes] == ["workgroup_size"]:
                yield function.start, f"`{function.name}` has a @workgroup_size, so it needs @compute too"
            # Variables may share a binding, unless one entry point uses both.
            holders: dict[tuple[int | None, int | None], str] = {}
            for each in self.reached_from(function) if function.attribute("compute") else ():
                with suppress(types.Mismatch):
                    group, binding = place = number_of(each, "group"), number_of(each, "binding")
                    if None not in place and (first := holders.setdefault(place, each.name)) != each.name:
                        yield each.start, f"`{first}` and `{each.name}` both have @group({group}) @binding({binding})"

    def problems(self, entry: Function | None = None) -> Iterator[CompileError]:
        """The faults that keep it from running: all of them, or those in what one entry point reaches."""
        spans = [(each.start, each.end) for each in self.reached_from(entry)] if entry and self.reasons else None
        for offset, reason in self.reasons:
            if spans is None or any(start <= offset < end for start, end in spans):
                yield self.source.error(offset, reason)

    @cached_property
    def functions(self) -> list[Function]:
        return [each for each in self.declarations.values() if isinstance(each, Function)]

    @cached_property
    def calls(self) -> list[syntax.Call]:
        return [each for each in self.expressions if isinstance(each, syntax.Call)]

    @cached_property
    def all_statements(self) -> list[syntax.Statement]:
        return [each for outer in self.statements for each in outer.walk()]

    @cached_property
    def directives(self) -> list[syntax.Directive]:
        """The `enable` and `requires` directives."""
        return [each for each in self.statements if isinstance(each, syntax.Directive) and each.keyword != "diagnostic"]

    def entry_point(self, name: str | None = None) -> Function:
        """The @compute function of this name; or else the only one, or `main`."""
        entries = {each.name: each for each in self.functions if each.attribute("compute")}
        if name is not None and name not in entries:
            raise unknown("entry point", name, entries, "entry_point")
        if not entries:
            raise ProgramError("The shader has no function to run. Write `@compute @workgroup_size(64) fn main() {}`.")
        if len(entries) > 1 and (name or "main") not in entries:
            raise ProgramError(
                f"The shader has {len(entries)} @compute functions. Name one main, or pass entry_point=."
            )
        return entries.get(name or "main") or next(iter(entries.values()))

    def reached_from(self, entry: Function) -> list[Declaration]:
        """The declarations that it uses, however indirectly, and itself. In the order of the source."""
        reached, pending = set[Declaration](), set[Declaration]([entry])
        while pending:
            reached |= pending
            pending = {used for each in pending for used in each.uses} - reached
        return [each for each in self.declarations.values() if each in reached]

    def resources(self, entry: Function) -> list[Resource]:
        """List the resources by group and binding. An entry point among several has only those that it uses."""
        has_others = any(each.attribute(stage) for each in self.functions if each is not entry for stage in _STAGES)
        variables = self.reached_from(entry) if has_others else self.declarations.values()
        found = [self._resource(each) for each in variables if each.space in _HOST_SPACES]
        return sorted(found, key=lambda each: (each.group, each.binding))

    def _resource(self, variable: Declaration) -> Resource:
        name, start = variable.name, variable.start
        if isinstance(variable.type, types.Opaque) and variable.type is not types.UNKNOWN:
            raise UnsupportedError(
                f"{name} is a {variable.type}. wgpulab binds buffers only, and no texture or sampler."
            )
        if variable.type is types.UNKNOWN or variable.space == "handle":
            raise next(self.problems(), self.source.error(start, f"`{name}` needs a type and an address space"))
        try:
            place = (0, 0) if variable.space == "immediate" else [number_of(variable, x) for x in ("group", "binding")]
        except types.Mismatch as mismatch:
            raise self.source.error(start, str(mismatch)) from None
        if place[0] is None or place[1] is None:
            raise next(self.problems(), self.source.error(start, f"`{name}` needs both @group and @binding"))
        return Resource(name, place[0], place[1], variable.space, variable.access != "read", variable.type)

    def require_overrides(self, entry: Function) -> None:
        for each in self.reached_from(entry):
            if each.kind == "override" and each.initializer is None:
                raise InputError(f"The kernel needs a value for the override {each.name!r}.", "inputs")

    def workgroup_size(self, entry: Function) -> tuple[int, int, int]:
        self.require_overrides(entry)
        attribute = entry.attribute("workgroup_size")
        try:
            sizes = [constructors.whole_number(each) or 0 for each in (attribute.arguments if attribute else ())]
        except types.Mismatch:
            sizes = []
        if not 1 <= len(sizes) <= 3 or 0 in sizes:
            reason = f"`{entry.name}` needs a @workgroup_size of one to three positive whole numbers"
            raise next(self.problems(), self.source.error(entry.start, reason))
        x, y, z = (*sizes, 1, 1)[:3]
        return x, y, z

    def subgroup_size(self, entry: Function) -> int | None:
        """The size that its @subgroup_size asks for, if it has one."""
        try:
            return number_of(entry, "subgroup_size")
        except types.Mismatch as mismatch:
            raise self.source.error(entry.start, f"@subgroup_size: {mismatch}") from None

    def members_of(self, node: Declaration) -> Sequence[Declaration]:
        """The declarations of its members, if its type is a struct."""
        return next((x.fields for x in self.declarations.values() if x.kind == "struct" and x.type is node.type), ())

    def builtin_inputs(self, entry: Function) -> dict[str, tuple[Declaration, Declaration | None]]:
        """Map each @builtin that the entry point takes to its parameter, and to its member if that is a struct."""
        places = [(each, member) for each in entry.fields for member in [*self.members_of(each)] or (None,)]
        return {name: (each, member) for each, member in places if (name := (member or each).builtin)}

    @cached_property
    def measured(self) -> frozenset[str]:
        """The variables whose arrayLength is taken, by whatever pointers."""
        passed: dict[Declaration | None, list[Declaration | None]] = {}
        for call in self.calls:
            if isinstance(callee := call.callee.declaration, Function):
                for parameter, argument in zip(callee.fields, call.arguments, strict=False):
                    passed.setdefault(parameter, []).append(argument.root)
        pending = [each.root for call in self.calls if call.callee.text == "arrayLength" for each in call.arguments]
        names = set()
        while pending:
            pending += passed.pop(root := pending.pop(), ())
            names |= {root.name} if root and root.space == "storage" else set()
        return frozenset(names)


_STAGES = ("compute", "vertex", "fragment")
_HOST_SPACES = ("storage", "uniform", "immediate", "handle")


@lru_cache(maxsize=128)
def read(text: str) -> Module:
    """The module is shared, so it must not be changed."""
    return Module(text)
