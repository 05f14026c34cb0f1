"""One application of an op, checked against its schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import dtypes, shapes
from ..dtypes import Array, DType
from ..errors import InputError, UnsupportedError, unknown
from . import schemas
from .schemas import Schema


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    version: int  # the opset that this version of the op came in
    inputs: tuple[Array, ...]
    attrs: Mapping[str, Any]  # every attribute, with ONNX's default or None where it was not given

    @property
    def dtype(self) -> DType:
        return dtypes.of(self.inputs[0])

    def with_inputs(self, inputs: Sequence[Array]) -> "Node":
        return replace(self, inputs=tuple(inputs))

    def flag(self, name: str) -> bool:
        value = self.attrs.get(name, 0)
        if value not in (0, 1):
            raise InputError(f"{name} must be 0 or 1, not {value}.", name)
        return bool(value)


def bind(op: str, values: Sequence[Any], given: Mapping[str, Any], opset: int | None = None) -> Node:
    """Check inputs and keywords against the op's schema, and fill in its defaults."""
    values = list(values)
    while values and values[-1] is None:
        values.pop()
    if not values:
        raise InputError(f"{op} needs an input.", "inputs")
    inputs = [dtypes.as_array(value, f"Input {position} of {op}") for position, value in enumerate(values)]
    schema = schemas.select(op, opset, dtypes.of(inputs[0]))
    settings = coerce_settings(schema, given)
    for position, formal in enumerate(schema.inputs):
        if formal.name in settings and formal.name not in schema.attributes:
            if position < len(inputs):
                raise InputError(f"{formal.name} is given twice: as an input and as a keyword.", formal.name)
            inputs.append(np.array(settings.pop(formal.name), np.int64))
        elif position < len(values) and type(values[position]) in (list, tuple) and formal.optional:
            inputs[position] = np.array(schema.settings[formal.name].coerce(values[position]), np.int64)
    _check_inputs(schema, inputs)
    for name, attribute in schema.attributes.items():
        if attribute.required and name not in settings:
            raise InputError(f"{op} needs the attribute {name}.", name)
    attrs = {name: attribute.default for name, attribute in schema.attributes.items()}
    return Node(op, schema.version, tuple(inputs), attrs | settings)


def coerce_settings(schema: Schema, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords in their declared types. One that is None counts as not given."""
    known = schema.settings
    for name in given.keys() - known.keys():
        if name in ("adapter", "op"):
            how = "the first argument" if name == "op" else "adapter= in Python, or --adapter"
            raise InputError(f"{name} is not an attribute, nor part of a case. Give it as {how}.", name)
        since = [other.version for other in schemas.versions(schema.op) if name in other.settings]
        if since:
            raise InputError(f"{schema.op} has no attribute {name} before opset {since[0]}.", name)
        raise unknown(f"{schema.op} attribute", name, known, "attrs")
    return {name: known[name].coerce(value) for name, value in given.items() if value is not None}


def _check_inputs(schema: Schema, inputs: Sequence[Array]) -> None:
    formals = list(schema.inputs)
    if formals[-1].variadic:
        formals += formals[-1:] * (len(inputs) - len(formals))
    if not sum(not formal.optional for formal in formals) <= len(inputs) <= len(formals):
        names = ", ".join(formal.name + " (optional)" * formal.optional for formal in schema.inputs)
        raise InputError(
            f"{schema.op} of opset {schema.version} takes these inputs: {names}. It got {len(inputs)}.", "inputs"
        )
    bound: dict[str, DType] = {}
    for position, (formal, array) in enumerate(zip(formals, inputs, strict=False)):
        dtype = dtypes.of(array)
        shapes.check_size(array.shape, dtype.size)
        check_dtype(schema, min(position, len(schema.inputs) - 1), dtype)
        if bound.setdefault(formal.type_variable, dtype) != dtype:
            raise InputError(
                f"{schema.op}'s input {position} ({formal.name}) is {dtype}, "
                f"but must be {bound[formal.type_variable]} like the first.",
                "dtype",
            )


def check_dtype(schema: Schema, position: int, dtype: DType) -> None:
    formal = schema.inputs[position]
    if dtype not in formal.dtypes:
        raise UnsupportedError(
            f"{schema.op} of opset {schema.version} does not take {dtype} for {formal.name!r}. "
            f"ONNX allows: {', '.join(map(str, formal.dtypes))}.",
            "dtype",
        )
