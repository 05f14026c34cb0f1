"""What ONNX's schemas say about an op: its versions, inputs, dtypes and attributes."""

import operator
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import onnx

from .. import dtypes
from ..dtypes import DType
from ..errors import InputError, UnsupportedError, brief

_ONNX_NAMES = {"float32": "float", "float64": "double"}
_Option = onnx.defs.OpSchema.FormalParameterOption
_EXPECTED = {"INT": "a whole number", "INTS": "a list of whole numbers", "FLOAT": "a number", "STRING": "text"}


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str  # ONNX's name for its type: INT, INTS, FLOAT or STRING
    default: Any
    required: bool
    description: str

    def coerce(self, value: Any) -> Any:
        """The value in its declared type. Text is parsed, as it comes from a form or a command line."""
        try:
            match self.kind:
                case "INT":
                    return _whole_number(value)
                case "INTS":
                    return _whole_numbers(value)
                case "FLOAT":
                    return float(value)
                case "STRING" if isinstance(value, str | bytes):
                    return value if isinstance(value, str) else value.decode()
        except (TypeError, ValueError):
            pass
        raise InputError(f"{self.name} must be {_EXPECTED[self.kind]}, not {brief(value)}.", self.name)


def _whole_number(value: Any) -> int:
    if isinstance(value, str):
        text = value.strip().lower().replace("−", "-")
        value = int({"true": "1", "false": "0"}.get(text, text))
    number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    if not -(2**63) <= number < 2**63:
        raise ValueError
    return number


def _whole_numbers(value: Any) -> tuple[int, ...]:
    if isinstance(value, str):
        value = value.strip("()[] ").replace(",", " ").split()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    return tuple(map(_whole_number, value if isinstance(value, Iterable) else [value]))


@dataclass(frozen=True)
class Input:
    name: str
    dtypes: tuple[DType, ...]
    type_variable: str  # inputs with the same one must have the same dtype
    optional: bool
    variadic: bool


@dataclass(frozen=True)
class Schema:
    op: str
    version: int
    inputs: tuple[Input, ...]
    attributes: dict[str, Attribute]

    @property
    def settings(self) -> dict[str, Attribute]:
        """What can be given by keyword: the attributes, and small integer inputs such as `axes`."""
        small_inputs = {
            each.name: Attribute(each.name, "INTS", None, False, "Whole numbers, such as 0, -1.")
            for each in self.inputs
            if each.optional and each.dtypes == (dtypes.INT64,)
        }
        return small_inputs | self.attributes


@cache
def _history() -> dict[str, list[Any]]:
    by_name = defaultdict(list)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        if schema.domain == "":
            by_name[schema.name].append(schema)
    return by_name


def all_names() -> list[str]:
    return list(_history())


@cache
def versions(op: str) -> tuple[Schema, ...]:
    """Each version of the op, the oldest first."""
    return tuple(
        Schema(
            op,
            schema.since_version,
            tuple(map(_input, schema.inputs)),
            {name: _attribute(attribute) for name, attribute in sorted(schema.attributes.items())},
        )
        for schema in _history()[op]
    )


def _input(formal: Any) -> Input:
    allowed = tuple(d for d in dtypes.ALL if f"tensor({_ONNX_NAMES.get(d.name, d.name)})" in formal.types)
    optional, variadic = formal.option == _Option.Optional, formal.option == _Option.Variadic
    return Input(formal.name, allowed, formal.type_str, optional, variadic)


def _attribute(attribute: Any) -> Attribute:
    default = onnx.helper.get_attribute_value(attribute.default_value) if attribute.default_value.name else None
    if isinstance(default, bytes):
        default = default.decode()
    description = " ".join(attribute.description.split())
    return Attribute(attribute.name, attribute.type.name, default, attribute.required, description)


def select(op: str, opset: Any = None, dtype: DType | None = None) -> Schema:
    """The version in force at `opset`. Without one, the newest version that takes `dtype`."""
    history = versions(op)
    if opset is None:
        return next((s for s in reversed(history) if dtype in s.inputs[0].dtypes), history[-1])
    opset = parse_opset(opset)
    newest = onnx.defs.onnx_opset_version()
    if opset > newest:
        raise UnsupportedError(f"Opset {opset} is newer than the installed onnx, which ends at {newest}.", "opset")
    if opset < history[0].version:
        raise InputError(f"{op} does not exist in opset {opset}; it came in opset {history[0].version}.", "opset")
    return next(schema for schema in reversed(history) if schema.version <= opset)


def parse_opset(opset: Any) -> int:
    return int(Attribute("opset", "INT", None, False, "").coerce(opset))
