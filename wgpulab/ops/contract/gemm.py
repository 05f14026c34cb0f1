"""Gemm: a matrix product that is scaled and given its bias as it is stored."""

import math
from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError, UnsupportedError
from ...core.shapes import Shape
from ...numerics.bounds import Expected
from ...program import Dispatch, Tensor, read, u32, vector, write
from ..spec import slabs
from ..spec.cost import multiply_adds
from ..spec.node import Node
from ..spec.sampling import Sampling
from ..spec.variants import per_thread
from .broadcasting import offsets_at, spread
from .kernels import declare
from .problem import Finish, Operand, Problem, Step
from .references import sum_of_products

_ANY_RANK_SINCE = 29
_FACTOR_BITS = 62  # two products of such a factor and a 64-bit integer add up inside 128 bits


def _labels(rank: int, attrs: Mapping[str, object]) -> tuple[list[Hashable], list[Hashable], list[Hashable]]:
    """A's, B's and Y's."""
    rows: list[Hashable] = [*range(rank - 1)]
    a = [*rows[:-1], "k", *rows[-1:]] if attrs["transA"] else [*rows, "k"]
    return a, ["n", "k"] if attrs["transB"] else ["k", "n"], [*rows, "n"]


def _sizes(a: Shape, b: Shape, attrs: Mapping[str, object], version: int) -> dict[Hashable, int]:
    if len(a) != 2 and (version < _ANY_RANK_SINCE or not a):
        wanted = "rank 2" if version < _ANY_RANK_SINCE else "rank 1 or more"
        raise InputError(f"Gemm of opset {version} needs an A of {wanted}, not shape {a}.", "shape")
    if len(b) != 2:
        raise InputError(f"Gemm needs a B of rank 2, not shape {b}.", "shape")
    a_labels, b_labels, _ = _labels(len(a), attrs)
    of_a, of_b = dict(zip(a_labels, a, strict=True)), dict(zip(b_labels, b, strict=True))
    if of_a["k"] != of_b["k"]:
        raise InputError(
            f"Gemm cannot multiply shapes {a} and {b} with transA={attrs['transA']} and transB={attrs['transB']}: "
            f"the inner sizes are {of_a['k']} and {of_b['k']}.",
            "shape",
        )
    return of_a | of_b


def _lower(node: Node) -> Problem:
    (a, b), c, dtype = node.tensors[:2], node.optional_tensor(2), node.dtype
    sizes = _sizes(a.shape, b.shape, node.attrs, node.version)
    a_labels, b_labels, y_labels = _labels(len(a.shape), node.attrs)
    y = Tensor(dtype, tuple(sizes[label] for label in y_labels))
    bias = c and Operand(c, dict(zip(y_labels, spread("C", c.shape, y.shape).strides, strict=True)))
    alpha, beta = node.attrs["alpha"], node.attrs["beta"]
    finish = Finish(bias, alpha, beta) if bias and beta != 0 else Finish(None, alpha)

    def product(out: Tensor, finish: Finish) -> Step:
        left, right = Operand.over(a, a_labels, sizes), Operand.over(b, b_labels, sizes)
        return Step.of(left, right, Operand.over(out, y_labels, sizes), sizes, finish)

    if dtype.is_float or not finish.scales:
        return Problem.of(dtype, product(y, finish), [y])
    sums = Tensor(dtype, y.shape)
    scaling = _scale_integers(sums, c if finish.bias else None, finish, y)
    return Problem.of(dtype, product(sums, Finish()), [y], after=[scaling])


def _scale_integers(sums: Tensor, c: Tensor | None, finish: Finish, y: Tensor) -> Dispatch:
    factors = {"alpha": finish.alpha, "beta": finish.beta if c else 0}
    for name, factor in factors.items():
        if not math.isfinite(factor):
            raise InputError(f"{name} must be finite for Gemm on integers, not {factor}.", name)
    denominator = max(Fraction(factor).denominator for factor in factors.values())
    uniforms = {"shift": u32(denominator.bit_length() - 1)}
    for name, factor in factors.items():
        size = abs(int(Fraction(factor) * denominator))
        if size.bit_length() > _FACTOR_BITS:
            raise UnsupportedError(
                f"On integers, alpha and beta must be {_FACTOR_BITS}-bit numbers over a common power of two. "
                f"{name}={factor} is too large for that.",
                name,
            )
        uniforms[name] = vector("u32", (size & 0xFFFFFFFF, size >> 32, int(factor < 0)))
    bindings = {"sums": read(sums), "y": write(y)} | ({"c": read(c, view=spread("C", c.shape, y.shape))} if c else {})
    return per_thread("contract/scale_integers.wgsl", y.size, bindings, uniforms, y.dtype, adds_bias=c is not None)


def _reference(node: Node) -> Sequence[Expected]:
    (a, b), c = node.inputs[:2], node.optional_input(2)
    a = a.swapaxes(-1, -2) if node.attrs["transA"] and a.ndim > 1 else a
    b = b.T if node.attrs["transB"] else b
    shape = (*a.shape[:-1], b.shape[1])

    def compute(tile: slabs.Tile) -> Sequence[Expected]:
        return _expect(node, a[tile[:-1]], b, None if c is None else slabs.broadcast_to(tile, c))

    # Only a tall A gains: a large B takes its memory in every tile.
    elements = max(a.size, math.prod(shape))
    return slabs.tiled(compute, shape, elements, range(a.ndim - 1) if elements > 4 * b.size else (), shared=b.size)


def _expect(node: Node, a: Array, b: Array, c: Array | None) -> Sequence[Expected]:
    dtype = node.dtype
    alpha, beta = node.attrs["alpha"], node.attrs["beta"]
    if c is None or beta == 0:
        c, beta = np.zeros((), dtype.numpy), 0.0

    def formula(a: Array, b: Array, c: Array, alpha: Array, beta: Array) -> Array:
        result: Array = alpha * (a @ b) + beta * c
        return result

    if dtype.is_float:
        return [sum_of_products(dtype, formula, [a, b, c, np.array(alpha, "f4"), np.array(beta, "f4")], len(b), 2)]
    if alpha.is_integer() and beta.is_integer():
        factors = [np.array(int(factor) & dtype.mask, np.uint64) for factor in (alpha, beta)]
        return [sum_of_products(dtype, formula, [a, b, c, *factors], len(b))]
    sums = sum_of_products(dtype, np.matmul, [a, b], len(b)).value
    exact_alpha, exact_beta = Fraction(alpha), Fraction(beta)
    scaled = np.frompyfunc(lambda total, bias: int(exact_alpha * total + exact_beta * bias) & dtype.mask, 2, 1)
    return [Expected(scaled(sums.astype(object), c.astype(object)).astype(dtype.unsigned).view(dtype.numpy))]


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(3, "A's, B's and C's")
    a = sampling.shapes[0]
    a_labels, b_labels, _ = _labels(len(a), sampling.attrs)
    inner = dict(zip(a_labels, a, strict=False)).get("k", 1)
    b = sampling.shape(1, tuple(inner if label == "k" else 5 for label in b_labels))
    c = sampling.shape(2, (_sizes(a, b, sampling.attrs, sampling.version)["n"],))
    return [sampling.make(a, [a_labels.index("k")]), sampling.make(b, [b_labels.index("k")]), sampling.make(c)]


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    a, b, y = _labels(len(node.tensors[0].shape), node.attrs)
    return [a, b, *(y[len(y) - len(c.shape) :] for c in node.tensors[2:])]


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    fixed = dict(zip(_labels(len(node.tensors[0].shape), node.attrs)[2], index, strict=True))
    return {
        position: offsets_at(x.shape, [fixed.get(label) for label in labels])
        for position, (x, labels) in enumerate(zip(node.tensors, _axis_labels(node), strict=True))
    }


OP = declare(
    "Gemm",
    _lower,
    reference=_reference,
    sample=_sample,
    example_shape="8x4",
    axis_labels=_axis_labels,
    feeds=_feeds,
    cost=multiply_adds(lambda node, y: y.size * node.tensors[0].shape[0 if node.flag("transA") else 1]),
    test_cases=["shape=7x6;5x6;7x1 transB=1 alpha=0.75 beta=-3", "shape=12x9;12x8 transA=1", "shape=3x8;8x12"],
)
