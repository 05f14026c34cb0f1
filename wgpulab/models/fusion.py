"""Faults of fusion: a runtime's optimised graph, held against the same runtime on the graph as it is written."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import onnx

from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import Error
from ..engines import Engine
from ..engines.runtimes import Request
from ..runtime.executor import Adapter
from . import drift
from .graph import Graph, Step
from .results import Fault, NodeResult

# Of a value's largest magnitude. Fused kernels round in other places, and a few approximate, as FastGelu does.
_ALLOWED, _ALLOWED_IN_16_BITS = 2e-3, 3e-2
# Error builds up along any graph, so a fault is where it leaps.
_LEAP = 10
_MOST_NAMED = 4


def faults(
    engine: Engine,
    model: onnx.ModelProto,
    graph: Graph,
    feeds: Mapping[str, Any],
    adapter: Adapter,
    results: Mapping[int, NodeResult],
) -> Iterator[Fault]:
    """Asking for a value keeps it from being fused away, so only those are compared that outlive the optimiser."""
    try:
        optimized = engine.optimized(model, adapter)
        makers = {name: node for node in optimized.graph.node for name in node.output}
        names = [name for step in graph.steps for name in step.outputs if name and name in makers]
        got, want = (_values(engine, each, names, feeds, adapter) for each in (optimized, model))
    except Error as failure:
        yield Fault("The optimised graph could not be checked:", None, str(failure))
        return
    inherited: dict[str, float] = {}
    for step in graph.steps:
        carried = max((inherited.get(name, 0) for name in step.reads), default=0)
        for name in filter(None, step.outputs):
            error = drift.largest_error([got.get(name)], [want.get(name)])
            inherited[name] = carried if error is None else max(error, carried)
            if error is not None and error > max(_allowed(want[name], step, want), _LEAP * carried):
                size = (
                    f"is off by {error:.2g} of its largest value"
                    if error < float("inf")
                    else "has other special values or another shape"
                )
                fused = _some([each.name for each in _fused_into(step, graph, want)])
                rest = f"Its value {name!r} {size}. There {makers[name].op_type} stands for {fused}."
                yield Fault("First to differ with optimisations on:", results.get(step.index), rest)
                return


def _values(
    engine: Engine, model: onnx.ModelProto, names: Sequence[str], feeds: Mapping[str, Any], adapter: Adapter
) -> dict[str, Any]:
    shown = onnx.ModelProto()
    shown.CopyFrom(model)
    own = {each.name for each in shown.graph.output}
    shown.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in names if name not in own)
    taken = {each.name: feeds[each.name] for each in shown.graph.input if each.name in feeds}
    outputs = engine.run(Request(shown, taken, (), {}, raw=True, whole=True), adapter)
    return dict(zip((each.name for each in shown.graph.output), outputs, strict=True))


def _allowed(value: Array, step: Step, known: Mapping[str, Any]) -> float:
    """A float32 that was just cast from float16 has only float16's digits."""
    around = [each for each in (value, *map(known.get, step.reads)) if each is not None and drift.is_tensor(each)]
    is_narrow = any(dtypes.of(each).is_float and each.itemsize < 4 for each in around)
    return _ALLOWED_IN_16_BITS if is_narrow else _ALLOWED


def _fused_into(last: Step, graph: Graph, survivors: Mapping[str, Any]) -> list[Step]:
    """List a fused node's steps: the last one, and those before it whose values are gone."""
    wanted, steps = set(last.reads), [last]
    for step in reversed(graph.steps[: graph.steps.index(last)]):
        if any(name and name in wanted and name not in survivors for name in step.outputs):
            wanted.update(step.reads)
            steps.append(step)
    return steps[::-1]


def _some(names: Sequence[str]) -> str:
    earlier = len(names) - _MOST_NAMED
    return (f"{earlier:,} earlier nodes and " if earlier > 0 else "") + ", ".join(names[-_MOST_NAMED:])
