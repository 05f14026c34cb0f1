import itertools
import os
import sys
from pathlib import Path

import jinja2
import pytest
from browser import swiftshader_outside_debian
from hypothesis import HealthCheck, settings

import wgpulab as wl
from wgpulab.gpu import adapters
from wgpulab.gpu.device import open_device
from wgpulab.gpu.execution import run_job
from wgpulab.program import Plan, render
from wgpulab.workbench import plans

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

if sys.platform == "linux" and (manifest := swiftshader_outside_debian()):
    os.environ.setdefault("VK_ADD_DRIVER_FILES", manifest)

os.environ["WGPULAB_TUNING"] = os.devnull + "-tuning.json"  # no such file: a developer's own must not choose variants

_template_numbers = itertools.count()


def pytest_generate_tests(metafunc):
    """Kernel tests run on every adapter, or on WGPULAB_ADAPTER's alone. With none, they fail."""
    if "adapter" in metafunc.fixturenames:
        names = (
            [os.environ["WGPULAB_ADAPTER"]] if os.environ.get("WGPULAB_ADAPTER") else [a.name for a in wl.adapters()]
        )
        metafunc.parametrize("adapter", names or ["missing"], indirect=True)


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
def template(monkeypatch):
    """Turns a kernel's body into a template's name. The body sees `i`, the thread's flat index."""
    sources, environment = {}, render.environment()
    monkeypatch.setattr(environment, "loader", jinja2.ChoiceLoader([jinja2.DictLoader(sources), environment.loader]))

    def register(body):
        name = f"test_{next(_template_numbers)}.wgsl"
        sources[name] = (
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
