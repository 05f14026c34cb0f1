"""The least that an op must do, whichever kernel runs it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ...operators.contract.equation import Equation
from ...operators.node import Node
from ...program import Tensor

# These read no more of their first input than they write.
_PICKING = ("Gather", "GatherElements", "GatherND", "Slice")


@dataclass(frozen=True)
class Work:
    bytes: int  # each input read once, and each output written once
    flop: int  # two for each multiply-add of the direct algorithm; for other ops, one for each element


def work_of(node: Node, outputs: Sequence[Tensor]) -> Work:
    read, written = [each.nbytes for each in node.tensors], sum(each.nbytes for each in outputs)
    if node.op in _PICKING:
        read[0] = min(read[0], written)
    products = _products(node, outputs[0]) if node.version else 0
    return Work(sum(read) + written, 2 * products or max(each.size for each in (*node.tensors, *outputs)))


def _products(node: Node, y: Tensor) -> int:
    x, *others = node.tensors
    match node.op:
        case "MatMul" | "MatMulInteger" | "QLinearMatMul":
            return y.size * x.shape[-1]
        case "Gemm":
            return y.size * x.shape[0 if node.flag("transA") else 1]
        case "Conv" | "ConvInteger" | "DeformConv" | "QLinearConv":
            return y.size * math.prod(others[2 if node.op == "QLinearConv" else 0].shape[1:])
        case "ConvTranspose":
            return x.size * math.prod(others[0].shape[1:])
        case "Attention":
            past = node.optional_tensor(4)
            return (x.size + y.size) * (others[0].shape[-2] + (past.shape[-2] if past else 0))
        case "Einsum":
            _, _, sizes = Equation.parse(node.attrs["equation"]).resolve([each.shape for each in node.tensors])
            return math.prod(sizes.values()) * bool(others)
    return 0
