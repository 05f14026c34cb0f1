"""MatMulInteger and QLinearMatMul."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.dtypes import INT32, Array
from ...core.shapes import Shape
from ...numerics.bounds import Expected
from ...program import Dispatch, Tensor
from ..spec.cost import multiply_adds
from ..spec.node import Node
from ..spec.sampling import Sampling
from . import quantization
from .broadcasting import spread
from .einsum import matmul_equation, sample_matmul
from .kernels import declare
from .ordering import Contraction
from .problem import Operand, Problem


@dataclass(frozen=True)
class _Arguments:
    """The inputs as matrices, even where they are vectors, and the small ones shaped to broadcast to them."""

    operands: list[Tensor]
    zeros: list[Tensor | None]
    scales: list[Tensor]
    y_zero: Tensor | None
    sums_shape: Shape
    y_shape: Shape


def _arguments(node: Node) -> _Arguments:
    given = {node.schema.operand(at).name.lower(): x for at, x in enumerate(node.operands) if x}
    a, b = given["a"].shape, given["b"].shape
    _, output, sizes = matmul_equation(a, b, node.op).resolve([a, b])
    a, b = a if len(a) > 1 else (1, *a), b if len(b) > 1 else (*b, 1)
    sums = (*np.broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1])
    targets = {"a": (*a[:-1], 1), "b": (*b[:-2], 1, b[-1]), "y": sums}

    def small(name: str) -> Tensor:
        x = given[name]
        # A vector for `a` has a value for each row.
        shape = () if x.size == 1 else (x.size, 1) if name[0] == "a" and len(x.shape) == 1 else x.shape
        spread(name, shape, targets[name[0]])
        return x.reshaped(shape)

    *zeros, y_zero = (small(name) if (name := f"{side}_zero_point") in given else None for side in "aby")
    scales = [small(name) for name in given if name.endswith("scale")]
    operands = [given["a"].reshaped(a), given["b"].reshaped(b)]
    return _Arguments(operands, zeros, scales, y_zero, sums, tuple(sizes[label] for label in output))


def _lower(node: Node) -> Problem:
    given = _arguments(node)
    centered, before = zip(*map(quantization.centered, given.operands, given.zeros), strict=True)
    a, b = (x.shape for x in centered)
    labels, output, sizes = matmul_equation(a, b).resolve([a, b])
    operands = [Operand.labelled(x, own, x.shape) for x, own in zip(centered, labels, strict=True)]
    y, after = Tensor(INT32, given.sums_shape), list[Dispatch]()
    steps = Contraction(operands, output, sizes, y).steps
    if given.y_zero:
        y, *after = quantization.requantized(y, given.scales, given.y_zero)
    return Problem(INT32, steps, [y.reshaped(given.y_shape)], before, after)


def _reference(node: Node) -> Sequence[Expected]:
    given = _arguments(node)
    a, b = (
        quantization.differences(x.read(), zero.read() if zero else None)
        for x, zero in zip(given.operands, given.zeros, strict=True)
    )
    sums = quantization.wrapped(a @ b)
    if not given.y_zero:
        return [Expected(sums.reshape(given.y_shape))]

    def like_y(x: Tensor) -> Array:
        return np.broadcast_to(x.read(), sums.shape).reshape(given.y_shape)

    return [
        quantization.expect_quantized(sums.reshape(given.y_shape), [*map(like_y, given.scales)], like_y(given.y_zero))
    ]


def _sample_integer(sampling: Sampling) -> Sequence[Array]:
    """One zero point for A, and one for each column of B."""
    a, b = sample_matmul(sampling)
    return [a, b, sampling.make(()), sampling.make(b.shape[1:][-1:])]


def _sample_linear(sampling: Sampling) -> Sequence[Array]:
    a, b, a_zero, b_zero = _sample_integer(sampling)
    a_scale, b_scale = (quantization.sample_scale(sampling, zero.shape) for zero in (a_zero, b_zero))
    centered = quantization.differences(a, a_zero), quantization.differences(b, b_zero)
    return [
        a,
        a_scale,
        a_zero,
        b,
        b_scale,
        b_zero,
        *quantization.sample_output(sampling, *centered, terms=max(a.shape[-1:], default=1)),
    ]


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    def labels(name: str, rank: int) -> Sequence[Hashable]:
        matrix = {"a": "ik", "b": "kj", "y": "ij"}[name[0]]
        if rank == 1:
            return "k" if len(name) == 1 else matrix.replace("k", "")[-1]
        return [*range(2 - rank, 0), *matrix][:rank]

    return [labels(formal.name.lower(), len(x.shape)) for formal, x in zip(node.formals, node.tensors, strict=True)]


OPS = [
    declare(
        name,
        _lower,
        reference=_reference,
        example_shape="8x4; 4x5",
        axis_labels=_axis_labels,
        **own,
        cost=multiply_adds(lambda node, y: y.size * node.tensors[0].shape[-1]),
        test_cases=["shape=2x9x7;7x10"],
    )
    for name, own in {
        "MatMulInteger": quantization.INTEGER | {"sample": _sample_integer},
        "QLinearMatMul": quantization.LINEAR | {"sample": _sample_linear},
    }.items()
]
