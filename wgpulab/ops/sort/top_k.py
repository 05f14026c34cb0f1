"""TopK."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...numerics import bits
from ...numerics.bounds import Expected
from ..common import rows
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example
from .kernels import KERNELS, TopK
from .passes import Ranking


def _wants_largest(node: Node) -> bool:
    return "largest" not in node.attrs or node.flag("largest")


def _lower(node: Node) -> TopK:
    x, axis, k = node.tensors[0], rows.axis_of(node), node.attrs["k"]
    node.flag("sorted")  # any order will do for 0, so the result is always sorted
    if not 0 <= k <= x.shape[axis]:
        raise InputError(f"k is {k}, but must be from 0 to {x.shape[axis]}, the size of axis {axis} of X.", "k")
    return TopK(Ranking.of(rows.around(x, axis), k, _wants_largest(node)), rows.resized(x.shape, axis, k))


def value_keys(x: Array) -> Array:
    """Unsigned integers in the values' order. Both zeros are one value, and so are all NaNs, above +inf."""
    dtype = dtypes.of(x)
    if not dtype.is_float:
        return bits.order_key(x)
    keys = np.where(bits.magnitude_bits(x) == 0, dtype.sign_bit, bits.order_key(x))
    return np.where(bits.is_nan(x), dtype.mask, keys)


def _reference(node: Node) -> Sequence[Expected]:
    x, axis = node.inputs[0], rows.axis_of(node)
    keys = ~value_keys(x) if _wants_largest(node) else value_keys(x)
    indices = np.argsort(keys, axis, kind="stable").take(np.arange(node.attrs["k"]), axis).astype(np.int64)
    return [Expected(each, row_axes=(axis,)) for each in (np.take_along_axis(x, indices, axis), indices)]


def _hypotheses(node: Node, output: int, got: Array) -> Mapping[str, Array]:
    x, axis = node.inputs[0], rows.axis_of(node)
    if output == 0:
        # Values that were ranked as something else still come out as they went in.
        last = np.array(-np.inf if _wants_largest(node) else np.inf, x.dtype) if node.dtype.is_float else x
        ranked_as = {"subnormals flushed": bits.flush(x), "NaN dropped": np.where(bits.is_nan(x), last, x)}
        picked = {name: _reference(node.with_inputs([each]))[1].value for name, each in ranked_as.items()}
        return {
            name: np.all(bits.same_bits(np.take_along_axis(x, indices, axis), got), axis, keepdims=True)
            & np.ones(got.shape, bool)
            for name, indices in picked.items()
        }
    # A search that starts from the lowest value and an index of -1 never takes an element that only ties with it.
    return {"placeholder index never replaced": (got < 0) | (got >= x.shape[axis])}


def _example_attrs(example: Example) -> Mapping[str, Any]:
    shape = example.shapes[0]
    return {"k": min((3, *(shape if "axis" in example.given else shape[-1:])))}


OPS = [
    Op(
        "TopK",
        KERNELS,
        _lower,
        _reference,
        rows.sample_along_axis,
        bound="exact",
        nan_rule="A NaN ranks above +inf. NaNs tie with each other, as the two zeros do, and the lower index wins.",
        example_attrs=_example_attrs,
        split_axes=rows.split_axes,
        hypotheses=_hypotheses,
        feeds=lambda node, index: {0: rows.offsets_along(node.tensors[0].shape, rows.axis_of(node), index)},
        host_inputs={"k": "INT"},
        wants_lists_of_one=True,
        test_cases=["shape=6x1100 k=20", "shape=2x70x3 axis=1 k=9 largest=0"],
    )
]
