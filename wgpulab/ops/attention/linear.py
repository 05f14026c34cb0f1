"""LinearAttention: the op, and its reference."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial, singledispatch
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT32, FLOAT64, Array
from ...numerics import balls, bits, bounds
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ..common.precision import attribute
from ..common.steps import recipe_kernels
from ..spec import slabs
from ..spec.microsoft import FLOATS, setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from .recurrence import RULES, Recurrence, Sizes, decay_and_beta

_SMALLEST_GATE = 2.0**-149


def _by_head(arithmetic: Arithmetic, x: Array, tile: slabs.Tile, heads: int, repeats: int = 1) -> Any:
    """Load some batches and tokens of an input, as tokens x batch x heads x size."""
    split = x.reshape(*x.shape[:2], heads, x.shape[2] // heads)[tile]
    return arithmetic.load(np.repeat(split, repeats, 2).swapaxes(0, 1))


@singledispatch
def _gate(decay: Any) -> Any:
    return np.exp(decay)


@_gate.register
def _(decay: Ball) -> Ball:
    """e^decay is held in float32, so it may be 0 or infinite."""
    value = np.exp(decay.value)
    held = bits.round_to(value, FLOAT32)
    return decay.rounded(np.where(np.isfinite(held) & (held != 0), value, held), _SMALLEST_GATE, 8)


def _written(state: Any, gate: Any, key: Any, value: Any, beta: Any) -> Any:
    """Give the state after one token. `key` is a column and `value` a row."""
    state = state * gate
    if beta is not None:
        value = beta * (value - key.swapaxes(-1, -2) @ state)
    return state + key * value


def _length(values: Array) -> Array:
    return np.asarray(np.sqrt(np.square(values).sum(-2, keepdims=True)))


@singledispatch
def _advanced(state: Any, drift: Any, *token: Any) -> tuple[Any, Any]:
    return _written(state, *token), drift


@_advanced.register
def _(state: Ball, drift: Any, gate: Any, key: Ball, value: Ball, beta: Any) -> tuple[Ball, Any]:
    """`drift` bounds the length of each column's error.

    Element by element, the bound would grow geometrically. But the delta rule stretches a column's error, as a
    vector, by no more than the norm of I - beta k k^T, which is 1 in any sane model.
    """
    bounded = _written(state, gate, key, value, beta)
    if beta is None:
        return bounded, drift
    fresh = _written(replace(state, error=np.zeros_like(state.error)), gate, key, value, beta).error
    stretch = np.maximum(np.abs(1 - beta.value * np.square(_length(key.value))), 1)
    drift = drift * stretch * (gate.value + gate.error).max(-2, keepdims=True) + _length(fresh)
    return replace(bounded, error=np.fmin(bounded.error, drift)), drift


class _LongWorstCase(balls.WorstCase):
    """A state that grows with every token soon leaves float64's range, so this works in long double."""

    def load(self, x: Array) -> Ball:
        return replace(Ball.of(x, FLOAT64), roundoff=bounds.unit_roundoff(self.working))


def _reference(node: Node) -> Sequence[Expected]:
    queries, keys, values, past = map(node.optional_input, range(4))
    decays, rates = (each.read() if each else None for each in decay_and_beta(node))
    assert queries is not None and keys is not None and values is not None
    (batch, length, width), sizes = queries.shape, Sizes.of(node.attrs, queries.shape, keys.shape)
    query_heads, key_heads, heads, group = sizes.q.heads, sizes.key_heads, sizes.heads, sizes.group
    key_size, value_size = width // query_heads, values.shape[2] // heads
    state_shape, per_token = (heads, key_size, value_size), heads * key_size * value_size + width
    stored = node.tensors[3].dtype if past is not None else node.dtype

    def formula(arithmetic: Arithmetic) -> list[Any]:
        y = arithmetic.zeros((batch, length, heads, group, value_size), node.dtype)
        last = arithmetic.zeros((batch, *state_shape), stored)
        every = arithmetic.zeros((batch, length * (node.output_count > 2), *state_shape), stored)
        for rows in slabs.parts(batch, batch * per_token):
            count, drift = rows.stop - rows.start, 0
            state = arithmetic.hold(np.zeros((count, *state_shape))) if past is None else arithmetic.load(past[rows])
            for tokens in slabs.parts(length, length * count * per_token):
                load = partial(_by_head, arithmetic, tile=(rows, tokens))
                q = load(queries, heads=query_heads, repeats=sizes.heads_per_query)
                k = load(keys, heads=key_heads, repeats=heads // key_heads)
                v, states = load(values, heads=heads), []
                gates = None if decays is None else _gate(load(decays, heads=heads))
                betas = None if rates is None else load(rates, heads=rates.shape[2])
                for t in range(k.shape[0]):
                    gate = arithmetic.hold(np.ones((1, 1))) if gates is None else gates[t, ..., None]
                    beta = None if betas is None else betas[t, ..., None]
                    state, drift = _advanced(state, drift, gate, k[t, ..., None], v[t, :, :, None], beta)
                    states.append(state)
                stacked = np.stack(states)
                read = q.reshape(*q.shape[:2], heads, group, key_size) @ stacked
                y[rows, tokens] = (read * (attribute(node, "scale") or key_size**-0.5)).swapaxes(0, 1)
                if node.output_count > 2:
                    every[rows, tokens] = stacked.swapaxes(0, 1)
            last[rows] = state
        return [y, last, every]

    outputs = zip(formula(_LongWorstCase(FLOAT32))[: node.output_count], (node.dtype, stored, stored), strict=False)
    y, *others = (balls.with_formula(each.expected(dtype), formula, at) for at, (each, dtype) in enumerate(outputs))
    return [bounds.rearranged(y, lambda each: each.reshape(batch, length, heads * group * value_size)), *others]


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


_ONNX = Op(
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
    nan_rule="A NaN stays in the columns of the state that it reaches, and inf × 0 is NaN.",
    example_shape="2x5x4",
    example_attrs=lambda example: {"q_num_heads": 1, "kv_num_heads": 1},
    choices={"update_rule": lambda version: RULES},
    axis_labels=_axis_labels,
    test_cases=["shape=6x3x8 q_num_heads=2"],
)
_MICROSOFT = signature(
    "LinearAttention",
    "query key value past_state?:S decay? beta?",
    "output present_state",
    setting("q_num_heads", "INT", ..., "How many heads the query holds."),
    setting("kv_num_heads", "INT", ..., "How many heads the value and the state hold. The key may hold fewer."),
    setting("update_rule", "STRING", "gated_delta", "How a token changes the state."),
    setting("scale", "FLOAT", 0, "The factor of the output; 0 for 1 / sqrt(a key's size)."),
    setting("chunk_size", "INT", 64, "A hint for other runtimes, which has no effect on the result."),
    setting("state_window", "INT", 0, "How many of the last tokens' states are kept."),
    types={"S": FLOATS},
)
OPS = [_ONNX, replace(_ONNX, **_MICROSOFT, test_cases=["shape=6x3x4 kv_num_heads=2"])]
