"""A pass means that every workgroup was examined. A body starts at line 10."""

import numpy as np
import pytest
from test_hazards import HEAD, SWAP, check, identity

import wgpulab as wl
from wgpulab.runtime.simulated import simulator
from wgpulab.simulator import statements
from wgpulab.simulator.sanitizer import variations
from wgpulab.tutorial import grade

SLOW = "var k = 0u; while k < 3000u { k++; }\ny[i] = x[i];"
RACY = SWAP.format("")
ONE_CASE = {"shapes": [64], "patterns": ["random"], "adapters": [simulator()], "progress": False}
BUFFERS = """enable subgroups;
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(128) fn main(@builtin(global_invocation_id) g: vec3u) { %s }"""


def test_a_race_in_any_workgroup_of_a_large_dispatch_is_found(adapter):
    body = "y[i] = x[i];\nif i == 357911u {{ _ = y[i + {}u]; }}"
    racy, honest = (check(body.format(gap), 2**20, adapter) for gap in (200_000, 0))
    assert (racy.verdict_of_values, racy.verdict, racy.hazards[0].lines) == ("exact", "wrong", (10, 11))
    assert honest.ok and "ll 16,384 workgroups" in honest.examined


def test_more_than_a_million_workgroups_are_told_apart():
    source = """@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) w: vec3u) {
            if w.x == 0u && w.y % 1024u == 0u { y[0] += 1u; } }"""
    report = wl.check(
        wl.Kernel(source).dispatch(y=np.zeros(1, np.uint32), workgroups=(1024, 1025)), adapter=simulator()
    )
    assert "workgroup (0, 1024)" in report.hazards[0].message


def test_what_there_was_no_time_for_is_incomplete_everywhere(tmp_path):
    kernel = identity(SLOW)
    report = wl.check(kernel, shape=64, adapter=simulator(), hazards=1e-4)
    assert (report.verdict, report.ok, report.verdict_of_values) == ("incomplete", False, "exact")
    assert "not wholly examined" in report.summary and "hazards=False" in report.summary
    assert report.to_json()["ok"] is False and report.unreached == []
    sweep = wl.sweep(kernel, hazards=1e-4, **ONE_CASE)
    assert not sweep.ok and [each.verdict for each in sweep.failures] == ["incomplete"]
    for name in ("sweep.json", "sweep.csv"):
        wl.save(sweep, tmp_path / name)
        assert wl.load(tmp_path / name).counts == {"incomplete": 1}
    assert wl.check(report.case, hazards=True, adapter=simulator()).ok


def test_a_shader_that_the_simulator_fails_on_is_incomplete(adapter, monkeypatch):
    monkeypatch.setattr(statements.Program, "run", lambda *_: [][0])
    kernel = identity("y[i] = x[i]; // No other test has examined this text.")
    report = wl.check(kernel, shape=64, adapter=adapter)
    assert report.verdict == "incomplete" and "IndexError" in report.summary
    assert not grade(kernel, shapes=[64], patterns=["random"], adapters=[adapter])


def test_values_alone_are_judged_only_on_request_and_are_labelled():
    report = wl.check(identity(RACY), shape=64, adapter=simulator(), hazards=False)
    assert report.ok and "not looked for" in report.summary and "hazards=False" in str(report.case)
    assert wl.check(str(report.case), variant=identity(RACY), adapter=simulator()).ok
    assert "Values only" in repr(wl.sweep(identity(RACY), hazards=False, **ONE_CASE))


@pytest.mark.parametrize("given", [0, -1, "soon", float("nan"), [1]])
def test_a_time_that_is_none_is_refused(given):
    with pytest.raises(wl.Error, match="hazards must be"):
        wl.check("Relu", hazards=given)


def test_lines_that_never_ran_are_listed_and_a_sweep_gives_those_of_no_case(tmp_path):
    body = "if i >= n {return;}\nif n > 64u {\ny[i] = x[i];\n} else if n > 999u {\ny[i] = 0;\n} else {\ny[i] = x[i]; }"
    report = check(body, 64)
    assert [each.line for each in report.unreached] == [12, 14] and "No thread ran lines 12 and 14." in report.notes
    sweep = wl.sweep(identity(body), **ONE_CASE | {"shapes": [64, 128]})
    assert [each.line for each in sweep.unreached] == [14] and "No case ran line 14." in sweep.remarks
    wl.save(sweep, tmp_path / "sweep.json")
    assert wl.load(tmp_path / "sweep.json").unreached == sweep.unreached


@pytest.mark.parametrize(
    ("body", "allow", "is_waived"),
    [
        (RACY + " // wgpulab: allow race", None, True),
        (RACY + " // wgpulab: allow read-out-of-bounds, race: a subgroup runs in step here", None, True),
        (SWAP.format("// wgpulab: allow race"), None, True),
        (RACY + " // wgpulab: allow read out of bounds since it is no fault, race or not", None, False),
        (RACY + "\n\n// wgpulab: allow race", None, False),
        (RACY, {"race": [10]}, True),
        (RACY, {"race": [11], "read out of bounds": [10]}, False),
    ],
)
def test_a_waiver_covers_its_kind_on_its_line_and_the_hazard_is_still_listed(body, allow, is_waived):
    report = check(body, allow=allow)
    assert report.ok == is_waived and [(each.kind, each.waived) for each in report.hazards] == [("race", is_waived)]
    assert ("Waived: Race" in repr(report)) == is_waived


def test_a_waiver_hides_no_other_race_on_the_variable():
    report = check(RACY + " // wgpulab: allow race\n_ = tile[t ^ 2u];")
    assert [(each.lines, each.fails) for each in report.hazards] == [((10, 13), True), ((10, 12), False)]


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("_ = tile[t ^ 1u];\n_ = tile[t ^ 1u]; // wgpulab: allow race\ntile[t] = 1.0;", (10, 12)),
        (
            "let a = x[i + n];\nlet b = x[i + n]; // wgpulab: allow read out of bounds\nif a + b == 7.0 { return; }",
            (10, 12),
        ),
    ],
)
def test_a_waived_access_does_not_take_the_place_of_an_earlier_one(body, lines):
    assert [each.lines for each in check(body + " y[i] = x[i];").hazards if each.fails] == [lines]


def test_a_saved_test_keeps_to_values_alone(tmp_path):
    report = wl.check(wl.Kernel(f"{HEAD}{RACY} }}").against(lambda x: x), shape=64, adapter=simulator(), hazards=False)
    assert ", hazards=False)" in wl.save(report, tmp_path / "test_saved.py").read_text()


@pytest.mark.parametrize(("allow", "words"), [({"races": [1]}, "race"), ({"race": "12"}, "numbers"), ([12], "dict")])
def test_a_waiver_that_means_nothing_is_refused(allow, words):
    with pytest.raises(wl.Error, match=words):
        wl.Kernel(f"{HEAD}}}", allow=allow)


@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.parametrize(("size", "is_honest"), [("subgroupAdd(1.0)", True), ("{}.0", False)])
def test_a_sample_is_judged_with_a_prefilled_output_and_a_later_pass(adapter, monkeypatch, passes, size, is_honest):
    monkeypatch.setattr(variations, "_AFFORDABLE_WORK", 0)
    probe = wl.Kernel(BUFFERS % "y[0] = subgroupAdd(1.0) + 0.0 * x[0];")
    own = int(probe(x=[0.0], y=[0.0], workgroups=1, adapter=adapter)["y"][0])
    sources = [BUFFERS % f"y[g.x] += x[g.x] * (subgroupAdd(1.0) / {size.format(own)});"]
    sources += [BUFFERS % "y[g.x] += 0.0 * x[g.x];"] * (passes - 1)

    def launch(x):
        return {"y": np.zeros_like(x), "passes": [{"workgroups": x.size // 128}] * passes}

    report = wl.check(wl.Kernel(sources).as_op("Identity", launch), shape=2**13, adapter=adapter)
    assert report.ok == is_honest and ("on samples" in report.examined) == (is_honest or passes == 1)
    assert is_honest or f"it is right at {own}, and wrong at" in report.summary
