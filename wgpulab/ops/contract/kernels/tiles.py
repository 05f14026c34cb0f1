"""A step computed in tiles."""

import math
from dataclasses import replace

from ....core.dtypes import FLOAT16, FLOAT32
from ....core.shapes import ceil_div
from ....numerics.bounds import LONGEST_CHAIN
from ....program import Capabilities, Dispatch, Tensor, Uniform, read, u32, vector
from ....program.tensor import Buffer
from ...map.casts import cast_into
from ..problem import Step
from .dots import add_splits
from .matrices import Matrices
from .passes import Passes, split_k
from .sources import Source
from .tiling import Feed, choose_tiling, spreads_columns

# A packed copy pays if each element is used so often, in a product of so many multiplications.
_PACKING_USES = 384
_PACKING_WORK = 2**29
_MANY_OUTPUTS = 2**18
_ADDING_WORKGROUP = 128


def _pays_to_pack(source: Source, uses: int, matrices: Matrices, capabilities: Capabilities) -> bool:
    if capabilities.software or source.packed_bytes > min(2 * source.tensor.nbytes, capabilities.largest_binding):
        return False
    # Vec4s of terms only cost more to stage, so less is gained there.
    times = 1 if source.width == 1 else 10 if source.along_terms else math.inf
    return uses >= times * _PACKING_USES and math.prod(matrices.sizes) >= times * _PACKING_WORK


def _pays_to_store_wide(y: Tensor, capabilities: Capabilities) -> bool:
    """Storing 16-bit floats one by one takes atomics, which for many of them cost more than a pass that casts."""
    is_narrow = y.dtype.is_float and y.dtype.bits == 16
    return is_narrow and not capabilities.software and _MANY_OUTPUTS <= y.size <= capabilities.largest_binding // 4


def storing(passes: Passes, step: Step, splits: int, in_vec4s: bool) -> tuple[Step, list[Dispatch]]:
    """The step with the buffer that its tiles store to, and the passes that make y of that."""
    if splits > 1:
        step, total = passes.split(step, splits)
        return step, add_splits(passes, total)
    if isinstance(y := step.y, Tensor) and not in_vec4s and _pays_to_store_wide(y, passes.capabilities):
        sums = Tensor(y.dtype.arithmetic, (y.size,))
        return replace(step, y=sums), cast_into(sums, y, passes.capabilities)
    return step, []


def tile_uniforms(matrices: Matrices, tiles: tuple[int, int], splits: int, depth: int) -> dict[str, Uniform]:
    batches, m, n, k = matrices.sizes
    sizes = {"tiles": vector("u32", tiles), "batches": u32(batches), "M": u32(m), "N": u32(n)}
    return sizes | split_k(k, splits, depth)


def can_fix_up(passes: Passes, step: Step) -> bool:
    """Say whether the product's sums are split, and the pass that adds the parts can be the wide pass too."""
    matrices, capabilities = Matrices.of(step), passes.capabilities
    if capabilities.software or passes.dtype != FLOAT32 or step.terms > LONGEST_CHAIN or step.kept[-1].size % 4:
        return False
    return choose_tiling(matrices, passes.dtype, capabilities).splits(matrices, capabilities) > 1


def _add_and_fix_up(passes: Passes, step: Step, parts: Buffer, splits: int) -> Dispatch:
    uniforms = {"splits": u32(splits), "bias_step": u32(step.kept[-1].c)}
    workgroups, options = ceil_div(step.y.size, 4 * _ADDING_WORKGROUP), {"workgroup": _ADDING_WORKGROUP}
    wide = replace(passes, arithmetic="wide")
    dispatch = wide.dispatch("add_splits", workgroups, step, {"batch": step.kept}, uniforms, options, ["y"])
    return replace(dispatch, bindings={**dispatch.bindings, "parts": read(parts, 4)})


def tiled(passes: Passes, step: Step, fixes_up: bool = False) -> list[Dispatch]:
    matrices, capabilities = Matrices.of(step), passes.capabilities
    step, (_, m, n, _) = matrices.step, matrices.sizes
    tiling = choose_tiling(matrices, passes.dtype, capabilities)
    splits = tiling.splits(matrices, capabilities)

    before, sources, feeds = [], {}, {}
    spaces, vec4s = matrices.spaces, ["y"] if matrices.stores_vec4s else []
    for name, side, uses in (("a", tiling.tile_rows, n), ("b", tiling.tile_columns, m)):
        source = Source.of(matrices, name)
        if _pays_to_pack(source, uses, matrices, capabilities):
            source, packing = source.packed()
            before.append(packing)
        halves = source.width == 4 and source.tensor.dtype == FLOAT16
        feed = Feed(
            side, tiling.depth, tiling.threads, source.width, source.along_terms, passes.dtype.value_type, halves
        )
        sources[name], feeds[f"{name}_feed"] = source.tensor, feed
        spaces |= source.spaces(name)
        vec4s += [name] if source.width == 4 else []
    step = replace(step, a=sources["a"], b=sources["b"])
    if fixes_up:
        step, _ = passes.split(step, splits)
        after = [_add_and_fix_up(passes, matrices.step, step.y, splits)]
    else:
        step, after = storing(passes, step, splits, matrices.stores_vec4s)

    uniforms = tile_uniforms(matrices, matrices.tiles(*tiling.block), splits, tiling.depth)
    spread = spreads_columns(matrices, capabilities)
    options = {"tiling": tiling, "unrolled": not capabilities.software, "spread": spread, **feeds}
    workgroups = matrices.workgroups(*tiling.block) * splits
    return [*before, passes.dispatch("tiled", workgroups, step, spaces, uniforms, options, vec4s), *after]
