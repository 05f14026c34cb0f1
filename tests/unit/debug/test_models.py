"""Whole graphs: running them, and finding the node that goes wrong."""

import gc
import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from click.testing import CliRunner

import wgpulab as wl
from wgpulab.cli import main

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
# Within 2% of erf, so that the model still gives plausible numbers.
ERF_AS_TANH = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < arrayLength(&y) { y[id.x] = tanh(clamp(1.2 * x[id.x], -9.0, 9.0)); }
}
"""


def model_of(text, opset=18, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "own": 1]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in weights.items())
    return model


def small_network():
    text = """g (float[batch, 8] x) => (float[batch, 8] y) {
        [scale] a = Mul(x, gain)
        [square] b = Mul(a, a)
        [pool] c = ReduceLogSumExp(b, last)
        [shift] d = Sub(b, c)
        [out] y = Softmax(d)
    }"""
    return model_of(text, gain=np.full(8, 300, np.float32), last=np.array([1]))


def on_onnxruntime(path, feeds):
    return onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"]).run(None, feeds)


def test_a_graph_has_dynamic_shapes_and_frees_what_it_no_longer_needs(adapter, device, monkeypatch):
    chain = " ".join(f"v{n + 1} = Add(v{n}, one)" for n in range(30))
    text = f"g (float[n] v0) => (float[n, 1] y) {{ {chain} s = Shape(v30) t = Concat<axis=0>(s, tail) y = Reshape(v30, t) }}"
    prepared = wl.backend.prepare(model_of(text, one=np.ones((), np.float32), tail=np.array([1])), adapter=adapter)
    gc.collect()
    device.memory.collect()
    before, take, peak = device.memory.used_bytes, device.memory.take, []
    monkeypatch.setattr(device.memory, "take", lambda *a: (take(*a), peak.append(device.memory.used_bytes))[0])
    for size in (3, 100_000):
        assert np.array_equal(prepared.run([np.zeros(size, np.float32)]).y, np.full((size, 1), 30))
    assert max(peak) - before < 4 * 400_000


def test_external_data_own_functions_and_old_opsets(tmp_path):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    text = 'g (float[2, 3] x) => (float[2, 3] y) { y = own.Twice(x, w) } <domain: "own", opset_import: ["": 18]> Twice (a, b) => (c) { s = Add(a, b) c = Add(s, s) }'
    onnx.save(model_of(text, w=x), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert np.array_equal(wl.backend.prepare(tmp_path / "m.onnx").run([x])[0], 4 * x)
    with pytest.raises(wl.Error, match="Pass the model's path"):
        wl.backend.prepare(onnx.load(tmp_path / "m.onnx", load_external_data=False)).run([x])
    old = model_of("g (float[2, 3] x, float[2] b) => (float[2, 3] y) { y = Add<broadcast=1, axis=0>(x, b) }", opset=6)
    assert np.array_equal(wl.backend.prepare(old).run([x, x[:, 0]])[0], x + x[:, :1])


def test_all_that_is_unsupported_is_listed_at_once():
    text = "g (string[1] s) => (float y) { [a] t = StringNormalizer(s) [b] u = own.Thing(t) y = RandomUniformLike(u) }"
    with pytest.raises(wl.Error) as caught:
        wl.backend.prepare(model_of(text))
    for part in ("StringNormalizer (node a)", "own.Thing (node b)", "RandomUniformLike (node #2)", "string ('s')"):
        assert part in str(caught.value)


def test_the_wrong_node_is_told_from_those_that_inherit_its_error(adapter):
    assert wl.check_model(small_network(), adapter=adapter).ok
    report = wl.check_model(small_network(), sizes={"batch": 3}, variant={"pool": "naive"}, adapter=adapter)
    assert [node.name for node in report.nodes if not node.ok] == ["pool"]
    assert report.first_wrong == report.first_nonfinite and "intermediate overflow" in report.first_wrong.causes
    assert [node.error_in_graph == np.inf for node in report.nodes] == [False, False, True, True, True]
    opened = report.open("pool")
    assert opened.case.inputs[0].shape == (3, 8) and wl.shrink(opened).case.inputs[0].size == 1


def test_float16_shows_where_a_model_would_overflow(adapter):
    report = wl.check_model(small_network(), [np.ones((1, 8), np.float32)], float16=True, adapter=adapter)
    assert report.first_wrong is None and not report.ok and report.nodes[0].dtype == "float16"
    assert (report.first_nonfinite.name, report.first_nonfinite.makes) == ("square", "infinity")


def test_a_constant_that_float16_cannot_hold_is_named():
    model = model_of("g (float[1] x) => (float[1] y) { y = Mul(x, lowest) }", lowest=np.float32([-3e38]))
    report = wl.check_model(model, [np.zeros(1, np.float32)], float16=True)
    assert report.first_nonfinite.makes == "NaN" and "Its input 'lowest' is too large for float16" in repr(report)


def test_an_infinity_that_the_reference_makes_too_is_named_but_is_no_fault():
    report = wl.check_model(model_of("g (float[1] x) => (float[1] y) { y = Div(x, zero) }", zero=np.zeros(1, "f4")))
    assert report.ok and report.first_nonfinite.reference_makes_it_too


def test_an_engines_missing_kernel_is_reported_and_the_rest_is_still_checked():
    def lacks_sub(model, feeds):
        if model.graph.node[0].op_type == "Sub":
            raise NotImplementedError
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)

    report = wl.check_model(small_network(), engine=lacks_sub)
    assert not report.ok and [node.verdict == "no GPU kernel" for node in report.nodes] == [0, 0, 0, 1, 0]
    assert report.nodes[3].error_in_graph is None and report.nodes[4].ok


def test_the_command_reads_feeds_and_sets_its_exit_code(tmp_path):
    x = np.ones((2, 8), np.float32)
    onnx.save(small_network(), model := tmp_path / "m.onnx")
    np.savez(tmp_path / "x.npz", x=x)
    np.savez(tmp_path / "bad.npz", x=x[:, :3])
    onnx.save_tensor(onnx.numpy_helper.from_array(x), tmp_path / "input_0.pb")

    def run(*words):
        result = CliRunner().invoke(main, ["model", str(model), *map(str, words), "--json"])
        return result.exit_code, json.loads(result.stdout)

    for feeds in (tmp_path / "x.npz", tmp_path / "input_0.pb", tmp_path, "--size=batch=2"):
        code, document = run(feeds)
        assert (code, document["nodes"][-1]["shape"]) == (0, [2, 8])
    code, document = run(tmp_path / "x.npz", "--float16")
    assert (code, document["first_nonfinite"]["name"]) == (1, "square")
    code, document = run(tmp_path / "bad.npz")
    assert code == 2 and "has shape (2, 3), but the model declares ['batch', 8]" in document["error"]


def test_the_widget_sorts_opens_a_node_and_keeps_names_as_text():
    model = small_network()
    model.graph.node[2].name = "<img src=x>"
    explorer = wl.ModelExplorer(model, variant={"ReduceLogSumExp": "naive"})
    for name, value in (("step", None), ("step", None), ("sort", "verdict"), ("open", "2")):
        explorer._on_message(None, {"name": name, "value": value}, None)
    html = explorer._page._state.html
    assert "<img src=x>" not in html and html.index("<td>2</td>") < html.index("<td>0</td>")
    assert explorer.children[1].report.verdict == "wrong"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["squeezenet", "resnet50"])
def test_the_light_models_that_ship_with_onnx(name):
    path = LIGHT / f"light_{name}.onnx"
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    feeds = {each.name: np.random.default_rng(0).random(each.shape, np.float32) for each in session.get_inputs()}
    assert wl.diff(wl.backend.prepare(path).run(feeds)[0], session.run(None, feeds)[0], rtol=1e-3)


def minilm(file):
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx"))
    except Exception as error:
        pytest.skip(f"all-MiniLM-L6-v2 cannot be downloaded: {error}")


def padded_batch():
    mask = (np.arange(8) < np.array([[8], [5]])).astype(np.int64)
    ids = np.random.default_rng(0).integers(1000, 20000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


@pytest.mark.slow
def test_minilm_matches_onnx_runtime_on_a_padded_batch(adapter):
    path, feeds = minilm("model"), padded_batch()
    assert wl.diff(wl.backend.prepare(path, adapter=adapter).run(feeds)[0], on_onnxruntime(path, feeds)[0], atol=1e-4)


@pytest.mark.slow
def test_quantised_minilm_points_the_same_way_as_onnx_runtimes():
    path, feeds = minilm("model_quantized"), padded_batch()
    got, want = wl.backend.prepare(path).run(feeds)[0], on_onnxruntime(path, feeds)[0]
    # One rounding that falls the other way moves a value by a whole step, so elements cannot be compared.
    assert ((got * want).sum(-1) / np.linalg.norm(got, axis=-1) / np.linalg.norm(want, axis=-1)).min() > 0.98


@pytest.mark.slow
def test_a_faulty_kernel_planted_in_minilm_is_found_at_exactly_its_node():
    model = onnx.load(minilm("model"))
    planted = [node.name for node in model.graph.node if node.op_type == "Erf"][2]
    variant = {planted: wl.Kernel(ERF_AS_TANH).as_op("Erf")}
    report = wl.check_model(model, padded_batch(), variant=variant, progress=False)
    assert [node.name for node in report.nodes if not node.ok] == [planted] == [report.first_wrong.name]
    errors = [node.error_in_graph for node in report.nodes]
    assert max(errors[: report.nodes.index(report.first_wrong)]) < 1e-4 < errors[-1]


@pytest.mark.parametrize(
    ("nodes", "opset", "cause"),
    [
        ("y = Relu(a) a = Relu(x)", 18, "not sorted"),
        ("y = Relu(a)", 18, "'a', .* nothing defines it"),
        ("a = Relu(x)", 18, "output 'y'"),
        ("y = Relu(x) y = Neg(x)", 18, r"#1 \(Neg\) defines 'y', which is defined already"),
        ("y = Relu()", 18, "no inputs"),
        ('y = Constant<value_float="a">()', 18, "must hold numbers"),
        ("y = Relu(x)", -1, "version -1"),
    ],
)
def test_a_malformed_graph_is_refused_with_its_cause(nodes, opset, cause):
    for use in (wl.backend.prepare, wl.check_model):
        with pytest.raises(wl.Error, match=cause):
            use(model_of(f"g (float[2] x) => (float[2] y) {{ {nodes} }}", opset))


def test_mistaken_arguments_are_named(tmp_path):
    model = small_network()
    np.savez(tmp_path / "other.npz", a=[1], b=[2])
    (tmp_path / "pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1\nsize 3\n")
    for mistake, cause in [
        (lambda: wl.check_model(model, fp16=True), "Unknown argument 'fp16'"),
        (lambda: wl.check_model(model, tmp_path), "holds no input_N.pb"),
        (lambda: wl.check_model(model, tmp_path / "other.npz"), r"these files hold \['a', 'b'\]"),
        (lambda: wl.check_model(model, {"x": "x.npy"}), "wl.load reads"),
        (lambda: wl.check_model(tmp_path / "pointer.onnx"), "git lfs pull"),
        (lambda: wl.check_model(onnx.ModelProto()), "no graph"),
        (lambda: wl.check_model(model).open(np.ones(2)), "result, name or index"),
        (lambda: wl.ModelExplorer(wl.check_model(model), progress=False, float16=True), "so float16 cannot"),
        (lambda: wl.backend.prepare(model, engine="ort-cpu"), "wl.check_model takes engine="),
        (lambda: wl.backend.prepare(model, adaptor=0, rtol=1), "Did you mean 'adapter'"),
    ]:
        with pytest.raises(wl.Error, match=cause):
            mistake()
