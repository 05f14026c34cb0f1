"""ONNX's protobuf messages as arrays, and as a flat graph in an opset that we have."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import onnx.version_converter

from ..core import dtypes, shapes
from ..core.dtypes import Array
from ..core.errors import InputError, UnsupportedError, brief
from ..ops import OPS
from ..ops.spec import schemas
from . import functions

CONSTANT = "Constant"
CONTROL_FLOW = {"If": {"then_branch", "else_branch"}, "Loop": {"body"}, "Scan": {"body"}}  # with their graphs
_CONSTANT_DTYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_string": object,
    "value_strings": object,
}
_MOST_NODES_NAMED = 3
_ONNX_ERRORS = (
    RuntimeError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    onnx.version_converter.ConvertError,
)


def key_of(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in ("", schemas.ONNX) else f"{node.domain}.{node.op_type}"


def flattened(model: onnx.ModelProto) -> onnx.ModelProto:
    """Inline the model's functions, and bring ops from before NumPy's broadcasting up to it."""
    model = functions.inlined(model)
    try:
        opset = functions.opsets_of(model).get(schemas.ONNX)
        ours = {node.op_type for node in model.graph.node} & OPS.keys()
        if opset and opset < schemas.OLDEST_OPSET and any(OPS[op].opsets[0] > opset for op in ours):
            model = onnx.version_converter.convert_version(model, schemas.OLDEST_OPSET)
    except _ONNX_ERRORS as error:
        raise UnsupportedError(f"ONNX cannot upgrade this model: {error}", "opset") from None
    return model


def given_names(graph: onnx.GraphProto) -> set[str]:
    sparse = (each.values for each in graph.sparse_initializer)
    return {each.name for each in (*graph.input, *graph.initializer, *sparse)}


def free_names(graph: onnx.GraphProto) -> list[str]:
    """The values that a subgraph takes from the graphs around it."""
    own = {"", *given_names(graph), *(name for node in graph.node for name in node.output)}
    read = [name for node in graph.node for name in node.input] + [each.name for each in graph.output]
    read += [name for node in graph.node for body in functions.subgraphs(node).values() for name in free_names(body)]
    return [name for name in dict.fromkeys(read) if name not in own]


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for body in functions.subgraphs(node).values():
            yield from _nodes(body)


def unsupported(graph: onnx.GraphProto) -> list[str]:
    """Each op that has no kernel, with its nodes; and each value that is no tensor of a dtype that we have."""
    nodes: dict[str, list[str]] = {}
    for position, node in enumerate(_nodes(graph)):
        op = key_of(node)
        if op not in OPS and op not in (CONSTANT, *CONTROL_FLOW):
            nodes.setdefault(op, []).append(node.name or f"#{position}")
    found = [f"{op} ({'nodes' if len(names) > 1 else 'node'} {_some(names)})" for op, names in sorted(nodes.items())]

    types = {each.name: each.data_type for each in graph.initializer}
    for each in (*graph.input, *graph.output):
        if (kind := each.type.WhichOneof("value")) not in (None, "tensor_type"):
            found.append(f"{each.name!r} ({kind.removesuffix('_type').replace('_', ' ')})")
        types[each.name] = each.type.tensor_type.elem_type or types.get(each.name, 0)
    known = {0, *(onnx.helper.np_dtype_to_tensor_dtype(dtype.numpy) for dtype in dtypes.ALL)}
    names = {number: name.lower() for name, number in onnx.TensorProto.DataType.items()}
    for number in sorted(set(types.values()) - known):
        found.append(f"{names.get(number, number)} ({_some([repr(k) for k, own in types.items() if own == number])})")
    return found


def _some(names: list[str]) -> str:
    rest = len(names) - _MOST_NODES_NAMED
    return ", ".join(names[:_MOST_NODES_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    try:
        return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    except ValueError as error:
        raise InputError(f"Node {node.name!r} ({node.op_type}) has an attribute with no value: {error}") from None


def constant_of(node: onnx.NodeProto) -> Array | onnx.TensorProto:
    attributes = attributes_of(node)
    for name, value in attributes.items():
        if name == "value" and isinstance(value, onnx.TensorProto):
            return value
        if isinstance(value, onnx.SparseTensorProto):
            return densified(value)
        if name in _CONSTANT_DTYPES:
            try:
                return np.array(value, _CONSTANT_DTYPES[name])
            except (TypeError, ValueError):
                raise InputError(f"A Constant's {name} must hold numbers, not {brief(value)}.", "model") from None
    raise UnsupportedError(f"A Constant given by {list(attributes)} is not supported.")


def densified(sparse: onnx.SparseTensorProto) -> Array:
    values, places = to_array(sparse.values), to_array(sparse.indices)
    shapes.check_size(tuple(sparse.dims), values.itemsize)
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    try:
        dense.flat[places if places.ndim == 1 else np.ravel_multi_index(tuple(places.T), dense.shape)] = values
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"Sparse tensor {sparse.values.name!r} is not valid: {error}") from None
    return dense


def to_array(tensor: onnx.TensorProto) -> Array:
    if onnx.external_data_helper.uses_external_data(tensor):
        raise InputError(f"Tensor {tensor.name!r} keeps its data in another file. Pass the model's path, to load it.")
    shapes.check_size(tuple(tensor.dims), 1)
    try:
        return onnx.numpy_helper.to_array(tensor)
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"Tensor {tensor.name!r} is not valid: {error}") from None
