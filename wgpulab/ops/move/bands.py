"""Ops that keep a band of diagonals: Trilu and EyeLike."""

from collections.abc import Sequence

import numpy as np

from ...core.dtypes import Array, DType
from ...core.errors import InputError
from ...core.shapes import MAX_ELEMENTS, Shape
from ...program import Tensor, i32, u32
from ..common.moving import Items
from ..common.steps import Recipe, Steps
from ..spec.node import Node
from .kernels import moving_op


def _band(x: Tensor, shape: Shape, lowest: int, highest: int) -> Recipe:
    """Zeros, but x from diagonal `lowest` to `highest`. x has this shape, or is one value."""
    y = Tensor(x.dtype, shape)
    uniforms = {"height": u32(shape[-2]), "step": u32(x.size > 1), "lowest": i32(lowest), "highest": i32(highest)}

    def recipe(steps: Steps) -> Sequence[Tensor]:
        items = Items(x.dtype, naive=steps.naive)
        steps.add(items.dispatch("move/sources/band.wgsl", y, shape[-1], {"x": items.read(x)}, uniforms))
        return [y]

    return recipe


def _diagonal(node: Node) -> int:
    height, width = node.tensors[0].shape[-2:]
    return int(min(max(node.attrs["k"] or 0, -height), width))


def _lower_trilu(node: Node) -> Recipe:
    x = node.tensors[0]
    if len(x.shape) < 2:
        raise InputError(f"Trilu needs an input of rank 2 or more, not of shape {x.shape}.", "shape")
    k = _diagonal(node)
    return _band(x, x.shape, k, MAX_ELEMENTS) if node.flag("upper") else _band(x, x.shape, -MAX_ELEMENTS, k)


def _trilu(node: Node) -> Array:
    return (np.triu if node.flag("upper") else np.tril)(node.inputs[0], _diagonal(node))


def _eye_dtype(node: Node) -> DType:
    return node.element_type("dtype") or node.dtype


def _lower_eye(node: Node) -> Recipe:
    if len(shape := node.tensors[0].shape) != 2:
        raise InputError(f"EyeLike needs an input of rank 2, not of shape {shape}.", "shape")
    return _band(Tensor.holding(np.ones((), _eye_dtype(node).numpy)), shape, _diagonal(node), _diagonal(node))


def _eye(node: Node) -> Array:
    height, width = node.inputs[0].shape
    return np.eye(height, width, _diagonal(node), _eye_dtype(node).numpy)


OPS = [
    moving_op("Trilu", _lower_trilu, _trilu, host_inputs={"k": "INT"}),
    moving_op("EyeLike", _lower_eye, _eye, moved=slice(0)),
]
