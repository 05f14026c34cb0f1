"""LRN, which normalises each element by a window of channels."""

import math
from collections.abc import Sequence

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError, UnsupportedError
from ...numerics import bounds
from ...numerics.bounds import Expected
from ...program import Tensor, View, read, u32, write
from ..common.precision import attribute, operand, real
from ..common.steps import Recipe, Steps, recipe_kernels
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import per_thread

# One thread walks the window, and Mesa 22 ends its loops after 65,535 turns.
_WIDEST_WINDOW = 60_000


def _lower(node: Node) -> Recipe:
    x, size, working = node.tensors[0], node.attrs["size"], node.dtype.arithmetic
    if len(x.shape) < 2:
        raise InputError(f"LRN needs an input of rank 2 or more, N x C x ..., not shape {x.shape}.", "shape")
    if size < 1:
        raise InputError(f"size must be 1 or more, not {size}.", "size")
    if min(size, channels := x.shape[1]) > _WIDEST_WINDOW:
        raise UnsupportedError(f"size is {size:,}; a window holds at most {_WIDEST_WINDOW:,} channels.", "size")
    uniforms = {
        "channels": u32(channels),
        "inner": u32(math.prod(x.shape[2:])),
        "before": u32(min((size - 1) // 2, channels)),
        "after": u32(min(size // 2, channels)),
        "weight": real(attribute(node, "alpha") / size, working),
        "bias": real(attribute(node, "bias"), working),
        "beta": real(attribute(node, "beta"), working),
    }

    def recipe(steps: Steps) -> Sequence[Tensor]:
        y, flat = Tensor(x.dtype, x.shape), View.contiguous((x.size,))
        bindings = {"x": read(x, view=flat), "y": write(y, view=flat)}
        steps.add(per_thread("norm/lrn.wgsl", x.size, bindings, uniforms, working, naive=steps.naive))
        return [y]

    return recipe


def _reference(node: Node) -> Sequence[Expected]:
    x, size, beta = operand(node, 0), node.attrs["size"], attribute(node, "beta")
    squares, channels = np.square(x.value), x.shape[1]
    sums = np.zeros_like(squares)
    for step in range(-min((size - 1) // 2, channels), min(size // 2, channels) + 1):
        low, high = max(-step, 0), channels - max(step, 0)
        sums[:, low:high] += squares[:, low + step : high + step]
    window = x.rounded(sums, 0, float(bounds.chained_roundings(min(size, channels))))
    base = window * (x.like(attribute(node, "alpha")) / size) + attribute(node, "bias")
    power = base.through(lambda value: np.power(value, value.dtype.type(beta)), 4)
    return [(x / power).expected(node.dtype)]


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    return [sampling.make(sampling.shapes[0], range(len(sampling.shapes[0]))[1:2])]


OPS = [
    Op(
        "LRN",
        recipe_kernels(
            "local response",
            "wide",
            "One thread for each element, with an unbounded exponent.",
            "Plain floats and pow.",
        ),
        _lower,
        _reference,
        _sample,
        bound="normalised",
        longest_sum=lambda node: node.attrs["size"],
        nan_rule="A NaN reaches every window that holds it. An infinity gives NaN, and zeros around it.",
        example_shape="2x6x2x2",
        split_axes=lambda node: slabs.across(node, [1]),
        example_attrs=lambda example: {"size": 3},
    )
]
