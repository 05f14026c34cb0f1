"""The sort family's variants, and which one suits a problem."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ...core.shapes import Shape, power_of_two_above
from ...program import Capabilities, Dispatch, Plan, read, write
from ..spec.variants import NAIVE, WORKGROUP, Kernels, Variant, per_thread
from . import passes
from .passes import Ranking

_SHORT_ROW = 64  # up to here, sorting several rows in one workgroup beats selecting from each
_MANY_ROWS = 1024
_LEAST_BLOCK, _LARGEST_BLOCK = 4, 64


@dataclass(frozen=True)
class TopK:
    ranking: Ranking
    shape: Shape  # of the outputs


def _block(ranking: Ranking) -> int:
    """The block size that balances ranking the blocks against ranking the elements of k of them."""
    balanced = power_of_two_above(math.isqrt(ranking.candidates // max(ranking.k, 1)))
    selectable = passes.most_selectable(ranking) // power_of_two_above(ranking.k)
    return min(balanced, _LARGEST_BLOCK, selectable if selectable >= 16 else _LARGEST_BLOCK)


def _choose(ranking: Ranking) -> str:
    has_blocks = ranking.blocks is None and ranking.candidates > 1024 and _block(ranking) >= _LEAST_BLOCK
    is_selectable = _SHORT_ROW < ranking.candidates <= passes.most_selectable(ranking)
    # Once there are rows enough to hide their extra passes, blocks are faster than selecting from whole rows.
    if has_blocks and ranking.rows >= _MANY_ROWS and ranking.candidates >= 64 * ranking.k:
        return "blocks"
    # With few threads to spare beyond k, select's limit lets too many candidates through.
    if is_selectable and 2 * ranking.k <= min(ranking.candidates, WORKGROUP):
        return "select"
    return "blocks" if has_blocks else "sort"


def _best_passes(ranking: Ranking) -> list[Dispatch]:
    return _PASSES[_choose(ranking)](ranking)


def _through_blocks(ranking: Ranking) -> list[Dispatch]:
    block = _block(ranking)
    find_keys, keys = passes.block_keys(ranking, block)
    of_blocks = Ranking.of(keys, ranking.k, largest=False)
    within = replace(ranking, blocks=of_blocks.indices, block=block)
    return [find_keys, *_best_passes(of_blocks), *_best_passes(within)]


def _count_ranks(ranking: Ranking) -> list[Dispatch]:
    x = ranking.x
    bindings = {"x": read(x), "values": write(ranking.values), "indices": write(ranking.indices)}
    return [per_thread("sort/naive.wgsl", x.size, bindings, dtype=x.dtype, largest=ranking.largest)]


_PASSES: dict[str, Callable[[Ranking], list[Dispatch]]] = {
    "sort": passes.sort,
    "select": passes.select,
    "blocks": _through_blocks,
    NAIVE: _count_ranks,
}
_SUMMARIES = {
    "sort": "A bitonic sort of each tile, then merges that keep the first k. For any k.",
    "select": "One workgroup for each row finds a limit, and ranks the few elements that meet it. For a small k.",
    "blocks": "Ranks blocks by their best element, then ranks the elements of the best k blocks. For long rows.",
    NAIVE: "The textbook rank sort, with plain compares.",
}


def _build(variant: str, problem: TopK, capabilities: Capabilities) -> Plan:
    # A larger tile saves merging, which pays once there are tiles enough for every core to have several.
    has_room = not capabilities.software and not capabilities.refusal_of_tile(2 * WORKGROUP, 2**15)
    is_large = problem.ranking.x.size > 3000 * capabilities.cores and problem.ranking.candidates > 1024
    ranking = replace(problem.ranking, has_large_tiles=has_room and is_large and variant == "sort")
    outputs = [ranking.values.reshaped(problem.shape), ranking.indices.reshaped(problem.shape)]
    return Plan(_PASSES[variant](ranking) if ranking.values.size else [], outputs)


def _refusal(variant: str, problem: TopK, capabilities: Capabilities) -> str | None:
    ranking = problem.ranking
    if variant == "select" and ranking.candidates > passes.most_selectable(ranking):
        return f"a workgroup cannot hold the candidates for k = {ranking.k:,} of {ranking.candidates:,}"
    if variant == "blocks" and _block(ranking) < _LEAST_BLOCK:
        return f"a row of {ranking.candidates:,} is too short to leave out any blocks for k = {ranking.k:,}"
    return None


KERNELS = Kernels[TopK](
    "sort",
    [Variant(name, text, partial(_build, name), partial(_refusal, name)) for name, text in _SUMMARIES.items()],
    choose=lambda problem, capabilities: _choose(problem.ranking),
)
