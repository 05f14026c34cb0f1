"""The normalisation family's problem: y = (x - mean) / divisor * scale + bias, over any set of axes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from ...core import shapes
from ...core.dtypes import DType
from ...core.shapes import Shape
from ...program import Tensor, View


@dataclass(frozen=True)
class Statistic:
    measure: str  # what a row sums: its squared `deviations` from the mean, its `squares` or its `magnitudes`
    # `root` is sqrt(sum / n + epsilon), `deviation` is sqrt(sum / n) + epsilon, `l2` is sqrt(sum) and `l1` the sum.
    divisor: str


STANDARD = Statistic("deviations", "root")


@dataclass(frozen=True)
class Normalisation:
    op: str
    x: Tensor  # reshaped so that rows span whole axes
    axes: tuple[int, ...]
    y: Tensor  # only its dtype and shape count, as for `statistics`
    formula: Statistic = STANDARD
    epsilon: float = 0.0
    # Those that are given of `scale` and `bias`, which broadcast to x, and of `old_mean` and `old_variance`.
    operands: Mapping[str, Tensor] = field(default_factory=dict)
    measures: bool = True  # or else the old mean and variance are used
    momentum: float = 0.0
    # Further outputs, one value a row: `mean`, `variance`, `inverse`, `running_mean` or `running_variance`.
    statistics: Mapping[str, Tensor] = field(default_factory=dict)
    # Only where `kernels.adds_as_it_reads`: terms that are added to x first, and a tensor for that sum.
    addends: tuple[Tensor, ...] = ()
    total: Tensor | None = None

    @property
    def count(self) -> int:
        return math.prod(self.x.shape[axis] for axis in self.axes)

    @property
    def row_shape(self) -> Shape:
        """x's shape, with one element for each row."""
        return tuple(1 if axis in self.axes else size for axis, size in enumerate(self.x.shape))

    @property
    def rows(self) -> int:
        return math.prod(self.row_shape)

    @property
    def rows_are_contiguous(self) -> bool:
        folded = [axis in self.axes for axis, size in enumerate(self.x.shape) if size != 1]
        return folded == sorted(folded)

    @property
    def working(self) -> DType:
        return self.x.dtype.arithmetic

    def broadcast(self, shape: Shape) -> View:
        """A tensor of this shape as x's elements see it, in as few axes as possible."""
        padded = (1,) * (len(self.x.shape) - len(shape)) + shape
        sizes, strides = list[int](), list[int]()
        for size, own, step in zip(self.x.shape, padded, shapes.strides(padded), strict=True):
            stride = 0 if own == 1 else step
            if size != 1 and sizes and strides[-1] == stride * size:
                sizes[-1], strides[-1] = sizes[-1] * size, stride
            elif size != 1:
                sizes.append(size)
                strides.append(stride)
        return View(tuple(sizes) or (1,), tuple(strides) or (0,))
