"""The `plain` variant of Add."""

from ...core.shapes import ceil_div
from ...program import Capabilities, Plan, read, write
from ..common import plain
from ..spec.node import Node
from ..spec.variants import WORKGROUP
from .problem import Map


@plain.variant("A thread for each element, which finds its inputs through strides.")
def add(node: Node, problem: Map, capabilities: Capabilities) -> Plan:
    (a, b), y = problem.inputs, problem.output
    whole, (of_a, of_b) = problem.views()
    axes = "axes that broadcast differently"
    dispatch = plain.dispatch(
        "add",
        ceil_div(y.size, WORKGROUP),
        {"a": read(a), "b": read(b), "y": write(y)},
        sizes=plain.vec4(whole.shape, 1, axes),
        a_strides=plain.vec4(of_a.strides, 0, axes),
        b_strides=plain.vec4(of_b.strides, 0, axes),
        count=y.size,
    )
    return Plan([dispatch], [y])
