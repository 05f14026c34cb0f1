"""GroupQueryAttention's arguments, checked, and its passes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT32, INT64
from ...core.errors import InputError
from ...core.shapes import Shape
from ...program import ErrorFlag, Tensor, atomic, read, u32, vector, write
from ..common.composing import named
from ..common.indices import bad_index
from ..common.moving import Items
from ..common.precision import attribute
from ..common.steps import Steps
from ..spec.microsoft import refuse
from ..spec.node import Node
from ..spec.variants import per_thread
from .heads import Heads, require_shape

_UNSUPPORTED = "k_scale v_scale k_quant_type v_quant_type sliding_window_cache query_seqlens output_qk"
_TOGETHER = (
    ("key", "value"),
    ("past_key", "past_value"),
    ("cos_cache", "sin_cache"),
    ("q_norm_weight", "k_norm_weight"),
)


def epsilon(node: Node, side: str) -> float:
    own = f"{side}_norm_epsilon"
    return attribute(node, "qk_norm_epsilon" if node.attrs[own] is None else own)


def bad_length(node: Node, position: int) -> InputError:
    lengths = named(node)["seqlens_k"]
    value = "" if lengths.storage.data is None else f" is {lengths.read().flat[position]}, which"
    return InputError(
        f"seqlens_k[{position}]{value} does not fit the cache and total_sequence_length, "
        f"{node.attrs['total_sequence_length']}. It is the sequence's length with its new tokens, less 1.",
        "inputs",
    )


def query_layout(attrs: Mapping[str, Any], shape: Shape, is_packed: bool) -> Heads:
    """A packed query holds the keys' and the values' heads after its own."""
    heads, shared = attrs["num_heads"], attrs["kv_num_heads"]
    if shared < 1 or heads < 1 or heads % shared:
        raise InputError(f"num_heads, {heads}, must be a positive multiple of kv_num_heads, {shared}.", "num_heads")
    if len(shape) != 3:
        raise InputError(f"query must be batch x tokens x width, not of shape {shape}.", "shape")
    return replace(Heads.of("query", shape, "num_heads", heads + 2 * shared * is_packed), heads=heads)


@dataclass(frozen=True)
class Decoding:
    node: Node
    given: Mapping[str, Tensor]
    q: Heads
    new: Heads  # the keys and the values that are not in the cache yet
    capacity: int  # of the cache
    total: int

    @classmethod
    def of(cls, node: Node) -> "Decoding":
        refuse(node, *_UNSUPPORTED.split())
        given = named(node)
        for first, second in _TOGETHER:
            if (first in given) != (second in given):
                raise InputError(f"{first} and {second} must be given together.", "inputs")
        q = query_layout(node.attrs, given["query"].shape, is_packed="key" not in given)
        has_none = "key" in given and given["key"].shape[1:2] == (0,)  # it reads another layer's cache
        new = replace(q, heads=node.attrs["kv_num_heads"], length=0 if has_none else q.length)
        capacity = math.prod(given["past_key"].shape[2:3]) if "past_key" in given else 0
        problem = cls(node, given, q, new, capacity, node.attrs["total_sequence_length"])
        problem._check()
        return problem

    @property
    def is_prompt(self) -> bool:
        """A first prompt has no past, and is padded at its end. Later tokens are each sequence's last."""
        return self.q.length == self.total and self.new.length > 0

    @property
    def keys(self) -> int:
        return max(self.total, self.capacity)

    def _check(self) -> None:
        node, given, q = self.node, self.given, self.q
        if not q.length <= self.total <= self.capacity + self.new.length:
            raise InputError(
                f"total_sequence_length is {self.total}, with {q.length} new tokens and a cache of {self.capacity}.",
                "total_sequence_length",
            )
        if not node.flag("causal") and node.attrs["local_window_size"] != -1:
            raise InputError("local_window_size needs causal=1.", "local_window_size")
        node.flag("rotary_interleaved")
        if node.flag("do_rotary"):
            shape = given["cos_cache"].shape if "cos_cache" in given else None
            if not shape or len(shape) != 2 or not 0 < 2 * shape[1] <= q.size:
                raise InputError(f"do_rotary needs a cos_cache of positions x at most {q.size // 2} pairs.", "inputs")
            require_shape("sin_cache", given["sin_cache"].shape, shape)
        scores = [(b, h, q.length, t) for b in (q.batch, 1) for h in (q.heads, 1) for t in (self.total, self.keys)]
        allowed: dict[str, Sequence[Shape]] = {
            **dict.fromkeys(("key", "value"), (self.new.shape,)),
            **dict.fromkeys(("past_key", "past_value"), (replace(self.new, length=self.capacity).unpacked,)),
            **dict.fromkeys(("q_norm_weight", "k_norm_weight"), ((q.size,),)),
            "seqlens_k": [(q.batch,), (q.batch, 1), *([()] if q.batch == 1 else [])],
            "position_ids": [(q.batch, q.length)],
            "attention_bias": scores,
            "head_sink": [(q.heads,)],
        }
        for name in allowed.keys() & given.keys():
            require_shape(name, given[name].shape, *allowed[name])

    def run(self, steps: Steps) -> Sequence[Tensor]:
        lengths, places = self._lengths(steps)
        fresh = self._new_tokens(steps, places)
        present = [
            self._present(steps, fresh, start, self.given.get(name), lengths)
            for start, name in zip(self._starts[1:], ("past_key", "past_value"), strict=True)
        ]
        return [self._attend(steps, fresh, present, lengths, places), *present][: self.node.output_count]

    def run_in_place(self, steps: Steps) -> Sequence[Tensor]:
        """Append to past_key and past_value themselves, which have room. Give the output and `_new_tokens`."""
        lengths, places = self._lengths(steps)
        fresh, caches = self._new_tokens(steps, places), [self.given["past_key"], self.given["past_value"]]
        bindings = {
            "fresh": read(fresh),
            "lengths": read(lengths),
            "keys": write(caches[0]),
            "values": write(caches[1]),
        }
        sizes = {"count": math.prod(self.new.shape), "start": self._starts[1], "capacity": self.capacity}
        sizes |= {"heads": self.new.heads, "tokens": self.new.length, "head_size": self.q.size}
        uniforms = {name: u32(size) for name, size in sizes.items()}
        steps.add(per_thread("attention/append.wgsl", sizes["count"], bindings, uniforms))
        return [self._attend(steps, fresh, caches, lengths, places), fresh]

    @property
    def _starts(self) -> tuple[int, int, int]:
        """Where the queries, the keys and the values start in `_new_tokens`."""
        queries = math.prod(self.q.shape)
        return 0, queries, queries + math.prod(self.new.shape)

    def _lengths(self, steps: Steps) -> tuple[Tensor, Tensor]:
        """Each sequence's length, and each new token's place in it."""
        lengths, places = Tensor(INT64, (self.q.batch,)), Tensor(INT64, (self.q.batch, self.q.length))
        steps.faults.append(fault := ErrorFlag(lambda word: bad_length(self.node, word ^ 0xFFFFFFFF)))
        bindings = {"given": read(self.given["seqlens_k"]), "bad_length": atomic(fault.flag)}
        bindings |= {"lengths": write(lengths), "places": write(places)}
        limits = {"least": 1 if self.is_prompt else max(self.q.length, 1), "most": self.total, "tokens": self.q.length}
        uniforms = {name: u32(value) for name, value in limits.items()}
        threads = max(places.size, lengths.size)
        steps.add(per_thread("attention/lengths.wgsl", threads, bindings, uniforms, is_prompt=self.is_prompt))
        return lengths, places

    def _new_tokens(self, steps: Steps, places: Tensor) -> Tensor:
        """Give the queries, the new keys and the new values in one tensor, by head, normalised and turned."""
        given, attrs, size = self.given, self.node.attrs, self.q.size
        parts = [given.get(name, given["query"]) for name in ("query", "key", "value")]
        widths, is_packed = [each.shape[2] for each in (self.q, self.new, self.new)], "key" not in given
        if "q_norm_weight" in given:
            if is_packed:
                parts, is_packed = list(steps.run_all("Split", parts[0], axis=2, split=widths, outputs=3)), False
            parts[:2] = (self._normalised(steps, side, x) for side, x in zip("qk", parts, strict=False))
        y = Tensor(self.node.dtype, (2 * self._starts[2] - self._starts[1],))
        bindings = {name: read(x) for name, x in zip("qkv", parts, strict=True)} | {"y": write(y)}
        uniforms = {
            "starts": vector("u32", self._starts),
            "heads": vector("u32", (self.q.heads, self.new.heads, self.new.heads)),
            "widths": vector("u32", (x.shape[2] for x in parts)),
            "offsets": vector("u32", (0, widths[0], widths[0] + widths[1]) if is_packed else (0, 0, 0)),
            "tokens": u32(self.q.length),
            "head_size": u32(size),
        }
        if turns := bool(y.size and attrs["do_rotary"]):
            positions, (rows, pairs) = given.get("position_ids", places), given["cos_cache"].shape
            if "position_ids" in given and self.is_prompt:  # then only the first counts
                positions = steps.run("Add", places, steps.run("Slice", positions, starts=[0, 0], ends=[1, 1]))
            steps.faults.append(
                fault := bad_index("position_ids", positions, lambda _: f"the {rows} rows of cos_cache")
            )
            bindings |= {"cosines": read(given["cos_cache"]), "sines": read(given["sin_cache"])}
            bindings |= {"indices": read(positions), "bad_index": atomic(fault.flag)}
            gap = 1 if attrs["rotary_interleaved"] else pairs
            uniforms |= {"positions": u32(rows), "pairs": u32(pairs), "gap": u32(gap)}
        options: dict[str, Any] = {"turns": turns, "naive": steps.naive, "index_bits": 64}
        steps.add(per_thread("attention/new_tokens.wgsl", y.size, bindings, uniforms, FLOAT32, **options))
        return y

    def _normalised(self, steps: Steps, side: str, x: Tensor) -> Tensor:
        if not x.size:
            return x
        rows, weight = x.reshaped((x.size // self.q.size, self.q.size)), self.given[f"{side}_norm_weight"]
        return steps.run("RMSNormalization", rows, weight, epsilon=epsilon(self.node, side)).reshaped(x.shape)

    def _present(self, steps: Steps, new: Tensor, start: int, past: Tensor | None, lengths: Tensor) -> Tensor:
        """Each sequence's part of the cache, then its new tokens, then zeros."""
        y, items = (
            Tensor(new.dtype, replace(self.new, length=self.keys).unpacked),
            Items.dividing([self.q.size], new.dtype, steps.naive),
        )
        bindings = {"fresh": items.read(new), "past": items.read(past or new)}
        bindings |= {} if self.is_prompt else {"lengths": read(lengths)}
        sizes = {"heads": self.new.heads, "keys": self.keys, "tokens": self.new.length, "capacity": self.capacity}
        uniforms = {name: u32(size) for name, size in sizes.items()} | {"start": u32(start // max(self.q.size, 1))}
        steps.add(
            items.dispatch("attention/present.wgsl", y, self.q.size, bindings, uniforms, is_prompt=self.is_prompt)
        )
        return y

    def _attend(
        self, steps: Steps, fresh: Tensor, present: Sequence[Tensor], lengths: Tensor, places: Tensor
    ) -> Tensor:
        attrs, layout, mask = self.node.attrs, self.q, self.given.get("attention_bias")
        settings: dict[str, Any] = {"scale": attrs["scale"] or None, "softcap": attrs["softcap"]}
        counted: Tensor | None = lengths
        if "head_sink" in self.given or attrs["smooth_softmax"] == 1:
            # One more key, of zeros, whose logit the mask gives. No window holds it, so the mask does their work.
            mask, counted = self._mask_with_sink(steps, lengths, places), None
            present = [steps.run("Pad", each, pads=[0, 1], axes=[2]) for each in present]
        elif attrs["local_window_size"] == 0:  # A window counts a token's own key, so this one holds none.
            mask, counted = (
                self._shut(steps, Tensor.holding(np.zeros(mask.shape[3] if mask else self.keys, bool)), mask),
                None,
            )
        else:
            settings |= {"is_causal": attrs["causal"], "left_window_size": max(attrs["local_window_size"], 0) - 1}
            if self.is_prompt:
                is_open = self._is_before(
                    steps, lengths.reshaped((layout.batch, 1, 1, 1)), mask.shape[3] if mask else self.keys
                )
                mask, counted = self._shut(steps, is_open, mask) if mask else is_open, None
        q = Tensor(fresh.dtype, layout.unpacked, base=fresh)  # The queries come first there.
        y = steps.run("Attention", q, *present, mask, None, None, counted, **settings)
        # With one token, a head's vectors lie the same whichever of the two axes comes first.
        return (steps.run("Transpose", y, perm=[0, 2, 1, 3]) if layout.length > 1 else y).reshaped(layout.shape)

    def _is_before(self, steps: Steps, ends: Tensor, keys: int, offset: int = 0) -> Tensor:
        """Say for each key whether its position plus the offset is below each of the `ends`."""
        return steps.run("Less", np.arange(keys) + offset, ends)

    def _shut(self, steps: Steps, is_open: Tensor, bias: Tensor | None) -> Tensor:
        closed, zero = (np.array(value, self.node.dtype.numpy) for value in (-np.inf, 0))
        shut = steps.run("Where", is_open, zero, closed)
        return steps.run("Add", shut, bias) if bias else shut

    def _mask_with_sink(self, steps: Steps, lengths: Tensor, places: Tensor) -> Tensor:
        attrs, q, bias = self.node.attrs, self.q, self.given.get("attention_bias")
        is_open = self._is_before(steps, lengths.reshaped((q.batch, 1, 1, 1)), self.keys)
        own = places.reshaped((q.batch, 1, q.length, 1))
        if attrs["causal"]:
            is_open = steps.run("And", is_open, self._is_before(steps, own, self.keys, -1))
        if (window := attrs["local_window_size"]) >= 0:
            is_open = steps.run("And", is_open, steps.run("Not", self._is_before(steps, own, self.keys, window - 1)))
        padded = bias and steps.run("Pad", bias, pads=[0, self.keys - bias.shape[3]], axes=[3])
        sinks = self.given.get("head_sink") or Tensor.holding(np.zeros(q.heads, self.node.dtype.numpy))
        parts = ((self._shut(steps, is_open, padded), self.keys), (sinks.reshaped((q.heads, 1, 1)), 1))
        wide = [steps.run("Expand", each, shape=[*q.unpacked[:3], count]) for each, count in parts]
        return steps.run("Concat", *wide, axis=3)
