"""For kernels whose operands may be floats of several types: the one type that they compute in."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...core.dtypes import FLOAT32, FLOAT64, Array, DType
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Tensor, Uniform, vector
from ..spec.node import Node
from .steps import Steps


def working_dtype(tensors: Iterable[Tensor | None]) -> DType:
    return FLOAT64 if any(each and each.dtype == FLOAT64 for each in tensors) else FLOAT32


def cast(steps: Steps, tensor: Tensor, dtype: DType) -> Tensor:
    return tensor if tensor.dtype == dtype else steps.run("Cast", tensor, to=dtype.name)


def carrier(dtype: DType, working: DType) -> DType:
    """The type in which a kernel reads or writes a tensor. The 16-bit floats decode to float32 with no cast."""
    return dtype if dtype.is_float and dtype.arithmetic == working else working


def readable(steps: Steps, tensor: Tensor, working: DType) -> Tensor:
    return cast(steps, tensor, carrier(tensor.dtype, working))


def real(value: float, working: DType) -> Uniform:
    """A number as its high and low words, which a shader hands to `real_from`. Uniforms cannot hold an f64."""
    with np.errstate(over="ignore"):
        words = np.array([value], working.numpy).view(np.uint32)
    return vector("u32", (int(words[-1]), int(words[0]) if working == FLOAT64 else 0))


def attribute(node: Node, name: str, default: float = 0.0) -> float:
    """A float attribute as ONNX holds it, which is in float32."""
    with np.errstate(over="ignore"):
        return float(np.float32(node.attrs.get(name, default)))


def allow_non_finite(expected: Expected, uncertain: Array) -> Expected:
    """Accept NaN and both infinities where an infinity multiplies a value whose own bound reaches zero."""

    def accepts(got: Array) -> Array:
        assert expected.accepts
        return np.asarray(expected.accepts(got) | (uncertain & ~np.isfinite(bits.widen(got))))

    return replace(expected, accepts=accepts) if uncertain.any() else expected
