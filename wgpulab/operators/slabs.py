"""A large node's reference, a slab at a time. In float64 all at once, it would take many times the input's memory."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..dtypes import Array
from ..errors import InputError
from ..numerics.bounds import Expected
from .node import Node

SLAB_ELEMENTS = 2**18
_ENOUGH_PLACES = 64
_TESTS = ("accepts", "built_in_allows")  # the fields of an Expected that judge a result
_Reference: TypeAlias = Callable[[Node], Sequence[Expected]]


@dataclass(frozen=True)
class Cut:
    """An axis along which the reference treats each position alone."""

    inputs: Mapping[int, int]  # that axis in each of the node's tensors that has it. A size of 1 broadcasts
    outputs: Sequence[int]  # and in each output; the last stands for any that follow
    elements: int = 0  # that the reference works on, if more than the largest of those inputs has
    stated_in: tuple[str, int] | None = None  # a setting, and the place in it, that gives the axis's length again

    def length(self, node: Node) -> int:
        return max(node.tensors[at].shape[axis] for at, axis in self.inputs.items())

    def parts(self, node: Node) -> list[slice]:
        elements = max(self.elements, *(node.tensors[at].size for at in self.inputs))
        length = self.length(node)
        step = max(SLAB_ELEMENTS * length // max(elements, 1), 1)
        return [slice(start, start + step) for start in range(0, length, step)]

    def of_node(self, node: Node, part: slice) -> Node:
        inputs = list(node.inputs)
        for at, axis in self.inputs.items():
            if inputs[at].shape[axis] > 1:
                inputs[at] = _along(inputs[at], axis, part).copy()
        slab = node.with_inputs(inputs)
        if self.stated_in is None:
            return slab
        name, place = self.stated_in
        lengths = list(node.attrs[name])
        lengths[place] = self.length(slab)
        return replace(slab, attrs={**node.attrs, name: tuple(lengths)})

    def axis_of(self, output: int) -> int:
        return self.outputs[min(output, len(self.outputs) - 1)]


Cuts: TypeAlias = Callable[[Node], Iterable[Cut]]


def across(node: Node, used: Collection[int] = (), drops: bool = False, operands: int | None = None) -> list[Cut]:
    """Along each axis but the `used` ones, which the outputs lack if the op `drops` them.

    The first `operands` inputs broadcast against one another, or all of them.
    """
    shapes = [each.shape for each in node.tensors[:operands]]
    rank = max(map(len, shapes))
    elements = math.prod(max(shape[-back] for shape in shapes if len(shape) >= back) for back in range(1, rank + 1))
    return [
        Cut(
            {at: axis - rank + len(shape) for at, shape in enumerate(shapes) if rank - axis <= len(shape)},
            [axis - drops * sum(each < axis for each in used)],
            elements,
        )
        for axis in range(rank)
        if axis not in used
    ]


def images(node: Node) -> list[Cut]:
    """Along the batch, which only the first input has."""
    return [Cut({0: 0}, [0])]


def planes(node: Node) -> list[Cut]:
    """Along the batch and the channels of an op's one image."""
    return [Cut({0: axis}, [axis]) for axis in (0, 1)]


def _along(array: Array, axis: int, part: slice) -> Array:
    return array[(slice(None),) * axis + (part,)]


def expect(reference: _Reference, cuts: Cuts, node: Node) -> Sequence[Expected]:
    useful = [cut for cut in cuts(node) if len(cut.parts(node)) > 1]
    if not useful:
        return reference(node)
    # The first that has enough places to cut. A slab that is still too large is cut again.
    cut = max(useful, key=lambda each: min(each.length(node), _ENOUGH_PLACES))
    try:
        return _joined(partial(expect, reference, cuts), cut, node)
    except InputError:
        return reference(node)  # so that the error names a place in the whole input


def _joined(reference: _Reference, cut: Cut, node: Node) -> Sequence[Expected]:
    def judge(output: int, test: str, got: Array) -> Array:
        # Computed again, since keeping each slab's bound is what takes the memory.
        passes, axis = np.zeros(got.shape, bool), cut.axis_of(output)
        with np.errstate(all="ignore"):
            for part in cut.parts(node):
                if passing := getattr(reference(cut.of_node(node, part))[output], test):
                    _along(passes, axis, part)[...] = passing(np.ascontiguousarray(_along(got, axis, part)))
        return passes

    whole: list[Expected] = []
    for part in cut.parts(node):
        for output, slab in enumerate(reference(cut.of_node(node, part))):
            if output == len(whole):
                shape = list(slab.value.shape)
                shape[cut.axis_of(output)] = cut.length(node)
                whole.append(replace(slab, value=np.empty(shape, slab.value.dtype)))
            tests: dict[str, Any] = {test: partial(judge, output, test) for test in _TESTS if getattr(slab, test)}
            whole[output] = replace(whole[output], **tests)
            _along(whole[output].value, cut.axis_of(output), part)[...] = slab.value
    return whole
