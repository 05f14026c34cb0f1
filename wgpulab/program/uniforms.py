"""The library's uniforms and structs. One declaration gives both the shader's text and the host's bytes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from ..core.errors import ProgramError
from ..core.shapes import ceil_div
from ..wgsl import packing, types

Scalar: TypeAlias = Literal["u32", "i32", "f32"]

_BY_TEXT = {
    str(each): each
    for scalar in types.SCALARS.values()
    for each in (scalar, *(types.Vector(scalar, lanes) for lanes in (2, 3, 4)))
}


@dataclass(frozen=True)
class Struct:
    name: str
    fields: tuple[tuple[str, types.Type], ...]

    @classmethod
    def of(cls, name: str, /, **fields: str) -> "Struct":
        """Make a struct of scalars and vectors, which are spelled as in `vec2<u32>`."""
        return cls(name, tuple((field, _BY_TEXT[text]) for field, text in fields.items()))

    @cached_property
    def layout(self) -> types.Struct:
        return types.Struct(self.name, [types.Field(*each) for each in self.fields])

    @property
    def size(self) -> int:
        return self.layout.size


@dataclass(frozen=True)
class UniformType:
    scalar: Scalar
    form: Literal["scalar", "vector", "array"]
    length: int

    @property
    def wgsl(self) -> types.Type:
        scalar = types.SCALARS[self.scalar]
        if self.form == "array":
            # A uniform array's stride is 16 bytes and it cannot be empty, hence at least one vec4.
            return types.Array(types.Vector(scalar, 4), max(ceil_div(self.length, 4), 1))
        return types.Vector(scalar, self.length) if self.form == "vector" else scalar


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
    if not params.fields:
        return b""
    chosen = {name: uniforms[name] for name, _ in params.fields}
    values = {name: each.values[0] if each.type.form == "scalar" else each.values for name, each in chosen.items()}
    return packing.pack(params.layout, values, params.name)
