"""Test files in the format of Hugging Face's `webgpu-kernels` collection."""

import math
import re
from collections.abc import Iterator, Mapping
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
from ...core.errors import Error, InputError, unknown
from ...ops import find_op
from ...ops.spec import schemas
from ...ops.spec.schemas import OUTPUTS, Input, Schema
from ..files import read_json
from . import fixture_names, fixture_tensors
from .expected_outputs import ExpectedOutput, check_against_outputs
from .fixture_tensors import member, tolerance
from .suite import Options, Test

_OP_IN_NAME = re.compile(r"(?:ai\.onnx|com\.microsoft)\.[a-z0-9]+", re.IGNORECASE)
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
        renamed = fixture_names.onnx_names(path)
    return [
        Test(path, _name(spec, position), partial(_run, op, spec, named_arrays, renamed, options))
        for position, spec in enumerate(cases)
    ]


def _name(spec: Any, position: int) -> str:
    name = spec.get("name") if isinstance(spec, dict) else None
    return f"case {position}" if name is None else str(name)


def _op_from_path(path: Path) -> str:
    for part in reversed(path.absolute().parts):
        if match := _OP_IN_NAME.search(part):
            return match[0]
        if (stem := part.partition(".")[0]) in schemas.onnx_definitions():
            return stem
    raise InputError("neither the file nor its path names an op; give one with --op")


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise type(error)(f"{place}: {str(error).rstrip('.')}{'' if str(error).endswith('?') else '.'}") from None


def _run(op_name: str, spec: Any, named_arrays: dict[str, Any], renamed: Mapping[str, str], options: Options) -> Report:
    op = find_op(op_name)
    schema, notes = op.history.select(options.opset), _strange_keys(spec)
    # `args` also holds the collection's own launch arguments, which mean nothing here.
    arguments, known = member(spec, "args", dict, {}), {name.lower() for name in schema.settings}
    attrs = {name: x for name, x in arguments.items() if name.lower() in known} | member(spec, "attrs", dict, {})

    inputs: dict[int, Array] = {}
    given = member(spec, "inputs", dict)
    taken = [at for at, each in enumerate(schema.inputs) if each.setting and each.setting.name in attrs]
    places = fixture_names.places(list(given), [each.name for each in schema.inputs], renamed, taken)
    for position, (name, tensor) in zip(places, given.items(), strict=True):
        if tensor is None:  # an optional input that is left out
            continue
        with _at(f"inputs.{name}"):
            _check_size(tensor, options)
            inputs[position] = _input(schema.formal(position), position, tensor, named_arrays)
            if member(tensor, "data", dict, {}).get("kind") == fixture_tensors.STAND_IN:
                notes.append(_STAND_IN_NOTE)
    if not inputs:
        raise InputError("'inputs' is empty.")

    outputs: dict[int, ExpectedOutput] = {}
    stated = member(spec, "outputs", dict)
    places = fixture_names.places(list(stated), schema.outputs, renamed)
    for position, (name, tensor) in zip(places, stated.items(), strict=True):
        with _at(f"outputs.{name}"):
            _check_size(tensor, options)
            limits = [tolerance(tensor, key, tolerance(spec, key)) for key in ("tolerance", "relTolerance")]
            values = fixture_tensors.read(tensor, named_arrays)
            outputs[position] = ExpectedOutput(*fixture_tensors.declared(tensor), values, *limits)
    if not outputs:
        raise InputError("'outputs' is empty.")
    if skip := spec.get("skipGpu"):
        category = f" ({skip['category']})" if isinstance(skip, dict) and "category" in skip else ""
        notes.append(f"The file marks this case skipGpu{category}; it was run all the same.")
    if ignored := [name for name in arguments if name.lower() not in known]:
        notes.append(f"These args are not {op.key}'s, and were ignored: {', '.join(ignored)}.")

    attrs = _implied_by_outputs(schema, attrs, inputs, outputs) | attrs
    listed = [inputs.get(at) for at in range(max(inputs) + 1)]
    keywords = {"attrs": attrs, "opset": options.opset, "variant": options.variant, **options.criterion.keywords()}
    case = make_case(op.key, listed, keywords)
    return check_against_outputs(case, [outputs.get(at) for at in range(max(outputs) + 1)], options.adapter, notes)


def _strange_keys(spec: Any) -> list[str]:
    """A note on keys that the format lacks. One that holds values is an error, or they would go unchecked."""
    tensors = [*member(spec, "inputs", dict).values(), *member(spec, "outputs", dict, {}).values()]
    strange = [(key, value, _CASE_KEYS) for key, value in spec.items() if key not in _CASE_KEYS]
    for tensor in tensors:
        own = tensor.items() if isinstance(tensor, dict) else ()
        strange += [
            (key, value, _TENSOR_KEYS) for key, value in own if key not in _TENSOR_KEYS | fixture_tensors.DATA_KEYS
        ]
    for key, value, known in strange:
        if _holds_values(value) or (known is _TENSOR_KEYS and isinstance(value, dict) and "kind" in value):
            raise InputError(f"{unknown('key', key, sorted(known))} The values that it holds would be ignored.")
    names = ", ".join(sorted({key for key, _, _ in strange}))
    return [f"These keys are not part of the format, and were ignored: {names}."] if strange else []


def _holds_values(value: Any) -> bool:
    if isinstance(value, dict):
        return not value.keys().isdisjoint({"data", "value", "values"}) or any(map(_holds_values, value.values()))
    return isinstance(value, list) and any(isinstance(each, int | float) or _holds_values(each) for each in value)


def _implied_by_outputs(
    schema: Schema, attrs: Mapping[str, Any], inputs: Mapping[int, Array], outputs: Mapping[int, ExpectedOutput]
) -> dict[str, Any]:
    """The collection leaves out the settings that its outputs' shapes give away."""
    implied: dict[str, Any] = {OUTPUTS: max(outputs) + 1} if OUTPUTS in schema.settings else {}
    shapes = [outputs[at].shape for at in sorted(outputs)]
    if schema.op == "Split" and 1 not in inputs and "num_outputs" not in attrs:
        axis = schema.settings["axis"].coerce(attrs.get("axis", 0))
        if all(-len(shape) <= axis < len(shape) for shape in shapes):
            implied["split"] = [shape[axis] for shape in shapes]
    if schema.op in ("Reshape", "Expand") and 1 not in inputs:
        implied["shape"] = shapes[0]
    return implied


def _check_size(tensor: Any, options: Options) -> None:
    dtype, shape = fixture_tensors.declared(tensor)
    options.adapter.check_binds(dtype.nbytes(math.prod(shape)))


def _input(formal: Input, position: int, tensor: Any, named_arrays: dict[str, Any]) -> Array:
    dtype, shape = fixture_tensors.declared(tensor)
    array = fixture_tensors.read(tensor, named_arrays)
    array = np.zeros(shape, dtype.numpy) if array is None else array
    # The collection declares ONNX's indices with 32 bits, and often without a sign.
    if formal.holds_indices and dtype in (dtypes.INT32, dtypes.UINT32) and (position or dtype not in formal.dtypes):
        return array.astype(np.int64 if dtypes.INT64 in formal.dtypes else np.int32)
    return array
