"""ONNX Runtime's GroupQueryAttention: a decoder's attention, with its rotary embedding and its cache."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT32, Array
from ...core.errors import InputError
from ...numerics import balls, bits
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ..common.composing import named
from ..common.formulas import stored
from ..common.steps import recipe_kernels
from ..spec.cost import multiply_adds
from ..spec.microsoft import FLOATS, setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from . import decoding, formula
from .rotary import rotated

_CACHED_IN_EXAMPLES = 3


def _reference(node: Node) -> Sequence[Expected]:
    given = {name: tensor.read() for name, tensor in named(node).items()}
    heads, shared, total = (node.attrs[name] for name in ("num_heads", "kv_num_heads", "total_sequence_length"))
    qkv = [given[name] for name in ("query", "key", "value") if name in given]
    if len(qkv) == 1:
        size = qkv[0].shape[2] // (heads + 2 * shared)
        qkv = np.split(qkv[0], [heads * size, (heads + shared) * size], 2)
    qkv = list(map(formula.by_head, qkv, (heads, shared, shared)))
    (batch, _, tokens, size), new = qkv[0].shape, qkv[1].shape[2]
    capacity, lengths = given["past_key"].shape[2] if "past_key" in given else 0, given["seqlens_k"].reshape(-1) + 1

    # A first prompt has no past, and is padded at its end. Later tokens are each sequence's last.
    is_prompt = tokens == total and new > 0
    starts = np.zeros_like(lengths) if is_prompt else lengths - tokens
    kept = starts + tokens - new
    for at in np.flatnonzero((lengths < 1) | (lengths > total) | (starts < 0) | (kept > capacity))[:1]:
        raise decoding.bad_length(node, int(at))
    places = starts[:, None] + np.arange(tokens)

    positions = places
    if "position_ids" in given:
        positions = places + given["position_ids"].flat[0] if is_prompt else given["position_ids"]
    if (
        node.attrs["do_rotary"]
        and positions.size
        and not 0 <= positions.min() <= positions.max() < len(given["cos_cache"])
    ):
        raise InputError(
            f"A token's position is out of range for the {len(given['cos_cache'])} rows of cos_cache.", "inputs"
        )

    def prepared(arithmetic: Arithmetic, side: str, x: Any) -> Any:
        if "q_norm_weight" in given:
            mean_square = (x * x).sum(3, keepdims=True) / size
            weight = arithmetic.load(given[f"{side}_norm_weight"])
            x = stored(x / np.sqrt(mean_square + decoding.epsilon(node, side)) * weight, node.dtype)
        if node.attrs["do_rotary"] and x.shape[2]:
            cosines, sines = (arithmetic.load(given[name][positions][:, None]) for name in ("cos_cache", "sin_cache"))
            x = stored(rotated(x, cosines, sines, node.attrs["rotary_interleaved"]), node.dtype)
        return x

    # Each place of the cache takes its row from the past, from the new tokens, or from a row of zeros after those.
    keys, starts = np.arange(max(total, capacity)), kept[:, None]
    sources = np.where(keys < starts, keys, np.where(keys < starts + new, keys - starts + capacity, -1))

    def present(arithmetic: Arithmetic, x: Any, name: str) -> Any:
        past, zeros = [arithmetic.load(given[name])] if name in given else [], np.zeros((batch, shared, 1, size))
        return np.take_along_axis(np.concatenate([*past, x, zeros], 2), sources[:, None, :, None], 2)

    def operands(arithmetic: Arithmetic) -> list[Any]:
        q, k, v = map(arithmetic.load, qkv)
        k = present(arithmetic, prepared(arithmetic, "k", k), "past_key")
        return [prepared(arithmetic, "q", q), k, present(arithmetic, v, "past_value")]

    is_open = keys < lengths[:, None, None, None]
    if node.attrs["causal"]:
        behind, window = places[:, None, :, None] - keys, node.attrs["local_window_size"]
        is_open = is_open & (behind >= 0) & ((behind < window) | (window < 0))
    biases = []
    if "attention_bias" in given:
        biases.append(np.pad(given["attention_bias"][..., :total], [(0, 0)] * 3 + [(0, len(keys) - total)]))
    has_sink = "head_sink" in given or node.attrs["smooth_softmax"] == 1
    if has_sink:  # It is one more logit, whose value is zero.
        last = [(0, 0)] * 3 + [(0, 1)]
        sinks = given.get("head_sink", np.zeros(heads)).astype(np.float64).reshape(1, heads, 1, 1)
        biases = [*(np.pad(each, last) for each in biases), np.where(np.arange(len(keys) + 1) < len(keys), 0, sinks)]
        is_open = np.pad(is_open, last, constant_values=True)

    def with_sink(arithmetic: Arithmetic) -> list[Any]:
        q, *cached = operands(arithmetic)
        return [q, *(np.pad(x, [(0, 0), (0, 0), (0, 1), (0, 0)]) for x in cached)]

    y = formula.expect_fused(node, with_sink if has_sink else operands, lambda *sizes: (is_open, biases))
    return [y, *balls.expect(lambda each: operands(each)[1:], FLOAT32, [node.dtype] * (node.output_count - 1))]


def _sample(sampling: Sampling) -> Sequence[Array | None]:
    sampling.allow_shapes(1, "the query's. total_sequence_length gives the cache's")
    attrs = sampling.attrs
    q = decoding.query_layout(attrs, sampling.shapes[0], is_packed=False)
    shared, total = attrs["kv_num_heads"], attrs["total_sequence_length"]
    new, past = (q.batch, q.length, shared * q.size), (q.batch, shared, max(total - q.length, 0), q.size)
    tensors = [sampling.make(shape) for shape in (q.shape, new, new)] + [sampling.ordinary(past) for _ in "kv"]
    # The first sequence is the longest.
    shortest = total if past[2] == 0 else q.length
    lengths = np.r_[total, sampling.rng.integers(min(shortest, total), total + 1, q.batch)][: q.batch]
    operands: list[Array | None] = [*tensors, (lengths - 1).astype(np.int32)]
    if attrs["do_rotary"]:
        angles = np.arange(total)[:, None] * 10000.0 ** (-np.arange(q.size // 2) / max(q.size // 2, 1))
        operands += [bits.round_to(function(angles), sampling.dtype) for function in (np.cos, np.sin)]
    return operands


def _example(example: Example) -> Mapping[str, Any]:
    """ONNX Runtime takes several tokens after a cache only in a batch of one, and reads a cache only to return it."""
    batch, tokens, width = (*example.shapes[0], 1, 1, 1)[:3]
    total = tokens + (_CACHED_IN_EXAMPLES if 1 in (batch, tokens) else 0)
    return {"num_heads": 1 if width % 16 else 2, "kv_num_heads": 1, "total_sequence_length": total, "outputs": 3}


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    """The lengths are data, so only the batch can be cut."""
    batched = ("query", "key", "value", "past_key", "past_value", "seqlens_k", "position_ids", "attention_bias")
    return [
        ["b" if name in batched and size > 1 and not axis else None for axis, size in enumerate(x.shape)]
        for name, x in named(node).items()
    ]


OP = Op(
    **signature(
        "GroupQueryAttention",
        "query key? value? past_key? past_value? seqlens_k:int32 total_sequence_length:int32 cos_cache? sin_cache? "
        "position_ids?:int64 attention_bias? head_sink? k_scale?:S v_scale?:S q_norm_weight? k_norm_weight? "
        "query_seqlens?:int32",
        "output present_key? present_value? output_qk?",
        setting("total_sequence_length", "INT", ..., "The longest sequence, with its new tokens."),
        setting("num_heads", "INT", ..., "The heads of the query."),
        setting("kv_num_heads", "INT", ..., "The heads of the keys and of the values."),
        setting("scale", "FLOAT", 0, "The factor of the scores; 0 for 1 / sqrt(a head's size)."),
        setting("softcap", "FLOAT", 0, "The limit that tanh holds the scores to; 0 for none."),
        setting("causal", "INT", 1, "Whether a token sees only itself and those before it."),
        setting("local_window_size", "INT", -1, "How many keys a token sees, its own included; -1 for all."),
        setting("do_rotary", "INT", 0, "Whether the queries and the new keys get a rotary embedding."),
        setting("rotary_interleaved", "INT", 0, "Whether a pair's elements are neighbours."),
        setting("smooth_softmax", "INT", -1, "1 adds a logit of 0 to the softmax."),
        setting("qk_norm_epsilon", "FLOAT", 1e-6, "Of the RMS normalisation of queries and keys."),
        *(setting(f"{side}_norm_epsilon", "FLOAT", None, f"The same, for {side} alone.") for side in "qk"),
        *(setting(f"{side}_quant_type", "STRING", "NONE", "How the cache is quantised.") for side in "kv"),
        setting("kv_cache_bit_width", "INT", None, "Of a quantised cache."),
        setting("sliding_window_cache", "INT", 0, "Whether the cache holds only the window."),
        setting("qk_output", "INT", 0, "Which scores output_qk holds."),
        types={"T": FLOATS, "S": (FLOAT32,)},
    ),
    kernels=recipe_kernels(
        "decoding",
        "steps",
        "A pass that turns the new tokens, one that extends each cache, and then Attention's kernels.",
        "The same steps, on their naive kernels.",
    ),
    lower=lambda node: decoding.Decoding.of(node).run,
    reference=_reference,
    sample=_sample,
    bound="attention",
    nan_rule="A NaN or +inf among a query's logits, masked or not, makes its row NaN.",
    example_shape="1x4x32",
    example_attrs=_example,
    axis_labels=_axis_labels,
    cost=multiply_adds(lambda node, y: 2 * y.size * node.attrs["total_sequence_length"]),
    test_cases=["shape=2x3x32 total_sequence_length=7 do_rotary=1 local_window_size=4 outputs=3"],
)
# A decoder's replay runs this in OP's place. It writes to its inputs, so no case can name it.
IN_PLACE = replace(OP, lower=lambda node: decoding.Decoding.of(node).run_in_place)
