"""Changes to a shader's text. None moves a line, so errors keep their numbers."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.errors import InputError, brief
from . import syntax, types
from .module import Module
from .source import Edit
from .syntax import Declaration, Function

WRAPPER = "wgpulab_main"
_SUBGROUP_INPUTS = ("subgroup_size", "subgroup_invocation_id", "subgroup_id", "num_subgroups")


def with_overrides(module: Module, values: Mapping[str, Any]) -> str:
    """Make these values the overrides' defaults, each in the override's own type."""
    edits = []
    for name, value in values.items():
        override = module.declarations[name]
        if not isinstance(override.type, types.Scalar):
            raise next(module.problems(), module.source.error(override.start, f"`{name}` needs a scalar type"))
        text = f"override {name}: {override.type} = {_literal(name, value, override.type)}"
        edits.append(Edit(override.start, override.end, text))
    return module.source.edited(edits)


def _literal(name: str, value: Any, scalar: types.Scalar) -> str:
    given = np.asarray(value)
    if given.ndim or given.dtype.kind not in "biuf" or not np.isfinite(given):
        raise InputError(f"The override {name} must be one finite number or a bool.", "inputs")
    with np.errstate(all="ignore"):
        held = given.astype(scalar.numpy).item()
    if not (math.isfinite(held) if scalar.is_float else held == given.item()):
        raise InputError(f"The override {name} is {scalar}, which cannot hold {brief(value)}.", "inputs")
    return repr(held).lower()


def overrides_as_constants(module: Module) -> Iterator[Edit]:
    """Each at its default. One that has none is not used, or the kernel would have been refused."""
    for each in module.declarations.values():
        if each.kind == "override" and isinstance(each.type, types.Scalar):
            head = f"const {each.name}: {each.type} = "
            if each.initializer:
                yield Edit(each.start, each.initializer.start, head)
            else:
                yield Edit(each.start, each.end, f"{head}{each.type}(1)")


def without_extensions(module: Module, names: Collection[str]) -> Iterator[Edit]:
    for directive in module.directives:
        if len(kept := [name for name in directive.names if name not in names]) < len(directive.names):
            text = f"{directive.keyword} {', '.join(kept)};" if kept else ""
            yield Edit(directive.start, directive.end, text.ljust(directive.end - directive.start))


def for_browsers(module: Module) -> str:
    """Add the directive that browsers require for subgroups, and that wgpu rejects."""
    called = (call.callee for each in module.functions for call in each.calls)
    inputs = (name for each in module.functions for name in module.builtin_inputs(each))
    needs = any(name in _SUBGROUP_INPUTS for name in inputs) or any(
        name.declaration is None and name.text.startswith(("subgroup", "quad")) for name in called
    )
    has = any("subgroups" in directive.names for directive in module.directives)
    return f"enable subgroups; {module.source.text}" if needs and not has else module.source.text


def folded_constants(module: Module) -> Iterator[Edit]:
    """Literals for the constant expressions that call a built-in, since wgpu can evaluate only some of those."""
    for statement in (statement for each in module.declarations.values() for statement in each.walk()):
        for root in filter(None, _must_be_constant(statement)):
            calls = (node.callee for node in root.bottom_up() if isinstance(node, syntax.Call))
            if root.value is not None and not all(callee.is_type for callee in calls):
                with suppress(ValueError):
                    yield Edit(root.start, root.end, _constant(root.type, root.value))


def _must_be_constant(statement: syntax.Statement) -> Iterator[syntax.Expression | None]:
    if isinstance(statement, syntax.Switch):
        yield from (selector for selectors, _ in statement.clauses for selector in selectors)
    if isinstance(statement, Declaration):
        if statement.kind in ("const", "override") or statement.space == "private":
            yield statement.initializer
        for each in (statement, *statement.fields):
            yield from (argument for attribute in each.attributes for argument in attribute.arguments)
            named = each.annotation.bottom_up() if each.annotation else ()
            yield from (size for name in named if isinstance(name, syntax.Name) for size in name.template[1:])


def _constant(held: types.Type, value: syntax.Value) -> str:
    """Raises ValueError for one that WGSL cannot spell."""
    if isinstance(held, types.Array):
        parts = [_constant(held.item, each) for each in value]
    elif isinstance(held, types.Struct) and held.name.isidentifier():
        parts = list(map(_constant, held.members.values(), value))
    elif isinstance(held, types.Struct) or not np.isfinite(value).all():
        raise ValueError
    else:
        parts = [repr(lane).lower() for lane in value.ravel().tolist()]
    if held.is_abstract:  # it stays so
        return f"{'' if isinstance(held, types.Scalar) else str(held).partition('<')[0]}({', '.join(parts)})"
    return f"{held}({', '.join(parts)})"


def zeroed_variables(module: Module) -> Iterator[Edit]:
    """An initialiser for each `var` that lacks one. wgpu would carry its value over to a loop's next iteration."""
    for function in module.functions:
        for each in function.walk():
            if isinstance(each, Declaration) and each.kind == "var" and each.annotation and not each.initializer:
                # As it is spelled, since wgpu tells array<Alias, 4> from array<u32, 4>.
                spelled = " ".join(module.source.text[each.annotation.start : each.annotation.end].split())
                yield Edit(each.end, each.end, f" = {each.type if {*'/('} & {*spelled} else spelled}()")


def clearing_workgroup_memory(module: Module, entry: Function) -> list[str]:
    """Statements in which the threads zero it together, as browsers have them do. They go in a `wrapper`."""
    variables = [each for each in module.reached_from(entry) if each.space == "workgroup"]
    threads = math.prod(module.workgroup_size(entry))
    stores = [store for each in variables for store in _clearing(each.name, each.type, (), threads)]
    return [*stores, "workgroupBarrier();"] if stores else []


def _clearing(place: str, held: types.Type, counts: tuple[int, ...], threads: int) -> Iterator[str]:
    """A loop for each leaf of the type. `place` has {} for the index into each enclosing array."""
    if isinstance(held, types.Array):
        yield from _clearing(place + "[{}]", held.item, (*counts, held.count or 1), threads)
    elif isinstance(held, types.Struct):
        for name, member in held.members.items():
            yield from _clearing(f"{place}.{name}", member, counts, threads)
    else:
        indices = (f"wgpulab_at / {math.prod(counts[axis + 1 :])}u % {count}u" for axis, count in enumerate(counts))
        leaf = place.format(*indices)
        store = f"atomicStore(&{leaf}, {held.item}())" if isinstance(held, types.Atomic) else f"{leaf} = {held}()"
        head = f"var wgpulab_at = wgpulab_thread; wgpulab_at < {math.prod(counts)}u; wgpulab_at += {threads}u"
        yield f"for ({head}) {{ {store}; }}"


def wrapper(module: Module, entry: Function, before: Sequence[str], after: Sequence[str]) -> Iterator[Edit]:
    """A new entry point, WRAPPER, that calls the old one between statements. They see the index `wgpulab_thread`."""
    text = module.source.text
    inputs = {each: f"wgpulab_input{at}" for at, each in enumerate(entry.fields)}
    parameters = [
        f"{f'@builtin({each.builtin}) ' if each.builtin else ''}{name}: {each.type}" for each, name in inputs.items()
    ]
    if place := module.builtin_inputs(entry).get("local_invocation_index"):
        before = [f"let wgpulab_thread = {inputs[place[0]]}{f'.{place[1].name}' if place[1] else ''};", *before]
    else:
        parameters.append("@builtin(local_invocation_index) wgpulab_thread: u32")
    for attribute in (attribute for each in (entry, *entry.fields) for attribute in each.attributes):
        if attribute.name != "diagnostic":
            yield Edit(attribute.start, attribute.end, "")
    head = f"@compute @workgroup_size{module.workgroup_size(entry)} fn {WRAPPER}({', '.join(parameters)})"
    body = "\n".join([*before, f"{entry.name}({', '.join(inputs.values())});", *after])
    yield Edit(len(text), len(text), f"\n{head} {{\n{body}\n}}\n")
