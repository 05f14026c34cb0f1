"""ONNX Runtime's MRotaryEmbedding: each pair turns by one of a token's three positions, in time, height or width."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT32, Array
from ...core.errors import InputError
from ...numerics import balls
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Tensor
from ..common import indices
from ..common.composing import require_shape
from ..common.formulas import stored
from ..common.precision import attribute, cast
from ..common.steps import COMPOSITE, Recipe, Steps
from ..spec.microsoft import refuse, setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from . import formula, rotary

_STREAMS = 3


def _streams(node: Node, pairs: int) -> Array:
    """Say which of the three positions each pair takes."""
    sections, places = node.attrs["mrope_section"], np.arange(pairs)
    if len(sections) != _STREAMS or min(sections) < 0 or sum(sections) != pairs:
        raise InputError(f"mrope_section must be 3 counts that add up to {pairs}, not {sections}.", "mrope_section")
    if not node.flag("mrope_layout"):
        return np.repeat(np.arange(_STREAMS), sections)
    return np.where(places // _STREAMS < np.take(sections, places % _STREAMS), places % _STREAMS, 0)


def _lower(node: Node) -> Recipe:
    refuse(node, "is_packed_batching")
    x, positions, *caches = node.tensors
    layout, pairs = rotary.layout_of(node.attrs, x.shape)
    streams, tokens = _streams(node, pairs), (layout.batch, layout.length)
    require_shape(node, 1, (_STREAMS, *tokens))
    require_shape(node, 2, *((*caches[0].shape[:1], width) for width in (pairs, layout.size // 2)))
    require_shape(node, 3, caches[0].shape)
    attrs = {"num_heads": layout.heads, "rotary_embedding_dim": 2 * pairs, "interleaved": node.flag("interleaved")}

    def recipe(steps: Steps) -> Sequence[Tensor]:
        by_token = steps.run("Transpose", positions.reshaped((_STREAMS, layout.batch * layout.length)))
        rows = steps.run("Gather", by_token, streams, axis=1)
        operands = [x, *(steps.run("GatherElements", each, rows).reshaped((*tokens, pairs)) for each in caches)]
        if (scale := attribute(node, "scale")) != 1:
            wide, *angles = (cast(steps, each, FLOAT32) for each in operands)
            operands = [wide, *(steps.run("Mul", each, scale) for each in angles)]
        return [cast(steps, steps.run("RotaryEmbedding", *operands, **attrs), x.dtype)]

    return recipe


def _reference(node: Node) -> Sequence[Expected]:
    x, positions, *caches = node.inputs
    (layout, pairs), count = rotary.layout_of(node.attrs, x.shape), len(caches[0])
    streams = _streams(node, pairs)
    is_used = np.isin(np.arange(_STREAMS), streams)[:, None, None]
    for at in np.flatnonzero(is_used & ((positions < -count) | (positions >= count)))[:1]:
        raise indices.out_of_range(
            "position_ids", node.tensors[1], int(at), lambda where: f"the {count} rows of cos_cache"
        )
    rows = np.moveaxis(positions[streams], 0, -1)[:, None]

    def turned(arithmetic: Arithmetic) -> list[Any]:
        angles = [arithmetic.load(each[rows, np.arange(pairs)]) for each in caches]
        if (scale := attribute(node, "scale")) != 1:
            angles = [stored(each * scale, FLOAT32) for each in angles]
        heads = arithmetic.load(formula.by_head(x, layout.heads) if layout.packed else x)
        y = rotary.rotated(heads, angles[0], angles[1], node.attrs["interleaved"])
        return [y.swapaxes(1, 2).reshape(x.shape) if layout.packed else y]

    return balls.expect(turned, FLOAT32, [node.dtype])


def _sample(sampling: Sampling) -> Sequence[Array | None]:
    x, cosines, sines, positions = rotary.OP.sample(sampling)
    assert cosines is not None and positions is not None
    return [x, sampling.rng.integers(len(cosines), size=(_STREAMS, *positions.shape)), cosines, sines]


def _example(example: Example) -> Mapping[str, Any]:
    pairs = sum(example.shapes[0][-1:]) // 2
    sections = [pairs - 2 * (pairs // _STREAMS), pairs // _STREAMS, pairs // _STREAMS]
    return {"mrope_section": sections} | ({"num_heads": 1} if len(example.shapes[0]) == 3 else {})


OP = Op(
    **signature(
        "MRotaryEmbedding",
        "input position_ids:int64 cos_cache sin_cache",
        "output",
        setting("mrope_section", "INTS", ..., "How many pairs turn by each of the three positions."),
        setting("mrope_layout", "INT", 0, "0 if each position's pairs lie together, and 1 if they take turns."),
        setting("interleaved", "INT", 0, "Whether a pair's elements are neighbours."),
        setting("num_heads", "INT", 0, "How many heads an input of rank 3 holds."),
        setting("rotary_embedding_dim", "INT", 0, "How many elements of a head turn; 0 for all."),
        setting("scale", "FLOAT", 1, "The factor of the cosines and the sines."),
        setting("is_packed_batching", "INT", 0, "Whether sequences of several lengths share a row."),
    ),
    kernels=COMPOSITE,
    lower=_lower,
    reference=_reference,
    sample=_sample,
    bound=rotary.OP.bound,
    nan_rule=rotary.OP.nan_rule,
    example_shape="1x2x3x8",
    example_attrs=_example,
    axis_labels=lambda node: [
        ["b", "s", None] if node.inputs[0].ndim == 3 else ["b", "h", "s", None],
        [None, "b", "s"],
        *[[None, None]] * 2,
    ],
    test_cases=["shape=2x3x12 mrope_layout=1"],
)
