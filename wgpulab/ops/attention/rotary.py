"""RotaryEmbedding."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT32, Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics import balls, bits
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Tensor, View, atomic, read, u32, write
from ..common import indices
from ..common.steps import Recipe, Steps, recipe_kernels
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import per_thread
from .heads import Heads, require_shape


def layout_of(attrs: Mapping[str, Any], shape: Shape) -> tuple[Heads, int]:
    """X's heads, and the pairs that turn in each."""
    x = Heads.of("X", shape, "num_heads", attrs["num_heads"])
    turning = attrs["rotary_embedding_dim"] or x.size
    if turning % 2 or not 0 <= turning <= x.size:
        field = "rotary_embedding_dim" if attrs["rotary_embedding_dim"] else "shape"
        raise InputError(
            f"The elements that turn must be an even number up to the head's {x.size}, not {turning}.", field
        )
    return x, turning // 2


def _cache_rows(node: Node) -> str:
    return f"the {node.tensors[1].shape[0]} rows of cos_cache"


def _lower(node: Node) -> Recipe:
    x, cosines, sines, *positions = node.tensors
    layout, pairs = layout_of(node.attrs, x.shape)
    tokens, rows = (layout.batch, layout.length), math.prod(cosines.shape[:1])
    require_shape("cos_cache", cosines.shape, (rows, pairs) if positions else (*tokens, pairs))
    require_shape("sin_cache", sines.shape, cosines.shape)
    for each in positions:
        require_shape("position_ids", each.shape, tokens)
    uniforms = {
        "heads": u32(layout.heads),
        "length": u32(layout.length),
        "head_size": u32(layout.size),
        "token_step": u32(layout.heads if layout.packed else 1),
        "pairs": u32(pairs),
        "gap": u32(1 if node.flag("interleaved") else pairs),
        "positions": u32(rows),
    }

    def recipe(steps: Steps) -> Sequence[Tensor]:
        y, flat = Tensor(x.dtype, x.shape), View.contiguous((x.size,))
        bindings = {"x": read(x, view=flat), "cosines": read(cosines), "sines": read(sines), "y": write(y, view=flat)}
        for each in positions:
            steps.faults.append(fault := indices.bad_index("position_ids", each, lambda where: _cache_rows(node)))
            bindings |= {"indices": read(each), "bad_index": atomic(fault.flag)}
        options: dict[str, Hashable] = {"naive": steps.naive, "has_positions": bool(positions), "index_bits": 64}
        steps.add(per_thread("attention/rotary.wgsl", x.size, bindings, uniforms, FLOAT32, (), **options))
        return [y]

    return recipe


def rotated(x: Any, cosines: Any, sines: Any, is_interleaved: bool) -> Any:
    """Rotate the pairs along x's last axis. Any elements beyond those that have an angle stay as they are."""
    pairs = cosines.shape[-1]
    first = np.arange(pairs) * (2 if is_interleaved else 1)
    second = first + (1 if is_interleaved else pairs)
    a, b = x[..., first], x[..., second]
    parts = [a * cosines - b * sines, a * sines + b * cosines, x[..., 2 * pairs :]]
    return np.concatenate(parts, -1)[..., np.argsort(np.r_[first, second, 2 * pairs : x.shape[-1]])]


def _reference(node: Node) -> Sequence[Expected]:
    x, *caches = node.inputs[:3]
    if (positions := node.optional_input(3)) is not None:
        if (bad := np.flatnonzero((positions < -len(caches[0])) | (positions >= len(caches[0])))).size:
            raise indices.out_of_range("position_ids", node.tensors[3], int(bad[0]), lambda where: _cache_rows(node))
        caches = [each[positions] for each in caches]
    heads = node.attrs["num_heads"]
    given = [x.reshape(*x.shape[:2], heads, x.shape[2] // heads) if x.ndim == 3 else x]
    given += [each[:, :, None] if x.ndim == 3 else each[:, None] for each in caches]

    def formula(arithmetic: Arithmetic) -> list[Any]:
        values, cosines, sines = map(arithmetic.load, given)
        return [rotated(values, cosines, sines, node.attrs["interleaved"]).reshape(x.shape)]

    return balls.expect(formula, FLOAT32, [node.dtype])


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "X's")
    x, pairs = layout_of(sampling.attrs, sampling.shapes[0])
    rows = x.length + 3
    angles = np.arange(rows)[:, None] * 10000.0 ** (-np.arange(pairs) / max(pairs, 1))
    caches = [bits.round_to(function(angles), sampling.dtype) for function in (np.cos, np.sin)]
    return [sampling.make(x.shape), *caches, sampling.rng.integers(rows, size=(x.batch, x.length))]


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    x = ["b", "s", None] if node.inputs[0].ndim == 3 else ["b", "h", "s", None]
    if len(node.inputs) > 3:
        return [x, [None, None], [None, None], ["b", "s"]]
    return [x, ["b", "s", None], ["b", "s", None]]


def _split_axes(node: Node) -> list[slabs.SplitAxis]:
    """Split along the batch and the tokens, which the positions have, or else both caches."""
    others, tokens = (3,) if len(node.tensors) > 3 else (1, 2), len(node.tensors[0].shape) - 2
    return [slabs.SplitAxis({0: axis} | dict.fromkeys(others, own), [axis]) for own, axis in enumerate((0, tokens))]


OP = Op(
    "RotaryEmbedding",
    recipe_kernels("rotary", "wide", "One thread for each element, with an unbounded exponent.", "In plain floats."),
    _lower,
    _reference,
    _sample,
    bound="chained sum",
    nan_rule="A NaN reaches both elements of its pair, and inf × 0 is NaN.",
    example_shape="1x2x3x8",
    example_attrs=lambda example: {"num_heads": 1} if len(example.shapes[0]) == 3 else {},
    split_axes=_split_axes,
    axis_labels=_axis_labels,
    test_cases=["shape=2x2x3x8 rotary_embedding_dim=6"],
)
