"""The shape of fused Attention's tiles."""

from dataclasses import dataclass

from ...core.shapes import ceil_div
from ...program import Capabilities
from ..common.tiling import Tiling, splits_to_fill, waves
from .problem import Attention

KNOBS: dict[str, tuple[int, ...]] = {
    "tile_rows": (32, 64, 128),
    "tile_keys": (32, 64, 128),
    "thread_rows": (4, 8),
    "lanes": (8, 16, 32),
}
KNOBS |= {"depth": (16, 32), "value_keys": (8, 16, 32), "chunks": (1, 2, 3, 4, 8, 16)}
_VEC4_BYTES = 16
_TALL_GAIN = 1.1


@dataclass(frozen=True)
class AttentionTile(Tiling):
    tile_rows: int
    tile_keys: int
    thread_rows: int
    lanes: int  # the threads that share a row
    depth: int  # the elements of each query and key that are staged at once
    value_keys: int  # the values that are
    value_vec4s: int

    @property
    def threads(self) -> int:
        return self.tile_rows // self.thread_rows * self.lanes

    @property
    def score_vec4s(self) -> int:
        """A thread holds this many vec4s of scores for each of its rows."""
        return self.tile_keys // (4 * self.lanes)

    @property
    def sum_vec4s(self) -> int:
        return ceil_div(self.value_vec4s, self.lanes)

    @property
    def query_pieces(self) -> int:
        """The vec4s that a thread fetches for each slice."""
        return self.tile_rows * self.depth // (4 * self.threads)

    @property
    def key_pieces(self) -> int:
        return self.tile_keys * self.depth // (4 * self.threads)

    @property
    def value_pieces(self) -> int:
        return ceil_div(self.value_keys * self.sum_vec4s * self.lanes, self.threads)

    @property
    def pieces(self) -> int:
        return max(self.query_pieces + self.key_pieces, self.value_pieces)

    @property
    def padding(self) -> int:
        return 32 // self.depth

    @property
    def staged_vec4s(self) -> int:
        factors = self.depth // 4 * (self.tile_rows + self.tile_keys + self.padding)
        return max(factors, self.tile_keys // 4 * (self.tile_rows + 1) + self.value_pieces * self.threads)

    @property
    def nbytes(self) -> int:
        return _VEC4_BYTES * (self.staged_vec4s + self.tile_rows // 4 * self.lanes)

    @property
    def misfit(self) -> str | None:
        fits = self.score_vec4s and self.query_pieces and self.key_pieces
        return None if fits else "its tile is too small for so many threads"


def splits(problem: Attention, tile_rows: int, workgroup: int, capabilities: Capabilities) -> int:
    """The keys are split where too few tiles would leave the GPU idle."""
    threads = problem.key_heads * ceil_div(problem.rows, tile_rows) * workgroup
    return capabilities.knob("chunks", splits_to_fill(threads, problem.keys, capabilities))


def _busiest_cores_rows(problem: Attention, tiling: AttentionTile, capabilities: Capabilities) -> int:
    return waves(problem.key_heads * ceil_div(problem.rows, tiling.tile_rows), capabilities) * tiling.tile_rows


def choose_tiling(problem: Attention, capabilities: Capabilities) -> AttentionTile:
    vec4s = problem.v.size // 4
    best = AttentionTile(32, 32, 4, 8, 16, 8, vec4s)
    if not capabilities.software:
        depth = 16 if problem.q.size % 32 else 32
        tall = AttentionTile(64, 32, 4, 8, depth, 16 if vec4s <= 16 else 8, vec4s)
        wide = AttentionTile(32, 64, 4, 16, depth, 16, vec4s)
        # The tall one is a little faster, unless its fewer tiles leave some cores with much more to do than others.
        is_even = _busiest_cores_rows(problem, tall, capabilities) <= _TALL_GAIN * _busiest_cores_rows(
            problem, wide, capabilities
        )
        best = best.or_cheaper({tall if vec4s <= 24 and is_even else wide: 0}, capabilities)
    return best.with_knobs(capabilities)
