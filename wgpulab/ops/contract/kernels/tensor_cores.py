"""A float16 step computed with subgroup matrices, which are a GPU's tensor cores."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from ....core.dtypes import FLOAT16, UINT32
from ....core.shapes import ceil_div
from ....numerics.bounds import LONGEST_CHAIN
from ....program import Binding, Capabilities, Dispatch, Uniform
from ...common.tiling import Tiling, waves
from ..problem import Step
from .matrices import Matrices
from .passes import Passes
from .sources import Source
from .tiles import storing, tile_uniforms

KNOBS = {
    "tile_rows": (16, 32, 64, 128, 256),
    "tile_columns": (32, 64, 96, 128, 192, 256),
    "down": (1, 2, 4),
    "across": (1, 2, 4),
    "depth": (32, 64, 128),
    "chunks": (1, 2, 3, 4, 6, 8, 16),
}
PIECE, PIECE_BYTES = 8, 16
_SHORTEST_SPLIT = 512
_PACKING_USES = 32


@dataclass(frozen=True)
class Unpacking:
    """A plug-in that stages b itself, as two parts that add up to it, and what that plug-in is given."""

    shader: str
    bindings: Mapping[str, Binding]
    uniforms: Mapping[str, Uniform]
    options: Mapping[str, Hashable]


class _Feed(NamedTuple):
    name: str
    side: str
    role: str
    along_terms: bool
    width: int
    is_regular: bool


@dataclass(frozen=True)
class FragmentTile(Tiling):
    side: int  # of a fragment
    subgroup_size: int
    parts: int  # of b
    tile_rows: int
    tile_columns: int
    down: int = 2  # the subgroups along each side of the tile
    across: int = 2
    depth: int = 32

    @property
    def threads(self) -> int:
        return self.down * self.across * self.subgroup_size

    @property
    def fragments(self) -> tuple[int, int]:
        return self.tile_rows // (self.down * self.side), self.tile_columns // (self.across * self.side)

    @property
    def b_fragments(self) -> list[tuple[int, int]]:
        """A subgroup's, each as its place along the columns and its part."""
        return [(j, part) for part in range(self.parts) for j in range(self.fragments[1])]

    @property
    def staged_pieces(self) -> int:
        """So many pieces hold the operands, with a gap after each line, or else the sums if those need more."""
        sides = self.tile_rows, *[self.tile_columns] * self.parts
        operands = sum(side * self.depth // PIECE + max(side, self.depth) for side in sides)
        return max(operands, self.down * self.side * (self.tile_columns // 4 + 1))

    @property
    def block(self) -> tuple[int, int]:
        return self.tile_rows, self.tile_columns

    @property
    def nbytes(self) -> int:
        return PIECE_BYTES * self.staged_pieces

    @property
    def misfit(self) -> str | None:
        for length, subgroups in ((self.tile_rows, self.down), (self.tile_columns, self.across)):
            if length % (subgroups * self.side) or length * self.depth % (PIECE * self.threads):
                return "its tile does not divide among so many subgroups"
        return "its tile is too wide for so few threads" if self.threads < self.tile_columns // 4 else None


# For b in one part and in two: a tile's rows, columns, subgroups down and across, and depth. With each, about how many
# nanoseconds one core of an H200 takes for a term of it. The times below are in nanoseconds too.
_GPU_TIMES: Mapping[int, Mapping[tuple[int, ...], float]] = {
    1: {
        (128, 256, 2, 4, 32): 24,
        (256, 128, 4, 2, 32): 25,
        (128, 192, 2, 4, 64): 19,
        (128, 128, 2, 4, 64): 14,
        (64, 128, 2, 4, 64): 9.5,
        (128, 64, 4, 2, 64): 9.5,
        (64, 64, 2, 2, 64): 6,
        (32, 64, 2, 2, 64): 3.7,
    },
    2: {(256, 128, 4, 2, 32): 57, (128, 128, 2, 4, 32): 35, (64, 128, 2, 4, 64): 18, (32, 64, 2, 2, 64): 7.5},
}
# Mesa's time to compile grows with the square of a subgroup's fragments, so its only tile gives each subgroup one.
_SOFTWARE_TIMES: Mapping[tuple[int, ...], float] = {(32, 32, 4, 4, 32): 1}
_WAITING_TIME = 7  # for the loads, however small the tile
_STORING_TERMS = 128  # that take as long as storing the sums does
_ADDING_TIME = 3000  # of the pass that adds up splits


def _choose_tiling(matrices: Matrices, capabilities: Capabilities, parts: int) -> FragmentTile:
    fixed, k = (capabilities.matrix_side, capabilities.subgroup_size, parts), matrices.step.terms
    known = _SOFTWARE_TIMES if capabilities.software else _GPU_TIMES[parts]
    times = {FragmentTile(*fixed, *sides): each for sides, each in known.items()}

    def busiest_cores_time(tiling: FragmentTile) -> float:
        splits = _splits(matrices, tiling, capabilities)
        for_a_term = max(
            waves(matrices.workgroups(*tiling.block) * splits, capabilities) * times[tiling], _WAITING_TIME
        )
        return for_a_term * (k / splits + _STORING_TERMS) + (_ADDING_TIME if splits > 1 else 0)

    costs = {each: busiest_cores_time(each) for each in times}
    return FragmentTile(*fixed, 32, 32).or_cheaper(costs, capabilities).with_knobs(capabilities)


def _splits(matrices: Matrices, tiling: FragmentTile, capabilities: Capabilities) -> int:
    """A sum is split where it is too long for its bound, or where most of the GPU would be idle."""
    k = matrices.step.terms
    # Large tiles leave too many partial sums.
    room = (
        0
        if capabilities.software or tiling.tile_rows > 64
        else 2 * capabilities.cores // matrices.workgroups(*tiling.block)
    )
    to_fill = min(room, k // _SHORTEST_SPLIT) if room > 2 else 1
    return max(ceil_div(k, LONGEST_CHAIN // 2), capabilities.knob("chunks", to_fill), 1)


def unusable(is_half: bool, capabilities: Capabilities) -> str | None:
    if not capabilities.matrix_side:
        return "this adapter has no subgroup matrices that are known to be exact; adapter='dawn' may"
    return None if is_half else "tensor cores take float16"


def refusal(matrices: Matrices, passes: Passes) -> str | None:
    return unusable(passes.dtype == FLOAT16, passes.capabilities) or matrices_refusal(matrices, passes.capabilities)


def matrices_refusal(matrices: Matrices, capabilities: Capabilities, unpacks: bool = False) -> str | None:
    sources = (Source.of(matrices, name) for name in ("a" if unpacks else "ab"))
    if any(each.width == 1 and each.packed_bytes > capabilities.largest_binding for each in sources):
        return "a copy of an operand that is laid out for it would not fit one buffer"
    return _choose_tiling(matrices, capabilities, 1 + unpacks).refusal(capabilities)


def pays(step: Step) -> bool:
    """An operand that is not in vec4s is copied first, which only pays if each element is used often."""
    matrices = Matrices.of(step)
    _, m, n, _ = matrices.sizes
    uses = {"a": n, "b": m}
    return matrices.suits_tiles and all(Source.of(matrices, x).width == 4 or uses[x] >= _PACKING_USES for x in uses)


def _width(source: Source) -> int:
    """8 if each piece is one aligned access, and else 4."""
    along, other = (source.summed, source.side) if source.along_terms else (source.side, source.summed)
    sizes = [along[-1].size, source.tensor.size, *(axis.a for axis in (*along[:-1], *other, *source.batch))]
    return 4 if any(each % PIECE for each in sizes) else PIECE


def multiply(passes: Passes, matrices: Matrices, unpacking: Unpacking | None = None) -> list[Dispatch]:
    step, tiling = matrices.step, _choose_tiling(matrices, passes.capabilities, 2 if unpacking else 1)
    splits = _splits(matrices, tiling, passes.capabilities)

    before, feeds, spaces = [], [], matrices.spaces
    vec4s = ["a", "b", *(["y"] if matrices.stores_vec4s else [])]
    for name, side, role in (("a", "rows", "left"), ("b", "columns", "right")):
        if name == "b" and unpacking:
            feeds.append(_Feed(name, side, role, along_terms=True, width=PIECE, is_regular=False))
            continue
        source = Source.of(matrices, name)
        if source.width == 1:
            source, packing = source.packed()
            before.append(packing)
        tensor, width = source.tensor, _width(source)
        tensor = tensor.reshaped((tensor.size // 2,), UINT32) if width == PIECE else tensor
        step = replace(step, a=tensor) if name == "a" else replace(step, b=tensor)
        feeds.append(_Feed(name, side, role, source.along_terms, width, source.summed[-1].size % tiling.depth == 0))
        spaces |= source.spaces(name)
    step, after = storing(passes, step, splits, matrices.stores_vec4s)

    uniforms = tile_uniforms(matrices, matrices.tiles(*tiling.block), splits, tiling.depth)
    options = {"tiling": tiling, "feeds": tuple(feeds), "unrolled": not passes.capabilities.software}
    tiles = passes.dispatch(
        "tensor_cores", matrices.workgroups(*tiling.block) * splits, step, spaces, uniforms, options, vec4s
    )
    if unpacking:
        tiles = replace(
            tiles,
            bindings={**tiles.bindings, **unpacking.bindings},
            uniforms={**tiles.uniforms, **unpacking.uniforms},
            options={**tiles.options, **unpacking.options},
            plugins=(unpacking.shader,),
        )
    return [*before, tiles, *after]
