"""What release 0.1 saved opens whole. The files in tests/data/release_0_1 are its own, and never change."""

import json
import runpy
from pathlib import Path

import pytest

import wgpulab as wl

SAVED = Path(__file__).parents[2] / "data" / "release_0_1"


def run_saved(name):
    (test,) = (each for key, each in runpy.run_path(SAVED / name).items() if key.startswith("test_"))
    test()


@pytest.mark.parametrize("name", ["sigmoid", "sigmoid.json", "sigmoid.md", "sigmoid.html", "saved_sigmoid.py"])
def test_a_users_failure_loads_with_its_shader_and_tolerance_and_fails_again(name):
    report = wl.check(wl.load(SAVED / name))
    assert (report.verdict, report.case.criterion.rtol) == ("wrong", 1e-5)
    assert report.case.inputs[0].tolist() == pytest.approx([1, -2.5, 0.1])


def test_saved_tests_give_what_they_gave():
    run_saved("saved_cube.py")
    for name in ("saved_bad_cube.py", "saved_sigmoid.py"):
        with pytest.raises(AssertionError):
            run_saved(name)


def test_a_kernel_that_mixes_floats_still_passes():
    if "shader-f16" not in wl.adapters()[0].features:
        pytest.skip("the default adapter has no f16")
    run_saved("saved_mixed.py")
    assert wl.check(wl.load(SAVED / "mixed.json")).ok


def test_an_edit_of_a_shader_whose_names_have_changed_still_runs():
    report = wl.check(wl.load(SAVED / "edited_softmax.json"))
    assert report.verdict == "wrong" and "/ (sum + 1.0)" in report.wgsl


@pytest.mark.parametrize("name", ["sweep.json", "sweep.csv"])
def test_a_saved_sweep_loads(name):
    written, cells = json.loads((SAVED / "sweep.json").read_text())["cells"], wl.load(SAVED / name).cells
    assert [{key: getattr(cell, key) for key in each} for cell, each in zip(cells, written, strict=True)] == written


def test_the_tuning_file_still_chooses(tmp_path, monkeypatch):
    text = (SAVED / "tuning.json").read_text()
    (tuned_on,) = json.loads(text)["adapters"]
    (tmp_path / "tuning.json").write_text(text.replace(tuned_on, str(wl.adapters()[0])))
    monkeypatch.setenv("WGPULAB_TUNING", str(tmp_path / "tuning.json"))
    assert wl.check("MatMul", shape=[(64, 64), (64, 64)], adapter=0).variant == "tiled:depth=32,thread_rows=8"
