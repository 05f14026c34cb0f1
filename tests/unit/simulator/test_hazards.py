"""Each hazard, in a faulty kernel and its repaired twin. A body starts at line 10."""
# ruff: noqa: E501 (a table of WGSL reads best with a case to a line)

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.check.user.edits import Edit, Edited
from wgpulab.runtime.simulated import simulator
from wgpulab.simulator.sanitizer import examination
from wgpulab.tutorial import grade

HEAD = """enable subgroups;
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<workgroup> tile: array<f32, 64>;
var<workgroup> first: f32; var<workgroup> quads: array<vec4f, 64>;
var<workgroup> slots: array<atomic<u32>, 64>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) g: vec3u, @builtin(local_invocation_index) t: u32) {
let i = g.x; let n = arrayLength(&y);
"""
SWAP = "tile[t] = x[i ^ 1u];\n{}\ny[i] = tile[t ^ 1u];"
THROUGH_Y = "y[i] = x[i ^ 1u];\n{0}\nlet v = y[i ^ 1u];\n{0}\ny[i] = v;"
SUM = "var s = 1.0;\n{}\ny[i] = x[i] * s / {}.0;"
BARRIER = "workgroupBarrier();"
COUNT = "if t == 0u {{ atomicStore(&slots[0], 0u); }} {}\natomicAdd(&slots[0], 1u); {}\ny[i] = x[i] * f32(atomicLoad(&slots[0])) / 64.0;"
CLAIM = "atomicCompareExchangeWeak(&slots[t], 0u, 1u).exchanged"

# A name: the kind, its lines, a part of its message, the faulty body, and the repaired one.
FAULTS = {
    "no barrier": ("race", (10, 12), "Race on `tile[1]`: thread 1 writes it at line 10, and thread 0 reads it at line 12, with no barrier between.", SWAP.format(""), SWAP.format("workgroupBarrier();")),
    "a storage barrier for a tile": ("race", (10, 12), "as `workgroupBarrier()` would", SWAP.format("storageBarrier();"), SWAP.format("_ = workgroupUniformLoad(&first);")),
    "a workgroup barrier for storage": ("race", (10, 12), "as `storageBarrier()` would", THROUGH_Y.format("workgroupBarrier();"), THROUGH_Y.format("storageBarrier();")),
    "no barrier before a tile is used again": ("race", (11, 13), "reads it at line 13", *(f"for (var k = 0; k < 2; k++) {{\ntile[t] = x[i ^ 1u];\nworkgroupBarrier();\ny[i] = tile[t ^ 1u]; {end} }}" for end in ("", "workgroupBarrier();"))),
    "all write one place": ("race", (10,), "`first`", "first = x[i]; y[i] = x[i];", "if t == 0u { first = x[i]; } y[i] = x[i];"),
    "lanes of one vector": ("race", (10,), "may rewrite the whole vector", "quads[t / 4u][t % 4u] = x[i]; y[i] = x[i];", "quads[t][t % 4u] = x[i]; quads[t].w = 1.0; y[i] = x[i];"),
    "a lane that is written beside one that is read": ("race", (10, 11), "writes a lane of it at line 10", *(f"quads[t].x = 1.0; {b}\ny[i] = x[i] + 0.0 * quads[t ^ 1u].y;" for b in ("", BARRIER))),
    "a lane that is read before another is written": ("race", (10, 11), "writes a lane of it at line 11", *(f"y[i] = x[i] + 0.0 * quads[t ^ 1u].y; {b}\nquads[t].zx = vec2(1.0);" for b in ("", BARRIER))),
    "a barrier for one subgroup": ("race", (10, 12), "does not order other subgroups", *(f"tile[t] = x[i ^ {gap}u];\nsubgroupBarrier();\ny[i] = tile[t ^ {gap}u];" for gap in (32, 1))),
    "a reader between two writers of one value": ("race", (10, 11), "thread 5 reads it", *(f"if t != {who}u {{ first = 2.0; }}\ny[i] = x[i] + 0.0 * first;" for who in (5, 64))),
    "a value that is set twice beside another writer": ("race", (10, 11), "thread 0 writes it at line 10", *(f"if t == 0u {{ first = {v}.0; first = 2.0; }}\nif t == 1u {{ first = 2.0; }} y[i] = x[i];" for v in (1, 2))),
    "a stray byte that is compared": ("read out of bounds", (10,), "decides a branch", *(f"if (bitcast<u32>(x[i + n]) & 255u) >> {bits}u == 10u {{ return; }} y[i] = x[i];" for bits in (0, 8))),
    "a count that is not reset in time": ("race", (10, 11), "thread 0 sets it at line 10", COUNT.format("", BARRIER), COUNT.format(BARRIER, BARRIER)),
    "a count that is read too early": ("race", (11, 12), "put `workgroupBarrier()` between them", COUNT.format(BARRIER, ""), COUNT.format(BARRIER, BARRIER)),
    "between workgroups": ("race", (10, 11), "No barrier orders two workgroups", *(f"y[i] = x[i]; storageBarrier();\n_ = y[i ^ {gap}u];" for gap in (64, 1))),
    "a write far past the end": ("write out of bounds", (11,), "writes `y[1000000]` at line 11, and `y` has 128 items", *(f"y[i] = x[i];\nif i == 5u {{ y[{at}] = x[5]; }}" for at in ("i * 200000u", "i"))),
    "a write past a tile": ("write out of bounds", (10,), "`tile[64]`", "tile[t + 1u] = 1.0; y[i] = x[i];", "tile[t] = 1.0; y[i] = x[i];"),
    "a write past a thread's array": ("write out of bounds", (10,), "`own[-1]`", *(f"var own: array<f32, 4>; own[i32(t % 2u) - {n}] = 1.0; y[i] = x[i];" for n in (1, 0))),
    "a read before the start, after arithmetic": ("read out of bounds", (10, 11), "(that is -1, wrapped around)", *(f"let v = x[{at}];\ny[i] = x[i] + 0.0 * min(abs(v), 1.0);" for at in ("i - 1u", "max(i, 1u) - 1u"))),
    "a stray bit that is not masked": ("read out of bounds", (10,), "reaches the output", *(f"let flags = 1u | (u32(x[{at}] > 1e9) << 1u); y[i] = x[i] * f32(flags & 3u);" for at in ("i + n", "i"))),
    "a stray read through a tile": ("read out of bounds", (10, 12), "reaches the output `y`", *(f"tile[t] = x[{at}];\nworkgroupBarrier();\ny[i] = x[i] + 0.0 * min(tile[63], 1.0);" for at in ("i + 1u", "i"))),
    "a stray read in a branch": ("read out of bounds", (10, 11), "decides a branch", *(f"let v = x[{at}];\nif v == 12345.0 {{ return; }} y[i] = x[i];" for at in ("i + 1u", "i"))),
    "an early return": ("divergent barrier", (11,), "only 60 of 64 threads", *(f"y[i] = x[i]; if {who} {{ return; }}\nworkgroupBarrier();" for who in ("t >= 60u", "n == 7u"))),
    "an output that is read first": ("read before write", (10,), "`y[0]`", "y[i] = x[i] + 0.0 * f32(y[i] > 0.0);", "y[i] = 0.0; y[i] += x[i];"),
    "a subgroup of 32 is assumed": ("subgroup size", (11,), "right at 32, and wrong at 4, 8, 16, 64 and 128", SUM.format("s = subgroupAdd(s);", 32), SUM.format("s = subgroupAdd(s) / subgroupAdd(1.0);", 1)),
    "a lane that is not there": ("subgroup size", (11, 12), "right at 32, 64 and 128", SUM.format("s += subgroupShuffleXor(s, 16u);", 2), SUM.format("s += subgroupShuffleXor(s, 2u);", 2)),
    "a lane that is switched off": ("read of an inactive lane", (11, 12), "subgroupShuffleXor", *(SUM.format(f"if t % 2u == 0u {{ s = subgroupShuffleXor(s, {gap}u); }}", 1) for gap in (1, 2))),
    "a compare-exchange that is tried once": ("compare-exchange without a retry", (10,), "in a loop", f"y[i] = x[i] * f32({CLAIM});", f"while !{CLAIM} {{}} y[i] = x[i];"),
}  # fmt: skip
WARNINGS = {
    "read out of bounds": "y[i] = select(x[i + n], x[i], i < n);",
    "racing writes of one value": "first = 2.0; y[i] = x[i] * first / 2.0;",
    "relies on zeroed memory": "tile[t] += x[i]; y[i] = tile[t];",
}


def identity(body, **keywords):
    return wl.Kernel(f"{HEAD}{body}\n}}", **keywords).as_op("Identity")


def check(body, shape=128, adapter=None, **keywords):
    return wl.check(identity(body, **keywords), shape=shape, adapter=adapter or simulator())


@pytest.fixture
def trials(monkeypatch):
    """Each run under the sanitizer, with nothing remembered from other tests."""
    runs, run = [], examination.trial
    examination._remembered.cache_clear()
    monkeypatch.setattr(examination, "trial", lambda *arguments: runs.append(1) or run(*arguments))
    return runs


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_with_its_lines_and_its_twin_is_clean(name):
    kind, lines, words, faulty, repaired = FAULTS[name]
    keywords = {"subgroup_size": 32} if "subgroupBarrier" in faulty else {}
    keywords |= {"target": "wgpu"} if "subgroupBarrier" in faulty or "switched off" in name else {}
    report, twin = check(faulty, **keywords), check(repaired, **keywords)
    assert report.verdict == "wrong"
    assert (report.hazards[0].kind, report.hazards[0].lines, report.hazards[0].fails) == (kind, lines, True)
    assert words in report.hazards[0].message and report.hazards[0].message in repr(report)
    harmless = ("relies on zeroed memory", "racing writes of one value", "read out of bounds" * ("stray byte" in name))
    assert twin.ok and not [each for each in twin.hazards if each.kind not in harmless]


@pytest.mark.parametrize("kind", WARNINGS)
def test_what_cannot_change_the_result_only_warns(kind):
    report = check(WARNINGS[kind])
    assert report.ok and [(each.kind, each.fails) for each in report.hazards] == [(kind, False)]


@pytest.mark.parametrize(
    "body",
    [
        "if i + 1u < n && x[i + 1u] == 12345.0 { return; } y[i] = x[i];",
        "let p = &x[i + n]; y[i] = x[i];",
        "let flags = 1u | (u32(x[i + n] > 0.0) << 1u); y[i] = x[i] * f32(flags & 1u);",
        "y[i] = vec2(x[i], x[i + n]).x;",
        "y[i] = bitcast<f32>(bitcast<u32>(x[i]) | (bitcast<u32>(x[i + n]) & (n - n)));",
    ],
)
def test_a_stray_value_that_is_never_used_does_not_fail(body):
    assert check(body).ok


@pytest.mark.parametrize(
    "body",
    [
        "for (var k = 0u; k < 2u; k++) { if t > atomicLoad(&slots[0]) { atomicMax(&slots[0], t); } } y[i] = x[i];",
        "loop { if atomicCompareExchangeWeak(&slots[0], 0u, 1u).exchanged { atomicStore(&slots[0], 0u); break; } } y[i] = x[i];",
        "atomicStore(&slots[0], 1u); y[i] = x[i] * f32(atomicLoad(&slots[0]));",
    ],
    ids=["shortcut", "lock", "flag"],
)
def test_atomics_that_rightly_meet_do_not_fail(body):
    assert check(body).ok


def test_a_total_that_one_workgroup_zeroes_while_others_add_to_it_fails():
    source = """@group(0) @binding(0) var<storage, read> x: array<i32>;
        @group(0) @binding(1) var<storage, read_write> y: atomic<i32>;
        @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) g: vec3u) {
            if g.x == 0u { atomicStore(&y, 0); }
            storageBarrier();
            atomicAdd(&y, x[g.x]); }"""
    kernel = wl.Kernel(source).as_op("ReduceSum", lambda x: {"workgroups": x.size // 8})
    one, two = (wl.check(kernel, shape=size, adapter=simulator()) for size in (8, 16))
    assert one.ok and two.hazards[0].lines == (4, 6) and "set it from the host" in two.summary


def test_a_race_that_the_driver_hides_fails_everywhere(adapter):
    kernel = identity("if t == 0u { first = x[0]; }\nif i < n { y[i] = x[i] + 0.0 * f32(first > 0.0); }")
    report = wl.check(kernel, shape=200, adapter=adapter)
    assert (report.verdict_of_values, report.verdict, report.causes) == ("exact", "wrong", ["race"])
    assert [each.count for each in report.hazards] == [196] and "Race on `first`" in report.summary
    assert json.loads(json.dumps(report.to_json()))["hazards"][0]["lines"] == [10, 11]
    small = wl.shrink(report)
    assert small.case.shape == (2,) and small.hazards[0].lines == (10, 11)
    assert not wl.sweep(kernel, shapes=[64], patterns=["random"], adapters=[adapter], progress=False).ok
    assert not grade(kernel, shapes=[2], patterns=["random"], adapters=[adapter])


def test_a_declared_subgroup_size_is_the_only_one_that_counts(adapter):
    body = SUM.format("s = subgroupAdd(s);", 64)
    assert check(body, subgroup_size=64).ok
    on_gpu = check(body, adapter=adapter, subgroup_size=64)
    assert on_gpu.ok or (
        on_gpu.causes == ["another subgroup size"] and "meant for subgroups of 64" in on_gpu.reasons[0]
    )


def test_a_loop_that_is_endless_at_another_subgroup_size_is_named():
    for body, words in (("", "the loop at line 10 never ends"), ("first += 1.0;", "The loop at line 10 does not end")):
        report = check(
            f"for (var k = 0u; k < 2u; k += 32u / subgroupAdd(1u)) {{ if t == 0u {{ {body} }} }}\ny[i] = x[i];", 64
        )
        assert "wrong at 64 and 128" in report.summary and words in report.summary


def test_a_helpers_fault_is_put_down_to_its_call():
    source = (
        "@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {\n\ny_set(i, x_get(i + 1u)); }"
    )
    report = wl.check(wl.Kernel(source).as_op("Identity"), shape=8, adapter=simulator())
    assert report.hazards[0].lines == (3,)


def test_a_hazard_has_the_lines_of_the_files_that_were_written(tmp_path):
    (tmp_path / "swap.wgsl").write_text("\n\nfn put(t: u32, v: f32) { tile[t] = v; }\n")
    body = "put(t, x[i ^ 1u]);\n#ifdef SAFE\nworkgroupBarrier();\n#endif\ny[i] = tile[t ^ 1u];"
    (tmp_path / "main.wgsl").write_text(f'{HEAD}{body}\n}}\n#include "swap.wgsl"\n')
    faulty, safe = (
        wl.check(wl.Kernel(tmp_path / "main.wgsl", defines=each).as_op("Identity"), shape=64, adapter=simulator())
        for each in ({}, {"SAFE": 1})
    )
    (race,) = faulty.hazards
    assert safe.ok and race.lines == (14, 3) and [Path(each).name for each in race.files] == ["main.wgsl", "swap.wgsl"]
    assert re.search(r"line 3 of \S*swap.wgsl", race.message)
    assert wl.trace(faulty).origin(0).line == 14


def test_scratch_that_an_earlier_pass_left_unwritten_is_found():
    head = "@group(0) @binding(0) var<storage, read> x: array<f32>; @group(0) @binding(1) var<storage, read_write> y: array<f32>;\n"
    head += "@compute @workgroup_size(1) fn main(@builtin(workgroup_id) g: vec3u) {\n"
    sources = [head + "y[g.x] = x[g.x]; }", head + "y[g.x] = x[g.x] + 0.0 * min(x[4], 1.0); }"]

    def checked(items):
        passes = [{"y": "kept", "workgroups": 4}, {"x": "kept", "workgroups": 4}]
        kernel = wl.Kernel(sources).as_op(
            "Identity", lambda x: {"kept": items, "passes": passes}, inputs=["x"], outputs=["y"]
        )
        return wl.check(kernel, shape=4, adapter=simulator())

    assert [(each.kind, each.pass_index, each.lines) for each in checked(5).hazards] == [("read before write", 1, (3,))]
    assert checked(4).hazards[0].kind == "read out of bounds"


def test_an_edit_of_the_librarys_shader_is_examined():
    case = make_case("ReduceSum", [], {"shape": (2, 1025), "axes": [1], "variant": "workgroup"})
    one_pass = wl.check(case, adapter=simulator()).launch.passes[0]

    def edited(text):
        subject = Edited("workgroup", [Edit(one_pass.name, 0, one_pass.source, text)])
        return wl.check(replace(case, subject=subject), adapter=simulator())

    assert edited(one_pass.source + "\n// A remark.").ok
    assert edited(one_pass.source.replace("workgroupBarrier();", "")).causes == ["race"]


def test_a_kernel_that_writes_a_wider_dtype_is_judged_at_each_subgroup_size_as_on_the_gpu():
    source = f"{HEAD}y[i] = f32(x[i]) * subgroupAdd(1.0) / 32.0; }}".replace("x: array<f32>", "x: array<f16>")
    report = wl.check(
        wl.Kernel("enable f16;" + source).as_op("Identity"), shape=64, dtype="float16", adapter=simulator()
    )
    assert "right at 32, and wrong at 4" in report.summary


def test_a_sweep_simulates_a_launch_once_unless_it_follows_the_data(trials):
    keywords = {
        "shapes": [64],
        "patterns": ["random", "signed_zeros", "nan"],
        "adapters": [simulator()],
        "progress": False,
    }
    assert wl.sweep(identity("y[i] = x[i];"), **keywords).ok and len(trials) == 1
    sweep = wl.sweep(identity("y[i] = x[i];\nif x[i] == 0.0 { tile[t + 64u] = 1.0; }"), **keywords)
    assert [cell.ok for cell in sweep.cells][:2] == [True, False] and len(trials) == 4


def test_equal_data_does_not_hide_a_race_from_the_next_check(trials):
    kernel = identity("first = x[i]; y[i] = x[i];")
    assert wl.check(kernel, np.ones(64, np.float32), adapter=simulator()).ok
    assert not wl.check(kernel, shape=64, adapter=simulator()).ok


def test_the_librarys_kernels_are_not_examined(trials):
    report = wl.check("Relu")
    assert report.ok and report.hazards == [] and not report.examined and not trials


class TestReasons:
    def test_rounding_is_put_down_to_its_line(self, adapter):
        body = "let a = x[i] * 1.0;\nlet b = a + bitcast<f32>(0x47000000u + n - 128u);\nlet c = max(b, 1.0);\ny[i] = c - 32768.0;"
        report = check(body, adapter=adapter)
        assert report.causes == ["rounding"] and "lost at line 11: `let b" in report.reasons[0]

    def test_a_wrong_formula_is_logic(self, adapter):
        report = check("y[i] = x[i] * 1.5;", adapter=adapter)
        assert report.causes == ["logic error"] and "wrong in float64 too" in report.reasons[0]

    def test_a_wrong_constant_is_not_put_down_to_a_built_in(self, adapter):
        kernel = wl.Kernel(f"{HEAD}y[i] = sin(x[i] * 6.2833); }}").against(lambda x: np.sin(2 * np.pi * x))
        assert wl.check(kernel, np.linspace(-0.3, 0.3, 4096, dtype=np.float32), adapter=adapter).verdict == "wrong"

    def test_the_driver_is_suspect_when_the_simulator_is_right(self):
        source = f"{HEAD}y[i] = tanh(x[i]); }} // wgpulab: allow tanh overflow"
        reports = [
            wl.check(wl.Kernel(source).as_op("Tanh"), np.full(64, 100, np.float32), adapter=x) for x in wl.adapters()
        ]
        if not (wrong := [each for each in reports if not each.ok]):
            pytest.skip("no driver here gets tanh(100) wrong, as SwiftShader does")
        assert "driver is suspect" in wrong[0].reasons[0] and "`tanh` at line 10" in wrong[0].reasons[0]
        assert re.search(r"departs from it at line 10, .*`y\[i\]` is nan on the GPU, and 1.0 in", wrong[0].reasons[0])

    def test_what_is_too_large_to_tell_says_what_to_try(self, adapter):
        report = check("y[i] = x[i] + f32(i == 20000u);", 2**20, adapter)
        assert report.causes == ["unexplained"] and "wl.shrink" in report.reasons[0]
