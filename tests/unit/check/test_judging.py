"""Which bound a result is held to, WGSL's freedoms, and a user's function as the formula."""

import math

import ml_dtypes
import numpy as np
import pytest
from mutants import judged_result, one_by_one, trials
from user_kernels import DOUBLE, row_kernel

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.check.judging.standards import Standard

f32 = np.float32
EACH = "for (var k = 0u; k < n; k++)"
LAYER_NORM = f"""
    var mean = 0.0; {EACH} {{ mean += x[base + k]; }} mean /= f32(n);
    var squares = 0.0; {EACH} {{ let d = x[base + k] - mean; squares += d * d; }}
    {EACH} {{ y[base + k] = (x[base + k] - mean) * inverseSqrt(squares / f32(n) + 1e-5); }}"""
ATTENTION = f"""
    var total = 0.0; {EACH} {{ y[base + k] = 0.0; }}
    for (var j = 0u; j < sizes.rows; j++) {{
        var score = 0.0; {EACH} {{ score += x[base + k] * x[j * n + k]; }}
        let weight = exp(score / f32(n)); total += weight;
        {EACH} {{ y[base + k] += weight * x[j * n + k]; }}
    }}
    {EACH} {{ y[base + k] /= total; }}"""


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def attention(x):
    weights = np.exp(np.einsum("ik,jk->ij", x, x) / x.shape[1])
    weights /= weights.sum(-1, keepdims=True)
    return weights @ x


def judged(line, compute, *inputs, **keywords):
    """The verdict and the causes for what `compute` gives, as an engine's result."""
    case = make_case(line, inputs, {"engine": "ort-cpu", **keywords})
    with np.errstate(all="ignore"):
        return judged_result(case, compute(*case.inputs))


def sigmoid_by_tanh(x):
    return (1 + np.tanh(x / 2)) / 2


def toward_zero(precise):
    nearest = precise.astype(f32)
    return np.where(np.abs(nearest) > np.abs(precise), np.nextafter(nearest, f32(0)), nearest)


@pytest.mark.parametrize(
    ("keywords", "is_ok"),
    [
        ({}, True),
        ({"bound": "library"}, False),
        ({"atol": 1e-6}, True),
        ({"atol": 1e-9}, False),
        ({"rtol": 1e-3}, True),
        ({"ulps": 1}, False),
        ({"ulps": 5000}, True),
    ],
)
def test_a_bound_or_a_tolerance_decides(keywords, is_ok):
    assert (judged("Sigmoid shape=4096", sigmoid_by_tanh, **keywords)[0] == "close") == is_ok


def test_the_librarys_bound_is_never_the_looser_one():
    def narrowed(a, b):
        return a.astype(np.float16).astype(f32) @ b

    assert judged("MatMul shape=8x4096;4096x8", narrowed, bound="library")[0] == "wrong"


def test_a_line_keeps_what_the_call_set_and_nothing_else():
    assert str(make_case("Relu shape=2", [], {})) == "Relu shape=2 dtype=float32 pattern=random seed=0"
    case = make_case("Relu shape=2", [], {"atol": 1e-6, "ulps": 3})
    assert str(case).endswith("seed=0 atol=1e-06 ulps=3") and make_case(str(case), [], {}) == case
    assert str(make_case(case, [], {"bound": "library"})).endswith("seed=0 bound=library")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("atol=-1", "atol must be"),
        ("rtol=nan", "rtol must be"),
        ("atol=x", "atol must be"),
        ("ulps=1.5", "whole number"),
        ("ulps=inf", "whole number"),
        ("bound=tight", "library"),
        ("bound=library atol=1", "cannot go with"),
    ],
)
def test_a_bad_tolerance_is_named(words, message):
    with pytest.raises(wl.Error, match=message):
        make_case(f"Relu {words}", [], {})


def test_a_tolerance_does_not_excuse_an_index():
    assert judged("ArgMax shape=4x900 axis=1", lambda x: x.argmax(1) + 1, atol=2)[0] == "wrong"


def test_each_freedom_is_named():
    def sum_toward_zero(x):
        total = np.zeros(len(x), f32)
        for column in x.T:
            total = toward_zero(total.astype(float) + column)
        return total

    def divide_poorly(a, b):
        return np.nextafter(np.nextafter(a / b, np.inf), np.inf)

    rounding, built_in = ("permitted", ["rounding direction"]), ("permitted", ["inexact built-in"])
    assert judged("Add shape=64", lambda a, b: toward_zero(a.astype(float) + b)) == rounding
    assert judged("Add shape=64", lambda a, b: np.nextafter(a + b, np.inf))[0] == "wrong"
    assert judged("ReduceSum shape=16x4096 axes=1", sum_toward_zero) == rounding
    assert judged("Div", lambda a, b: np.nextafter(np.nextafter(a / b, 9), 9), f32([6]), f32([3]))[0] != "wrong"
    assert judged("Div shape=256 dtype=float16", divide_poorly) == built_in
    assert judged("Tan shape=64", lambda x: (np.sin(x) + 2e-4) / np.cos(x))[0] == "permitted"
    assert (
        judged(
            "Gelu shape=64 approximate=tanh", lambda x: x * (1 + np.tanh(0.7978846 * (x + 0.044715 * x**3)) + 8e-6) / 2
        )
        == built_in
    )
    assert judged("Log shape=64", lambda x: np.log(np.abs(x))) == (
        "permitted",
        ["argument outside a built-in's domain"],
    )
    assert judged("Sin shape=64", np.cos)[0] == "wrong"


@pytest.mark.parametrize("values", ["constant", "sorted", "positive"])
def test_adding_one_by_one_is_honest_where_roundings_add_up(values):
    drawn = np.random.default_rng(0).standard_normal((8, 8192), f32)
    x = {"constant": np.full_like(drawn, 0.1), "sorted": np.sort(drawn), "positive": np.abs(drawn)}[values]
    assert judged("ReduceSum axes=1", one_by_one, x)[0] == "close"
    assert judged("MatMul", lambda a, b: one_by_one(a * b.T), x, np.full((8192, 1), 0.3, f32))[0] == "close"


def test_one_element_that_lacks_a_term_is_found_among_many():
    def product(a, b):
        y = a @ b
        y[5, 7] -= a[5, 100] * b[100, 7]
        return y

    assert judged("MatMul shape=64x8192;8192x64", product)[0] == "wrong"


def test_the_summary_sets_the_error_beside_an_honest_one():
    def engine(a, b):
        return a.astype(ml_dtypes.bfloat16).astype(f32) @ b.astype(ml_dtypes.bfloat16).astype(f32)

    report = wl.check("MatMul", shape=[(8, 4096), (4096, 8)], engine=engine)
    size = report.comparisons[0].error_size
    assert 1e-3 < size.actual < 4e-3 and 3e-7 < size.honest < 3e-6
    assert f"{size.actual:.1e}" in report.summary and f"{size.honest:.1e}" in report.summary
    assert report.causes == ["operands narrowed to bfloat16"]


def test_other_nan_bits_are_not_called_bit_for_bit():
    nan, other = np.uint32([0x7FC00000, 0xFFC00001]).view(f32)[:, None]
    assert "bit for bit" in wl.diff(nan, nan).summary
    assert wl.diff(nan, other).verdict == "exact" and "bit for bit" not in wl.diff(nan, other).summary


@pytest.mark.parametrize(
    ("body", "function", "shape", "honest", "faulty"),
    [
        (LAYER_NORM, layer_norm, (4, 2048), "+ 1e-5", ""),
        (LAYER_NORM, lambda x: layer_norm(np.asarray(x)), (4, 512), "f32(n) +", "f32(n - 1) +"),
        (ATTENTION, attention, (16, 16), "weight * x", "quantizeToF16(weight) * x"),
    ],
    ids=["layer norm", "untraceable", "attention"],
)
def test_against_needs_no_tolerance(body, function, shape, honest, faulty, adapter):
    def verdict(text):
        kernel = wl.Kernel(row_kernel("Relu", text).source)
        kernel = kernel.against(function, lambda x: {"workgroups": len(x), "rows": len(x), "n": x.shape[1]})
        return wl.check(kernel, shape=shape, adapter=adapter).comparisons[0].verdict.label

    assert (verdict(body), verdict(body.replace(honest, faulty))) == ("close", "wrong")


@pytest.mark.parametrize(
    ("function", "in_float32"),
    [
        (lambda x: np.where(x > -9, x * 0.3 + 0.1, 0), lambda x: x * f32(0.3) + f32(0.1)),
        (lambda x: np.log(1 + x**2), lambda x: np.log(1 + x * x)),
        (lambda x: x * (1 + np.vectorize(math.erf)(x)), lambda x: x * (1 + np.vectorize(math.erf)(x).astype(f32))),
    ],
)
def test_a_users_formula_may_cancel(function, in_float32):
    case = make_case(wl.Kernel(DOUBLE).against(function), [], {"shape": 20000})
    (expected,), got = Standard(case, case.cpu_answer).expected, in_float32(case.inputs[0])
    assert expected.agrees_with(got).all() and not expected.agrees_with(got * f32(1.0001)).all()


@pytest.mark.parametrize("length", [512, pytest.param(4096, marks=pytest.mark.slow)])
def test_a_saved_test_tells_honest_from_faulty(length):
    chosen = ("MatMul", "Conv ", "LayerNormalization", "ReduceMean", "Softmax ", "Sigmoid")
    misjudged = []
    for trial in (each for each in trials(length) if each.line.startswith(chosen) and "float16" not in each.line):
        case = make_case(trial.line, [], {"engine": "ort-cpu", "opset": 23})
        want = case.cpu_answer[0].value
        got = np.asarray(trial.compute(case), f32).reshape(want.shape)
        standard = Standard(case, case.cpu_answer)
        saved = standard.expected[0].allowance(want).expected()
        passes = np.allclose(got, want, **standard.tolerances()), bool(saved.agrees_with(got).all())
        misjudged += [] if passes == (trial.cause is None,) * 2 else [f"{trial}: {passes}"]
    assert misjudged == []


@pytest.mark.parametrize(
    "line",
    ["Tanh pattern=nan", "Transpose pattern=nan_middle", "MatMul pattern=subnormal", "Add pattern=constant"],
)
def test_zeros_everywhere_are_not_given_a_cause_that_matches_by_chance(line):
    shape = make_case(line, [], {}).cpu_answer[0].value.shape
    assert set(judged(line, lambda *inputs: np.zeros(shape))[1]) <= {"unexplained", "subnormals flushed"}


def test_one_rows_rounding_is_not_taken_for_a_small_epsilon():
    def backwards(x, scale):
        return x / np.sqrt(one_by_one(np.square(x[:, ::-1])) / f32(2048) + f32(1e-6)) * scale

    line = "RMSNormalization shape=1x2048 epsilon=1e-6"
    assert {judged(line, backwards, seed=seed)[0] for seed in range(20)} == {"close"}
