"""The shape of a tile, and how its threads share the loads."""

import math
from dataclasses import dataclass, replace

from ....core.dtypes import DType
from ....core.shapes import ceil_div
from ....numerics.bounds import LONGEST_CHAIN
from ....program import Capabilities
from ...common.tiling import BUSY_THREADS, Tiling, splits_to_fill, waves
from .matrices import Matrices

KNOBS = {
    "tile_rows": (16, 32, 64, 128, 256),
    "tile_columns": (32, 64, 128, 256),
    "thread_rows": (4, 8, 16),
    "thread_columns": (4, 8, 16),
    "depth": (8, 16, 32),
    "stages": (1, 2),
}
_MOST_PADDING = 16  # elements after each staged term
# Spread columns make the stores cheaper and each term dearer, which pays up to so many terms.
_SHORT_SUM = 256


@dataclass(frozen=True)
class ProductTile(Tiling):
    tile_rows: int
    tile_columns: int
    thread_rows: int
    thread_columns: int
    depth: int
    stages: int
    item_bytes: int = 4

    @property
    def threads(self) -> int:
        return self.tile_rows // self.thread_rows * (self.tile_columns // self.thread_columns)

    @property
    def block(self) -> tuple[int, int]:
        return self.tile_rows, self.tile_columns

    @property
    def nbytes(self) -> int:
        return self.stages * self.depth * (self.tile_rows + self.tile_columns + 2 * _MOST_PADDING) * self.item_bytes

    @property
    def misfit(self) -> str | None:
        is_small = self.tile_rows < 4 * self.thread_rows or self.tile_columns < 8 * self.thread_columns
        return "a tile must be at least 4 threads tall and 8 wide" if is_small else None

    def splits(self, matrices: Matrices, capabilities: Capabilities) -> int:
        """K is split where it is too long for its bound, or where too few tiles would leave the GPU idle."""
        k, threads = matrices.step.terms, matrices.workgroups(*self.block) * self.threads
        return max(ceil_div(k, LONGEST_CHAIN // 2), splits_to_fill(threads, k, capabilities))


_SMALL = ProductTile(32, 32, 4, 4, 8, 1)
# With each, about how many multiplications one core of an H100 does in a nanosecond. Only the ratios matter.
_GPU_RATES = {
    ProductTile(128, 128, 16, 8, 8, 2): 178,
    ProductTile(128, 128, 8, 8, 8, 2): 167,
    ProductTile(128, 64, 8, 8, 16, 1): 158,
    ProductTile(64, 128, 8, 8, 16, 1): 158,
    ProductTile(64, 64, 8, 4, 16, 2): 125,
    ProductTile(32, 32, 4, 4, 8, 2): 80,
    ProductTile(16, 128, 4, 4, 16, 2): 80,
}
_SOFTWARE_TILING = ProductTile(64, 64, 8, 8, 16, 1)
# The larger tile takes longer to compile, which only a product of so many multiplications earns back.
_WORTH_COMPILING = 2**25


def spreads_columns(matrices: Matrices, capabilities: Capabilities) -> bool:
    """Whether a thread's columns lie apart. Four neighbours that are not a vec4 of y would be stored word by word."""
    is_ragged = matrices.columns[-1].y == 1 and not matrices.stores_vec4s
    return is_ragged and matrices.step.terms <= _SHORT_SUM and not capabilities.software


def _for_spread_columns(tiling: ProductTile, m: int, capabilities: Capabilities) -> ProductTile:
    """Four columns to a thread, so that each 32 threads store one run of a row."""
    if m > tiling.tile_columns or capabilities.invocations < 4 * tiling.tile_rows:
        return replace(tiling, tile_rows=64, thread_rows=16, thread_columns=4)
    return replace(tiling, thread_rows=8, thread_columns=4)  # a lone tile needs more threads to hide its loads


def choose_tiling(matrices: Matrices, dtype: DType, capabilities: Capabilities) -> ProductTile:
    _, m, n, k = matrices.sizes

    def busiest_cores_time(tiling: ProductTile) -> float:
        splits = tiling.splits(matrices, capabilities)
        # A core with few threads mostly waits, and storing an output costs as much as a few terms.
        rounds = max(waves(matrices.workgroups(*tiling.block) * splits), 0.75 * BUSY_THREADS / tiling.threads)
        length = k / splits + tiling.thread_rows * tiling.thread_columns / 4
        return rounds * tiling.tile_rows * tiling.tile_columns * length / _GPU_RATES[tiling]

    if dtype.bits == 64:
        best = replace(_SMALL, item_bytes=8)
    elif capabilities.software:
        is_heavy = min(m, n) > 32 and math.prod(matrices.sizes) >= _WORTH_COMPILING
        best = _SOFTWARE_TILING if is_heavy else _SMALL
    else:
        best = _SMALL.or_cheaper({each: busiest_cores_time(each) for each in _GPU_RATES}, capabilities)
        if spreads_columns(matrices, capabilities) and best.tile_columns == 128 and best.tile_rows >= 64:
            best = _for_spread_columns(best, m, capabilities)
    return best.with_knobs(capabilities)


@dataclass(frozen=True)
class Feed:
    """How a workgroup fetches an operand's `side` x `depth` elements: in pieces of `width`, along either."""

    side: int
    depth: int
    threads: int
    width: int
    along_terms: bool
    value_type: str
    halves: bool  # its pieces stay packed float16 until they are staged

    @property
    def term_threads(self) -> int:
        return self.depth // self.width if self.along_terms else self.depth

    @property
    def side_threads(self) -> int:
        return self.threads // self.term_threads

    @property
    def gap(self) -> int:
        """How much of the side the threads cover with one piece each."""
        return self.side_threads * (1 if self.along_terms else self.width)

    @property
    def pieces(self) -> int:
        return ceil_div(self.side, self.gap)

    @property
    def has_idlers(self) -> bool:
        return self.gap > self.side

    @property
    def pitch(self) -> int:
        return self.side + (4 if self.along_terms else max(self.gap, 4) % (2 * _MOST_PADDING))

    @property
    def stored(self) -> str:
        return "vec2<u32>" if self.halves else "Vec4" if self.width == 4 else self.value_type
