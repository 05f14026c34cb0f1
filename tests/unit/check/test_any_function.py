"""Verdicts against a user's own function. Each honest kernel has a faulty twin."""

import math
import runpy

import numpy as np
import pytest
from user_kernels import each_element, small_kernel

import wgpulab as wl

f32 = np.float32
HIDDEN = pytest.mark.parametrize("hide", [lambda x: x, np.asarray], ids=["followed", "hidden"])


def one_workgroup(*inputs):
    return {"workgroups": 1}


@pytest.fixture
def with_f16(adapter):
    if "shader-f16" not in adapter.features:
        pytest.skip("this adapter has no f16")
    return adapter


@HIDDEN
@pytest.mark.parametrize(("base", "is_ok"), [("10000.0", True), ("10001.0", False)])
def test_angles_from_positions(base, is_ok, hide):
    def rope(x):
        angles = np.tile(np.arange(len(x))[:, None] * 10000.0 ** (-np.arange(16) / 16), 2)
        return hide(x) * np.cos(angles) + np.concatenate([-x[:, 16:], x[:, :16]], 1) * np.sin(angles)

    body = f"""let d = i % 32u; let angle = f32(i / 32u) * pow({base}, -f32(d % 16u) / 16.0);
        y[i] = x[i] * cos(angle) + select(x[i ^ 16u], -x[i ^ 16u], d < 16u) * sin(angle);"""
    assert wl.check(small_kernel("x:f32 +y:f32", body, 32).against(rope), shape=(512, 32)).ok == is_ok


@pytest.mark.parametrize(("root", "is_ok"), [("sqrt(rest)", True), ("sqrt(rest + 1e-3)", False)])
def test_a_factorisation(root, is_ok):
    body = f"""for (var r = 0u; r < 16u; r++) {{ for (var c = 0u; c < 16u; c++) {{
        var rest = a[r * 16u + c];
        if c > r {{ y[r * 16u + c] = 0.0; continue; }}
        for (var k = 0u; k < c; k++) {{ rest -= y[r * 16u + k] * y[c * 16u + k]; }}
        if c == r {{ y[r * 17u] = {root}; }} else {{ y[r * 16u + c] = rest / y[c * 17u]; }} }} }}"""
    half = np.random.default_rng(0).standard_normal((16, 20))
    kernel = small_kernel("a:f32 +y:f32", body).against(np.linalg.cholesky, one_workgroup)
    assert wl.check(kernel, f32(half @ half.T)).ok == is_ok


@HIDDEN
@pytest.mark.parametrize(("threshold", "is_ok"), [("0.1", True), ("0.1001", False)])
def test_a_threshold_may_fall_either_way_within_rounding(threshold, is_ok, hide):
    kernel = each_element(f"select(0.0, v, v > {threshold})").against(lambda x: np.where(hide(x) > 0.1, x, 0))
    assert wl.check(kernel, f32([0.1, 0.05, 0.10005, 0.2] * 4)).ok == is_ok


@HIDDEN
@pytest.mark.parametrize(("rounding", "is_ok"), [("round", True), ("floor", False), ("trunc", False)])
def test_a_quantiser(rounding, is_ok, hide):
    kernel = each_element(f"i32({rounding}(v / 0.1))", gives="i32").against(lambda x: np.round(hide(x) / 0.1))
    assert wl.check(kernel, f32(np.arange(-200, 200) * 0.025)).ok == is_ok


@pytest.mark.parametrize(("place", "is_ok"), [("f32(i) * 0.7", True), ("f32(i) * 0.7 + 0.15", False)])
def test_a_position_may_round_either_way(place, is_ok):
    kernel = small_kernel("x:f32 +y:f32", f"y[i] = x[u32({place})];")
    assert wl.check(kernel.against(lambda x: x[(np.arange(x.size) * 0.7).astype(int)]), shape=256).ok == is_ok


def test_an_exact_comparison_of_positions_has_no_leeway():
    kernel = each_element("select(0.0, v, f32(i) >= 5.0)").against(lambda x: x * (np.arange(x.size) > 5))
    assert wl.check(kernel, shape=16).verdict == "wrong"


@HIDDEN
@pytest.mark.parametrize("size", [3, 4096, 2**18])
def test_a_constant_that_is_a_little_off_fails_at_any_size(size, hide):
    def verdict(constant):
        return wl.check(each_element(f"{constant} * v").against(lambda x: np.pi * hide(x)), shape=size).ok

    assert verdict(math.pi) and not verdict(math.pi * (1 + 2e-5))


@pytest.mark.parametrize(("expression", "function"), [("log(1.0 + v)", np.log1p), ("exp(v) - 1.0", np.expm1)])
def test_a_form_that_loses_digits_near_zero_fails_there(expression, function):
    kernel = each_element(expression).against(function)
    assert not wl.check(kernel, np.linspace(1e-7, 1e-6, 100, dtype=f32)).ok
    assert wl.check(kernel, np.linspace(2, 3, 100, dtype=f32)).ok


def mixed_product(result="sum", operand="a[i / 8u * 256u + k]"):
    body = f"var sum = 0.0; for (var k = 0u; k < 256u; k++) {{ sum += {operand} * f32(b[k * 8u + i % 8u]); }}"
    return small_kernel("a:f32 b:f16 +c:f32", f"{body}\nc[i] = {result};")


@pytest.mark.parametrize(("result", "is_ok"), [("sum", True), ("sum * 1.001", False), ("f32(f16(sum))", False)])
def test_each_output_is_judged_in_its_own_type(result, is_ok, with_f16):
    for kernel in (mixed_product(result).against(np.matmul), mixed_product(result).as_op("MatMul")):
        report = wl.check(kernel, shape=[(8, 256), (256, 8)], adapter=with_f16)
        assert (report.ok, report.gpu.dtype) == (is_ok, f32), report


def test_an_op_takes_float32_activations_beside_float16_weights(with_f16):
    a, b = np.random.default_rng(0).standard_normal((2, 8, 256), f32)
    report = wl.check(mixed_product().as_op("MatMul"), a, np.float16(b.T), adapter=with_f16)
    assert report.ok and np.allclose(report.cpu, a @ np.float16(b.T).astype(float), atol=1e-5)


def test_a_narrowing_fails_also_where_the_driver_skips_it(monkeypatch, with_f16):
    kernel = each_element("f32(f16(v * 3.0))").against(lambda x: 3 * x)
    honest = wl.check(each_element("v * 3.0").against(lambda x: 3 * x), shape=64, adapter=with_f16)
    results = honest.launch.run_against([honest.cpu])
    monkeypatch.setattr(type(honest.launch), "run_against", lambda *_: results)
    report = wl.check(kernel, shape=64, adapter=with_f16)
    assert (report.verdict, report.causes) == ("wrong", ["narrowing that this driver skips"])
    assert wl.check(kernel, shape=64, adapter=with_f16, precision="float16").ok


def saved_test_passes(report, folder):
    (test,) = (
        x
        for name, x in runpy.run_path(wl.save(report, folder / "saved.py", overwrite=True)).items()
        if name.startswith("test_")
    )
    try:
        test()
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("role", ["against", "as_op"])
def test_precision_admits_narrowed_operands_and_survives_in_a_saved_test(role, tmp_path):
    def check(result, **keywords):
        body = "var sum = 0.0; for (var k = 0u; k < 64u; k++) { sum += quantizeToF16(a[i / 8u * 64u + k]) * b[k * 8u + i % 8u]; }"
        kernel = small_kernel("a:f32 b:f32 +c:f32", f"{body}\nc[i] = {result};")
        kernel = kernel.against(np.matmul) if role == "against" else kernel.as_op("MatMul")
        return wl.check(kernel, shape=[(8, 64), (64, 8)], **keywords)

    assert not check("sum").ok
    for result, is_ok in (("sum", True), ("sum * 1.02", False)):
        report = check(result, precision="float16")
        assert (report.ok, saved_test_passes(report, tmp_path)) == (is_ok, is_ok)


def is_a_largest(got, x):
    return x[got[0]] == np.max(x)


@pytest.mark.parametrize("accept", [is_a_largest, lambda got, x: bool(x[got[0]] == x.max())], ids=["def", "lambda"])
@pytest.mark.parametrize(("comparison", "is_ok"), [(">=", True), ("<", False)])
def test_accept_admits_other_answers_and_survives_in_a_saved_test(comparison, is_ok, accept, tmp_path):
    body = (
        f"var best = 0u; for (var k = 0u; k < 4u; k++) {{ if x[k] {comparison} x[best] {{ best = k; }} }} y[0] = best;"
    )
    kernel, x = small_kernel("x:f32 +y:u32", body), f32([1, 7, 7, 0])
    assert not wl.check(kernel.against(lambda x: x.argmax(keepdims=True)), x).ok
    report = wl.check(kernel.against(lambda x: x.argmax(keepdims=True), accept=accept), x)
    assert (report.ok, saved_test_passes(report, tmp_path)) == (is_ok, is_ok)


def test_accept_does_not_excuse_an_element_that_was_never_written():
    kernel = small_kernel("x:f32 +y:f32", "if i > 0u { y[i] = x[i]; }").against(lambda x: x, accept=lambda got, x: True)
    assert wl.check(kernel, shape=4).verdict == "wrong"


@pytest.mark.parametrize("function", [np.round, lambda x: np.round(x).astype(np.int8)])
def test_an_integer_output_takes_its_declared_type(function):
    report = wl.check(each_element("i32(round(v))", gives="i32").against(function), shape=100)
    assert (report.verdict, report.cpu.dtype) == ("exact", np.int32)


def test_an_answer_that_does_not_fit_is_an_error():
    with pytest.raises(wl.Error, match="10000000000 at .0., which does not fit"):
        wl.check(each_element("v * v", "i32", "i32").against(lambda x: x.astype(np.int64) ** 2), np.int32([100_000]))


def test_tame_words_are_named_and_the_pattern_that_it_advises_finds_the_fault():
    kernel = each_element("countOneBits(v & 0xffu)", "u32", "u32").against(np.bitwise_count)
    assert 'pattern="bits"' in " ".join(wl.check(kernel, shape=64).notes)
    assert wl.check(kernel, shape=64, pattern="bits").verdict == "wrong"


def test_a_race_has_one_cause_in_a_check_and_a_sweep():
    body = "tile[t] = x[i]; y[i] = tile[63u - t];"
    kernel = small_kernel("x:f32 +y:f32", body, 64, "var<workgroup> tile: array<f32, 64>;").against(lambda x: x[::-1])
    (cell,) = wl.sweep(kernel, shapes=[64], patterns=["random"], progress=False).cells
    assert (wl.check(kernel, shape=64).causes, cell.causes.partition(";")[0]) == (["race"], "race")
