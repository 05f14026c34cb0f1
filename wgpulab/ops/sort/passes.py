"""The passes that find the first k of each row, in order."""

from collections.abc import Hashable
from dataclasses import dataclass

from ...core import dtypes
from ...core.shapes import ceil_div, power_of_two_above
from ...program import Binding, Dispatch, Records, Struct, Tensor, read, u32, write
from ..spec.variants import WORKGROUP, per_thread

_TILE = 1024  # items that fit in the baseline's workgroup memory, whatever their dtype
_MOST_WAYS = 4


@dataclass(frozen=True)
class Ranking:
    """Every tensor is outer x axis x inner."""

    x: Tensor
    values: Tensor
    indices: Tensor
    largest: bool
    # If set, the candidates are only the elements of these k blocks of each row.
    blocks: Tensor | None = None
    block: int = 1
    has_large_tiles: bool = False  # twice the usual, to sort

    @classmethod
    def of(cls, x: Tensor, k: int, largest: bool) -> "Ranking":
        shape = (x.shape[0], k, x.shape[2])
        return cls(x, Tensor(x.dtype, shape), Tensor(dtypes.INT64, shape), largest)

    @property
    def k(self) -> int:
        return self.values.shape[1]

    @property
    def rows(self) -> int:
        return self.x.shape[0] * self.x.shape[2]

    @property
    def candidates(self) -> int:
        return self.k * self.block if self.blocks else self.x.shape[1]

    @property
    def item(self) -> Struct:
        return Struct.of("Item", key=self.x.dtype.bits_type, index="u32")

    @property
    def flip(self) -> int:
        """What turns a key that ascends with the value into one that puts the wanted end first."""
        return self.x.dtype.mask % 2**32 if self.largest else 0


def _pass(
    ranking: Ranking,
    kernel: str,
    workgroups: int,
    sizes: dict[str, int],
    source: Records | None = None,
    sink: Records | None = None,
    **options: Hashable,
) -> Dispatch:
    """It reads the candidates unless it has a `source`, and writes the result unless it has a `sink`."""
    bindings: dict[str, Binding] = {"x": read(ranking.x)}
    if source:
        bindings["source"] = read(source)
    elif ranking.blocks:
        bindings["blocks"] = read(ranking.blocks)
    bindings |= (
        {"sorted": write(sink)} if sink else {"values": write(ranking.values), "indices": write(ranking.indices)}
    )
    sizes = sizes | {
        "rows": ranking.rows,
        "length": ranking.x.shape[1],
        "inner": ranking.x.shape[2],
        "k": ranking.k,
        "candidates": ranking.candidates,
        "block_shift": ranking.block.bit_length() - 1,
        "flip": ranking.flip,
    }
    options = {"workgroup": WORKGROUP, "in_blocks": "blocks" in bindings, "is_last": sink is None, **options}
    uniforms = {name: u32(size) for name, size in sizes.items()}
    template = f"sort/{kernel}.wgsl"
    return Dispatch(template, workgroups, bindings, uniforms, ranking.x.dtype, options, structs=(ranking.item,))


def sort(ranking: Ranking) -> list[Dispatch]:
    """Sort tiles, then merge them, a few at a time. Only the first k of a run are kept."""
    tile = _TILE * (1 + ranking.has_large_tiles)
    span = min(max(power_of_two_above(ranking.candidates), 4), tile)
    runs, kept = ceil_div(ranking.candidates, span), min(ranking.k, span)

    def runs_buffer() -> Records | None:
        return Records(ranking.item, ranking.rows * runs * kept) if runs > 1 else None

    sink = runs_buffer()
    tiles = ceil_div(ranking.rows * runs, tile // span)
    passes = [
        _pass(ranking, "bitonic", tiles, {"span": span, "runs": runs, "kept": kept}, None, sink, workgroup=tile // 4)
    ]
    spare: Records | None = None
    while source := sink:
        sizes = {"source_runs": runs, "source_kept": kept}
        ways = min(runs, _MOST_WAYS)
        workgroups = ceil_div(ranking.rows * ceil_div(runs, ways) * ways * kept, WORKGROUP)
        runs, kept = ceil_div(runs, ways), min(ranking.k, ways * kept)
        sink = runs_buffer()
        if sink and spare and spare.size >= sink.size:
            sink = spare
        sizes |= {"runs": runs, "kept": kept}
        passes.append(_pass(ranking, "merge", workgroups, sizes, source, sink, ways=ways))
        spare = source
    return passes


def _most_items(ranking: Ranking) -> int:
    """How many candidates a thread of `select` may hold, so that k times as many fit in workgroup memory."""
    capacity = _TILE // 2 if ranking.x.dtype.bits == 64 else _TILE
    return min(capacity // power_of_two_above(ranking.k), 16)


def most_selectable(ranking: Ranking) -> int:
    """The most candidates in a row that `select` takes."""
    return WORKGROUP * _most_items(ranking) if ranking.k <= WORKGROUP else 0


def select(ranking: Ranking) -> list[Dispatch]:
    # Ranking the leaders costs the square of the threads, so there are as few as will do.
    needed = max(ceil_div(ranking.candidates, _most_items(ranking)), min(2 * ranking.k, WORKGROUP), 32)
    workgroup = power_of_two_above(needed)
    items = power_of_two_above(ceil_div(ranking.candidates, workgroup))
    capacity = power_of_two_above(max(ranking.k * items, 256))
    return [_pass(ranking, "select", ranking.rows, {}, workgroup=workgroup, items=items, capacity=capacity)]


def block_keys(ranking: Ranking, block: int) -> tuple[Dispatch, Tensor]:
    """The pass that finds each block's first key, and those keys."""
    x = ranking.x
    outer, length, inner = x.shape
    keys = Tensor(dtypes.parse("uint64" if x.dtype.bits == 64 else "uint32"), (outer, ceil_div(length, block), inner))
    width = 4 if inner == 1 and length % 4 == 0 and block >= 4 else 1
    lanes = 1 if inner > 1 else min(block // width, 4 if width == 4 else 8)
    dispatch = per_thread(
        "sort/block_keys.wgsl",
        keys.size * lanes,
        {"x": read(x, width), "keys": write(keys)},
        {"loads_in_row": u32(length // width), "flip": u32(ranking.flip)},
        x.dtype,
        width=width,
        lanes=lanes,
        loads=block // (width * lanes),
    )
    return dispatch, keys
