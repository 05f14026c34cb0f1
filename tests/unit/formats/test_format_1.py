"""What the first release saved opens whole. The files in tests/data/format_1 are its own, and never change."""

import hashlib
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from faces import invoke_json

import wgpulab as wl
from wgpulab.check.arguments import make_case

SAVED = Path(__file__).parents[2] / "data" / "format_1"


def test_case_lines_give_the_same_inputs_and_print_the_same():
    for line, digest in json.loads((SAVED / "case_lines.json").read_text()).items():
        case = make_case(line, [], {})
        assert hashlib.sha256(b"".join(x.tobytes() for x in case.inputs)).hexdigest()[:12] == digest, line
        assert str(case) == line or "zlib:" in line


@pytest.mark.parametrize("name", ["hardmax", "hardmax.json", "hardmax.md", "hardmax.html", "saved_hardmax.py"])
def test_a_saved_failure_loads_and_fails_again(name):
    report = wl.check(wl.load(SAVED / name))
    assert report.case.inputs[0].tobytes() == np.float32([[np.nan, 1, 2], [0, 1e-40, -0.0]]).tobytes()
    assert (report.variant, report.verdict, report.case.attrs) == ("naive", "wrong", {"axis": -1})


@pytest.mark.parametrize("name", ["negate.json", "negate.md", "saved_negate.py"])
def test_a_saved_case_of_a_users_kernel_loads(name):
    case = wl.load(SAVED / name)
    assert (case.op, case.inputs[0].tolist()) == ("Neg", [1, -2.5])


def test_saved_tests_still_run():
    runpy.run_path(SAVED / "saved_negate.py")["test_negate"]()
    with pytest.raises(AssertionError, match="wrong"):
        runpy.run_path(SAVED / "saved_hardmax.py")["test_hardmax"]()


@pytest.mark.parametrize("name", ["sweep.json", "sweep.csv"])
def test_a_saved_sweep_loads(name):
    written = json.loads((SAVED / "sweep.json").read_text())["cells"]
    cells = wl.load(SAVED / name).cells
    assert [{key: getattr(cell, key) for key in each} for cell, each in zip(cells, written, strict=True)] == written


def test_the_tuning_file_still_chooses(tmp_path, monkeypatch):
    text = (SAVED / "tuning.json").read_text()
    (tuned_on,) = json.loads(text)["adapters"]
    (tmp_path / "tuning.json").write_text(text.replace(tuned_on, str(wl.adapters()[0])))
    monkeypatch.setenv("WGPULAB_TUNING", str(tmp_path / "tuning.json"))
    assert wl.check("ReduceSum", shape=(4, 64), axes=[1], adapter=0).variant == "thread:batch=2"


def assert_has_the_keys(new, old, place):
    if isinstance(old, dict) and not place.endswith((".counts", ".verdicts")):
        for key in old:
            assert key in new, f"{place}.{key}"
            assert_has_the_keys(new[key], old[key], f"{place}.{key}")
    elif isinstance(old, list) and old and new:
        assert_has_the_keys(new[0], old[0], place)


@pytest.mark.parametrize(
    ("command", "old"),
    json.loads((SAVED / "json_output.json").read_text()).items(),
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_json_output_keeps_its_keys(command, old, monkeypatch):
    monkeypatch.chdir(SAVED)
    assert_has_the_keys(invoke_json(*command.split())[1], old, command)
