"""The `plain` variant of ScatterND."""

from dataclasses import replace

import numpy as np

from ...core.shapes import ceil_div
from ...program import Capabilities, Plan, Tensor, atomic, read
from ..common import plain
from ..spec.node import Node
from ..spec.variants import WORKGROUP
from .problem import Scatter


@plain.variant("A copy, and then a thread for each updated element, which stores it or adds it atomically.")
def scatter_nd(node: Node, problem: Scatter, capabilities: Capabilities) -> Plan:
    plain.require(problem.reduction in ("none", "add"), f"its reductions are none and add, not {problem.reduction}")
    data, updates, depth = problem.data, problem.updates, problem.indices.shape[-1]
    if adds := problem.reduction == "add":
        plain.require_short_loops(problem.most_per_slot, capabilities)
    bindings = {
        "data": read(data),
        "indices": read(problem.indices),
        "updates": read(updates),
        "y": atomic(problem.y),
        "last_update": atomic(Tensor.holding(np.zeros(problem.slots, np.uint32))),
        "bad_index": atomic(problem.bad_index.flag),
    }
    params = {
        "sizes": plain.vec4(data.shape[:depth], 1, "indexed axes"),
        "depth": depth,
        "width": problem.width,
        "data_count": data.size,
        "update_count": problem.count,
        "adds": int(adds),
    }
    passes = [
        replace(plain.dispatch("scatter_nd", ceil_div(threads, WORKGROUP), bindings, **params), entry_point=entry_point)
        for entry_point, threads in (("prepare", max(data.size, problem.count)), ("scatter", updates.size))
    ]
    return Plan(passes, [problem.y], [problem.bad_index])
