"""ONNX Runtime's FusedConv: a Conv, a residual and an activation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...core.dtypes import FLOAT16, FLOAT32, Array
from ...core.errors import InputError
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ...numerics.stepwise import Arithmetic
from ...program import Tensor
from ..common.composing import require_shape, stored
from ..common.precision import cast
from ..common.steps import COMPOSITE, Recipe, Steps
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


def _activated(name: str | None, y: Ball, parameters: Sequence[float]) -> Ball:
    match name:
        case "Relu":
            return y.through(lambda x: np.maximum(x, 0), 0)
        case "Sigmoid":
            return y.through(lambda x: 1 / (1 + np.exp(-x)), 4)
        case "Tanh":
            return y.through(np.tanh, 4)
        case "LeakyRelu":
            return y.through(lambda x: np.where(x < 0, parameters[0] * x, x), 1)
        case "HardSigmoid":
            return (y * parameters[0] + parameters[1]).through(lambda x: np.clip(x, 0, 1), 0)
        case "Clip":
            return y.through(lambda x: np.clip(x, parameters[0], parameters[1]), 0)
    return y


def _reference(node: Node) -> Sequence[Expected]:
    geometry, (x, w), bias, residual = _geometry(node), node.inputs[:2], node.optional_input(2), node.optional_input(3)
    y = Ball.of(x).contracted(Ball.of(w), partial(references.convolve, geometry), geometry.terms)
    if bias is not None:  # a kernel may start its sum with it
        y = y + y.like(references.per_channel(bias, x.ndim - 1)).contracted(y.like(1), np.multiply, geometry.terms)
    y = stored(y, FLOAT32)
    if residual is not None:
        y = stored(y + Ball.of(residual), FLOAT32)
    y = _activated(node.attrs["activation"], y, list(_parameters(node).values()))

    def steps(arithmetic: Arithmetic) -> Array:
        arithmetic.chain = geometry.terms
        total = arithmetic.hold(
            references.convolve(geometry, *(arithmetic.load(each) for each in (x, w, bias) if each is not None))
        )
        total = total if residual is None else total + arithmetic.load(residual)
        return _activated(node.attrs["activation"], y.like(total), list(_parameters(node).values())).value

    return [replace(stored(y, FLOAT32).expected(node.dtype), steps=steps)]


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
