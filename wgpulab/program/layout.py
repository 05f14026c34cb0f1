"""WGSL's memory layout. One declaration gives both the shader's struct and the host's bytes."""

import re
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..errors import ProgramError, brief
from ..shapes import ceil_div

Scalar: TypeAlias = Literal["u32", "i32", "f32"]

_PACK_CODES = {"u32": "I", "i32": "i", "f32": "f"}
_SCALAR_BYTES = {"u32": 4, "i32": 4, "f32": 4, "f64": 8}


def _size_and_alignment(wgsl_type: str) -> tuple[int, int]:
    if array_type := re.fullmatch(r"array<(.+), (\d+)>", wgsl_type):
        size, alignment = _size_and_alignment(array_type[1])
        return _round_up(size, alignment) * int(array_type[2]), alignment
    if vector_type := re.fullmatch(r"vec([234])<(\w+)>", wgsl_type):
        lanes, scalar = int(vector_type[1]), _SCALAR_BYTES[vector_type[2]]
        return lanes * scalar, (2 if lanes == 2 else 4) * scalar
    return _SCALAR_BYTES[wgsl_type], _SCALAR_BYTES[wgsl_type]


def _round_up(size: int, alignment: int) -> int:
    return ceil_div(size, alignment) * alignment


@dataclass(frozen=True)
class Struct:
    name: str
    fields: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, name: str, /, **fields: str) -> "Struct":
        return cls(name, tuple(fields.items()))

    def layout(self) -> tuple[dict[str, int], int]:
        """Each field's byte offset, and the struct's size."""
        offsets, end, widest = {}, 0, 4
        for name, wgsl_type in self.fields:
            size, alignment = _size_and_alignment(wgsl_type)
            offsets[name] = _round_up(end, alignment)
            end, widest = offsets[name] + size, max(widest, alignment)
        return offsets, _round_up(end, widest)

    @property
    def size(self) -> int:
        return self.layout()[1]


@dataclass(frozen=True)
class UniformType:
    scalar: Scalar
    form: Literal["scalar", "vector", "array"]
    length: int

    @property
    def wgsl(self) -> str:
        if self.form == "array":
            # A uniform array's stride is 16 bytes and it cannot be empty, hence at least one vec4.
            return f"array<vec4<{self.scalar}>, {max(ceil_div(self.length, 4), 1)}>"
        return f"vec{self.length}<{self.scalar}>" if self.form == "vector" else self.scalar


@dataclass(frozen=True)
class Uniform:
    type: UniformType
    values: tuple[float, ...]


def u32(value: int) -> Uniform:
    return Uniform(UniformType("u32", "scalar", 1), (value,))


def i32(value: int) -> Uniform:
    return Uniform(UniformType("i32", "scalar", 1), (value,))


def f32(value: float) -> Uniform:
    return Uniform(UniformType("f32", "scalar", 1), (value,))


def vector(scalar: Scalar, values: Iterable[float]) -> Uniform:
    lanes = tuple(values)
    if not 2 <= len(lanes) <= 4:
        raise ProgramError(f"A vector uniform has 2 to 4 lanes, not {len(lanes)}. Declare an array instead.")
    return Uniform(UniformType(scalar, "vector", len(lanes)), lanes)


def array(scalar: Scalar, values: Iterable[float]) -> Uniform:
    """An array of any length, 0 included. The shader reads it with `NAME_at(i)` and `NAME_length`."""
    items = tuple(values)
    return Uniform(UniformType(scalar, "array", len(items)), items)


def pack(params: Struct, uniforms: Mapping[str, Uniform]) -> bytes:
    offsets, size = params.layout()
    packed = bytearray(_round_up(size, 16))
    for name, offset in offsets.items():
        uniform = uniforms[name]
        try:
            code = f"<{len(uniform.values)}{_PACK_CODES[uniform.type.scalar]}"
            struct.pack_into(code, packed, offset, *uniform.values)
        except (struct.error, OverflowError):
            raise ProgramError(
                f"Uniform {name!r} is declared {uniform.type.scalar}, which cannot hold {brief(uniform.values)}."
            ) from None
    return bytes(packed)
