"""What bench, race, tune and the suite report. None of this asserts that anything is fast."""

import json
from dataclasses import replace

import numpy as np
import onnx.parser
import pytest
from click.testing import CliRunner
from user_kernels import DOUBLE

import wgpulab as wl
from wgpulab.check.library import tuning_file as tuned
from wgpulab.cli import bench as bench_command
from wgpulab.cli import main
from wgpulab.runtime import ceilings
from wgpulab.speed import bench as benching
from wgpulab.speed import race as racing
from wgpulab.speed.networks import NETWORKS
from wgpulab.speed.peers import constant_model
from wgpulab.speed.workloads import WORKLOADS


@pytest.fixture
def tuning_file(tmp_path, monkeypatch):
    monkeypatch.setenv("WGPULAB_TUNING", str(tmp_path / "new" / "tuning.json"))
    return tuned.path()


@pytest.mark.parametrize(
    ("line", "moved", "flop"),
    [
        ("Add 'shape=4x8;8'", 4 * (32 + 8 + 32), 32),
        ("Slice shape=100x8 starts=3 ends=4 axes=0", 4 * (8 + 8), 8),
        ("MatMul 'shape=2x3x4;4x5'", 4 * (24 + 20 + 30), 2 * 30 * 4),
        ("Einsum 'shape=2x3;3x5' 'equation=ij,jk->ik'", 4 * (6 + 15 + 10), 2 * 30),
    ],
)
def test_rates_count_the_least_work(line, moved, flop, adapter):
    timing = wl.bench(line, adapter=adapter)
    assert timing.gb_per_second * timing.gpu_seconds == pytest.approx(moved / 1e9)
    assert timing.tflops * timing.gpu_seconds == pytest.approx(flop / 1e12, rel=1e-6, abs=0)
    assert timing.ceilings.flops > 0 and "of a plain copy" in repr(timing)


@pytest.mark.parametrize(("after", "warning"), [(0.95, ""), (0.5, "50% slower")])
def test_a_drifting_clock_is_reported(after, warning, monkeypatch):
    wl.bench("Add")
    rates = iter([1, after])
    monkeypatch.setattr(ceilings, "copy_rate", lambda *_: next(rates))
    timing = wl.bench("Add")
    assert warning in timing.warning and bool(timing.warning) == bool(warning)


def test_a_rate_is_never_made_up(monkeypatch):
    kernel = wl.Kernel(DOUBLE).against(lambda x: 2 * x)
    counted = wl.bench(kernel, shape=70, samples=1)
    assert (counted.work.flop, counted.work.bytes) == (70, 560) and "by the simulator's count" in repr(counted)
    monkeypatch.setattr(benching, "_COUNTING_SECONDS", -1)
    assert wl.bench(kernel, shape=64, samples=1).tflops is None
    timing = wl.bench(kernel, shape=64, samples=1, flop=1000, nbytes=50)
    assert timing.tflops * timing.gpu_seconds == pytest.approx(1e-9) and timing.work.bytes == 50
    with pytest.raises(wl.Error, match="flop must be a number"):
        wl.bench(kernel, flop="many")


def test_a_kernel_that_is_wrong_at_any_size_gets_no_rank():
    first_64 = wl.Kernel(
        """
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(64)
        fn main(@builtin(local_invocation_index) i: u32) { if i < arrayLength(&x) { y[i] = abs(x[i]); } }
        """
    ).as_op("Abs")
    race = wl.race(first_64, shapes=["64", "256"], variants=["default", "naive"], progress=False)
    assert [measurement.verdict for measurement in race.laps if measurement.kernel == first_64.name] == [
        "exact",
        "wrong",
    ]
    assert sorted(race.ranking) == ["default", "naive"]
    assert "wrong" in repr(race) and "<img" in race._repr_html_()


def test_a_cancelled_race_ranks_on_the_shapes_that_all_have_run_and_can_resume(monkeypatch):
    seconds = [2.0, 1.0, 1.0, KeyboardInterrupt, 8.0]
    real = racing.Timing.of

    def scripted(case, launch):
        if (next_time := seconds.pop(0)) is KeyboardInterrupt:
            raise KeyboardInterrupt
        return replace(real(case, launch, 1), samples=(next_time,))

    monkeypatch.setattr(racing.Timing, "of", scripted)
    race = wl.race("Abs", shapes=["64", "256"], variants=["default", "naive"], progress=False)
    assert race.means == pytest.approx({"naive": 1, "default": 2}) and race.best == "naive"
    assert race.ranked_shapes == ["64"] and "rest on 64 alone" in repr(race)
    race.resume()
    race.advance(600)
    assert race.means == pytest.approx({"default": 2**0.5, "naive": 8**0.5}) and race.best == "default"


def test_a_kernel_that_cannot_finish_at_one_size_gets_no_rank():
    # Mesa 22 cuts this loop short, and other drivers run out of time.
    body = "y[id.x] = -x[id.x]; while arrayLength(&y) > 64u && x[0] < 1e30 { y[id.x] += 1.0; }"
    stuck = wl.Kernel(DOUBLE.replace("y[id.x] = 2.0 * x[id.x];", body), timeout=5).as_op("Neg")
    software = next(each for each in wl.adapters() if each.software)
    race = wl.race(stuck, shapes=["64", "65"], variants=["default"], adapter=software, progress=False)
    assert race.ranking == ["default"] and race.unranked["kernel"].startswith("error at 65")


def test_a_kernel_with_narrow_indices_races_the_librarys_wide_ones():
    source = DOUBLE.replace("y: array<f32>", "y: array<u32>").replace("2.0 * x[id.x]", "u32(x[1] < x[0])")
    race = wl.race(wl.Kernel(source).as_op("ArgMin"), shapes=["2"], variants=["default"], progress=False)
    assert sorted(race.ranking) == ["default", "kernel"]


def test_an_empty_shape_earns_no_rank():
    race = wl.race("Abs", shapes=["0x4"], variants=["default"], progress=False)
    assert race.best is None and "Empty shapes check nothing" in repr(race)


def test_a_race_has_sizes_of_its_own_and_its_widget_enters_other_knobs():
    explorer = wl.RaceExplorer("MaxPool", variants=["default"])
    for name, value in (("workgroup", "64"), ("enter", None)):
        explorer._on_message(None, {"name": name, "value": value}, None)
    assert sorted(explorer.race.ranking) == ["default", "walk:workgroup=64"] and len(explorer.race.cases) >= 3


def test_tuning_is_remembered_for_one_adapter_and_shape(tuning_file):
    here, *others = wl.adapters()
    result = wl.tune("MaxPool", adapter=here, progress=False)
    assert len(result.ranking) >= 3 and "naive" not in result.ranking
    assert wl.check("MaxPool", adapter=here).variant == result.best
    assert json.loads(tuning_file.read_text())["format_version"] == 1
    tuned.remember(result.cases[0].node, here, "walk:workgroup=32")
    assert wl.check("MaxPool", adapter=here).variant == "walk:workgroup=32"
    assert wl.check("MaxPool", adapter=here, dtype="float16").variant == "walk"
    assert all(wl.check("MaxPool", adapter=other).variant == "walk" for other in others)


@pytest.mark.parametrize("entry", ["naive", " naive:"])
def test_the_tuning_file_cannot_choose_a_textbook_kernel(entry, tuning_file):
    report = wl.check("Hardmax", pattern="nan_leading")
    tuned.remember(report.case.node, report.adapter, entry)
    with pytest.warns(UserWarning, match="only when a call asks"):
        assert wl.check(report.case).variant == report.variant


def test_a_damaged_tuning_file_is_kept_and_does_not_stop_runs(tuning_file):
    tuning_file.parent.mkdir()
    tuning_file.write_text("{")
    with pytest.warns(UserWarning, match="Cannot use the tuning file"):
        assert wl.check("Add")
    with pytest.raises(wl.Error, match="Move it away"):
        wl.tune("Add", progress=False)
    assert tuning_file.read_text() == "{"


def test_a_knob_is_a_control_in_the_explorer():
    explorer = wl.Explorer("MaxPool", variant="walk")
    explorer._on_message(None, {"name": ":workgroup", "value": "32"}, None)
    assert explorer.report.variant == "walk:workgroup=32" and explorer.report.ok


@pytest.mark.slow
def test_the_suite_checks_and_times_every_workload():
    result = CliRunner().invoke(main, ["bench", "--suite", "--size", "small", "--json"])
    rows = json.loads(result.stdout)["workloads"]
    assert result.exit_code == 0 and [row["name"] for row in rows] == list(WORKLOADS)
    assert all(row["gpu_seconds"] and row["floor_seconds"] for row in rows)
    models = json.loads(result.stdout)["models"]
    assert [row["name"] for row in models] == list(NETWORKS) and all(row["wall_seconds"] for row in models)
    assert WORKLOADS["matvec"].case("ragged").shapes == ((1, 4093), (4093, 4093))


def test_the_suite_prints_a_table_with_whichever_peers_are_installed():
    result = CliRunner().invoke(main, ["bench", "--suite", "--peers", "--size=small", "add", "--adapter=swiftshader"])
    assert result.exit_code == 0 and "| add | Add 128x128;128x128 |" in " ".join(result.stdout.split())
    assert "Did you mean 'softmax'" in CliRunner().invoke(main, ["bench", "--suite", "sofmax"]).stderr


def test_the_suite_times_a_workload_again_where_there_are_tensor_cores(monkeypatch):
    monkeypatch.delenv("WGPULAB_ADAPTER", raising=False)
    monkeypatch.setattr(bench_command, "_with_tensor_cores", lambda: wl.adapters()[-1])
    words = ["bench", "--suite", "--size=small", "--json", "add", "matmul_f16"]
    for more, again in (([], ["matmul_f16"]), (["--adapter=swiftshader"], [])):
        document = json.loads(CliRunner().invoke(main, [*words, *more]).stdout)
        assert [row["name"] for row in document["workloads"]] == ["add", "matmul_f16"]
        assert [row["name"] for row in document["tensor_cores"]] == again


def test_the_suite_gives_no_time_for_a_model_that_is_wrong(monkeypatch):
    model = onnx.parser.parse_model('<opset_import: ["": 18]> g (float[2] x) => (float[2] y) { y = Softmax(x) }')
    monkeypatch.setitem(NETWORKS, "chain", lambda size: (model, {"x": np.float32([500, 499])}))
    right, wrong = (CliRunner().invoke(main, ["bench", "--suite", "chain", *x]) for x in ([], ["--variant=naive"]))
    assert right.exit_code == 0 and "| chain | ok | 1 |" in " ".join(right.stdout.split())
    assert wrong.exit_code == 1 and "| chain | failed | 1 | – | – |" in " ".join(wrong.stdout.split())


@pytest.mark.parametrize("name", ["transpose", "einsum_5d", "int4_token"])
def test_a_peer_gets_an_opset_that_it_has_kernels_for(name):
    model = constant_model(WORKLOADS[name].case("small"))
    assert all(each.version <= 21 for each in model.opset_import) and not model.graph.input


def test_a_race_says_why_a_shape_cannot_run():
    assert "default at 2x3;4x5: " in repr(wl.race("MatMul", shapes=["2x3;4x5", "2x2"], variants={"default"}))
    with pytest.raises(wl.Error, match="Nothing in this race can run"):
        wl.race("MatMul", shapes=["2x3;4x5"], variants="all")
    with pytest.raises(wl.Error, match="generates its inputs"):
        wl.race("Relu", [1.0])
