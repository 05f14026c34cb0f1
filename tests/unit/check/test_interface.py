"""Arguments as users give them, and case lines."""

import pickle
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from user_kernels import DOUBLE

import wgpulab as wl
from wgpulab.check import case_line
from wgpulab.check.arguments import make_case
from wgpulab.check.results import wording
from wgpulab.core import dtypes, shapes
from wgpulab.numerics import bits
from wgpulab.runtime import adapters

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_run_takes_any_layout_and_leaves_it_alone(adapter):
    read_only = X.copy()
    read_only.flags.writeable = False
    for x in (X.astype(">f4"), np.asfortranarray(X), np.repeat(X, 2, 1)[:, ::2], read_only, X.tolist()):
        y = wl.run("ai.onnx.reducesum", x, axes=[1], keepdims=False, adapter=adapter)
        assert (y.tolist(), y.dtype, y.flags.writeable) == ([3, 12], np.float32, True)
        np.testing.assert_array_equal(x, X)


def test_axes_come_as_an_input_a_keyword_or_in_attrs(adapter):
    for inputs, keywords in [
        ((X, np.int64([0])), {}),
        ((X, [0]), {}),
        ((X, None), {"axes": 0}),
        ((X,), {"attrs": {"axes": (0,)}, "opset": 11}),
        ((X,), {"axes": np.array([-2]), "opset": 18}),
    ]:
        assert wl.run("ReduceMax", *inputs, **keywords, adapter=adapter).tolist() == [[3, 4, 5]]


def test_a_report_keeps_the_input_that_ran(adapter):
    x = X.copy()
    report = wl.check("Softmax", x, adapter=adapter)
    x[:] = 0
    np.testing.assert_array_equal(wl.check(report.case, adapter=adapter).gpu, report.gpu)


@pytest.mark.parametrize(
    ("op", "inputs", "keywords", "message"),
    [
        ("Hardmx", [X], {}, "Did you mean 'Hardmax'"),
        ("StringConcat", [X], {}, "no kernel for StringConcat"),
        (X, [], {}, "must be an op's name"),
        ("Hardmax", [X], {"axs": 0}, "Did you mean 'axis'"),
        ("Hardmax", [X], {"axis": 2}, "Axis 2 is out of range for an input of rank 2"),
        ("Hardmax", [X], {"axis": 1.5}, "axis must be a whole number"),
        ("Hardmax", [X], {"axis": 0, "attrs": {"axis": 1}}, "given twice"),
        ("Hardmax", [np.float32(1)], {}, "a scalar has no axes"),
        ("Hardmax", [X.astype(np.int32)], {}, "does not take int32"),
        ("Hardmax", [X.astype(np.complex64)], {}, "has dtype complex64"),
        ("Hardmax", [[[1], [1, 2]]], {}, "is not an array"),
        ("ReduceMax", [[2**63 + 1, -1]], {}, "neither int64 nor uint64"),
        ("Einsum", ["ij", X], {}, "equation=, go by keyword"),
        ("Hardmax", [X, X], {}, "It got 2"),
        ("Hardmax", [X], {"pattern": "nan"}, "cannot go with your own arrays"),
        ("Hardmax", [X], {"variant": "fast"}, "Unknown variant 'fast'"),
        ("Hardmax", [X], {"adapter": "voodoo"}, "No adapter matches 'voodoo'"),
        ("Hardmax", [X], {"opset": 999}, "newer than the installed onnx"),
        ("Hardmax", [], {"shape": "2x-3"}, "negative dimension"),
        ("Hardmax", [], {"shape": (10**6, 10**6)}, "too large"),
        ("Hardmax", [], {"shape": (1,) * 33}, "Rank 33"),
        ("Hardmax", [], {"shape": "1,024"}, "is not a shape"),
        ("Hardmax", [], {"seed": -1}, "seed must be"),
        ("Hardmax", [], {"pattern": "duplicate indices"}, "takes none"),
        ("ArgMax", [X[:0]], {}, "it is empty"),
        ("ArgMax", [X], {"keepdims": 2}, "must be 0 or 1"),
        ("ArgMax", [X], {"select_last_index": 1, "opset": 11}, "before opset 12"),
        ("ReduceMax", [X > 1], {"opset": 18}, "does not take bool"),
        ("ReduceSum", [X], {"axes": [0, -2]}, "names one axis twice"),
        ("ReduceSum", [X, [0]], {"axes": [0]}, "given twice"),
        ("MatMul", [X, X], {}, "inner sizes differ"),
        ("MatMul", [X[:, :1], X], {}, "inner sizes differ"),
        ("MatMul", [X, X.T.astype(np.float16)], {}, "must be float32"),
        ("MatMul", [np.ones((2, 1, 1)), np.ones((3, 1, 1))], {}, "cannot broadcast"),
        ("MatMul", [], {"shape": "100000x1;1x100000"}, "too large"),
        ("Einsum", [X], {}, "needs the attribute equation"),
        ("Einsum", [X], {"equation": "ij", "opset": 11}, "came in opset 12"),
        ("Einsum", [X], {"equation": "ii"}, "'i' has size"),
        ("Einsum", [X[:1]], {"equation": "ii"}, "'i' has size"),
        ("Einsum", [X], {"equation": "ij->k"}, "is in no input"),
        ("Einsum", [X], {"equation": "ij->ii"}, "repeats"),
        ("Einsum", [X], {"equation": "i};j"}, "only letters"),
        ("Einsum", [X], {"equation": "ijk"}, "does not fit input 0"),
        ("Einsum", [X], {"equation": "ij,jk"}, "2 input terms, but got 1"),
        ("ScatterND", [X, np.int64([[0]]), X], {}, r"must have shape \(1, 3\)"),
        ("ScatterND", [X, np.int64([[0]]), X[:1]], {"reduction": "max", "opset": 16}, "allows: none, add, mul"),
        ("ScatterElements", [X, np.zeros((1, 4), np.int64), X], {}, "no larger off axis 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(op, inputs, keywords, message):
    with pytest.raises(wl.Error, match=message):
        wl.check(op, *inputs, **keywords)


@pytest.mark.parametrize(
    ("op", "inputs", "keywords"),
    [
        ("Hardmax", [], {"shape": (4, 1025), "pattern": "subnormal", "seed": 7, "variant": "naive", "axis": -1}),
        ("ReduceL1", [], {"shape": (), "axes": [], "dtype": np.float16, "opset": 18}),
        ("Einsum", [], {"shape": [(2, 3), ()], "equation": "i j, -> j"}),
        ("ReduceMax", [np.uint32([0x7FA00001, 1, 2**31]).view(np.float32), [0]], {}),
        ("Softmax", [np.random.default_rng(0).standard_normal((9, 99), np.float32)], {"axis": 0}),
    ],
)
def test_a_case_comes_back_from_its_line_and_from_its_python(op, inputs, keywords, adapter):
    report = wl.check(op, *inputs, **keywords, adapter=adapter)
    line = str(report.case)
    assert "\n" not in line and case_line.split(line) == shlex.split(line)
    python = wording.python_line(report.case, adapter)
    for again in (wl.check(line, adapter=adapter), eval(python, {"wl": wl, "x0": report.case.inputs[0]})):
        assert (again.case, again.adapter, again.verdict) == (report.case, adapter, report.verdict)
        assert [x.tobytes() for x in again.case.inputs] == [x.tobytes() for x in report.case.inputs]
    assert pickle.loads(pickle.dumps(report)).case == report.case


@given(dtype=st.sampled_from(dtypes.ALL), count=st.sampled_from([0, 1, 5, 65]), data=st.data())
def test_a_line_keeps_every_bit(dtype, count, data):
    highest = 1 if dtype == dtypes.BOOL else dtype.mask
    patterns = data.draw(st.lists(st.integers(0, highest), min_size=count, max_size=count))
    x = bits.from_bits(np.array(patterns, dtype.unsigned), dtype)
    _, (back,), _ = case_line.from_line(case_line.to_line("Op", [x], {}))
    assert (back.dtype, back.tobytes()) == (x.dtype, x.tobytes())


@given(
    line=st.sampled_from(["Softmax shape=2x3 axis=1", "ArgMax input=i8:2:1,-2 opset=12", "Einsum equation=ij,jk"]),
    data=st.data(),
)
def test_a_damaged_line_parses_or_gets_our_error(line, data):
    at = data.draw(st.integers(0, len(line)))
    damaged = line[:at] + data.draw(st.text(" =,:;'\"x-0é", max_size=2)) + line[at + data.draw(st.integers(0, 2)) :]
    try:
        assert make_case(damaged, [], {}).inputs
    except wl.Error as error:
        assert str(error)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Hardmax format=2", "format '2'"),
        ("Hardmax input=f32:3:1,2", "needs 3 values, not 2"),
        ("ArgMax input=i8:1:200", "not a valid int8"),
        ("Hardmax input=f32:99:zlib:AAAA", "input="),
        ("Hardmax axis='1", "not closed"),
        ("Hardmax 4x4", "Expected name=value"),
    ],
)
def test_a_bad_line_says_what_is_wrong(line, message):
    with pytest.raises(wl.Error, match=message):
        wl.check(line)


@pytest.mark.parametrize("text", ["2x3", "2, 3", "(2,3)", "[2 3]", "2×3", " 2 X 3 ", "(2, 3,)"])
def test_shapes_are_typed_freely(text):
    assert shapes.parse(text) == (2, 3)


def test_adapters_are_chosen_by_name_or_by_the_environment(adapter, monkeypatch):
    monkeypatch.setenv("WGPULAB_ADAPTER", adapter.name.upper())
    report = wl.check("Softmax")
    assert report.adapter == adapter and not adapter.backend.startswith("OpenGL")
    for shown in (repr(report), report._repr_html_(), repr(wl.bench("Softmax", samples=1))):
        assert ("software adapter" in shown) == adapter.software


def test_without_an_adapter_nothing_runs(monkeypatch):
    monkeypatch.setattr(adapters.drivers, "handles", dict)
    with pytest.raises(wl.Error, match="No WebGPU adapter"):
        wl.run("Softmax", X)


def test_bench_gives_the_median_of_its_samples(adapter):
    timing = wl.bench("Softmax", X, axis=0, variant="split", samples=3, adapter=adapter)
    assert (timing.variant, len(timing.samples)) == ("split", 3)
    assert timing.gpu_seconds == sorted(timing.samples)[1] > 0


def test_ops_lists_names_with_their_facts():
    assert "Hardmax" in wl.ops()
    assert all("naive" in op.variants and op.dtypes and op.opsets for op in wl.ops())


def test_the_python_line_brings_a_kernels_launch_and_reference(monkeypatch):
    def twice(x):
        return 2 * x

    def too_few(x):
        return {"workgroups": x.size // 64}

    def line(kernel):
        return wording.python_line(wl.check(kernel, shape=65).case, None)

    raw = wl.Kernel(DOUBLE, name="raw")
    kernel = raw.against(twice, too_few, atol=0.5)
    assert "variant=raw.against(twice, too_few, atol=0.5))" in line(kernel)
    assert eval(line(kernel), {"wl": wl} | locals()).causes == ["tail unwritten"]
    assert 'variant=raw.as_op("Abs", ...))' in line(raw.as_op("abs", lambda: {}))
    assert line(kernel.with_source(DOUBLE + "// edited")) == ""
    monkeypatch.setattr("__main__.mine", kernel, raising=False)
    assert line(kernel).endswith("variant=mine)")
