"""wgpulab under pytest: an adapter option, edge cases as parameters, short failures, and skips for missing features."""

import os
import re
import traceback
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from ..check.case import Case
from ..check.results.report import Report
from ..core.errors import Error, InputError
from ..debug.sweep import plan_sweep
from ..debug.sweep_results import SKIPPED, Sweep, verdict_of
from ..models.results import ModelReport
from ..runtime import adapters
from ..runtime.executor import Adapter, MissingFeatureError

_FIXTURE = "wgpu_adapter"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("wgpulab").addoption(
        "--wgpu-adapter",
        action="append",
        default=[],
        metavar="NAME",
        help="Where wgpulab runs kernels, such as swiftshader, dawn or all. Repeat it for several.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "edge_cases(op, **sweep): run once for each `case` that wl.sweep would check")
    if names := _adapter_names(config):
        patch = pytest.MonkeyPatch()
        patch.setenv("WGPULAB_ADAPTER", names[0])
        config.add_cleanup(patch.undo)


def _adapter_names(config: pytest.Config) -> list[str]:
    asked: list[str] = config.getoption("--wgpu-adapter")
    try:
        every = [each.name for each in adapters.adapters() or [adapters.choose()]] if "all" in asked else []
        return list(
            dict.fromkeys(x for name in asked for x in (every if name == "all" else [adapters.choose(name).name]))
        )
    except Error as error:
        raise pytest.UsageError(str(error)) from None


@pytest.fixture
def wgpu_adapter(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Adapter:
    """Each adapter of --wgpu-adapter in turn, which is also the default one during the test."""
    chosen = adapters.choose(getattr(request, "param", None))
    monkeypatch.setitem(os.environ, "WGPULAB_ADAPTER", chosen.name)
    return chosen


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker("edge_cases"):
        try:
            cases = dict(_edge_cases(*marker.args, **marker.kwargs))
        except Error as error:
            pytest.fail(f"edge_cases of {metafunc.definition.name}: {error}", pytrace=False)
        metafunc.parametrize("case", cases.values(), ids=list(cases))
        if _FIXTURE not in metafunc.fixturenames:
            metafunc.fixturenames.append(_FIXTURE)
    if _FIXTURE in metafunc.fixturenames and (names := _adapter_names(metafunc.config)):
        metafunc.parametrize(_FIXTURE, names, indirect=True)


def _edge_cases(op: Any, **keywords: Any) -> Iterator[tuple[str, Case | str]]:
    if {"adapter", "adapters"} & keywords.keys():
        raise InputError("--wgpu-adapter chooses the adapters.")
    plan = plan_sweep(op, **keywords)
    several = len({cell.variant for cell in plan.cells}) > 1
    for position, cell in enumerate(plan.cells):
        yield (
            "-".join([*([cell.variant] if several else []), cell.dtype, cell.shape, cell.pattern]),
            plan.case_of(position),
        )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    try:
        return (yield)
    except MissingFeatureError as error:
        pytest.skip(str(error))
    except Error as error:
        case = getattr(item, "funcargs", {}).get("case") if item.get_closest_marker("edge_cases") else None
        if case and verdict_of(error, case) == SKIPPED:
            pytest.skip(str(error))
        raise
    except AssertionError as error:
        if (text := _short_failure(error)) is None:
            raise
        raise pytest.fail.Exception(text, pytrace=False) from None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """The backend's refusal of a model is a SkipTest for the sake of ONNX's own suite. In any other test it fails."""
    raised = call.excinfo and call.excinfo.value
    report = yield
    if not raised and call.excinfo:  # A unittest.TestCase has caught it, and raised pytest's own skip.
        is_onnxs = getattr(item, "function", item).__module__.startswith("onnx.backend.test")
        raised = None if is_onnxs else call.excinfo.value.__context__
    is_refusal = isinstance(raised, Error) and not isinstance(raised, MissingFeatureError)
    if report.skipped and is_refusal and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", str(raised)
    return report


def _short_failure(error: AssertionError) -> str | None:
    """The assertion and its failed results, if it has any."""
    frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
    place = traceback.extract_tb(error.__traceback__)[-1]
    # pytest keeps each part of an assertion in a variable of its own, whose name starts with @.
    named = set(re.findall(r"\w+", place.line or ""))
    values = [x for name, x in frame.f_locals.items() if name.startswith("@py_assert") or name in named]
    failed = {id(x): x for x in values if isinstance(x, Report | Sweep | ModelReport) and not x.ok}
    if not failed or not (place.line or "").startswith("assert"):
        return None
    return "\n".join(
        [*map(repr, failed.values()), "", f"{os.path.relpath(place.filename)}:{place.lineno}: {place.line}"]
    )
