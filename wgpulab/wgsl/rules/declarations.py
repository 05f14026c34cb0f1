"""The rules on types and declarations: what each address space may hold, and what must be constant."""

from collections.abc import Iterator

from .. import syntax, types
from ..builtins import BUILTINS
from ..module import Module
from ..syntax import Declaration, Expression, Function, Name, Phase
from ..types import U32, Array, Pointer, Struct, Type, Vector

_SPACES = ("function", "private", "workgroup", "uniform", "storage", "immediate")
_COMPUTE_INPUTS: dict[str | None, Type] = {
    **dict.fromkeys(("local_invocation_id", "global_invocation_id", "workgroup_id", "num_workgroups"), Vector(U32, 3)),
    **dict.fromkeys(("local_invocation_index", "global_invocation_index", "workgroup_index"), U32),
    **dict.fromkeys(("subgroup_size", "subgroup_invocation_id", "subgroup_id", "num_subgroups"), U32),
}
_ATTRIBUTES = {
    "fn": ("compute", "vertex", "fragment", "workgroup_size", "subgroup_size", "must_use", "diagnostic"),
    "var": ("group", "binding"),
    "override": ("id",),
    "field": ("builtin", "location", "interpolate", "invariant", "blend_src", "align", "size"),
}


def parts(held: Type) -> Iterator[Type]:
    """The type, and each different one inside it."""
    pending, seen = [held], set()
    while pending:
        if (each := pending.pop()) not in seen:
            seen.add(each)
            yield each
            pending += (
                each.members.values() if isinstance(each, Struct) else [each.item] if isinstance(each, Array) else []
            )


def _is_unsized(held: Type) -> bool:
    return any(isinstance(each, Array) and each.count is None for each in parts(held))


def is_constructible(held: Type) -> bool:
    """Whether a value can have this type, and not only memory."""
    has_no_value = held is types.NOTHING or any(isinstance(each, types.Atomic | Pointer) for each in parts(held))
    return not (has_no_value or _is_unsized(held))


def violations(module: Module) -> Iterator[tuple[int, str]]:
    declared = [each for each in module.all_statements if isinstance(each, Declaration)]
    for node in declared:
        is_global = module.declarations.get(node.name) is node
        reasons = [*_of_kind(module, node, is_global), *_of_fields(node)]
        yield from ((node.start, reason) for reason in reasons)
        for each in (node, *node.fields):
            yield from _of_attributes(each)
    ids = [(x, a.arguments[0].value) for x in declared if (a := x.attribute("id")) and a.arguments]
    for at, (node, number) in enumerate(ids):
        if number is not None and any(other == number for _, other in ids[:at]):
            yield node.start, f"two overrides have @id({number[0]})"
    names = [x.callee if isinstance(x, syntax.Call) else x for x in module.expressions]
    for name in (each for each in names if isinstance(each, Name) and each.template):
        if name.declaration or name.text in types.PREDECLARED or name.text in BUILTINS:
            yield name.start, f"`{name.text}` takes nothing between < and >. If it is compared, add brackets"
    spelled = [each for each in names if isinstance(each, Name) and each.is_type]
    may_vary = {each.annotation for each in declared if each.space == "workgroup" or each.kind == "alias"}
    may_vary |= {x.template[1] for x in spelled if isinstance(x.type, Pointer) and x.template[1:]}  # type: ignore[misc]
    for name in spelled:
        yield from ((name.start, reason) for reason in _of_type(name))
        if name not in may_vary and _is_sized_by_override(name):
            yield name.start, "only the outermost array of a var<workgroup> may have an override as its size"


def _is_sized_by_override(name: Name) -> bool:
    while name.declaration and name.declaration.annotation:
        name = name.declaration.annotation
    return isinstance(name.type, Array) and any(each.phase is Phase.OVERRIDE for each in name.template[1:])


def _of_type(name: Name) -> Iterator[str]:
    match name.type, name.template:
        case Array(item, count), [_, *size]:
            if size and (size[0].phase is Phase.RUNTIME or (size[0].phase is Phase.CONST and not count)):
                yield "an array's size must be a constant above zero"
            if _is_unsized(item) or isinstance(item, Pointer):
                yield f"an array cannot hold {item}"
        case types.Matrix(column), _ if not column.item.is_float:
            yield "a matrix holds floats"
        case types.Atomic(item), [_] if item in (types.BOOL, types.F16):
            yield "an atomic holds an i32 or a u32"
        case Pointer(space, target, access), [_, _, *given]:
            # A view of an untyped buffer may have no fixed size, wherever that buffer is.
            is_view = space in ("workgroup", "uniform") and _is_unsized(target)
            yield from () if is_view else _of_contents(space, target, access)
            if space not in _SPACES:
                yield f"`{space}` is no address space"
            elif given and (space != "storage" or access == "write"):
                yield "only a pointer to storage names its access, which is read or read_write"


def _of_kind(module: Module, node: Declaration, is_global: bool) -> Iterator[str]:
    phase = node.initializer.phase if node.initializer else Phase.CONST
    if node.kind in ("var", "override") and not (node.annotation or node.initializer):
        yield f"`{node.name}` needs a type or a value"
    if node.kind == "const" and phase is not Phase.CONST:
        known = "is only known when it runs" if phase is Phase.RUNTIME else "depends on an override"
        yield f"`{node.name}` is a const, but its value {known}. Make it {'an `override`' if is_global else 'a `let`'}"
    elif is_global and phase is Phase.RUNTIME:
        yield f"`{node.name}` is outside any function, so its value must be constant"
    if node.kind == "override" and not isinstance(node.type, types.Scalar) and node.type is not types.UNKNOWN:
        yield f"an override is a scalar, and `{node.name}` is {node.type}"
    elif node.kind == "let" and not (is_constructible(node.type) or isinstance(node.type, Pointer)):
        yield f"a `let` cannot hold {node.type}"
    elif node.kind == "var" and node.type is not types.UNKNOWN:
        yield from _of_variable(node, is_global)
    elif isinstance(node, Function):
        yield from _of_function(module, node)


def _of_variable(node: Declaration, is_global: bool) -> Iterator[str]:
    name, space = node.name, node.space
    is_bound = space in ("storage", "uniform") or (space == "handle" and isinstance(node.type, types.Opaque))
    if not is_bound and (space not in _SPACES or is_global == (space == "function")):
        yield f"`{name}` needs an address space such as private" if is_global else f"a function has no var<{space}>"
    if is_bound != bool(node.attribute("group")) or is_bound != bool(node.attribute("binding")):
        yield f"`{name}` needs both @group and @binding" if is_bound else f"a var<{space}> has no @group or @binding"
    if node.names_access and (space != "storage" or node.access not in ("read", "read_write")):
        yield "only a var<storage> names its access, which is read or read_write"
    if node.initializer and space not in ("function", "private"):
        yield f"a var<{space}> cannot have a starting value"
    yield from _of_contents(space, node.type, node.access)


def _of_contents(space: str, held: Type, access: str) -> Iterator[str]:
    """What an address space may hold, whether in a variable or behind a pointer."""
    inside = list(parts(held))
    if space in ("storage", "uniform", "immediate") and any(each.scalar is types.BOOL for each in inside):
        yield f"a var<{space}> is filled by the host, so it cannot hold a bool. Use a u32"
    if space == "storage":
        if access == "read" and any(isinstance(each, types.Atomic) for each in inside):
            yield "a buffer of atomics must be var<storage, read_write>"
    elif _is_unsized(held) or not (space == "workgroup" or is_constructible(held)):
        yield f"a var<{space}> cannot hold {held}"
    if space == "immediate" and any(isinstance(each, Array) for each in inside):
        yield "a var<immediate> cannot hold an array"


def _of_function(module: Module, node: Function) -> Iterator[str]:
    if node.annotation and not is_constructible(node.type):
        yield f"a function cannot return {node.type}"
    if node.attribute("must_use") and not node.annotation:
        yield f"`{node.name}` is @must_use, but returns nothing"
    if not node.attribute("compute"):
        return
    if node.annotation:
        yield "a @compute function returns nothing"
    sizes = size.arguments if (size := node.attribute("workgroup_size")) else []
    if not 1 <= len(sizes) <= 3 or not all(map(_may_be_size, sizes)):
        yield f"`{node.name}` needs a @workgroup_size of one to three positive whole numbers"
    elif len({each.type for each in sizes if not each.type.is_abstract}) > 1:
        yield "@workgroup_size cannot mix i32 and u32"
    inputs = [each for parameter in node.fields for each in module.members_of(parameter) or [parameter]]
    for at, each in enumerate(inputs):
        if (wanted := _COMPUTE_INPUTS.get(each.builtin)) is None:
            yield f"`{each.name}` must be one of a compute shader's @builtin inputs"
        elif each.type != wanted:
            yield f"@builtin({each.builtin}) is {wanted}, not {each.type}"
        elif any(other.builtin == each.builtin for other in inputs[:at]):
            yield f"`{node.name}` takes @builtin({each.builtin}) twice"


def _may_be_size(size: Expression) -> bool:
    is_whole = isinstance(size.type, types.Scalar) and size.type.is_integer
    return is_whole and (size.phase is Phase.OVERRIDE or (size.value is not None and size.value[0] > 0))


def _of_fields(node: Declaration) -> Iterator[str]:
    for at, each in enumerate(node.fields):
        if any(other.name == each.name for other in node.fields[:at]):
            yield f"`{each.name}` is declared twice in `{node.name}`"
        if node.kind == "fn":
            if not (is_constructible(each.type) or isinstance(each.type, Pointer)):
                yield f"a parameter cannot be {each.type}. Pass a pointer to it"
        elif _is_unsized(each.type) and (at + 1 < len(node.fields) or not isinstance(each.type, Array)):
            yield f"`{each.name}` has no fixed size, so it must be an array and its struct's last member"
        elif isinstance(each.type, Pointer):
            yield "a struct cannot hold a pointer"


def _of_attributes(node: Declaration) -> Iterator[tuple[int, str]]:
    for at, each in enumerate(node.attributes):
        if each.name not in _ATTRIBUTES.get(node.kind, ()):
            yield each.start, f"@{each.name} cannot stand on `{node.name}`"
        elif each.name != "diagnostic" and any(other.name == each.name for other in node.attributes[:at]):
            yield each.start, f"`{node.name}` has @{each.name} twice"
        elif each.name in ("group", "binding", "id", "align", "size"):
            given = each.arguments[0] if len(each.arguments) == 1 else None
            if not given or given.phase is not Phase.CONST or given.type not in (types.ABSTRACT_INT, types.I32, U32):
                yield each.start, f"@{each.name} takes one constant whole number"
            elif (number := int(given.value[0])) < (least := node.type.size if each.name == "size" else 0):
                yield each.start, f"this @{each.name} must be {least} at least"
            elif each.name == "align" and (number.bit_count() != 1 or number < node.type.alignment):
                yield each.start, f"this @align must be a power of two, and {node.type.alignment} at least"
