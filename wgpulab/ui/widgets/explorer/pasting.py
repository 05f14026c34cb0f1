"""The Explorer's box of pasted values: which text is which input, and how it was read."""

import re
from collections.abc import Sequence
from typing import Any

from ....core.dtypes import Array, DType
from ....core.errors import InputError
from ....numerics import array_text, pasted
from ....ops.spec import pasted_inputs
from ....ops.spec.schemas import Schema

_DECIMAL_COMMAS = re.compile(r"(?:\s*[-+−]?\d+,\d+(?:e[-+]?\d+)?(?!\S))+\s*", re.I)


def parse(schema: Schema, text: str, dtype: DType) -> list[Any]:
    if not text.strip():
        raise InputError("The box is empty. Paste some numbers, such as 1 2 3.", "inputs")
    parts = _split(schema, text)
    for part in parts:
        if not pasted.looks_like_numbers(part):
            array_text.parse(part, dtype)  # It raises, and names the word.
    return pasted_inputs.parse(schema, parts, dtype)


def _split(schema: Schema, text: str) -> list[str]:
    """An empty line ends an input, and so does a semicolon, unless it is in brackets or belongs to a table."""
    operands = schema.operands
    if len(operands) == 1 and not operands[0].variadic:
        return [text]
    if len(blocks := _outside_brackets(r"\n\s*\n", text)) > 1:
        return blocks
    lines = text.strip().splitlines()
    is_table = len(lines) > 1 and all(re.search(r"\S\s*;", line) for line in lines)
    return [text] if is_table else _outside_brackets(";", text) or [text]


def _outside_brackets(separator: str, text: str) -> list[str]:
    parts, start, depth = [], 0, 0
    for match in re.finditer(rf"[][()]|{separator}", text):
        depth += (match[0] in "[(") - (match[0] in "])")
        if match[0] not in "[]()" and depth == 0:
            parts.append(text[start : match.start()])
            start = match.end()
    return [part for part in (*parts, text[start:]) if part.strip()]


def how_it_was_read(text: str, arrays: Sequence[Array]) -> str:
    read = " and ".join(f"{x.dtype.name} {'×'.join(map(str, x.shape)) or 'scalar'}" for x in arrays)
    return f"Read as {read}{', with a comma between two columns' if with_decimal_points(text) else ''}."


def with_decimal_points(text: str) -> str:
    """Give the other reading of text that may be one column with decimal commas, or else nothing."""
    return text.replace(",", ".") if _DECIMAL_COMMAS.fullmatch(text) else ""
