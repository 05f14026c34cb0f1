"""What flushing would do, for readers whose driver keeps subnormals."""

from typing import Any

from ..check.arguments import make_case
from ..check.results.report import Report
from ..numerics import bits, verdicts

_LABEL = (
    "Simulated on the CPU; no GPU ran. 'Got' is the reference with every subnormal input and output flushed to zero."
)


def simulate_flushing(op: str, /, *inputs: Any, **keywords: Any) -> Report:
    """The op's reference under flushing, against the true one. It takes the arguments of `wl.check`."""
    case = make_case(op, inputs, keywords)
    flushed_node = case.node.with_inputs([bits.flush(x) for x in case.inputs])
    pairs = zip(case.declaration.expect(flushed_node), case.declaration.expect(case.node), strict=True)
    comparisons = [
        verdicts.compare(bits.flush(flushed.value), true, on_flushed_inputs=lambda same=flushed: same)  # type: ignore[misc]
        for flushed, true in pairs
    ]
    return Report(comparisons, remarks=[_LABEL])
