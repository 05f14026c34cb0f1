"""A sum of products of any number of operands, and the order in which pairs of them are contracted."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...program import Tensor, View
from .problem import Label, Operand, Scratch, Step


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

    def steps(self, scratch: Scratch) -> Iterator[Step]:
        one, y = Operand.one(self.y.dtype), Operand.labelled(self.y, self.output, self.y.shape)
        if 0 in self.sizes.values():
            yield Step.of(one, one, y, self.sizes)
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
        yield self._step(pending[0], pending[1], y)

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
        return Step.of(a, b, y, {label: self.sizes[label] for label in _labels([a, b, y])})


def _labels(operands: Sequence[Operand]) -> list[Label]:
    return list(dict.fromkeys(label for operand in operands for label in operand.strides))
