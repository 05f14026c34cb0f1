import functools
import unittest
import warnings

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import wgpulab as wl
from wgpulab import backend, dtypes


@functools.cache
def node_cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def test_onnx_node_suite(adapter, device):
    """Every case made of our ops passes, unless it needs a type that we or the adapter lack."""
    covered = set()
    for case in filter(lambda case: backend.is_compatible(case.model), node_cases()):
        for inputs, outputs in case.data_sets:
            try:
                results = backend.prepare(case.model, adapter=adapter).run(list(inputs))
            except unittest.SkipTest as refusal:
                foreign = any(as_array(x).dtype not in [d.numpy for d in dtypes.ALL] for x in inputs)
                assert foreign or ("float64" in str(refusal) and not device.capabilities.float64), case.name
                continue
            for got, want in zip(results, map(as_array, outputs), strict=True):
                assert (got.dtype, got.shape) == (want.dtype, want.shape), case.name
                assert wl.diff(got, want, rtol=case.rtol, atol=case.atol), case.name
            covered.update(node.op_type for node in case.model.graph.node)
    assert covered >= set(wl.ops()) - {"ReduceLogSumExp"}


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
    with pytest.raises(wl.Error, match=r"Node 0 \(MatMul\).*Unknown variant"):
        prepared.run([x], variant="vec4")


def test_run_node(adapter):
    node = helper.make_node("Hardmax", ["x"], ["y"])
    x = np.float32([[[1, 2], [4, 3]]])
    assert backend.run_node(node, [x], adapter=adapter)[0].sum() == 2
    assert backend.run_node(node, [x], adapter=adapter, opset_version=11)[0].sum() == 1


def test_unsupported_ops_are_all_named_and_count_as_skips():
    model = model_of(helper.make_node("Loop", ["x"], ["t"]), helper.make_node("Softmax", ["t"], ["y"], domain="custom"))
    with pytest.raises(unittest.SkipTest, match="Loop, custom.Softmax") as refusal:
        backend.prepare(model)
    assert isinstance(refusal.value, wl.Error) and not backend.is_compatible(model)
