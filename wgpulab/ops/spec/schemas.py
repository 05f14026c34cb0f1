"""An op's signature in each of its versions: inputs, dtypes and attributes.

A *setting* is an attribute, or a small input such as `axes` that the host must know to plan the op. Most were
attributes in older opsets, so a Node holds both kinds alike. The other inputs are its *operands*.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import onnx

from ...core import dtypes
from ...core.dtypes import DType
from ...core.errors import InputError, UnsupportedError
from .attributes import Attribute

ONNX, MICROSOFT, USER = "ai.onnx", "com.microsoft", "user"  # domains
# Versions that were replaced by this opset have another kind of broadcasting, and are left out.
OLDEST_OPSET = 7
# The setting for how many outputs to give, of an op that has optional ones.
OUTPUTS = "outputs"
# And the one that leaves out those among them that only training needs, as a model does by giving them no name.
RARE_OUTPUTS = "rare_outputs"
# The INT attributes that name an element type.
_ELEMENT_TYPES = ("to", "dtype", "output_dtype", "output_datatype", "output_type", "precision", "softmax_precision")
# ONNX lets them compute on float8, which we only convert and move.
_WITHOUT_SMALL_TYPES = ("Dropout", "IsInf", "IsNaN", "QLinearMatMul")
_Option = onnx.defs.OpSchema.FormalParameterOption


def key_of(domain: str, name: str) -> str:
    return name if domain in ("", ONNX, USER) else f"{domain}.{name}"


@dataclass(frozen=True)
class Input:
    name: str
    dtypes: tuple[DType, ...]
    type_variable: str  # inputs with the same one must have the same dtype
    optional: bool
    variadic: bool
    setting: Attribute | None  # for an input that only steers the op
    is_homogeneous: bool = True  # a variadic one's tensors share their dtype

    @property
    def holds_indices(self) -> bool:
        return set(self.dtypes) <= {dtypes.INT32, dtypes.INT64}


@dataclass(frozen=True, eq=False)
class Schema:
    domain: str
    op: str
    version: int
    inputs: tuple[Input, ...]
    attributes: dict[str, Attribute]
    outputs: tuple[str, ...] = ()
    required_outputs: int = 1
    variadic_outputs: bool = False
    principal_name: str | None = None
    takes_any_attribute: bool = False  # as it is given
    rare_outputs: tuple[int, ...] = ()

    @cached_property
    def settings(self) -> dict[str, Attribute]:
        """What can be given by keyword: the attributes, small inputs such as `axes`, and the number of outputs."""
        found = {each.setting.name: each.setting for each in self.inputs if each.setting} | self.attributes
        if self.variadic_outputs or len(self.outputs) > self.required_outputs:
            default = None if self.variadic_outputs else self.required_outputs or len(self.outputs)
            hint = f"How many outputs to give, of: {', '.join(self.outputs)}."
            found[OUTPUTS] = Attribute(OUTPUTS, "INT", default, False, hint)
        if self.rare_outputs:
            hint = f"0 leaves out {' and '.join(self.outputs[at] for at in self.rare_outputs)}."
            found[RARE_OUTPUTS] = Attribute(RARE_OUTPUTS, "INT", 1, False, hint)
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
        return next((each for each in self.inputs if each.name == self.principal_name), self.inputs[0])

    def formal(self, position: int) -> Input:
        """The input at this place in ONNX's order. A variadic one stands for all that follow."""
        found = self.inputs[min(position, len(self.inputs) - 1)]
        is_apart = position >= len(self.inputs) and not found.is_homogeneous
        return replace(found, type_variable=f"{found.type_variable}{position}") if is_apart else found

    def operand(self, position: int) -> Input:
        return self.operands[min(position, len(self.operands) - 1)]


@dataclass(frozen=True)
class History:
    versions: tuple[Schema, ...]  # the oldest first

    def select(self, opset: Any = None, dtype: DType | None = None) -> Schema:
        """The version in force at `opset`. Without one, the newest version that takes `dtype`."""
        if opset is None:
            return self._newest_by_dtype.get(dtype, self.versions[-1])
        opset, oldest, newest = parse_opset(opset), self.versions[0], onnx.defs.onnx_opset_version()
        op, first = oldest.op, oldest.version
        if opset > newest and oldest.domain == ONNX:
            raise UnsupportedError(f"Opset {opset} is newer than the installed onnx, which ends at {newest}.", "opset")
        if opset < first and oldest.domain == ONNX and onnx.defs.has(op, opset):
            raise UnsupportedError(f"wgpulab has {op} from opset {first} on, not in opset {opset}.", "opset")
        if opset < first:
            raise InputError(f"{op} does not exist in opset {opset}; it came in opset {first}.", "opset")
        return next(schema for schema in reversed(self.versions) if schema.version <= opset)

    @cached_property
    def _newest_by_dtype(self) -> dict[DType | None, Schema]:
        return {dtype: schema for schema in self.versions for dtype in schema.principal.dtypes}


@cache
def onnx_definitions() -> dict[str, list[Any]]:
    """The schemas of ONNX's own domain, by op, the oldest first."""
    by_name: dict[str, list[Any]] = defaultdict(list)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        if schema.domain == "":
            if schema.since_version <= OLDEST_OPSET:
                by_name[schema.name].clear()
            by_name[schema.name].append(schema)
    return dict(by_name)


def from_onnx(definition: Any, host_inputs: Mapping[str, str], principal: str | None) -> Schema:
    return Schema(
        definition.domain or ONNX,
        definition.name,
        definition.since_version,
        tuple(_input(each, host_inputs, definition.name not in _WITHOUT_SMALL_TYPES) for each in definition.inputs),
        {name: _attribute(attribute) for name, attribute in sorted(definition.attributes.items())},
        tuple(each.name for each in definition.outputs),
        sum(each.option == _Option.Single for each in definition.outputs),
        definition.outputs[-1].option == _Option.Variadic,
        principal,
    )


def _input(formal: Any, host_inputs: Mapping[str, str], takes_small: bool) -> Input:
    allowed = tuple(
        d for d in dtypes.ALL if f"tensor({d.onnx_name})" in formal.types and (takes_small or not d.is_small)
    )
    optional, variadic = formal.option == _Option.Optional, formal.option == _Option.Variadic
    kind = host_inputs.get(name := formal.name.lower())
    setting = Attribute(name, kind, None, not optional, " ".join(formal.description.split())) if kind else None
    return Input(formal.name, allowed, formal.type_str, optional, variadic, setting, formal.is_homogeneous)


def _attribute(declared: Any) -> Attribute:
    kind = "DTYPE" if declared.name in _ELEMENT_TYPES and declared.type.name == "INT" else declared.type.name
    attribute = Attribute(declared.name, kind, None, declared.required, " ".join(declared.description.split()))
    if not declared.default_value.name:
        return attribute
    return replace(attribute, default=attribute.coerce(onnx.helper.get_attribute_value(declared.default_value)))


def parse_opset(opset: Any) -> int:
    return int(Attribute("opset", "INT", None, False, "").coerce(opset))
