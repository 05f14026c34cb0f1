"""A value as all the threads of a batch hold it, and the set of threads that are running."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, reduce
from typing import Any, TypeAlias

import numpy as np

from ..wgsl import types
from ..wgsl.types import Type

Data: TypeAlias = Any  # a NumPy array
# Lanes; or for a struct, a tuple of trees. An array of structs is a struct of arrays. A pointer is a Reference.
Tree: TypeAlias = Any
Join: TypeAlias = Callable[[Data, Data], Data]


class Lanes:
    """`data` has an axis for the threads, of length 1 if they agree, then one for each level of array or matrix,
    then a vector's lanes.

    `taint`, if there is one, has the same shape. A Watcher puts a positive number there to follow a value.
    `from_data` is whether the contents of a buffer went into it.
    """

    __slots__ = ("data", "from_data", "taint")

    def __init__(self, data: Data, taint: Data = None, from_data: bool = False) -> None:
        if taint is not None and taint.shape != data.shape:
            data, taint = np.broadcast_arrays(data, taint)
        self.data, self.taint, self.from_data = data, taint, from_data

    def moved(self, move: Callable[[Data], Data]) -> "Lanes":
        return Lanes(move(self.data), None if self.taint is None else move(self.taint), self.from_data)

    def also_tainted(self, taint: Data, join: Join) -> "Lanes":
        """`taint` may lack trailing axes."""
        if taint is None:
            return self
        taint = aligned(taint, self.data)
        return Lanes(self.data, taint if self.taint is None else join(self.taint, taint), self.from_data)

    @property
    def taints(self) -> Data:
        return np.zeros(self.data.shape, np.int64) if self.taint is None else self.taint


def aligned(leading: Data, like: Data) -> Data:
    return leading.reshape(leading.shape + (1,) * (like.ndim - leading.ndim))


def each_leaf(action: Callable[..., Any], first: Tree, *others: Tree) -> Tree:
    if type(first) is tuple:
        return tuple(each_leaf(action, *parts) for parts in zip(first, *others, strict=True))
    return action(first, *others)


def gathered(arrange: Callable[[Sequence[Data]], Data], parts: Sequence[Lanes]) -> Lanes:
    """Made of the parts' lanes, each of which keeps its own taint."""
    is_tainted = any(each.taint is not None for each in parts)
    taint = arrange([each.taints for each in parts]) if is_tainted else None
    return Lanes(arrange([each.data for each in parts]), taint, any(each.from_data for each in parts))


def side_by_side(arrays: Sequence[Data]) -> Data:
    threads = max(map(len, arrays))
    return np.concatenate([x if len(x) == threads else x.repeat(threads, 0) for x in arrays], 1)


def stacked(items: Sequence[Tree]) -> Tree:
    """The array of these items."""
    return each_leaf(lambda *parts: gathered(lambda xs: side_by_side([x[:, None] for x in xs]), parts), *items)


def chosen(condition: Data, yes: Lanes, no: Lanes) -> Lanes:
    condition = aligned(condition, yes.data)
    taint = None if yes.taint is None and no.taint is None else np.where(condition, yes.taints, no.taints)
    return Lanes(np.where(condition, yes.data, no.data), taint, yes.from_data or no.from_data)


def collapsed(taint: Data, join: Join) -> Data:
    """One taint for each thread."""
    return reduce(join, taint.reshape(len(taint), -1).T)


def constant(value: Any, of: Type) -> Tree:
    """Give every thread the value of a constant expression."""
    match of:
        case types.Struct():
            return tuple(map(constant, value, of.members.values()))
        case types.Array(item):
            return stacked([constant(each, item) for each in value])
    return Lanes(value[None])


def share_of(matrix: types.SubgroupMatrix, subgroup_size: int) -> int:
    """Count the elements that each thread holds."""
    return -(-matrix.values // subgroup_size)


def layout(of: Type, offsets: Data = None, subgroup_size: int = 1) -> Tree:
    """A tree like its values'. Each leaf is a list of its scalar type and its lanes' offsets in bytes."""
    offsets = np.zeros(1, np.int64) if offsets is None else offsets
    match of:
        case types.Struct():
            return tuple(layout(each, offsets + of.offsets[name], subgroup_size) for name, each in of.members.items())
        case types.Array(item, count) | types.Matrix(item, count):
            return layout(item, offsets[..., None] + np.arange(count or 0) * item.stride, subgroup_size)
    assert of.scalar
    lanes = share_of(of, subgroup_size) if isinstance(of, types.SubgroupMatrix) else of.values
    return [of.scalar, offsets[..., None] + np.arange(lanes) * of.scalar.size]


def zero(of: Type) -> Callable[[int], Tree]:
    """Give a function from the subgroup size to the type's zero value."""
    return cache(lambda size: each_leaf(lambda x: Lanes(np.zeros(x[1].shape, x[0].numpy)), layout(of, None, size)))


class Active:
    """Some of a batch's threads, and at least one. While no thread leaves or joins, it stays the same object."""

    def __init__(self, mask: Data, count: int) -> None:
        self.mask, self.count, self.is_all = mask, count, count == len(mask)

    @cached_property
    def threads(self) -> Data:
        return np.flatnonzero(self.mask)

    def of(self, array: Data) -> Data:
        """The rows of these threads."""
        if len(array) != len(self.mask):
            return array.repeat(self.count, 0)
        return array if self.is_all else array[self.threads]

    def split(self, condition: Data) -> "tuple[Active | None, Active | None]":
        if len(condition) == 1:
            return (self, None) if condition[0] else (None, self)
        yes = self.mask & condition
        count = int(np.count_nonzero(yes))
        if count in (0, self.count):
            return (self, None) if count else (None, self)
        return Active(yes, count), Active(self.mask ^ yes, self.count - count)

    def rejoined(self, parts: "Sequence[Active | None]") -> "Active | None":
        """The union of disjoint parts of this one."""
        present = [each for each in parts if each]
        count = sum(each.count for each in present)
        if count in (0, self.count):
            return self if count else None
        return present[0] if len(present) == 1 else Active(reduce(np.logical_or, (x.mask for x in present)), count)
