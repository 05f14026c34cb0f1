"""WGSL's types, and their layout in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.shapes import round_up


class Mismatch(Exception):
    """Types that do not fit together. Whoever catches it knows where, and what to say unless it has a message."""


class Type:
    """`scalar` is the one scalar type inside, if there is just one. `values` counts the scalars."""

    size: int = 0
    alignment: int = 1
    scalar: "Scalar | None" = None
    values: int = 0
    depth: int = 0

    @property
    def stride(self) -> int:
        return round_up(self.size, self.alignment)

    @property
    def is_abstract(self) -> bool:
        return self.scalar in (ABSTRACT_INT, ABSTRACT_FLOAT)

    def with_scalar(self, scalar: "Scalar") -> "Type":
        return self

    def concrete(self) -> "Type":
        """Put i32 and f32 in the place of the literals' abstract types."""
        return self.with_scalar(I32 if self.scalar is ABSTRACT_INT else F32) if self.is_abstract else self

    def _lay_out(self, size: int, alignment: int, scalar: "Scalar | None", values: int, depth: int = 1) -> None:
        self.size, self.alignment, self.scalar, self.values, self.depth = size, alignment, scalar, values, depth


@dataclass(unsafe_hash=True)
class Opaque(Type):
    """A texture, a sampler, or an extension's type: known by its name alone."""

    name: str

    def __str__(self) -> str:
        return self.name


class Scalar(Type):
    def __init__(self, name: str, numpy: str) -> None:
        self.name, self.numpy = name, np.dtype(numpy)
        self.is_float, self.is_integer = self.numpy.kind == "f", self.numpy.kind in "iu"
        size = 4 if name == "bool" else self.numpy.itemsize
        self._lay_out(size, size, self, 1, 0)

    def with_scalar(self, scalar: "Scalar") -> Type:
        return scalar

    def __reduce__(self) -> str:
        return self.name.upper()  # there is one of each, and they are compared by identity

    def __str__(self) -> str:
        return self.name


@dataclass(unsafe_hash=True)
class Vector(Type):
    item: Scalar
    count: int

    def __post_init__(self) -> None:
        self._lay_out(
            self.count * self.item.size, (2 if self.count == 2 else 4) * self.item.size, self.item, self.count
        )

    def with_scalar(self, scalar: Scalar) -> "Vector":
        return Vector(scalar, self.count)

    def __str__(self) -> str:
        return f"vec{self.count}<{self.item}>"


@dataclass(unsafe_hash=True)
class Matrix(Type):
    item: Vector  # a column
    count: int

    def __post_init__(self) -> None:
        self._lay_out(self.count * self.item.stride, self.item.alignment, self.item.item, self.count * self.item.count)

    def with_scalar(self, scalar: Scalar) -> Type:
        return Matrix(self.item.with_scalar(scalar), self.count)

    def __str__(self) -> str:
        return f"mat{self.count}x{self.item.count}<{self.scalar}>"


@dataclass(unsafe_hash=True)
class Array(Type):
    """`count` is None for one as long as its buffer, which is laid out with one item. 0 waits for an override."""

    item: Type
    count: int | None

    def __post_init__(self) -> None:
        item, count = self.item, self.count or 1
        self._lay_out(count * item.stride, item.alignment, item.scalar, count * item.values, item.depth + 1)

    def with_scalar(self, scalar: Scalar) -> Type:
        return Array(self.item.with_scalar(scalar), self.count)

    def __str__(self) -> str:
        return f"array<{self.item}>" if self.count is None else f"array<{self.item}, {self.count}>"


@dataclass(unsafe_hash=True)
class Atomic(Type):
    item: Scalar

    def __post_init__(self) -> None:
        self._lay_out(self.item.size, self.item.size, self.item, 1)

    def __str__(self) -> str:
        return f"atomic<{self.item}>"


@dataclass(unsafe_hash=True)
class SubgroupMatrix(Type):
    """A matrix that a subgroup's threads hold together, for tensor cores. `role` is left, right or result."""

    role: str
    item: Scalar
    columns: int
    rows: int

    def __post_init__(self) -> None:
        values = self.columns * self.rows
        self._lay_out(values * self.item.size, self.item.size, self.item, values)

    def __str__(self) -> str:
        return f"subgroup_matrix_{self.role}<{self.item}, {self.columns}, {self.rows}>"


@dataclass(unsafe_hash=True)
class Pointer(Type):
    space: str
    target: Type
    access: str

    def __post_init__(self) -> None:
        self.depth = self.target.depth + 1

    def __str__(self) -> str:
        return f"ptr<{self.space}, {self.target}>"


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    alignment: int | None = None  # from @align
    size: int | None = None  # from @size


class Struct(Type):
    """Two are the same type only if they are one declaration."""

    def __init__(self, name: str, fields: Sequence[Field]) -> None:
        self.name, self.members = name, {each.name: each.type for each in fields}
        self.offsets: dict[str, int] = {}
        end, widest = 0, 1
        for each in fields:
            alignment = each.alignment or each.type.alignment
            self.offsets[each.name] = round_up(end, alignment)
            end, widest = self.offsets[each.name] + (each.size or each.type.size), max(widest, alignment)
        inside = self.members.values()
        scalars, values = {each.scalar for each in inside}, sum(each.values for each in inside)
        depth = 1 + max((each.depth for each in inside), default=0)
        self._lay_out(round_up(end, widest), widest, scalars.pop() if len(scalars) == 1 else None, values, depth)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.members)}

    def __str__(self) -> str:
        return self.name


# Of whatever could not be resolved. It fits everywhere, so that one fault is reported once.
UNKNOWN = Opaque("unknown")
NOTHING = Opaque("no value")
BOOL, I32, U32 = Scalar("bool", "bool"), Scalar("i32", "int32"), Scalar("u32", "uint32")
F16, F32 = Scalar("f16", "float16"), Scalar("f32", "float32")
ABSTRACT_INT, ABSTRACT_FLOAT = Scalar("a whole number", "int64"), Scalar("a number with a fraction", "float64")
# wgpu's own.
I64, U64, F64 = Scalar("i64", "int64"), Scalar("u64", "uint64"), Scalar("f64", "float64")
# Only a subgroup matrix holds these.
I8, U8 = Scalar("i8", "int8"), Scalar("u8", "uint8")
SCALARS = {each.name: each for each in (BOOL, I32, U32, F16, F32, I64, U64, F64, I8, U8)}
SUFFIXES = {"i": I32, "u": U32, "f": F32, "h": F16, "li": I64, "lu": U64, "lf": F64}


def _predeclared() -> dict[str, Type]:
    found: dict[str, Type] = dict(SCALARS)
    for suffix in "iufh":
        for rows in (2, 3, 4):
            found[f"vec{rows}{suffix}"] = column = Vector(SUFFIXES[suffix], rows)
            if column.item.is_float:
                found |= {f"mat{columns}x{rows}{suffix}": Matrix(column, columns) for columns in (2, 3, 4)}
    return found


PREDECLARED = _predeclared()


def converts(given: Type, wanted: Type) -> bool:
    """Whether a value of one type may stand for the other, as only the literals' abstract types may."""
    if given == wanted:
        return True
    if not given.is_abstract or (scalar := wanted.scalar) is None:
        return False
    fits = scalar.is_float or (scalar.is_integer and given.scalar is ABSTRACT_INT)
    return fits and given.with_scalar(scalar) == wanted


def common(given: Iterable[Type]) -> Any:
    """The one of these types that all convert to."""
    best, *others = given
    for each in others:
        if not converts(each, best):
            if not converts(best, each):
                raise Mismatch
            best = each
    return best


def default_access(space: str) -> str:
    return "read" if space in ("storage", "uniform", "immediate") else "read_write"
