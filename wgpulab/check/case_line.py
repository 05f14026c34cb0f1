"""A case as one line: `Hardmax shape=4x1025 dtype=float32 pattern=subnormal seed=0 axis=-1`."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ..core import shapes
from ..core.dtypes import Array
from ..core.errors import InputError, UnsupportedError, brief
from ..numerics import array_text
from .judging import criterion

# A line without `format=` has version 1.
FORMAT_VERSION = 1
# An op's setting that has one of these names goes in attrs={...}, and in a line as attrs.NAME.
RESERVED = (
    "shape",
    "dtype",
    "pattern",
    "seed",
    "variant",
    "opset",
    "adapter",
    "engine",
    "reference",
    "input",
    "format",
    *criterion.KEYWORDS,
)
USERS_WGSL = "kernel:"  # and its name, as the variant
_IN_ATTRS = "attrs."
_LEFT_OUT = "none"
_TOKEN = re.compile(r"""(?:[^\s'"]+|'[^']*'|"[^"]*")+|(['"])""")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def to_line(op: str, arrays: Sequence[Array | None], keywords: Mapping[str, Any]) -> str:
    pairs = [("input", _LEFT_OUT if array is None else array_text.of(array)) for array in arrays]
    for name, value in keywords.items():
        if name == "attrs":
            pairs += [(_IN_ATTRS + inner, setting_to_text(setting)) for inner, setting in value.items()]
        else:
            pairs.append((name, shapes_to_text(value) if name == "shape" else setting_to_text(value)))
    return " ".join([op, *(f"{name}={shlex.quote(text)}" for name, text in pairs)])


def shapes_to_text(value: Any) -> str:
    return ";".join(map(shapes.to_text, shapes.parse_several(value)))


def setting_to_text(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


def setting_key(name: str) -> str:
    """The name that an op's setting goes by in a line or a form."""
    return _IN_ATTRS + name if name in RESERVED else name


def setting_name(key: str) -> str:
    return key.removeprefix(_IN_ATTRS)


def from_line(line: str) -> tuple[str, list[Any], dict[str, Any]]:
    """The op's name, its inputs, and its keywords as text. An input stays text if the op must choose its dtype."""
    if line.isidentifier():
        return line, [], {}
    op, *tokens = rejoin(split(line)) or [""]
    arrays: list[Array | str | None] = []
    keywords: dict[str, Any] = {}
    for token in tokens:
        name, equals, text = token.partition("=")
        if not equals or name == "attrs":
            raise InputError(f"Expected name=value after the op's name, not {brief(token)}.", "op")
        place = keywords.setdefault("attrs", {}) if name.startswith(_IN_ATTRS) else keywords
        if setting_name(name) in place:
            raise InputError(f"{brief(name)} is given twice.", name)
        if name == "input" and array_text.names_its_dtype(text):
            arrays.append(array_text.parse(text))
        elif name == "input":
            arrays.append(None if text == _LEFT_OUT else text)
        else:
            place[setting_name(name)] = text
    if (version := keywords.pop("format", str(FORMAT_VERSION))) != str(FORMAT_VERSION):
        raise UnsupportedError(f"This line has format {brief(version)}; this wgpulab reads {FORMAT_VERSION}.")
    return op, arrays, keywords


def rejoin(words: Sequence[str]) -> list[str]:
    """Puts together a value that was typed with spaces and no quotes, such as shape=(2, 3) or axes=0, 1."""
    groups: list[list[str]] = []
    depth = 0
    for word in words:
        if groups and (depth > 0 or (groups[-1][-1].endswith((",", ";")) and "=" not in word)):
            groups[-1].append(word)
        else:
            groups.append([word])
        depth += sum(map(word.count, "([")) - sum(map(word.count, ")]"))
    return [" ".join(group) for group in groups]


def split(line: str) -> list[str]:
    """Words as a shell reads them. shlex takes quadratic time on the long word that holds an array."""
    words = []
    for match in _TOKEN.finditer(line):
        if match[1]:
            raise InputError(f"A quote is not closed in {brief(line)}.", "op")
        words.append(_QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", match[0]))
    return words
