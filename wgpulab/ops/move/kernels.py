"""What the ops that only move bits have in common."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics.bounds import Expected
from ...program import Tensor, View
from ..common.moving import merged, strided
from ..common.steps import Steps, recipe_kernels
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import Kernels

ROWS = "rows"
ROWS_SUMMARY = "Each thread finds where its part of an output row comes from, and moves up to 16 bytes at a time."
NAIVE_SUMMARY = "A thread for each element, which passes through a variable of WGSL's nearest type."
KERNELS = recipe_kernels("move", ROWS, ROWS_SUMMARY, NAIVE_SUMMARY)


def one_tensor(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    return [sampling.make(sampling.shapes[0])]


def moving_op(
    name: str,
    lower: Callable[[Node], Any],
    rearrange: Callable[[Node], Array | list[Array]],
    sample: Callable[[Sampling], Sequence[Array | None]] = one_tensor,
    kernels: Kernels[Any] = KERNELS,
    moved: slice = slice(1),
    **others: Any,
) -> Op:
    """`rearrange` is the op in NumPy, and `moved` picks the inputs whose elements reach the output."""

    def reference(node: Node) -> Sequence[Expected]:
        results = rearrange(node)
        return [
            Expected(np.array(each, order="C"), has_freedoms=False)
            for each in (results if isinstance(results, list) else [results])
        ]

    feeds = partial(_feeds, reference, moved)
    return Op(name, kernels, lower, reference, sample, "exact", "A NaN keeps its bits.", feeds=feeds, **others)


def _feeds(
    reference: Callable[[Node], Sequence[Expected]], moved: slice, node: Node, index: tuple[int, ...]
) -> Mapping[int, Array]:
    """Numbers the elements of the inputs, and sees which number arrives."""
    inputs, firsts, total = list(node.inputs), {}, 2  # 0 and 1 are what ops fill in themselves
    if not (positions := range(len(inputs))[moved]):
        return {}
    for at in positions:
        firsts[at], total = total, total + inputs[at].size
        inputs[at] = np.arange(firsts[at], total).reshape(inputs[at].shape)
    number = int(reference(node.with_inputs(inputs))[0].value[index])
    return {at: np.array([number - first]) for at, first in firsts.items() if 0 <= number - first < inputs[at].size}


def viewed(steps: Steps, x: Tensor, view: View, start: int = 0, shape: Shape | None = None) -> Tensor:
    """A view of x as a tensor of the view's shape, or of `shape`. If that is all of x in order, nothing is copied."""
    y = Tensor(x.dtype, view.shape if shape is None else shape)
    if merged(view) == View((x.size,), (1,)):
        return x.reshaped(y.shape)
    if y.size:
        steps.add(strided(x, y, view, start, steps.naive))
    return y


def distinct_axes(axes: Sequence[int], rank: int, field: str = "axes") -> list[int]:
    normal = [shapes.normalize_axis(axis, rank, field) for axis in axes]
    if len(set(normal)) < len(normal):
        raise InputError(f"{field} {list(axes)} names an axis twice.", field)
    return normal


def checked_sizes(sizes: Sequence[int], field: str) -> Shape:
    if any(size < 0 for size in sizes):
        raise InputError(f"{field} {list(sizes)} must have no negative entry.", field)
    return tuple(sizes)


def replaced(shape: Shape, axis: int, *sizes: int) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
