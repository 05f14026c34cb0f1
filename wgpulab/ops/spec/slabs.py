"""A large node's reference, a slab at a time. In float64 all at once, it would take many times the input's memory.

An op declares a `SplitAxis` where a slab is a smaller node of the same op. Otherwise its reference calls `tiled`.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics import bits
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic, Formula
from .node import Node

SLAB_ELEMENTS = 2**18
_ENOUGH_PLACES = 64
_MOST_SHARED_SLABS = 4  # slabs grow until the work that each one repeats is at most this many times its own
_Reference: TypeAlias = Callable[[Node], Sequence[Expected]]
_Piece = TypeVar("_Piece")
Tile: TypeAlias = tuple[slice, ...]  # of an array's first axes


def parts(length: int, elements: int, shared: int = 0) -> list[slice]:
    """An axis in slabs, where all of it takes so many `elements`, and any slab takes the `shared` ones again."""
    step = max(max(SLAB_ELEMENTS, shared // _MOST_SHARED_SLABS) * length // max(elements, 1), 1)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


@dataclass(frozen=True)
class SplitAxis:
    """An axis along which the reference treats each position alone."""

    inputs: Mapping[int, int]  # that axis in each of the node's tensors that has it. A size of 1 broadcasts
    outputs: Sequence[int]  # and in each output; the last stands for any that follow
    elements: int = 0  # that the reference works on, if more than the largest of those inputs has

    def length(self, node: Node) -> int:
        return max(node.tensors[at].shape[axis] for at, axis in self.inputs.items())

    def parts(self, node: Node) -> list[slice]:
        return parts(self.length(node), max(self.elements, *(node.tensors[at].size for at in self.inputs)))

    def of_node(self, node: Node, part: slice) -> Node:
        inputs = list(node.inputs)
        for at, axis in self.inputs.items():
            if inputs[at].shape[axis] > 1:
                inputs[at] = inputs[at][_along(axis, part)].copy()
        return node.with_inputs(inputs)

    def of_output(self, part: slice, output: int) -> Tile:
        return _along(self.outputs[min(output, len(self.outputs) - 1)], part)


SplitAxes: TypeAlias = Callable[[Node], Iterable[SplitAxis]]


def across(node: Node, used: Collection[int] = (), drops: bool = False, operands: int | None = None) -> list[SplitAxis]:
    """Split along each axis but the `used` ones, which the outputs lack if the op `drops` them.

    The first `operands` inputs broadcast against one another, or all of them.
    """
    shapes = [each.shape for each in node.tensors[:operands]]
    rank = max(map(len, shapes))
    elements = math.prod(max(shape[-back] for shape in shapes if len(shape) >= back) for back in range(1, rank + 1))
    return [
        SplitAxis(
            {at: axis - rank + len(shape) for at, shape in enumerate(shapes) if rank - axis <= len(shape)},
            [axis - drops * sum(each < axis for each in used)],
            elements,
        )
        for axis in range(rank)
        if axis not in used
    ]


def images(node: Node) -> list[SplitAxis]:
    """Split along the batch, which only the first input has."""
    return [SplitAxis({0: 0}, [0])]


def planes(node: Node) -> list[SplitAxis]:
    """Split along the batch and the channels of an op's one image."""
    return [SplitAxis({0: axis}, [axis]) for axis in (0, 1)]


def _along(axis: int, part: slice) -> Tile:
    return (slice(None),) * axis + (part,)


def expect(reference: _Reference, split_axes: SplitAxes, node: Node) -> Sequence[Expected]:
    useful = [split for split in split_axes(node) if len(split.parts(node)) > 1]
    if not useful:
        return reference(node)
    # The first that has enough places to split. A slab that is still too large is cut again.
    split = max(useful, key=lambda each: min(each.length(node), _ENOUGH_PLACES))
    try:
        return _joined(
            lambda part: expect(reference, split_axes, split.of_node(node, part)), split.parts(node), split.of_output
        )
    except InputError:
        return reference(node)  # so that the error names a place in the whole input


def tiled(
    compute: Callable[[Tile], Sequence[Expected]],
    shape: Shape,
    elements: int,
    axes: Sequence[int] | None = None,
    shared: int = 0,
) -> Sequence[Expected]:
    """Outputs whose first axes are `shape`, from what `compute` gives for each tile of them.

    The `axes` are split in their order, as far as is needed. `elements` and `shared` are as for `parts`.
    """
    sides = [[slice(0, size)] for size in shape]
    if 0 not in shape:
        for axis in range(len(shape)) if axes is None else axes:
            sides[axis] = parts(shape[axis], elements, shared)
            elements = elements * sides[axis][0].stop // shape[axis]
    tiles = list(itertools.product(*sides))
    return compute(tiles[0]) if len(tiles) == 1 else _joined(compute, tiles, lambda tile, output: tile)


def broadcast_to(tile: Tile, array: Any) -> Any:
    """What a tile reads of an array that broadcasts to all of the tiles' axes."""
    sides = zip(tile[len(tile) - array.ndim :], array.shape, strict=True)
    return array[*(slice(None) if size == 1 else side for side, size in sides), ...]


def _joined(
    compute: Callable[[_Piece], Sequence[Expected]], pieces: Sequence[_Piece], place: Callable[[_Piece, int], Tile]
) -> Sequence[Expected]:
    """`place` gives where a piece lies in an output. The last piece reaches the end of each axis."""

    def judge(output: int, got: Array) -> Array:
        # Computed again, since keeping each slab's bound is what takes the memory.
        passes = np.zeros(got.shape, bool)
        with np.errstate(all="ignore"):
            for piece in pieces:
                if accepts := compute(piece)[output].accepts:
                    passes[place(piece, output)] = accepts(np.ascontiguousarray(got[place(piece, output)]))
        return passes

    def run(output: int, arithmetic: Arithmetic) -> Any:
        joined = arithmetic.hold(bits.widen(whole[output].value))
        for where, formula in formulas[output]:
            joined[where] = formula.run(arithmetic.restarted())
        return joined

    whole: list[Expected] = []
    formulas: defaultdict[int, list[tuple[Tile, Formula]]] = defaultdict(list)
    for piece in pieces:
        for output, slab in enumerate(compute(piece)):
            if output == len(whole):
                sides = itertools.zip_longest(place(pieces[-1], output), slab.value.shape, fillvalue=slice(None))
                shape: list[Any] = [side.stop or size for side, size in sides]
                whole.append(replace(slab, value=np.empty(shape, slab.value.dtype)))
            if slab.accepts:
                whole[output] = replace(whole[output], accepts=partial(judge, output))
            if slab.formula:
                formulas[output].append((place(piece, output), slab.formula))
                whole[output] = replace(whole[output], formula=replace(slab.formula, run=partial(run, output)))
            whole[output].value[place(piece, output)] = slab.value
    return whole
