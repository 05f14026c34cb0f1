"""ONNX Runtime's FusedConv: a Conv, a residual and an activation."""

from collections.abc import Sequence
from functools import partial, singledispatch
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT16, FLOAT32, Array
from ...core.errors import InputError
from ...numerics import balls
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Tensor
from ..common.composing import require_shape
from ..common.formulas import stored, through
from ..common.precision import cast
from ..common.steps import COMPOSITE, Recipe, Steps
from ..functions.precise import sigmoid
from ..spec.cost import multiply_adds
from ..spec.microsoft import setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from . import forward, references, sampling
from .geometry import Geometry

_CONV = next(op for op in forward.OPS if op.name == "Conv").history.select()
# Each with the names of its parameters in the op of that name.
_ACTIVATIONS = {
    "Relu": (),
    "Sigmoid": (),
    "Tanh": (),
    "LeakyRelu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "HardSwish": (),
    "Clip": ("min", "max"),
}


def _geometry(node: Node) -> Geometry:
    return Geometry.sliding(node, node.tensors[0].shape, node.tensors[1].shape)


def _parameters(node: Node) -> dict[str, float]:
    names = _ACTIVATIONS[node.choice("activation", _ACTIVATIONS)] if node.attrs["activation"] else ()
    if len(given := node.attrs["activation_params"] or ()) < len(names):
        raise InputError(
            f"{node.attrs['activation']} needs activation_params: {', '.join(names)}.", "activation_params"
        )
    return dict(zip(names, given, strict=False))


def _lower(node: Node) -> Recipe:
    shape, parameters, activation = _geometry(node).y_shape, _parameters(node), node.attrs["activation"]
    require_shape(node, 2, shape[1:2])
    require_shape(node, 3, shape)

    def recipe(steps: Steps) -> Sequence[Tensor]:
        operands = [each and cast(steps, each, FLOAT32) for each in node.operands]
        y = steps.run("Conv", *operands[:3], **{name: node.attrs[name] for name in _CONV.attributes})
        if operands[3:]:
            y = steps.run("Add", y, operands[3])
        if activation == "Clip":
            y = steps.run("Clip", y, *(np.array(each, np.float32) for each in parameters.values()))
        elif activation:
            y = steps.run(activation, y, **parameters)
        return [cast(steps, y, node.dtype)]

    return recipe


def _activated(name: str | None, y: Any, parameters: Sequence[float]) -> Any:
    match name:
        case "Relu":
            return through(y, lambda x: np.maximum(x, 0), 0)
        case "Sigmoid":
            return through(y, sigmoid, 4)
        case "Tanh":
            return np.tanh(y)
        case "LeakyRelu":
            return through(y, lambda x: np.where(x < 0, parameters[0] * x, x), 1)
        case "HardSigmoid":
            return through(y * parameters[0] + parameters[1], lambda x: np.clip(x, 0, 1), 0)
        case "HardSwish":
            return y * through((y + 3) / 6, lambda x: np.clip(x, 0, 1), 0)
        case "Clip":
            return through(y, lambda x: np.clip(x, parameters[0], parameters[1]), 0)
    return y


@singledispatch
def _convolved(x: Any, w: Any, bias: Any, geometry: Geometry) -> Any:
    return references.convolve(geometry, x, w, bias)


@_convolved.register
def _(x: Ball, w: Ball, bias: Any, geometry: Geometry) -> Any:
    y = x.contracted(w, partial(references.convolve, geometry), geometry.terms)
    if bias is None:
        return y
    # A kernel may start its sum with the bias.
    return y + y.like(references.per_channel(bias.value, x.ndim - 1)).contracted(y.like(1), np.multiply, geometry.terms)


def _reference(node: Node) -> Sequence[Expected]:
    geometry, given = _geometry(node), list(map(node.optional_input, range(4)))

    def formula(arithmetic: Arithmetic) -> list[Any]:
        x, w, bias, residual = (None if each is None else arithmetic.load(each) for each in given)
        y = stored(_convolved(x, w, bias, geometry), FLOAT32)
        y = y if residual is None else stored(y + residual, FLOAT32)
        return [stored(_activated(node.attrs["activation"], y, list(_parameters(node).values())), FLOAT32)]

    return balls.expect(formula, FLOAT32, [node.dtype])


def _sample(given: Sampling) -> Sequence[Array]:
    x, w = sampling.image_and_weights(given)
    return [x, w, given.ordinary(w.shape[:1])]


OP = Op(
    **signature(
        "FusedConv",
        "X W B? Z?",
        "Y",
        *_CONV.attributes.values(),
        setting("activation", "STRING", None, "The op that is applied last."),
        setting("activation_params", "FLOATS", None, "Its alpha and beta, or Clip's limits."),
        types={"T": (FLOAT32, FLOAT16)},
    ),
    kernels=COMPOSITE,
    lower=_lower,
    reference=_reference,
    sample=_sample,
    bound="chained sum",
    nan_rule="A NaN propagates, and inf × 0 is NaN.",
    example_shape=sampling.EXAMPLE_SHAPE,
    example_attrs=lambda example: {"activation": "Relu"},
    choices={**sampling.CHOICES, "activation": lambda version: list(_ACTIVATIONS)},
    axis_labels=lambda node: (
        [[None] * x.ndim for x in node.inputs] if node.optional_tensor(3) else sampling.axis_labels(node)
    ),
    cost=multiply_adds(lambda node, y: y.size * _geometry(node).terms),
)
