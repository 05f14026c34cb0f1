"""WGSL's operators and conversions: the types that they take, and their values.

Values are as in syntax.py, and may have leading axes, such as one for threads. Callers silence NumPy's warnings.
"""

from collections.abc import Callable

import numpy as np

from . import types
from .syntax import Value
from .types import BOOL, U32, Matrix, Mismatch, Scalar, Type, Vector

COMPARISONS: dict[str, Callable[..., Value]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
}
UNARY: dict[str, Callable[..., Value]] = {"-": np.negative, "!": np.logical_not, "~": np.invert}


def converted(value: Value, scalar: Scalar) -> Value:
    """A float is cut toward zero, and to the integer's range. An integer wraps around."""
    if isinstance(value, tuple):
        return tuple(converted(each, scalar) for each in value)
    if value.dtype.kind == "f" and scalar.is_integer:
        limits, real = np.iinfo(scalar.numpy), value.dtype.type
        highest = np.nextafter(real(limits.max + 1), real(0))
        value = np.clip(np.nan_to_num(value), real(limits.min), highest)
    return value.astype(scalar.numpy)


def zero(of: Type) -> Value:
    match of:
        case types.Struct():
            return tuple(map(zero, of.members.values()))
        case types.Array(item, count):
            return (zero(item),) * (count or 0)
        case Matrix(column, count):
            return np.zeros((count, column.count), column.item.numpy)
        case types.SubgroupMatrix(_, item, columns, rows):
            return np.zeros((rows, columns), item.numpy)
    return np.zeros(of.values, of.scalar.numpy) if of.scalar else None


def unary_type(operator: str, operand: Type) -> Type:
    if not isinstance(operand, Scalar | Vector) or (scalar := operand.scalar) is None:
        raise Mismatch
    if not {"-": scalar.numpy.kind in "if", "!": scalar is BOOL, "~": scalar.is_integer}[operator]:
        raise Mismatch
    return operand


def binary_types(operator: str, left: Type, right: Type) -> tuple[Type, Type, Type]:
    """The types that the two operands convert to, and the result's."""
    if not (isinstance(left, Scalar | Vector | Matrix) and isinstance(right, Scalar | Vector | Matrix)):
        raise Mismatch
    assert left.scalar and right.scalar
    if operator in ("<<", ">>"):
        if not (left.scalar.is_integer and types.converts(right, count := left.with_scalar(U32))):
            raise Mismatch
        return left, count, left
    scalar = types.common([left.scalar, right.scalar])
    a, b = left.with_scalar(scalar), right.with_scalar(scalar)
    if operator in ("&&", "||"):
        fits = a is b is BOOL
    elif operator in "&|^":
        fits = a == b and not scalar.is_float
    elif operator in COMPARISONS:
        if a != b or isinstance(a, Matrix):
            raise Mismatch
        return a, b, a.with_scalar(BOOL)
    elif isinstance(a, Matrix) or isinstance(b, Matrix):
        return a, b, _matrix_result(operator, a, b)
    else:
        fits = scalar is not BOOL and (a == b or scalar in (a, b))
    if not fits:
        raise Mismatch
    return a, b, b if a is scalar else a


def _matrix_result(operator: str, a: Type, b: Type) -> Type:
    match operator, a, b:
        case "+" | "-", _, _ if a == b:
            return a
        case "*", Scalar(), _:
            return b
        case "*", _, Scalar():
            return a
        case "*", Matrix(column, columns), Vector(_, lanes) if columns == lanes:
            return column
        case "*", Vector(scalar, lanes), Matrix(column, columns) if lanes == column.count:
            return Vector(scalar, columns)
        case "*", Matrix(column, inner), Matrix(other, columns) if inner == other.count:
            return Matrix(column, columns)
    raise Mismatch


def _safe_divisor(a: Value, b: Value) -> Value:
    """WGSL divides by one where an integer quotient would not exist."""
    overflows = (a == np.iinfo(a.dtype).min) & (b == -1) if a.dtype.kind == "i" else False
    return np.where((b == 0) | overflows, 1, b).astype(b.dtype)


def _divide(a: Value, b: Value) -> Value:
    if a.dtype.kind == "f":
        return a / b
    if a.dtype.kind == "u":
        return a // np.maximum(b, 1)
    return (a - np.fmod(a, b := _safe_divisor(a, b))) // b


def _remainder(a: Value, b: Value) -> Value:
    if a.dtype.kind == "u":
        return a - a // (b := np.maximum(b, 1)) * b  # NumPy divides by a constant much faster than it takes remainders
    return a - b * np.trunc(a / b) if a.dtype.kind == "f" else np.fmod(a, _safe_divisor(a, b))


def _shift_count(a: Value, b: Value) -> Value:
    return (b & (8 * a.itemsize - 1)).astype(a.dtype, copy=False)


_BINARY: dict[str, Callable[..., Value]] = {
    **COMPARISONS,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": _divide,
    "%": _remainder,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "&&": np.logical_and,
    "||": np.logical_or,
    "<<": lambda a, b: a << _shift_count(a, b),
    ">>": lambda a, b: a >> _shift_count(a, b),
}


def binary_function(operator: str, left: Type, right: Type) -> Callable[..., Value]:
    if operator == "*":
        match left, right:
            case Matrix(), Matrix():
                return lambda a, b: b @ a
            case Matrix(), Vector():
                return lambda a, b: (b[..., None, :] @ a)[..., 0, :]
            case Vector(), Matrix():
                return lambda a, b: (b @ a[..., None])[..., 0]
            case Matrix(), _:
                return lambda a, b: a * b[..., None]
            case _, Matrix():
                return lambda a, b: a[..., None] * b
    return _BINARY[operator]
