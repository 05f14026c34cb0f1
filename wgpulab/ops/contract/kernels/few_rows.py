"""A step with a few rows, computed by teams that each read their columns once for all of them."""

from ....core.dtypes import FLOAT32
from ....core.shapes import ceil_div
from ....numerics.bounds import LONGEST_CHAIN
from ....program import Dispatch
from ...spec.variants import WORKGROUP
from ..problem import Step
from .matrices import Matrices
from .passes import Passes
from .sources import Source
from .tiles import storing, tile_uniforms

KNOBS = {"workgroup": (64, 128, 256), "lanes": (16, 32, 64), "rows": (1, 2, 4, 8), "chunks": (1, 2, 4, 8)}
_MOST_ROWS = 8
_BUSY_THREADS = 512  # on one core
_LARGE_SIDE, _LARGE_MATRIX = 256, 2**20
_SHORTEST_SPLIT = 512


def refusal(matrices: Matrices, passes: Passes) -> str | None:
    if not passes.dtype.is_float or passes.dtype.arithmetic != FLOAT32:
        return "it computes in float32"
    a, b = (Source.of(matrices, name) for name in "ab")
    if (a.width, b.width) != (4, 4) or not a.along_terms:
        return "it reads the rows in aligned vec4s of terms, and the matrix in aligned vec4s"
    return None


def pays(step: Step) -> bool:
    _, m, n, k = Matrices.of(step).sizes
    return 1 < m <= _MOST_ROWS and min(n, k) >= _LARGE_SIDE and n * k >= _LARGE_MATRIX


def multiply(passes: Passes, step: Step) -> list[Dispatch]:
    matrices, capabilities = Matrices.of(step), passes.capabilities
    step, (batches, m, n, k) = matrices.step, matrices.sizes
    a, b = (Source.of(matrices, name) for name in "ab")
    wanted = capabilities.cores * _BUSY_THREADS // (batches * ceil_div(n, 4))
    lanes = capabilities.knob("lanes", max(each for each in KNOBS["lanes"] if each <= max(wanted, 16)))
    # Where columns are neighbours in memory, more teams read longer runs of them.
    workgroup = capabilities.knob("workgroup", 64 if b.along_terms else WORKGROUP)
    tiles = ceil_div(m, capabilities.knob("rows", _MOST_ROWS)), ceil_div(n, 4 * workgroup // lanes)
    workgroups = batches * tiles[0] * tiles[1]
    to_fill = 1 if capabilities.software else min(wanted // (2 * lanes), k // _SHORTEST_SPLIT)
    splits = max(ceil_div(k, lanes * LONGEST_CHAIN // 2), capabilities.knob("chunks", to_fill), 1)

    vec4s = ["a", "b", *(["y"] if matrices.stores_vec4s else [])]
    step, after = storing(passes, step, splits, matrices.stores_vec4s)
    uniforms = tile_uniforms(matrices, tiles, splits, 4 * lanes)
    options = {"workgroup": workgroup, "lanes": lanes, "block_rows": ceil_div(m, tiles[0])}
    options |= {"along_terms": b.along_terms, "unrolled": not capabilities.software}
    spaces = matrices.spaces | a.spaces("a") | b.spaces("b")
    return [passes.dispatch("few_rows", workgroups * splits, step, spaces, uniforms, options, vec4s), *after]
