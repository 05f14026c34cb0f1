"""Det's checks, and its reference."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...numerics.tracing import Formula
from ...program import Tensor
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from .kernels import KERNELS, Matrices


def _stacked(shape: Shape) -> Shape:
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise InputError(f"X must end in two axes of one size, not be of shape {shape}.", "shape")
    return (math.prod(shape[:-2]), *shape[-2:])


def _lower(node: Node) -> Matrices:
    x = node.tensors[0]
    return Matrices(x.reshaped(_stacked(x.shape)), Tensor(x.dtype, x.shape[:-2]))


def _eliminate(a: Array) -> tuple[Array, Array]:
    """Make each matrix upper triangular, in place. Returns the determinants as mantissas and exponents."""
    each, mantissas, exponents = np.arange(len(a)), np.ones(len(a), a.dtype), np.zeros(len(a), np.int64)
    for k in range(a.shape[1]):
        best = k + np.argmax(np.abs(a[:, k:, k]), 1)
        a[each, k], a[each, best] = a[each, best], a[each, k]
        pivots = a[:, k, k, None]
        mantissas, shifts = np.frexp(mantissas * np.where(best == k, 1, -1) * pivots[:, 0])
        exponents += shifts
        factors = np.where(pivots == 0, 0, a[:, k + 1 :, k] / pivots)
        a[:, k + 1 :, k + 1 :] -= factors[:, :, None] * a[:, None, k, k + 1 :]
        a[:, k + 1 :, k] = 0
    return mantissas, exponents


def _balanced(a: Array, axis: int) -> tuple[Array, Array]:
    """The matrices with each row or column scaled to about 1 by a power of two, and the sums of those powers."""
    _, exponents = np.frexp(np.abs(a).max(axis, keepdims=True, initial=0, where=np.isfinite(a)))
    return np.ldexp(a, -exponents), exponents.sum((1, 2), dtype=np.int64)


def _log_slack(a: Array, upper: Array, roundoff: float) -> Array:
    """log2 of how far a determinant moves at most, if its matrix moves as far as elimination's roundings take it.

    For a change of norm e, that is the product of (s + e) less the product of s, over the singular values s.
    """
    singular = np.linalg.svd(np.where(np.isfinite(a), a, 0).astype(np.float64), compute_uv=False)
    growth = np.abs(upper).max((1, 2), initial=0, where=np.isfinite(upper)).astype(np.float64)
    change = 2 * (a.shape[1] + 1) * roundoff * np.maximum(singular.max(1, initial=0), growth)[:, None]
    log_ratio = np.log1p(change / singular).sum(1)
    return np.asarray(np.log2(singular + change).sum(1) + np.log2(-np.expm1(-log_ratio)))


def _determinants(x: Array) -> tuple[Array, Array, Array, Array]:
    """Give the answer, and for its bound the balanced matrices, their triangles and the powers of two taken out."""
    by_rows, row_powers = _balanced(x.reshape(_stacked(x.shape)), 2)
    balanced, column_powers = _balanced(by_rows, 1)
    upper, powers = balanced.copy(), row_powers + column_powers
    mantissas, exponents = _eliminate(upper)
    precise = np.ldexp(mantissas, np.clip(exponents + powers, -5000, 5000).astype(np.int32))
    return precise.reshape(x.shape[:-2]), balanced, upper, powers


def _reference(node: Node) -> Sequence[Expected]:
    x, roundoff = node.inputs[0], bounds.unit_roundoff(node.dtype)
    precise, balanced, upper, powers = _determinants(bits.widen(x))

    def slack() -> Array:
        logarithm = np.nan_to_num(_log_slack(balanced, upper, roundoff), nan=-np.inf) + powers
        return np.asarray(np.exp2(np.minimum(logarithm, 6000).astype(np.longdouble)).reshape(precise.shape))

    finite = bounds.within(precise.astype(np.longdouble), node.dtype, slack)
    finite = replace(finite, formula=Formula(lambda arithmetic: _determinants(arithmetic.load(x))[0]))
    # Whether an infinity ends as one or as a NaN depends on the order of the elimination.
    either = np.isinf(bits.widen(x)).any((-2, -1)) & ~bits.is_nan(x).any((-2, -1))
    return [replace(finite, accepts=lambda got: finite.agrees_with(got) | (either & ~np.isfinite(bits.widen(got))))]


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    (shape,) = sampling.shapes
    return [sampling.make(shape, range(len(shape))[-2:])]


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    x = node.inputs[0]
    return {0: np.arange(x.size).reshape(x.shape)[index].reshape(-1)}


OPS = [
    Op(
        "Det",
        KERNELS,
        _lower,
        _reference,
        _sample,
        bound="elimination",
        nan_rule="A matrix with a NaN gives NaN. One with an infinity gives an infinity or NaN.",
        example_shape="12x3x3",
        split_axes=lambda node: slabs.across(node, range(len(node.tensors[0].shape))[-2:], drops=True),
        axis_labels=lambda node: [[*range(node.inputs[0].ndim - 2), "side", "side"]],
        feeds=_feeds,
        test_cases=["shape=12x4x4"],
    )
]
