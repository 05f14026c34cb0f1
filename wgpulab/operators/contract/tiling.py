"""The shape of a tile, and how its threads share the loads."""

from dataclasses import dataclass, fields

from ...dtypes import DType
from ...program import Capabilities
from ...shapes import ceil_div
from .passes import GPU_WORKGROUPS

KNOBS = {
    "tile_rows": (16, 32, 64, 128, 256),
    "tile_columns": (32, 64, 128, 256),
    "thread_rows": (4, 8, 16),
    "thread_columns": (4, 8, 16),
    "depth": (8, 16, 32),
}
_MOST_PADDING = 16  # elements after each staged term


@dataclass(frozen=True)
class Tiling:
    tile_rows: int
    tile_columns: int
    thread_rows: int
    thread_columns: int
    depth: int

    @property
    def threads(self) -> int:
        return self.tile_rows // self.thread_rows * (self.tile_columns // self.thread_columns)

    def tiles(self, rows: int, columns: int) -> tuple[int, int]:
        return ceil_div(rows, self.tile_rows), ceil_div(columns, self.tile_columns)

    def obstacle(self, dtype: DType, capabilities: Capabilities) -> str | None:
        if self.tile_rows < 4 * self.thread_rows or self.tile_columns < 8 * self.thread_columns:
            return "a tile must be at least 4 threads tall and 8 wide"
        if self.threads > capabilities.invocations:
            return f"its tile needs {self.threads:,} threads, and the adapter allows {capabilities.invocations:,}"
        staged = 2 * self.depth * (self.tile_rows + self.tile_columns + 2 * _MOST_PADDING) * max(dtype.size, 4)
        if staged > capabilities.workgroup_bytes:
            return f"its stages need {staged:,} bytes, and the adapter allows {capabilities.workgroup_bytes:,}"
        return None


_SMALL = Tiling(32, 32, 4, 4, 8)
# Each with its share of the best one's speed, on a product that fills the GPU with whole tiles.
_GPU_TILINGS = {
    Tiling(128, 128, 8, 8, 16): 1.0,
    Tiling(128, 64, 8, 8, 8): 0.95,
    Tiling(64, 128, 8, 8, 8): 0.95,
    Tiling(64, 64, 4, 4, 16): 0.65,
    Tiling(16, 128, 4, 4, 16): 0.45,
    _SMALL: 0.45,
}
_SOFTWARE_TILING = Tiling(64, 64, 8, 8, 8)
# Multiplications that take a software driver as long as compiling the larger tile does.
_WORTH_COMPILING = 2**23


def choose(batches: int, rows: int, columns: int, terms: int, dtype: DType, capabilities: Capabilities) -> Tiling:
    def time(tiling: Tiling) -> float:
        down, across = tiling.tiles(rows, columns)
        # While the last workgroups finish, half of the GPU is idle.
        workgroups = batches * down * across + GPU_WORKGROUPS / 2
        return workgroups * tiling.tile_rows * tiling.tile_columns / _GPU_TILINGS[tiling]

    if dtype.bits == 64:
        best = _SMALL
    elif capabilities.software:
        is_heavy = min(rows, columns) > 32 and batches * rows * columns * terms >= _WORTH_COMPILING
        best = _SOFTWARE_TILING if is_heavy else _SMALL
    else:
        best = min((each for each in _GPU_TILINGS if not each.obstacle(dtype, capabilities)), key=time)
    return Tiling(*(capabilities.knob(each.name, getattr(best, each.name)) for each in fields(Tiling)))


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
        return "vec2<u32>" if self.halves else "Quad" if self.width == 4 else self.value_type
