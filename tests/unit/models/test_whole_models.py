"""Nodes that we cannot run, control flow, functions, and what is wrong with a graph as a whole."""

from dataclasses import replace

import numpy as np
import onnx.parser
import onnxruntime
import pytest

import wgpulab as wl
from wgpulab.formats.model_files import plan_model_check
from wgpulab.models.feeds import generated
from wgpulab.models.graph import Graph
from wgpulab.models.judging import NodeChecker
from wgpulab.ops.spec.op import Op

f32 = np.float32


def model_of(text, opset=20):
    imports = f'"": {opset}, "own": 1, "com.microsoft": 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")


def check(model, *feeds, **options):
    return wl.check_model(model, list(feeds) or None, progress=False, **options)


def verdicts(report):
    return {node.name: node.verdict for node in report.nodes}


INVERSE = "g (float[3, 3] x) => (float[3, 3] y) { [a] a = Neg(x) [b] b = com.microsoft.Inverse(a) [c] y = Abs(b) }"


def test_a_node_without_a_kernel_is_not_checked_and_the_check_goes_on():
    report = check(model_of(INVERSE), 2 * np.eye(3, dtype=f32))
    assert verdicts(report) == {"a": "exact", "b": "not checked", "c": "exact"} and not report.ok
    assert "1 not checked" in report.summary and "come from ort-cpu" in repr(report)
    assert np.array_equal(report.open("c").gpu, np.eye(3) / 2)
    with pytest.raises(wl.Error, match="no kernel or reference"):
        report.open("b")
    with pytest.raises(wl.Error, match="no kernel for: com.microsoft.Inverse"):
        wl.backend.prepare(model_of(INVERSE))


def test_two_engines_judge_an_op_that_we_lack():
    def inverts_wrongly(model, feeds):
        results = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
        return [results[0].T] if model.graph.node[0].op_type == "Inverse" else results

    assert check(model_of(INVERSE), engine="ort-cpu", reference="ort-cpu").ok
    assert check(model_of(INVERSE), engine=inverts_wrongly, reference="ort-cpu").first_wrong.name == "b"


def test_a_node_that_only_two_engines_can_judge_says_so_and_then_opens():
    assert 'add reference="ort-cpu"' in repr(check(model_of(INVERSE), engine="ort-cpu"))
    report = check(model_of(INVERSE), 2 * np.eye(3, dtype=f32), engine="ort-cpu", reference="ort-cpu")
    for inputs in ("reference", "running"):
        assert np.array_equal(report.open("b", inputs).gpu, -np.eye(3) / 2)


@pytest.mark.parametrize("row", ["float[w] row", "float[?] row", "row"])
def test_a_loop_of_no_iterations_keeps_its_rows_shape(row):
    model = model_of(f"""g (int64 n, float[3] h) => (float[?, 3] rows) {{
        last, rows = Loop(n, "", h) <body = b (int64 i, bool c, float[w] s) => (bool more, float[w] next, {row}) {{
            more = Identity(c)  next = Add(s, s)  row = Mul(next, h) }}> }}""")
    feeds = np.array(0), f32([1, 2, 3])
    assert wl.backend.run_model(model, feeds).rows.shape == (0, 3) and check(model, *feeds).ok


@pytest.mark.parametrize("dtype", ["float", "float16"])
def test_an_output_that_overflows_float16_heads_the_report(dtype):
    model = model_of(f"g ({dtype}[2] x) => ({dtype}[2] y) {{ [square] a = Mul(x, x) y = Neg(a) }}")
    report = check(model, np.array([1, 300], dtype.replace("float16", "f2").replace("float", "f4")), float16=True)
    lead, node, rest = report.findings[0]
    assert (lead, node.name) == ("First to make an infinity:", "square") and "'y' is not finite" in rest


def test_a_node_that_was_not_wholly_examined_is_no_pass():
    report = check(model_of("g (float[2] x) => (float[2] y) { y = Neg(x) }"))
    report.nodes[0] = replace(report.nodes[0], verdict="incomplete")
    assert not (report.ok or report.to_json()["ok"] or "No node" in repr(report))
    assert report.findings[0][0] == "First that was not wholly examined:"


def test_random_numbers_and_sequences_are_the_same_on_both_sides():
    text = """g (float[4] x) => (float[8] y) {
        r = RandomNormalLike(x) s = SequenceConstruct(r, x) t = ConcatFromSequence<axis=0>(s) y = Neg(t) }"""
    report = check(model_of(text))
    assert report.counts == {"not checked": 3, "exact": 1} and report.nodes[-1].error_in_graph == 0


@pytest.mark.parametrize(("node", "verdict"), [("own.Thing(a)", "not checked"), ("Transpose<perm=[3]>(a)", "error")])
def test_a_model_that_stops_says_so_first_and_keeps_the_rest(node, verdict):
    text = (
        f"g (float[2] x) => (float[2] y, float[2] z) {{ [a] a = Neg(x) [b] b = {node} [c] y = Abs(b) [d] z = Abs(a) }}"
    )
    report = check(model_of(text))
    assert verdicts(report) == {"a": "exact", "b": verdict, "c": "not checked", "d": "exact"}
    assert repr(report).startswith("The model stopped at: b") and not report.ok


def test_float16_underflow_that_ruins_the_output_fails_at_its_node():
    text = """g (float[8] x) => (float[8] y) {
        s = Constant<value_float = 0.00001>() b = Constant<value_float = 50000.0>()
        a = Mul(x, s) [square] q = Mul(a, a) c = Mul(q, b) [last] y = Mul(c, b) }"""
    report = check(model_of(text), float16=True)
    assert not report.ok and report.faults[0].node.name == "square" and "too small for float16" in repr(report)
    assert check(model_of(text)).ok and check(
        model_of(text.replace("0.00001", "0.1").replace("50000", "5")), float16=True
    )
    assert not report.open("last").case.inputs[0].any() and report.open("last", "reference").case.inputs[0].any()


@pytest.mark.parametrize(
    ("declared", "ok"), [("float[n]", True), ("int64[2]", False), ("float[3]", False), ("float[2, 1]", False)]
)
def test_an_output_must_be_as_declared(declared, ok):
    report = check(model_of(f"g (float[2] x) => ({declared} y) {{ y = Relu(x) }}"))
    assert report.ok == ok and ("not as declared" in repr(report)) != ok


def test_a_functions_default_attributes_and_its_own_opset_count():
    text = """g (float[1, 2, 2] x) => (float[1, 2, 2] a, float[1, 2, 2] b, float[1, 2, 2] c, float[1, 2, 2] d) {
            a = own.leak(x) b = own.outer(x) c = own.outer<t = 0.25>(x) d = own.old(x) }
        <domain: "own", opset_import: ["": 20]> leak <s: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @s>(a) }
        <domain: "own", opset_import: ["own": 1]> outer <t> (a) => (b) { b = own.leak<s: float = @t>(a) }
        <domain: "own", opset_import: ["": 11]> old (a) => (b) { b = Softmax(a) }"""
    results = wl.backend.prepare(model_of(text)).run([np.full((1, 2, 2), -2, f32)])
    assert [each.flat[0] for each in results] == [-1, -1, -0.5, 0.25]


def test_tolerances_reach_every_node():
    model = model_of("g (float[8] x) => (float[8] y) { y = Neg(x) }")
    assert not check(model, engine=lambda x: 1e-3 - x).ok and check(model, engine=lambda x: 1e-3 - x, atol=2e-3).ok
    with pytest.raises(wl.Error, match="atol"):
        check(model, atol=-1)


def test_a_cancelled_or_interrupted_check_resumes(monkeypatch):
    model = model_of("g (float[2] x) => (float[2] y) { a = Neg(x) b = Abs(a) c = Neg(b) y = Relu(c) }")
    report, real = plan_model_check(model), NodeChecker.check
    report.advance(0)
    report.cancel()
    assert len(report.nodes) == 1 and report.can_resume and not report.ok
    report.resume()
    report.advance(0)

    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(NodeChecker, "check", interrupted)
    with pytest.raises(KeyboardInterrupt):
        report.advance(9)
    monkeypatch.setattr(NodeChecker, "check", real)
    report.resume()
    report.advance(60)
    assert report.nodes == check(model).nodes and report.ok and not report.can_resume


LOOP = """g (float[2, 3] x, int64 n) => (float[2, 3] y, float[?, 2, 1] sums) {
    gain = Constant<value_float = 6.0>() last = Constant<value_ints = [1]>()
    [loop] y, sums = Loop(n, "", x) <body = body (int64 i, bool go, float[2, 3] v)
        => (bool on, float[2, 3] w, float[2, 1] s) {
        on = Identity(go)
        [grow] w = Mul(v, gain)
        [choose] s = If(go) <
            then_branch = a () => (float[2, 1] p) { [pool] p = ReduceLogSumExp(w, last) },
            else_branch = b () => (float[2, 1] q) { [never] q = ReduceMax(w, last) }>
    }>
}"""


def test_a_node_inside_a_loop_is_reported_and_opened_at_its_worst_turn():
    x, pool = np.ones((2, 3), f32), "loop/body/choose/then_branch/pool"
    report = check(model_of(LOOP), x, np.array(3))
    assert report.ok and report.total == 3 and report.unreached == {"loop/body/choose/else_branch/never"}
    report = check(model_of(LOOP), x, np.array(3), variant={pool: "naive"})
    assert (report.first_wrong.name, report.first_wrong.turn) == (pool, 2)
    assert report.open(pool).verdict == "wrong" and (report.open(pool).case.inputs[0] == 216).all()


SCAN = """g (float[2] start, float[2, 4] x) => (float[2] y, float[2, 4] all) {
    y, all = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
        scan_output_axes = [1], scan_output_directions = [1],
        body = body (float[2] s, float[2] v) => (float[2] t, float[2] u) { t = Sub(v, s) u = Mul(t, start) }>
}"""


@pytest.mark.parametrize(
    ("text", "feeds"),
    [
        (LOOP, {"x": np.ones((2, 3), f32), "n": np.array(2)}),
        (LOOP, {"x": np.ones((2, 3), f32), "n": np.array(0)}),
        (SCAN, {"start": f32([1, 2]), "x": np.arange(8, dtype=f32).reshape(2, 4)}),
    ],
    ids=["loop", "no turn", "scan"],
)
def test_control_flow_runs_as_in_onnx_runtime(text, feeds):
    model = model_of(text)
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    for got, want in zip(wl.backend.prepare(model).run(feeds), wanted, strict=True):
        assert wl.diff(got, want, rtol=1e-6)


def test_a_node_that_runs_out_of_memory_does_not_end_the_check(monkeypatch):
    real = Op.expect

    def expect(op, node):
        if op.name == "Neg":
            raise MemoryError
        return real(op, node)

    monkeypatch.setattr(Op, "expect", expect)
    report = check(model_of("g (float[2] x) => (float[2] y) { [a] a = Neg(x) [b] y = Abs(a) }"))
    assert verdicts(report) == {"a": "not checked", "b": "exact"} and "MemoryError" in repr(report)


def test_generated_lengths_and_speeds_make_sense():
    text = "g (int64[1, n] ids, int64[1] ids_lengths, float[1] speed) => (float[1] y) { y = Neg(speed) }"
    made = generated(Graph(model_of(text)), {"n": 5}, 0)
    assert made["ids_lengths"].tolist() == [5] and made["speed"].tolist() == [1]


@pytest.mark.parametrize(("last", "ok"), [("Atan", True), ("Neg", False)])
def test_an_infinity_on_the_way_to_an_angle_is_no_fault(last, ok):
    model = model_of(f"g (float[1] x, float[1] z) => (float[1] y) {{ q = Div(x, z) y = {last}(q) }}")
    assert check(model, f32([100]), f32([1e-3]), float16=True).ok == ok


def test_nodes_that_fail_alike_share_a_line():
    model = model_of("g (float[2] x) => (float[2] y) { [a] a = Neg(x) [b] b = Neg(a) [c] y = Neg(b) }")
    assert "a (Neg, node 0) and 2 more like it" in repr(check(model, engine=lambda x: x)).splitlines()[-1]
