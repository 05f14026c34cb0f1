"""ONNX Runtime's MultiHeadAttention, and its Attention, which projects its input first. Both run on ONNX's."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT32, Array
from ...core.errors import InputError, UnsupportedError
from ...core.shapes import Shape
from ...numerics import balls, bits
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Tensor
from ..common.composing import add_in_order, require_shape
from ..common.copy import copy
from ..common.formulas import stored, sum_in_order
from ..common.precision import attribute, cast
from ..common.steps import COMPOSITE, Recipe, Steps
from ..spec.cost import multiply_adds
from ..spec.microsoft import refuse, setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from . import formula
from .heads import Heads

_MASK, _BIAS = {"MultiHeadAttention": 4, "Attention": 3}, 5  # the positions of the mask, and of attention_bias


def _check_masks(node: Node, q: Heads, keys: int) -> None:
    batch, at = q.batch, _MASK[node.op]
    if (mask := node.optional_tensor(at)) and (len(mask.shape) == 4 or mask.shape == (3 * batch + 2,)):
        raise UnsupportedError(f"wgpulab's {node.op} does not support a mask of shape {mask.shape}.", "shape")
    require_shape(node, at, (batch,), (2 * batch,), (batch, keys), (batch, 1), (1, 1), (batch, q.length, keys))
    require_shape(node, _BIAS, *((b, h, q.length, keys) for b in (batch, 1) for h in (q.heads, 1)))
    node.flag("unidirectional")


def _unpacked(steps: Steps, x: Tensor, heads: int) -> Tensor:
    layout = Heads.of("An input", x.shape, "num_heads", heads)
    if layout.packed:
        steps.add(copy(x, x := Tensor(x.dtype, layout.unpacked), layout.view))
    return x


def _attend(steps: Steps, node: Node, qkv: Sequence[Tensor], past: Sequence[Tensor | None]) -> list[Tensor]:
    """The output, and the keys and the values by head."""
    heads, dtype = node.attrs["num_heads"], qkv[0].dtype
    is_packed = all(len(x.shape) == 3 for x in qkv)
    q, k, v = qkv if is_packed else (_unpacked(steps, x, heads) for x in qkv)
    batch, keys = q.shape[0], k.shape[-2] + (past[0].shape[2] if past[0] else 0)
    added = node.optional_tensor(_BIAS)
    if mask := node.optional_tensor(_MASK[node.op]):
        if len(mask.shape) == 1:  # each batch's end, and perhaps then its start
            places, parts = np.arange(keys, dtype=np.int32), mask.size // max(batch, 1)
            column = mask.reshaped((mask.size, 1, 1, 1))
            end, *start = steps.run_all("Split", column, split=[batch] * 2, outputs=2) if parts > 1 else [column]
            is_open = steps.run("Less", places, end)
            for each in start:
                is_open = steps.run("And", is_open, steps.run("GreaterOrEqual", places, each))
        else:
            rows = mask.reshaped((mask.shape[0], 1, math.prod(mask.shape[1:-1]), mask.shape[-1]))
            is_open = steps.run("Greater", rows, np.zeros(keys, np.int32))
        filtered = steps.run("Where", is_open, np.float32(0), np.float32(node.attrs["mask_filter_value"]))
        added = steps.run("Add", filtered, cast(steps, added, FLOAT32)) if added else filtered
    is_causal = node.flag("unidirectional") and q.shape[-2] > 1
    if is_causal and k.shape[-2] > q.shape[-2]:  # The mask is then no triangle.
        is_seen = _open_keys(keys - k.shape[-2], q.shape[-2], keys)
        shut, is_causal = Tensor.holding(np.where(is_seen, np.float32(0), -np.inf)), False
        added = steps.run("Add", shut, cast(steps, added, FLOAT32)) if added else shut
    attrs = {"is_causal": is_causal, "scale": node.attrs["scale"] or None, "outputs": 3}
    attrs |= {"q_num_heads": heads, "kv_num_heads": heads} if is_packed else {}
    caches = [each and cast(steps, each, dtype) for each in past]
    y, *present = steps.run_all("Attention", q, k, v, added, *caches, **attrs)
    if not is_packed:
        y = steps.run("Transpose", y, perm=[0, 2, 1, 3]).reshaped((batch, y.shape[2], heads * y.shape[3]))
    return [cast(steps, each, node.dtype) for each in [y, *present][: 3 if node.output_count > 1 else 1]]


def _open_keys(past: int, queries: int, keys: int) -> Array:
    """Say which keys each query sees under `unidirectional`. The provider masks none for the last one."""
    places = np.arange(queries)[:, None]
    return np.asarray((np.arange(keys) <= places + past) | (places == queries - 1))


def _masks(node: Node, past: int, tokens: int, length: int) -> tuple[Array, list[Array]]:
    batch, keys = node.tensors[0].shape[0], np.arange(length)
    mask, bias = node.optional_input(_MASK[node.op]), node.optional_input(_BIAS)
    biases = [] if bias is None else [bias]
    if mask is not None:
        if mask.ndim == 1:
            end, start = mask[:batch, None], mask[batch:, None] if len(mask) > batch else 0
            mask = (keys < end) & (keys >= start)
        rows = mask[:, None, None] if mask.ndim == 2 else mask[:, None]
        biases.append(np.where(rows > 0, 0, attribute(node, "mask_filter_value")))
    is_open = _open_keys(past, tokens, length) if node.flag("unidirectional") else np.asarray(True)
    return is_open, biases


def _layouts(node: Node) -> list[Heads]:
    """Find the layouts of MultiHeadAttention's Q, K and V, however they are packed."""
    heads, given = node.attrs["num_heads"], [each.shape for each in node.operands[:3] if each]
    shapes: list[Shape] = []
    for shape, parts in zip(given, {1: [3], 2: [1, 2], 3: [1, 1, 1]}[len(given)], strict=True):
        if parts > 1 and shape[2:-1] != (heads, parts):
            raise InputError(
                f"{parts} packed inputs are batch x tokens x {heads} x {parts} x size, not {shape}.", "shape"
            )
        shapes += [(*shape[:2], heads * shape[4])] * parts if parts > 1 else [shape]
    q, k, v = layouts = [Heads.of(name, shape, "num_heads", heads) for name, shape in zip("QKV", shapes, strict=True)]
    if not q.packed or k.unpacked != (q.batch, heads, k.length, q.size) or v.unpacked[:3] != k.unpacked[:3]:
        raise InputError(f"query, key and value of shapes {given} do not fit one another and {heads} heads.", "shape")
    return layouts


def _lower_multi_head(node: Node) -> Recipe:
    refuse(node, "past_sequence_length", "cache_indirection", "qk")
    layouts, bias, past = _layouts(node), node.optional_tensor(3), [node.optional_tensor(at) for at in (6, 7)]
    widths, before = [each.heads * each.size for each in layouts], math.prod(past[0].shape[2:3]) if past[0] else 0
    if (past[0] is None) != (past[1] is None):
        raise InputError("past_key and past_value must be given together.", "inputs")
    require_shape(node, 3, (sum(widths),))
    for at, each in zip((6, 7), layouts[1:], strict=True):
        require_shape(node, at, (each.batch, each.heads, before, each.size))
    _check_masks(node, layouts[0], before + layouts[1].length)

    def recipe(steps: Steps) -> Sequence[Tensor]:
        qkv: list[Tensor] = []
        for x in filter(None, node.operands[:3]):
            qkv += steps.run_all("Split", x, axis=3, split=[1] * x.shape[3], outputs=x.shape[3]) if x.shape[4:] else [x]
        qkv = [x.reshaped(layout.shape) for x, layout in zip(qkv, layouts, strict=True)]
        if bias:  # keys and values that come by head have had theirs
            parts = steps.run_all("Split", bias, split=widths, outputs=3)
            qkv = [add_in_order(steps, [x, b][: 5 - len(x.shape)], FLOAT32)[0] for x, b in zip(qkv, parts, strict=True)]
        return _attend(steps, node, qkv, past)[: node.output_count]

    return recipe


def _multi_head_reference(node: Node) -> Sequence[Expected]:
    given = [x for at in range(3) if (x := node.optional_input(at)) is not None]
    qkv = [part for x in given for part in (np.moveaxis(x, 3, 0) if x.ndim == 5 else [x])]
    bias, layouts, past = node.optional_input(3), _layouts(node), [None, *map(node.optional_input, (6, 7))]

    def operands(arithmetic: Arithmetic) -> list[Any]:
        start, found = 0, []
        for x, layout, before in zip(qkv, layouts, past, strict=True):
            end = start + layout.heads * layout.size
            terms = [x.reshape(layout.shape), *([bias[start:end]] if bias is not None and layout.packed else [])]
            total, start = sum_in_order(arithmetic, terms), end
            found.append(_after(arithmetic, before, formula.by_head(total, layout.heads) if layout.packed else total))
        return found

    y = formula.expect_fused(node, operands, partial(_masks, node, 0 if past[1] is None else past[1].shape[2]))
    return [y, *balls.expect(lambda each: operands(each)[1:], FLOAT32, [node.dtype] * (node.output_count - 1))]


def _after(arithmetic: Arithmetic, past: Array | None, new: Any) -> Any:
    return new if past is None else np.concatenate([arithmetic.load(past), new], 2)


def _widths(attrs: Mapping[str, Any], columns: int) -> list[int]:
    """Find the widths of Attention's Q, K and V."""
    widths, heads = list(attrs["qkv_hidden_sizes"] or [columns // 3] * 3), attrs["num_heads"]
    if len(widths) != 3 or widths[0] != widths[1] or sum(widths) != columns or min(widths) < 0:
        raise InputError(f"The {columns} columns of weights do not split into Q, K and V as {widths}.", "shape")
    if heads < 1 or any(each % heads for each in widths):
        raise InputError(f"num_heads is {heads}, which does not divide the widths {widths}.", "num_heads")
    return widths


def _lower_projecting(node: Node) -> Recipe:
    refuse(node, "past_sequence_length", "past_present_share_buffer", "do_rotary")
    (x, weights), bias, past = node.tensors[:2], node.optional_tensor(2), node.optional_tensor(4)
    if len(x.shape) != 3 or len(weights.shape) != 2 or weights.shape[0] != x.shape[2]:
        raise InputError(
            f"input is batch x tokens x width, and weights has that many rows; not {x.shape} and {weights.shape}.",
            "shape",
        )
    widths, heads, (batch, tokens, width) = _widths(node.attrs, weights.shape[1]), node.attrs["num_heads"], x.shape
    q, before = Heads(batch, heads, tokens, widths[0] // heads, True), math.prod(past.shape[3:4]) if past else 0
    if (past or node.output_count > 1) and widths[1] != widths[2]:
        raise InputError("past and present hold keys and values together, which must then be equally wide.", "shape")
    require_shape(node, 2, weights.shape[1:])
    require_shape(node, 4, (2, batch, heads, before, q.size))
    _check_masks(node, q, before + tokens)

    def recipe(steps: Steps) -> Sequence[Tensor]:
        operands = [
            each and cast(steps, each, FLOAT32) for each in (x.reshaped((batch * tokens, width)), weights, bias)
        ]
        projected = steps.run("Gemm", *operands).reshaped((batch, tokens, sum(widths)))
        halves = steps.run_all("Split", past, split=[1, 1], outputs=2) if past else ()
        caches: Sequence[Tensor | None] = [each.reshaped(each.shape[1:]) for each in halves] or [None, None]
        y, *present = _attend(steps, node, steps.run_all("Split", projected, axis=2, split=widths, outputs=3), caches)
        return (
            [y, steps.run("Concat", *(each.reshaped((1, *each.shape)) for each in present), axis=0)] if present else [y]
        )

    return recipe


def _projecting_reference(node: Node) -> Sequence[Expected]:
    (x, weights), bias, past = node.inputs[:2], node.optional_input(2), node.optional_input(4)
    if bias is not None:  # as one more term, wherever in the sum a kernel adds it
        x, weights = np.concatenate([x, np.ones((*x.shape[:2], 1), x.dtype)], 2), np.vstack([weights, bias])
    ends = [0, *np.cumsum(_widths(node.attrs, weights.shape[1]))]

    def operands(arithmetic: Arithmetic) -> list[Any]:
        projected = stored(arithmetic.load(x) @ arithmetic.load(weights), FLOAT32)
        new = (formula.by_head(projected[..., a:b], node.attrs["num_heads"]) for a, b in itertools.pairwise(ends))
        return list(map(partial(_after, arithmetic), [None] * 3 if past is None else [None, *past], new))

    y = formula.expect_fused(node, operands, partial(_masks, node, 0 if past is None else past.shape[3]))
    if node.output_count == 1:
        return [y]
    return [y, *balls.expect(lambda each: [np.stack(operands(each)[1:])], FLOAT32, [node.dtype])]


def _sample_multi_head(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(3, "those of query, key and value")
    keys = sampling.shape(1, sampling.shapes[0])
    return [sampling.make(shape) for shape in (sampling.shapes[0], keys, sampling.shape(2, keys))]


def _sample_projecting(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "the input's")
    width = math.prod(sampling.shapes[0][-1:])
    columns = sum(sampling.attrs["qkv_hidden_sizes"] or [3 * width])
    # As a trained layer's, they keep the size of its input.
    weights = bits.round_to(bits.widen(sampling.ordinary((width, columns))) / math.sqrt(width or 1), sampling.dtype)
    return [sampling.make(sampling.shapes[0]), weights, sampling.ordinary((columns,))]


def _example_heads(example: Example) -> Mapping[str, Any]:
    return {"num_heads": 1 if any(math.prod(shape[-1:]) % 2 for shape in example.shapes) else 2}


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    labels: list[Sequence[Hashable]] = [[None] * x.ndim for x in node.inputs]
    if len(node.operands) <= 3:
        labels[0] = ["b", "s", *labels[0][2:]]
        for at in range(1, len(labels)) if node.op == "MultiHeadAttention" else ():
            labels[at] = ["b", None, "t", None] if len(labels[at]) == 4 else ["b", "t", *labels[at][2:]]
    return labels


_SETTINGS = (
    setting("num_heads", "INT", ..., "How many heads the last axis holds."),
    setting("scale", "FLOAT", 0, "The factor of the scores; 0 for 1 / sqrt(a head's size)."),
    setting("unidirectional", "INT", 0, "Whether a token sees only itself and those before it."),
    setting("mask_filter_value", "FLOAT", -10000, "What the mask adds to a score that it shuts out."),
)
_declare = partial(
    Op,
    kernels=COMPOSITE,
    bound="attention",
    nan_rule="A NaN or +inf among a query's logits, masked or not, makes its row NaN.",
    example_shape="1x6x8",
    example_attrs=_example_heads,
    axis_labels=_axis_labels,
)

OPS = [
    _declare(
        **signature(
            "MultiHeadAttention",
            "query key? value? bias? key_padding_mask?:int32 attention_bias? past_key? past_value? "
            "past_sequence_length?:int32 cache_indirection?:int32",
            "output present_key? present_value? qk?",
            *_SETTINGS,
        ),
        lower=_lower_multi_head,
        reference=_multi_head_reference,
        sample=_sample_multi_head,
        cost=multiply_adds(lambda node, y: 2 * y.size * _layouts(node)[1].length),
        test_cases=["shape=2x3x8 unidirectional=1 outputs=3"],
    ),
    _declare(
        **signature(
            "Attention",
            "input weights bias? mask_index?:int32 past? attention_bias? past_sequence_length?:int32",
            "output present?",
            *_SETTINGS,
            setting("qkv_hidden_sizes", "INTS", None, "The widths of Q, K and V, if they differ."),
            setting("do_rotary", "INT", 0, "Whether Q and K get a rotary embedding."),
            setting("rotary_embedding_dim", "INT", 0, "How many elements of a head then turn."),
            setting("past_present_share_buffer", "INT", 0, "Whether present overwrites past."),
        ),
        lower=_lower_projecting,
        reference=_projecting_reference,
        sample=_sample_projecting,
        cost=multiply_adds(lambda node, y: math.prod(y.shape[:2]) * node.tensors[1].size + 2 * y.size * y.shape[1]),
        test_cases=["shape=2x3x8 unidirectional=1 outputs=2"],
    ),
]
