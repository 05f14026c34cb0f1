"""The normalisations as most kernels write them, to measure a result's error by and to explain it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.dtypes import Array, DType
from ...numerics import bits, bounds
from ...numerics.stepwise import Arithmetic
from ..spec.node import Node
from .problem import Normalisation
from .references import trailing_axes


def normalised(problem: Normalisation, node: Node, arithmetic: Arithmetic) -> Array:
    """In two passes: the mean, and then the deviations from it."""
    tensors = {"x": problem.x, **problem.operands}
    given = {
        name: arithmetic.load(x.reshape(tensors[name].shape)) for name, x in zip(tensors, node.inputs, strict=True)
    }
    x, count, formula = given["x"], problem.count, problem.formula
    if not problem.measures:
        y = (x - given["old_mean"]) / np.sqrt(given["old_variance"] + problem.epsilon)
    else:
        x = x - x.sum(problem.axes, keepdims=True) / count if formula.measure == "deviations" else x
        total = (np.abs(x) if formula.measure == "magnitudes" else x * x).sum(problem.axes, keepdims=True)
        if formula.divisor in ("l1", "l2"):
            y = x / (total if formula.divisor == "l1" else np.sqrt(total))
        elif formula.divisor == "root":
            y = x / np.sqrt(total / count + problem.epsilon)
        else:
            y = x / (np.sqrt(total / count) + problem.epsilon)
    return np.reshape(y * given.get("scale", 1) + given.get("bias", 0), problem.y.shape)


def one_pass_layer(node: Node, dtype: DType) -> Array:
    """With the variance as E[x²] - E[x]², each sum added term by term."""
    x, scale, *bias = (each.astype(dtype.numpy) for each in node.inputs)
    if not x.size:
        return x
    rows = x.reshape(*x.shape[: trailing_axes(node)[0]], -1)
    number: Any = dtype.numpy.type
    mean, mean_square = (np.cumsum(terms, -1)[..., -1:] / number(rows.shape[-1]) for terms in (rows, rows * rows))
    variance = mean_square - mean * mean
    # Dividing by a variance that overflowed gives zeros, which would hide that it did.
    deviation = np.sqrt(np.where(np.isfinite(variance), variance, number(np.nan)) + number(node.attrs["epsilon"]))
    return np.asarray(sum(bias, ((rows - mean) / deviation).reshape(x.shape) * scale))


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
