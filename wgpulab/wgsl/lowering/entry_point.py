"""The new entry point, which clears workgroup memory and works out the built-in inputs before it calls the old one."""

import math
from collections.abc import Iterator, Sequence

from .. import types
from ..module import Module
from ..syntax import Declaration, Function
from .spelling import Spelling, name_of

NAME = "wgpulab_main"


def lines(module: Module, entry: Function, spelling: Spelling, called: str, last: Sequence[str]) -> list[str]:
    x, y, z = shape = module.workgroup_size(entry)
    threads, inputs = x * y * z, module.builtin_inputs(entry)
    group = "workgroup_id.x + num_workgroups.x * (workgroup_id.y + num_workgroups.y * workgroup_id.z)"
    derived = {"workgroup_index": group}
    if threads != x and inputs.keys() & {"subgroup_invocation_id", "subgroup_id"}:  # wgpu has these only in a row
        shape, index = (threads, 1, 1), "local_invocation_index"
        derived["local_invocation_id"] = f"vec3({index} % {x}u, {index} / {x}u % {y}u, {index} / {x * y}u)"
        derived["global_invocation_id"] = f"workgroup_id * vec3u({x}, {y}, {z}) + local_invocation_id"
    rows = f"global_invocation_id.y + num_workgroups.y * {y}u * global_invocation_id.z"
    derived["global_invocation_index"] = f"global_invocation_id.x + num_workgroups.x * {x}u * ({rows})"
    vectors = ("workgroup_id", "num_workgroups", "global_invocation_id", "local_invocation_id")
    taken = [name for name in dict.fromkeys([*vectors, "local_invocation_index", *inputs]) if name not in derived]
    parameters = ", ".join(f"@builtin({name}) {name}: {'vec3u' if name in vectors else 'u32'}" for name in taken)

    def argument(parameter: Declaration) -> str:
        members = ", ".join(map(argument, module.members_of(parameter)))
        return f"{spelling.type(parameter.type)}({members})" if members else str(parameter.builtin)

    shared = [each for each in module.reached_from(entry) if each.space == "workgroup"]
    clearing = [store for each in shared for store in _clearing(name_of(each), each.type, (), threads)]
    return [
        f"@compute @workgroup_size{shape} fn {NAME}({parameters}) {{",
        *(f"let {name} = {value};" for name, value in derived.items()),
        *([*clearing, "workgroupBarrier();"] if clearing else []),
        f"{called}({', '.join(map(argument, entry.fields))});",
        *last,
        "}",
    ]


def _clearing(place: str, held: types.Type, counts: tuple[int, ...], threads: int) -> Iterator[str]:
    """A loop for each leaf of the type, which the threads share. `place` has {} for the index into each array."""
    if isinstance(held, types.Array):
        yield from _clearing(place + "[{}]", held.item, (*counts, held.count or 1), threads)
    elif isinstance(held, types.Struct):
        for name, member in held.members.items():
            yield from _clearing(f"{place}.{name}", member, counts, threads)
    else:
        leaf = place.format(*(f"at / {math.prod(counts[axis + 1 :])}u % {count}u" for axis, count in enumerate(counts)))
        store = f"atomicStore(&{leaf}, {held.item}())" if isinstance(held, types.Atomic) else f"{leaf} = {held}()"
        yield f"for (var at = local_invocation_index; at < {math.prod(counts)}u; at += {threads}u) {{ {store}; }}"
