"""A Report in forms that others can run or read. Each holds the input's every bit, and a stamp to load it by."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import onnx

from .. import dtypes
from ..dtypes import Array
from ..errors import InputError, UnsupportedError
from ..gpu.device import open_device
from ..numerics import bits, bounds, values
from ..numerics.verdicts import poison_for
from ..program.job import GUARD_BYTE
from ..workbench import wording
from ..workbench.case import Case
from ..workbench.kernel import Kernel
from ..workbench.launch import Custom, Launch
from ..workbench.report import Report
from ..workbench.second_opinions import to_model
from .files import FORMAT_VERSION

STAMP = "wgpulab case, format"
CASE_FILE = "wgpulab.json"
_MOST_ELEMENTS_AS_TEXT = 2**18
_JSON_SPECIALS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def _ran(report: Report) -> tuple[Case, Launch]:
    if report.case is None or report.launch is None:
        raise InputError("This Report compares two arrays, so there is no case to save. Use np.save for them.")
    return report.case, report.launch


def _line(case: Case) -> str | None:
    """The case with its inputs spelled out, for the library's kernels. A user's function has no such line."""
    if case.has_own_reference:
        return None
    return str(replace(case, variant=None if isinstance(case.variant, Custom) else case.variant).on(case.inputs))


def _stamp(case: Case) -> dict[str, Any]:
    if (line := _line(case)) is None:
        raise UnsupportedError(
            "This case is judged by your own function, not an ONNX op. Save it as .py, .md or .html."
        )
    return {"format_version": FORMAT_VERSION, "case": line}


def _require_small(report: Report, what: str) -> None:
    size = sum(x.size for x in (*_ran(report)[0].inputs, *(each.got for each in report.comparisons)))
    if size > _MOST_ELEMENTS_AS_TEXT:
        raise UnsupportedError(
            f"{what} holds {_MOST_ELEMENTS_AS_TEXT:,} elements at most, and this case has {size:,}. "
            "Shrink it first, or save it as a folder."
        )


def onnx_folder(report: Report) -> Mapping[str, bytes]:
    case, _ = _ran(report)
    files = {CASE_FILE: json.dumps({"wgpulab": _stamp(case)}).encode()}
    expected = replace(case, variant=None).declaration.expect(case.node)
    model = to_model(case.node)
    del model.graph.output[:]
    for each in expected:
        kind = onnx.helper.np_dtype_to_tensor_dtype(each.value.dtype)
        model.graph.output.append(onnx.helper.make_tensor_value_info("output", kind, each.value.shape))
    files["model.onnx"] = model.SerializeToString()
    for prefix, arrays in (("input", case.inputs), ("output", [each.value for each in expected])):
        for number, array in enumerate(arrays):
            files[f"test_data_set_0/{prefix}_{number}.pb"] = onnx.numpy_helper.from_array(array).SerializeToString()
    files["data.json"] = json.dumps(_tolerances_for(expected[0])).encode()
    return files


def _tolerances_for(expected: bounds.Expected) -> dict[str, float]:
    """The layout has one tolerance for all elements, so it gets the least that covers every element's bound."""
    if expected.accepts is None or expected.value.size > _MOST_ELEMENTS_AS_TEXT:
        return {"rtol": 0.0, "atol": 0.0} if expected.accepts is None else {"rtol": 1e-3, "atol": 1e-7}
    rtol, center = 1e-4, bits.widen(expected.value)
    with np.errstate(all="ignore"):
        beyond = [np.abs(bits.widen(end) - center) - rtol * np.abs(center) for end in bounds.accepted_range(expected)]
    return {"rtol": rtol, "atol": float(np.max(beyond, initial=0, where=np.isfinite(beyond)))}


def fixture(report: Report) -> str:
    case, _ = _ran(report)
    _require_small(report, "A fixture file")
    stamp = _stamp(case)
    expected = replace(case, variant=None).declaration.expect(case.node)
    one_case = {
        "name": f"{case.op.lower()}_{report.verdict}",
        "provenance": {"notes": f"{report.summary} Variant {report.variant}, on {report.adapter}."},
        "attrs": {name: value for name, value in case.node.attrs.items() if value is not None},
        "inputs": {f"x{number}": _tensor(x) for number, x in enumerate(case.inputs)},
        "outputs": {f"y{number}": _tensor(each.value) for number, each in enumerate(expected)},
    }
    document = {"op": f"ai.onnx.{case.op}", "opset": case.node.version, "cases": [one_case], "wgpulab": stamp}
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def _tensor(array: Array) -> dict[str, Any]:
    dtype = dtypes.of(array)

    def in_json(text: str) -> Any:
        if text in _JSON_SPECIALS or text.startswith("0x") or (dtype.bits == 64 and not dtype.is_float):
            return _JSON_SPECIALS.get(text, text)
        return float(text) if dtype.is_float else int(text)

    listed = list(map(in_json, values.to_texts(array)))
    return {"dtype": dtype.name, "shape": list(array.shape), "data": {"kind": "values", "values": listed}}


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(python=repr, fenced=_fenced)
    return environment


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _render(template: str, report: Report, **context: Any) -> str:
    case, launch = _ran(report)
    line = _line(case)
    stamp = f"{STAMP} {FORMAT_VERSION}: {line}" if line else f"wgpulab export, format {FORMAT_VERSION}"
    shared = {
        "report": report,
        "case": case,
        "launch": launch,
        "line": line,
        "stamp": stamp,
        "subject": wording.subject(case),
    }
    return _templates().get_template(f"{template}.jinja").render(shared | context)


def bug_report(report: Report) -> str:
    _require_small(report, "A bug report")
    from importlib.metadata import version

    versions = ", ".join(f"{name} {version(name)}" for name in ("wgpu", "onnx", "numpy"))
    inputs = [
        f"{x.dtype.name} {x.shape}: {', '.join(values.to_texts(x.reshape(-1)[:64]))}{', …' * (x.size > 64)}"
        for x in _ran(report)[0].inputs
    ]
    return _render("report.md", report, versions=versions, inputs=inputs, causes=wording.causes(report.causes))


def pytest_function(report: Report) -> str:
    case, _ = _ran(report)
    _require_small(report, "A test")
    if not isinstance(case.variant, Custom):
        return _render("test_library.py", report)
    if not isinstance(case.variant, Kernel):
        raise UnsupportedError("An edited library shader cannot be saved as a test. Save it as .md or .html.")
    expected = case.declaration.expect(case.node)
    arguments, outputs = case.variant.arguments_for(case.declaration, case.node)
    arguments |= {
        name: poison_for(each.value) for name, each in zip(outputs, expected, strict=True) if name not in arguments
    }
    ranges = {
        name: [_python(end) for end in bounds.accepted_range(each)]
        for name, each in zip(outputs, expected, strict=True)
    }
    return _render(
        "test_kernel.py", report, arguments={name: _python(value) for name, value in arguments.items()}, ranges=ranges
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


def browser_page(report: Report) -> str:
    case, launch = _ran(report)
    _require_small(report, "A page")
    if any(re.search(r"\b[fiu]64\b", each.source) for each in launch.job.passes):
        raise UnsupportedError("This shader uses 64-bit types, which browsers' WebGPU does not have.")
    expected = case.declaration.expect(case.node)
    poison = [poison_for(each.value) for each in expected]
    job = launch.poisoned(poison).job
    buffers = job.buffers
    allocations = [job.allocation(each, open_device(launch.adapter).largest_binding) for each in buffers]
    data = {
        "guard": GUARD_BYTE,
        "buffers": [
            {"size": each.size, "head": _base64(each.head), "padding": each.padding or 0} for each in allocations
        ],
        "passes": [
            {
                # Browsers require the directive that wgpu rejects.
                "source": "enable subgroups; " * bool(re.search(r"\bsubgroup(_\w+\)|[A-Z]\w+\()", each.source))
                + each.source,
                "entry": each.entry_point,
                "grid": each.grid,
                "slots": [
                    {"group": slot.group, "binding": slot.binding, "kind": slot.kind, "size": slot.size}
                    | (
                        {"bytes": _base64(slot.resource)}
                        if isinstance(slot.resource, bytes)
                        else {"buffer": buffers.index(slot.resource)}
                    )
                    for slot in each.slots
                ],
            }
            for each in job.passes
        ],
        "outputs": [
            {
                "buffer": buffers.index(tensor),
                "end": job.guard_start(tensor),
                "kind": tensor.dtype.kind,
                "bits": tensor.dtype.bits,
                "fraction": tensor.dtype.fraction_bits,
                "want": _base64(each.value),
                "recorded": _base64(comparison.got),
                "poison": _base64(fill),
                "range": list(map(_base64, bounds.accepted_range(each))),
            }
            for tensor, each, comparison, fill in zip(job.outputs, expected, report.comparisons, poison, strict=True)
        ],
    }
    return _render("page.html", report, data=data)


def _base64(data: Array | bytes) -> str:
    return base64.b64encode(data if isinstance(data, bytes) else data.tobytes()).decode()
