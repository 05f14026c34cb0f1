"""MatMul and Einsum."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Tensor
from ..common.copy import copy
from ..spec.cost import multiply_adds
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from . import plain
from .equation import ELLIPSIS, Equation
from .kernels import declare
from .ordering import Contraction
from .problem import Label, Operand, Problem
from .references import sum_of_products


def _resolve(node: Node) -> tuple[list[list[Label]], list[Label], dict[Label, int]]:
    given = [x.shape for x in node.tensors]
    return (
        matmul_equation(given[0], given[1]) if node.op == "MatMul" else Equation.parse(node.attrs["equation"])
    ).resolve(given)


def _contraction(node: Node) -> Contraction:
    labels, output, sizes = _resolve(node)
    operands = [Operand.labelled(x, own, x.shape) for x, own in zip(node.tensors, labels, strict=True)]
    return Contraction(operands, output, sizes, Tensor(node.dtype, tuple(sizes[label] for label in output)))


def _lower(node: Node) -> Problem:
    contraction = _contraction(node)
    y = contraction.y
    if view := contraction.view_to_copy:
        return Problem(y.dtype, lambda scratch: [], [y], before=[copy(node.tensors[0], y, view)])
    return Problem(y.dtype, contraction.steps, [y])


def matmul_equation(a: Shape, b: Shape, op: str = "MatMul") -> Equation:
    if not a or not b:
        raise InputError(f"{op} needs inputs of rank 1 or more, not shapes {a} and {b}.", "shape")
    if a[-1] != b[max(len(b) - 2, 0)]:
        raise InputError(f"{op} cannot multiply shapes {a} and {b}: the inner sizes differ.", "shape")
    if any(p != q and 1 not in (p, q) for p, q in zip(a[-3::-1], b[-3::-1], strict=False)):
        raise InputError(f"{op} cannot broadcast the batch axes of shapes {a} and {b}.", "shape")
    row, column = ("i" if len(a) > 1 else ""), ("j" if len(b) > 1 else "")
    return Equation((f"...{row}k", f"...k{column}"), f"...{row}{column}")


def _matmul(node: Node) -> Sequence[Expected]:
    return [sum_of_products(node.dtype, np.matmul, node.inputs, node.inputs[0].shape[-1])]


def _einsum(node: Node) -> Sequence[Expected]:
    text = node.attrs["equation"].replace(" ", "")
    labels, output, sizes = _resolve(node)
    summed = [label for label, size in sizes.items() if label not in output and size != 1]

    def contract(*operands: Array) -> Any:
        if 0 in sizes.values():
            return np.zeros([sizes[label] for label in output], operands[0].dtype)
        return np.einsum(text, *operands, optimize=("greedy", shapes.MAX_ELEMENTS))

    if len(node.inputs) == 1 and not summed:
        moved = np.array(contract(bits.bits_of(node.inputs[0])), order="C")
        return [Expected(bits.from_bits(moved, node.dtype), has_freedoms=False)]
    # Each pair of operands adds a chain, and none is longer than all the summed axes together.
    terms = math.prod(sizes[label] for label in summed)
    expected = sum_of_products(node.dtype, contract, node.inputs, terms, 2 * (len(node.inputs) - 1))
    spanned = [
        {label for label, size in zip(own, x.shape, strict=True) if size != 1}
        for own, x in zip(labels, node.inputs, strict=True)
    ]
    if node.dtype.is_float and any(label not in own for label in summed for own in spanned):
        return [_allow_factoring(expected, node, contract)]
    return [expected]


def _allow_factoring(expected: Expected, node: Node, contract: Callable[..., Array]) -> Expected:
    """inf * (2 - 1) is inf, but inf * 2 - inf * 1 is NaN. Einsum fixes no order, so either is right."""

    def accepts(got: Array) -> Array:
        with np.errstate(all="ignore"):
            fed_nan = np.isnan(contract(*(np.where(bits.is_nan(x), np.nan, 1.0) for x in node.inputs)))
            fed_infinity = np.isnan(contract(*(np.where(np.isinf(x), np.nan, 1.0) for x in node.inputs)))
            one_is_nan = bits.is_nan(got) | bits.is_nan(expected.value)
            ambiguous = fed_infinity & ~fed_nan & one_is_nan & ~np.isfinite(got)
        return np.asarray(ambiguous | (expected.accepts is not None and expected.accepts(got)))

    return replace(expected, accepts=accepts)


def sample_matmul(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, "A's, or A's and B's")
    a = sampling.shapes[0]
    b = sampling.shape(1, a[:-2] + a[-2:][::-1])
    return [sampling.make(a), sampling.make(b, range(len(b))[-2:][:1])]


def _sample_einsum(sampling: Sampling) -> Sequence[Array]:
    """Operands without a shape of their own take the known sizes, and 3, 4, 5 and so on for new labels."""
    equation = Equation.parse(sampling.attrs["equation"])
    sampling.allow_shapes(len(equation.terms), f"at most {len(equation.terms)}, one for each term of {equation}")
    given = list(sampling.shapes)
    sizes: dict[Label, int] = {}
    for position, shape in enumerate(given):
        sizes.update(zip(equation.input_labels(position, shape), shape, strict=True))
    batch = [sizes[label] for label in sorted(label for label in sizes if isinstance(label, int))]
    for term in equation.terms[len(given) :]:
        before, ellipsis, after = term.partition(ELLIPSIS)
        for letter in before + after:
            sizes.setdefault(letter, 3 + len(sizes) % 4)
        given.append((*map(sizes.__getitem__, before), *(batch if ellipsis else ()), *map(sizes.__getitem__, after)))
    labels, output, _ = equation.resolve(given)
    return [
        sampling.make(shape, [axis for axis, label in enumerate(own) if label not in output])
        for shape, own in zip(given, labels, strict=True)
    ]


def _example_equation(example: Example) -> Mapping[str, Any]:
    return {"equation": {0: ",->", 1: "i,i->"}.get(len(example.shapes[0]), "...ij,...jk->...ik")}


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    problem = _contraction(node)
    fixed = dict(zip(problem.output, index, strict=True))
    fed = {}
    for position, operand in enumerate(problem.operands):
        offsets = np.zeros(int(0 not in problem.sizes.values()), int)
        for label, stride in operand.strides.items():
            steps = np.array([fixed[label]]) if label in fixed else np.arange(problem.sizes[label])
            offsets = np.add.outer(offsets, steps * stride).reshape(-1)
        fed[position] = offsets
    return fed


def _declare(name: str, **declaration: Any) -> Op:
    return declare(
        name,
        _lower,
        axis_labels=lambda node: _resolve(node)[0],
        feeds=_feeds,
        **declaration,
    )


OPS = [
    _declare(
        "MatMul",
        plain=plain.mat_mul,
        reference=_matmul,
        sample=sample_matmul,
        example_shape="8x4; 4x5",
        cost=multiply_adds(lambda node, y: y.size * node.tensors[0].shape[-1]),
        test_cases=["shape=2x35x19;19x33", "shape=36x40;40x44"],
    ),
    _declare(
        "Einsum",
        plain=plain.einsum,
        reference=_einsum,
        sample=_sample_einsum,
        example_attrs=_example_equation,
        cost=multiply_adds(lambda node, y: math.prod(_resolve(node)[2].values()) if len(node.tensors) > 1 else 0),
        test_cases=[
            "shape=9x10;10x11;11x12 equation=ij,jk,kl->li",
            "shape=5x5x7 equation=iij->j",
            "shape=3x8;5x8 equation=ik,jk->ij",
        ],
    ),
]
