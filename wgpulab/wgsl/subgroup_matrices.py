"""The types of chromium_experimental_subgroup_matrix's built-ins, which reach a GPU's tensor cores.

Chrome has had two spellings of a load and a store, and both are in use. The older one gives the order in memory as a
bool among the arguments, and the newer one as `row_major` or `col_major` between < and >.
"""

from collections.abc import Sequence
from typing import NamedTuple

from . import types
from .syntax import Call, Expression, Name
from .types import BOOL, I32, NOTHING, U32, Array, Mismatch, Pointer, Scalar, SubgroupMatrix, Type

BUILTINS = tuple(
    f"subgroupMatrix{name}"
    for name in ("Load", "Store", "Multiply", "MultiplyAccumulate", "ScalarAdd", "ScalarSubtract", "ScalarMultiply")
)


class Transfer(NamedTuple):
    """The arguments of a load or a store, in either spelling. `offset` and `stride` count the array's items."""

    pointer: Expression
    offset: Expression
    value: Expression | None  # what a store writes
    stride: Expression
    is_column_major: bool


def transfer(call: Call) -> Transfer:
    pointer, offset, *between, stride = call.arguments
    value = between.pop(0) if call.callee.text == "subgroupMatrixStore" else None
    is_column_major = bool(between[0].value[0]) if between else _order(call) == "col_major"
    return Transfer(pointer, offset, value, stride, is_column_major)


def operand_type(matrix: SubgroupMatrix) -> Scalar:
    """The scalar that fills or scales a matrix. A shader cannot hold an 8-bit one, so it gives a whole word."""
    return {types.I8: I32, types.U8: U32}.get(matrix.item, matrix.item)


def is_inside(held: Type) -> bool:
    if isinstance(held, types.Struct):
        return any(map(is_inside, held.members.values()))
    return is_inside(held.item) if isinstance(held, Array) else isinstance(held, SubgroupMatrix)


def signature(call: Call) -> tuple[Sequence[Type], Type]:
    """The types that the arguments convert to, and the result's."""
    given = [each.type for each in call.arguments]
    named = [each.type for each in call.callee.template if isinstance(each, Name) and each.is_type]
    match call.callee.text.removeprefix("subgroupMatrix"), named, given:
        case "Load", [SubgroupMatrix() as matrix], [Pointer(target=Array()), _, *_, _]:
            return _transferring(call, []), matrix
        case "Store", [], [Pointer(target=Array(), access="read_write"), _, SubgroupMatrix() as matrix, *_, _]:
            return _transferring(call, [matrix]), NOTHING
        case "Multiply", [Scalar() as scalar], [left, right]:
            return given, _product(left, right, scalar)
        case "MultiplyAccumulate", [], [left, right, SubgroupMatrix() as sums]:
            return [left, right, _product(left, right, sums.item)], sums
        case "ScalarAdd" | "ScalarSubtract" | "ScalarMultiply", [], [SubgroupMatrix() as matrix, _]:
            return [matrix, operand_type(matrix)], matrix
    raise Mismatch


def _order(call: Call) -> str | None:
    words = (each.text for each in call.callee.template if isinstance(each, Name))
    return next((each for each in words if each in ("row_major", "col_major")), None)


def _transferring(call: Call, stored: Sequence[Type]) -> Sequence[Type]:
    pointer, offset, *between, stride = call.arguments
    flag = [] if _order(call) else [BOOL]
    if flag and not (between and between[-1].value is not None):
        raise Mismatch("it needs `row_major` or `col_major` between < and >")
    return [pointer.type, I32 if offset.type is I32 else U32, *stored, *flag, I32 if stride.type is I32 else U32]


def _product(left: Type, right: Type, scalar: Scalar) -> SubgroupMatrix:
    match left, right:
        case SubgroupMatrix("left", _, inner, rows), SubgroupMatrix("right", _, columns, other) if inner == other:
            return SubgroupMatrix("result", scalar, columns, rows)
    raise Mismatch
