"""The shape of Attention's tiles on tensor cores."""

from dataclasses import dataclass, replace

from ...core.dtypes import FLOAT16
from ...core.shapes import ceil_div
from ...program import Capabilities
from ..common.tiling import Tiling
from ..contract.kernels import tensor_cores
from ..contract.kernels.tensor_cores import PIECE, PIECE_BYTES
from . import tiling
from .problem import Attention

KNOBS = {"tile_rows": (16, 32, 64, 128), "tile_keys": (32, 64, 128), "chunks": tiling.KNOBS["chunks"]}
_SHORT_HEAD = 64


@dataclass(frozen=True)
class AttentionFragmentTile(Tiling):
    side: int  # of a fragment
    lanes: int  # the threads that share a row
    size: int  # of a key or a value, whichever is longer
    tile_rows: int
    tile_keys: int

    @property
    def threads(self) -> int:
        return self.tile_rows * self.lanes

    def fragments(self, length: int) -> int:
        return ceil_div(length, self.side)

    @property
    def nbytes(self) -> int:
        line = self.fragments(self.size) * self.side // PIECE | 1
        return PIECE_BYTES * (self.tile_keys * line + self.tile_rows * (self.tile_keys // 4 + 1))

    @property
    def misfit(self) -> str | None:
        fits = self.lanes and not self.tile_keys % (self.side * self.lanes)
        return None if fits else "each thread must own whole fragments of its row"


def choose_tiling(problem: Attention, capabilities: Capabilities) -> AttentionFragmentTile:
    side, size = capabilities.matrix_side, max(problem.q.size, problem.v.size)
    # Mesa compiles each multiply of fragments anew, so there a tile has the fewest keys that its threads can share.
    fewest_keys = capabilities.subgroup_size if capabilities.software else 32
    small = AttentionFragmentTile(side, capabilities.subgroup_size // side, size, 32, fewest_keys)
    # A GPU holds more workgroups with fewer keys each. That pays unless the sums, which each tile renews, are long.
    choices = () if capabilities.software else (64, 32) if size > _SHORT_HEAD else (32,)
    costs = {replace(small, tile_rows=64, tile_keys=keys): rank for rank, keys in enumerate(choices)}
    return small.or_cheaper(costs, capabilities).with_knobs(capabilities)


def refusal(problem: Attention, capabilities: Capabilities) -> str | None:
    is_half = all(each.dtype == FLOAT16 for each in problem.node.tensors[:3])
    if reason := tensor_cores.unusable(is_half, capabilities):
        return reason
    if problem.q.size % PIECE or problem.v.size % PIECE:
        return f"a head's size must be a multiple of {PIECE}"
    return choose_tiling(problem, capabilities).refusal(capabilities)
