"""The `plain` variants of MatMul, Einsum and MatMulNBits."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...core.dtypes import UINT8
from ...core.shapes import ceil_div
from ...program import Capabilities, Plan, Tensor, read, write
from ..common import plain
from ..spec.node import Node
from .equation import Equation
from .kernels.low_bit import LowBitProduct
from .problem import Axis, Operand, Problem, Step, coalesce, count

_LOW_BIT_WORKGROUP = 64


def _output(problem: Problem) -> Tensor:
    assert not callable(problem.outputs)
    return problem.outputs[0]


def _require_short_sums(terms: int, capabilities: Capabilities) -> None:
    plain.require_short_loops(ceil_div(terms, plain.TILE) * (plain.TILE + 2), capabilities)


@plain.variant("16 x 16 tiles staged in workgroup memory, with one output for each thread.")
def mat_mul(node: Node, problem: Problem, capabilities: Capabilities) -> Plan:
    (a, b), y = node.tensors, _output(problem)
    m, k, n = math.prod(a.shape[-2:-1]), a.shape[-1], b.shape[-1] if len(b.shape) > 1 else 1
    batch, of_a, of_b = y.size // max(m * n, 1), math.prod(a.shape[:-2]), math.prod(b.shape[:-2])
    plain.require(
        not y.size or {of_a, of_b} <= {1, batch},
        f"an operand must have the whole batch or one matrix, and these have shapes {a.shape} and {b.shape}",
    )
    if of_b == 1:  # so a's matrices stack into a tall one, which fills more of each tile
        batch, m = 1, m * batch
    _require_short_sums(k, capabilities)
    bindings = {"a": read(a), "b": read(b), "y": write(y)}
    steps = {"a_step": m * k * (of_a > 1), "b_step": k * n * (of_b > 1)}
    return Plan([plain.tiled_dispatch("mat_mul", (batch, m, n), bindings, m=m, n=n, k=k, **steps)], [y])


def _group(axes: Iterable[Axis], name: str) -> dict[str, Any]:
    """The file's struct `Axes`."""
    merged, what = coalesce(axes), f"axes for its {name}"
    strides = {buffer: plain.vec4([getattr(axis, buffer) for axis in merged], 0, what) for buffer in "aby"}
    return {"sizes": plain.vec4([axis.size for axis in merged], 1, what), **strides, "count": count(merged)}


@plain.variant("A tiled matrix product that finds its elements through strides.")
def einsum(node: Node, problem: Problem, capabilities: Capabilities) -> Plan:
    plain.require(len(node.tensors) <= 2, f"it takes one or two operands, not {len(node.tensors)}")
    plain.require(not problem.before, "this equation only moves elements, and it would multiply them by 1")
    labels, output, sizes = Equation.parse(node.attrs["equation"]).resolve([x.shape for x in node.tensors])
    operands = [Operand.labelled(x, own, x.shape) for x, own in zip(node.tensors, labels, strict=True)]
    (a, b), y = [*operands, Operand.one(node.dtype)][:2], _output(problem)
    step = Step.of(a, b, Operand.labelled(y, output, y.shape), sizes)
    _require_short_sums(step.terms, capabilities)
    groups = {
        "batch": _group((axis for axis in step.kept if axis.a and axis.b), "batch"),
        "rows": _group((axis for axis in step.kept if not axis.b), "rows"),
        "columns": _group((axis for axis in step.kept if axis.b and not axis.a), "columns"),
        "terms": _group(step.summed, "sums"),
    }
    shape = groups["batch"]["count"], groups["rows"]["count"], groups["columns"]["count"]
    bindings = {"a": read(a.buffer), "b": read(b.buffer), "y": write(y)}
    return Plan([plain.tiled_dispatch("einsum", shape, bindings, **groups)], [y])


@plain.variant("A workgroup for each output, which unpacks 4-bit weights as it adds.")
def mat_mul_n_bits(node: Node, problem: LowBitProduct, capabilities: Capabilities) -> Plan:
    plain.require(problem.bits == 4, f"it unpacks weights of 4 bits, not {problem.bits}")
    plain.require(not problem.zeros or problem.zeros.dtype == UINT8, "it takes packed zero points, not floats")
    y, n, k = problem.output(), problem.columns, problem.terms
    plain.require_short_loops(10 * ceil_div(k, 8 * _LOW_BIT_WORKGROUP), capabilities)
    zero_point_bytes = n * ceil_div(k, 2 * problem.block_size)
    bindings = {
        "a": read(problem.a),
        "codes": read(problem.b),
        "scales": read(problem.scales),
        "zero_points": read(problem.zeros or Tensor.holding(np.full(zero_point_bytes, 0x88, np.uint8))),
        "bias": read(problem.bias or Tensor.holding(np.zeros(n, np.float32))),
        "y": write(y),
    }
    sizes = {"rows": problem.rows, "n": n, "k": k, "block_size": problem.block_size}
    return Plan([plain.dispatch("mat_mul_n_bits", y.size, bindings, **sizes)], [y])
