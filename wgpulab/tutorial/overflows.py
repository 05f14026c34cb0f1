"""Finding the step that overflows, where that is why an answer is wrong."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..check.results.report import Report
from ..core.errors import Error
from ..debug.tracing.trace import trace
from ..simulator.arithmetic import INFINITY, NAN
from ..simulator.machine import Machine, Operation, Watcher
from ..simulator.simulation import Options, Simulation
from ..simulator.values import Data
from ..wgsl import syntax

_JUST_BELOW_ZERO = 2**32 - 2**16


def of_a_float(report: Report) -> str:
    """Find the source of an infinity or a NaN that stands where a number should."""
    if not any((np.isfinite(each.want) & ~np.isfinite(each.got)).any() for each in report.comparisons):
        return ""
    found = {each.kind: each.message for each in trace(report).specials}
    # The logarithm of 0 and a division by 0 give an infinity too.
    if INFINITY in found and not re.search(r"(of|and) -?0, in ", found[INFINITY]):
        return f"A step overflows. {found[INFINITY]}"
    return found.get(INFINITY) or found.get(NAN, "")


def of_a_difference(report: Report) -> str:
    """Find a difference of two `u32` that went below 0 and then became a float. Elsewhere, wrapping is often meant."""
    found = []

    def compute(machine: Machine, operation: Operation, operands: Sequence[Data]) -> Data:
        if operation.is_conversion and operands[0].dtype == np.uint32 and (node := _difference_in(operation.node)):
            wrapped = (operands[0] >= _JUST_BELOW_ZERO).any(1) & machine.active.mask
            found.extend([f"`{machine.text(node)}`, at line {machine.line(node)}"] if wrapped.any() else [])
        return operation.compute(*operands)

    assert report.launch
    with suppress(Error):
        Simulation(report.launch.of_job().job, Options(), Watcher(), compute).run()
    return f"{found[0]}, overflows: a `u32` cannot go below 0, and wraps round to about 4 billion." if found else ""


def _difference_in(conversion: syntax.Node) -> syntax.Binary | None:
    node = conversion.arguments[0] if isinstance(conversion, syntax.Call) else None
    if isinstance(node, syntax.Name) and node.declaration and node.declaration.kind == "let":
        node = node.declaration.initializer
    return node if isinstance(node, syntax.Binary) and node.operator == "-" else None
