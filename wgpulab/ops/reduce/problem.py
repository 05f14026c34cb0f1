"""The reduce family's problem, and the outer x length x inner stages that it breaks into."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

from ...program import Records, Tensor
from ...program.tensor import Buffer
from ..common.reducers import Reducer


@dataclass(frozen=True)
class Stage:
    """Folds the middle axis of an [outer, length, inner] buffer."""

    outer: int
    length: int
    inner: int

    @property
    def rows(self) -> int:
        return self.outer * self.inner


@dataclass(frozen=True)
class Reduction:
    op: str
    x: Tensor
    y: Buffer  # records get each row's accumulator, unfinished
    axes: tuple[int, ...]
    reducer: Reducer
    rewrites_rows: bool = False  # y has x's shape, as in Softmax
    is_identity: bool = False  # y is x, bit for bit
    lifted: Records | None = None  # accumulators to fold in place of x's elements

    @property
    def count(self) -> int:
        """How many elements each row has."""
        return math.prod(self.x.shape[axis] for axis in self.axes)

    @cached_property
    def stages(self) -> list[Stage]:
        """One stage for each run of adjacent axes, the longest first, so that the rest see little data."""
        if self.x.size == 0:
            return [Stage(0 if self.rewrites_rows else self.y.size, 0, 1)]
        dims = [(axis in self.axes, size) for axis, size in enumerate(self.x.shape) if size != 1]
        runs = [
            (folded, math.prod(size for _, size in run))
            for folded, run in itertools.groupby(dims, key=lambda dim: dim[0])
        ]
        sizes = [size for _, size in runs]
        stages = []
        for index in sorted((i for i, (folded, _) in enumerate(runs) if folded), key=lambda i: -sizes[i]):
            stages.append(Stage(math.prod(sizes[:index]), sizes[index], math.prod(sizes[index + 1 :])))
            sizes[index] = 1
        return stages or [Stage(self.x.size, 1, 1)]
