"""NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics import balls
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Binding, Records, Tensor, View, atomic, read, u32, vector, write
from ...program.tensor import Buffer
from ..common import indices, reducers
from ..common.formulas import log_softmax
from ..common.precision import working_dtype
from ..common.steps import Recipe, Steps, recipe_kernels
from ..reduce.kernels import fold
from ..reduce.problem import Reduction
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import per_thread

_REDUCTIONS = ("mean", "sum", "none")
_FROM_SCORES = "SoftmaxCrossEntropyLoss"


def _target_shape(op: str, shape: Shape) -> Shape:
    if len(shape) < 2:
        raise InputError(f"{op} needs an input of rank 2 or more, N x C x ..., not shape {shape}.", "shape")
    return (shape[0], *shape[2:])


def _check_shapes(node: Node) -> None:
    x = node.tensors[0]
    wanted = [_target_shape(node.op, x.shape), x.shape[1:2]]
    for formal, tensor, shape in zip(node.formals[1:], node.tensors[1:], wanted, strict=False):
        if tensor.shape != shape:
            raise InputError(
                f"{formal.name} must have shape {shape} to go with an input of shape {x.shape}, not {tensor.shape}.",
                "shape",
            )


def _classes(node: Node) -> str:
    return f"{node.tensors[0].shape[1]} classes"


def _flat(tensor: Tensor) -> Binding:
    return read(tensor, view=View.contiguous((tensor.size,)))


def _lower(node: Node) -> Recipe:
    _check_shapes(node)
    x, targets, *weights = node.tensors
    reduction, normalises = node.choice("reduction", _REDUCTIONS), node.op == _FROM_SCORES
    ignored = node.attrs["ignore_index"]
    uniforms = {
        "classes": u32(x.shape[1]),
        "inner": u32(math.prod(x.shape[2:])),
        "ignores": u32(ignored is not None),
        "ignored": vector("u32", divmod((ignored or 0) % 2**64, 2**32)[::-1]),
    }

    def recipe(steps: Steps) -> Sequence[Tensor]:
        y = Tensor(x.dtype, targets.shape if reduction == "none" else ())
        fault = indices.bad_index(node.formals[1].name, targets, lambda where: _classes(node))
        steps.faults.append(fault)
        bindings = {"x": _flat(x), "indices": _flat(targets), "bad_index": atomic(fault.flag)}
        bindings |= {"weights": read(weights[0])} if weights else {}
        plugins: tuple[str, ...] = ()
        if normalises and not steps.naive:
            exp_sum = reducers.exp_sum(x.dtype)
            totals = Records(exp_sum.accumulator, targets.size)
            steps.add(*fold(Reduction(node.op, x, totals, (1,), exp_sum), steps.capabilities))
            bindings["totals"] = read(totals)
            plugins = (exp_sum.template,)

        summing = reducers.losses(x.dtype, reduction == "mean")
        picked: Buffer = y if steps.naive or reduction == "none" else Records(summing.accumulator, targets.size)
        bindings["y"] = write(picked, view=View.contiguous((picked.size,)))
        options: dict[str, Hashable] = {"op": node.op, "reduction": reduction, "normalises": normalises}
        options |= {"weighted": bool(weights), "index_bits": targets.dtype.bits}
        template = "loss/naive.wgsl" if steps.naive else "loss/pick.wgsl"
        steps.add(per_thread(template, picked.size, bindings, uniforms, x.dtype, plugins, **options))
        if isinstance(picked, Records):
            terms = Tensor(x.dtype, (picked.size,))
            steps.add(*fold(Reduction(node.op, terms, y, (0,), summing, lifted=picked), steps.capabilities))
        return [y, steps.run("LogSoftmax", x, axis=1)] if node.output_count > 1 else [y]

    return recipe


def _reference(node: Node) -> Sequence[Expected]:
    x, targets, ignored = node.inputs[0], node.inputs[1].astype(np.int64), node.attrs["ignore_index"]
    counts = np.full(targets.shape, True) if ignored is None else targets != ignored
    if (bad := np.flatnonzero(counts & ((targets < 0) | (targets >= x.shape[1])))).size:
        raise indices.out_of_range(node.formals[1].name, node.tensors[1], int(bad[0]), lambda where: _classes(node))
    labels = np.where(counts, targets, 0)

    def formula(arithmetic: Arithmetic) -> list[Any]:
        logs = log_softmax(arithmetic.load(x), 1) if node.op == _FROM_SCORES and x.size else arithmetic.load(x)
        weights = losses = arithmetic.hold(np.asarray(counts, np.float64))
        if counts.any():
            weights = np.where(counts, arithmetic.load(node.inputs[2])[labels], 0) if node.inputs[2:] else weights
            losses = np.where(counts, -np.take_along_axis(logs, labels[:, None], 1)[:, 0] * weights, 0)
        if node.attrs["reduction"] != "none":
            losses = losses.sum(None) / weights.sum(None) if node.attrs["reduction"] == "mean" else losses.sum(None)
        return [losses, logs]

    return balls.expect(formula, working_dtype(node.tensors), [node.dtype] * node.output_count)


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(3, "the input's, the targets' and the weights'")
    shape, rng = sampling.shapes[0], sampling.rng
    targets = rng.integers(max(math.prod(shape[1:2]), 1), size=sampling.shape(1, _target_shape("A loss", shape)))
    if (ignored := sampling.attrs["ignore_index"]) is not None:
        targets.flat[1::3] = ignored
    return [sampling.make(shape, [1]), targets, np.abs(sampling.ordinary(sampling.shape(2, shape[1:2])))]


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    rest = range(2, node.inputs[0].ndim)
    labels: list[list[Hashable]] = [[0, None, *rest], [0, *rest], [None]]
    return labels[: len(node.inputs)]


_KERNELS = recipe_kernels(
    "loss",
    "wide",
    "One thread picks each target's loss, and a tree sums them with an unbounded exponent.",
    "One thread adds up every loss, in plain floats.",
)

OPS = [
    Op(
        name,
        _KERNELS,
        _lower,
        _reference,
        _sample,
        bound="loss",
        nan_rule=f"{rule} An ignored target counts for nothing, and the mean of none is NaN.",
        choices={"reduction": lambda version: _REDUCTIONS},
        axis_labels=_axis_labels,
        test_cases=test_cases,
    )
    for name, rule, test_cases in (
        (
            "NegativeLogLikelihoodLoss",
            "Only the target's class can bring in a NaN.",
            ["shape=6x5 reduction=none", "shape=6x3x20 ignore_index=-1"],
        ),
        (
            _FROM_SCORES,
            "A row with a NaN, with +inf or with only -inf has a NaN loss.",
            ["shape=6x5 reduction=none outputs=2", "shape=6x3x20 ignore_index=1"],
        ),
    )
]
