"""If, Loop and Scan. The host steers them: it decides which body runs next, and on what."""

import itertools
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx

from ..core import shapes
from ..core.dtypes import Array
from ..core.errors import InputError
from ..ops.spec.onnx_model import value_info
from ..ops.spec.schemas import ONNX
from .graph import LONGEST_SHAPE, Graph, Step

# Gives each body to run with its values, is sent that body's outputs, and returns the node's.
Iterations: TypeAlias = Generator[tuple[Graph, dict[str, Any]], Sequence[Any], list[Any]]
_Call: TypeAlias = Callable[[Graph, Sequence[Any]], tuple[Graph, dict[str, Any]]]
_UNBATCHED_SCAN_SINCE = 9


def iterations(step: Step, values: Sequence[Any]) -> Iterations:
    """`values` are those of `step.reads`, on the host or on a device."""
    outer = dict(zip(step.reads, values, strict=True))

    def call(body: Graph, arguments: Sequence[Any]) -> tuple[Graph, dict[str, Any]]:
        if len(arguments) != len(body.input_names):
            raise InputError(f"Its body takes {len(body.input_names)} inputs, but gets {len(arguments)}.", "model")
        captured = {name: outer[name] for name in body.captured}
        return body, captured | dict(zip(body.input_names, arguments, strict=True))

    steer = {"If": _if, "Loop": _loop, "Scan": _scan}[step.op]
    if step.op == "Scan" and (step.opset or _UNBATCHED_SCAN_SINCE) < _UNBATCHED_SCAN_SINCE:
        steer = _batched_scan
    return steer(step, values[: len(step.inputs)], call)


def run(step: Step, values: Sequence[Any], run_body: Callable[[Graph, dict[str, Any]], Sequence[Any]]) -> list[Any]:
    steering = iterations(step, values)
    try:
        iteration = next(steering)
        while True:
            iteration = steering.send(run_body(*iteration))
    except StopIteration as end:
        return list(end.value)


def _single(value: Any, name: str) -> Any:
    if value is None or (array := np.asarray(value)).size != 1:
        raise InputError(f"Its {name} must hold one element.", "inputs")
    return array.item()


def _if(step: Step, inputs: Sequence[Any], call: _Call) -> Iterations:
    condition = _single(inputs[0] if inputs else None, "condition")
    return list((yield call(step.bodies["then_branch" if condition else "else_branch"], [])))


def _loop(step: Step, inputs: Sequence[Any], call: _Call) -> Iterations:
    given: list[Any] = [*inputs, *[None] * (2 - len(inputs))]
    limit, condition, *state = given
    body, count = step.bodies["body"], len(state)
    if len(body.outputs) <= count:
        raise InputError(f"Its body must give a condition and {count} values to carry.", "model")
    condition, scanned = np.array(True) if condition is None else condition, list[Sequence[Any]]()
    for iteration in itertools.count() if limit is None else range(_single(limit, "trip count")):
        if not _single(condition, "condition"):
            break
        condition, *results = yield call(body, [np.array(iteration, np.int64), condition, *state])
        state = results[:count]
        scanned.append(results[count:])
    declared = body.outputs[1 + count :]
    if declared and not scanned:
        declared = _inferred(step, *call(body, [np.array(0, np.int64), condition, *state]))[1 + count :]
    return [*state, *(_stacked([iteration[at] for iteration in scanned], each) for at, each in enumerate(declared))]


def _listed(step: Step, name: str, count: int) -> Sequence[int]:
    values: Sequence[int] = step.attrs.get(name, [0] * count)
    if len(values) != count:
        raise InputError(f"{name} must have {count} entries, not {len(values)}.", name)
    return values


def _scan(step: Step, inputs: Sequence[Any], call: _Call, directions: str = "scan_input_directions") -> Iterations:
    body, scans = step.bodies["body"], step.attrs.get("num_scan_inputs", 0)
    count = len(inputs) - scans
    if not 0 <= count < len(inputs) or len(body.outputs) < count:
        raise InputError(f"num_scan_inputs is {scans}, which fits neither its inputs nor its body.", "model")
    state, sequences, scanned = list(inputs[:count]), [], []
    for x, axis, backwards in zip(
        inputs[count:], _listed(step, "scan_input_axes", scans), _listed(step, directions, scans), strict=True
    ):
        rows = np.moveaxis(np.asarray(x), shapes.normalize_axis(axis, len(x.shape), "scan_input_axes"), 0)
        sequences.append(rows[::-1] if backwards else rows)
    if len(lengths := {len(each) for each in sequences}) > 1:
        raise InputError(f"The inputs that it scans must have one length, not {sorted(lengths)}.", "shape")
    for iteration in range(len(sequences[0])):
        results = yield call(body, [*state, *(np.array(each[iteration], order="C") for each in sequences)])
        state = list(results[:count])
        scanned.append(results[count:])
    declared = body.outputs[count:]
    if declared and not scanned:
        declared = _inferred(step, *call(body, [*state, *(np.zeros(x.shape[1:], x.dtype) for x in sequences)]))[count:]
    layouts = (_listed(step, name, len(declared)) for name in ("scan_output_axes", "scan_output_directions"))
    for at, (each, axis, backwards) in enumerate(zip(declared, *layouts, strict=True)):
        rows = _stacked([iteration[at] for iteration in (scanned[::-1] if backwards else scanned)], each)
        state.append(np.moveaxis(rows, 0, shapes.normalize_axis(axis, rows.ndim, "scan_output_axes")).copy())
    return state


def _batched_scan(step: Step, inputs: Sequence[Any], call: _Call) -> Iterations:
    """Opset 8's has a batch axis, and a length for each entry, past which its outputs are zero."""
    if len(inputs) < 2 or np.ndim(inputs[-1]) < 2:
        raise InputError("It needs an input with a batch axis and a sequence axis.", "inputs")
    arrays, entries = [np.asarray(x) for x in inputs[1:]], []
    count, (batch, longest) = len(arrays) - step.attrs.get("num_scan_inputs", 0), arrays[-1].shape[:2]
    for entry, length in enumerate([longest] * batch if inputs[0] is None else np.asarray(inputs[0])):
        own = [np.array(x[entry] if at < count else x[entry, :length]) for at, x in enumerate(arrays)]
        results = [np.asarray(x) for x in (yield from _scan(step, own, call, "directions"))]
        padded = [np.pad(x, [(0, longest - length)] + [(0, 0)] * (x.ndim - 1)) for x in results[count:]]
        entries.append([*results[:count], *padded])
    return [_stacked([entry[at] for entry in entries], each) for at, each in enumerate(step.bodies["body"].outputs)]


def _inferred(step: Step, body: Graph, values: Mapping[str, Any]) -> list[onnx.ValueInfoProto]:
    """Give the outputs of a body that never runs, with the shapes that they would have on these values."""
    tensors = {name: x for name, x in values.items() if hasattr(x, "shape")}
    graph = onnx.GraphProto()
    graph.CopyFrom(body.source)
    del graph.input[:]
    graph.input.extend(value_info(name, x) for name, x in tensors.items())
    small = {name: x for name, x in tensors.items() if name in body.captured and math.prod(x.shape) <= LONGEST_SHAPE}
    graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in small.items())
    model = onnx.helper.make_model(graph, opset_imports=[])
    model.opset_import.extend(onnx.helper.make_opsetid(x.removeprefix(ONNX), n) for x, n in step.opsets.items())
    outputs = list(onnx.shape_inference.infer_shapes(model, data_prop=True).graph.output)
    # ONNX cannot follow another domain's ops. There an axis has the length that its name has among the inputs.
    lengths = {
        dim.dim_param: length
        for name in body.inputs.keys() & tensors.keys()
        for dim, length in zip(body.inputs[name].type.tensor_type.shape.dim, tensors[name].shape, strict=False)
    }
    for dim in (dim for each in outputs for dim in each.type.tensor_type.shape.dim if dim.dim_param):
        dim.dim_value = lengths.get(dim.dim_param, 0)
    return outputs


def _stacked(values: Sequence[Any], declared: onnx.ValueInfoProto) -> Array:
    """Stack the iterations' values. If there are none, the body's declaration gives the shape."""
    if len(found := {tuple(each.shape) for each in values}) > 1:
        raise InputError(f"{declared.name!r} changes its shape from iteration to iteration: {sorted(found)}.", "shape")
    if values:
        return np.stack([np.asarray(each) for each in values])
    tensor = declared.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type or onnx.TensorProto.FLOAT)
    return np.zeros((0, *(dim.dim_value for dim in tensor.shape.dim)), dtype)
