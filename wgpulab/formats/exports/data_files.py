"""A case as test data: an ONNX folder, or a fixture file."""

import json
from collections.abc import Mapping
from typing import Any

import onnx

from ...check.results.report import Report
from ...core import dtypes
from ...core.dtypes import Array
from ...numerics import values
from ...ops.spec.onnx_model import to_model, value_info
from .common import CASE_FILE, require_small, stamp_of, what_ran

_JSON_SPECIALS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def onnx_folder(report: Report) -> Mapping[str, bytes]:
    case, _ = what_ran(report)
    assert report.standard
    files = {CASE_FILE: json.dumps({"wgpulab": stamp_of(case)}).encode()}
    expected = case.declaration.expect(case.node)
    model, feeds = to_model(case.node, len(expected))
    for output, each in zip(model.graph.output, expected, strict=True):
        output.CopyFrom(value_info(output.name, each.value))
    files["model.onnx"] = model.SerializeToString()
    for prefix, arrays in (("input", list(feeds.values())), ("output", [each.value for each in expected])):
        for number, array in enumerate(arrays):
            files[f"test_data_set_0/{prefix}_{number}.pb"] = onnx.numpy_helper.from_array(array).SerializeToString()
    files["data.json"] = json.dumps(report.standard.tolerances()).encode()
    return files


def fixture(report: Report) -> str:
    case, _ = what_ran(report)
    require_small(report, "A fixture file")
    stamp = stamp_of(case)
    expected = case.declaration.expect(case.node)
    hazards = [each.to_json() for each in report.hazards]
    one_case = {
        "name": f"{case.op.lower()}_{report.verdict}",
        "provenance": {"notes": f"{report.summary} Variant {report.variant}, on {report.ran_on}."},
        "attrs": {name: value for name, value in case.node.attrs.items() if value is not None},
        "inputs": {f"x{number}": x if x is None else _tensor(x) for number, x in enumerate(case.node.arguments())},
        "outputs": {f"y{number}": _tensor(each.value) for number, each in enumerate(expected)},
    }
    document = {
        "op": f"{case.declaration.domain}.{case.declaration.name}",
        "opset": case.node.version,
        "cases": [one_case],
        "wgpulab": stamp | ({"hazards": hazards, "examined": report.examined} if report.examined else {}),
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def _tensor(array: Array) -> dict[str, Any]:
    dtype = dtypes.of(array)

    def in_json(text: str) -> Any:
        if text in _JSON_SPECIALS or text.startswith("0x") or (dtype.bits == 64 and not dtype.is_float):
            return _JSON_SPECIALS.get(text, text)
        return float(text) if dtype.is_float else int(text)

    listed = list(map(in_json, values.to_texts(array)))
    return {"dtype": dtype.name, "shape": list(array.shape), "data": {"kind": "values", "values": listed}}
