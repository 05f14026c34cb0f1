"""What an op makes its generated inputs and its example settings from."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.dtypes import Array, DType
from ...core.errors import InputError
from ...core.shapes import Shape, check_size
from ...numerics.patterns import PATTERNS, Pattern, Rng
from .schemas import Schema


@dataclass(frozen=True)
class Sampling:
    """What an op's `sample` makes inputs from."""

    rng: Rng
    pattern: Pattern
    dtype: DType
    shapes: tuple[Shape, ...]
    schema: Schema
    attrs: Mapping[str, Any]
    # Is told each input's elements and bytes first. It may raise, or answer False, for zeros in the pattern's place.
    admit: Callable[[int, int], bool] = lambda elements, nbytes: True

    @property
    def version(self) -> int:
        return self.schema.version

    def make(self, shape: Shape, row_axes: Sequence[int] | None = None, dtype: DType | None = None) -> Array:
        """Rows lie along the last axis unless `row_axes` says. Another `dtype` is random if the pattern is unfit."""
        pattern = self.pattern if dtype is None or self.pattern.fits(dtype) else PATTERNS["random"]
        dtype = dtype or self.dtype
        if not self.check_size(shape, dtype):
            return np.zeros(shape, dtype.numpy)
        axes = range(len(shape))[-1:] if row_axes is None else row_axes
        return pattern.make(self.rng, dtype, tuple(shape), tuple(axes))

    def check_size(self, shape: Shape, dtype: DType | None = None) -> bool:
        """Refuse an input that is too large, before it is drawn. False if it is only being sized for now."""
        dtype, elements = dtype or self.dtype, math.prod(shape)
        check_size(shape, dtype.size)
        return self.admit(elements, dtype.nbytes(elements))

    def ordinary(self, shape: Shape) -> Array:
        """Random values for a side input such as a scale, where a NaN would hide what became of the pattern."""
        return replace(self, pattern=PATTERNS["random"]).make(shape)

    def shape(self, position: int, default: Shape) -> Shape:
        """The shape that was given for an operand, or else the one that the op derives."""
        return self.shapes[position] if position < len(self.shapes) else tuple(default)

    def allow_shapes(self, most: int, meaning: str) -> None:
        if len(self.shapes) > most:
            raise InputError(f"Got {len(self.shapes)} shapes; this op takes {meaning}.", "shape")


@dataclass(frozen=True)
class Example:
    """What an op's `example_attrs` suggests settings for."""

    shapes: tuple[Shape, ...]
    dtype: DType
    version: int
    given: Mapping[str, Any]  # the settings that the user has set
