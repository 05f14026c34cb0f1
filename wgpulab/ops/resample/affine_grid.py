"""AffineGrid."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import ceil_div
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Dispatch, Tensor, read, u32, write
from ..common import folds
from ..common.steps import Recipe, Steps, recipe_kernels
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from ..spec.variants import WORKGROUP

_KERNELS = recipe_kernels(
    "affine_grid",
    "thread",
    "One thread for each coordinate. A sum that may have left the float range is redone with a wider exponent.",
    "Steps along each axis in floats, and sums plainly.",
)


def _lower(node: Node) -> Recipe:
    theta, size, aligned = node.tensors[0], node.attrs["size"], node.flag("align_corners")
    rank = len(size) - 2
    if rank not in (2, 3) or min(size) < 0:
        raise InputError(f"size is {list(size)}; it must be N, C, H, W or N, C, D, H, W, none negative.", "size")
    if theta.shape != (wanted := (size[0], rank, rank + 1)):
        raise InputError(f"For size {list(size)}, theta must have shape {wanted}, not {theta.shape}.", "shape")
    y = Tensor(theta.dtype, (size[0], *size[2:], rank))

    def recipe(steps: Steps) -> Sequence[Tensor]:
        steps.add(
            Dispatch(
                "resample/affine_grid.wgsl",
                ceil_div(y.size, WORKGROUP),
                {"theta": read(theta), "y": write(y)},
                {"aligned": u32(aligned)},
                y.dtype,
                {"workgroup": WORKGROUP, "rank": rank, "naive": steps.naive},
                structs=(folds.plain_first(y.dtype),),
            )
        )
        return [y]

    return recipe


def _reference(node: Node) -> Sequence[Expected]:
    sizes, aligned = node.attrs["size"][2:], node.flag("align_corners")
    theta = np.moveaxis(np.expand_dims(node.inputs[0], list(range(1, len(sizes) + 1))), -1, 0)

    def formula(arithmetic: Arithmetic) -> Any:
        *columns, y = arithmetic.load(theta)
        lines = [(2 * np.arange(size, dtype=y.dtype) + 1 - aligned) / max(size - aligned, 1) - 1 for size in sizes]
        # A position is off by a few roundings of 1, however near 0 it is, when it is reached in steps from -1.
        positions = (arithmetic.off_by(at[..., None], 2) for at in np.meshgrid(*lines, indexing="ij")[::-1])
        return sum(column * at for column, at in zip(columns, positions, strict=True)) + y

    slack = 12 * bounds.unit_roundoff(node.dtype) * np.abs(bits.widen(theta)).sum(0)
    return [bounds.of_formula(formula, node.dtype, lambda precise: slack)]


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one, theta's")
    return [sampling.make(sampling.shapes[0])]


def _example(example: Example) -> Mapping[str, Any]:
    shape = example.shapes[0]
    return {"size": [*shape[:1], 1, *([3] if shape[1:2] == (3,) else []), 4, 5]}


OPS = [
    Op(
        "AffineGrid",
        _KERNELS,
        _lower,
        _reference,
        _sample,
        "interpolation",
        "A NaN propagates.",
        "3x2x3",
        _example,
        axis_labels=lambda node: [[None] * 3],
        host_inputs={"size": "INTS"},
    )
]
