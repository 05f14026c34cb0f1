"""The shape of a tile, and how its threads share the loads."""

import math
from dataclasses import dataclass, replace

from ....core.dtypes import FLOAT32, DType
from ....core.shapes import ceil_div, round_up
from ....numerics.bounds import LONGEST_CHAIN
from ....program import Capabilities, Tensor
from ...common.tiling import Tiling, waves
from .matrices import Matrices

_SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128)
KNOBS = {
    "tile_rows": (16, 32, 64, 128, 256),
    "tile_columns": (32, 64, 128, 256),
    "thread_rows": (4, 8, 16),
    "thread_columns": (4, 8, 16),
    "depth": (8, 16, 32),
    "stages": (1, 2),
    "chunks": _SPLITS,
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
        """K is split where it is too long for its bound, or where that keeps more of a GPU's cores busy."""
        fastest = 1 if capabilities.software else _fastest(self, matrices, capabilities)[1]
        return max(ceil_div(matrices.step.terms, LONGEST_CHAIN // 2), capabilities.knob("chunks", fastest))


_SMALL = ProductTile(32, 32, 4, 4, 8, 1)
# The cost model was fitted to the times of these tiles and their splits on 19 shapes, on an H200. With each tile
# stands how many multiplications one busy core does in a nanosecond.
_GPU_RATES = {
    ProductTile(128, 128, 16, 8, 8, 2): 227,
    ProductTile(64, 128, 8, 8, 16, 1): 212,
    ProductTile(128, 64, 8, 8, 16, 1): 205,
    ProductTile(64, 64, 8, 4, 16, 2): 197,
    ProductTile(32, 64, 4, 4, 16, 2): 160,
    ProductTile(32, 32, 4, 4, 8, 2): 125,
    ProductTile(16, 128, 4, 4, 16, 2): 109,
}
_OTHER_RATE = 190
_WAITING_THREADS = 67  # A wave of workgroups takes as long as if it had so many more threads.
_STORING_TERMS = 7  # Storing a sum takes as long as adding so many terms to it.
_PART_TIME = 0.16  # for one core to write and read one partial sum, in nanoseconds
_PASS_TIME = 2500
_MOST_PARTS = 80_000  # For each core. More would not stay in the cache.
_SHORTEST_SPLIT = 64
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


def _fastest(tiling: ProductTile, matrices: Matrices, capabilities: Capabilities) -> tuple[float, int]:
    """Give the least time that the busiest core needs with this tile, and the splits of K that it takes."""
    k, outputs, tiles = matrices.step.terms, matrices.step.y.size, matrices.workgroups(*tiling.block)
    resident = max(capabilities.workgroup_bytes // tiling.nbytes, 1)
    for_a_term = tiling.tile_rows * tiling.tile_columns / _GPU_RATES.get(tiling, _OTHER_RATE)
    # In float32, the pass that adds the parts can take the place of the wide one.
    is_merged = isinstance(y := matrices.step.y, Tensor) and y.dtype == FLOAT32 and matrices.stores_vec4s

    def time(splits: int) -> float:
        own = waves(tiles * splits, capabilities)
        rounds = own + ceil_div(own, resident) * _WAITING_THREADS / tiling.threads
        adding = _PART_TIME * splits * outputs / capabilities.cores + (0 if is_merged else _PASS_TIME)
        return rounds * for_a_term * (round_up(ceil_div(k, splits), tiling.depth) + _STORING_TERMS) + adding * (
            splits > 1
        )

    least = max(ceil_div(k, LONGEST_CHAIN // 2), 1)
    most = min(
        k // _SHORTEST_SPLIT,
        _MOST_PARTS * capabilities.cores // max(outputs, 1),
        capabilities.largest_binding // max(8 * outputs, 1),
    )
    return min((time(each), each) for each in (least, *(each for each in _SPLITS if least < each <= most)))


def choose_tiling(matrices: Matrices, dtype: DType, capabilities: Capabilities) -> ProductTile:
    _, m, n, _ = matrices.sizes
    if dtype.bits == 64:
        best = replace(_SMALL, item_bytes=8)
    elif capabilities.software:
        is_heavy = min(m, n) > 32 and math.prod(matrices.sizes) >= _WORTH_COMPILING
        best = _SOFTWARE_TILING if is_heavy else _SMALL
    else:
        best = _SMALL.or_cheaper({each: _fastest(each, matrices, capabilities)[0] for each in _GPU_RATES}, capabilities)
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

    @property
    def reader(self) -> str:
        """This is the WGSL that reads a piece, given the binding's name and an index."""
        return "{}_words[{}]" if self.halves else "{}_get4({})" if self.width == 4 else "{}_get({})"

    @property
    def unpacker(self) -> str:
        return "unpack_halves" if self.halves else ""
