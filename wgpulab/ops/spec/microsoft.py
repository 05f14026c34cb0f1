"""The schemas of ONNX Runtime's own ops, which the onnx package lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...core.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT32, INT64, DType
from ...core.errors import UnsupportedError
from .attributes import Attribute
from .node import Node
from .schemas import MICROSOFT, Input, Schema

FLOATS = (FLOAT32, FLOAT16, BFLOAT16)
_USUAL_TYPES = {"T": FLOATS, "int32": (INT32,), "int64": (INT64,)}


def setting(name: str, kind: str, default: Any, description: str) -> Attribute:
    """A default of `...` makes it required."""
    declared = Attribute(name, kind, None, default is ..., description)
    return declared if default is None or default is ... else replace(declared, default=declared.coerce(default))


def signature(
    name: str,
    inputs: str,
    outputs: str,
    *settings: Attribute,
    types: Mapping[str, Sequence[DType]] | None = None,
    principal: str | None = None,
    domain: str = MICROSOFT,
    rare_outputs: tuple[int, ...] = (),
) -> dict[str, Any]:
    """An Op's `name`, `domain` and `schemas`.

    Inputs are written `A bias?:U`: with a mark if optional, and a type variable unless it is T. A setting that is
    named as an input is that input, for the host to read.
    """
    by_name, allowed, formals = {each.name: each for each in settings}, {**_USUAL_TYPES, **(types or {})}, []
    for word in inputs.split():
        own, _, variable = word.partition(":")
        own, is_optional, variable = own.rstrip("?"), own.endswith("?"), variable or "T"
        formals.append(Input(own, tuple(allowed[variable]), variable, is_optional, False, by_name.pop(own, None)))
    results = outputs.split()
    names, required = tuple(each.rstrip("?") for each in results), sum("?" not in each for each in results)
    schema = Schema(
        domain, name, 1, tuple(formals), by_name, names, required, principal_name=principal, rare_outputs=rare_outputs
    )
    return {"name": name, "domain": domain, "schemas": [schema]}


def refuse(node: Node, *names: str) -> None:
    """Refuse inputs, settings and outputs that ONNX Runtime has and our kernels lack."""
    given = {formal.name for formal in node.formals} | set(node.schema.outputs[: node.output_count])
    given |= {name for name, value in node.attrs.items() if value != node.schema.defaults[name]}
    for name in names:
        if name in given:
            raise UnsupportedError(f"wgpulab's {node.op} does not support {name}.", name)
