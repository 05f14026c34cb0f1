"""Where a case's inputs come from: the user's arrays, or a recipe."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from ..core.dtypes import Array, DType
from ..core.shapes import Shape
from ..numerics import patterns
from ..ops.spec.node import Node, in_onnx_order
from ..ops.spec.op import Op
from ..ops.spec.sampling import Sampling
from ..ops.spec.schemas import Schema

RECIPE = ("shape", "dtype", "pattern", "seed")
_FEW_ELEMENTS = 2**18  # so many are made sooner than they are sized


@dataclass(frozen=True, eq=False)
class Given:
    node: Node
    pattern = None
    seed = 0

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(each.shape for each in self.node.tensors)

    @property
    def arrays(self) -> tuple[Array | None, ...]:
        """These are the inputs in ONNX's order, with None for one that is left out or is a setting."""
        return self.node.arguments()

    def sized_node(self, check_bytes: Callable[[int], None]) -> Node:
        return self.node

    def keywords(self) -> dict[str, Any]:
        return {}

    def detached(self) -> "Given":
        """Copy the arrays, so that the user's later changes to them cannot reach the case."""
        return Given(self.node.with_inputs([x.copy() for x in self.node.inputs]))

    def unshared(self) -> "Given":
        return self


@dataclass(frozen=True, eq=False)
class Generated:
    """The arrays are made when they are first needed, and kept."""

    op: Op
    schema: Schema
    attrs: Mapping[str, Any]
    dtype: DType
    shapes: tuple[Shape, ...]
    pattern: str
    seed: int
    _made: list[Node] = field(default_factory=list, init=False, repr=False)
    arrays = ()

    @property
    def node(self) -> Node:
        return self._made[0] if self._made else self.sized_node(lambda nbytes: None)

    def sized_node(self, check_bytes: Callable[[int], None]) -> Node:
        """The node. `check_bytes` sees every input's size, derived ones too, before any large one is made."""
        if not self._made:
            check_bytes(max(self.dtype.nbytes(math.prod(self.shapes[0])), *map(math.prod, self.shapes)))
            sizes = []

            def admit_small(elements: int, nbytes: int) -> bool:
                check_bytes(nbytes)
                sizes.append(elements)
                return elements <= _FEW_ELEMENTS

            with np.errstate(all="ignore"):  # of the zeros that stand for large inputs
                arrays = self._sample(admit_small)
            if max(sizes, default=0) > _FEW_ELEMENTS:
                del arrays
                arrays = self._sample(lambda elements, nbytes: True)
            self._made.append(self.op.bind(in_onnx_order(self.schema, arrays), self.attrs, self.schema.version))
        for each in self._made[0].tensors:
            check_bytes(each.nbytes)
        return self._made[0]

    def _sample(self, admit: Callable[[int, int], bool]) -> Sequence[Array | None]:
        rng, settings = np.random.default_rng(self.seed), self.schema.defaults | dict(self.attrs)
        pattern = patterns.find(self.pattern)
        return self.op.sample(Sampling(rng, pattern, self.dtype, self.shapes, self.schema, settings, admit))

    def keywords(self) -> dict[str, Any]:
        shape = self.shapes[0] if len(self.shapes) == 1 else list(self.shapes)
        return dict(zip(RECIPE, (shape, self.dtype.name, self.pattern, self.seed), strict=True))

    def detached(self) -> "Generated":
        return self

    def unshared(self) -> "Generated":
        """The same recipe. Whoever holds this one does not hold on to what the copy makes."""
        return replace(self)


Inputs: TypeAlias = Given | Generated
