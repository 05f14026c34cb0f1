"""A node as an ONNX model, for other runtimes and for export."""

from typing import Any

import numpy as np
import onnx

from ...core import dtypes
from ...core.dtypes import Array
from ...numerics import array_text
from .attributes import Attribute
from .node import Node
from .registry import find_op
from .schemas import ONNX, Input


def to_model(node: Node, outputs: int | None = None) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The model, and the values of its inputs. `outputs` is for an op that has any number of them."""
    arguments = [*node.arguments(), *[None] * len(node.schema.inputs)]
    for position, formal in enumerate(node.schema.inputs):
        if formal.setting and (value := node.attrs[formal.setting.name]) is not None:
            arguments[position] = _as_input(node, formal, value)
    feeds = {f"input_{position}": x for position, x in enumerate(arguments) if x is not None}
    names = [(f"input_{position}" if x is not None else "") for position, x in enumerate(arguments)]
    while not names[-1]:
        names.pop()
    count = outputs or len(node.attrs.get("split") or ()) or node.attrs.get("num_outputs") or node.output_count
    results = ["" if position in node.omitted_outputs else f"output_{position}" for position in range(count)]

    proto = onnx.helper.make_node(
        node.op, names, results, domain=None if node.schema.domain == ONNX else node.schema.domain
    )
    proto.attribute.extend(
        _as_attribute(attribute, node.attrs[name])
        for name, attribute in node.schema.attributes.items()
        if _must_be_stated(attribute, node.attrs[name])
    )
    graph = onnx.helper.make_graph(
        [proto],
        node.op,
        [value_info(name, x) for name, x in feeds.items()],
        [onnx.helper.make_empty_tensor_value_info(name) for name in results if name],
    )
    # Runtimes refuse models before opset 7, and no version that we have ends before it.
    opsets = {"": max(node.version, 7)} if node.schema.domain == ONNX else {"": 21, node.schema.domain: node.version}
    model = onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", opsets.pop(""))])
    model.opset_import.extend(onnx.helper.make_opsetid(*each) for each in opsets.items())
    return model, feeds


def value_info(name: str, array: Array) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def _as_input(node: Node, formal: Input, value: Any) -> Array:
    assert formal.setting
    wanted = dtypes.FLOAT32 if formal.setting.kind.startswith("FLOAT") else dtypes.INT64
    if formal.type_variable == node.schema.principal.type_variable:
        wanted = node.dtype
    array = np.array(value, (wanted if wanted in formal.dtypes else formal.dtypes[0]).numpy)
    return array.reshape(-1) if find_op(f"{node.schema.domain}.{node.op}").wants_lists_of_one else array


def _must_be_stated(attribute: Attribute, value: Any) -> bool:
    """An empty list is left out, unless a default would then take its place."""
    if value is None or (value == () and not attribute.default):
        return False
    return attribute.required or value != attribute.default


def _as_attribute(attribute: Attribute, value: Any) -> onnx.AttributeProto:
    if attribute.kind == "TENSOR":
        value = onnx.numpy_helper.from_array(array_text.parse(value).reshape(-1))
    elif value == ():
        return onnx.helper.make_attribute(attribute.name, value, attr_type=getattr(onnx.AttributeProto, attribute.kind))
    return onnx.helper.make_attribute(attribute.name, value)
