import unittest

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import wgpulab as wl
from wgpulab import backend


def model_of(*nodes):
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 2])],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(np.float32([[1, 2], [3, 4]]), "w")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])


def test_a_graph_runs_with_initializers_and_constants(adapter):
    prepared = backend.prepare(
        model_of(
            helper.make_node("MatMul", ["x", "w"], ["p"]),
            helper.make_node("Constant", [], ["axes"], value_ints=[1]),
            helper.make_node("ReduceSum", ["p", "axes"], ["y"], keepdims=0),
        ),
        adapter=adapter,
    )
    x = np.float32([[1, 0], [1, 1]])
    assert prepared.run([x])[0].tolist() == prepared.run({"x": x})["y"].tolist() == [3, 10]
    with pytest.raises(wl.Error, match="takes inputs"):
        prepared.run({"z": x})
    with pytest.raises(wl.Error, match="model declares float32"):
        prepared.run([x.astype(np.float16)])
    with pytest.raises(wl.Error, match="model declares"):
        prepared.run([x[:, :1]])
    with pytest.raises(wl.Error, match=r"Node #0 \(MatMul\).*Unknown variant"):
        prepared.run([x], variant="vec4")


def test_run_node(adapter):
    node = helper.make_node("Hardmax", ["x"], ["y"])
    x = np.float32([[[1, 2], [4, 3]]])
    assert backend.run_node(node, [x], adapter=adapter)[0].sum() == 2
    assert backend.run_node(node, [x], adapter=adapter, opset_version=11)[0].sum() == 1


def test_unsupported_ops_are_all_named_and_count_as_skips():
    model = model_of(
        helper.make_node("Bernoulli", ["x"], ["t"]), helper.make_node("Softmax", ["t"], ["y"], domain="custom")
    )
    with pytest.raises(unittest.SkipTest, match=r"Bernoulli .*; custom.Softmax") as refusal:
        backend.prepare(model)
    assert isinstance(refusal.value, wl.Error) and not backend.is_compatible(model)
