"""An array as one word: `float32:2x2:1,nan,-0,3`. A large one is packed. Pasted values are read too."""

import base64
import math
import re
import zlib
from collections.abc import Sequence

import numpy as np

from ..core import dtypes, shapes
from ..core.dtypes import Array, DType
from ..core.errors import InputError, brief
from . import pasted, values

_MOST_VALUES_SPELLED_OUT = 64
_PACKED = "zlib:"
_PREFIXES = re.compile(r"\s*([\w.]+):(?:([^:]*):)?")


def of(array: Array) -> str:
    if array.size <= _MOST_VALUES_SPELLED_OUT:
        contents = ",".join(values.to_texts(array))
    else:
        contents = _PACKED + base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return f"{dtypes.of(array)}:{shapes.to_text(array.shape)}:{contents}"


def names_its_dtype(text: str) -> bool:
    return bool(_PREFIXES.match(text))


def parse(text: str, dtype: DType | None = None, allowed: Sequence[DType] = dtypes.ALL) -> Array:
    """Read `dtype:shape:values`, `dtype:values`, or values alone, in any form that `pasted` reads."""
    try:
        if not (prefixes := _PREFIXES.match(text)):
            return pasted.parse(text, dtype, allowed)
        dtype, contents = dtypes.parse(prefixes[1]), text[prefixes.end() :].strip()
        if prefixes[2] is None:
            return pasted.parse(contents, dtype)
        shape = shapes.parse(prefixes[2])
        shapes.check_size(shape, dtype.size)
        flat = _flat(contents, dtype, math.prod(shape))
        if flat.size != math.prod(shape):
            raise InputError(f"shape {shape} needs {math.prod(shape)} values, not {flat.size}")
    except (ValueError, zlib.error) as error:
        reason = str(error) if str(error).endswith((".", "?")) else f"{error}."
        raise InputError(f"input={brief(text, 40)}: {reason}", "inputs") from None
    return flat.reshape(shape)


def _flat(contents: str, dtype: DType, count: int) -> Array:
    if not contents.startswith(_PACKED):
        return pasted.parse(contents or "[]", dtype)
    unpacker = zlib.decompressobj()
    packed = base64.b64decode(contents.removeprefix(_PACKED), validate=True)
    flat = np.frombuffer(unpacker.decompress(packed, (count + 1) * dtype.size), dtype.numpy)
    if not unpacker.eof:
        raise InputError("its packed data is cut short, or too long for its shape")
    return flat
