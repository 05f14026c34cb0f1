"""The shape of fused Attention's tiles."""

from dataclasses import dataclass, replace

from ...core.shapes import ceil_div
from ...program import Capabilities
from ..contract.kernels.passes import GPU_CORES
from .problem import Attention

_SIDES = {"tile_rows": (32, 64, 128), "tile_keys": (32, 64, 128), "thread_rows": (4, 8), "lanes": (8, 16, 32)}
_SIDES |= {"depth": (16, 32), "value_keys": (8, 16, 32)}
KNOBS = {**_SIDES, "chunks": (1, 2, 3, 4, 8, 16)}
_QUAD_BYTES = 16
_BUSY_THREADS = 256  # on one core
_SHORTEST_CHUNK = 128
_TALL_GAIN = 1.1


@dataclass(frozen=True)
class Tiling:
    tile_rows: int
    tile_keys: int
    thread_rows: int
    lanes: int  # the threads that share a row
    depth: int  # the elements of each query and key that are staged at once
    value_keys: int  # the values that are
    value_quads: int

    @property
    def threads(self) -> int:
        return self.tile_rows // self.thread_rows * self.lanes

    @property
    def score_quads(self) -> int:
        """That a thread holds of each of its rows."""
        return self.tile_keys // (4 * self.lanes)

    @property
    def sum_quads(self) -> int:
        return ceil_div(self.value_quads, self.lanes)

    @property
    def query_pieces(self) -> int:
        """The quads that a thread fetches for each slice."""
        return self.tile_rows * self.depth // (4 * self.threads)

    @property
    def key_pieces(self) -> int:
        return self.tile_keys * self.depth // (4 * self.threads)

    @property
    def value_pieces(self) -> int:
        return ceil_div(self.value_keys * self.sum_quads * self.lanes, self.threads)

    @property
    def pieces(self) -> int:
        return max(self.query_pieces + self.key_pieces, self.value_pieces)

    @property
    def padding(self) -> int:
        return 32 // self.depth

    @property
    def staged_quads(self) -> int:
        factors = self.depth // 4 * (self.tile_rows + self.tile_keys + self.padding)
        return max(factors, self.tile_keys // 4 * (self.tile_rows + 1) + self.value_pieces * self.threads)

    def refusal(self, capabilities: Capabilities) -> str | None:
        if not (self.score_quads and self.query_pieces and self.key_pieces):
            return "its tile is too small for so many threads"
        shares = self.tile_rows // 4 * self.lanes
        return capabilities.refusal_of_tile(self.threads, _QUAD_BYTES * (self.staged_quads + shares))


def chunks(problem: Attention, tile_rows: int, workgroup: int, capabilities: Capabilities) -> int:
    """The keys are split where too few tiles would leave the GPU idle."""
    threads = problem.key_heads * ceil_div(problem.rows, tile_rows) * workgroup
    to_fill = 1 if capabilities.software else GPU_CORES * _BUSY_THREADS // threads
    return capabilities.knob("chunks", max(min(to_fill, problem.keys // _SHORTEST_CHUNK), 1))


def _busiest_cores_rows(problem: Attention, tiling: Tiling) -> int:
    return ceil_div(problem.key_heads * ceil_div(problem.rows, tiling.tile_rows), GPU_CORES) * tiling.tile_rows


def choose_tiling(problem: Attention, capabilities: Capabilities) -> Tiling:
    quads = problem.v.size // 4
    best = Tiling(32, 32, 4, 8, 16, 8, quads)
    if not capabilities.software:
        depth = 16 if problem.q.size % 32 else 32
        tall = Tiling(64, 32, 4, 8, depth, 16 if quads <= 16 else 8, quads)
        wide = Tiling(32, 64, 4, 16, depth, 16, quads)
        # The tall one is a little faster, unless its fewer tiles leave some cores with much more to do than others.
        is_even = _busiest_cores_rows(problem, tall) <= _TALL_GAIN * _busiest_cores_rows(problem, wide)
        larger = tall if quads <= 24 and is_even else wide
        best = best if larger.refusal(capabilities) else larger
    return replace(best, **{name: capabilities.knob(name, getattr(best, name)) for name in _SIDES})
