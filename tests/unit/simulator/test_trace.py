"""wl.trace: where an element came from, values by thread and turn, special values, and memory accesses."""

import numpy as np
import pytest

import wgpulab as wl
from wgpulab import trace
from wgpulab.runtime.simulated import simulator

ROW_SUM = """struct Best { at: u32, pair: vec2f }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<workgroup> parts: array<f32, 4>;
@compute @workgroup_size(4)
fn main(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) t: u32) {
    var sum = 0.0;
    for (var k = t; k < 9u; k += 4u) {
        sum += x[row.x * 10u + k];
    }
    parts[t] = sum;
    workgroupBarrier();
    if t == 2u {
        let sum = Best(t, vec2(parts[0] + parts[1], parts[2] + parts[3]));
        y[row.x] = sum.pair.x + sum.pair.y;
    }
}"""
X = np.arange(30, dtype=np.float32).reshape(3, 10)


def traced(body, x, declarations=""):
    source = f"""@group(0) @binding(0) var<storage, read> x: array<f32>; {declarations}
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) t: u32) {{\n{body} }}"""
    kernel = wl.Kernel(source).as_op("Identity", lambda x: {"workgroups": 1})
    return trace(wl.check(kernel, np.float32(x), adapter=simulator()))


@pytest.fixture(scope="module")
def row_sum():
    """It leaves out each row's last element."""
    return trace(wl.check(wl.Kernel(ROW_SUM).as_op("ReduceSum", lambda x: {"workgroups": 3}), X, axes=[1]))


def test_an_element_has_its_thread_its_line_and_the_inputs_that_were_really_used(row_sum):
    origin = row_sum.origin((1, 0))
    assert (origin.thread, origin.line) == (((1, 0, 0), 2), 15)
    assert origin.offsets[0].tolist() == list(range(10, 19))
    assert repr(origin) == "y[1, 0] is written by thread 2 of workgroup 1 at line 15, from x[1, 0:9]."


def test_a_discarded_value_is_no_source_and_an_unwritten_element_has_none():
    found = traced("if t > 0u { y[t] = select(x[0], x[t - 1u], t > 0u); }", range(32))
    assert found.origin(5).inputs["x"].tolist() == [[4]]
    assert found.origin(0).thread is None


def test_a_value_that_only_branches_choose_comes_from_what_they_tested():
    found = traced("var v = 0.0; if x[t] > x[31u - t] { v = 1.0; } y[t] = v;", range(32))
    assert found.origin(3).offsets[0].tolist() == [3, 28]


def test_the_librarys_kernels_are_traced_through_their_passes():
    product = trace(wl.check("MatMul", shape=[(5, 7), (7, 6)], adapter=simulator())).origin((2, 3))
    assert product.offsets[0].tolist() == list(range(14, 21)) and product.offsets[1].tolist() == list(range(3, 42, 6))
    total = trace(wl.check("ReduceSum", shape=70000, adapter=simulator()))
    assert len(total.passes) > 1 and len(total.origin(0).offsets[0]) == 70000


def test_a_variable_is_seen_turn_by_turn(row_sum):
    values = row_sum.values("sum", 9, workgroup=1)
    assert values.of(0).tolist() == [10, 24, 42] and values.of(3).tolist() == [13, 30]
    assert values.active.sum(1).tolist() == [4, 4, 1]
    assert row_sum.values("k", 8).of(1).tolist() == [1, 5, 9]


def test_a_variable_is_seen_at_any_line_of_its_scope(row_sum):
    assert row_sum.values("sum", 12).array.tolist() == [[12, 6, 8, 10]]
    assert row_sum.values("sum.pair", 15).of(2).tolist() == [[18, 18]]
    assert row_sum.values("parts", 13).of(0).tolist() == [[12, 6, 8, 10]]
    assert row_sum.values("row", workgroup=(2,)).of(0).tolist() == [[2, 0, 0]]
    assert {("sum", 7), ("sum", 9), ("sum.at", 14), ("parts", 11)} <= set(row_sum.variables())


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda t: t.values("summ"), "Did you mean 'sum'"),
        (lambda t: t.values("k", 12), r"at lines \[8, 9\]"),
        (lambda t: t.values("sum", 15), "sum.at, sum.pair"),
        (lambda t: t.values("t", workgroup=3), "inside"),
        (lambda t: t.values("t").of(4), "from 0 to 3"),
        (lambda t: t.origin((3, 0)), "inside"),
        (lambda t: t.origin("first"), "inside"),
        (lambda t: t.accesses(pass_index=1), "pass_index"),
        (lambda t: trace(wl.check("Reshape")), "No shader runs"),
        (lambda t: trace(wl.check("Relu", engine="onnx-reference")), "cannot be traced"),
        (lambda t: trace(wl.diff([1.0], [1.0])), "has a shader"),
    ],
)
def test_a_bad_question_says_what_would_do(row_sum, ask, words):
    with pytest.raises(wl.Error, match=words):
        ask(row_sum)


def test_the_first_line_to_make_each_special_value_is_named():
    x = np.where(np.arange(32) == 7, 100, 1)
    found = traced("let e = exp(x[t]);\nlet q = e / e;\nlet tiny = exp(-x[t]);\ny[t] = q + tiny + q;", x)
    assert [(each.kind, each.line, each.thread.local) for each in found.specials] == [
        ("infinity", 4, 7),
        ("NaN", 5, 7),
        ("subnormal", 6, 7),
    ]
    assert "`e / e` of inf and inf" in found.specials[1].message


def test_accesses_have_their_addresses_their_coalescing_and_their_bank_conflicts():
    body = "a[t][0] = x[t * 32u];\nb[t][0] = x[t];\nworkgroupBarrier();\nif t < 8u { y[t] = a[0][0] + b[t][0]; }"
    tiles = "var<workgroup> a: array<array<f32, 32>, 32>; var<workgroup> b: array<array<f32, 33>, 32>;"
    found = {(each.line, each.text): each for each in traced(body, range(1024), tiles).accesses()}
    assert (found[4, "x[t * 32u]"].coalescing, found[5, "x[t]"].coalescing) == (1 / 8, 1)
    assert [found[key].bank_conflicts for key in [(4, "a[t][0]"), (5, "b[t][0]"), (7, "a[0][0]")]] == [32, 1, 1]
    assert found[7, "y[t]"].addresses.tolist() == [[*range(0, 32, 4), *[-1] * 24]]


def test_every_answer_draws_itself_as_simulated_and_keeps_the_shaders_text_as_text(row_sum):
    found = traced("var b = t; y[u32(t <b|| b> t) + t] = x[t];", range(32))
    answers = [found, found.accesses(), found.accesses()[0], found.values("b"), row_sum, row_sum.origin(0)]
    for answer in [*answers, row_sum.values("parts"), row_sum.values("sum.pair", 15)]:
        html = answer._repr_html_()
        assert "simulated" in html and "<b||" not in html and repr(answer)
    assert "x[0, 0:9]" in row_sum._repr_html_()
