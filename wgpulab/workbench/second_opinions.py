"""Where other references answer differently from the one that a verdict is against."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .. import operators
from ..dtypes import Array
from ..errors import Error
from ..gpu.adapters import Adapter
from ..numerics.bounds import Expected
from ..operators.declarations import Rival
from ..operators.node import Node
from ..operators.onnx_model import to_model
from . import engines
from .case import Case
from .engines import runtimes
from .expectation import expected_of

# ONNX's evaluator loops in Python for some ops, so it is asked about small nodes only.
_MOST_ELEMENTS_FOR_EVALUATOR = 2**14
_MOST_ELEMENTS_IF_IT_LOOPS = 2**10
_LOOPING_OPS = re.compile("Conv|Pool|Unpool|Col2Im|Resize|Upsample|GridSample|RoiAlign")
_EVALUATOR = "ONNX's reference evaluator"
_ONNX_RUNTIME = "ONNX Runtime's CPU provider"


@dataclass(frozen=True)
class Disagreement:
    rival: Rival
    sentence: str


def disagreements(case: Case, output_size: int, adapter: Adapter) -> list[Disagreement]:
    """Each other reference whose answer to this input is outside the bound."""
    rivals = list(_rivals(case, output_size, adapter))
    expected = expected_of(case, adapter) if rivals else []
    found, total = [], sum(each.value.size for each in expected)
    for rival in rivals:
        if count := differences(rival.outputs, expected):
            because = f", because it {rival.rule}" if rival.rule else ""
            sentence = (
                f"References disagree on this input. {rival.source} differs from {case.reference or 'the CPU result'} "
                f"in {count:,} of {total:,} elements{because}."
            )
            found.append(Disagreement(rival, sentence))
    return found


def _rivals(case: Case, output_size: int, adapter: Adapter) -> Iterator[Rival]:
    node, op = case.node, operators.OPS[case.op]
    with np.errstate(all="ignore"):
        known = op.rival(node)
    if case.reference:
        yield Rival("wgpulab's reference", "", [each.value for each in op.expect(node)])
    if known:
        yield known
    covered = known.source if known else ""
    limit = _MOST_ELEMENTS_IF_IT_LOOPS if _LOOPING_OPS.search(op.name) else _MOST_ELEMENTS_FOR_EVALUATOR
    is_small = max(output_size, sum(x.size for x in node.tensors)) <= limit
    if is_small and _EVALUATOR not in covered and (outputs := _evaluate(node)):
        yield Rival(_EVALUATOR, "", outputs)
    # It takes a worker process, which only those who compare runtimes have started anyway.
    if (case.engine or case.reference) and _ONNX_RUNTIME not in covered and (cpu := engines.find("ort-cpu", "engine")):
        with suppress(Error):
            yield Rival(_ONNX_RUNTIME, "", cpu.outputs(node, adapter))


def differences(outputs: Sequence[Array], expected: Sequence[Expected]) -> int:
    count = 0
    for output, ours in zip(outputs, expected, strict=False):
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
