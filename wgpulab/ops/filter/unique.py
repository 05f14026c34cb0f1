"""Unique: sort, mark where the value changes, and number the groups with a scan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core import dtypes, shapes
from ...core.dtypes import INT64, UINT32, Array
from ...core.shapes import ceil_div
from ...numerics.bounds import Expected
from ...program import Tensor, read, write
from ..common import rows
from ..common.copy import clear
from ..common.steps import Steps
from ..sort.top_k import value_keys
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import per_thread
from .kernels import KERNELS, Filter, Tally, sort
from .nonzero import along_axis

_PAIR = dtypes.parse("uint64")


class _Groups(NamedTuple):
    """The groups of equal keys, numbered in ascending order."""

    firsts: Tensor  # where each group's first key is
    group_of: Tensor  # for each key
    starts: Tensor  # of the groups among the sorted keys, and then the end


@dataclass(frozen=True)
class _Sorted:
    order: Tensor
    heads: Tensor  # 1 where a group starts

    @classmethod
    def of(cls, steps: Steps, keys: Tensor) -> "_Sorted":
        ascending, order = sort(steps, keys.reshaped((keys.size,)), largest=False)
        heads = Tensor(UINT32, order.shape)
        bindings = {"x": read(ascending), "heads": write(heads)}
        naive = steps.naive and keys.dtype != _PAIR  # the textbook would compare only half of a pair
        steps.add(per_thread("filter/heads.wgsl", keys.size, bindings, {}, keys.dtype, naive=naive))
        return cls(order, heads)

    def groups(self, steps: Steps, most: int) -> _Groups:
        found = _Groups(Tensor(INT64, (most,)), Tensor(INT64, self.order.shape), Tensor(UINT32, (most + 1,)))
        inputs = {"order": self.order, "heads": self.heads, "heads_so_far": steps.run("CumSum", self.heads, axis=0)}
        bindings = {name: read(x) for name, x in inputs.items()} | {
            name: write(y) for name, y in found._asdict().items()
        }
        steps.add(per_thread("filter/groups.wgsl", self.order.size, bindings))
        return found


def _slice_keys(steps: Steps, x: Tensor, axis: int) -> Tensor:
    """One key for each slice, that sorts as the slice does.

    Each round ranks all the elements, and joins neighbouring ranks into a key. That halves a slice's length.
    """
    if not x.size:
        steps.add(clear(keys=(keys := Tensor(UINT32, (x.shape[axis],)))))
        return keys
    keys = rows.around(x.reshaped(x.shape, dtypes.UINT8) if x.dtype == dtypes.BOOL else x, axis)
    if keys.shape[0] > 1:
        keys = steps.run("Transpose", keys, perm=(1, 0, 2))
    slices = x.shape[axis]
    while (length := keys.size // slices) > 1:
        ranks = _Sorted.of(steps, keys).groups(steps, keys.size).group_of.reshaped((slices, length))
        keys = Tensor(_PAIR, (slices, ceil_div(length, 2)))
        steps.add(per_thread("filter/pairs.wgsl", keys.size, {"ranks": read(ranks), "keys": write(keys)}))
    return keys


def _lower(node: Node) -> Filter:
    (x, axis), ascending = along_axis(node), node.flag("sorted")

    def tally(steps: Steps) -> Tally:
        by_value = _Sorted.of(steps, _slice_keys(steps, x, axis))

        def finish(count: int) -> Sequence[Tensor]:
            groups = by_value.groups(steps, count)
            if not ascending:
                first_occurrences = steps.run("Gather", groups.firsts, groups.group_of)
                groups = _Sorted.of(steps, first_occurrences).groups(steps, count)
            outputs = [steps.run("Gather", x, groups.firsts, axis=axis), groups.firsts, groups.group_of]
            if node.output_count > len(outputs):
                outputs.append(sizes := Tensor(INT64, (count,)))
                bindings = {"starts": read(groups.starts), "sizes": write(sizes)}
                steps.add(per_thread("filter/group_sizes.wgsl", count, bindings))
            return outputs[: node.output_count]

        return Tally(by_value.heads, finish)

    return tally


def _reference(node: Node) -> Sequence[Expected]:
    x, axis = node.inputs[0], node.attrs["axis"]
    x, axis = (x.reshape(-1), 0) if axis is None else (x, axis)
    slices = np.moveaxis(value_keys(x), axis, 0)
    slices = slices.reshape(len(slices), math.prod(slices.shape[1:]))
    _, firsts, inverse, counts = np.unique(slices, True, True, True, axis=None if slices.shape[1] == 1 else 0)
    inverse = inverse.reshape(-1)
    if not node.flag("sorted"):
        order = np.argsort(firsts)
        firsts, inverse, counts = firsts[order], np.argsort(order)[inverse], counts[order]
    outputs = [x.take(firsts, axis), *(each.astype(np.int64) for each in (firsts, inverse, counts))]
    return [Expected(each) for each in outputs[: node.output_count]]


def _sample(sampling: Sampling) -> Sequence[Array]:
    """The pattern, with about a third of its slices replaced by copies of others."""
    sampling.allow_shapes(1, "one")
    x, axis = sampling.make(sampling.shapes[0]), sampling.attrs["axis"]
    length = x.size if axis is None else x.shape[shapes.normalize_axis(axis, x.ndim)]
    sources = np.where(sampling.rng.random(length) < 0.3, sampling.rng.permutation(length), np.arange(length))
    return [x.take(sources, axis).reshape(x.shape)]


OPS = [
    Op(
        "Unique",
        KERNELS,
        _lower,
        _reference,
        _sample,
        bound="exact",
        nan_rule="All NaNs are one value, which sorts last. So are both zeros. The first occurrence gives the bits.",
        example_attrs=lambda example: {"outputs": 4},
        test_cases=["shape=6x9"],
    )
]
