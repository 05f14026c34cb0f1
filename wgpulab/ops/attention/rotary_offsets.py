"""ONNX Runtime's RotaryEmbedding. Unlike ONNX's, it takes one offset in the place of each token's position."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...numerics.bounds import Expected
from ...program import Tensor
from ..common.composing import require_shape
from ..common.steps import COMPOSITE, Recipe, Steps
from ..spec.microsoft import refuse, setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from . import rotary
from .heads import Heads


def _layout(node: Node) -> tuple[Heads, dict[str, Any]]:
    """The input's heads, and the attributes of ONNX's op."""
    x, _, cosines, _ = node.tensors
    turning, heads = node.attrs["rotary_embedding_dim"], node.attrs["num_heads"] or None
    if len(cosines.shape) != 2:
        raise InputError(f"cos_cache must be positions x pairs, not of shape {cosines.shape}.", "shape")
    if len(x.shape) == 3 and not turning and cosines.shape[1] and not x.shape[2] % (2 * cosines.shape[1]):
        heads = x.shape[2] // (2 * cosines.shape[1])
    layout = Heads.of("input", x.shape, "num_heads", heads)
    turning = turning or layout.size
    require_shape(node, 2, *((cosines.shape[0], size // 2) for size in (turning, layout.size)))
    require_shape(node, 3, cosines.shape)
    require_shape(node, 1, (layout.batch, layout.length), (1,), ())
    return layout, {"num_heads": layout.heads, "rotary_embedding_dim": turning, "interleaved": node.flag("interleaved")}


def _lower(node: Node) -> Recipe:
    refuse(node, "is_packed_batching")
    (x, given, *caches), (layout, attrs) = node.tensors, _layout(node)
    pairs = attrs["rotary_embedding_dim"] // 2
    if attrs["rotary_embedding_dim"] % 2 or not 0 <= 2 * pairs <= layout.size:
        raise InputError(f"The elements that turn must be an even number up to the head's {layout.size}.", "shape")

    def recipe(steps: Steps) -> Sequence[Tensor]:
        positions = given
        if len(given.shape) < 2:
            positions = steps.run("Add", given, np.tile(np.arange(layout.length), (layout.batch, 1)))
        used = [x if x.shape[1] == pairs else steps.run("Slice", x, starts=[0], ends=[pairs], axes=[1]) for x in caches]
        return [steps.run("RotaryEmbedding", x, *used, positions, **attrs)]

    return recipe


def _reference(node: Node) -> Sequence[Expected]:
    (x, positions, *caches), (layout, attrs) = node.inputs, _layout(node)
    if positions.ndim < 2:
        positions = np.broadcast_to(positions + np.arange(layout.length), (layout.batch, layout.length))
    used = [each[:, : attrs["rotary_embedding_dim"] // 2] for each in caches]
    return rotary.OP.expect(rotary.OP.bind([x, *used, positions], attrs))


def _sample(sampling: Sampling) -> Sequence[Array | None]:
    attrs: Mapping[str, Any] = {**sampling.attrs, "num_heads": sampling.attrs["num_heads"] or 1}
    x, cosines, sines, positions = rotary.OP.sample(replace(sampling, attrs=attrs))
    return [x, positions, cosines, sines]


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    x, positions = node.inputs[:2]
    own: list[Hashable] = ["b", "s"] if positions.ndim == 2 else [None] * positions.ndim
    return [["b", "s", None] if x.ndim == 3 else ["b", "h", "s", None], own, [None, None], [None, None]]


OP = Op(
    **signature(
        "RotaryEmbedding",
        "input position_ids:int64 cos_cache sin_cache",
        "output",
        setting("interleaved", "INT", 0, "Whether a pair's elements are neighbours."),
        setting("num_heads", "INT", 0, "Of an input of rank 3. Needed with rotary_embedding_dim."),
        setting("rotary_embedding_dim", "INT", 0, "How many elements of a head turn; 0 for all."),
        setting("scale", "FLOAT", 1, "It has no effect in ONNX Runtime's CPU provider."),
        setting("is_packed_batching", "INT", 0, "Whether sequences of several lengths share a row."),
    ),
    kernels=COMPOSITE,
    lower=_lower,
    reference=_reference,
    sample=_sample,
    bound=rotary.OP.bound,
    nan_rule=rotary.OP.nan_rule,
    example_shape="1x2x3x8",
    axis_labels=_axis_labels,
    test_cases=["shape=2x3x16 num_heads=2 rotary_embedding_dim=6"],
)
