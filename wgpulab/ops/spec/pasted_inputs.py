"""An op's inputs given as text, each in a dtype that the op takes there."""

from collections.abc import Sequence
from typing import Any

from ...core import dtypes
from ...core.dtypes import DType
from ...core.errors import InputError, brief
from ...numerics import array_text, pasted
from .schemas import Schema


def parse(schema: Schema, values: Sequence[Any], dtype: DType | None = None) -> list[Any]:
    """Turn text into arrays. The principal input and its like get `dtype`, unless the text states another."""
    parsed = list(values)
    if not any(isinstance(each, str) for each in values):
        return parsed
    bound = {schema.principal.type_variable: dtype} if dtype else {}
    for at, value in enumerate(values):
        if not isinstance(value, str) and hasattr(value, "dtype"):
            bound.setdefault(schema.formal(at).type_variable, dtypes.parse(value.dtype))
    for at, text in enumerate(values):
        if not isinstance(text, str) or (formal := schema.formal(at)).setting:
            continue
        if text.lower().endswith((".npy", ".npz", ".pb")):
            raise InputError(f"{brief(text)} is a file's name. Read it with wl.load, or with --input.", "inputs")
        if pasted.looks_like_numbers(text):
            parsed[at] = array_text.parse(text, bound.get(formal.type_variable), formal.dtypes)
            bound.setdefault(formal.type_variable, dtypes.of(parsed[at]))
    return parsed
