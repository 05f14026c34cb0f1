"""Attention's mathematics, which ONNX's op and ONNX Runtime's three share."""

import math
from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any, TypeAlias

import numpy as np

from ...core.dtypes import Array
from ...numerics import bits, bounds
from ...numerics.balls import Ball, WorstCase, with_formula
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ..common.formulas import smallest_step, softmax
from ..common.precision import allow_non_finite, attribute, working_dtype
from ..spec import slabs
from ..spec.node import Node

# It gives Q, K and V as batch x heads x tokens x size. Several heads of Q may share one of K and V.
Operands: TypeAlias = Callable[[Arithmetic], Sequence[Any]]


def attend(
    arithmetic: Arithmetic, operands: Sequence[Any], scale: float, cap: float, is_open: Array, biases: Sequence[Array]
) -> list[Any]:
    """Give Y by head, and then the scores as they are scaled, capped, masked and turned into weights."""
    q, k, v = operands
    # The queries of all heads that share their keys are the rows of one product.
    grouped, shape = (q.shape[0], k.shape[1], q.shape[1] // max(k.shape[1], 1) * q.shape[2]), (*q.shape[:3], k.shape[2])
    scores = capped = _products(q.reshape(*grouped, q.shape[3]), k).reshape(shape) * scale
    if cap > 0:
        capped = np.tanh(scores / cap) * cap
    added = [np.where(np.broadcast_to(is_open, shape), 0, -np.inf)]
    added += [each if each.dtype == np.float64 else bits.widen(each) for each in biases]
    masked = capped + sum(added[1:], arithmetic.hold(added[0]))
    weights = _weights(masked, np.asarray(~np.isneginf(sum(added)).all(-1, keepdims=True)))
    y = weights.reshape(*grouped, k.shape[2]) @ v
    return [y.reshape(*shape[:3], v.shape[3]), scores, capped, masked, weights]


@singledispatch
def _products(q: Any, k: Any) -> Any:
    return q @ k.swapaxes(2, 3)


@_products.register
def _(q: Ball, k: Ball) -> Ball:
    products = q @ k.swapaxes(2, 3)
    return q.rounded(products.value, products.error + smallest_step(q))


@singledispatch
def _weights(logits: Any, has_open_key: Array) -> Any:
    is_seen = has_open_key & ~np.isneginf(logits).all(-1, keepdims=True)
    return np.where(is_seen, softmax(logits, -1), 0)


@_weights.register
def _(logits: Ball, has_open_key: Array) -> Ball:
    value = _weights(logits.value, has_open_key)
    shifted = logits.value - logits.value.max(-1, keepdims=True, initial=-np.inf)
    # A weight is highest when its own logit errs upwards and all the others downwards.
    error = logits.error + np.where(np.isfinite(shifted), np.abs(shifted), 0) * logits.roundoff
    ends = []
    for sign in (-1, 1):
        others = shifted - sign * error
        top = others.max(-1, keepdims=True, initial=-np.inf)
        log_sum = top + np.log(np.exp(others - top).sum(-1, keepdims=True))
        ends.append(np.exp(np.minimum(shifted + sign * error - log_sum, 0)))
    carried = np.maximum(value - ends[0], ends[1] - value) + 2 * smallest_step(logits) * np.isfinite(shifted)
    keys = logits.shape[-1]
    return logits.rounded(value, np.where(has_open_key, carried, 0), bounds.blocked_roundings(keys) + keys / 256 + 24)


def expect(
    node: Node, operands: Operands, scale: float, is_open: Array, biases: Sequence[Array], shown: Sequence[int] = ()
) -> list[Expected]:
    """Give Y by head, and then those of the scores that are `shown`, by their place in what `attend` gives."""
    cap, worst_case = attribute(node, "softcap"), WorstCase(working_dtype(node.tensors))

    def formula(arithmetic: Arithmetic) -> list[Any]:
        return attend(arithmetic, operands(arithmetic), scale, cap, is_open, biases)

    given = operands(worst_case)
    outputs = attend(worst_case, given, scale, cap, is_open, biases)
    y, weights, infinite = outputs[0].expected(node.dtype), outputs[-1], np.isinf(given[2].value)
    if infinite.any():
        # A weight that underflows turns an infinite value into NaN, and one that does not leaves it infinite.
        may_vanish = (weights.error > 0) & (weights.value <= weights.error)
        y = allow_non_finite(y, may_vanish @ np.repeat(infinite, weights.shape[1] // infinite.shape[1], 1))
    return [with_formula(y, formula), *(with_formula(outputs[at].expected(node.dtype), formula, at) for at in shown)]


def by_token(y: Expected) -> Expected:
    """Lay Y out as batch x tokens x (heads * size)."""
    batch, heads, tokens, size = y.value.shape
    return bounds.rearranged(y, lambda each: each.swapaxes(1, 2).reshape(batch, tokens, heads * size))


def by_head(x: Any, heads: int) -> Any:
    """Lay batch x tokens x (heads * size) out as batch x heads x tokens x size."""
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def expect_fused(
    node: Node, operands: Operands, masks: Callable[[int, int], tuple[Array, Sequence[Array]]]
) -> Expected:
    """Give the output of one of ONNX Runtime's ops, whose Q, K and V carry the errors of earlier steps.

    `masks` takes the numbers of queries and keys. It gives where a key is open and what is added to its score.
    """
    worst_case = WorstCase(working_dtype(node.tensors))
    q, k, v = operands(worst_case)
    (batch, heads, tokens, size), keys = q.shape, k.shape[2]
    scale, (is_open, biases) = attribute(node, "scale") or 1 / math.sqrt(max(size, 1)), masks(tokens, keys)

    def compute(tile: slabs.Tile) -> Sequence[Expected]:
        part = (tile[0], slice(None), tile[1], slice(None))
        own = [slabs.broadcast_to(part, each) for each in (is_open, *biases)]
        return [by_token(expect(node, lambda each: (q[part], k[tile[0]], v[tile[0]]), scale, own[0], own[1:])[0])]

    def formula(arithmetic: Arithmetic) -> list[Any]:
        y = attend(arithmetic, operands(arithmetic), scale, attribute(node, "softcap"), is_open, biases)[0]
        return [y.swapaxes(1, 2).reshape(batch, tokens, heads * v.shape[3])]

    elements = batch * heads * tokens * (keys + size + v.shape[3])
    return with_formula(slabs.tiled(compute, (batch, tokens), elements, shared=math.prod(k.shape[1:]))[0], formula)
