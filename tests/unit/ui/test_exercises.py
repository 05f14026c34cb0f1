"""Each exercise's grader passes honest answers, and tells wrong ones why they fail."""

import re

import pytest
from course import LESSONS, graded, sources

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_the_solution_passes_and_an_idle_kernel_does_not(path, adapter, monkeypatch):
    monkeypatch.setenv("WGPULAB_ADAPTER", adapter.name)
    kernel, *rest = sources(path, "solution")
    assert graded(path, kernel, *rest)
    idle = re.sub(r"(fn main\(.*?\) \{\n).*?^\}", r"\1}", kernel, count=1, flags=re.DOTALL | re.MULTILINE)
    assert not graded(path, idle, *rest)
