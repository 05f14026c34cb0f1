"""A case as a bug report, or as a pytest function."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ... import dtypes
from ...errors import UnsupportedError
from ...numerics import bounds, values
from ...workbench import wording
from ...workbench.kernel import Kernel
from ...workbench.launch import Custom
from ...workbench.report import Report
from .common import render, require_small, what_ran


def bug_report(report: Report) -> str:
    require_small(report, "A bug report")
    from importlib.metadata import version

    versions = ", ".join(f"{name} {version(name)}" for name in ("wgpu", "onnx", "numpy"))
    inputs = [
        f"{x.dtype.name} {x.shape}: {', '.join(values.to_texts(x.reshape(-1)[:64]))}{', …' * (x.size > 64)}"
        for x in what_ran(report)[0].inputs
    ]
    return render("report.md", report, versions=versions, inputs=inputs, causes=wording.causes(report.causes))


def pytest_function(report: Report) -> str:
    case, _ = what_ran(report)
    require_small(report, "A test")
    if own := next((each for each in (case.engine, case.reference) if each and not each.is_named), None):
        raise UnsupportedError(
            f"A saved test cannot hold {own}, and would check something else. Save it as .md or .json."
        )
    if not isinstance(case.variant, Custom):
        return render("test_library.py", report)
    if not isinstance(case.variant, Kernel):
        raise UnsupportedError("An edited library shader cannot be saved as a test. Save it as .md or .html.")
    expected = case.declaration.expect(case.node)
    arguments, _ = case.variant.arguments_for(case.declaration, case.node)
    return render(
        "test_kernel.py",
        report,
        inputs=_python(case.inputs),
        arguments={
            name: _python(value) for name, value in arguments.items() if not any(value is x for x in case.inputs)
        },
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
