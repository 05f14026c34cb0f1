"""OneHot."""

import math
from collections.abc import Sequence

import numpy as np

from ...core import dtypes, shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...numerics import bits
from ...program import Tensor, read, u32
from ..common.moving import Items
from ..common.steps import Recipe, Steps
from ..move.kernels import moving_op
from ..spec.node import Node
from ..spec.sampling import Sampling
from .kernels import KERNELS, draw_indices


def _most_negative(depth: int, version: int) -> int:
    """Say how far an index may count back from the end, which none could until opset 11."""
    return depth if version >= 11 else 0


def _lower(node: Node) -> Recipe:
    (indices, values), depth = node.tensors, node.attrs["depth"]
    if values.shape != (2,):
        raise InputError(f"values must be [off_value, on_value], not of shape {values.shape}.", "inputs")
    if depth < 0:
        raise InputError(f"depth must be 0 or more, not {depth}.", "depth")
    axis = shapes.normalize_axis(node.attrs["axis"], len(indices.shape) + 1)
    y = Tensor(values.dtype, (*indices.shape[:axis], depth, *indices.shape[axis:]))
    inner = math.prod(indices.shape[axis:])
    uniforms = {"depth": u32(depth), "most_negative": u32(_most_negative(depth, node.version))}

    def recipe(steps: Steps) -> Sequence[Tensor]:
        items = Items(y.dtype, naive=steps.naive)
        bindings = {"x": items.read(values), "indices": read(indices.reshaped((indices.size,)))}
        options = {"I": indices.dtype, "classes_last": inner == 1}
        steps.add(
            items.dispatch("gather/one_hot.wgsl", y, depth if inner == 1 else inner, bindings, uniforms, **options)
        )
        return [y]

    return recipe


def _one_hot(node: Node) -> Array:
    (indices, values), depth = node.inputs, node.attrs["depth"]
    # float64 may round an integer, but only one that is far from every class.
    whole = np.trunc(bits.widen(indices)) if dtypes.of(indices).is_float else indices.astype(np.float64)
    classes = np.where(whole < 0, whole + _most_negative(depth, node.version), whole)
    hot = np.moveaxis(classes[..., None] == np.arange(depth), -1, node.attrs["axis"])
    return np.asarray(np.where(hot, values[1], values[0]))


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one, the indices'")
    # Some lie just outside the classes.
    return [draw_indices(sampling, sampling.shapes[0], max(sampling.attrs["depth"], 0) + 1), sampling.make((2,))]


OPS = [
    moving_op(
        "OneHot",
        _lower,
        _one_hot,
        _sample,
        KERNELS,
        moved=slice(1, 2),
        example_shape="8",
        example_attrs=lambda example: {"depth": 5},
        axis_labels=lambda node: [range(node.inputs[0].ndim), [None]],
        host_inputs={"depth": "TRUNCATED"},
        principal="values",
    )
]
