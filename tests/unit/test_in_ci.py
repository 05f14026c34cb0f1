"""A project's own kernels, from the command line and under pytest."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner
from user_kernels import DOUBLE

from wgpulab.cli import main

KERNELS = f'''import wgpulab as wl
print("loading")
SOURCE = """{DOUBLE}"""
bare = wl.Kernel(SOURCE.replace("2.0", "-1.0"))
double = wl.Kernel(SOURCE).against(lambda x: 2 * x)
short = wl.Kernel(SOURCE).against(lambda x: 2 * x, lambda x: {{"workgroups": x.size // 64}})
near = wl.Kernel(SOURCE).against(lambda x: 2.001 * x)
'''
TESTS = """import pytest
import wgpulab as wl
from kernels import SOURCE, short

def test_inline():
    assert wl.check(wl.Kernel(SOURCE).as_op("Neg"), shape=3)

def test_named():
    report = wl.check(short, shape=65)
    assert report.ok

def test_other():
    report = wl.check(short, shape=65)
    assert 1 + 1 == 3

def test_half():
    assert wl.check(wl.Kernel("enable f16;" + SOURCE.replace("f32", "f16")).against(lambda x: 2 * x))

@pytest.mark.edge_cases(short, shapes=[64, 65], patterns=["ramp"])
def test_edges(case):
    assert wl.check(case)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "broken.py").write_text("x = 1\ny = x / 0\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return tmp_path


@pytest.mark.parametrize(
    ("line", "code", "text"),
    [
        ("check kernels.py:double shape=3x5", 0, "exact"),
        ("check kernels.py:short --shape 65", 1, "tail unwritten"),
        ("check Neg --variant kernels.py:bare", 0, "exact"),
        ("check kernels.py:near", 1, "wrong"),
        ("check kernels.py:near --rtol 1e-3", 0, "close"),
        ("sweep kernels.py:short --shapes 64 --patterns ramp", 0, "1 exact"),
        ("sweep kernels.py:near --shapes 64 --patterns ramp --rtol 1e-3", 0, "1 close"),
        ("sweep Neg --variants default,kernels.py:bare --shapes 64 --patterns ramp --dtypes float32", 0, "2 exact"),
        ("bench kernels.py:double shape=64", 0, "exact"),
        ("check kernels.py:bare", 2, "does not say what it computes"),
        ("check kernels.py:doubel", 2, "Did you mean 'double'"),
        ("check kernels.py:SOURCE", 2, "no wl.Kernel"),
        ("check kernels.py", 2, "It has: double, short, near"),
        ("check absent.py:k", 2, "no file"),
        ("check broken.py:k", 2, "at line 2: ZeroDivisionError"),
    ],
)
def test_commands_take_a_files_kernel(project, line, code, text):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == code and text in result.output, result.output


def test_what_a_file_prints_stays_out_of_the_json(project):
    assert json.loads(CliRunner().invoke(main, ["check", "kernels.py:double", "--json"]).stdout)["ok"]


@pytest.mark.slow
def test_the_plugin_shortens_failures_skips_missing_features_and_lists_edge_cases(project):
    (project / "test_kernels.py").write_text(TESTS)
    options = ["-p", "wgpulab.cli.pytest_plugin", "-rA", "--wgpu-adapter=swiftshader", "--wgpu-adapter=simulator"]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    output = subprocess.run(
        [sys.executable, "-m", "pytest", *options], env=environment, capture_output=True, text=True
    ).stdout
    assert "5 failed, 2 passed, 1 skipped" in output, output
    assert "test_edges[float32-64-ramp-simulator]" in output and "enables f16, which SwiftShader" in output
    inline, named, other = (
        output.split(f"_ test_{name} _")[1].split("\n____")[0] for name in ("inline", "named", "other")
    )
    assert inline.split("\n")[1].startswith("wrong: ") and "test_kernels.py:6: assert wl.check(" in inline
    assert "@compute" not in inline and "tail unwritten" in named and "assert (1 + 1) == 3" in other
