"""The shape of fused Attention's tiles."""

from dataclasses import dataclass, replace

from ...core.shapes import ceil_div
from ...program import Capabilities
from ..contract.kernels.passes import GPU_CORES
from .problem import Attention

_SIDES = {"tile_rows": (32, 64, 128), "tile_keys": (32, 64, 128), "thread_rows": (4, 8), "lanes": (8, 16, 32)}
_SIDES |= {"depth": (16, 32)}
KNOBS = {**_SIDES, "chunks": (1, 2, 3, 4, 8, 16)}
_QUAD_BYTES = 16
_BUSY_THREADS = 256  # on one core
_SHORTEST_CHUNK = 128


@dataclass(frozen=True)
class Tiling:
    tile_rows: int
    tile_keys: int
    thread_rows: int
    lanes: int  # the threads that share a row
    depth: int  # the elements of each query and key that are staged at once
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
    def value_keys(self) -> int:
        """The keys in a slice of V: as many as take the room of a slice of Q and K."""
        fitting = (self.query_pieces + self.key_pieces) * self.threads // (self.sum_quads * self.lanes)
        return min(1 << max(fitting, 4).bit_length() - 1, self.tile_keys)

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
        return max(factors, self.value_pieces * self.threads)

    def refusal(self, capabilities: Capabilities) -> str | None:
        if not (self.score_quads and self.query_pieces and self.key_pieces):
            return "its tile is too small for so many threads"
        if self.threads > capabilities.invocations:
            return f"its tile needs {self.threads:,} threads, and the adapter allows {capabilities.invocations:,}"
        terms, shares = self.tile_keys // 4 * (self.tile_rows + 1), self.tile_rows // 4 * self.lanes
        if (needed := _QUAD_BYTES * (self.staged_quads + terms + shares)) > capabilities.workgroup_bytes:
            return f"its tile needs {needed:,} bytes, and the adapter allows {capabilities.workgroup_bytes:,}"
        return None

    def chunks(self, problem: Attention, capabilities: Capabilities) -> int:
        """The keys are split where too few tiles would leave the GPU idle."""
        threads = problem.key_heads * ceil_div(problem.rows, self.tile_rows) * self.threads
        to_fill = 1 if capabilities.software else GPU_CORES * _BUSY_THREADS // threads
        return capabilities.knob("chunks", max(min(to_fill, problem.keys // _SHORTEST_CHUNK), 1))


def choose_tiling(problem: Attention, capabilities: Capabilities) -> Tiling:
    quads = problem.v.size // 4
    best = Tiling(32, 32, 4, 8, 16, quads)
    if not capabilities.software:
        larger = Tiling(32, 64, 4, 8, 16, quads) if quads <= 24 else Tiling(32, 64, 4, 16, 32, quads)
        best = best if larger.refusal(capabilities) else larger
    return replace(best, **{name: capabilities.knob(name, getattr(best, name)) for name in _SIDES})
