"""Attention: the op, and its reference."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...numerics import bounds
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ...numerics.stepwise import Arithmetic
from ...program import Tensor
from ..common.precision import allow_non_finite, attribute, smallest_step, working_dtype
from ..spec import slabs
from ..spec.cost import multiply_adds
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from . import kernels, plain
from .heads import Heads
from .problem import Attention


def _by_head(node: Node, position: int) -> Array:
    """Q, K or V as batch x heads x tokens x size, after any cache."""
    x = node.inputs[position]
    if x.ndim == 3:
        heads = node.attrs["kv_num_heads" if position else "q_num_heads"]
        x = x.reshape(*x.shape[:2], heads, x.shape[2] // heads).transpose(0, 2, 1, 3)
    past = node.optional_input(position + 3) if position else None
    return x if past is None else np.concatenate([past, x], axis=2)


def _bias(node: Node, tile: slabs.Tile, queries: int, like: Ball) -> Ball:
    """What the masks add to a tile's scores. `queries` counts those of all tiles."""
    keys = like.shape[3]
    mask, past_key, lengths = (node.optional_input(at) for at in (3, 4, 6))
    key = np.arange(keys)
    allowed, offset = np.full(like.shape, True), np.asarray(0 if past_key is None else past_key.shape[2])
    if lengths is not None:
        lengths = np.maximum(lengths[tile[0]], 0).reshape(-1, 1, 1, 1)
        allowed &= key < lengths
        offset = lengths - queries
    ahead = key - (np.arange(tile[2].start, tile[2].stop)[:, None] + offset)
    if node.attrs["is_causal"]:
        allowed &= ahead <= 0
    for name, distance in (("left_window_size", -ahead), ("right_window_size", ahead)):
        if (size := node.attrs.get(name, -1)) >= 0:
            allowed &= distance <= size
    bias = like.like(np.where(allowed, 0, -np.inf))
    if mask is None:
        return bias
    mask = slabs.broadcast_to((*tile, slice(None)), mask)
    added = np.where(mask, 0, -np.inf) if mask.dtype == bool else like.like(mask).value
    padding = [(0, 0)] * (mask.ndim - 1) + [(0, keys - mask.shape[-1])]
    return bias + np.pad(added, padding, constant_values=-np.inf)


def softmax(logits: Ball, is_open: Array) -> tuple[Ball, Array]:
    """The weights, and where one may come out as zero although its logit is finite."""
    top = logits.value.max(-1, keepdims=True, initial=-np.inf)
    has_weights = is_open.any(-1, keepdims=True) & ~np.isneginf(top)
    gaps = logits.value - top
    value = np.exp(gaps) / np.exp(gaps).sum(-1, keepdims=True)
    # A weight is highest when its own logit errs upwards and all the others downwards.
    error = logits.error + np.where(np.isfinite(gaps), np.abs(gaps), 0) * logits.roundoff
    ends = []
    for sign in (-1, 1):
        others = gaps - sign * error
        shift = others.max(-1, keepdims=True, initial=-np.inf)
        log_sum = shift + np.log(np.exp(others - shift).sum(-1, keepdims=True))
        ends.append(np.exp(np.minimum(gaps + sign * error - log_sum, 0)))
    carried = np.maximum(value - ends[0], ends[1] - value) + 2 * smallest_step(logits) * np.isfinite(gaps)
    keys = logits.shape[-1]
    weights = logits.rounded(value, carried, bounds.blocked_roundings(keys) + keys / 256 + 24)
    return weights.where(has_weights, 0), has_weights & np.isfinite(gaps) & (weights.value <= weights.error)


def _reference(node: Node) -> Sequence[Expected]:
    q, k, v = given = [_by_head(node, position) for position in range(3)]
    keys, width = k.shape[2], k.shape[3] + v.shape[3]
    elements = math.prod(q.shape[:2]) * (q.shape[2] * (keys + width) + keys * width)
    y, *scores = slabs.tiled(partial(_attend, node, given), q.shape[:3], elements, shared=keys * width)
    caches = [Expected(np.ascontiguousarray(each), has_freedoms=False) for each in (k, v)[: node.output_count - 1]]
    return [_packed(y) if node.inputs[0].ndim == 3 else y, *caches, *scores]


def _packed(y: Expected) -> Expected:
    batch, heads, tokens, size = y.value.shape

    def pack(array: Array) -> Array:
        return np.ascontiguousarray(array.swapaxes(1, 2)).reshape(batch, tokens, heads * size)

    def accepts(got: Array) -> Array:
        assert y.accepts
        return pack(y.accepts(got.reshape(batch, tokens, heads, size).swapaxes(1, 2)))

    def packing(part: Callable[..., Array] | None) -> Any:
        return part and (lambda *arguments: pack(part(*arguments)))

    return Expected(pack(y.value), accepts, slack=packing(y.slack), steps=packing(y.steps))


def _attend(node: Node, given: Sequence[Array], tile: slabs.Tile) -> Sequence[Expected]:
    """Y by head, and the scores if they are an output, for some batches, heads and queries."""
    all_q, all_k, all_v = given
    heads = np.arange(tile[1].start, tile[1].stop) // max(all_q.shape[1] // max(all_k.shape[1], 1), 1)
    q, k, v = (
        Ball.of(x, working_dtype(node.tensors)) for x in (all_q[tile], all_k[tile[0], heads], all_v[tile[0], heads])
    )
    scale = 1 / math.sqrt(max(q.shape[3], 1)) if node.attrs["scale"] is None else attribute(node, "scale")
    products = q @ k.moved(lambda each: each.swapaxes(2, 3))
    scores = capped = products.rounded(products.value, products.error + smallest_step(q)) * scale
    if (cap := attribute(node, "softcap")) > 0:
        capped = (scores / cap).through(np.tanh, 4) * cap
    bias = _bias(node, tile, all_q.shape[2], scores)
    biased = capped + bias
    weights, may_vanish = softmax(biased, ~np.isneginf(bias.value))

    def steps(arithmetic: Arithmetic) -> Array:
        queries, keys, values = (arithmetic.hold(each.value) for each in (q, k, v))
        logits = queries @ keys.swapaxes(2, 3) * scale
        logits = (np.tanh(logits / cap) * cap if cap > 0 else logits) + bias.value
        terms = np.exp(logits - logits.max(-1, keepdims=True, initial=-np.inf))
        return np.asarray(terms / terms.sum(-1, keepdims=True) @ values)

    # A weight that underflows turns an infinite value into NaN, and one that does not leaves it infinite.
    infinite = np.isinf(v.value)
    uncertain = may_vanish @ infinite if infinite.any() else np.asarray(False)
    outputs = [allow_non_finite(replace((weights @ v).expected(node.dtype), steps=steps), uncertain)]
    if node.output_count > 3:
        outputs.append((scores, capped, biased, weights)[node.attrs["qk_matmul_output_mode"]].expected(node.dtype))
    return outputs


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(6, "those of Q, K, V, attn_mask, past_key and past_value")
    q = Heads.of("Q", sampling.shapes[0], "q_num_heads", sampling.attrs["q_num_heads"])
    k = sampling.shape(1, replace(q, heads=sampling.attrs["kv_num_heads"] or q.heads).shape)
    return [sampling.make(shape) for shape in (q.shape, k, sampling.shape(2, k), *sampling.shapes[3:])]


def _example_heads(example: Example) -> Mapping[str, Any]:
    return {"q_num_heads": 1, "kv_num_heads": 1} if len(example.shapes[0]) == 3 else {}


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    if len(node.inputs) > 3:
        return [[None] * each.ndim for each in node.inputs]
    if node.inputs[0].ndim == 3:
        return [["b", "s", None], ["b", "t", None], ["b", "t", None]]
    head = "h" if node.inputs[0].shape[1] == node.inputs[1].shape[1] else None
    return [["b", head, "s", "d"], ["b", head, "t", "d"], ["b", head, "t", "e"]]


def _products(node: Node, y: Tensor) -> int:
    (q, k, *_), past = node.tensors, node.optional_tensor(4)
    return (q.size + y.size) * (k.shape[-2] + (past.shape[-2] if past else 0))


OP = Op(
    "Attention",
    kernels.KERNELS,
    Attention.of,
    _reference,
    _sample,
    plain=plain.attention,
    bound="attention",
    longest_sum=lambda node: max(node.tensors[1].shape[-2:]),
    nan_rule="A NaN or +inf among a query's logits, masked or not, makes its row NaN. A fully masked row is zeros.",
    example_shape="1x2x6x4",
    example_attrs=_example_heads,
    axis_labels=_axis_labels,
    cost=multiply_adds(_products),
    test_cases=["shape=3x2x3x4", "'shape=2x2x3x4;2x1x12x4;2x1x12x3;3x12' softcap=3 is_causal=1 outputs=4"],
)
