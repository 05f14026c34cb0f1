"""An op's job for a node. Most depend on shapes alone, and are kept for the next node like it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from ...core.errors import Error
from ...ops.spec.node import Node, Outline
from ...ops.spec.op import Op, lowered_from_shapes
from ...ops.spec.variants import TEXTBOOK
from ...program import Capabilities, ErrorFlag, Plan, Tensor
from ...program.job import Job
from ...program.tensor import NoValuesYet


@dataclass(frozen=True)
class Planned:
    variant: str
    plan: Plan
    job: Job
    faults: Sequence[ErrorFlag]

    @classmethod
    def of(cls, variant: str, plan: Plan) -> "Planned":
        return cls(variant, plan, plan.job(trusted=variant not in TEXTBOOK), plan.faults)


def plan_for(op: Op, node: Node, capabilities: Capabilities, variant: str | None) -> Planned:
    kept = _from_shapes(op, node.outline, capabilities, variant)
    if kept is None:
        return Planned.of(*op.plan(node, capabilities, variant))
    stand_ins, planned = kept

    def error(position: int, word: int) -> Error:
        # Planned again with the values, so that the message can quote the bad one.
        return op.plan(node, capabilities, variant)[1].faults[position].error(word)

    feeds = {a: b.read() if b.data is None else b.data for a, b in zip(stand_ins, node.tensors, strict=True)}
    faults = [ErrorFlag(partial(error, position), each.flag) for position, each in enumerate(planned.faults)]
    return Planned(planned.variant, planned.plan, replace(planned.job, feeds=feeds), faults)


@lru_cache(maxsize=1024)
def _from_shapes(
    op: Op, outline: Outline, capabilities: Capabilities, variant: str | None
) -> tuple[Sequence[Tensor], Planned] | None:
    if (lowered := lowered_from_shapes(op, outline)) is None:
        return None
    node, problem = lowered
    try:
        name, plan = op.plan_lowered(node, problem, capabilities, variant)
    except NoValuesYet:
        return None
    return None if plan.resume else (node.tensors, Planned.of(name, plan))


def forget() -> None:
    _from_shapes.cache_clear()
    lowered_from_shapes.cache_clear()
