"""Running an ONNX graph, one node after another."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from .. import dtypes, operators
from ..dtypes import Array
from ..errors import Error, InputError, UnsupportedError
from ..gpu import adapters
from ..gpu.adapters import Adapter
from ..operators import schemas
from ..operators.node import bind
from ..operators.settings import OUTPUTS
from .launch import prepare

_ONNX_DOMAINS = ("", "ai.onnx")
_CONSTANT_DTYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def unsupported_ops(model: onnx.ModelProto) -> list[str]:
    names = (
        node.op_type if node.domain in _ONNX_DOMAINS else f"{node.domain}.{node.op_type}" for node in model.graph.node
    )
    return sorted({name for name in names if name not in operators.OPS and name != "Constant"})


class Graph:
    def __init__(
        self,
        model: onnx.ModelProto,
        *,
        opset: int | None = None,
        variant: str | None = None,
        adapter: str | int | Adapter | None = None,
    ) -> None:
        if missing := unsupported_ops(model):
            raise UnsupportedError(f"wgpulab has no kernel for: {', '.join(missing)}.", "op")
        self._graph = model.graph
        self._opset = opset or next((each.version for each in model.opset_import if each.domain in _ONNX_DOMAINS), None)
        self._variant, self._adapter = variant, adapter
        self._initializers = {tensor.name: to_array(tensor) for tensor in model.graph.initializer}
        self.input_names = [each.name for each in model.graph.input if each.name not in self._initializers]
        self.output_names = [each.name for each in model.graph.output]

    def run(self, inputs: Any) -> list[Array]:
        """`inputs` maps names to arrays, or lists the arrays in the graph's order."""
        values = self._initializers | self._feeds(inputs)
        for position, proto in enumerate(self._graph.node):
            try:
                values.update(zip(proto.output, self._run_node(proto, values), strict=False))
            except Error as error:
                raise type(error)(f"Node {proto.name or position} ({proto.op_type}): {error}", error.field) from error
        return [_look_up(values, name) for name in self.output_names]

    def _feeds(self, inputs: Any) -> dict[str, Array]:
        if not isinstance(inputs, Mapping):
            listed = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
            if len(listed) != len(self.input_names):
                raise InputError(f"The model takes inputs {self.input_names}, but got {len(listed)}.", "inputs")
            inputs = dict(zip(self.input_names, listed, strict=True))
        declared = {each.name: each.type.tensor_type.elem_type for each in self._graph.input}
        if not set(self.input_names) <= inputs.keys() <= declared.keys():
            raise InputError(f"The model takes inputs {self.input_names}, but got {list(inputs)}.", "inputs")
        feeds = {}
        for name, value in inputs.items():
            array = dtypes.as_array(
                to_array(value) if isinstance(value, onnx.TensorProto) else value, f"Input {name!r}"
            )
            if declared[name] not in (onnx.TensorProto.UNDEFINED, onnx.helper.np_dtype_to_tensor_dtype(array.dtype)):
                wanted = onnx.helper.tensor_dtype_to_np_dtype(declared[name]).name
                raise InputError(f"Input {name!r} is {array.dtype.name}, but the model declares {wanted}.", "dtype")
            _check_shape(next(each for each in self._graph.input if each.name == name), array)
            feeds[name] = array
        return feeds

    def _run_node(self, proto: onnx.NodeProto, values: Mapping[str, Array]) -> list[Array]:
        attrs = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in proto.attribute}
        if proto.op_type == "Constant":
            return [_constant(attrs)]
        inputs = [_look_up(values, name) if name else None for name in proto.input]
        if OUTPUTS in schemas.select(proto.op_type, self._opset).settings:
            attrs[OUTPUTS] = max(position + 1 for position, name in enumerate(proto.output) if name)
        node = bind(proto.op_type, inputs, attrs, self._opset)
        launch = prepare(operators.OPS[node.op], node, self._variant, adapters.choose(self._adapter))
        return [output.array for output in launch.run()]


def _check_shape(declared: onnx.ValueInfoProto, array: Array) -> None:
    if declared.type.tensor_type.HasField("shape"):
        sizes = [dim.dim_value or dim.dim_param or "?" for dim in declared.type.tensor_type.shape.dim]
        fixed = [
            (size, got) for size, got in zip(sizes, array.shape, strict=False) if isinstance(size, int) and size > 0
        ]
        if len(sizes) != array.ndim or any(size != got for size, got in fixed):
            raise InputError(
                f"Input {declared.name!r} has shape {array.shape}, but the model declares {sizes}.", "shape"
            )


def _look_up(values: Mapping[str, Array], name: str) -> Array:
    if name not in values:
        raise InputError(f"The graph uses {name!r} before anything defines it.")
    return values[name]


def _constant(attrs: Mapping[str, Any]) -> Array:
    for name, value in attrs.items():
        if name == "value":
            return to_array(value)
        if name in _CONSTANT_DTYPES:
            return np.array(value, _CONSTANT_DTYPES[name])
    raise UnsupportedError(f"A Constant given by {list(attrs)} is not supported.")


def to_array(tensor: onnx.TensorProto) -> Array:
    if onnx.external_data_helper.uses_external_data(tensor):
        raise UnsupportedError(f"Tensor {tensor.name!r} keeps its data in another file, which was not loaded.")
    try:
        return onnx.numpy_helper.to_array(tensor)
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"Tensor {tensor.name!r} is not valid: {error}") from None
