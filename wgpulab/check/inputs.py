"""Where a case's inputs come from: the user's arrays, or a recipe."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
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
        """In ONNX's order, with None for one that is left out or is a setting."""
        return self.node.arguments()

    @property
    def bytes_to_make(self) -> int:
        return 0

    def keywords(self) -> dict[str, Any]:
        return {}

    def detached(self) -> "Given":
        """With copies, which later changes to the user's arrays cannot reach."""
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
    arrays = ()

    @cached_property
    def node(self) -> Node:
        rng, settings = np.random.default_rng(self.seed), self.schema.defaults | dict(self.attrs)
        sampling = Sampling(rng, patterns.find(self.pattern), self.dtype, self.shapes, self.schema, settings)
        return self.op.bind(in_onnx_order(self.schema, self.op.sample(sampling)), self.attrs, self.schema.version)

    @property
    def bytes_to_make(self) -> int:
        return self.dtype.nbytes(max(map(math.prod, self.shapes)))

    def keywords(self) -> dict[str, Any]:
        shape = self.shapes[0] if len(self.shapes) == 1 else list(self.shapes)
        return dict(zip(RECIPE, (shape, self.dtype.name, self.pattern, self.seed), strict=True))

    def detached(self) -> "Generated":
        return self

    def unshared(self) -> "Generated":
        """The same recipe. Whoever holds this one does not hold on to what the copy makes."""
        return replace(self)


Inputs: TypeAlias = Given | Generated
