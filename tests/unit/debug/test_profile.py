"""A profile's counts against hand calculations, and its advice."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from user_kernels import DOUBLE, each_element, row_kernel, small_kernel

import wgpulab as wl
from wgpulab.cli import main
from wgpulab.speed import profile as profiling

KERNELS = runpy.run_path(Path(__file__).parents[3] / "benchmarks/advice.py")["KERNELS"]
N = 64
WARPS = N * N // 32  # with a thread for each element


def simulated(kernel, **keywords):
    return wl.profile(kernel, adapter="simulator", **keywords)


def of(name, side=N):
    return simulated(KERNELS[name], shape=[(side, side)] * (2 if "product" in name else 1))


def line(profile, text):
    (found,) = (each for each in profile.lines if text in each.text)
    return found


@pytest.mark.parametrize(
    ("name", "sectors", "advice"),
    [
        # A warp is two rows of 16. It takes a word from each of two rows of a, and 16 words in a row of b.
        ("naive product", 2 + 2, "is read 64 times"),
        # Here it takes a word from each of 16 rows of a, and two words in a row of b.
        ("product by columns", 16 + 1, "Coalesce `a` at line 12. Neighbouring threads are 256 bytes apart"),
    ],
)
def test_a_naive_product(name, sectors, advice):
    profile = of(name)
    hot = profile.lines[0]
    assert (hot.line, hot.runs, hot.flop, hot.integer_ops, hot.bytes_asked) == (12, N**3, 2 * N**3, 4 * N**3, 8 * N**3)
    assert hot.bytes_moved == WARPS * N * sectors * 32 and line(profile, "for (").runs == N * N * (N + 1)
    assert (profile.total.barriers, profile.total.idle_lanes) == (0, 0) and advice in profile.advice[0]
    assert sum(each.share for each in profile.lines) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "reading", "writing", "advice"),
    [
        # Sixteen words 16 apart lie in two banks, and two such columns in four.
        ("tiled product", 8, 8, "pad `right` to make that 17"),
        # Only the words at 0 and 15 × 17 + 1 of a warp's two columns now share a bank.
        ("padded product", 1, 2, "Each multiply-add loads 2 words"),
    ],
)
def test_a_tiled_product(name, reading, writing, advice):
    profile, tiles = of(name), N // 16
    hot, total = line(profile, "sum +="), profile.total
    assert (hot.flop, hot.workgroup_bytes, hot.bank_conflicts) == (2 * N**3, 8 * N**3, WARPS * N * (reading - 1))
    assert line(profile, "right[t.x][t.y] =").bank_conflicts == WARPS * tiles * (writing - 1)
    assert total.bytes_asked == total.bytes_moved == 4 * N * N * (2 * tiles + 1)
    assert total.barriers == 2 * tiles**3 and advice in profile.advice[0]


@pytest.mark.parametrize(
    ("name", "moved", "conflicts", "barriers", "advice"),
    [
        ("naive transpose", 4 + 32, 0, 0, ["through a tile in workgroup memory"]),
        ("tiled transpose", 4 + 4, 31, 4, ["32-way bank conflict at line 15"]),
        ("padded transpose", 4 + 4, 0, 4, []),
    ],
)
def test_a_transpose(name, moved, conflicts, barriers, advice):
    profile = of(name)
    total = profile.total
    assert (total.flop, total.bytes_asked, total.bytes_moved) == (0, 8 * N * N, moved * N * N)
    assert (total.bank_conflicts, total.barriers) == (WARPS * conflicts, barriers)
    assert len(profile.advice) == len(advice) and all(map(str.__contains__, profile.advice, advice))


def test_a_sample_is_scaled_up_and_says_so(monkeypatch):
    monkeypatch.setattr(profiling, "_WORK", 2**20)
    profile = of("tiled product", 128)
    assert profile.total.flop == 2 * 128**3 and "16 of 64 workgroups, and scaled" in profile.extent


def test_in_a_sample_a_later_pass_sees_what_an_earlier_one_wrote(monkeypatch):
    monkeypatch.setattr(profiling, "_WORK", 1)
    first = small_kernel("x:f32 +n:u32", "n[i] = 3u;", 64).source
    second = small_kernel("n:u32 +y:f32", "y[i] = 0.0; for (var k = 0u; k < n[i]; k++) { y[i] += 1.0; }", 64).source
    kernel = wl.Kernel([first, second]).against(lambda x: 0 * x + 3, lambda x: {"n": x.size}, inputs="x", outputs="y")
    assert wl.profile(kernel, shape=2**13).total.flop == 3 * 2**13


@pytest.mark.parametrize(
    ("expression", "flop"),
    [
        ("fma(v, v, 2.0 * 3.0)", 2),
        ("dot(vec4(v), vec4(v) + 1.0)", 7 + 4),
        ("(mat2x3(v, v, v, v, v, v) * vec2(v)).x", 9),
        ("(mat2x3(v, v, v, v, v, v) * mat4x2(v, v, v, v, v, v, v, v))[0].x", 36),
        ("select(-abs(v), exp(v), v > 0.0)", 1),
    ],
)
def test_operations_on_vectors_and_matrices(expression, flop):
    assert simulated(each_element(expression).as_op("Neg"), shape=10).total.flop == 10 * flop


def test_idle_lanes():
    halves = small_kernel("x:f32 +y:f32", "if t % 4u == 0u {\ny[i] = sin(cos(x[i]));\n}", 64).as_op("Neg")
    profile = simulated(halves, shape=128)
    assert (line(profile, "sin").runs, line(profile, "sin").idle_lanes, line(profile, "if t").idle_lanes) == (
        32,
        0.75,
        0,
    )
    assert any("75% of the lanes idle" in each for each in profile.advice)
    assert simulated(small_kernel("x:f32 +y:f32", "y[i] = x[i];", 48).as_op("Neg"), shape=96).total.idle_lanes == 0.25


@pytest.mark.parametrize(
    ("kernel", "shape", "advice"),
    [
        (small_kernel("x:f32 +y:f32", "y[i] = x[i];", 1).as_op("Neg"), 64, "a multiple of 32"),
        (small_kernel("x:u32 +y:atomic<u32>", "atomicAdd(&y[0], x[i]);", 64).as_op("Identity"), 256, "atomics at"),
        (each_element("f32(i / arrayLength(&x) % (i + 1u))").as_op("Neg"), 64, "by a variable"),
        (each_element("0.0; for (var k = 0; k < 20; k++) { y[i] += v; }").as_op("Neg"), 64, "written 21 times"),
        (row_kernel("Neg", "for (var k = 0u; k < n; k++) { y[base + k] = x[base + k]; }"), (512, 256), "more threads"),
    ],
)
def test_advice(kernel, shape, advice):
    assert advice in simulated(kernel, shape=shape).advice[0]


def test_a_plain_map_gets_no_advice():
    assert not simulated(wl.Kernel(DOUBLE).as_op("Neg"), shape=1000).advice


def test_two_versions_are_compared_with_their_times_on_the_roofline(adapter):
    before, after = (wl.profile(KERNELS[f"{x} product"], shape="32x32", adapter=adapter) for x in ("tiled", "padded"))
    assert before.timing.work.flop == 2 * 32**3 and before.timing.work.bytes == 3 * 4 * 32**2
    change = before.compare(after)
    assert change.counts["bank_conflicts"] == (32 * 34 * 7, 32 * 2) and "The time goes from" in repr(change)
    assert "<img" in change._repr_html_() and "simulated" in before._repr_html_()


def test_a_dispatch_a_report_and_the_editors_heat():
    x = np.ones(100, np.float32)
    report = wl.check(wl.Kernel(DOUBLE + "// <b>").dispatch(x=x, y=x, workgroups=2))
    profile = wl.profile(report)
    assert profile[7].flop == 100 and profile.timing.work.bytes == 800
    assert profiling.heat(report.launch.shown_job)[0, 7] == (profile[7].share, repr(profile[7]))
    assert "id.x &lt; arrayLength" in profile._repr_html_()
    with pytest.raises(wl.Error, match="Line 1 did not run"):
        profile[1]
    with pytest.raises(wl.Error, match="nothing to profile"):
        wl.profile("Relu", shape=0)


def test_the_command():
    result = CliRunner().invoke(main, ["profile", "Softmax", "--shape=4x64", "--json"])
    assert result.exit_code == 0 and json.loads(result.stdout)["total"]["bytes_asked"] >= 2 * 4 * 4 * 64
