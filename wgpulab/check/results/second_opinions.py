"""Where other references answer differently from the one that a verdict is against."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ... import engines
from ...core.dtypes import Array
from ...core.errors import Error
from ...engines import runtimes
from ...numerics.bounds import Expected
from ...ops.spec.node import Node
from ...ops.spec.onnx_model import to_model
from ...ops.spec.op import Alternative
from ...runtime.executor import Adapter
from ..case import Case
from ..roles import CPU

# ONNX's evaluator loops in Python for some ops, so it is asked about small nodes only.
_MOST_ELEMENTS_FOR_EVALUATOR = 2**14
_MOST_ELEMENTS_IF_IT_LOOPS = 2**10
_EVALUATOR = "ONNX's reference evaluator"
_ONNX_RUNTIME = "ONNX Runtime's CPU provider"


@dataclass(frozen=True)
class Disagreement:
    alternative: Alternative
    sentence: str


def disagreements(case: Case, output_size: int, adapter: Adapter) -> list[Disagreement]:
    """Each other reference whose answer to this input is outside the bound."""
    alternatives = list(_alternatives(case, output_size, adapter))
    expected = case.expected(adapter) if alternatives else []
    found, total = [], sum(each.value.size for each in expected)
    for alternative in alternatives:
        if count := differences(alternative.outputs, expected):
            because = f", because it {alternative.rule}" if alternative.rule else ""
            sentence = (
                f"References disagree on this input. {alternative.source} differs from {case.reference.name} "
                f"in {count:,} of {total:,} elements{because}."
            )
            found.append(Disagreement(alternative, sentence))
    return found


def _alternatives(case: Case, output_size: int, adapter: Adapter) -> Iterator[Alternative]:
    node, op = case.node, case.declaration
    with np.errstate(all="ignore"):
        known = op.alternative(node)
    if case.reference is not CPU:
        yield Alternative("wgpulab's reference", "", [each.value for each in op.expect(node)])
    if known:
        yield known
    covered = known.source if known else ""
    limit = _MOST_ELEMENTS_IF_IT_LOOPS if op.is_slow_in_evaluator else _MOST_ELEMENTS_FOR_EVALUATOR
    is_small = max(output_size, sum(x.size for x in node.tensors)) <= limit
    if is_small and _EVALUATOR not in covered and (outputs := _evaluate(node)):
        yield Alternative(_EVALUATOR, "", outputs)
    # It takes a worker process, which only those who compare runtimes have started anyway.
    compares_runtimes = case.subject.keyword == "engine" or case.reference is not CPU
    if compares_runtimes and _ONNX_RUNTIME not in covered and (cpu := engines.find("ort-cpu", "engine")):
        with suppress(Error):
            yield Alternative(_ONNX_RUNTIME, "", cpu.outputs(node, adapter))


def differences(outputs: Sequence[Array], expected: Sequence[Expected]) -> int:
    count = 0
    for output, ours in zip(outputs, expected, strict=False):
        if output.dtype.kind in "iu" and ours.value.dtype.kind in "iu":
            narrowed = output.astype(ours.value.dtype)
            output = narrowed if np.array_equal(narrowed, output) else output
        comparable = output.shape == ours.value.shape and output.dtype == ours.value.dtype
        count += int(np.count_nonzero(~ours.agrees_with(output))) if comparable else ours.value.size
    return count


def _evaluate(node: Node) -> list[Array] | None:
    try:
        model, feeds = to_model(node)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return [np.asarray(each) for each in runtimes.on_evaluator(runtimes.Request(model, feeds, (), {}))]
    except Exception:  # it refuses some valid inputs, with errors of every kind: then it has no opinion
        return None
