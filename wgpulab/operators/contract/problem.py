"""The contraction family's problem, and the two-operand steps that it breaks into."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ... import shapes
from ...program import Tensor, View
from ...program.tensor import Buffer

Label: TypeAlias = Hashable
Scratch: TypeAlias = Callable[[int], Buffer]  # makes an intermediate of so many elements


@dataclass(frozen=True, eq=False)
class Operand:
    buffer: Buffer
    strides: Mapping[Label, int]  # only the labels that it varies along

    @classmethod
    def labelled(cls, buffer: Buffer, labels: Sequence[Label], shape: Sequence[int]) -> "Operand":
        """A repeated label walks the diagonal, and an axis of size 1 broadcasts."""
        strides: dict[Label, int] = {}
        for label, size, stride in zip(labels, shape, shapes.strides(shape), strict=True):
            if size != 1:
                strides[label] = strides.get(label, 0) + stride
        return cls(buffer, strides)


class Axis(NamedTuple):
    """A stride in each of a step's buffers, and a size: a vec4 in the shaders."""

    a: int
    b: int
    y: int
    size: int


UNIT_AXIS = Axis(0, 0, 0, 1)


@dataclass(frozen=True)
class Step:
    """y = the sum of a * b over the `summed` axes. y is contiguous along the `kept` ones."""

    a: Buffer
    b: Buffer
    y: Buffer
    kept: tuple[Axis, ...]
    summed: tuple[Axis, ...]

    @property
    def terms(self) -> int:
        return math.prod(axis.size for axis in self.summed)

    def swapped(self) -> "Step":
        kept, summed = (tuple(Axis(b, a, y, n) for a, b, y, n in axes) for axes in (self.kept, self.summed))
        return Step(self.b, self.a, self.y, kept, summed)


@dataclass(frozen=True)
class Contraction:
    operands: Sequence[Operand]
    output: Sequence[Label]
    sizes: Mapping[Label, int]
    y: Tensor

    @property
    def view_to_copy(self) -> View | None:
        """Set if there is nothing to multiply or add: a transpose or a diagonal."""
        strides = self.operands[0].strides
        if len(self.operands) > 1 or strides.keys() - set(self.output):
            return None
        return View(self.y.shape, tuple(strides.get(label, 0) for label in self.output))

    def one(self) -> Tensor:
        """A sum over one operand is its contraction with this."""
        return Tensor.holding(np.ones((), self.y.dtype.numpy))

    def steps(self, scratch: Scratch) -> Iterator[Step]:
        one = Operand(self.one(), {})
        if 0 in self.sizes.values():
            # An empty sum is zero, even beside an infinity.
            yield Step(one.buffer, one.buffer, self.y, (Axis(0, 0, 1, self.y.size),), (Axis(0, 0, 0, 0),))
            return
        pending = list(self.operands)
        if len(pending) == 1:
            pending.append(one)
        else:
            for operand in self.operands:
                if len(self._surviving([operand], pending)) < len(operand.strides):
                    yield self._merge(operand, one, pending, scratch)
        while len(pending) > 2:
            a, b = min(itertools.combinations(pending, 2), key=lambda pair: self._cost(pair, pending))
            yield self._merge(a, b, pending, scratch)
        yield self._step(pending[0], pending[1], Operand.labelled(self.y, self.output, self.y.shape))

    def _surviving(self, merged: Sequence[Operand], pending: Sequence[Operand]) -> list[Label]:
        """The labels of `merged` that the output or another operand still needs."""
        needed = {*self.output, *(label for other in pending if other not in merged for label in other.strides)}
        return [label for label in _labels(merged) if label in needed]

    def _cost(self, pair: Sequence[Operand], pending: Sequence[Operand]) -> tuple[int, int]:
        """The greedy order: what leaves the least data behind, then what takes the least arithmetic."""
        growth = self._count(self._surviving(pair, pending)) - sum(self._count(each.strides) for each in pair)
        return growth, self._count(_labels(pair))

    def _count(self, labels: Iterable[Label]) -> int:
        return math.prod(self.sizes[label] for label in labels)

    def _merge(self, a: Operand, b: Operand, pending: list[Operand], scratch: Scratch) -> Step:
        labels = self._surviving([a, b], pending)
        result = Operand.labelled(scratch(self._count(labels)), labels, [self.sizes[each] for each in labels])
        pending[:] = [other for other in pending if other not in (a, b)] + [result]
        return self._step(a, b, result)

    def _step(self, a: Operand, b: Operand, y: Operand) -> Step:
        def axes(labels: Iterable[Label]) -> list[Axis]:
            return [Axis(a.strides.get(n, 0), b.strides.get(n, 0), y.strides.get(n, 0), self.sizes[n]) for n in labels]

        summed = sorted(axes(n for n in _labels([a, b]) if n not in y.strides), reverse=True)
        return Step(a.buffer, b.buffer, y.buffer, _coalesce(axes(y.strides)), _coalesce(summed))


def _labels(operands: Sequence[Operand]) -> list[Label]:
    return list(dict.fromkeys(label for operand in operands for label in operand.strides))


def _coalesce(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    """Join neighbouring axes that every buffer walks as one."""
    joined: list[Axis] = []
    for axis in axes:
        if joined and joined[-1][:3] == tuple(stride * axis.size for stride in axis[:3]):
            axis = axis._replace(size=axis.size * joined.pop().size)
        joined.append(axis)
    return tuple(joined) or (UNIT_AXIS,)
