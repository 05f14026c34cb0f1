"""A float16 step computed with subgroup matrices, which are a GPU's tensor cores."""

import math
from dataclasses import dataclass, replace

from ....core.dtypes import FLOAT16, UINT32
from ....core.shapes import ceil_div
from ....numerics.bounds import LONGEST_CHAIN
from ....program import Capabilities, Dispatch
from ..problem import Step
from .matrices import Matrices
from .passes import GPU_CORES, Passes
from .sources import Source
from .tiles import storing, tile_uniforms

KNOBS = {
    "tile_rows": (32, 64, 128, 256),
    "tile_columns": (32, 64, 128, 256),
    "down": (1, 2, 4),
    "across": (1, 2, 4),
    "depth": (32, 64),
    "stages": (1, 2),
}
_PIECE, _PIECE_BYTES = 8, 16
_SHORTEST_CHUNK = 512
_PACKING_USES = 32


@dataclass(frozen=True)
class Tiling:
    side: int  # of a fragment
    subgroup_size: int
    tile_rows: int
    tile_columns: int
    down: int = 2  # the subgroups along each side of the tile
    across: int = 2
    depth: int = 32
    stages: int = 1

    @property
    def threads(self) -> int:
        return self.down * self.across * self.subgroup_size

    @property
    def fragments(self) -> tuple[int, int]:
        return self.tile_rows // (self.down * self.side), self.tile_columns // (self.across * self.side)

    def pieces(self, side: int) -> int:
        """That each thread fetches of an operand, in each step."""
        return side * self.depth // (_PIECE * self.threads)

    @property
    def staged_pieces(self) -> int:
        """For the operands, with a gap after each line whichever way the lines run, or else for the sums."""
        sides = self.tile_rows, self.tile_columns
        operands = sum(side * self.depth // _PIECE + max(side, self.depth) for side in sides)
        return max(self.stages * operands, self.down * self.side * (self.tile_columns // 4 + 1))

    def tiles(self, matrices: Matrices) -> tuple[int, int]:
        _, rows, columns, _ = matrices.sizes
        return ceil_div(rows, self.tile_rows), ceil_div(columns, self.tile_columns)

    def workgroups(self, matrices: Matrices) -> int:
        return matrices.sizes[0] * math.prod(self.tiles(matrices))

    def refusal(self, capabilities: Capabilities) -> str | None:
        if not all((*self.fragments, self.pieces(self.tile_rows), self.pieces(self.tile_columns))):
            return "its tile is too small for so many subgroups"
        if self.threads < max(self.tile_rows // _PIECE, self.tile_columns // 4, self.depth // _PIECE):
            return "its tile is too large for so few threads"
        if self.threads > capabilities.invocations:
            return f"its tile needs {self.threads:,} threads, and the adapter allows {capabilities.invocations:,}"
        if (needed := _PIECE_BYTES * self.staged_pieces) > capabilities.workgroup_bytes:
            return f"its stages need {needed:,} bytes, and the adapter allows {capabilities.workgroup_bytes:,}"
        return None


def _choose_tiling(matrices: Matrices, capabilities: Capabilities) -> Tiling:
    """The largest tile that the matrix fills, and that leaves no core idle."""
    _, rows, columns, _ = matrices.sizes
    sides = [] if capabilities.software else [(128, 128), (64, 128), (128, 64), (64, 64)]
    candidates = (Tiling(capabilities.matrix_side, capabilities.subgroup_size, *each) for each in sides)
    suited = (
        each
        for each in candidates
        if each.tile_rows < 2 * rows and each.tile_columns < 2 * columns and each.workgroups(matrices) >= GPU_CORES - 4
        if not each.refusal(capabilities)
    )
    small = Tiling(capabilities.matrix_side, capabilities.subgroup_size, 32, 32 if capabilities.software else 64)
    best = next(suited, small)
    return replace(best, **{name: capabilities.knob(name, getattr(best, name)) for name in KNOBS})


def refusal(steps: list[Step], passes: Passes) -> str | None:
    capabilities = passes.capabilities
    if not capabilities.matrix_side:
        return "this adapter has no subgroup matrices that are known to be exact; adapter='dawn' may"
    if passes.dtype != FLOAT16:
        return "tensor cores take float16"
    if len(steps) != 1 or steps[0].gather or not steps[0].terms:
        return "it takes one plain matrix product"
    matrices = Matrices.of(steps[0])
    sources = (Source.of(matrices, name) for name in "ab")
    if any(each.width == 1 and each.packed_bytes > capabilities.largest_binding for each in sources):
        return "a copy of an operand that is laid out for it would not fit one buffer"
    return _choose_tiling(matrices, capabilities).refusal(capabilities)


def pays(step: Step) -> bool:
    """An operand that is not in quads is copied first, which only pays if each element is used often."""
    matrices = Matrices.of(step)
    _, rows, columns, _ = matrices.sizes
    uses = {"a": columns, "b": rows}
    return matrices.suits_tiles and all(Source.of(matrices, x).width == 4 or uses[x] >= _PACKING_USES for x in uses)


def _width(source: Source) -> int:
    """8 if each piece is one aligned access, and else 4."""
    along, other = (source.summed, source.side) if source.along_terms else (source.side, source.summed)
    sizes = [along[-1].size, source.tensor.size, *(axis.a for axis in (*along[:-1], *other, *source.batch))]
    return 4 if any(each % _PIECE for each in sizes) else _PIECE


def multiply(passes: Passes, step: Step) -> list[Dispatch]:
    matrices, capabilities = Matrices.of(step), passes.capabilities
    step, tiling = matrices.step, _choose_tiling(matrices, capabilities)
    to_fill = 1 if capabilities.software else 2 * GPU_CORES // tiling.workgroups(matrices)
    to_fill = min(to_fill, step.terms // _SHORTEST_CHUNK) if to_fill > 2 else 1
    chunks = max(ceil_div(step.terms, LONGEST_CHAIN // 2), to_fill, 1)

    before, tensors, feeds = [], {}, []
    spaces = {"batch": matrices.batch, "rows": matrices.rows, "columns": matrices.columns}
    quads = ["a", "b", *(["y"] if step.moves_quads("y", matrices.columns) else [])]
    for name, side, role, size in (
        ("a", "rows", "left", tiling.tile_rows),
        ("b", "columns", "right", tiling.tile_columns),
    ):
        source = Source.of(matrices, name)
        if source.width == 1:
            source, packing = source.packed()
            before.append(packing)
        tensor, width = source.tensor, _width(source)
        tensors[name] = tensor.reshaped((tensor.size // 2,), UINT32) if width == _PIECE else tensor
        feeds.append((name, side, role, source.along_terms, width, tiling.pieces(size)))
        spaces |= source.spaces(name)
    step, after = storing(passes, replace(step, a=tensors["a"], b=tensors["b"]), chunks, "y" in quads)

    uniforms = tile_uniforms(matrices, tiling.tiles(matrices), chunks, tiling.depth)
    options = {"tiling": tiling, "feeds": tuple(feeds), "unrolled": not capabilities.software}
    workgroups = tiling.workgroups(matrices) * chunks
    return [*before, passes.dispatch("tensor_cores", workgroups, step, spaces, uniforms, options, quads), *after]
