"""What the references of ONNX Runtime's attention ops share. Their Q, K and V may carry errors already."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ...core.dtypes import Array, DType
from ...numerics import balls
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ...numerics.stepwise import Arithmetic
from ..common.precision import allow_non_finite, attribute, smallest_step
from ..spec import slabs
from ..spec.node import Node
from .dot_product import softmax

# Q, K and V by head, as an arithmetic makes them.
Projection: TypeAlias = Callable[[Arithmetic], Sequence[Array]]


def by_head(x: Ball, heads: int) -> Ball:
    """Batch x tokens x (heads * size) as batch x heads x tokens x size."""
    return x.moved(lambda each: each.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2))


def after(past: Array | None, new: Ball) -> Ball:
    return new if past is None else balls.joined(lambda each: np.concatenate(each, 2), [new.like(past), new])


def cache(x: Ball, dtype: DType) -> Expected:
    return x.moved(np.ascontiguousarray).expected(dtype)


def attend(
    node: Node, q: Ball, k: Ball, v: Ball, is_open: Array, biases: Sequence[Array], project: Projection | None = None
) -> Expected:
    """The output, as batch x tokens x (heads * size). `is_open` and `biases` broadcast to the scores."""
    (batch, heads, tokens, size), keys = q.shape, k.shape[2]
    scale, cap = attribute(node, "scale") or 1 / math.sqrt(max(size, 1)), attribute(node, "softcap")

    def compute(tile: slabs.Tile) -> Sequence[Expected]:
        batches, queries = tile
        own, length = q[batches, :, queries], len(range(tokens)[queries])
        # The queries of all heads that share their keys are the rows of one product.
        grouped, split = (own.shape[0], k.shape[1], heads // k.shape[1] * length), (*own.shape[:3], keys)
        products = own.moved(lambda x: x.reshape(*grouped, size)) @ k[batches].moved(lambda x: x.swapaxes(2, 3))
        products = products.moved(lambda x: x.reshape(split))
        logits = products.rounded(products.value, products.error + smallest_step(q)) * scale
        if cap > 0:
            logits = (logits / cap).through(np.tanh, 4) * cap
        part = (batches, slice(None), queries, slice(None))
        bias = logits.like(np.where(np.broadcast_to(slabs.broadcast_to(part, is_open), split), 0, -np.inf))
        for each in biases:
            bias = bias + slabs.broadcast_to(part, each)
        weights, may_vanish = softmax(logits + bias, ~np.isneginf(bias.value))

        def packed(y: Array) -> Array:
            by_token = y.reshape(*split[:3], v.shape[3]).swapaxes(1, 2)
            return by_token.reshape(split[0], length, heads * v.shape[3])

        def steps(arithmetic: Arithmetic) -> Array:
            held = project(arithmetic) if project else [arithmetic.hold(each.value) for each in (q, k, v)]
            rows = held[0][batches, :, queries].reshape(*grouped, size)
            scores = (rows @ held[1][batches].swapaxes(2, 3)).reshape(split) * scale
            scores = (np.tanh(scores / cap) * cap if cap > 0 else scores) + bias.value
            terms = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
            return packed((terms / terms.sum(-1, keepdims=True)).reshape(*grouped, keys) @ held[2][batches])

        y = weights.moved(lambda x: x.reshape(*grouped, keys)) @ v[batches]
        infinite = np.isinf(v.value[batches])
        uncertain = packed(may_vanish.reshape(*grouped, keys) @ infinite) if infinite.any() else np.asarray(False)
        return [allow_non_finite(replace(y.moved(packed).expected(node.dtype), steps=steps), uncertain)]

    elements = batch * heads * tokens * (keys + size + v.shape[3])
    return slabs.tiled(compute, (batch, tokens), elements, shared=math.prod(k.shape[1:]))[0]
