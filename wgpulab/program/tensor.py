"""The buffers that a plan names. They are compared by identity, and allocated only when it runs."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .. import dtypes, shapes
from ..dtypes import Array, DType
from ..shapes import Shape
from .layout import Struct


@dataclass(frozen=True, eq=False)
class Tensor:
    dtype: DType
    shape: Shape
    data: Array | None = None  # uploaded before the first dispatch

    def __post_init__(self) -> None:
        shapes.check_size(self.shape, self.dtype.size)

    @classmethod
    def holding(cls, array: Array) -> "Tensor":
        return cls(dtypes.of(array), array.shape, array)

    @classmethod
    def flag(cls) -> "Tensor":
        """One word that starts at zero, for shaders to raise."""
        return cls.holding(np.zeros((), np.uint32))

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
