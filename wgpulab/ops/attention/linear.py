"""LinearAttention: the op, and its reference."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ...core.dtypes import FLOAT32, Array
from ...numerics import balls, bits, bounds
from ...numerics.balls import Ball, Collector
from ...numerics.bounds import Expected
from ..common.precision import attribute
from ..common.steps import recipe_kernels
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from .recurrence import RULES, Recurrence, Sizes

_SMALLEST_GATE = 2.0**-149


def _exact(values: Array) -> Ball:
    """In long double, as a state that grows with every token soon leaves float64's range."""
    wide = bits.widen(values).astype(np.longdouble)
    return Ball(wide, np.zeros_like(wide), bounds.unit_roundoff(FLOAT32))


def _by_head(node: Node, position: int, tile: slabs.Tile, heads: int, repeats: int = 1) -> Ball:
    """Some batches and tokens of an input, as tokens x batch x heads x size."""
    values = node.optional_input(position)
    assert values is not None
    split = values.reshape(*values.shape[:2], heads, values.shape[2] // heads)[tile]
    return _exact(np.repeat(split, repeats, 2).swapaxes(0, 1))


def _gate(decay: Ball) -> Ball:
    """e^decay is held in float32, so it may be 0 or infinite."""
    value = np.exp(decay.value)
    held = bits.round_to(value, FLOAT32)
    return decay.rounded(np.where(np.isfinite(held) & (held != 0), value, held), _SMALLEST_GATE, 8)


def _length(values: Array) -> Array:
    return np.asarray(np.sqrt(np.square(values).sum(-2, keepdims=True)))


def _written(state: Ball, key: Ball, value: Ball, beta: Ball | None) -> Ball:
    """The state after one token. `key` is a column and `value` a row."""
    if beta is not None:
        value = beta * (value - key.moved(lambda each: each.swapaxes(-1, -2)) @ state)
    return state + key * value


def _advance(node: Node, tile: slabs.Tile, start: Ball, drift: Array) -> tuple[Ball, Array]:
    """The state after each of a tile's tokens, and the bound on the length of each column's error after the last."""
    key_heads, heads = node.attrs["kv_num_heads"], start.shape[1]
    k, v = _by_head(node, 1, tile, key_heads, heads // key_heads), _by_head(node, 2, tile, heads)
    gates = _gate(_by_head(node, 4, tile, heads)) if node.optional_tensor(4) else None
    betas = _by_head(node, 5, tile, rates.shape[2]) if (rates := node.optional_tensor(5)) else None
    states = [start]
    for t in range(k.shape[0]):
        state, key, value, beta = states[-1], k[t, ..., None], v[t, :, :, None], betas and betas[t, ..., None]
        gate = gates[t, ..., None] if gates else state.like(np.ones((1, 1)))
        bounded = _written(state * gate, key, value, beta)
        if beta:
            # Element by element, the bound would grow geometrically. But the delta rule stretches a column's
            # error, as a vector, by no more than the norm of I - beta k k^T, which is 1 in any sane model.
            fresh = _written(replace(state, error=np.zeros_like(state.error)) * gate, key, value, beta).error
            stretch = np.maximum(np.abs(1 - beta.value * np.square(_length(key.value))), 1)
            drift = drift * stretch * (gate.value + gate.error).max(-2, keepdims=True) + _length(fresh)
            bounded = replace(bounded, error=np.fmin(bounded.error, drift))
        states.append(bounded)
    return balls.joined(np.stack, states[1:]), drift


def _reference(node: Node) -> Sequence[Expected]:
    (batch, length, width), past = node.inputs[0].shape, node.optional_input(3)
    query_heads, key_heads = node.attrs["q_num_heads"], node.attrs["kv_num_heads"]
    heads, group = node.attrs.get("v_num_heads") or key_heads, query_heads // key_heads
    key_size, value_size = width // query_heads, node.inputs[2].shape[2] // heads
    state_shape = heads, key_size, value_size
    stored = node.tensors[3].dtype if past is not None else node.dtype
    y, last = Collector((batch, length, heads, group, value_size), node.dtype), Collector((batch, *state_shape), stored)
    traced = Collector((batch, length * (node.output_count > 2), *state_shape), stored)

    per_token = math.prod(state_shape) + width
    for rows in slabs.parts(batch, batch * per_token):
        count = rows.stop - rows.start
        state = _exact(np.zeros((count, *state_shape)) if past is None else past[rows])
        drift = _length(state.error)
        for tokens in slabs.parts(length, length * count * per_token):
            states, drift = _advance(node, (rows, tokens), state, drift)
            q = _by_head(node, 0, (rows, tokens), query_heads, heads // key_heads)
            queries = q.moved(lambda each: each.reshape(*each.shape[:2], heads, group, key_size))
            y[rows, tokens] = _batch_first((queries @ states) * (attribute(node, "scale") or key_size**-0.5))
            if node.output_count > 2:
                traced[rows, tokens] = _batch_first(states)
            state = states[-1]
        last[rows] = state
    packed = y.expected(lambda each: each.reshape(batch, length, heads * group * value_size))
    return [packed, last.expected(), traced.expected()][: node.output_count]


def _batch_first(by_token: Ball) -> Ball:
    return by_token.moved(lambda each: each.swapaxes(0, 1))


def _sample(sampling: Sampling) -> Sequence[Array | None]:
    """The pattern goes to the queries, the values and any past state. Keys have length 1, as models make them."""
    sampling.allow_shapes(4, "those of query, key, value and past_state")
    sizes, rng, rule = Sizes.of(sampling.attrs, sampling.shapes[0]), sampling.rng, sampling.attrs["update_rule"]
    keys = rng.standard_normal(sampling.shape(1, sizes.tokens(sizes.key_heads * sizes.q.size)))
    if keys.size and keys.size % max(sizes.q.size, 1) == 0 and sizes.q.size:
        vectors = keys.reshape(-1, sizes.q.size)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    decay, beta = (bits.round_to(sign * rng.random(sizes.tokens(sizes.heads)), sampling.dtype) for sign in (-1, 1))
    return [
        sampling.make(sizes.q.shape),
        bits.round_to(keys, sampling.dtype),
        sampling.make(sampling.shape(2, sizes.tokens(sizes.heads * sizes.q.size))),
        sampling.make(sampling.shapes[3]) if len(sampling.shapes) > 3 else None,
        decay if "gated" in rule else None,
        beta if "delta" in rule else None,
    ]


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    return [["b", "t", None] if each.ndim == 3 else ["b", None, None, None] for each in node.inputs]


OP = Op(
    "LinearAttention",
    recipe_kernels(
        "linear attention",
        "wide",
        "A team of threads carries each column of the state through the tokens, with an unbounded exponent.",
        "One thread for each column, in plain floats.",
    ),
    Recurrence.of,
    _reference,
    _sample,
    bound="recurrence",
    longest_sum=lambda node: max(node.tensors[0].shape[1:]),
    nan_rule="A NaN stays in the columns of the state that it reaches, and inf × 0 is NaN.",
    example_shape="2x5x4",
    example_attrs=lambda example: {"q_num_heads": 1, "kv_num_heads": 1},
    choices={"update_rule": lambda version: RULES},
    axis_labels=_axis_labels,
    test_cases=["shape=6x3x8 q_num_heads=2"],
)
