"""The buffers that a plan names. They are compared by identity, and allocated only when it runs."""

import math
from dataclasses import dataclass
from typing import TypeAlias

from .. import dtypes, shapes
from ..dtypes import Array, DType
from ..shapes import Shape
from .layout import Struct


@dataclass(frozen=True, eq=False)
class Tensor:
    dtype: DType
    shape: Shape
    data: Array | None = None  # uploaded before the first dispatch
    zeroed: bool = False  # cleared before every run

    def __post_init__(self) -> None:
        shapes.check_size(self.shape, self.dtype.size)

    @classmethod
    def holding(cls, array: Array) -> "Tensor":
        return cls(dtypes.of(array), array.shape, array)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.size


@dataclass(frozen=True, eq=False)
class Records:
    """An array of structs that one pass leaves for the next."""

    struct: Struct
    size: int

    @property
    def nbytes(self) -> int:
        return self.size * self.struct.size


Buffer: TypeAlias = Tensor | Records
