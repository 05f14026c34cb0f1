import itertools
import os
import sys
from dataclasses import replace
from pathlib import Path

import jinja2
import pytest
from browser import swiftshader_outside_debian
from checking import REFUSED
from hypothesis import HealthCheck, settings

import wgpulab as wl
from wgpulab.check.library import plans
from wgpulab.program import Plan, linker, templates
from wgpulab.runtime import adapters
from wgpulab.runtime.native.device import open_device
from wgpulab.runtime.native.execution import run_job

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

if sys.platform == "linux" and (manifest := swiftshader_outside_debian()):
    os.environ.setdefault("VK_ADD_DRIVER_FILES", manifest)

os.environ["WGPULAB_TUNING"] = os.devnull + "-tuning.json"  # no such file: a developer's own must not choose variants

_template_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Also run the slow tests, and every test on every adapter.")
    parser.addoption("--no-skips", action="store_true", help="Fail if any test is skipped.")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("no_skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_collection_modifyitems(config, items):
    if not config.getoption("all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_generate_tests(metafunc):
    """Tests run on every adapter, or on WGPULAB_ADAPTER's alone. With none, they fail."""
    if "adapter" in metafunc.fixturenames:
        names = [chosen] if (chosen := os.environ.get("WGPULAB_ADAPTER")) else [each.name for each in wl.adapters()]
        if not metafunc.config.getoption("all") and metafunc.definition.path.parent.name in ("families", "conformance"):
            names = names[-1:]
        metafunc.parametrize("adapter", names or ["missing"], indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A test that had a case refused still checks its others, but is no pass."""
    REFUSED.clear()
    result = yield
    if REFUSED:
        pytest.skip(REFUSED[0])
    return result


@pytest.fixture(autouse=True)
def fresh_plans():
    """Tests patch what plans are made from, so none may see another's."""
    plans.forget()


@pytest.fixture
def adapter(request):
    return adapters.choose(request.param)


@pytest.fixture
def device(adapter):
    return open_device(adapter)


@pytest.fixture
def plan_as(adapter, monkeypatch):
    """Changes what planning knows of the adapter."""
    return lambda **changes: monkeypatch.setitem(
        vars(adapter), "capabilities", replace(adapter.capabilities, **changes)
    )


@pytest.fixture
def template(monkeypatch):
    """Turns a kernel's body into a template's name. The body sees `i`, the thread's flat index."""
    sources, environment = {}, templates.environment()
    monkeypatch.setattr(environment, "loader", jinja2.ChoiceLoader([jinja2.DictLoader(sources), environment.loader]))

    def register(body):
        name = f"test_{next(_template_numbers)}.wgsl"
        sources[name] = (
            f"#import {', '.join(linker.lib_files())}\n"
            "const WORKGROUP = 64u;\n@compute @workgroup_size(WORKGROUP)\nfn main(thread: Thread) {\n"
            f"    let i = flat_thread(thread);\n    {body}\n}}\n"
        )
        return name

    return register


@pytest.fixture
def execute(device):
    def run(dispatch, *outputs):
        arrays = [output.array for output in run_job(device, Plan([dispatch], outputs).job())]
        return arrays[0] if len(arrays) == 1 else arrays

    return run


@pytest.fixture
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "fixtures").is_dir():
        pytest.skip("the public test files are kept outside the project, in ../shared, which is absent")
    return folder
