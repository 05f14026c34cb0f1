"""A case as a bug report, or as a pytest function."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...check.results import wording
from ...check.results.report import Report
from ...check.user.kernel import Kernel
from ...core import dtypes
from ...core.errors import UnsupportedError
from ...numerics import bounds, values
from .common import render, require_small, what_ran


def bug_report(report: Report) -> str:
    require_small(report, "A bug report")
    from importlib.metadata import version

    versions = ", ".join(f"{name} {version(name)}" for name in ("wgpu", "onnx", "numpy"))
    inputs = [
        f"{x.dtype.name} {x.shape}: {', '.join(values.to_texts(x.reshape(-1)[:64]))}{', …' if x.size > 64 else ''}"
        for x in what_ran(report)[0].inputs
    ]
    return render("report.md", report, versions=versions, inputs=inputs, causes=wording.causes(report.causes))


def pytest_function(report: Report) -> str:
    case, _ = what_ran(report)
    require_small(report, "A test")
    expected, kernel = case.cpu_answer, case.subject
    if not any(each.is_users_code for each in (kernel, case.reference)):
        return render("test_library.py", report)
    if not isinstance(kernel, Kernel) or case.reference.is_users_code:
        own = case.reference if case.reference.is_users_code else kernel
        raise UnsupportedError(
            f"A saved test cannot hold {own.text}, and would check something else. Save it as .md, .json or .html."
        )
    values, inputs, _ = kernel.arguments(case.node, [each.value for each in expected])
    return render(
        "test_kernel.py",
        report,
        inputs=_python([*inputs.values(), *case.inputs[len(inputs) :]]),
        arguments={name: _python(value) for name, value in values.items()},
        expected=_python([each.value for each in expected]),
        ranges=_python([bounds.accepted_range(each) for each in expected]),
    )


def _python(value: Any) -> str:
    """Python that makes this value again."""
    if isinstance(value, np.ndarray | np.generic):
        array = dtypes.as_array(value, "An argument")
        return f"array({array.dtype.name!r}, {array.shape!r}, {array.tobytes().hex()!r})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{str(key)!r}: {_python(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_python, value))}]"
    return f"float({str(value)!r})" if isinstance(value, float) and not np.isfinite(value) else repr(value)
