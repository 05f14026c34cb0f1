"""A case as a bug report, or as a pytest function."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...check.results import wording
from ...check.results.report import Report
from ...check.user.kernel import Kernel
from ...core import dtypes
from ...core.dtypes import Array
from ...core.errors import UnsupportedError
from ...numerics import values
from ...numerics.verdicts import Verdict
from .. import users_code
from .common import allowances, render, require_small, what_ran
from .function_source import definition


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
    kernel = case.subject
    accept = case.criterion.accept
    shared = {
        "accept": definition("accept", accept.function, _python) if accept else "",
        "bare_line": str(case.without_users_code().on(case.inputs)),
    }
    if not any(each.is_users_code for each in (kernel, case.reference)):
        return render("test_library.py", report, **shared)
    if not isinstance(kernel, Kernel) or case.reference.is_users_code:
        own = case.reference if case.reference.is_users_code else kernel
        raise UnsupportedError(
            f"A saved test cannot hold {own.text}, and would check something else. Save it as .md, .json or .html."
        )
    made_with: dict[str, Any] = {
        "entry_point": [x.entry_point for x in kernel.files],
        "subgroup_size": kernel.subgroup_size,
    }
    made_with |= {} if kernel.target == "webgpu" else {"target": kernel.target}
    buffers = {"inputs": kernel.signature.inputs, "outputs": kernel.signature.outputs}
    return render(
        "test_kernel.py",
        report,
        arguments={name: _python(x, case.inputs) for name, x in users_code.launch_values(kernel, case).items()},
        kernel_keywords=f"name={kernel.name!r}{_keywords(made_with | {'timeout': kernel.timeout})}",
        buffer_keywords=_keywords(buffers),
        **shared,
        **({} if case.declaration.is_in_onnx else _recorded_answer(report)),
    )


def _recorded_answer(report: Report) -> dict[str, Any]:
    """Give what stands in for a user's reference function: its values, and the error model's numbers for them."""
    case, _ = what_ran(report)
    bounds = allowances(report)
    pairs = zip(bounds, report.comparisons, strict=True)
    if any(
        each.verdict > Verdict.CLOSE and each.is_whole and x.expected().agrees_with(each.got).all() for x, each in pairs
    ):
        raise UnsupportedError(
            "This fails because its error matches a known fault, which a test cannot tell without your function. "
            "Save it as .md or .html."
        )
    made = (", ".join(map(_python, vars(each).values())) for each in bounds)
    return {"inputs": _python(case.inputs), "allowances": list(made)}


def _keywords(given: Mapping[str, Any]) -> str:
    return "".join(f", {name}={_python(value)}" for name, value in given.items() if value not in (None, [None]))


def _python(value: Any, inputs: Sequence[Array] = ()) -> str:
    """Python that makes this value again."""
    value = users_code.without_structured_arrays(value)
    if (position := users_code.position_among(inputs, value)) is not None:
        return f"inputs[{position}]"
    if isinstance(value, np.ndarray | np.generic):
        array = dtypes.as_array(value, "An argument")
        made = f"array({array.dtype.name!r}, {array.shape!r}, {array.tobytes().hex()!r})"
        return made if isinstance(value, np.ndarray) else f"{made}[()]"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{str(key)!r}: {_python(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_python, value))}]"
    return f"float({str(value)!r})" if isinstance(value, float) and not np.isfinite(value) else repr(value)
