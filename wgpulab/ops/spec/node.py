"""One application of an op, checked against its schema."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import InputError, UnsupportedError, brief, unknown
from ...core.shapes import Shape
from ...numerics import values as written
from ...program import Tensor
from ...program.tensor import Resident
from . import pasted_inputs
from .schemas import OUTPUTS, RARE_OUTPUTS, History, Input, Schema

_PLAIN = (bool, int, float, list, tuple)
# All of a node but its values: its schema, each operand's dtype and shape, the settings, and those
# again as text, since -0.0 == 0.0.
Outline: TypeAlias = tuple[Schema, tuple[tuple[DType, Shape] | None, ...], tuple[tuple[str, Any], ...], str]


@dataclass(frozen=True, eq=False)
class Node:
    """Lowering reads `tensors`, whose values may be on the GPU or not computed yet. References read `inputs`."""

    schema: Schema
    operands: tuple[Tensor | None, ...]  # ONNX's inputs without the settings; None for one that is left out
    attrs: Mapping[str, Any]  # every setting, with ONNX's default or None where it was not given

    @classmethod
    def without_values(cls, outline: Outline) -> "Node":
        schema, operands, attrs, _ = outline
        return cls(schema, tuple(each and Tensor(*each) for each in operands), dict(attrs))

    @cached_property
    def outline(self) -> Outline:
        operands = tuple(None if each is None else (each.dtype, each.shape) for each in self.operands)
        return self.schema, operands, tuple(self.attrs.items()), repr(self.attrs)

    @property
    def op(self) -> str:
        return self.schema.op

    @property
    def version(self) -> int:
        """The opset that this version of the op came in."""
        return self.schema.version

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        """The operands that are given."""
        return tuple(each for each in self.operands if each is not None)

    @cached_property
    def inputs(self) -> tuple[Array, ...]:
        """The values of `tensors`."""
        return tuple(each.read() for each in self.tensors)

    @property
    def formals(self) -> list[Input]:
        """What the schema says of each of `tensors`."""
        return [self.schema.operand(at) for at, each in enumerate(self.operands) if each is not None]

    def optional_tensor(self, position: int) -> Tensor | None:
        return self.operands[position] if position < len(self.operands) else None

    def optional_input(self, position: int) -> Array | None:
        tensor = self.optional_tensor(position)
        return None if tensor is None else tensor.read()

    @cached_property
    def dtype(self) -> DType:
        principal = self.operands[self.schema.operands.index(self.schema.principal)]
        assert principal
        return principal.dtype

    @property
    def output_count(self) -> int:
        """How many outputs are wanted. An op with any number of them reads `attrs["outputs"]`, which may be None."""
        return int(self.attrs.get(OUTPUTS) or len(self.schema.outputs))

    @property
    def omitted_outputs(self) -> tuple[int, ...]:
        """Positions below `output_count` that are left out all the same."""
        return () if self.attrs.get(RARE_OUTPUTS, 1) else self.schema.rare_outputs

    def with_inputs(self, inputs: Sequence[Array]) -> "Node":
        given = iter(inputs)
        return replace(self, operands=tuple(each and Tensor.holding(next(given)) for each in self.operands))

    def arguments(self) -> tuple[Array | None, ...]:
        """The operands' values in ONNX's order, with None in the places of settings."""
        operands = [None if each is None else each.read() for each in self.operands]
        return tuple(in_onnx_order(self.schema, operands))

    def flag(self, name: str) -> bool:
        value = self.attrs.get(name) or 0
        if value not in (0, 1):
            raise InputError(f"{name} must be 0 or 1, not {value}.", name)
        return bool(value)

    def choice(self, name: str, allowed: Collection[str]) -> str:
        if (value := self.attrs[name]) not in allowed:
            raise InputError(f"{name} is {brief(value)}; opset {self.version} allows: {', '.join(allowed)}.", name)
        return str(value)

    def element_type(self, name: str) -> DType | None:
        """The dtype that a setting such as `to` names, if it is set."""
        return dtypes.parse(str(self.attrs[name])) if self.attrs.get(name) else None


def in_onnx_order(schema: Schema, operands: Sequence[Any]) -> list[Any]:
    pending, placed = list(operands), list[Any]()
    while pending:
        placed.append(None if schema.formal(len(placed)).setting else pending.pop(0))
    return _without_trailing_gaps(placed)


def _without_trailing_gaps(values: Sequence[Any]) -> list[Any]:
    kept = list(values)
    while kept and kept[-1] is None:
        kept.pop()
    return kept


def bind(
    history: History, values: Sequence[Any], given: Mapping[str, Any], opset: int | None, text_dtype: DType | None
) -> Node:
    """Check inputs and keywords against the op's schema, and fill in its defaults.

    `values` are in ONNX's order: arrays, plain Python values, pasted text, Tensors, or None for one left out.
    """
    schema = history.select(opset)
    op = schema.op
    if not (values := _without_trailing_gaps(values)):
        raise InputError(f"{op} needs an input.", "inputs")
    values = pasted_inputs.parse(schema, values, text_dtype)
    if opset is None and (at := schema.inputs.index(schema.principal)) < len(values) and values[at] is not None:
        principal = _as_tensor(values[at], f"Input {at} of {op}")
        values[at] = values[at] if type(values[at]) in _PLAIN else principal
        schema = history.select(None, principal.dtype)
    settings = coerce_settings(history, schema, given)
    _check_count(schema, values)
    for formal, value in zip(schema.inputs, values, strict=False):
        if formal.setting and value is not None:
            if (name := formal.setting.name) in settings:
                raise InputError(f"{name} is given twice: as an input and as a keyword.", name)
            settings[name] = formal.setting.coerce(value.read() if isinstance(value, Tensor | Resident) else value)
    for name, setting in schema.settings.items():
        if setting.required and name not in settings:
            raise InputError(f"{op} needs the {'attribute' if name in schema.attributes else 'input'} {name}.", name)
    if OUTPUTS in settings:
        _check_output_count(schema, settings[OUTPUTS])
    return Node(schema, _operands(schema, values), schema.defaults | settings)


def _as_tensor(value: Any, name: str) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return Tensor.holding(value if isinstance(value, Resident) else dtypes.as_array(value, name))


def _operands(schema: Schema, values: Sequence[Any]) -> tuple[Tensor | None, ...]:
    places = [at for at in range(len(values)) if not schema.formal(at).setting]
    tensors: dict[int, Tensor] = {}
    bound: dict[str, DType] = {}
    # Plain Python values go last, to take the dtype of the arrays that they must match.
    for at in sorted((at for at in places if values[at] is not None), key=lambda at: type(values[at]) in _PLAIN):
        formal, name = schema.formal(at), f"Input {at} of {schema.op}"
        wanted = bound.get(formal.type_variable) or (formal.dtypes[0] if len(formal.dtypes) == 1 else None)
        tensor = _as_tensor(values[at], name)
        if wanted and type(values[at]) in _PLAIN:
            try:
                flat = written.parse(np.array(values[at], object).reshape(-1).tolist(), wanted)
            except InputError as error:
                raise InputError(f"{name} must be {wanted}: {error}.", "inputs") from None
            tensor = Tensor.holding(flat.reshape(tensor.shape))
        check_dtype(schema, formal, tensor.dtype)
        if bound.setdefault(formal.type_variable, tensor.dtype) != tensor.dtype:
            raise InputError(
                f"{schema.op}'s input {at} ({formal.name}) is {tensor.dtype}, "
                f"but must be {bound[formal.type_variable]} like the first of its type.",
                "dtype",
            )
        tensors[at] = tensor
    return tuple(_without_trailing_gaps([tensors.get(at) for at in places]))


def coerce_settings(history: History, schema: Schema, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords in their declared types. One that is None counts as not given."""
    if schema.takes_any_attribute or not given:
        return dict(given)
    known = schema.settings
    given = {name.lower() if str(name).lower() in known else name: value for name, value in given.items()}
    for name in given.keys() - known.keys():
        if name in ("adapter", "op"):
            how = "the first argument" if name == "op" else "adapter= in Python, or --adapter"
            raise InputError(f"{name} is not an attribute, nor part of a case. Give it as {how}.", name)
        since = [other.version for other in history.versions if name in other.settings]
        if since and since[0] > schema.version:
            raise InputError(f"{schema.op} has no attribute {name} before opset {since[0]}.", name)
        if since:
            inputs = ", ".join(formal.name for formal in schema.inputs)
            raise InputError(
                f"{schema.op} of opset {schema.version} has no attribute {name}; its inputs are {inputs}. "
                f"Pass opset={since[-1]} for the version that has it.",
                name,
            )
        raise unknown(f"{schema.op} attribute", name, known, "attrs")
    return {name: known[name].coerce(value) for name, value in given.items() if value is not None}


def _check_count(schema: Schema, values: Sequence[Any]) -> None:
    given = itertools.zip_longest(schema.inputs, values, fillvalue=None)
    lacks = any(x is None and not ((own := each or schema.inputs[-1]).optional or own.setting) for each, x in given)
    if lacks or (len(values) > len(schema.inputs) and not schema.inputs[-1].variadic):
        names = ", ".join(formal.name + (" (optional)" if formal.optional else "") for formal in schema.inputs)
        count = sum(value is not None for value in values)
        raise InputError(
            f"{schema.op} of opset {schema.version} takes these inputs: {names}. It got {count}.", "inputs"
        )


def _check_output_count(schema: Schema, count: int) -> None:
    least, most = max(schema.required_outputs, 1), 2**16 if schema.variadic_outputs else len(schema.outputs)
    if not least <= count <= most:
        raise InputError(f"outputs must be from {least} to {most:,} for {schema.op}, not {count}.", OUTPUTS)


def check_dtype(schema: Schema, formal: Input, dtype: DType) -> None:
    if dtype not in formal.dtypes:
        raise UnsupportedError(
            f"{schema.op} of opset {schema.version} does not take {dtype} for {formal.name!r}. "
            f"{'It takes' if dtype.is_small else 'ONNX allows'}: {', '.join(map(str, formal.dtypes))}.",
            "dtype",
        )
