"""Generated inputs for a model with a key-value cache, whose lengths must agree with one another."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ..core.dtypes import Array
from ..core.errors import InputError
from ..core.shapes import Shape
from .graph import Graph

_PAST, _NEW = "tokens in the cache", "new tokens"  # no model names an axis so
_GROUPED = "com.microsoft.GroupQueryAttention"


def lengths(
    graph: Graph, declared: Mapping[str, Sequence[int | str] | None], usual: Mapping[str, int], asked: Collection[str]
) -> dict[str, int]:
    """The lengths of the axes that follow from others. `usual` has every named axis's, and `asked` are the user's."""
    axes = {name: [each for each in own or () if each in usual] for name, own in declared.items()}
    caches = [name for name in axes if name.startswith("past") and "encoder" not in name]
    past = next((str(axis) for name in caches for axis in axes[name] if "past" in str(axis)), None)
    tokens = next(
        (own[1] for name, own in declared.items() if name.endswith(("input_ids", "embeds")) and own and own[1:]), None
    )
    if past is None or tokens is None:
        return {}
    new = usual.get(tokens, 1) if isinstance(tokens, str) else tokens
    batch = next((usual[str(axis)] for axis in axes[caches[0]] if "batch" in str(axis)), 1)
    totals = [axis for axis in usual if "total" in axis or ("past" in axis and "+" in axis)]
    # ONNX Runtime takes several tokens after a cache only in a batch of one.
    cached = usual[past] if past in asked or 1 in (batch, new) else 0
    for axis in set(totals).intersection(asked):
        if usual[axis] < new or (past in asked and usual[axis] != cached + new):
            raise InputError(f"{axis} must be {past} + {tokens}, and so cannot be {usual[axis]}.", "sizes")
        cached = usual[axis] - new
    found = {past: cached, _PAST: cached, _NEW: new} | dict.fromkeys(totals, cached + new)
    for name, size in _head_sizes(graph).items():
        last = (declared.get(name) or [0])[-1]
        found |= {last: size} if isinstance(last, str) and last not in asked else {}
    return found


def _head_sizes(graph: Graph) -> dict[str, int]:
    """Find each cache's head size. A model may leave it open, while the weights that make its queries fix it."""
    makers, found = {name: step for step in graph.steps for name in step.outputs}, dict[str, int]()
    for step in (each for each in graph.steps if each.op == _GROUPED and each.inputs[4:]):
        maker, heads = makers.get(step.inputs[0]), step.attrs.get("num_heads", 0)
        heads += 0 if step.inputs[1] else 2 * step.attrs.get("kv_num_heads", 0)
        while maker and maker.inputs and "MatMul" not in maker.op:  # past a bias, a normalisation or a rotary embedding
            maker = makers.get(maker.inputs[0])
        if heads and maker and maker.inputs[1:] and graph.is_constant(maker.inputs[1]):
            width = maker.attrs.get("N") or graph.value(maker.inputs[1], {}).shape[-1]
            found |= dict.fromkeys(step.inputs[3:5], width // heads)
    return found


def value(name: str, shape: Shape, known: Mapping[str, int]) -> Array | None:
    """An input that the cache's length decides, or None for any other."""
    if _PAST not in known:
        return None
    past, total = known[_PAST], known[_PAST] + known[_NEW]
    if name in ("position_ids", "cache_position") and shape:
        return np.broadcast_to(past + np.arange(shape[-1]), shape)
    stated = {"use_cache_branch": past > 0, "past_sequence_length": past, "total_sequence_length": total}
    stated["seqlens_k"] = total - 1
    return np.full(shape, stated[name]) if name in stated else None
