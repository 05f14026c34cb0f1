"""Where other well-known references answer differently from ours."""

import warnings
from collections.abc import Sequence

import numpy as np

from .. import operators
from ..dtypes import Array
from ..numerics.bounds import Expected
from ..operators.declarations import Rival
from ..operators.node import Node
from ..operators.onnx_model import to_model

# ONNX's evaluator loops in Python for some ops, so it is asked about small inputs only.
_MOST_ELEMENTS_FOR_EVALUATOR = 2**14
_EVALUATOR = "ONNX's reference evaluator"


def disagreements(node: Node) -> list[str]:
    """A sentence for each other reference whose answer to this input is outside our bound."""
    op = operators.OPS[node.op]
    with np.errstate(all="ignore"):
        rivals = [rival] if (rival := op.rival(node)) else []
    if all(rival.source != _EVALUATOR for rival in rivals) and (outputs := _evaluate(node)):
        rivals.append(Rival(_EVALUATOR, "", outputs))
    if not rivals:
        return []
    expected = op.expect(node)
    return [describe(rival, count, expected) for rival in rivals if (count := differences(rival.outputs, expected))]


def differences(outputs: Sequence[Array], expected: Sequence[Expected]) -> int:
    count = 0
    for output, ours in zip(outputs, expected, strict=True):
        comparable = output.shape == ours.value.shape and output.dtype == ours.value.dtype
        count += int(np.count_nonzero(~ours.agrees_with(output))) if comparable else ours.value.size
    return count


def describe(rival: Rival, count: int, expected: Sequence[Expected]) -> str:
    total = sum(each.value.size for each in expected)
    because = f", because it {rival.rule}" if rival.rule else ""
    return (
        f"References disagree on this input. {rival.source} differs from the CPU result "
        f"in {count:,} of {total:,} elements{because}."
    )


def _evaluate(node: Node) -> list[Array] | None:
    if sum(x.size for x in node.inputs) > _MOST_ELEMENTS_FOR_EVALUATOR:
        return None
    from onnx.reference import ReferenceEvaluator  # slow to import, and not needed to get a verdict

    try:
        model, feeds = to_model(node)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return [np.asarray(output) for output in ReferenceEvaluator(model).run(None, feeds)]
    except Exception:  # it refuses some valid inputs, with errors of every kind: then it has no opinion
        return None
