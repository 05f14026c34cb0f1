"""Each hypothesis, on a kernel that has the fault and on one that is wrong in another way."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from user_kernels import DOUBLE, row_kernel

import wgpulab as wl
from wgpulab.check.user.kernel_launch import KernelLaunch

EACH = "for (var k = 0u; k < n; k++)"
SUM = f"var s = 0.0; {EACH} {{ s += x[base + k]; }} y[row] = s;"
ARG = f"var best = 0u; {EACH} {{ if x[base + k] > x[base + best] {{ best = k; }} }} y[row] = best;"
HARD = ARG.replace("y[row] = best;", f"{EACH} {{ y[base + k] = f32(k == best); }}")
IS_NAN = "(bitcast<u32>(x[base + k]) & 0x7fffffffu) > 0x7f800000u"
SUM64 = f"var s = 0; {EACH} {{ s += x[base + k].x; }} y[row] = vec2(s, s >> 31u);"

# cause: op, the faulty body, the types of x and y, the case
FAULTS = [
    ("subnormals flushed", "ReduceSum", SUM.replace("x[base + k]", "select(x[base + k], 0.0, abs(x[base + k]) < 1.2e-38)"), (), "shape=2x9 pattern=subnormal axes=1"),
    ("NaN dropped", "ReduceSum", SUM.replace("x[base + k]", f"select(x[base + k], 0.0, {IS_NAN})"), (), "shape=6x9 pattern=nan_middle axes=1"),
    ("NaN taken as the winner", "Hardmax", HARD, (), "shape=6x9 pattern=nan_leading"),
    ("last tie taken", "ArgMax", ARG.replace(" > ", " >= "), ("f32", "u32"), "shape=6x9 pattern=ties axis=1"),
    ("last tie taken", "Hardmax", HARD.replace(" > ", " >= "), (), "shape=6x9 pattern=ties"),
    ("half-precision accumulator", "ReduceSum", SUM.replace("s += x[base + k]", "s = quantizeToF16(s + x[base + k])"), (), "shape=6x300 axes=1"),
    ("intermediate overflow", "ReduceMean", SUM.replace("= s;", "= s / f32(n);"), (), "input=f32:1x2:3e38,3e38 axes=1"),
    ("int64 cut to 32 bits", "ReduceSum", SUM64, ("vec2<i32>", "vec2<i32>"), "shape=6x9 dtype=int64 pattern=large axes=1"),
    ("tail unwritten", "Hardmax", HARD.replace("{ y[base + k] =", "{ if k >= 8u { break; } y[base + k] ="), (), "shape=6x9"),
    ("rows past the dispatch limit unwritten", "ReduceSum", SUM, (), "shape=65540x1 axes=1"),
]  # fmt: skip


@pytest.mark.parametrize(("cause", "op", "body", "types", "line"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_a_fault_is_named_and_no_other(cause, op, body, types, line, adapter):
    report = wl.check(f"{op} {line}", variant=row_kernel(op, body, *types), adapter=adapter)
    assert report.causes == [cause] and cause in repr(report) and cause in report._repr_html_()


@pytest.mark.parametrize(("cause", "op", "body", "types", "line"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_another_fault_on_the_same_input_is_not_given_that_name(cause, op, body, types, line, adapter):
    garbage = {"f32": "0.3 * f32(i + 7u)", "u32": "99u", "vec2<i32>": "vec2(i32(i), 7)"}[(*types, "f32", "f32")[1]]
    body = f"for (var i = row; i < arrayLength(&y); i += 65535u) {{ y[i] = {garbage}; }}"
    body = body.replace("65535u", "min(sizes.rows, 65535u)")
    assert wl.check(f"{op} {line}", variant=row_kernel(op, body, *types), adapter=adapter).causes == ["logic error"]


def test_a_sign_that_is_not_extended(adapter):
    source = """@compute @workgroup_size(1) fn main() {
        var best = -128;
        for (var k = 0u; k < x_size(); k++) { best = max(best, i32(x_bits(k))); }
        y_set(0u, best);
    }"""
    x = np.int8([3, -1, 7])
    for old, new, causes in (
        ("", "", ["sign not extended"]),
        ("i32(x_bits(k))", "x_get(k) - 1", ["logic error"]),
        ("i32(x_bits(k))", "x_get(k)", []),
    ):
        assert wl.check(wl.Kernel(source.replace(old, new)).as_op("ReduceMax"), x, adapter=adapter).causes == causes


def test_a_result_that_varies_between_runs(adapter, monkeypatch):
    """A real race shows only by luck, so this kernel's result is changed from run to run instead."""
    kernel = wl.Kernel(DOUBLE).against(lambda x: 3 * x)
    x, runs, run = np.float32([1, 2]), itertools.count(1), KernelLaunch.run_against
    steady = wl.check(kernel, x, adapter=adapter)

    def with_new_result(*arguments):
        ((output, poison),) = run(*arguments)
        return [(replace(output, array=output.array * np.float32([1 / next(runs), 1])), poison)]

    monkeypatch.setattr(KernelLaunch, "run_against", with_new_result)
    varying = wl.check(kernel, x, adapter=adapter)
    assert steady.causes == ["logic error"]
    assert [(cause, cause.elements) for cause in varying.causes] == [
        ("result varies between runs", 1),
        ("logic error", 1),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Softmax input=f32:2:1000,999", "intermediate overflow"),
        ("ReduceL2 input=f32:2:1e30,1", "intermediate overflow"),
        ("MatMul input=f32:3:3e38,3e38,-3e38 input=f32:3:1,1,1", "intermediate overflow"),
        ("ArgMax shape=6x9 axis=1 dtype=int64 pattern=large", "int64 cut to 32 bits"),
    ],
)
def test_naive_kernels_are_explained(line, cause, adapter):
    assert wl.check(line, variant="naive", adapter=adapter).causes == [cause]


@pytest.mark.parametrize(
    ("body", "x", "cause"),
    [
        (SUM.replace("k < n", "k + 1u < n"), np.ones((1, 4097)), "a missing term (the first of a sum)"),
        ("y[row] = (x[0] + x[2]) + x[1];", [[3e38, -3e38, 3e38]], "intermediate overflow"),
        ("y[row] = x[n];", [[1, 2]], "read past the end"),
        (f"{EACH} {{ y[row] += x[k]; }}", [[1, 2]], "output read before it is written"),
    ],
)
def test_faults_that_resemble_others(body, x, cause, adapter):
    assert wl.check(row_kernel("ReduceSum", body), np.float32(x), axes=[1], adapter=adapter).causes == [cause]


def test_a_round_result_is_no_sign_of_narrowing():
    def in_order(x):
        return np.cumsum(x, dtype=np.float32)[-1:]

    report = wl.check("ReduceSum", np.float32([1, *[4e-8] * 4095]), engine=in_order, rtol=1e-6)
    assert not report.ok and not any("narrowed" in each for each in report.causes)
