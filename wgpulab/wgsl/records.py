"""Storage buffers that hold structs, as NumPy's structured arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.dtypes import Array as NumpyArray
from ..core.errors import InputError, brief
from .types import Array, Matrix, Struct, Type, Vector


def is_record(value: Any) -> bool:
    """A dict, a list of dicts or a structured array, as opposed to plain numbers."""
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(each, Mapping) for each in value)
    return isinstance(value, Mapping) or (isinstance(value, np.ndarray | np.void) and value.dtype.names is not None)


def holds_structs(declared: Type) -> bool:
    return holds_structs(declared.item) if isinstance(declared, Array) else isinstance(declared, Struct)


def has_runtime_array(declared: Type) -> bool:
    if isinstance(declared, Struct):
        return has_runtime_array(list(declared.members.values())[-1])
    return isinstance(declared, Array) and declared.count is None


def size_for(declared: Type, count: int) -> int:
    """Its bytes, if its run-time array has this many items."""
    if isinstance(declared, Struct):
        last = list(declared.members)[-1]
        return max(declared.size, declared.offsets[last] + size_for(declared.members[last], count))
    return count * declared.item.stride if isinstance(declared, Array) and declared.count is None else declared.size


def pack(declared: Type, value: Any, name: str) -> NumpyArray:
    """The buffer's bytes. Fields go by name, so an array's own offsets and padding do not matter."""
    if not holds_structs(declared):
        raise InputError(f"{name} is declared {declared}, which has no fields; got {brief(value)}.", "inputs")
    count = _count(declared, value)
    raw = np.zeros(size_for(declared, count), np.uint8)
    _fill(_view(declared, raw, count), declared, value, name)
    return raw


def unpack(declared: Type, raw: NumpyArray) -> NumpyArray:
    """A structured array over these bytes. A vec3 in an array or a matrix shows its padding as a fourth value."""
    tail: Type = declared
    start = 0
    while isinstance(tail, Struct):
        last = list(tail.members)[-1]
        start += tail.offsets[last]
        tail = tail.members[last]
    return _view(declared, raw, (raw.nbytes - start) // tail.item.stride if isinstance(tail, Array) else 0)


def _view(declared: Type, raw: NumpyArray, count: int) -> NumpyArray:
    return np.ndarray((), _dtype(declared, count), raw)


def _dtype(declared: Type, count: int) -> np.dtype[Any]:
    if isinstance(declared, Struct):
        formats = [_dtype(each, count) for each in declared.members.values()]
        layout = {"names": list(declared.members), "formats": formats, "offsets": list(declared.offsets.values())}
        return np.dtype(layout | {"itemsize": size_for(declared, count)})  # type: ignore[call-overload,no-any-return]
    if isinstance(declared, Array | Matrix | Vector):
        item = declared.item
        padded = Vector(item.item, 4) if isinstance(item, Vector) and item.count == 3 else item
        inner = _dtype(padded, count)
        return np.dtype((inner.base, (declared.count or count, *inner.shape)))
    assert declared.scalar
    return declared.scalar.numpy


def _count(declared: Type, value: Any) -> int:
    """Count the items that the value has for the run-time array."""
    if isinstance(declared, Struct):
        last = list(declared.members)[-1]
        return _count(declared.members[last], value[last]) if last in _fields(value) else 0
    if not isinstance(declared, Array) or declared.count is not None:
        return 0
    if isinstance(value, Mapping):
        return max((len(each) for each in value.values() if np.ndim(each)), default=1)
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return value.size
    return len(value) if isinstance(value, list | tuple) or np.ndim(value) else 1


def _fields(value: Any) -> tuple[str, ...]:
    if isinstance(value, np.ndarray | np.void):
        return value.dtype.names or ()
    return tuple(value) if isinstance(value, Mapping) else ()


def _fill(target: NumpyArray, declared: Type, value: Any, name: str) -> None:
    """`target` may have more axes than `declared`: one for each array around it."""
    inner = declared
    while isinstance(inner, Array):
        inner = inner.item
    if isinstance(value, list | tuple) and is_record(value):
        if target.shape[:1] != (len(value),):
            raise InputError(f"{name} is declared {declared}, and was given {len(value)} items.", "inputs")
        for at, item in enumerate(value):
            _fill(target[at, ...], inner, item, name)
    elif isinstance(inner, Struct):
        if set(_fields(value)) != inner.members.keys():
            raise InputError(f"{name} needs the fields {', '.join(inner.members)}; got {brief(value)}.", "inputs")
        if isinstance(value, np.ndarray) and value.size == target.size:
            value = value.reshape(target.shape)
        for member, held in inner.members.items():
            _fill(target[member], held, value[member], f"{name}.{member}")
    else:
        column = inner.item if isinstance(inner, Matrix) else inner
        is_padded = isinstance(column, Vector) and column.count == 3 and np.shape(value)[-1:] != target.shape[-1:]
        _store(target[..., :3] if is_padded else target, declared, value, name)


def _store(target: NumpyArray, declared: Type, value: Any, name: str) -> None:
    try:
        given = np.asarray(value)
        with np.errstate(all="ignore"):
            target[...] = given
        is_float = target.dtype.kind == "f"
        fits = given.dtype.kind not in "USO" and np.all(
            np.isfinite(target) == np.isfinite(given) if is_float else target == given
        )
    except (TypeError, ValueError):
        fits = False
    if not fits:
        raise InputError(
            f"{name} is declared {declared}, with the shape {target.shape} in all, and cannot hold {brief(value)}.",
            "inputs",
        )
