"""The shape of Attention's tiles on tensor cores."""

from dataclasses import dataclass, replace

from ...core.dtypes import FLOAT16
from ...core.shapes import ceil_div
from ...program import Capabilities
from ..common.tiling import Tiling, waves
from ..contract.kernels import tensor_cores
from ..contract.kernels.tensor_cores import PIECE, PIECE_BYTES
from . import tiling
from .problem import Attention

KNOBS = {"tile_rows": (16, 32, 64, 128), "tile_keys": (32, 64, 128), "chunks": tiling.KNOBS["chunks"]}
_GPU_TILES = (64, 32), (128, 32), (64, 64)  # rows and keys
_WAITING_SUBGROUPS = 6.7  # A wave of workgroups takes as long as if it had so many more subgroups.


@dataclass(frozen=True)
class AttentionFragmentTile(Tiling):
    side: int  # of a fragment
    subgroup_size: int
    size: int  # of a key or a value, whichever is longer
    tile_rows: int
    tile_keys: int

    @property
    def lanes(self) -> int:
        """So many threads share a row."""
        return self.subgroup_size // self.side

    @property
    def threads(self) -> int:
        return self.tile_rows * self.lanes

    def fragments(self, length: int) -> int:
        return ceil_div(length, self.side)

    @property
    def nbytes(self) -> int:
        line = self.fragments(self.size) * self.side // PIECE | 1
        return PIECE_BYTES * (
            self.tile_keys * line + self.tile_rows * (self.tile_keys // 4 + 1) + self.fragments(self.tile_rows)
        )

    @property
    def misfit(self) -> str | None:
        fits = self.lanes and not self.tile_keys % self.subgroup_size
        return None if fits else "each thread must own whole fragments of its row"


def choose_tiling(problem: Attention, capabilities: Capabilities) -> AttentionFragmentTile:
    side, size = capabilities.matrix_side, max(problem.q.size, problem.v.size)
    # Mesa compiles each multiply of fragments anew, so there a tile has the fewest keys that its threads can share.
    fewest_keys = capabilities.subgroup_size if capabilities.software else 32
    small = AttentionFragmentTile(side, capabilities.subgroup_size, size, 32, fewest_keys)

    def busiest_cores_time(tile: AttentionFragmentTile) -> float:
        own = waves(problem.key_heads * ceil_div(problem.rows, tile.tile_rows), capabilities)
        resident = max(capabilities.workgroup_bytes // tile.nbytes, 1)
        whole, first_wave = (
            count * tile.tile_rows / side + ceil_div(count, resident) * _WAITING_SUBGROUPS
            for count in (own, min(own, resident))
        )
        # A causal mask halves the work, but the first wave has the last rows, which still see all the keys.
        return max(whole / 2, first_wave) if problem.node.attrs["is_causal"] else whole

    tiles = [replace(small, tile_rows=rows, tile_keys=keys) for rows, keys in _GPU_TILES if not capabilities.software]
    costs = {each: busiest_cores_time(each) for each in tiles}
    return small.or_cheaper(costs, capabilities).with_knobs(capabilities)


def refusal(problem: Attention, capabilities: Capabilities) -> str | None:
    is_half = all(each.dtype == FLOAT16 for each in problem.node.tensors[:3])
    if reason := tensor_cores.unusable(is_half, capabilities):
        return reason
    if problem.q.size % PIECE or problem.v.size % PIECE:
        return f"a head's size must be a multiple of {PIECE}"
    return choose_tiling(problem, capabilities).refusal(capabilities)
