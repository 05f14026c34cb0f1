"""Rewrites the calls that pass pointers which wgpu cannot: into buffers or workgroup memory, or to an array's item.

Each such call gets its own copy of the function, which takes the indices and builds the pointer itself.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from . import syntax, types
from .module import Module, read
from .source import Edit
from .syntax import Declaration, Expression, Function

_PASSABLE = ("function", "private")


@dataclass(frozen=True)
class _Path:
    steps: str  # from the root, as `[{}].member`
    indices: tuple[Expression, ...]
    kept: tuple[tuple[Declaration, Expression], ...]  # the indices that a `let` evaluated earlier


def _path_of(pointer: Expression) -> _Path:
    steps, indices, kept = "", list[Expression](), list[tuple[Declaration, Expression]]()
    node, holder = pointer, None
    while True:
        if isinstance(node, syntax.Index):
            steps, indices = "[{}]" + steps, [node.index, *indices]
            kept += [(holder, node.index)] if holder else []
        elif isinstance(node, syntax.Member):
            steps = f".{node.name}{steps}"
        elif isinstance(node, syntax.Name):
            holder = node.declaration
            if not (holder and holder.kind == "let" and holder.initializer):
                return _Path(steps, tuple(indices), tuple(kept))
            node = holder.initializer
            continue
        node = node.operands[0]


def _is_unpassable(argument: Expression) -> bool:
    if not isinstance(argument.type, types.Pointer) or argument.root is None:
        return False
    return argument.type.space not in _PASSABLE or bool(_path_of(argument).indices)


def _takes_unpassable(function: Function) -> bool:
    return any(isinstance(each.type, types.Pointer) and each.type.space not in _PASSABLE for each in function.fields)


def _specialised(module: Module, call: syntax.Call, callee: Function, name: str) -> Iterator[Edit]:
    def spelled(node: syntax.Node) -> str:
        return module.source.text[node.start : node.end]

    passed: list[tuple[str, str]] = []  # each argument's text and type

    def passing(text: str, kind: object) -> str:
        passed.append((text, str(kind)))
        return f"wgpulab_argument{len(passed)}"

    values = []
    for argument, parameter in zip(call.arguments, callee.fields, strict=True):
        if not _is_unpassable(argument):
            values.append(passing(spelled(argument), spelled(parameter.annotation or parameter)))
            continue
        path, root = _path_of(argument), argument.root
        assert root and isinstance(argument.type, types.Pointer)
        base = root.name
        if root.space == "function":
            base = f"(*{passing(f'&{base}', f'ptr<function, {root.type}>')})"
        elif root.kind == "field":
            base = f"(*{passing(base, root.type)})"
        names = {index: f"{name}_index{index.start}" for _, index in path.kept}
        for holder, index in path.kept:
            yield Edit(holder.start, holder.start, f"let {names[index]} = {' '.join(spelled(index).split())}; ")
            yield Edit(index.start, index.end, names[index])
        indices = [passing(names.get(each) or spelled(each), each.type) for each in path.indices]
        values.append(f"&{base}{path.steps.format(*indices)}")
    yield Edit(call.start, call.end, f"{name}({', '.join(text for text, _ in passed)})")
    parameters = ", ".join(f"wgpulab_argument{at}: {kind}" for at, (_, kind) in enumerate(passed, 1))
    # In two steps, since a parameter may have the name of a variable that a later one points into.
    lets = [f"let wgpulab_value{at} = {value};" for at, value in enumerate(values)]
    lets += [f"let {each.name} = wgpulab_value{at};" for at, each in enumerate(callee.fields)]
    result, end = f"-> {spelled(callee.annotation)}" if callee.annotation else "", len(module.source.text)
    yield Edit(end, end, f"\nfn {name}({parameters}) {result} {{ {' '.join(lets)} {spelled(callee.body)[1:]}\n")


def _next_call(module: Module) -> tuple[syntax.Call, Function] | None:
    for call in (call for each in module.functions if not _takes_unpassable(each) for call in each.calls):
        if isinstance(callee := call.callee.declaration, Function) and any(map(_is_unpassable, call.arguments)):
            return call, callee
    return None


def with_passable_pointers(module: Module) -> Module:
    if next(module.problems(), None):
        return module  # the driver will say what is wrong
    for number in itertools.count():
        if (found := _next_call(module)) is None:
            break
        module = Module(module.source.edited(_specialised(module, *found, f"wgpulab_copy{number}")))
    unused = [Edit(each.start, each.end, "") for each in module.functions if _takes_unpassable(each)]
    return read(module.source.edited(unused)) if unused else module
