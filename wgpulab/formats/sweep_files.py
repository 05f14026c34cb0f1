"""A sweep's results as JSON or CSV."""

import csv
import io
import json
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..core import shapes
from ..core.errors import InputError, brief
from ..debug.sweep_results import FAILURES, NO_KERNEL, PENDING, SKIPPED, Cell, Sweep
from ..simulator.lines import Line
from .files import FORMAT_VERSION, check_version, read_text

_COLUMNS = [field.name for field in fields(Cell) if field.name != "unreached"]
_TEXT_COLUMNS = [field.name for field in fields(Cell) if field.type is str]
_VERDICTS = ("exact", "close", *FAILURES, NO_KERNEL, SKIPPED, PENDING)
# A spreadsheet would run text that starts with one of these as a formula; an apostrophe stops that.
_RISKY_STARTS = tuple("=+-@\t\r'")


def as_document(sweep: Sweep) -> dict[str, Any]:
    cells = [{name: getattr(cell, name) for name in (*_COLUMNS, "ok", "unreached")} for cell in sweep.cells]
    return {"format_version": FORMAT_VERSION, "ok": sweep.ok, "counts": sweep.counts, "cells": cells}


def to_json(sweep: Sweep) -> str:
    return json.dumps(as_document(sweep), indent=1) + "\n"


def from_json(path: Path, document: dict[str, Any]) -> Sweep:
    check_version(path, document.get("format_version"))
    if not isinstance(document["cells"], list):
        raise InputError(f"{path}: 'cells' must be a list.")
    return Sweep(_cell(path, number, row) for number, row in enumerate(document["cells"], 1))


def to_csv(sweep: Sweep) -> str:
    text = io.StringIO()
    rows = ([FORMAT_VERSION, *(_inert(getattr(cell, name)) for name in _COLUMNS)] for cell in sweep.cells)
    csv.writer(text).writerows([["format_version", *_COLUMNS], *rows])
    return text.getvalue()


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_RISKY_STARTS) else value


def from_csv(path: Path) -> Sweep:
    text = read_text(path)
    header = text.lower().find("format_version")
    if header < 0:
        raise InputError(f"{path} has no format_version column, so it is not a saved sweep.")
    # A spreadsheet may save it with a title above, or another separator.
    text = text[text.rfind("\n", 0, header) + 1 :]
    delimiter = max(",;\t|", key=text.splitlines()[0].count)
    try:
        rows = list(csv.DictReader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}.") from None
    cells = []
    for number, row in enumerate(rows, 1):
        values = {
            key.strip().lower(): value.strip().removeprefix("'")
            for key, value in row.items()
            if key and value is not None
        }
        if any(values.values()):
            check_version(path, values.get("format_version"))
            cells.append(_cell(path, number, values))
    return Sweep(cells)


def _cell(path: Path, number: int, row: Any) -> Cell:
    for column in _TEXT_COLUMNS:
        if not isinstance(row, dict) or not isinstance(row.get(column), str):
            raise InputError(f"{path}, cell {number}: {column!r} is missing, or is not text.")
    if row["verdict"] not in _VERDICTS:
        raise InputError(f"{path}, cell {number}: {brief(row['verdict'])} is not a verdict.")
    try:
        shapes.parse_several(row["shape"])
        texts = {column: row[column] for column in _TEXT_COLUMNS}
        return Cell(**texts, elements=_count(row.get("elements")), unreached=_lines(row.get("unreached")))
    except InputError as error:
        raise InputError(f"{path}, cell {number}: {error}") from None


def _lines(written: Any) -> tuple[Line, ...] | None:
    match written:
        case None:
            return None
        case [*lines] if all(isinstance(x, list) and list(map(type, x)) == [str, int, int, int] for x in lines):
            return tuple(Line(*each) for each in lines)
    raise InputError(f"{brief(written)} is not a list of lines.")


def _count(written: Any) -> int | None:
    """Read a count in any notation that a spreadsheet may have given it."""
    if written in (None, ""):
        return None
    try:
        return int(float(re.sub(r"[,.'\s](?=\d{3}\b)", "", str(written)).replace(",", ".")))
    except (ValueError, OverflowError):
        raise InputError(f"{brief(written)} is not a count of elements.") from None
