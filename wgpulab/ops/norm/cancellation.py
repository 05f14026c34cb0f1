"""Recognises a LayerNormalization whose variance came from E[x²] - E[x]²."""

from collections.abc import Mapping

import numpy as np

from ...core.dtypes import Array
from ...numerics import bits, bounds
from ..spec.node import Node
from .references import trailing_axes


def layer_hypotheses(node: Node, output: int, got: Array) -> Mapping[str, Array]:
    """Where a row is what one variance gives that is off by the roundings of E[x²], which E[x]² then lays bare."""
    if output or not got.size:
        return {}
    x, scale, *bias = (bits.widen(each) for each in node.inputs)
    axes = trailing_axes(node)
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    noise = bounds.unit_roundoff(node.dtype) * bounds.blocked_roundings(x.size // mean.size)
    least, most = (variance + node.attrs["epsilon"] + sign * noise * mean * mean for sign in (-1, 1))
    # Both ends, with the mean's own rounding. A variance that came out as zero or less gives NaN or any factor.
    ends = [
        sum(bias, (x - mean + shift * noise * np.abs(mean)) / np.sqrt(end) * scale)
        for end in (least, most)
        for shift in (-1, 1)
    ]
    low, high = (bits.round_to(pick(ends, axis=0), node.dtype) for pick in (np.min, np.max))
    fits = np.all((low <= got) & (got <= high), axes, keepdims=True)
    normalised = (bits.widen(got) - sum(bias)) / scale
    covariance = np.mean((x - mean) * normalised, axes, keepdims=True)
    fits |= (least <= 0) & ~(covariance < 0.9 * np.sqrt(variance) * normalised.std(axes, keepdims=True))
    dwarfed = (mean * mean > 16 * variance) & np.isfinite(bits.round_to(mean * mean, node.dtype.arithmetic))
    return {"cancellation in E[x²] − E[x]²": np.broadcast_to(fits & dwarfed, got.shape)}
