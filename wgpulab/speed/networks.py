"""The whole models that `wgpulab bench --suite` times: well-known architectures, with random weights."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..core.dtypes import Array
from .workloads import SIZES

_OPSET, _IR_VERSION = 17, 8


class Network(NamedTuple):
    model: onnx.ModelProto
    feeds: Mapping[str, Array]


class _Builder:
    def __init__(self, size: str) -> None:
        self.scaled, self.rng = SIZES[size], np.random.default_rng(0)
        self._graph = onnx.GraphProto(name="network")

    def __call__(self, op: str, *inputs: Any, **attrs: Any) -> str:
        """An input is a value's name, or else a constant."""
        output = f"value{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(op, list(map(self._named, inputs)), [output], **attrs))
        return output

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def weights(self, *shape: int, terms: int = 100) -> Array:
        """Draw weights of a size at which a sum of so many terms keeps its inputs' size."""
        return self.rng.standard_normal(shape, np.float32) / np.float32(math.sqrt(terms))

    def network(self, output: str, rank: int, **feeds: Array) -> Network:
        for name, x in feeds.items():
            self._graph.input.append(
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            )
        self._graph.output.append(helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, [None] * rank))
        opsets = [helper.make_opsetid("", _OPSET)]
        return Network(helper.make_model(self._graph, opset_imports=opsets, ir_version=_IR_VERSION), feeds)


def _chain(size: str) -> Network:
    """300 tiny nodes, in which only the host's work counts."""
    node, y = _Builder(size), "x"
    for _ in range(100):
        y = node("Tanh", node("Mul", node("Add", y, "x"), "x"))
    return node.network(y, 1, x=np.linspace(0.1, 1, 64, dtype=np.float32))


def _resnet50(size: str) -> Network:
    """Build ResNet-50 for one image, with each batch normalisation folded into its convolution."""
    node = _Builder(size)

    def conv(x: str, inputs: int, outputs: int, side: int, stride: int = 1) -> str:
        filters = node.weights(outputs, inputs, side, side, terms=inputs * side**2)
        return node("Conv", x, filters, node.weights(outputs), strides=[stride] * 2, pads=[side // 2] * 4)

    channels = node.scaled(64)
    y = node(
        "MaxPool", node("Relu", conv("image", 3, channels, 7, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
    )
    for stage, blocks in enumerate((3, 4, 6, 3)):
        narrow, wide = node.scaled(64 << stage), node.scaled(256 << stage)
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            inner = node("Relu", conv(node("Relu", conv(y, channels, narrow, 1)), narrow, narrow, 3, stride))
            shortcut = y if block else conv(y, channels, wide, 1, stride)
            y, channels = node("Relu", node("Add", conv(inner, narrow, wide, 1), shortcut)), wide
    classes, side = node.scaled(1000), node.scaled(224)
    pooled = node("Flatten", node("GlobalAveragePool", y))
    y = node("Gemm", pooled, node.weights(classes, channels, terms=channels), node.weights(classes), transB=1)
    return node.network(y, 2, image=node.weights(1, 3, side, side, terms=1))


def _minilm(size: str) -> Network:
    """Six BERT layers over 128 tokens, as an exporter leaves them: unfused, and with arithmetic on shapes."""
    node = _Builder(size)
    heads, head, tokens, words, inner = map(node.scaled, (12, 32, 128, 30522, 1536))
    width = heads * head

    def dense(x: str, inputs: int, outputs: int) -> str:
        return node("Add", node("MatMul", x, node.weights(inputs, outputs, terms=inputs)), node.weights(outputs))

    def added(x: str, y: Any) -> str:
        return node("LayerNormalization", node("Add", x, y), 1 + node.weights(width), node.weights(width))

    def reshaped(x: str, *last: int) -> str:
        return node("Reshape", x, node("Concat", node("Gather", node("Shape", x), [0, 1]), last, axis=0))

    def by_head(x: str, *perm: int) -> str:
        return node("Transpose", reshaped(dense(x, width, width), heads, head), perm=perm)

    is_padding = node("Sub", 1.0, node("Cast", node("Unsqueeze", "mask", [1, 2]), to=onnx.TensorProto.FLOAT))
    bias = node("Mul", is_padding, -1e4)
    y = added(node("Gather", node.weights(words, width), "ids"), node.weights(tokens, width))
    for _ in range(6):
        scores = node("Div", node("MatMul", by_head(y, 0, 2, 1, 3), by_head(y, 0, 2, 3, 1)), math.sqrt(head))
        mixed = node("MatMul", node("Softmax", node("Add", scores, bias)), by_head(y, 0, 2, 1, 3))
        y = added(y, dense(reshaped(node("Transpose", mixed, perm=[0, 2, 1, 3]), width), width, width))
        hidden = dense(y, width, inner)
        gate = node("Mul", node("Add", node("Erf", node("Div", hidden, math.sqrt(2))), 1.0), 0.5)
        y = added(y, dense(node("Mul", hidden, gate), inner, width))
    ids = node.rng.integers(words, size=(1, tokens))
    return node.network(y, 3, ids=ids, mask=np.ones_like(ids))


NETWORKS: Mapping[str, Callable[[str], Network]] = {"chain": _chain, "resnet50": _resnet50, "minilm": _minilm}
