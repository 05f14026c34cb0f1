"""Attention's arguments, checked."""

import math
from dataclasses import dataclass, replace

from ...core.errors import InputError
from ...program import Tensor
from ..common.precision import attribute
from ..spec.node import Node
from .heads import Heads, require_shape

_HEADS_ONLY_FOR_RANK_3_SINCE = 25


@dataclass(frozen=True)
class Attention:
    node: Node
    q: Heads
    k: Heads
    v: Heads
    mask: Tensor | None
    past: int  # keys in the cache
    lengths: Tensor | None  # each batch's keys that are not padding

    @classmethod
    def of(cls, node: Node) -> "Attention":
        q, k, v = _heads(node)
        mask, past_key, past_value, lengths = map(node.optional_tensor, range(3, 7))
        if (past_key is None) != (past_value is None):
            raise InputError("past_key and past_value must be given together.", "inputs")
        if past_key and lengths:
            raise InputError("nonpad_kv_seqlen is for a cache kept outside, so it cannot go with past_key.", "inputs")
        past = math.prod(past_key.shape[2:3]) if past_key else 0
        if past_key and past_value:
            require_shape("past_key", past_key.shape, replace(k, length=past).unpacked)
            require_shape("past_value", past_value.shape, replace(v, length=past).unpacked)
        if lengths:
            require_shape("nonpad_kv_seqlen", lengths.shape, (q.batch,))
        problem = cls(node, q, k, v, mask, past, lengths)
        if mask:
            _check_mask(mask, problem.scores_shape)
        _check_attributes(node)
        return problem

    @property
    def keys(self) -> int:
        return self.past + self.k.length

    @property
    def group(self) -> int:
        """The query heads that share one head of keys and values."""
        return self.q.heads // max(self.k.heads, 1)

    @property
    def key_heads(self) -> int:
        """Through the whole batch."""
        return self.q.batch * self.k.heads

    @property
    def rows(self) -> int:
        """The queries that read one head of keys."""
        return self.group * self.q.length

    @property
    def y(self) -> Heads:
        return replace(self.q, size=self.v.size)

    @property
    def scores_shape(self) -> tuple[int, ...]:
        return (self.q.batch, self.q.heads, self.q.length, self.keys)

    @property
    def scale(self) -> float:
        given = self.node.attrs["scale"] is not None
        return attribute(self.node, "scale") if given else 1 / math.sqrt(max(self.q.size, 1))

    @property
    def softcap(self) -> float:
        return attribute(self.node, "softcap")

    @property
    def window(self) -> tuple[int, int]:
        """How many keys before and after its own a query may see; -1 for all."""
        attrs = self.node.attrs
        return attrs.get("left_window_size", -1), 0 if attrs["is_causal"] else attrs.get("right_window_size", -1)


def _heads(node: Node) -> tuple[Heads, Heads, Heads]:
    shapes = [each.shape for each in node.tensors[:3]]
    if len({len(shape) for shape in shapes}) > 1:
        raise InputError(f"Q, K and V must have one rank, not shapes {', '.join(map(str, shapes))}.", "shape")
    counts = ("q_num_heads", "kv_num_heads", "kv_num_heads")
    q, k, v = (Heads.of(*each, node.attrs[each[2]]) for each in zip("QKV", shapes, counts, strict=True))
    for name, heads in zip(counts, (q, k), strict=False):
        if not heads.packed and (given := node.attrs[name]) is not None:
            if node.version >= _HEADS_ONLY_FOR_RANK_3_SINCE:
                raise InputError(f"{name} is only for inputs of rank 3.", name)
            if given != heads.heads:
                raise InputError(f"{name} is {given}, but the input has {heads.heads} heads.", name)
    require_shape("K", k.shape, replace(k, batch=q.batch, size=q.size).shape)
    require_shape("V", v.shape, replace(k, size=v.size).shape)
    if q.heads % k.heads if k.heads else q.heads:
        raise InputError(f"Q's {q.heads} heads are not a multiple of K's {k.heads}.", "shape")
    return q, k, v


def _check_mask(mask: Tensor, scores: tuple[int, ...]) -> None:
    leading = zip(mask.shape[-2::-1], scores[-2::-1], strict=False)
    if not 1 <= len(mask.shape) <= 4 or mask.shape[-1] > scores[-1] or any(a not in (1, b) for a, b in leading):
        raise InputError(f"attn_mask of shape {mask.shape} does not fit the scores, of shape {scores}.", "shape")


def _check_attributes(node: Node) -> None:
    node.flag("is_causal")
    if (mode := node.attrs["qk_matmul_output_mode"]) not in range(4):
        raise InputError(f"qk_matmul_output_mode must be from 0 to 3, not {mode}.", "qk_matmul_output_mode")
    if (dtype := node.element_type("softmax_precision")) and not dtype.is_float:
        raise InputError(f"softmax_precision must be a float type, not {dtype}.", "softmax_precision")
    for name in ("left_window_size", "right_window_size"):
        if (size := node.attrs.get(name, -1)) < -1:
            raise InputError(f"{name} must be 0 or more, or -1 for no limit, not {size}.", name)
