"""A model that cannot run fails a user's test. Only ONNX's own suite counts it as a skip."""

import pytest

pytest_plugins = ["pytester"]

TESTS = """
import unittest
import onnx.parser, pytest
import wgpulab as wl

MODEL = onnx.parser.parse_model('<opset_import: ["": 18]> g (float[2] x) => (float[2] y) { y = Bernoulli(x) }')

@pytest.fixture
def prepared():
    return wl.backend.prepare(MODEL)

def test_plain():
    wl.backend.prepare(MODEL)

def test_with_a_fixture(prepared):
    pass

def test_that_skips_on_purpose():
    try:
        wl.backend.prepare(MODEL)
    except wl.Error:
        pytest.skip("known")

class Cases(unittest.TestCase):
    def test_own(self):
        wl.backend.prepare(MODEL)

    def test_onnxs(self):
        wl.backend.prepare(MODEL)

    test_onnxs.__module__ = "onnx.backend.test.runner"
"""


def test_a_missing_op_is_no_skip(pytester: pytest.Pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(TESTS)
    result = pytester.runpytest_inprocess("-p", "wgpulab.cli.pytest_plugin")
    result.assert_outcomes(failed=2, errors=1, skipped=2)
    result.stdout.fnmatch_lines(["*no kernel for: Bernoulli*"])
