"""The contraction family's problem: steps that each sum the products of two operands."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from ...core import shapes
from ...core.dtypes import DType
from ...program import Binding, Dispatch, ErrorFlag, Tensor, Uniform
from ...program.tensor import Buffer
from ..common.steps import Recipe

Label: TypeAlias = Hashable
Strides: TypeAlias = Mapping[Label, int]
Scratch: TypeAlias = Callable[[int], Buffer]  # makes an intermediate of so many elements


@dataclass(frozen=True, eq=False)
class Operand:
    buffer: Buffer
    strides: Strides  # only the labels that it varies along

    @classmethod
    def labelled(cls, buffer: Buffer, labels: Sequence[Label], shape: Sequence[int]) -> "Operand":
        """A repeated label walks the diagonal, and an axis of size 1 broadcasts."""
        strides: dict[Label, int] = {}
        for label, size, stride in zip(labels, shape, shapes.strides(shape), strict=True):
            if size != 1:
                strides[label] = strides.get(label, 0) + stride
        return cls(buffer, strides)

    @classmethod
    def over(cls, buffer: Buffer, labels: Sequence[Label], sizes: Mapping[Label, int]) -> "Operand":
        return cls.labelled(buffer, labels, [sizes[label] for label in labels])

    @classmethod
    def one(cls, dtype: DType) -> "Operand":
        """A sum over one operand is its contraction with this."""
        return cls(Tensor.holding(np.ones((), dtype.numpy)), {})


class Axis(NamedTuple):
    """A size, and a stride in each of a step's buffers."""

    size: int
    a: int = 0
    b: int = 0
    y: int = 0
    c: int = 0
    marks: tuple[int, ...] = (0, 0, 0, 0)

    @property
    def offsets(self) -> tuple[int, ...]:
        return self.a, self.b, self.y, self.c


Axes: TypeAlias = tuple[Axis, ...]


def count(axes: Iterable[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def coalesce(axes: Iterable[Axis]) -> Axes:
    """Join neighbouring axes that every buffer walks as one."""
    joined: list[Axis] = []
    for axis in axes:
        whole = [stride * axis.size for stride in axis.offsets + axis.marks]
        if joined and [*joined[-1].offsets, *joined[-1].marks] == whole:
            axis = axis._replace(size=axis.size * joined.pop().size)
        joined.append(axis)
    return tuple(joined) or (Axis(1),)


@dataclass(frozen=True)
class Finish:
    """y = alpha * sum + beta * bias. Only floats may be scaled."""

    bias: Operand | None = None
    alpha: float = 1
    beta: float = 1

    @property
    def scales(self) -> bool:
        return (self.alpha, self.beta) != (1, 1)


@dataclass(frozen=True)
class Gather:
    """Reads b where strides cannot say: `shader` defines `gathered_product(offsets, marks)`, which gives a term.

    Each of the four marks is an index that the axes add up to, just as they do to an offset.
    """

    shader: str
    marks: Sequence[Strides]
    uniforms: Mapping[str, Uniform] = field(default_factory=dict)
    bindings: Mapping[str, Binding] = field(default_factory=dict)
    options: Mapping[str, Hashable] = field(default_factory=dict)
    iterations: int = 1  # of loops, for each term


@dataclass(frozen=True)
class Step:
    """y = the sum of a * b over the `summed` axes, finished. y is contiguous along the `kept` ones."""

    a: Buffer
    b: Buffer
    y: Buffer
    kept: Axes
    summed: Axes
    finish: Finish = Finish()
    gather: Gather | None = None

    @classmethod
    def of(
        cls,
        a: Operand,
        b: Operand,
        y: Operand,
        sizes: Mapping[Label, int],
        finish: Finish | None = None,
        gather: Gather | None = None,
    ) -> "Step":
        """Sums over the labels of `sizes` that y lacks."""
        finish = finish or Finish()
        buffers = a.strides, b.strides, y.strides, finish.bias.strides if finish.bias else {}
        marks = [*(gather.marks if gather else ()), {}, {}, {}, {}][:4]

        def axis(label: Label) -> Axis:
            a, b, y, c = (strides.get(label, 0) for strides in buffers)
            return Axis(sizes[label], a, b, y, c, tuple(strides.get(label, 0) for strides in marks))

        summed = [axis(label) for label, size in sizes.items() if label not in y.strides and size != 1]
        summed = sorted(summed, key=lambda each: each.offsets, reverse=True) if count(summed) else [Axis(0)]
        return cls(a.buffer, b.buffer, y.buffer, coalesce(map(axis, y.strides)), coalesce(summed), finish, gather)

    @property
    def terms(self) -> int:
        return count(self.summed)

    def swapped(self) -> "Step":
        kept, summed = (tuple(x._replace(a=x.b, b=x.a) for x in axes) for axes in (self.kept, self.summed))
        return replace(self, a=self.b, b=self.a, kept=kept, summed=summed)

    def moves_vec4s(self, buffer: str, along: Axes) -> bool:
        """Whether each four positions along these axes are one aligned vec4 of a buffer: "a", "b" or "y"."""
        *outer, run = coalesce(Axis(axis.size, getattr(axis, buffer)) for axis in along)
        others = [getattr(axis, buffer) for axis in self.kept + self.summed if not any(axis is x for x in along)]
        return run.a == 1 and all(each % 4 == 0 for each in (run.size, *others, *(axis.a for axis in outer)))


@dataclass(frozen=True)
class Unfolded:
    """A step that gathers cannot be tiled. These steps keep the gather apart, with an intermediate of this size."""

    size: int
    steps: Callable[[Buffer], Iterable[Step]]


@dataclass(frozen=True)
class Problem:
    dtype: DType  # of the sums
    steps: Callable[[Scratch], Iterable[Step]]
    outputs: Sequence[Tensor] | Recipe  # a Recipe runs other ops on the sums
    before: Sequence[Dispatch] = ()
    after: Sequence[Dispatch] = ()
    unfolded: Unfolded | None = None
    faults: Sequence[ErrorFlag] = ()

    @classmethod
    def of(
        cls,
        dtype: DType,
        step: Step,
        outputs: Sequence[Tensor] | Recipe,
        before: Sequence[Dispatch] = (),
        after: Sequence[Dispatch] = (),
    ) -> "Problem":
        return cls(dtype, lambda scratch: [step], outputs, before, after)
