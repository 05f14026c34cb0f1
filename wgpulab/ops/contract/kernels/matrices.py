"""A step seen as a batch of matrix products."""

import math
from dataclasses import dataclass

from ....core.shapes import ceil_div
from ..problem import Axes, Axis, Step, count

_THIN, _LONG = 16, 256


@dataclass(frozen=True)
class Matrices:
    step: Step
    rows: Axes  # those that only a varies along
    columns: Axes  # those that only b varies along
    batch: Axes

    @classmethod
    def of(cls, step: Step) -> "Matrices":
        # Columns are stored four at a time, so the output's last axis should be b's.
        matrices = cls._as_given(step if step.kept[-1].b else step.swapped())
        _, m, n, k = matrices.sizes
        # After a long sum the stores hardly count, and a tile can have fewer rows than it can columns.
        is_thin = n <= _THIN and min(m, k) >= _LONG
        return cls._as_given(matrices.step.swapped()) if is_thin else matrices

    @classmethod
    def _as_given(cls, step: Step) -> "Matrices":
        rows = tuple(x for x in step.kept if x.a and not x.b)
        columns = tuple(x for x in step.kept if x.b and not x.a)
        batch = tuple(x for x in step.kept if bool(x.a) == bool(x.b))
        return cls(step, *(axes or (Axis(1),) for axes in (rows, columns, batch)))

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """These are the number of matrices, M, N and K."""
        return count(self.batch), count(self.rows), count(self.columns), self.step.terms

    def tiles(self, block_m: int, block_n: int) -> tuple[int, int]:
        return ceil_div(count(self.rows), block_m), ceil_div(count(self.columns), block_n)

    def workgroups(self, block_m: int, block_n: int) -> int:
        """Count the workgroups for each split of K."""
        return count(self.batch) * math.prod(self.tiles(block_m, block_n))

    @property
    def spaces(self) -> dict[str, Axes]:
        """The output's axes, by the names that shaders index them with."""
        return {"batch": self.batch, "rows": self.rows, "columns": self.columns}

    @property
    def stores_vec4s(self) -> bool:
        return self.step.moves_vec4s("y", self.columns)

    @property
    def suits_tiles(self) -> bool:
        shorter, longer = sorted((count(self.rows), count(self.columns)))
        return not self.step.gather and (shorter >= 8 or (shorter > 4 and longer >= _LONG))
