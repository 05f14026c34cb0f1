"""The tensors in a Hugging Face `webgpu-kernels` test file."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from ...core import dtypes, shapes
from ...core.dtypes import Array, DType
from ...core.errors import InputError, brief, unknown
from ...numerics import bits, values

STAND_IN = "fillFloat32"
DATA_KEYS = {"kind", "value", "values"}
_REFERENCE = "#/fixtureArrays/"
_KINDS = ("values", "cycle", "constant", "linspace", "negativeInfinity", STAND_IN)


def member(holder: Any, key: str, kind: Any = object, default: Any = ...) -> Any:
    """`holder[key]`, which must be of this kind. Without a default it must be there."""
    if not isinstance(holder, dict):
        raise InputError(f"expected an object with {key!r}, not {brief(holder)}")
    if holder.get(key) is None:
        if default is ...:
            raise InputError(f"{key!r} is missing")
        return default
    if not isinstance(holder[key], kind):
        wanted = {dict: "an object", list: "a list", str: "text"}[kind]
        raise InputError(f"{key!r} must be {wanted}, not {brief(holder[key])}")
    return holder[key]


def tolerance(holder: Any, key: str, default: float | None = None) -> float | None:
    if member(holder, key, default=None) is None:
        return default
    if (limit := _number(holder, key)) < 0:
        raise InputError(f"{key!r} must be 0 or more, not {limit}")
    return limit


def declared(spec: Any) -> tuple[DType, shapes.Shape]:
    dtype = dtypes.parse(member(spec, "dtype", str))
    shape = shapes.parse(values.parse(member(spec, "shape", list), dtypes.INT64))
    shapes.check_size(shape, dtype.size)
    return dtype, shape


def read(spec: Any, named_arrays: dict[str, Any]) -> Array | None:
    """The tensor's values, or None if it states none."""
    dtype, shape = declared(spec)
    if misplaced := sorted(spec.keys() & DATA_KEYS):
        raise InputError(f"{misplaced[0]!r} belongs inside 'data'")
    if (data := member(spec, "data", dict, None)) is None:
        return None
    count, kind = math.prod(shape), member(data, "kind", str).strip()
    match kind:
        case "values" | "cycle":
            flat = values.parse(_listed(data, named_arrays), dtype)
            if flat.size != count if kind == "values" else flat.size == 0 < count:
                raise InputError(f"shape {list(shape)} needs {count} values, but there are {flat.size}")
            flat = np.resize(flat, count)
        case "constant":
            flat = np.repeat(values.parse([member(data, "value")], dtype), count)
        case "negativeInfinity":
            flat = np.repeat(values.parse(["-Infinity"], dtype), count)
        case "linspace" if dtype.bits == 64 and not dtype.is_float:
            start, end = values.parse([member(data, "start"), member(data, "end")], dtype).tolist()
            steps = max(count - 1, 1)  # in Python's integers, since float64 lacks the bits
            flat = (start + (np.arange(count, dtype=object) * 2 * (end - start) + steps) // (2 * steps)).astype(
                dtype.numpy
            )
        case "linspace":
            flat = _to_dtype(np.linspace(_number(data, "start"), _number(data, "end"), count), dtype)
        case "fillFloat32":
            # The collection's own formula is not published. Any smooth, varied values serve.
            phase = np.arange(count)
            wave = np.sin(phase * _number(data, "sinStep", 0.1)) + np.cos(phase * _number(data, "cosStep", 0.07))
            flat = _to_dtype(wave * _number(data, "scale", 1) + _number(data, "offset", 0), dtype)
        case _:
            raise unknown("data kind", kind, _KINDS)
    return flat.reshape(shape)


def _listed(data: dict[str, Any], named_arrays: dict[str, Any]) -> list[Any]:
    if not isinstance(data.get("values"), dict):
        return list(member(data, "values", list))
    pointer = member(data["values"], "$ref", str)
    if not pointer.startswith(_REFERENCE) or pointer.removeprefix(_REFERENCE) not in named_arrays:
        raise InputError(f"$ref {brief(pointer)} names nothing in this file's fixtureArrays")
    return list(member(named_arrays, pointer.removeprefix(_REFERENCE), list))


def _number(data: dict[str, Any], key: str, default: Any = ...) -> float:
    given = member(data, key, default=default)
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(float(given)):
            return float(given)
    raise InputError(f"{key!r} must be a finite number, not {brief(given)}")


def _to_dtype(precise: Array, dtype: DType) -> Array:
    if dtype.is_float:
        return bits.round_to(precise, dtype)
    whole, (low, high) = np.rint(precise), dtype.limits
    if whole.size and not low <= float(whole.min()) <= float(whole.max()) <= high:
        raise InputError(f"values from {whole.min():g} to {whole.max():g} do not fit {dtype}")
    return np.asarray(whole.astype(dtype.numpy))
