"""The `plain` variants of LayerNormalization and RMSNormalization."""

import numpy as np

from ...core.shapes import ceil_div
from ...program import Capabilities, Plan, Tensor, read, write
from ..common import plain
from ..spec.node import Node
from ..spec.variants import WORKGROUP
from .problem import Normalisation


def _by_rows(
    name: str, given: dict[str, Tensor], node: Node, problem: Normalisation, capabilities: Capabilities
) -> Plan:
    x, y, length = problem.x, Tensor(problem.y.dtype, problem.y.shape), problem.count
    plain.require(not problem.statistics, "it does not give the Mean and InvStdDev outputs")
    plain.require(node.attrs["stash_type"] == 1, "it computes in float32, which is stash_type 1")
    row = x.shape[problem.axes[0] :]
    for role, tensor in problem.operands.items():
        fits = tensor.size == length and all(size == 1 for size in tensor.shape[: -len(row)])
        plain.require(fits, f"its {role} must have a row's shape, {row}, not {tensor.shape}")
    plain.require_short_loops(3 * ceil_div(length, WORKGROUP), capabilities)
    bindings = {"x": read(x), **{role: read(tensor) for role, tensor in given.items()}, "y": write(y)}
    rows = problem.rows if length else 0
    return Plan([plain.dispatch(name, rows, bindings, rows=rows, length=length, epsilon=problem.epsilon)], [y])


@plain.variant("A workgroup for each row: the mean, the variance around it, and then the outputs.")
def layer(node: Node, problem: Normalisation, capabilities: Capabilities) -> Plan:
    bias = problem.operands.get("bias") or Tensor.holding(np.zeros(problem.count, np.float32))
    return _by_rows("layer_normalization", {**problem.operands, "bias": bias}, node, problem, capabilities)


@plain.variant("A workgroup for each row: the mean square, and then the outputs.")
def root_mean_square(node: Node, problem: Normalisation, capabilities: Capabilities) -> Plan:
    return _by_rows("rms_normalization", dict(problem.operands), node, problem, capabilities)
