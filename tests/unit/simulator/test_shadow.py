"""The simulator against the plain race rule, and a shader that watches itself against the simulator."""

from dataclasses import replace

import numpy as np
import pytest
import random_races
import random_wgsl
from test_hazards import FAULTS, WARNINGS, identity

import wgpulab as wl
from wgpulab.check import checking
from wgpulab.check.arguments import make_case
from wgpulab.runtime.simulated import simulator
from wgpulab.simulator.instrumented import records, shadow
from wgpulab.simulator.sanitizer import examination
from wgpulab.simulator.sanitizer.trials import trial
from wgpulab.simulator.simulation import Options
from wgpulab.simulator.stages import stages

SEEDS = [*range(6), *(pytest.param(each, marks=pytest.mark.slow) for each in range(6, 30))]
ROOM = 2**14


def job_of(source, adapter=None, **values):
    return make_case(wl.Kernel(source).dispatch(**values), [], {}).launch(adapter or simulator()).of_job().job


def racing_job(source):
    items = random_races.THREADS * random_races.WORKGROUPS
    return job_of(source, x=np.arange(16, dtype=np.uint32), y=bytes(24 * items), workgroups=random_races.WORKGROUPS)


def test_the_fast_form_of_the_race_rule_agrees_with_the_plain_one():
    racy = 0
    for seed in range(120):
        source, accesses, _ = random_races.program(
            seed, ("workgroupBarrier", "storageBarrier", "subgroupBarrier")[seed % 3 :]
        )
        found = trial(racing_job(source), Options(random_races.SUBGROUP)).hazards
        lines, wanted = {frozenset(x.lines) for x in found if x.kind == "race"}, random_races.racing_lines(accesses)
        assert lines <= wanted and bool(lines) == bool(wanted), source
        racy += bool(wanted)
    assert 30 < racy < 90


def flags_agree(seed, adapter):
    source, accesses, has_stray = random_races.program(seed, strays=True)
    job = racing_job(source)
    # With no room, the shadow of workgroup memory lies in a buffer.
    seen = shadow.watch(next(stages(job, adapter.sandbox(30).run)), {}, ROOM * (seed % 2))
    kinds, flags = {each.kind for each in trial(job, Options()).hazards}, np.bitwise_or.reduce(seen.flags)
    assert bool(flags & shadow.OUT_OF_BOUNDS) == any("out of bounds" in each for each in kinds) == has_stray, source
    if not has_stray:  # A GPU may turn a stray access into one that races.
        assert bool(flags & shadow.RACE) == ("race" in kinds) == bool(random_races.racing_lines(accesses)), source
    assert bool(len(seen.suspects)) == bool(flags)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shader_flags_what_the_simulator_flags(adapter, seed):
    flags_agree(seed, adapter)


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_watching_and_recording_leave_any_program_as_it_is(adapter, seed):
    threads = random_wgsl.THREADS * random_wgsl.WORKGROUPS
    x = np.random.default_rng(seed).integers(0, 2**32, 3 * threads, np.uint32)
    y, totals = np.zeros(threads * random_wgsl.OUTPUTS, np.uint32), np.zeros(8, np.uint32)
    job = job_of(random_wgsl.shader(seed), x=x, y=y, totals=totals, workgroups=random_wgsl.WORKGROUPS)
    run = adapter.sandbox(60).run
    seen = shadow.watch(next(stages(job, run)), {}, ROOM)
    assert not len(seen.suspects) and seen.ran <= trial(job, Options()).sanitizer.ran.keys()
    simulated, on_gpu = (records.recorded(job, each, 0, 1) for each in (simulator().executor().run, run))
    assert len(simulated) == len(on_gpu) > 500 and records.first_departure(simulated, on_gpu) is None


@pytest.fixture
def on_gpu(monkeypatch):
    """Any adapter and any size now take the way of a large job on a real GPU."""
    examine = checking.examine
    monkeypatch.setattr(examination, "_QUICK_WORK", 0)
    monkeypatch.setattr(checking, "examine", lambda a, b, gpu, *c: examine(a, b, replace(gpu, is_real=True), *c))
    examination._remembered.cache_clear()


QUICK = ("no barrier", "between workgroups", "a write past a thread's array", "an output that is read first")
# A GPU that runs these may hang, or lacks what they use.
NOT_RUN = ("an early return", "a barrier for one subgroup", "a lane that is read before another is written")


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[] if x in QUICK else pytest.mark.slow) for x in FAULTS if x not in NOT_RUN]
)
def test_the_simulator_confirms_and_explains_a_suspect(adapter, on_gpu, name):
    kind, _, _, faulty, repaired = FAULTS[name]
    target = "wgpu" if "switched off" in name else "webgpu"
    report, twin = (wl.check(identity(each, target=target), shape=128, adapter=adapter) for each in (faulty, repaired))
    assert (report.verdict, report.hazards[0].kind) == ("wrong", kind) and "on the GPU" in report.examined
    assert twin.ok and "All 2 workgroups watched themselves" in twin.examined


@pytest.mark.parametrize("kind", ["read out of bounds", "racing writes of one value"])
def test_a_suspect_that_is_harmless_passes(adapter, on_gpu, kind):
    report = wl.check(identity(WARNINGS[kind]), shape=128, adapter=adapter)
    assert report.ok and report.hazards[0].kind == kind and "the 2 that they named" in report.examined


def test_a_suspect_that_is_not_confirmed_is_incomplete(adapter, on_gpu, monkeypatch):
    watch = shadow.watch
    flagged = {"flags": np.uint32([0, shadow.RACE]), "suspects": np.array([1])}
    monkeypatch.setattr(shadow, "watch", lambda *arguments: replace(watch(*arguments), **flagged))
    report = wl.check(identity("y[i] = x[i];"), shape=128, adapter=adapter)
    assert report.verdict == "incomplete" and "a race in workgroup 1" in report.summary


def test_the_writer_is_paired_with_one_of_many_readers_and_unreached_lines_are_known(adapter, on_gpu):
    body = "y[i] = x[i];\nif n == 1u {{\ny[0] = 0.0; }}\n_ = y[{}];"
    racy, honest = (wl.check(identity(body.format(at)), shape=2**14, adapter=adapter) for at in ("9000", "i"))
    assert racy.hazards[0].lines == (10, 13) and [each.line for each in honest.unreached] == [12]


@pytest.mark.parametrize("last", [3, 4])
def test_scratch_is_followed_from_pass_to_pass(adapter, on_gpu, last):
    head = """@group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) g: vec3u) {"""
    sources = [head + "y[g.x] = x[g.x]; }", head + f"y[g.x] = x[g.x] + 0.0 * min(x[{last}], 1.0); }}"]
    launch = {"kept": 5, "passes": [{"y": "kept", "workgroups": 4}, {"x": "kept", "workgroups": 4}]}
    kernel = wl.Kernel(sources).as_op("Identity", lambda x: launch, inputs=["x"], outputs=["y"])
    report = wl.check(kernel, shape=4, adapter=adapter)
    assert [each.kind for each in report.hazards] == ["read before write"] * (last == 4)
    assert "on the GPU" in report.examined and "named" not in report.examined


def test_a_record_holds_each_value_in_its_threads_order(adapter):
    body = "var sum = 0.5;\nfor (var k = 0; k < 2; k++) { sum *= x[i]; }\nlet v = vec2(sum > 1.0, false); y[i] = x[i];"
    job = wl.check(identity(body), np.arange(128, dtype=np.float32), adapter=adapter).launch.job
    found = records.recorded(job, adapter.sandbox(30).run, 0, 1, [2])
    assert [(each.line, each.name, each.value.tolist()) for each in found[2:]] == [
        *[(10, "sum", [0.5]), (11, "k", [0]), (11, "sum", [33]), (11, "k", [1]), (11, "sum", [2178]), (11, "k", [2])],
        *[(12, "v", [True, False]), (12, "y[i]", [66])],
    ]
