"""What flushing would do, for readers whose driver keeps subnormals."""

from typing import Any

from ..check.arguments import make_case
from ..check.checking import compared
from ..check.results.report import Report
from ..numerics import bits, verdicts

_LABEL = (
    "Simulated on the CPU; no GPU ran. 'Got' is the reference with every subnormal input and output flushed to zero."
)


def simulate_flushing(op: str, /, *inputs: Any, **keywords: Any) -> Report:
    """Show what an op gives if subnormals are flushed to zero. No GPU runs, and the Report says so.

    Parameters:
        op: The op's name.
        *inputs: Its input arrays. Leave them out to have them generated.
        **keywords: What `wl.check` takes, such as `shape`, `pattern` and the op's attributes.

    Returns:
        A Report that compares the CPU's result under flushing with the true one.

    Examples:
        >>> simulate_flushing("Hardmax", np.float32([0, 1e-40])).gpu.tolist()
        [1.0, 0.0]
    """
    case = make_case(op, inputs, keywords)
    flushed_node = case.node.with_inputs([bits.flush(x) for x in case.inputs])
    pairs = zip(case.declaration.expect(flushed_node), case.declaration.expect(case.node), strict=True)
    comparisons = [
        verdicts.compare(bits.flush(flushed.value), true, on_flushed_inputs=lambda same=flushed: same)  # type: ignore[misc]
        for flushed, true in pairs
    ]
    return compared(comparisons, remarks=[_LABEL])
