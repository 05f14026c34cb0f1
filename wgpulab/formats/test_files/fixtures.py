"""Test files in the format of Hugging Face's `webgpu-kernels` collection."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...check.arguments import make_case
from ...check.results.report import Report
from ...core import dtypes
from ...core.dtypes import Array
from ...core.errors import Error, InputError
from ...ops import find_op
from ...ops.spec import schemas
from ...ops.spec.op import Op
from ...ops.spec.schemas import OUTPUTS
from ..files import read_json
from . import fixture_tensors
from .expected_outputs import ExpectedOutput, check_against_outputs
from .fixture_tensors import member, tolerance
from .suite import Options, Test

_OP_IN_NAME = re.compile(r"ai\.onnx\.([a-z0-9]+)", re.IGNORECASE)
_TOLERANCE_KEYS = {"tolerance", "relTolerance", "allowNaN"}
_CASE_KEYS = {"name", "inputs", "outputs", "attrs", "args", "tunables", "provenance", "skipGpu", *_TOLERANCE_KEYS}
_TENSOR_KEYS = {"dtype", "shape", "data", *_TOLERANCE_KEYS}
_STAND_IN_NOTE = "The input uses a stand-in for fillFloat32, whose formula is not published."


def read(path: Path, options: Options) -> list[Test]:
    """The file's tests. A case is only parsed when it runs, so a broken one does not stop the others."""
    document = read_json(path)
    with _at(str(path)):
        cases, named_arrays = member(document, "cases", list), member(document, "fixtureArrays", dict, {})
        op = options.op or member(document, "op", str, None) or _op_from_path(path)
        if options.opset is None and "opset" in document:
            options = replace(options, opset=schemas.parse_opset(document["opset"]))
        if not cases:
            raise InputError("'cases' is empty")
    return [
        Test(path, _name(spec, position), partial(_run, op, spec, named_arrays, options))
        for position, spec in enumerate(cases)
    ]


def _name(spec: Any, position: int) -> str:
    name = spec.get("name") if isinstance(spec, dict) else None
    return f"case {position}" if name is None else str(name)


def _op_from_path(path: Path) -> str:
    for part in reversed(path.absolute().parts):
        if match := _OP_IN_NAME.search(part):
            return match[1]
        if (stem := part.partition(".")[0]) in schemas.onnx_definitions():
            return stem
    raise InputError("neither the file nor its path names an op; give one with --op")


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise type(error)(f"{place}: {str(error).rstrip('.')}{'' if str(error).endswith('?') else '.'}") from None


def _run(op_name: str, spec: Any, named_arrays: dict[str, Any], options: Options) -> Report:
    op = find_op(op_name)
    inputs: list[Array | None] = []
    notes = []
    for position, (name, tensor) in enumerate(member(spec, "inputs", dict).items()):
        if tensor is None:  # an optional input that is left out
            inputs.append(None)
            continue
        with _at(f"inputs.{name}"):
            _check_size(tensor, options)
            inputs.append(_input(op, position, tensor, named_arrays))
            if member(tensor, "data", dict, {}).get("kind") == fixture_tensors.STAND_IN:
                notes.append(_STAND_IN_NOTE)
    if not inputs:
        raise InputError("'inputs' is empty.")
    outputs = []
    for name, tensor in member(spec, "outputs", dict).items():
        with _at(f"outputs.{name}"):
            _check_size(tensor, options)
            limits = [tolerance(tensor, key, tolerance(spec, key)) for key in ("tolerance", "relTolerance")]
            outputs.append(
                ExpectedOutput(*fixture_tensors.declared(tensor), fixture_tensors.read(tensor, named_arrays), *limits)
            )
    described = [*filter(None, spec["inputs"].values()), *spec["outputs"].values()]
    if strange := sorted(
        {*spec.keys() - _CASE_KEYS, *(key for each in described for key in each.keys() - _TENSOR_KEYS)}
    ):
        notes.append(f"These keys are not part of the format, and were ignored: {', '.join(strange)}.")
    if skip := spec.get("skipGpu"):
        category = f" ({skip['category']})" if isinstance(skip, dict) and "category" in skip else ""
        notes.append(f"The file marks this case skipGpu{category}; it was run all the same.")

    # `args` also holds the collection's own launch arguments, which mean nothing here.
    arguments, known = member(spec, "args", dict, {}), op.history.select(options.opset).settings
    if ignored := [name for name in arguments if name not in known]:
        notes.append(f"These args are not {op.key}'s, and were ignored: {', '.join(ignored)}.")
    attrs = {name: value for name, value in arguments.items() if name in known} | member(spec, "attrs", dict, {})
    if OUTPUTS in known:
        attrs.setdefault(OUTPUTS, len(outputs))
    case = make_case(op.key, inputs, {"attrs": attrs, "opset": options.opset, "variant": options.variant})
    return check_against_outputs(case, outputs, options.adapter, notes)


def _check_size(tensor: Any, options: Options) -> None:
    dtype, shape = fixture_tensors.declared(tensor)
    options.adapter.check_binds(dtype.nbytes(math.prod(shape)))


def _input(op: Op, position: int, tensor: Any, named_arrays: dict[str, Any]) -> Array:
    dtype, shape = fixture_tensors.declared(tensor)
    array = fixture_tensors.read(tensor, named_arrays)
    array = np.zeros(shape, dtype.numpy) if array is None else array
    formals = op.history.select().inputs
    is_index = (
        position < len(formals)
        and position > 0
        and formals[position].holds_indices
        and dtypes.INT64 in formals[position].dtypes
    )
    # The collection declares ONNX's int64 indices with 32 bits.
    return array.astype(np.int64) if is_index and dtype in (dtypes.INT32, dtypes.UINT32) else array
