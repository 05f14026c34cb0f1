"""MaxUnpool."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.dtypes import UINT32, Array
from ...core.errors import InputError
from ...core.shapes import Shape, check_size
from ...numerics.bounds import Expected
from ...program import Tensor, atomic, read, write
from ..common import indices, windows
from ..common.copy import clear
from ..common.steps import Recipe, Steps, recipe_kernels
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from ..spec.variants import per_thread

_KERNELS = recipe_kernels(
    "unpool",
    "claim",
    "Elements claim their places with an atomic maximum, and each place then fetches its winner.",
    "Elements claim their places with plain stores, so duplicates race.",
)


def _output_shape(node: Node) -> Shape:
    x = node.tensors[0]
    rank = len(windows.spatial_shape(x.shape))
    kernel, strides = (windows.per_axis(node, name, rank, 1) for name in ("kernel_shape", "strides"))
    pads = windows.per_axis(node, "pads", 2 * rank, 0)
    if shape := node.attrs["output_shape"]:
        if len(shape) != len(x.shape) or min(shape) < 0:
            raise InputError(
                f"output_shape is {list(shape)}; it needs {len(x.shape)} sizes, none negative.", "output_shape"
            )
    else:
        sizes = [(x.shape[axis + 2] - 1) * strides[axis] + kernel[axis] - sum(pads[axis::rank]) for axis in range(rank)]
        if min(sizes) < 0:
            raise InputError(f"pads is {list(pads)}, which leaves the output the sizes {sizes}.", "pads")
        shape = (*x.shape[:2], *sizes)
    check_size(shape)
    return tuple(shape)


def _room(size: int) -> str:
    return f"the output, which has {size:,} elements"


def _lower(node: Node) -> Recipe:
    x, places = node.tensors
    if places.shape != x.shape:
        raise InputError(f"I has shape {places.shape}, but must have X's, {x.shape}.", "shape")
    y = Tensor(x.dtype, _output_shape(node))

    def recipe(steps: Steps) -> Sequence[Tensor]:
        claims, fault = Tensor(UINT32, (y.size,)), indices.bad_index("I", places, lambda where: _room(y.size))
        claiming = {"indices": read(places), "claims": atomic(claims), "bad_index": atomic(fault.flag)}
        placing = {"claims": read(claims), "x": read(x), "y": write(y)}
        steps.faults.append(fault)
        steps.add(
            clear(claims=claims),
            per_thread("pool/unpool_claim.wgsl", x.size, claiming, naive=steps.naive),
            per_thread("pool/unpool_place.wgsl", y.size, placing, dtype=x.dtype),
        )
        return [y]

    return recipe


def _reference(node: Node) -> Sequence[Expected]:
    x, places = (each.reshape(-1) for each in node.inputs)
    y = np.zeros(_output_shape(node), x.dtype)
    if (bad := np.flatnonzero((places < 0) | (places >= y.size))).size:
        raise indices.out_of_range("I", node.tensors[1], int(bad[0]), lambda where: _room(y.size))
    taken, last = np.unique(places[::-1], return_index=True)
    y.reshape(-1)[taken] = x[::-1][last]
    return [Expected(y, has_freedoms=False)]


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one, for both X and I")
    x = sampling.make(sampling.shapes[0])
    room = math.prod(_output_shape(Node(sampling.schema, (Tensor.holding(x),) * 2, sampling.attrs)))
    if sampling.pattern.needs_indices or room < x.size:
        return [x, sampling.rng.integers(max(min(room, 3), 1), size=x.shape)]
    return [x, sampling.rng.choice(room, x.shape, replace=False).astype(np.int64)]


def _example(example: Example) -> Mapping[str, Any]:
    return dict.fromkeys(("kernel_shape", "strides"), [2] * (len(example.shapes[0]) - 2))


OPS = [
    Op(
        "MaxUnpool",
        replace(_KERNELS, takes_indices=True),
        _lower,
        _reference,
        _sample,
        "exact",
        "A NaN is moved like any value.",
        "2x3x3x4",
        _example,
        axis_labels=lambda node: [[None] * x.ndim for x in node.inputs],
        feeds=lambda node, index: {
            0: np.flatnonzero(node.inputs[1] == np.ravel_multi_index(index, _output_shape(node)))
        },
        host_inputs={"output_shape": "INTS"},
        is_slow_in_evaluator=True,
    )
]
