"""WGSL's memory layout. One declaration gives both the shader's struct and the host's bytes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..errors import ProgramError
from ..shapes import ceil_div
from .wgsl_types import Type, plain_struct

Scalar: TypeAlias = Literal["u32", "i32", "f32"]


@dataclass(frozen=True)
class Struct:
    name: str
    fields: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, name: str, /, **fields: str) -> "Struct":
        return cls(name, tuple(fields.items()))

    @property
    def layout(self) -> Type:
        return plain_struct(self.fields)

    @property
    def size(self) -> int:
        return self.layout.size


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
    if not params.fields:
        return b""
    chosen = {name: uniforms[name] for name, _ in params.fields}
    values = {name: each.values[0] if each.type.form == "scalar" else each.values for name, each in chosen.items()}
    return params.layout.pack(values, params.name)
