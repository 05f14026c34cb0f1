"""Python values as the bytes of a WGSL type, and whether an array's bytes already are."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import DType
from ..core.errors import InputError, ProgramError, brief
from ..core.shapes import Shape, round_up
from . import types
from .types import Array, Matrix, Struct, Type, Vector

_MOST_UNIFORM_BYTES = 2**24
_CODES = {"u32": "I", "i32": "i", "f32": "f", "f16": "e", "f64": "d", "u64": "Q", "i64": "q"}


def pack(declared: Type, value: Any, name: str) -> bytes:
    """A uniform's bytes, from numbers, lists and dicts. A matrix is a list of its columns."""
    if declared.size > _MOST_UNIFORM_BYTES:
        raise ProgramError(f"Uniform {name!r} is declared with {declared.size:,} bytes, more than any adapter binds.")
    packed = bytearray(round_up(declared.size, 16))
    _pack_into(packed, 0, declared, value, name)
    return bytes(packed)


def _pack_into(packed: bytearray, offset: int, declared: Type, value: Any, name: str) -> None:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(declared, Struct):
        if not isinstance(value, Mapping) or value.keys() != declared.members.keys():
            raise ProgramError(f"Uniform {name!r} needs the fields {', '.join(declared.members)}; got {brief(value)}.")
        for member, held in declared.members.items():
            _pack_into(packed, offset + declared.offsets[member], held, value[member], member)
    elif isinstance(declared, Array | Matrix | Vector):
        for index, item in enumerate(_items(declared, value, name)):
            _pack_into(packed, offset + index * declared.item.stride, declared.item, item, name)
    else:
        try:
            struct.pack_into(f"<{_CODES[str(declared.scalar)]}", packed, offset, value)
        except (struct.error, OverflowError, KeyError):
            raise ProgramError(f"Uniform {name!r} is declared {declared}, which cannot hold {brief(value)}.") from None


def _items(declared: Array | Matrix | Vector, value: Any, name: str) -> Sequence[Any]:
    items, item = list(value) if isinstance(value, list | tuple) else None, declared.item
    if items is not None and isinstance(item, Vector) and not any(np.ndim(each) for each in items):
        # A shorter flat list fills an array of vec4, which is how a shape reaches a shader.
        if isinstance(declared, Array) and item.count == 4:
            items += [0] * (declared.values - len(items))
        if len(items) == declared.values:
            return [items[start : start + item.count] for start in range(0, len(items), item.count)]
    elif items is not None and len(items) == declared.count:
        return items
    what = f"columns of {item.values}" if isinstance(declared, Matrix) else "items"
    raise ProgramError(
        f"Uniform {name!r} is declared {declared}, which holds {declared.count} {what}; got {brief(value)}."
    )


def zero(declared: Type) -> Any:
    """The value that `pack` makes all zeros of."""
    if isinstance(declared, Struct):
        return {name: zero(member) for name, member in declared.members.items()}
    return [zero(declared.item)] * (declared.count or 0) if isinstance(declared, Array | Matrix | Vector) else 0


def element_dtype(declared: Type) -> DType | None:
    """The dtype of the one scalar type inside, if there is just one."""
    return dtypes.of_numpy(declared.scalar.numpy) if declared.scalar else None


def check_array(declared: Type, dtype: DType, shape: Shape, name: str) -> None:
    """Refuse an array whose bytes, as they are, would not be read as its values."""
    scalar, nbytes = declared.scalar, dtype.nbytes(int(np.prod(shape)))
    if scalar and scalar.is_float and dtype != element_dtype(declared):
        raise InputError(f"{name} is declared as {scalar}, but its array is {dtype}.", "dtype")
    is_split = dtype.bits == 64 and scalar is types.I32 and not holds_pairs(declared)
    if is_split or (scalar in (types.I64, types.U64) and dtype.bits != 64):
        raise InputError(f"{name} is declared as {scalar}, but its array is {dtype}.", "dtype")
    if nbytes < (least := _least_bytes(declared)):
        raise InputError(f"{name} is declared with {least:,} bytes, but its array has {nbytes:,}.", "shape")
    if scalar and dtype.size == scalar.size and nbytes:
        _check_axes(declared, shape, name)


def check_not_split(declared: Type, dtype: DType, shape: Shape, name: str) -> None:
    """Refuse int64 values that would be read as pairs of words, since NumPy's integers have 64 bits unasked."""
    is_meant = declared.scalar is types.U32 and holds_pairs(declared) and shape[-1:] != (2,)
    if dtype == dtypes.INT64 and declared.scalar not in (types.I64, types.U64) and declared.size and not is_meant:
        raise InputError(
            f"{name} is declared as {declared.scalar or declared}, but its array is int64. Convert it with "
            ".astype(np.int32), or use .view(np.uint32) if the shader reads each value as two words.",
            "dtype",
        )


def holds_pairs(declared: Type) -> bool:
    """Whether each item could be one 64-bit value, as two words."""
    return _innermost(declared) in (Vector(types.I32, 2), Vector(types.U32, 2))


def _innermost(declared: Type) -> Type:
    while isinstance(declared, Array) or (isinstance(declared, Struct) and len(declared.members) == 1):
        declared = declared.item if isinstance(declared, Array) else next(iter(declared.members.values()))
    return declared


def _least_bytes(declared: Type) -> int:
    """Count the bytes up to the end of the last value. A run-time array may be empty."""
    if isinstance(declared, Struct):
        last = list(declared.members)[-1]
        return declared.offsets[last] + _least_bytes(declared.members[last])
    return 0 if isinstance(declared, Array) and declared.count is None else declared.size


def _check_axes(declared: Type, shape: Shape, name: str) -> None:
    item, size = _innermost(declared), int(np.prod(shape))
    assert item.scalar
    places = item.stride // item.scalar.size
    is_padded = item.values < places and (item is not declared or isinstance(item, Matrix))
    # Without an axis that shows the padding, only a count that fits no other reading will do.
    shows_padding = shape[-1:] == (places,) or (shape[-1:] == (4,) and isinstance(item, Matrix))
    is_unclear = is_padded and not shows_padding and (size % item.values == 0 or size % places != 0)
    if isinstance(item, Matrix):
        wanted = (item.count, places // item.count)
        if is_unclear or shape[-2:] == (item.item.count, item.count) != wanted:
            padding = ", each padded to 4" if is_padded else ""
            raise InputError(
                f"{name} holds {item}, which is {item.count} columns of {item.item.count} values{padding}. "
                f"Its array's last axes must be {wanted}, and it has shape {shape}.",
                "shape",
            )
    elif is_unclear:
        raise InputError(
            f"{name} is an array of {item}, whose {item.values} values take {places} places with their padding. "
            f"Pad its last axis to {places}.",
            "shape",
        )
