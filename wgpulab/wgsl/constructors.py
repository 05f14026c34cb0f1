"""Types as a shader spells them, and the values that it builds of them."""

import re
from collections.abc import Sequence

import numpy as np

from . import operators, subgroup_matrices, types
from .source import MAX_NESTING
from .syntax import Expression, Name, Value
from .types import UNKNOWN, Array, Matrix, Mismatch, Scalar, Struct, Type, Vector

_VECTORS = {f"vec{lanes}": lanes for lanes in (2, 3, 4)}
_MATRICES = {f"mat{columns}x{rows}": (columns, rows) for columns in (2, 3, 4) for rows in (2, 3, 4)}
_ROLES = {f"subgroup_matrix_{role}": role for role in ("left", "right", "result")}
GENERATORS = frozenset(["array", "atomic", "ptr", *_VECTORS, *_MATRICES, *_ROLES])
# Address spaces, access modes, a subgroup matrix's order in memory, and texel formats such as rgba8unorm.
ENUMERANT = re.compile(
    r"function|private|workgroup|uniform|storage|immediate|read|write|read_write|row_major|col_major"
    r"|(r|rg|rgb|rgba|bgra)\d+([ab]\d+)?([su]norm|[su]int|u?float)"
)
OPAQUE = re.compile(
    r"texture_(\dd|cube|depth|multisampled|storage|external)\w*|sampler(_comparison)?|binding_array|(texel_)?buffer"
)


def generated_type(name: str, template: Sequence[Expression]) -> Type:
    """`name<template>`, whose arguments are resolved already."""
    spelled = [each.type if isinstance(each, Name) and each.is_type else None for each in template]
    for each in template[1:2] if name == "ptr" else template[:1]:
        if each.type is UNKNOWN and not (isinstance(each, Name) and ENUMERANT.fullmatch(each.text)):
            return UNKNOWN  # It has been reported.
    match name, spelled, template:
        case "array", [Type() as item], _:
            return not_too_deep(Array(item, None))
        case "array", [Type() as item, None], [_, count]:
            return not_too_deep(Array(item, whole_number(count) or 0))
        case "ptr", [None, Type() as target, *_], [Name(text=space), _, *rest]:
            access = rest[0].text if rest and isinstance(rest[0], Name) else types.default_access(space)
            return not_too_deep(types.Pointer(space, target, access))
        case "atomic", [Scalar() as scalar], _:
            return types.Atomic(scalar)
        case _, [Scalar() as scalar, None, None], [_, columns, rows] if name in _ROLES:
            return types.SubgroupMatrix(_ROLES[name], scalar, whole_number(columns) or 0, whole_number(rows) or 0)
        case _ if name in _ROLES:
            raise Mismatch(f"`{name}` needs its type, columns and rows, as in {name}<f16, 8, 8>")
        case _, [Scalar() as scalar], _ if name != "ptr":
            return _shaped(name, scalar)
    raise Mismatch(
        f"`{name}` needs its type between < and >, as in {'ptr<function, f32>' if name == 'ptr' else name + '<u32>'}"
    )


def not_too_deep(built: Type) -> Type:
    if built.depth > MAX_NESTING:
        raise Mismatch(f"types are nested more than {MAX_NESTING} deep")
    return built


def _shaped(name: str, scalar: Scalar) -> Type:
    if name in _VECTORS:
        return Vector(scalar, _VECTORS[name])
    columns, rows = _MATRICES[name]
    return Matrix(Vector(scalar, rows), columns)


def whole_number(expression: Expression) -> int | None:
    """A size or an attribute's argument. None while an override that it depends on has no value."""
    if expression.type is not UNKNOWN and not (isinstance(expression.type, Scalar) and expression.type.is_integer):
        raise Mismatch(f"a whole number is needed here, and this is {expression.type}")
    if expression.value is not None and expression.value[0] < 0:
        raise Mismatch(f"this must not be negative, and is {expression.value[0]}")
    return None if expression.value is None else int(expression.value[0])


def inferred_type(name: str, given: Sequence[Type]) -> Type:
    """The type that `vec3(...)`, `mat2x2(...)` or `array(...)` builds."""
    if name == "array" and given:
        return not_too_deep(Array(types.common(given), len(given)))
    scalar = types.common([types.ABSTRACT_INT] if not given else [each.scalar or UNKNOWN for each in given])
    if not isinstance(scalar, Scalar) or name not in _VECTORS | _MATRICES:
        raise Mismatch
    return _shaped(name, types.common([scalar, types.ABSTRACT_FLOAT]) if name in _MATRICES else scalar)


def parameters(built: Type, given: Sequence[Type]) -> Sequence[Type]:
    """The types that a constructor's arguments convert to."""
    match built, given:
        case _, []:
            return []
        case Struct(), _:
            return list(built.members.values())
        case types.SubgroupMatrix(), [_]:
            return [subgroup_matrices.operand_type(built)]
        case Array(item, count), _ if count == len(given):
            return [item] * len(given)
        case Scalar() | Vector() | Matrix(), [only] if built.scalar and only.with_scalar(built.scalar) == built:
            return given  # a conversion
        case Vector(scalar, count), _ if all(isinstance(each, Scalar | Vector) for each in given):
            if sum(each.values for each in given) in (1, count):
                return [each.with_scalar(scalar) for each in given]
        case Matrix(column, count), _:
            return [column] * count if len(given) == count else [column.item] * built.values
    raise Mismatch


def value(built: Type, arguments: Sequence[Value], given: Sequence[Type]) -> Value:
    """Construct a value from its arguments, which are arrays as in operators.py."""
    if not arguments:
        return operators.zero(built)
    if not isinstance(built, Scalar | Vector | Matrix) or built.scalar is None:
        return tuple(arguments)
    if isinstance(given[0], Matrix):
        return operators.converted(arguments[0], built.scalar)
    leading = np.broadcast_shapes(*(each.shape[:-1] for each in arguments))
    lanes = np.concatenate([np.broadcast_to(each, (*leading, each.shape[-1])) for each in arguments], -1)
    lanes = np.broadcast_to(operators.converted(lanes, built.scalar), (*leading, built.values))
    return lanes.reshape(*leading, built.count, -1) if isinstance(built, Matrix) else lanes
