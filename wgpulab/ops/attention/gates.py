"""ONNX Runtime's small fused ops that stand around LinearAttention and the experts in Qwen3.5."""

import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT32, Array
from ...core.errors import InputError
from ...numerics import balls, bits
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Tensor
from ..common.composing import add_in_order, require_shape
from ..common.formulas import stored, sum_in_order, through
from ..common.precision import attribute, cast
from ..common.steps import COMPOSITE, Recipe, Steps
from ..functions import precise
from ..spec.microsoft import refuse, setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling

_ULPS = 8  # of the functions' own kernels
_GATES = ("silu", "swish", "sigmoid")


def _rows(node: Node) -> Tensor:
    if not (x := node.tensors[0]).shape:
        raise InputError(f"{node.op} needs an input of rank 1 or more.", "shape")
    return x


def _lower_norm(node: Node) -> Recipe:
    x, (scale, gate) = _rows(node), node.tensors[1:]
    if len(scale.shape) != 1 or not scale.size or x.shape[-1] % scale.size:
        raise InputError(f"scale has shape {scale.shape}, but must be a vector that divides X's last axis.", "shape")
    require_shape(node, 2, x.shape)
    function = "Sigmoid" if node.choice("activation", _GATES) == "sigmoid" else "Swish"

    def recipe(steps: Steps) -> Sequence[Tensor]:
        rows, weights, gates = (cast(steps, each, FLOAT32) for each in (x, scale, gate))
        rows = rows.reshaped((x.size // scale.size, scale.size))
        normalised = steps.run("RMSNormalization", rows, weights, epsilon=node.attrs["epsilon"]).reshaped(x.shape)
        return [cast(steps, steps.run("Mul", normalised, steps.run(function, gates)), x.dtype)]

    return recipe


def _norm_reference(node: Node) -> Sequence[Expected]:
    function = precise.sigmoid if node.attrs["activation"] == "sigmoid" else lambda x: x * precise.sigmoid(x)

    def formula(arithmetic: Arithmetic) -> list[Any]:
        x, scale, gate = map(arithmetic.load, node.inputs)
        rows = x.reshape(-1, scale.shape[0])
        mean_square = (rows * rows).sum(1, keepdims=True) / scale.shape[0]
        root = through(mean_square, lambda each: np.sqrt(each + attribute(node, "epsilon")), 3, lowest=0)
        normalised = stored(rows / root * scale, FLOAT32).reshape(x.shape)
        return [stored(normalised * stored(through(gate, function, _ULPS), FLOAT32), FLOAT32)]

    return balls.expect(formula, FLOAT32, [node.dtype])


def _sample_norm(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, "X's, and optionally the scale's")
    shape = sampling.shapes[0]
    return [sampling.make(shape), sampling.ordinary(sampling.shape(1, shape[-1:])), sampling.ordinary(shape)]


def _lower_decay(node: Node) -> Recipe:
    a, (bias, scale, *b) = _rows(node), node.tensors[1:]
    for position, shape in {1: a.shape[-1:], 2: a.shape[-1:], 3: a.shape}.items():
        require_shape(node, position, shape)
    if node.output_count > 1 and not b:
        raise InputError("The output beta needs the input b.", "inputs")

    def recipe(steps: Steps) -> Sequence[Tensor]:
        decay = steps.run("Mul", steps.run("Softplus", *add_in_order(steps, [a, bias], FLOAT32)), scale)
        return [cast(steps, decay, a.dtype), *(steps.run("Sigmoid", each) for each in b[: node.output_count - 1])]

    return recipe


def _decay_reference(node: Node) -> Sequence[Expected]:
    a, bias, scale, *b = node.inputs

    def formula(arithmetic: Arithmetic) -> list[Any]:
        rate = stored(through(sum_in_order(arithmetic, [a, bias]), precise.softplus, _ULPS), FLOAT32)
        betas = (through(arithmetic.load(each), precise.sigmoid, _ULPS) for each in b)
        return [stored(each, FLOAT32) for each in (rate * arithmetic.load(scale), *betas)]

    return balls.expect(formula, FLOAT32, [node.dtype] * node.output_count)


def _sample_decay(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "a's")
    shape = sampling.shapes[0]
    a, b = sampling.make(shape), sampling.make(shape)
    bias, log_scale = bits.round_to(sampling.rng.standard_normal((2, math.prod(shape[-1:]))), FLOAT32)
    return [a, bias, -np.exp(log_scale), b]


def _lower_add(node: Node) -> Recipe:
    refuse(node, "gate_weight")
    x, (y, gate) = _rows(node), node.tensors[1:]
    require_shape(node, 1, x.shape)
    require_shape(node, 2, (*x.shape[:-1], 1))
    return lambda steps: [steps.run("Add", x, steps.run("Mul", y, gate))]


def _add_reference(node: Node) -> Sequence[Expected]:
    def formula(arithmetic: Arithmetic) -> list[Any]:
        x, y, gate = map(arithmetic.load, node.inputs)
        return [x + stored(y * gate, node.dtype)]

    return balls.expect(formula, FLOAT32, [node.dtype])


def _sample_add(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "X's")
    shape = sampling.shapes[0]
    return [sampling.make(shape), sampling.make(shape), sampling.ordinary((*shape[:-1], 1))]


def _leading_axes(node: Node) -> Sequence[Sequence[Hashable]]:
    return [[*range(x.ndim - 1), None] for x in node.inputs]


_declare = partial(
    Op,
    kernels=COMPOSITE,
    bound="short formula",
    nan_rule="A NaN propagates, and inf × 0 is NaN.",
    example_shape="2x3x8",
    axis_labels=_leading_axes,
)

OPS = [
    _declare(
        **signature(
            "GatedRMSNorm",
            "X scale gate",
            "Y",
            setting("activation", "STRING", "silu", "The function of the gate that multiplies the result."),
            setting("epsilon", "FLOAT", 1e-5, "Added to the mean square."),
        ),
        lower=_lower_norm,
        reference=_norm_reference,
        sample=_sample_norm,
        bound="normalised",
        choices={"activation": lambda version: _GATES},
        test_cases=["shape=2x3x8;4"],
    ),
    _declare(
        **signature("LinearAttentionGate", "a dt_bias:F decay_scale:F b?", "decay beta?", types={"F": (FLOAT32,)}),
        lower=_lower_decay,
        reference=_decay_reference,
        sample=_sample_decay,
        test_cases=["outputs=2"],
    ),
    _declare(
        **signature("GatedAdd", "X Y gate gate_weight?", "output"),
        lower=_lower_add,
        reference=_add_reference,
        sample=_sample_add,
    ),
]
