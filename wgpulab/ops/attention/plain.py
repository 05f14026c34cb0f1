"""The `plain` variant of Attention."""

import math

from ...core.dtypes import FLOAT32
from ...core.shapes import ceil_div
from ...program import Capabilities, Plan, Tensor, read, write
from ..common import plain
from ..spec.node import Node
from .problem import Attention

_WORKGROUP = 128  # the keys of a tile, and the most columns of the output


@plain.variant("A workgroup for each query, which takes the keys in tiles with an online softmax.")
def attention(node: Node, problem: Attention, capabilities: Capabilities) -> Plan:
    unhandled = {
        "inputs of rank 3": problem.q.packed,
        "attn_mask": problem.mask,
        "a cache": node.optional_tensor(4) or problem.lengths,
        "outputs after Y": node.output_count > 1,
        "softcap": problem.softcap > 0,
        "a window": any(node.attrs.get(f"{side}_window_size", -1) >= 0 for side in ("left", "right")),
        "another softmax_precision": node.element_type("softmax_precision") not in (None, FLOAT32),
        "a scale that is not finite": not math.isfinite(problem.scale),
    }
    for feature, is_used in unhandled.items():
        plain.require(not is_used, f"it does not handle {feature}")
    y, keys, value_size = Tensor(node.dtype, problem.y.shape), problem.keys, problem.v.size
    plain.require(value_size <= _WORKGROUP, f"V's heads may have size {_WORKGROUP} at most, not {value_size}")
    plain.require(keys or not y.size, "there are no keys, so its softmax would be 0 / 0")
    plain.require_short_loops(ceil_div(keys, _WORKGROUP) * (problem.q.size + 2 * _WORKGROUP + 4), capabilities)
    rows = y.size // max(value_size, 1)
    dispatch = plain.dispatch(
        "attention",
        rows,
        {name: read(x) for name, x in zip("qkv", node.tensors, strict=True)} | {"y": write(y)},
        rows=rows,
        queries=problem.q.length,
        keys=keys,
        key_size=problem.q.size,
        value_size=value_size,
        heads_per_kv=problem.group,
        is_causal=int(node.flag("is_causal")),
        scale=problem.scale,
    )
    return Plan([dispatch], [y])
