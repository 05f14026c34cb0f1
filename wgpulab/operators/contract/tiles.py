"""A step as a batch of matrix products, computed in tiles."""

import math
from dataclasses import dataclass

from ...dtypes import FLOAT16
from ...numerics.bounds import LONGEST_CHAIN
from ...program import Dispatch, Tensor, u32, vector
from ...program.render import value_type
from ...shapes import ceil_div
from . import tiling as tilings
from .dots import add_chunks
from .passes import GPU_WORKGROUPS, Passes, chunking
from .problem import Axes, Axis, Step, count
from .tiling import Feed, Tiling

# Pairs of float16: the least subnormal of each sign, then -inf and a NaN.
_HARD_HALVES = (0x8001_0001, 0x7C01_FC00)


@dataclass(frozen=True)
class Matrices:
    step: Step
    rows: Axes  # those that only a varies along
    columns: Axes  # those that only b varies along
    batch: Axes

    @classmethod
    def of(cls, step: Step) -> "Matrices":
        # Columns are stored four at a time, so the output's last axis should be b's.
        if step.kept[-1].b == 0:
            step = step.swapped()
        rows = tuple(x for x in step.kept if x.a and not x.b)
        columns = tuple(x for x in step.kept if x.b and not x.a)
        batch = tuple(x for x in step.kept if bool(x.a) == bool(x.b))
        return cls(step, *(axes or (Axis(1),) for axes in (rows, columns, batch)))

    @property
    def suits_tiles(self) -> bool:
        shorter, longer = sorted((count(self.rows), count(self.columns)))
        return not self.step.gather and (shorter >= 8 or (shorter >= 3 and longer >= 256))

    def tiling(self, passes: Passes) -> Tiling:
        sizes = count(self.batch), count(self.rows), count(self.columns), self.step.terms
        return tilings.choose(*sizes, passes.dtype, passes.capabilities)

    def feed(self, buffer: str, tiling: Tiling, passes: Passes) -> Feed:
        step = self.step
        side, axes, source = (
            (tiling.tile_rows, self.rows, step.a) if buffer == "a" else (tiling.tile_columns, self.columns, step.b)
        )
        side_quads, term_quads = step.moves_quads(buffer, axes), step.moves_quads(buffer, step.summed)
        width = 4 if side_quads or term_quads else 1
        along_terms = term_quads if width == 4 else getattr(step.summed[-1], buffer) < getattr(axes[-1], buffer)
        halves = width == 4 and isinstance(source, Tensor) and source.dtype == FLOAT16
        return Feed(side, tiling.depth, tiling.threads, width, along_terms, value_type(passes.dtype), halves)


def tiled(passes: Passes, step: Step) -> list[Dispatch]:
    matrices = Matrices.of(step)
    step, tiling, software = matrices.step, matrices.tiling(passes), passes.capabilities.software
    batches, rows, columns = map(count, (matrices.batch, matrices.rows, matrices.columns))
    tiles = tiling.tiles(rows, columns)
    workgroups = batches * math.prod(tiles)
    to_fill = 1 if software else GPU_WORKGROUPS * 256 // (workgroups * tiling.threads)
    chunks = max(ceil_div(step.terms, LONGEST_CHAIN // 2), min(to_fill, step.terms // 128), 1)
    chunks = passes.capabilities.knob("chunks", chunks)
    rest = []
    if chunks > 1:
        step, total = passes.split(step, chunks)
        rest = add_chunks(passes, total)

    feeds = {name: matrices.feed(name, tiling, passes) for name in "ab"}
    quads = [name for name, feed in feeds.items() if feed.width == 4] + ["y"] * step.moves_quads("y", matrices.columns)
    uniforms = {
        "tiles": vector("u32", tiles),
        "batches": u32(batches),
        "rows": u32(rows),
        "columns": u32(columns),
        "hard_halves": vector("u32", _HARD_HALVES),
        **chunking(step.terms, chunks, tiling.depth),
    }
    options = {
        "tiling": tiling,
        "a_feed": feeds["a"],
        "b_feed": feeds["b"],
        "unrolled": passes.capabilities.knob("unrolled", not software),
        "vector_shared": passes.capabilities.knob("vs", 0),
    }
    spaces = {"batch": matrices.batch, "rows": matrices.rows, "columns": matrices.columns}
    helpers = ("contract/staging.wgsl",)
    return [passes.dispatch("tiled", workgroups * chunks, step, spaces, uniforms, options, quads, helpers), *rest]
