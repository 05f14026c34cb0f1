"""LinearAttention: the op, and its reference."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ...dtypes import FLOAT32, Array
from ...numerics import balls, bits, bounds
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ..declarations import Op, Sampling
from ..node import Node
from ..precision import attribute
from ..steps import recipe_family
from .recurrence import RULES, Recurrence, Sizes

_SMALLEST_GATE = 2.0**-149


def _exact(values: Array) -> Ball:
    """In long double, as a state that grows with every token soon leaves float64's range."""
    wide = bits.widen(values).astype(np.longdouble)
    return Ball(wide, np.zeros_like(wide), bounds.unit_roundoff(FLOAT32))


def _by_head(node: Node, position: int, heads: int, repeats: int = 1) -> Ball:
    """An input as tokens x batch x heads x size."""
    values = node.optional_input(position)
    assert values is not None
    split = values.reshape(*values.shape[:2], heads, values.shape[2] // heads)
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


def _reference(node: Node) -> Sequence[Expected]:
    key_heads, past = node.attrs["kv_num_heads"], node.optional_input(3)
    heads = node.attrs.get("v_num_heads") or key_heads
    q = _by_head(node, 0, node.attrs["q_num_heads"], heads // key_heads)
    k, v = _by_head(node, 1, key_heads, heads // key_heads), _by_head(node, 2, heads)
    length, batch, query_heads, key_size = q.shape
    gates = _gate(_by_head(node, 4, heads)) if node.optional_tensor(4) else None
    betas = _by_head(node, 5, rates.shape[2]) if (rates := node.optional_tensor(5)) else None
    queries = q.moved(lambda each: each.reshape(length, batch, heads, query_heads // heads, key_size))

    states = [_exact(np.zeros((batch, heads, key_size, v.shape[3])) if past is None else past)]
    drift = _length(states[0].error)
    for t in range(length):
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

    trajectory = balls.joined(np.stack, states)[1:]
    y = (queries @ trajectory) * (attribute(node, "scale") or key_size**-0.5)
    stored = node.tensors[3].dtype if past is not None else node.dtype
    return [
        y.moved(lambda each: each.swapaxes(0, 1).reshape(batch, length, query_heads * v.shape[3])).expected(node.dtype),
        states[-1].expected(stored),
        trajectory.moved(lambda each: each.swapaxes(0, 1)).expected(stored),
    ][: node.output_count]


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
    recipe_family(
        "linear attention",
        "wide",
        "A team of threads carries each column of the state through the tokens, with an unbounded exponent.",
        "One thread for each column, in plain floats.",
    ),
    Recurrence.of,
    _reference,
    _sample,
    bound="recurrence",
    nan_rule="A NaN stays in the columns of the state that it reaches, and inf × 0 is NaN.",
    example_shape="2x5x4",
    example_attrs=lambda example: {"q_num_heads": 1, "kv_num_heads": 1},
    choices={"update_rule": lambda version: RULES},
    axis_labels=_axis_labels,
)
