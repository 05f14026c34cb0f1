"""Attention: the op, and its reference."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...numerics.bounds import Expected
from ...program import Tensor
from ..common.precision import attribute
from ..spec import slabs
from ..spec.cost import multiply_adds
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from . import formula, kernels, plain
from .heads import Heads
from .problem import Attention


def _by_head(node: Node, position: int) -> Array:
    """Q, K or V as batch x heads x tokens x size, after any cache."""
    x = node.inputs[position]
    if x.ndim == 3:
        x = formula.by_head(x, node.attrs["kv_num_heads" if position else "q_num_heads"])
    past = node.optional_input(position + 3) if position else None
    return x if past is None else np.concatenate([past, x], axis=2)


def _masks(node: Node, tile: slabs.Tile, queries: int, keys: int) -> tuple[Array, list[Array]]:
    """Say where a tile's keys are open, and what is added to their scores. `queries` counts those of all tiles."""
    mask, past_key, lengths = (node.optional_input(at) for at in (3, 4, 6))
    key = np.arange(keys)
    allowed, offset = np.asarray(True), np.asarray(0 if past_key is None else past_key.shape[2])
    if lengths is not None:
        lengths = np.maximum(lengths[tile[0]], 0).reshape(-1, 1, 1, 1)
        allowed = allowed & (key < lengths)
        offset = lengths - queries
    ahead = key - (np.arange(tile[2].start, tile[2].stop)[:, None] + offset)
    if node.attrs["is_causal"]:
        allowed = allowed & (ahead <= 0)
    for name, distance in (("left_window_size", -ahead), ("right_window_size", ahead)):
        if (size := node.attrs.get(name, -1)) >= 0:
            allowed = allowed & (distance <= size)
    if mask is None:
        return allowed, []
    mask = slabs.broadcast_to((*tile, slice(None)), mask)
    added = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask.astype(np.float64)
    return allowed, [np.pad(added, [(0, 0)] * (mask.ndim - 1) + [(0, keys - mask.shape[-1])], constant_values=-np.inf)]


def _reference(node: Node) -> Sequence[Expected]:
    q, k, v = given = [_by_head(node, position) for position in range(3)]
    keys, width = k.shape[2], k.shape[3] + v.shape[3]
    elements = math.prod(q.shape[:2]) * (q.shape[2] * (keys + width) + keys * width)
    y, *scores = slabs.tiled(partial(_attend, node, given), q.shape[:3], elements, shared=keys * width)
    caches = [Expected(np.ascontiguousarray(each), has_freedoms=False) for each in (k, v)[: node.output_count - 1]]
    return [formula.by_token(y) if node.inputs[0].ndim == 3 else y, *caches, *scores]


def _attend(node: Node, given: Sequence[Array], tile: slabs.Tile) -> Sequence[Expected]:
    """Give Y by head, and the scores if they are an output, for some batches, heads and queries."""
    q, k, v = given
    heads = np.arange(tile[1].start, tile[1].stop) // max(q.shape[1] // max(k.shape[1], 1), 1)
    return formula.expect(
        node,
        lambda arithmetic: [arithmetic.load(x) for x in (q[tile], k[tile[0], heads], v[tile[0], heads])],
        1 / math.sqrt(max(q.shape[3], 1)) if node.attrs["scale"] is None else attribute(node, "scale"),
        *_masks(node, tile, q.shape[2], k.shape[2]),
        shown=[1 + node.attrs["qk_matmul_output_mode"]] if node.output_count > 3 else [],
    )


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
    nan_rule="A NaN or +inf among a query's logits, masked or not, makes its row NaN. A fully masked row is zeros.",
    example_shape="1x2x6x4",
    example_attrs=_example_heads,
    axis_labels=_axis_labels,
    cost=multiply_adds(_products),
    test_cases=["shape=3x2x3x4", "'shape=2x2x3x4;2x1x12x4;2x1x12x3;3x12' softcap=3 is_causal=1 outputs=4"],
)
