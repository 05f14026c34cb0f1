"""The buffers that a plan names. They are compared by identity, and allocated only when it runs."""

import abc
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ..core import dtypes, shapes
from ..core.dtypes import Array, DType
from ..core.shapes import Shape
from .uniforms import Struct


class NoValuesYet(LookupError):
    """A tensor was read that is only filled when its plan runs."""


class Resident(abc.ABC):
    """An array on the GPU, from `wl.to_device` or `wl.run`. Its memory is freed with the last reference to it.

    Attributes:
        shape: Its shape.
        dtype: Its NumPy dtype.
        adapter: The adapter that holds it.

    Examples:
        >>> y = wl.run("Neg", wl.to_device(np.int32([1, 2, 3])))
        >>> y.shape, y.dtype.name
        ((3,), 'int32')
    """

    shape: Shape
    dtype: np.dtype[np.generic]
    adapter: Any

    @abc.abstractmethod
    def read(self) -> Array: ...

    def numpy(self) -> Array:
        """Fetch the values from the GPU.

        Examples:
            >>> wl.to_device(np.int32([1, 2, 3])).numpy().tolist()
            [1, 2, 3]
        """
        return self.read().copy()


@dataclass(frozen=True, eq=False)
class Tensor:
    """A buffer that a dispatch reads or writes. Its memory is allocated only when the dispatch runs.

    Attributes:
        dtype: The type of its elements.
        shape: Its shape.
        data: The values to upload before the first dispatch, or None for an output or a scratch buffer.
        base: The tensor whose memory it shares, if any.

    Examples:
        >>> from wgpulab.program import Tensor
        >>> x = Tensor.holding(np.ones((2, 3), np.float16))
        >>> y = Tensor(x.dtype, (3, 2))
        >>> y.size, y.nbytes
        (6, 12)
    """

    dtype: DType
    shape: Shape
    data: Array | Resident | None = None  # an array is uploaded before the first dispatch
    base: "Tensor | None" = None  # the tensor whose memory this one shares

    def __post_init__(self) -> None:
        shapes.check_size(self.shape, self.dtype.size)

    @classmethod
    def holding(cls, array: Array | Resident) -> "Tensor":
        """Make a tensor that starts with an array's values.

        Parameters:
            array: The values, which also give the dtype and the shape.

        Examples:
            >>> from wgpulab.program import Tensor
            >>> Tensor.holding(np.zeros((2, 3), np.uint32)).shape
            (2, 3)
        """
        return cls(dtypes.of_numpy(array.dtype), array.shape, array)

    @property
    def storage(self) -> "Tensor":
        return self.base or self

    def reshaped(self, shape: Shape, dtype: DType | None = None) -> "Tensor":
        """The same bytes under another shape or dtype. Nothing is copied."""
        alias = Tensor(dtype or self.dtype, tuple(shape), base=self.storage)
        assert alias.nbytes == self.nbytes
        return alias

    def read(self) -> Array:
        """The values of an input, fetched from the device if need be."""
        if (data := self.storage.data) is None:
            raise NoValuesYet
        array = data.read() if isinstance(data, Resident) else data
        return array if self.base is None else array.reshape(-1).view(self.dtype.numpy).reshape(self.shape)

    @classmethod
    def flag(cls) -> "Tensor":
        """One word that starts at zero, for shaders to raise."""
        return cls.holding(np.zeros((), np.uint32))

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @cached_property
    def nbytes(self) -> int:
        """The number of bytes."""
        return self.dtype.nbytes(self.size)


@dataclass(frozen=True, eq=False)
class Records:
    """An array of structs that one pass leaves for the next."""

    struct: Struct
    size: int

    @property
    def storage(self) -> "Records":
        return self

    @property
    def nbytes(self) -> int:
        return self.size * self.struct.size


Buffer: TypeAlias = Tensor | Records
