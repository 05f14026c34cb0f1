"""Decoders with a cache, fused graphs, and the public models that they stand for."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import wgpulab as wl
from wgpulab import engines
from wgpulab.models import feeds
from wgpulab.models.graph import Graph

DECODER = """<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
g (int64[batch, tokens] input_ids, int64[batch, total_length] attention_mask,
   float[batch, 1, past_length, head] past_key, float[batch, 1, past_length, head] past_value)
=> (float[batch, tokens, 32] y, float[batch, 1, total_length, head] key, float[batch, 1, total_length, head] value) {
    one = Constant<value_ints = [1]>()
    counts = ReduceSum<keepdims = 0>(attention_mask, one) less = Sub(counts, one) lengths = Cast<to = 6>(less)
    width = Shape<start = 1>(attention_mask) total = Cast<to = 6>(width)
    x = com.microsoft.GatherBlockQuantized<block_size = 32>(table, input_ids, table_scales)
    qkv = com.microsoft.MatMulNBits<K = 32, N = 64, block_size = 32>(x, weights, scales)
    [attend] a, key, value = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, do_rotary = 1>(
        qkv, "", "", past_key, past_value, lengths, total, cosines, sines)
    normal, "", "", residual = com.microsoft.SkipSimplifiedLayerNormalization(a, x, gamma)
    y = Add(normal, residual)
}"""


def decoder():
    model, rng = onnx.parser.parse_model(DECODER), np.random.default_rng(0)
    codes = {"table": (9, 16), "weights": (64, 1, 16)}
    floats = {"table_scales": (9, 1), "scales": (64, 1), "cosines": (64, 8), "sines": (64, 8), "gamma": (32,)}
    arrays = {name: rng.integers(256, size=shape, dtype=np.uint8) for name, shape in codes.items()}
    arrays |= {name: rng.random(shape, np.float32) / 4 for name, shape in floats.items()}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in arrays.items())
    return model


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def decoded(run, prompt, cache, steps=3):
    """The first output for a prompt, and then for a few tokens that each take the cache of the step before."""
    tokens, total = prompt, 0
    for step in range(steps):
        total += len(tokens)
        first, *present = run(
            {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, total), np.int64), **cache}
        )
        tokens, cache = [step + 1], dict(zip(cache, present, strict=True))
        yield first


def assert_decodes_as_onnx_runtime(model, prompt, empty, share):
    session = session_of(model)
    cache = {each.name: empty for each in session.get_inputs()[2:]}
    runs = (wl.backend.prepare(model).run, lambda given: session.run(None, given))
    for got, want in zip(*(decoded(run, prompt, cache) for run in runs), strict=True):
        assert wl.diff(got, want, atol=share * float(np.abs(want).max()))


def test_a_prompt_and_cached_steps_match_onnx_runtime():
    assert_decodes_as_onnx_runtime(decoder(), [3, 1, 4], np.zeros((1, 1, 0, 16), np.float32), 1e-5)


@pytest.mark.parametrize(
    ("sizes", "past", "total"),
    [({}, 16, 32), ({"past_length": 0}, 0, 16), ({"batch": 2}, 0, 16), ({"tokens": 1, "total_length": 9}, 8, 9)],
)
def test_generated_feeds_have_a_cache_and_a_mask_that_agree(sizes, past, total):
    made = feeds.generated(Graph(decoder()), sizes, 0)
    assert made["past_key"].shape[2:] == (past, 16) and made["attention_mask"].shape[1] == total
    assert 1 < made["input_ids"].max() < 9 or made["input_ids"].size == 1
    session_of(decoder()).run(None, made)


def forgetting_a_key_in(layer):
    """ONNX Runtime, but the attention that reads this query no longer sees its oldest key."""

    def engine(model, given):
        node = model.graph.node[0]
        if node.op_type == "GroupQueryAttention" and np.array_equal(given["input_3"], layer):
            node.attribute.append(onnx.helper.make_attribute("local_window_size", int(given["input_6"]) - 1))
        return session_of(model).run(None, given)

    return engine


def test_a_decoder_passes_and_an_off_by_one_in_its_attention_is_found_there():
    made = feeds.generated(Graph(decoder()), {"tokens": 2}, 0)
    assert wl.check_model(decoder(), made, progress=False).ok
    report = wl.check_model(decoder(), made, engine=forgetting_a_key_in(made["past_key"]), progress=False)
    assert [node.name for node in report.nodes if not node.ok] == ["attend"]


def test_a_fault_of_fusion_is_found_at_the_first_value_that_differs(monkeypatch):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 20]>
        g (float[4, 8] x, float[8, 8] w) => (float[4, 8] y) {
            half = Constant<value_float = 0.5>()
            [first] a = Tanh(x) [product] b = MatMul(a, w) [scale] c = Mul(b, half) [last] y = Sin(c) }""")
    honest = engines.Engine.optimized

    def dropping_the_scale(*arguments):
        optimized = honest(*arguments)
        (fused,) = (node for node in optimized.graph.node if node.op_type == "FusedMatMul")
        next(each for each in fused.attribute if each.name == "alpha").f = 1
        return optimized

    assert wl.check_model(model, engine="ort-cpu", optimized=True, progress=False).ok
    monkeypatch.setattr(engines.Engine, "optimized", dropping_the_scale)
    report = wl.check_model(model, engine="ort-cpu", optimized=True, progress=False)
    assert not report.ok and report.first_wrong is None and report.faults[0].node.name == "scale"
    assert "FusedMatMul stands for product, scale" in repr(report)
    with pytest.raises(wl.Error, match="needs engine="):
        wl.check_model(model, optimized=True)


@pytest.mark.slow
def test_smollm2_in_int4_decodes_as_onnx_runtime_and_passes():
    if not (folder := os.environ.get("WGPULAB_SMOLLM2")):
        pytest.skip("WGPULAB_SMOLLM2 does not name a folder that onnxruntime_genai's builder made")
    model = onnx.load(Path(folder, "model.onnx"))
    for node in model.graph.node:  # or ONNX Runtime would multiply in int8
        for attribute in (each for each in node.attribute if each.name == "accuracy_level"):
            attribute.i = 0
    assert_decodes_as_onnx_runtime(model, [6403, 1980, 253, 655, 28], np.zeros((1, 3, 0, 64), np.float16), 0.01)
    assert wl.check_model(model, sizes={"sequence_length": 2}, progress=False).ok


def test_many_outputs_come_back_in_one_submission(adapter, device):
    arrays = [np.arange(size, dtype=dtype) for size, dtype in ((101, "f2"), (3, "i8"), (0, "f4"), (77, "u1"))]
    resident = list(map(adapter.executor().upload, arrays))
    before = device.submissions
    for got, want in zip(adapter.executor().download(resident), arrays, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
    assert device.submissions == before + 1
