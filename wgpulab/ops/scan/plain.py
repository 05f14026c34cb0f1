"""The `plain` variant of CumSum."""

from ...core.shapes import ceil_div
from ...program import Capabilities, Plan, read, write
from ..common import plain
from ..spec.node import Node
from ..spec.variants import WORKGROUP
from .kernels import Scan

_ITERATIONS_PER_TILE = 10  # the scan's 8 steps, the test that ends them, and the tile's own iteration


@plain.variant("A workgroup for each row, which scans one tile after another and carries the total.")
def cum_sum(node: Node, scan: Scan, capabilities: Capabilities) -> Plan:
    _, length, inner = scan.x.shape
    rows = scan.rows if length else 0
    plain.require_short_loops(_ITERATIONS_PER_TILE * ceil_div(length, WORKGROUP), capabilities)
    bindings = {"x": read(scan.x), "y": write(scan.y)}
    flags = {"exclusive": int(scan.exclusive), "reverse": int(scan.reverse)}
    return Plan([plain.dispatch("cum_sum", rows, bindings, rows=rows, length=length, inner=inner, **flags)], [scan.y])
