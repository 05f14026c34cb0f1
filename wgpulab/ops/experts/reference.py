"""A mixture's mathematics."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT32, Array
from ...numerics import balls
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ..common.composing import named
from ..common.formulas import exponential_roundings, row_sum_roundings, softmax, stored, through
from ..common.precision import attribute
from ..functions import precise
from ..sort.top_k import value_keys
from ..spec.node import Node
from .layers import Layer
from .mixture import INTERLEAVED, Mixture

_ACTIVATION_ULPS = 8


@singledispatch
def _softmax(logits: Any) -> Any:
    return softmax(logits, 1)


@_softmax.register
def _(logits: Ball) -> Ball:
    value = softmax(logits.value, 1)
    roundings = exponential_roundings(logits.value, 1) + row_sum_roundings(logits.value, 1)
    return logits.rounded(value, value * roundings * logits.roundoff, 16)


def _shares(arithmetic: Arithmetic, mixture: Mixture, chosen: Array) -> Any:
    if weights := named(mixture.node).get("router_weights"):
        picked = np.take_along_axis(weights.read(), chosen, 1)
        shares = arithmetic.load(picked)
        if mixture.normalises:
            is_nothing = picked.astype(np.float64).sum(1, keepdims=True) == 0
            shares = shares / np.where(is_nothing, np.inf, stored(shares.sum(1, keepdims=True), FLOAT32))
        return through(shares, lambda x: np.maximum(x, 0), 0)
    logits = arithmetic.load(mixture.node.inputs[1])
    if mixture.normalises:
        return _softmax(np.take_along_axis(logits, chosen, 1))
    return np.take_along_axis(_softmax(logits), chosen, 1)


def _linear(arithmetic: Arithmetic, layer: Layer, expert: int, x: Any) -> Any:
    weights = layer.values(expert).astype(np.float32)
    if layer.bias:  # It is one more term, wherever in the sum a kernel adds it.
        x = np.concatenate([x, arithmetic.hold(np.ones((x.shape[0], 1)))], 1)
        weights = np.column_stack([weights, layer.bias.read()[expert].astype(np.float32)])
    return stored(x @ arithmetic.load(weights.T), FLOAT32)


def _activated(mixture: Mixture, hidden: Any) -> Any:
    node, limit, inner = mixture.node, mixture.limit, mixture.down.inputs
    match node.attrs["activation_type"]:
        case "relu":
            return through(hidden, lambda x: np.maximum(x, 0), 0)
        case "gelu":
            return through(hidden, lambda x: x * precise.tanh_gelu_gate(x), _ACTIVATION_ULPS)
        case "silu":
            return through(hidden, lambda x: x * precise.sigmoid(x), _ACTIVATION_ULPS)
        case "identity":
            return hidden
    is_interleaved, alpha = node.attrs["swiglu_fusion"] == INTERLEAVED, attribute(node, "activation_alpha")
    gates, values = (hidden[:, ::2], hidden[:, 1::2]) if is_interleaved else (hidden[:, :inner], hidden[:, inner:])
    gates = through(gates, lambda x: np.minimum(x, limit), 0)
    gates = stored(through(gates, lambda x: x * precise.sigmoid(alpha * x), _ACTIVATION_ULPS), FLOAT32)
    return gates * (through(values, lambda x: np.clip(x, -limit, limit), 0) + attribute(node, "activation_beta"))


def expect(node: Node) -> Sequence[Expected]:
    mixture, k, (x, logits) = Mixture.of(node), node.attrs["k"], node.inputs[:2]
    if not mixture.tokens:
        return [Expected(x.copy())]
    rows = x.reshape(mixture.tokens, -1)
    chosen = np.argsort(value_keys(logits), 1, kind="stable")[:, : -k - 1 : -1]
    places = np.argsort(np.argsort(chosen, None, kind="stable"))  # among the results, which come expert by expert

    def formula(arithmetic: Arithmetic) -> list[Any]:
        results = []
        for expert in np.unique(chosen):
            hidden = _linear(arithmetic, mixture.up, expert, arithmetic.load(rows[(chosen == expert).any(1)]))
            results.append(_linear(arithmetic, mixture.down, expert, stored(_activated(mixture, hidden), FLOAT32)))
        shares = stored(_shares(arithmetic, mixture, chosen), FLOAT32)[:, None]
        return [stored(shares @ np.concatenate(results)[places.reshape(chosen.shape)], FLOAT32).reshape(x.shape)]

    return balls.expect(formula, FLOAT32, [node.dtype])
