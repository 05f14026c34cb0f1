"""ONNX Runtime's forms of Gelu, most of which add a bias first, and its BiasAdd."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...core.dtypes import FLOAT16, FLOAT32, FLOAT64, Array
from ...core.errors import InputError
from ...numerics import balls
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Tensor
from ..common.composing import add_in_order, renamed, require_shape
from ..common.formulas import stored, sum_in_order, through
from ..common.precision import cast
from ..common.steps import COMPOSITE, Recipe, Steps
from ..spec import slabs
from ..spec.microsoft import FLOATS, setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from . import activations, precise

_GELU_ULPS = 8


def _lower(node: Node) -> Recipe:
    x, *others = node.tensors
    if not x.shape or (node.op == "BiasSplitGelu" and x.shape[-1] % 2):
        wanted = "an even last size" if x.shape else "rank 1 or more"
        raise InputError(f"{node.op} needs an input of {wanted}, not shape {x.shape}.", "shape")
    require_shape(node, 1, x.shape[-1:])
    require_shape(node, 2, x.shape)

    def recipe(steps: Steps) -> Sequence[Tensor]:
        if node.op == "BiasAdd":
            return add_in_order(steps, node.tensors, x.dtype)
        total = add_in_order(steps, node.tensors, FLOAT32)[0] if others else x
        if node.op == "BiasSplitGelu":
            values, gates = steps.run_all("Split", total, axis=-1, split=[x.shape[-1] // 2] * 2, outputs=2)
            return [cast(steps, steps.run("Mul", values, steps.run("Gelu", gates)), x.dtype)]
        return [cast(steps, steps.run("Gelu", total, approximate="tanh" if node.op == "FastGelu" else "none"), x.dtype)]

    return recipe


def _reference(node: Node) -> Sequence[Expected]:
    gate = precise.tanh_gelu_gate if node.op == "FastGelu" else precise.normal_cdf

    def gelu(x: Any) -> Any:
        return stored(through(x, lambda x: x * gate(x.reshape(-1)).reshape(x.shape), _GELU_ULPS), FLOAT32)

    def formula(arithmetic: Arithmetic) -> list[Any]:
        total = sum_in_order(arithmetic, node.inputs)
        if node.op == "BiasSplitGelu":
            half = total.shape[-1] // 2
            return [total[..., :half] * gelu(total[..., half:])]
        return [total if node.op == "BiasAdd" else gelu(total)]

    return balls.expect(formula, FLOAT32, [node.dtype])


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    shape = sampling.shapes[0]
    x, bias = sampling.make(shape), sampling.ordinary(shape[-1:])
    return [x, bias, sampling.ordinary(shape)] if sampling.schema.op == "BiasAdd" else [x, bias]


_biased = partial(
    Op,
    kernels=COMPOSITE,
    lower=_lower,
    reference=_reference,
    sample=_sample,
    bound="short formula",
    nan_rule="A NaN gives a NaN, and so does -inf at a Gelu.",
    example_shape="1x8x6",
    split_axes=lambda node: slabs.across(node, [len(node.tensors[0].shape) - 1]),
)
_ALL_FLOATS, _NO_BFLOAT16 = {"T": (*FLOATS, FLOAT64)}, {"T": (FLOAT32, FLOAT16)}
_ALPHA = setting("alpha", "FLOAT", 1.702, "The factor in x * sigmoid(alpha * x).")

OPS = [
    renamed(activations.OPS, "Gelu", signature("Gelu", "X", "Y", types=_ALL_FLOATS)),
    renamed(activations.OPS, "Swish", signature("QuickGelu", "X", "Y", _ALPHA, types=_ALL_FLOATS)),
    _biased(**signature("FastGelu", "X bias?", "Y")),
    _biased(**signature("BiasGelu", "A B", "C")),
    _biased(
        **signature("BiasSplitGelu", "X bias", "Y", types=_NO_BFLOAT16),
        axis_labels=lambda node: [[*range(node.inputs[0].ndim - 1), None], [None]],
    ),
    _biased(**signature("BiasAdd", "X bias skip", "Y", types=_NO_BFLOAT16)),
]
