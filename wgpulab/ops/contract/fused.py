"""ONNX Runtime's FusedMatMul: a MatMul that transposes its operands and scales its result."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ...core.dtypes import FLOAT64, Array
from ...core.errors import InputError
from ...numerics.bounds import Expected
from ...program import Tensor
from ..spec.cost import multiply_adds
from ..spec.microsoft import FLOATS, setting, signature
from ..spec.node import Node
from ..spec.sampling import Sampling
from .einsum import matmul_equation
from .kernels import declare
from .problem import Finish, Label, Operand, Problem, Step
from .references import sum_of_products

_Item = TypeVar("_Item")


def _order(attrs: Mapping[str, Any], side: str, rank: int) -> list[int]:
    """An operand's axes as the product sees them."""
    axes = list(range(rank))
    if attrs[f"transBatch{side}"]:
        if rank < 3:
            raise InputError(f"transBatch{side} needs an operand of rank 3 or more, not {rank}.", f"transBatch{side}")
        axes = [*axes[1:-1], 0, axes[-1]]
    return [*axes[:-2], *axes[-2:][::-1]] if attrs[f"trans{side}"] else axes


def _as_stored(seen: Sequence[_Item], order: Sequence[int]) -> list[_Item]:
    return [seen[order.index(axis)] for axis in range(len(order))]


def _resolve(node: Node) -> tuple[list[list[Label]], list[Label], dict[Label, int]]:
    orders = [_order(node.attrs, side, len(x.shape)) for side, x in zip("AB", node.tensors, strict=True)]
    a, b = (tuple(x.shape[axis] for axis in order) for x, order in zip(node.tensors, orders, strict=True))
    labels, output, sizes = matmul_equation(a, b, node.op).resolve([a, b])
    return list(map(_as_stored, labels, orders)), output, sizes


def _lower(node: Node) -> Problem:
    labels, output, sizes = _resolve(node)
    a, b = (Operand.labelled(x, own, x.shape) for x, own in zip(node.tensors, labels, strict=True))
    y = Tensor(node.dtype, tuple(sizes[label] for label in output))
    return Problem.of(
        y.dtype, Step.of(a, b, Operand.over(y, output, sizes), sizes, Finish(None, node.attrs["alpha"])), [y]
    )


def _reference(node: Node) -> Sequence[Expected]:
    a, b = (
        np.moveaxis(x, 0, -2) if node.attrs[f"transBatch{side}"] else x
        for side, x in zip("AB", node.inputs, strict=True)
    )
    a, b = (x.swapaxes(-1, -2) if node.attrs[f"trans{side}"] and x.ndim > 1 else x for side, x in (("A", a), ("B", b)))

    def formula(a: Array, b: Array, alpha: Array) -> Any:
        return alpha * (a @ b)

    return [sum_of_products(node.dtype, formula, [a, b, np.array(node.attrs["alpha"], "f4")], a.shape[-1], 1)]


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, "A's and B's")
    a = sampling.shapes[0]
    seen = [a[axis] for axis in _order(sampling.attrs, "A", len(a))]
    usual = [*seen[:-2], *seen[-1:], 5]
    b = sampling.shape(1, tuple(_as_stored(usual, _order(sampling.attrs, "B", len(usual)))))
    return [sampling.make(a), sampling.make(b)]


OP = declare(
    **signature(
        "FusedMatMul",
        "A B",
        "Y",
        setting("alpha", "FLOAT", 1, "The factor of the product."),
        *(setting(f"trans{side}", "INT", 0, f"Swap {side}'s last two axes.") for side in "AB"),
        *(setting(f"transBatch{side}", "INT", 0, f"First move {side}'s first axis before its last.") for side in "AB"),
        types={"T": (*FLOATS, FLOAT64)},
    ),
    lower=_lower,
    reference=_reference,
    sample=_sample,
    example_shape="8x4",
    axis_labels=lambda node: _resolve(node)[0],
    cost=multiply_adds(lambda node, y: y.size * _resolve(node)[2].get("k", 1)),
    test_cases=["shape=2x9x7 transA=1 transB=1 alpha=0.75", "shape=3x8;5x8 transB=1"],
)
