"""A step with a few rows, computed by teams that each read their columns once for all of them."""

from ....core.dtypes import FLOAT32
from ....core.shapes import ceil_div
from ....numerics.bounds import LONGEST_CHAIN
from ....program import Dispatch
from ...spec.variants import WORKGROUP
from ..problem import Step
from .matrices import Matrices
from .passes import GPU_CORES, Passes
from .sources import Source
from .tiles import storing, tile_uniforms

KNOBS = {"workgroup": (64, 128, 256), "lanes": (16, 32, 64), "rows": (1, 2, 4, 8), "chunks": (1, 2, 4, 8)}
_MOST_ROWS = 8
_BUSY_THREADS = 512  # on one core
_LARGE_SIDE, _LARGE_MATRIX = 256, 2**20
_SHORTEST_CHUNK = 512


def refusal(matrices: Matrices, passes: Passes) -> str | None:
    if not passes.dtype.is_float or passes.dtype.arithmetic != FLOAT32:
        return "it computes in float32"
    a, b = (Source.of(matrices, name) for name in "ab")
    if (a.width, b.width) != (4, 4) or not a.along_terms:
        return "it reads the rows in aligned quads of terms, and the matrix in aligned quads"
    return None


def pays(step: Step) -> bool:
    _, rows, columns, terms = Matrices.of(step).sizes
    return 1 < rows <= _MOST_ROWS and min(columns, terms) >= _LARGE_SIDE and columns * terms >= _LARGE_MATRIX


def multiply(passes: Passes, step: Step) -> list[Dispatch]:
    matrices, capabilities = Matrices.of(step), passes.capabilities
    step, (batches, rows, columns, terms) = matrices.step, matrices.sizes
    a, b = (Source.of(matrices, name) for name in "ab")
    wanted = GPU_CORES * _BUSY_THREADS // (batches * ceil_div(columns, 4))
    lanes = capabilities.knob("lanes", max(each for each in KNOBS["lanes"] if each <= max(wanted, 16)))
    # Where columns are neighbours in memory, more teams read longer runs of them.
    workgroup = capabilities.knob("workgroup", 64 if b.along_terms else WORKGROUP)
    tiles = ceil_div(rows, capabilities.knob("rows", _MOST_ROWS)), ceil_div(columns, 4 * workgroup // lanes)
    workgroups = batches * tiles[0] * tiles[1]
    to_fill = 1 if capabilities.software else min(wanted // (2 * lanes), terms // _SHORTEST_CHUNK)
    chunks = max(ceil_div(terms, lanes * LONGEST_CHAIN // 2), capabilities.knob("chunks", to_fill), 1)

    quads = ["a", "b", *(["y"] if matrices.stores_quads else [])]
    step, after = storing(passes, step, chunks, matrices.stores_quads)
    uniforms = tile_uniforms(matrices, tiles, chunks, 4 * lanes)
    options = {"workgroup": workgroup, "lanes": lanes, "block_rows": ceil_div(rows, tiles[0])}
    options |= {"along_terms": b.along_terms, "unrolled": not capabilities.software}
    spaces = matrices.spaces | a.spaces("a") | b.spaces("b")
    return [passes.dispatch("few_rows", workgroups * chunks, step, spaces, uniforms, options, quads), *after]
