"""What a shader uses beyond core WGSL: extensions that must be enabled, language extensions, and wgpu's own dialect."""

import re
from collections.abc import Iterator

from ...core.shapes import round_up
from .. import subgroup_matrices, syntax, types
from ..module import Module
from ..syntax import Declaration, Expression

MATRICES = "chromium_experimental_subgroup_matrix"
# Each extension that `enable` takes, and the feature that a device must have for it.
FEATURES = {
    "f16": "shader-f16",
    "subgroups": "subgroups",
    "subgroup_size_control": "subgroup-size-control",
    "clip_distances": "clip-distances",
    "dual_source_blending": "dual-source-blending",
    "primitive_index": "primitive-index",
    MATRICES: "chromium-experimental-subgroup-matrix",
}
_INT64, _FLOAT64, _FLOAT_ATOMICS = "shader-int64", "shader-f64", "shader-float32-atomic"
# What only wgpu has, by the feature that it needs there.
DIALECT = {
    _INT64: "64-bit integers",
    _FLOAT64: "f64",
    _FLOAT_ATOMICS: "atomic floats",
    "subgroup-barrier": "`subgroupBarrier`",
}
_OF_SCALARS = {types.F16: "f16", types.I64: _INT64, types.U64: _INT64, types.F64: _FLOAT64}
_OF_INPUTS = {
    **dict.fromkeys(("subgroup_size", "subgroup_invocation_id"), ("subgroups",)),
    **dict.fromkeys(("subgroup_id", "num_subgroups"), ("subgroups", "subgroup_id")),
    **dict.fromkeys(("global_invocation_index", "workgroup_index"), ("linear_indexing",)),
}
_OF_CALLS = {
    "subgroupBarrier": "subgroup-barrier",
    "subgroupMatrix.*": MATRICES,
    "(subgroup|quad).*": "subgroups",
    "dot4[IU]8Packed|(un)?pack4x[IU]8(Clamp)?": "packed_4x8_integer_dot_product",
}


def used(module: Module) -> dict[str, int]:
    """Each extension or part of the dialect that the text uses, and the offset of its first use."""
    return dict(sorted(_uses(module), key=lambda use: -use[1]))


def enabled(module: Module) -> set[str]:
    names = {name for each in module.directives if each.keyword == "enable" for name in each.names}
    names |= {"subgroup_size_control"} if "chromium_experimental_subgroup_size_control" in names else set()
    return names | {"subgroups"} if names & {MATRICES, "subgroup_size_control"} else names


def violations(module: Module) -> Iterator[tuple[int, str]]:
    for name, offset in used(module).items():
        if name in DIALECT:
            yield offset, f"only wgpu has {DIALECT[name]}"
        elif name in FEATURES and name not in enabled(module):
            yield offset, f"this needs `enable {name};` at the top of the shader"
    for each in module.directives:
        for name in each.names if each.keyword == "enable" else ():
            if name not in FEATURES and not name.startswith("chromium_"):
                yield each.start, f"WGSL has no extension `{name}` to enable"
    for call in module.calls:
        if call.callee.text == "subgroupBallot" and not (call.arguments or call.callee.declaration):
            yield call.start, "`subgroupBallot` needs its predicate, such as `true`"


def _uses(module: Module) -> Iterator[tuple[str, int]]:
    for node in module.expressions:
        if (scalar := node.type.scalar) in _OF_SCALARS:
            yield _OF_SCALARS[scalar], node.start
        if isinstance(node.type, types.Atomic) and node.type.item.is_float:
            yield _FLOAT_ATOMICS, node.start
        elif isinstance(node, syntax.Index | syntax.Member) and isinstance(node.base.type, types.Pointer):
            yield "pointer_composite_access", node.start
        elif isinstance(node, syntax.Name | syntax.Call) and subgroup_matrices.is_inside(node.type):
            yield MATRICES, node.start
    for call in module.calls:
        if isinstance(call.callee.declaration, syntax.Function):
            if any(map(is_restricted_pointer, call.arguments)):
                yield "unrestricted_pointer_parameters", call.start
        elif not call.callee.is_type:
            names = (name for pattern, name in _OF_CALLS.items() if re.fullmatch(pattern, call.callee.text))
            yield from [(name, call.start) for name in names][:1]
    for statement in module.all_statements:
        if isinstance(statement, Declaration):
            yield from ((name, each.start) for each in (statement, *statement.fields) for name in _declared(each))
        elif isinstance(statement, syntax.Assignment) and is_through_swizzle(statement.target):
            yield "swizzle_assignment", statement.start


def _declared(node: Declaration) -> Iterator[str]:
    yield from _OF_INPUTS.get(node.builtin or "", ())
    if node.attribute("subgroup_size"):
        yield "subgroup_size_control"
    if node.space == "immediate":
        yield "immediate_address_space"
    if node.space == "uniform" and not has_uniform_layout(node.type):
        yield "uniform_buffer_standard_layout"
    if node.kind == "field" and isinstance(node.type, types.Pointer) and node.type.space not in ("function", "private"):
        yield "unrestricted_pointer_parameters"


def has_uniform_layout(held: types.Type) -> bool:
    """Whether its arrays' items, and the arrays and structs inside it, each take whole rows of 16 bytes."""
    if isinstance(held, types.Array):
        return held.item.stride % 16 == 0 and has_uniform_layout(held.item)
    if not isinstance(held, types.Struct):
        return True
    free_from = 0
    for name, member in held.members.items():
        offset, is_nested = held.offsets[name], isinstance(member, types.Array | types.Struct)
        if offset < free_from or (is_nested and offset % 16) or not has_uniform_layout(member):
            return False
        free_from = offset + round_up(member.size, 16) if is_nested else 0
    return True


def is_restricted_pointer(node: Expression) -> bool:
    """Whether core WGSL could not pass it to a function: it leads into shared memory, or to a part of a variable."""
    return isinstance(node.type, types.Pointer) and (node.type.space not in ("function", "private") or is_part(node))


def is_part(node: Expression) -> bool:
    """Whether a pointer or a reference stands for less than all of its root."""
    if node.root is None:
        return False
    whole, part = (x.target if isinstance(x, types.Pointer) else x for x in (node.root.type, node.type))
    return whole != part


def is_through_swizzle(target: Expression) -> bool:
    while isinstance(target, syntax.Index | syntax.Member):
        if isinstance(target, syntax.Member) and len(target.positions) > 1:
            return True
        target = target.base
    return False
