"""Nodes that we have no kernel or reference for, on other runtimes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from .. import engines
from ..core.errors import Error, UnsupportedError
from ..engines import Engine
from ..engines.runtimes import Request
from ..ops.spec import schemas
from ..ops.spec.onnx_model import value_info
from ..runtime.executor import Adapter
from .graph import Step

STAND_INS = ("ort-cpu", "onnx-reference")
_RANDOM = ("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")


def is_random(step: Step) -> bool:
    """No two runtimes draw the same numbers, so there is nothing to compare."""
    return step.op in _RANDOM


def outputs(engine: Engine, step: Step, values: Sequence[Any], adapter: Adapter) -> list[Any]:
    """One for each of `step.outputs`. `values` are those of `step.reads`."""
    feeds = {name: value for name, value in zip(step.reads, values, strict=True) if name}
    model = _model(step, feeds)
    request = Request(model, feeds, values[: len(step.inputs)], step.attrs, raw=True)
    results = engine.run(request, adapter)
    if len(results) != len(model.graph.output):
        raise UnsupportedError(f"{engine} gave {len(results)} outputs, not {len(model.graph.output)}.", "engine")
    given = iter(np.asarray(x) if isinstance(x, np.generic) else x for x in results)
    return [next(given) if name else None for name in step.outputs]


def stand_in(step: Step, values: Sequence[Any], adapter: Adapter) -> tuple[Engine, list[Any]]:
    """The first installed runtime that can run the node, and its outputs."""
    reasons = []
    for name in STAND_INS:
        engine = engines.find(name, "reference")
        assert engine
        try:
            return engine, outputs(engine, step, values, adapter)
        except Error as error:
            reasons.append(str(error).rstrip("."))
    raise UnsupportedError(f"No other runtime can run it either: {'; '.join(reasons)}.", "op")


def _model(step: Step, feeds: dict[str, Any]) -> onnx.ModelProto:
    takes = [_declared(name, value) for name, value in feeds.items()]
    gives = [onnx.helper.make_empty_tensor_value_info(name) for name in step.outputs if name]
    graph = onnx.helper.make_graph([step.source], step.source.op_type, takes, gives)
    if is_random(step) and "seed" not in step.attrs:  # or each run of the graph would take another course
        graph.node[0].attribute.append(onnx.helper.make_attribute("seed", float(step.index)))
    others = dict(step.opsets)
    own = onnx.helper.make_opsetid("", others.pop(schemas.ONNX, schemas.OLDEST_OPSET))
    model = onnx.helper.make_model_gen_version(graph, opset_imports=[own])
    model.opset_import.extend(onnx.helper.make_opsetid(*each) for each in others.items())
    return model


def _declared(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, np.ndarray):
        return value_info(name, value)
    element = onnx.helper.np_dtype_to_tensor_dtype(value[0].dtype) if value else onnx.TensorProto.FLOAT
    return onnx.helper.make_tensor_sequence_value_info(name, element, None)
