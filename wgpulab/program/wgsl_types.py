"""WGSL's host-shareable types: their memory layout, and Python values as their bytes."""

import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import ProgramError, brief
from ..shapes import ceil_div

_SCALAR_CODES = {"u32": "I", "i32": "i", "f32": "f", "f16": "e", "f64": "d", "u64": "Q", "i64": "q"}
_SUFFIXES = {"f": "f32", "i": "i32", "u": "u32", "h": "f16"}


def round_up(size: int, alignment: int) -> int:
    return ceil_div(size, alignment) * alignment


@dataclass(frozen=True)
class Type:
    """A scalar, a run of `count` items (a vector, a matrix or an array), or a struct of `members`."""

    size: int
    alignment: int
    scalar: str | None = None  # the one scalar type inside, if there is just one
    item: "Type | None" = None
    count: int | None = None  # None for an array whose length is the buffer's
    members: Mapping[str, tuple[int, "Type"]] = field(default_factory=dict)

    @property
    def stride(self) -> int:
        return round_up(self.size, self.alignment)

    def pack(self, value: Any, name: str) -> bytes:
        packed = bytearray(round_up(self.size, 16))
        self._pack_into(packed, 0, value.tolist() if isinstance(value, np.ndarray | np.generic) else value, name)
        return bytes(packed)

    def _pack_into(self, packed: bytearray, offset: int, value: Any, name: str) -> None:
        if self.members:
            if not isinstance(value, Mapping) or value.keys() != self.members.keys():
                raise ProgramError(f"Uniform {name!r} needs the fields {', '.join(self.members)}; got {brief(value)}.")
            for member, (start, kind) in self.members.items():
                packed[offset + start : offset + start + kind.size] = kind.pack(value[member], member)[: kind.size]
        elif self.item is not None:
            for index, item in enumerate(self._items(self.item, value, name)):
                self.item._pack_into(packed, offset + index * self.item.stride, item, name)
        else:
            try:
                struct.pack_into(f"<{_SCALAR_CODES[str(self.scalar)]}", packed, offset, value)
            except (struct.error, OverflowError):
                raise ProgramError(
                    f"Uniform {name!r} is declared {self.scalar}, which cannot hold {brief(value)}."
                ) from None

    def _items(self, item: "Type", value: Any, name: str) -> Sequence[Any]:
        if isinstance(value, list | tuple):
            lanes = item.count
            if lanes and not any(isinstance(each, list | tuple) for each in value):
                # A flat list fills an array of vectors, which is how a shape reaches a shader.
                flat = [*value, *[0] * (lanes * (self.count or 0) - len(value))]
                value = [flat[start : start + lanes] for start in range(0, len(flat), lanes)]
            if len(value) == self.count:
                return list(value)
        raise ProgramError(f"Uniform {name!r} holds {self.count} items; got {brief(value)}.")


def struct_of(members: Sequence[tuple[str, Type, int | None, int | None]]) -> Type:
    """A struct from each member's name, type, and @align and @size if it has them."""
    placed, end, widest = {}, 0, 1
    for name, kind, alignment, size in members:
        placed[name] = (round_up(end, alignment or kind.alignment), kind)
        end, widest = placed[name][0] + (size or kind.size), max(widest, alignment or kind.alignment)
    scalars = {kind.scalar for _, kind in placed.values()}
    return Type(round_up(end, widest), widest, scalars.pop() if len(scalars) == 1 else None, members=placed)


class Scope:
    """The names that a type's text may use. This one has none."""

    def type(self, name: str) -> Type:
        raise ProgramError(f"Cannot work out the layout of the type {name!r}.")

    def integer(self, text: str) -> int:
        return int(text)


def parse(text: str, scope: Scope) -> Type:
    text = re.sub(r"\s+", "", text).replace(",>", ">")
    if text in _SCALAR_CODES:
        size = struct.calcsize(_SCALAR_CODES[text])
        return Type(size, size, text)
    if match := re.fullmatch(r"atomic<(.+)>", text):
        return parse(match[1], scope)
    if match := re.fullmatch(r"(?:vec|mat([234])x)([234])(?:<(.+)>|([fiuh]))", text):
        lane, lanes = parse(match[3] or _SUFFIXES[match[4]], scope), int(match[2])
        vector = Type(lanes * lane.size, (2 if lanes == 2 else 4) * lane.size, lane.scalar, lane, lanes)
        return _array(vector, int(match[1])) if match[1] else vector
    if match := re.fullmatch(r"array<(.+?)(?:,([^<>,]+))?>", text):
        return _array(parse(match[1], scope), scope.integer(match[2]) if match[2] else None)
    return scope.type(text)


def _array(item: Type, count: int | None) -> Type:
    return Type(item.stride * (count or 1), item.alignment, item.scalar, item, count)


@lru_cache(maxsize=1024)
def plain_struct(fields: tuple[tuple[str, str], ...]) -> Type:
    return struct_of([(name, parse(text, Scope()), None, None) for name, text in fields])
