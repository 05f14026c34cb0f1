"""What ONNX's schemas say about an op: its versions, inputs, dtypes and attributes."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import onnx

from .. import dtypes
from ..dtypes import DType
from ..errors import InputError, UnsupportedError
from . import settings
from .attributes import Attribute

# Versions that were replaced by this opset have another kind of broadcasting, and are left out.
OLDEST_OPSET = 7
_ONNX_NAMES = {"float32": "float", "float64": "double"}
_Option = onnx.defs.OpSchema.FormalParameterOption


@dataclass(frozen=True)
class Input:
    name: str
    dtypes: tuple[DType, ...]
    type_variable: str  # inputs with the same one must have the same dtype
    optional: bool
    variadic: bool
    setting: Attribute | None  # for an input that only steers the op

    @property
    def holds_indices(self) -> bool:
        return set(self.dtypes) <= {dtypes.INT32, dtypes.INT64}


@dataclass(frozen=True)
class Schema:
    op: str
    version: int
    inputs: tuple[Input, ...]
    attributes: dict[str, Attribute]
    outputs: tuple[str, ...] = ()
    required_outputs: int = 1
    variadic_outputs: bool = False

    @cached_property
    def settings(self) -> dict[str, Attribute]:
        """What can be given by keyword: the attributes, small inputs such as `axes`, and the number of outputs."""
        found = {each.setting.name: each.setting for each in self.inputs if each.setting} | self.attributes
        if self.variadic_outputs or len(self.outputs) > self.required_outputs:
            default = None if self.variadic_outputs else self.required_outputs or len(self.outputs)
            hint = f"How many outputs to give, of: {', '.join(self.outputs)}."
            found[settings.OUTPUTS] = Attribute(settings.OUTPUTS, "INT", default, False, hint)
        return found

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: each.default for name, each in self.settings.items()}

    @cached_property
    def operands(self) -> tuple[Input, ...]:
        return tuple(each for each in self.inputs if not each.setting)

    @cached_property
    def principal(self) -> Input:
        """The operand whose dtype is the case's."""
        return next((each for each in self.inputs if each.name == settings.principal_input(self.op)), self.inputs[0])

    def formal(self, position: int) -> Input:
        """The input at this place in ONNX's order. A variadic one stands for all that follow."""
        return self.inputs[min(position, len(self.inputs) - 1)]

    def operand(self, position: int) -> Input:
        return self.operands[min(position, len(self.operands) - 1)]


@cache
def _history() -> dict[str, list[Any]]:
    by_name: dict[str, list[Any]] = defaultdict(list)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        if schema.domain == "":
            if schema.since_version <= OLDEST_OPSET:
                by_name[schema.name].clear()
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
            tuple(_input(op, each) for each in schema.inputs),
            {name: _attribute(attribute) for name, attribute in sorted(schema.attributes.items())},
            tuple(each.name for each in schema.outputs),
            sum(each.option == _Option.Single for each in schema.outputs),
            schema.outputs[-1].option == _Option.Variadic,
        )
        for schema in _history()[op]
    )


def _input(op: str, formal: Any) -> Input:
    allowed = tuple(d for d in dtypes.ALL if f"tensor({_ONNX_NAMES.get(d.name, d.name)})" in formal.types)
    optional, variadic = formal.option == _Option.Optional, formal.option == _Option.Variadic
    kind = settings.setting_inputs(op).get(name := formal.name.lower())
    setting = Attribute(name, kind, None, not optional, " ".join(formal.description.split())) if kind else None
    return Input(formal.name, allowed, formal.type_str, optional, variadic, setting)


def _attribute(declared: Any) -> Attribute:
    kind = "DTYPE" if declared.name in settings.ELEMENT_TYPES and declared.type.name == "INT" else declared.type.name
    attribute = Attribute(declared.name, kind, None, declared.required, " ".join(declared.description.split()))
    if not declared.default_value.name:
        return attribute
    return replace(attribute, default=attribute.coerce(onnx.helper.get_attribute_value(declared.default_value)))


@cache
def _newest_for(op: str, dtype: DType | None) -> Schema:
    history = versions(op)
    return next((s for s in reversed(history) if dtype in s.principal.dtypes), history[-1])


def select(op: str, opset: Any = None, dtype: DType | None = None) -> Schema:
    """The version in force at `opset`. Without one, the newest version that takes `dtype`."""
    if opset is None:
        return _newest_for(op, dtype)
    history, opset = versions(op), parse_opset(opset)
    newest, first = onnx.defs.onnx_opset_version(), history[0].version
    if opset > newest:
        raise UnsupportedError(f"Opset {opset} is newer than the installed onnx, which ends at {newest}.", "opset")
    if opset < first and onnx.defs.has(op, opset):
        raise UnsupportedError(f"wgpulab has {op} from opset {first} on, not in opset {opset}.", "opset")
    if opset < first:
        raise InputError(f"{op} does not exist in opset {opset}; it came in opset {first}.", "opset")
    return next(schema for schema in reversed(history) if schema.version <= opset)


def parse_opset(opset: Any) -> int:
    return int(Attribute("opset", "INT", None, False, "").coerce(opset))
