"""A case as one line: `Hardmax shape=4x1025 dtype=float32 pattern=subnormal seed=0 axis=-1`."""

import base64
import math
import re
import shlex
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import dtypes, shapes
from ..dtypes import Array
from ..errors import InputError, UnsupportedError, brief
from ..numerics import values

# A line without `format=` has version 1.
FORMAT_VERSION = 1
_MOST_VALUES_SPELLED_OUT = 64
_PACKED = "zlib:"
_TOKEN = re.compile(r"""(?:[^\s'"]+|'[^']*'|"[^"]*")+|(['"])""")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def to_line(op: str, arrays: Sequence[Array], keywords: Mapping[str, Any]) -> str:
    pairs = [("input", _array_to_text(array)) for array in arrays]
    pairs += [(name, setting_to_text(name, value)) for name, value in keywords.items()]
    return " ".join([op, *(f"{name}={shlex.quote(text)}" for name, text in pairs)])


def setting_to_text(name: str, value: Any) -> str:
    if name == "shape":
        return ";".join(map(shapes.to_text, shapes.parse_several(value)))
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def from_line(line: str) -> tuple[str, list[Array], dict[str, Any]]:
    """The op's name, its arrays, and its keywords as text."""
    op, *tokens = split(line) or [""]
    arrays, keywords = [], {}
    for token in tokens:
        name, equals, text = token.partition("=")
        if not equals:
            raise InputError(f"Expected name=value after the op's name, not {brief(token)}.", "op")
        if name in keywords:
            raise InputError(f"{brief(name)} is given twice.", name)
        if name == "input":
            arrays.append(_array_from_text(text))
        else:
            keywords[name] = text
    if (version := keywords.pop("format", str(FORMAT_VERSION))) != str(FORMAT_VERSION):
        raise UnsupportedError(f"This line has format {brief(version)}; this wgpulab reads {FORMAT_VERSION}.")
    return op, arrays, keywords


def split(line: str) -> list[str]:
    """Words as a shell reads them. shlex takes quadratic time on the long word that holds an array."""
    words = []
    for match in _TOKEN.finditer(line):
        if match[1]:
            raise InputError(f"A quote is not closed in {brief(line)}.", "op")
        words.append(_QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", match[0]))
    return words


def _array_to_text(array: Array) -> str:
    if array.size <= _MOST_VALUES_SPELLED_OUT:
        contents = ",".join(values.to_texts(array))
    else:
        contents = _PACKED + base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return f"{dtypes.of(array)}:{shapes.to_text(array.shape)}:{contents}"


def _array_from_text(text: str) -> Array:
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
