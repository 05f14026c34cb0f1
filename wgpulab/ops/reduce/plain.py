"""The `plain` variants that give a workgroup to each row."""

from ...core.shapes import ceil_div
from ...program import Capabilities, Plan, Tensor, read, write
from ..common import plain
from ..spec.node import Node
from ..spec.variants import WORKGROUP
from .problem import Reduction


def _by_rows(name: str, sweeps: int, problem: Reduction, capabilities: Capabilities) -> Plan:
    assert isinstance(problem.y, Tensor)
    plain.require(not problem.is_identity, "with no axes to reduce, this node only copies")
    plain.require(len(problem.stages) == 1, f"the axes {list(problem.axes)} are not neighbours")
    (stage,) = problem.stages
    plain.require_short_loops(sweeps * ceil_div(stage.length, WORKGROUP), capabilities)
    bindings = {"x": read(problem.x), "y": write(problem.y)}
    sizes = {"rows": stage.rows, "length": stage.length, "inner": stage.inner}
    return Plan([plain.dispatch(name, stage.rows, bindings, **sizes)], [problem.y])


@plain.variant("A workgroup for each row, which adds as a tree.")
def reduce_sum(node: Node, problem: Reduction, capabilities: Capabilities) -> Plan:
    return _by_rows("reduce_sum", 1, problem, capabilities)


@plain.variant("A workgroup for each row, which adds as a tree and divides.")
def reduce_mean(node: Node, problem: Reduction, capabilities: Capabilities) -> Plan:
    plain.require(problem.count or not problem.y.size, "the mean of an empty row is 0 / 0, which WGSL leaves open")
    return _by_rows("reduce_mean", 1, problem, capabilities)


@plain.variant("A workgroup for each row, which compares integer keys as a tree.")
def reduce_max(node: Node, problem: Reduction, capabilities: Capabilities) -> Plan:
    return _by_rows("reduce_max", 1, problem, capabilities)


@plain.variant("A workgroup for each row, which compares keys and their indices as a tree.")
def arg_max(node: Node, problem: Reduction, capabilities: Capabilities) -> Plan:
    plain.require(not node.flag("select_last_index"), "it does not handle select_last_index")
    return _by_rows("arg_max", 1, problem, capabilities)


@plain.variant("A workgroup for each row, which finds the first maximum as a tree and then writes the row.")
def hardmax(node: Node, problem: Reduction, capabilities: Capabilities) -> Plan:
    return _by_rows("hardmax", 2, problem, capabilities)


@plain.variant("A workgroup for each row: the maximum, the sum of exp(x - max), and then the quotients.")
def softmax(node: Node, problem: Reduction, capabilities: Capabilities) -> Plan:
    return _by_rows("softmax", 3, problem, capabilities)


BY_OP = {
    "ReduceSum": reduce_sum,
    "ReduceMean": reduce_mean,
    "ReduceMax": reduce_max,
    "ArgMax": arg_max,
    "Hardmax": hardmax,
    "Softmax": softmax,
}
