"""A capture's file: records one after another, each a JSON header and some bytes. A file may come from anyone."""

import hashlib
import json
import struct
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Any, NamedTuple

from ..core.errors import InputError, brief

SUFFIX = ".wgpucap"
VERSION = 1
MOST_BYTES = 2**32
_MAGIC = b"WGPUCAP\n"
_LENGTHS = struct.Struct("<II")
_MOST_HEADER_BYTES = 2**24


def framed(header: Mapping[str, Any], data: bytes | memoryview = b"") -> bytes:
    text = json.dumps(header).encode()
    return b"".join([_LENGTHS.pack(len(text), len(data)), text, data])


START = _MAGIC + framed({"type": "start", "format_version": VERSION})
END = framed({"type": "end"})


class Fields(NamedTuple):
    """A JSON object, whose members are checked as they are taken."""

    members: Any
    where: str

    def get(self, name: str, kind: type | UnionType, default: Any = None) -> Any:
        value = self.members.get(name, default) if isinstance(self.members, dict) else None
        if not isinstance(value, kind) or (type(value) is int and not 0 <= value < 2**53):
            raise self.damage(name, value)
        return value

    def listed(self, name: str, kind: type | UnionType, default: Any = None) -> list[Any]:
        return [Fields({name: each}, self.where).get(name, kind) for each in self.get(name, list, default)]

    def among(self, name: str, value: Any, known: Mapping[Any, Any]) -> Any:
        """Follow a member that names an earlier record."""
        if value not in known:
            raise self.damage(name, value)
        return known[value]

    def damage(self, name: str, value: Any) -> InputError:
        return InputError(f"{self.where} is damaged: its {name} cannot be {brief(value)}.", "path")


def frames(raw: memoryview, at: int = 0) -> Iterator[tuple[int, memoryview, memoryview]]:
    """Give the end, the header and the data of each whole record. Nothing is copied."""
    while at + _LENGTHS.size <= len(raw):
        header_size, data_size = _LENGTHS.unpack_from(raw, at)
        start = at + _LENGTHS.size
        if (at := start + header_size + data_size) > len(raw):
            return
        yield at, raw[start : start + header_size], raw[start + header_size : at]


def records(raw: bytes, name: str) -> Iterator[tuple[str, Fields, memoryview]]:
    """Give the type, the header and the data of each record between the first and the last."""
    if not raw.startswith(_MAGIC):
        raise InputError(f"{name} is no capture: it does not start with {_MAGIC.decode().strip()}.", "path")
    for number, (end, header, data) in enumerate(frames(memoryview(raw), len(_MAGIC))):
        where = f"Record {number:,} of {name}"
        try:
            fields = Fields(json.loads(bytes(header[:_MOST_HEADER_BYTES])), where)
        except (ValueError, RecursionError):
            raise InputError(f"{where} is damaged: its header is not valid JSON.", "path") from None
        kind = fields.get("type", str)
        if number == 0 and (version := fields.get("format_version", int)) != VERSION:
            raise InputError(f"{name} has format version {version}, and this wgpulab reads version {VERSION}.", "path")
        if kind == "data" and hashlib.sha256(data).hexdigest() != fields.get("id", str):
            raise InputError(f"{where} is damaged: its bytes do not match their hash.", "path")
        if kind == "end" and end < len(raw):
            raise InputError(f"{name} is damaged: {len(raw) - end:,} bytes follow its last record.", "path")
        if kind == "end":
            return
        yield kind, fields, data
    raise InputError(f"{name} is cut short: it has no last record. Copy or download it again.", "path")
