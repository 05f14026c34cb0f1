"""An array as one word: `float32:2x2:1,nan,-0,3`. A large one is packed."""

import base64
import math
import zlib

import numpy as np

from .. import dtypes, shapes
from ..dtypes import Array
from ..errors import InputError, brief
from . import values

_MOST_VALUES_SPELLED_OUT = 64
_PACKED = "zlib:"


def of(array: Array) -> str:
    if array.size <= _MOST_VALUES_SPELLED_OUT:
        contents = ",".join(values.to_texts(array))
    else:
        contents = _PACKED + base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return f"{dtypes.of(array)}:{shapes.to_text(array.shape)}:{contents}"


def parse(text: str) -> Array:
    if text.count(":") < 2:
        raise InputError(f"input={brief(text)} must be dtype:shape:values, as in float32:2x2:1,nan,-0,3.", "inputs")
    dtype_text, shape_text, contents = text.split(":", 2)
    dtype, shape = dtypes.parse(dtype_text), shapes.parse(shape_text)
    shapes.check_size(shape, dtype.size)
    try:
        if contents.startswith(_PACKED):
            unpacker = zlib.decompressobj()
            packed = base64.b64decode(contents.removeprefix(_PACKED), validate=True)
            flat = np.frombuffer(unpacker.decompress(packed, (math.prod(shape) + 1) * dtype.size), dtype.numpy)
            if not unpacker.eof:
                raise ValueError("its packed data is cut short, or too long for its shape")
        else:
            flat = values.parse(contents.split(",") if contents else [], dtype)
        if flat.size != math.prod(shape):
            raise ValueError(f"shape {shape} needs {math.prod(shape)} values, not {flat.size}")
    except (ValueError, zlib.error) as error:
        raise InputError(f"input={brief(text, 40)}: {error}.", "inputs") from None
    return flat.reshape(shape)
