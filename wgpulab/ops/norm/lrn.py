"""LRN, which normalises each element by a window of channels."""

import math
from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError, UnsupportedError
from ...numerics import balls, bounds
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Tensor, View, read, u32, write
from ..common.formulas import through
from ..common.precision import attribute, real, working_dtype
from ..common.steps import Recipe, Steps, recipe_kernels
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import per_thread

# One thread walks the window, and Mesa 22 ends its loops after 65,535 iterations.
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


@singledispatch
def _window_squares(x: Any, size: int) -> Any:
    squares, channels = np.square(x), x.shape[1]
    sums = np.zeros_like(squares)
    for step in range(-min((size - 1) // 2, channels), min(size // 2, channels) + 1):
        low, high = max(-step, 0), channels - max(step, 0)
        sums[:, low:high] += squares[:, low + step : high + step]
    return sums


@_window_squares.register
def _(x: Ball, size: int) -> Ball:
    return x.rounded(_window_squares(x.value, size), 0, float(bounds.chained_roundings(min(size, x.shape[1]))))


def _reference(node: Node) -> Sequence[Expected]:
    size, (alpha, beta, bias) = node.attrs["size"], (attribute(node, name) for name in ("alpha", "beta", "bias"))

    def formula(arithmetic: Arithmetic) -> list[Any]:
        x = arithmetic.load(node.inputs[0])
        base = _window_squares(x, size) * (arithmetic.hold(np.float64(alpha)) / size) + bias
        return [x / through(base, lambda value: np.power(value, value.dtype.type(beta)), 4)]

    return balls.expect(formula, working_dtype(node.tensors), [node.dtype])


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
        nan_rule="A NaN reaches every window that holds it. An infinity gives NaN, and zeros around it.",
        example_shape="2x6x2x2",
        split_axes=lambda node: slabs.across(node, [1]),
        example_attrs=lambda example: {"size": 3},
    )
]
