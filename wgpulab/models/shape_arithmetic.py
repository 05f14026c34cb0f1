"""The steps that only compute with shapes. They are part of planning, so the host takes them and waits for no GPU."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from ..check.library.subject import DEFAULT
from ..core.dtypes import Array
from ..program.tensor import Resident
from .graph import Graph, Step
from .variants import Variants

_MEASURING = ("Shape", "Size")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Equal", "Where", "ReduceProd", "Cast")
_MOVING = ("Gather", "Slice", "Concat", "Squeeze", "Unsqueeze", "Reshape")
_WHOLE_NUMBERS = (onnx.TensorProto.INT64, onnx.TensorProto.INT32)


def steps_of(graph: Graph, variants: Variants) -> frozenset[Step]:
    """Find them. One that gives a graph's output, or whose kernel the caller chose, is left to the GPU."""
    found, known = [], {""}

    def is_known(name: str) -> bool:
        return name in known or (graph.is_small_constant(name) and graph.value(name, {}).dtype.kind == "i")

    for step in graph.steps:
        if step.op not in (*_MEASURING, *_ARITHMETIC, *_MOVING) or variants.of(step) is not DEFAULT:
            continue
        stays_whole = step.attrs.get("to", _WHOLE_NUMBERS[0]) in _WHOLE_NUMBERS
        is_arithmetic = step.op in _MEASURING or (stays_whole and all(map(is_known, step.inputs)))
        if is_arithmetic and step.outputs[0] not in graph.output_names:
            found.append(step)
            known.update(step.outputs)
    return frozenset(found)


def outputs(graph: Graph, step: Step, values: Mapping[str, Any]) -> list[Array]:
    arguments = graph.arguments(step, values)
    if step.op in _MEASURING:
        sizes = arguments[0].shape[step.attrs.get("start") : step.attrs.get("end")]
        return [np.array(sizes if step.op == "Shape" else math.prod(sizes), np.int64)]
    op, known = step.declaration, [x.read() if isinstance(x, Resident) else x for x in arguments]
    return [each.value for each in op.expect(op.bind(known, step.attrs, step.opset))]
