"""Attention: the op, and its reference."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...dtypes import Array
from ...numerics import bounds
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from .. import slabs
from ..declarations import Example, Op, Sampling
from ..node import Node
from ..precision import allow_non_finite, attribute, operand, smallest_step, working_dtype
from ..steps import recipe_family
from . import passes
from .heads import Heads
from .problem import Attention


def _by_head(node: Node, position: int) -> Array:
    """Q, K or V as batch x heads x tokens x size, after any cache."""
    x = node.inputs[position]
    if x.ndim == 3:
        heads = node.attrs["kv_num_heads" if position else "q_num_heads"]
        x = x.reshape(*x.shape[:2], heads, x.shape[2] // heads).transpose(0, 2, 1, 3)
    past = node.optional_input(position + 3) if position else None
    return np.ascontiguousarray(x if past is None else np.concatenate([past, x], axis=2))


def _bias(node: Node, like: Ball) -> Ball:
    """What the masks add to the scores."""
    queries, keys = like.shape[2:]
    mask, past_key, lengths = (node.optional_input(at) for at in (3, 4, 6))
    key = np.arange(keys)
    allowed, offset = np.full(like.shape, True), np.asarray(0 if past_key is None else past_key.shape[2])
    if lengths is not None:
        lengths = np.maximum(lengths, 0).reshape(-1, 1, 1, 1)
        allowed &= key < lengths
        offset = lengths - queries
    ahead = key - (np.arange(queries)[:, None] + offset)
    if node.attrs["is_causal"]:
        allowed &= ahead <= 0
    for name, distance in (("left_window_size", -ahead), ("right_window_size", ahead)):
        if (size := node.attrs.get(name, -1)) >= 0:
            allowed &= distance <= size
    bias = like.like(np.where(allowed, 0, -np.inf))
    if mask is None:
        return bias
    added = np.where(mask, 0, -np.inf) if mask.dtype == bool else operand(node, 3).value
    padding = [(0, 0)] * (mask.ndim - 1) + [(0, keys - mask.shape[-1])]
    return bias + np.pad(added, padding, constant_values=-np.inf)


def _softmax(logits: Ball, is_open: Array) -> tuple[Ball, Array]:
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
    given = [_by_head(node, position) for position in range(3)]
    group = given[0].shape[1] // max(given[1].shape[1], 1)
    q, k, v = (Ball.of(np.repeat(x, group, 1) if at else x, working_dtype(node.tensors)) for at, x in enumerate(given))
    scale = 1 / math.sqrt(max(q.shape[3], 1)) if node.attrs["scale"] is None else attribute(node, "scale")
    products = q @ k.moved(lambda each: each.swapaxes(2, 3))
    scores = capped = products.rounded(products.value, products.error + smallest_step(q)) * scale
    if (cap := attribute(node, "softcap")) > 0:
        capped = (scores / cap).through(np.tanh, 4) * cap
    bias = _bias(node, scores)
    biased = capped + bias
    weights, may_vanish = _softmax(biased, ~np.isneginf(bias.value))

    def as_output(y: Array) -> Array:
        packed = (y.shape[0], y.shape[2], y.shape[1] * y.shape[3])
        return y.swapaxes(1, 2).reshape(packed) if node.inputs[0].ndim == 3 else y

    # A weight that underflows turns an infinite value into NaN, and one that does not leaves it infinite.
    infinite = np.isinf(v.value)
    uncertain = as_output(may_vanish @ infinite) if infinite.any() else np.asarray(False)
    outputs = [allow_non_finite((weights @ v).moved(as_output).expected(node.dtype), uncertain)]
    outputs += [Expected(each, has_freedoms=False) for each in given[1:]]
    if node.output_count > 3:
        outputs.append((scores, capped, biased, weights)[node.attrs["qk_matmul_output_mode"]].expected(node.dtype))
    return outputs[: node.output_count]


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


def _cuts(node: Node) -> Iterator[slabs.Cut]:
    """Along the batch, and along heads that are an axis of their own and share no keys."""
    problem = Attention.of(node)
    for axis in range(1 if problem.q.packed or problem.group != 1 else 2):
        own = [axis + len(x.shape) - 4 if at == 3 and problem.mask else axis for at, x in enumerate(node.tensors)]
        inputs = {at: each for at, each in enumerate(own) if 0 <= each < len(node.tensors[at].shape)}
        yield slabs.Cut(inputs, [axis], math.prod(problem.scores_shape))


OP = Op(
    "Attention",
    recipe_family(
        "attention",
        "steps",
        "Two matrix products, with one kernel between them for the scale, the cap, the masks and the softmax.",
        "The same steps in plain floats, with no maximum taken out of the softmax.",
    ),
    lambda node: partial(passes.run, Attention.of(node)),
    _reference,
    _sample,
    bound="attention",
    nan_rule="A NaN or +inf among a query's logits, masked or not, makes its row NaN. A fully masked row is zeros.",
    example_shape="1x2x6x4",
    example_attrs=_example_heads,
    cuts=_cuts,
    axis_labels=_axis_labels,
)
