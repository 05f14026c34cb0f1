"""The least that an op must do, whichever kernel runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...program import Tensor
from .node import Node


@dataclass(frozen=True)
class Cost:
    bytes: int  # each input read once, and each output written once
    flop: int  # two for each multiply-add of the direct algorithm; for other ops, one for each element


def elementwise_cost(node: Node, outputs: Sequence[Tensor]) -> Cost:
    tensors = (*node.tensors, *outputs)
    return Cost(sum(each.nbytes for each in tensors), max(each.size for each in tensors))


def picking_cost(node: Node, outputs: Sequence[Tensor]) -> Cost:
    """Count the cost of an op that reads no more of its first input than it writes."""
    unread = max(node.tensors[0].nbytes - sum(each.nbytes for each in outputs), 0)
    return Cost(elementwise_cost(node, outputs).bytes - unread, max(each.size for each in outputs))


def multiply_adds(count: Callable[[Node, Tensor], int]) -> Callable[[Node, Sequence[Tensor]], Cost]:
    """`count` gets the node and its first output."""

    def cost(node: Node, outputs: Sequence[Tensor]) -> Cost:
        whole = elementwise_cost(node, outputs)
        return replace(whole, flop=2 * count(node, outputs[0]) or whole.flop)

    return cost
