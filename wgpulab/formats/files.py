"""Reading files as people save them, within stated limits."""

import json
import re
from pathlib import Path
from typing import Any

from ..core.errors import InputError, brief
from ..core.shapes import MAX_BYTES

FORMAT_VERSION = 1  # of the files that wl.save writes
MAX_TEXT_BYTES = 256 * 2**20
MAX_NESTING = 64
_TABLE_RULE = re.compile(r"[|\s:-]*")


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(f"{path} has {size:,} bytes, over the limit of {limit:,}.")
        with path.open("rb") as file:
            raw = file.read(size if path.is_file() else limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > limit:  # a pipe has no size to ask for
        raise InputError(f"{path} is over the limit of {limit:,} bytes.")
    return raw


def read_text(path: Path) -> str:
    """Text in UTF-8, -16 or -32, with or without a BOM, and with any line ending. A code fence is dropped."""
    raw = read_bytes(path, MAX_TEXT_BYTES)
    try:
        text = re.sub(r"\r\n?", "\n", raw.decode(json.detect_encoding(raw)))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 or UTF-16 text (byte {error.start}). Save it as UTF-8.") from None
    return re.sub(r"(?m)^```\w*", "", text) if text.lstrip().startswith("```") else text


def check_version(path: Path, version: Any) -> None:
    if str(version).removesuffix(".0") != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has format version {brief(version)}, and this wgpulab reads version {FORMAT_VERSION}."
        )


def read_json(path: Path) -> Any:
    """JSON, even pasted with a page's table bars."""
    text = read_text(path)
    too_deep = InputError(f"{path} is nested too deeply: the limit is {MAX_NESTING} levels.")
    try:
        document = json.loads(_without_table_bars(text), object_pairs_hook=_without_repeats, parse_int=_integer)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    level: list[Any] = [[document]]
    for _ in range(MAX_NESTING + 1):
        members = (member for each in level for member in (each.values() if isinstance(each, dict) else each))
        level = [member for member in members if isinstance(member, list | dict)]
    if level:
        raise too_deep
    return document


def _without_table_bars(text: str) -> str:
    if not text.lstrip().startswith("|"):
        return text
    # Rules become blank lines, so that an error's line number still points into the file.
    lines = ("" if _TABLE_RULE.fullmatch(line) else line.strip() for line in text.split("\n"))
    return "\n".join(line.removeprefix("|").removesuffix("|") for line in lines)


def _integer(text: str) -> int | float:
    return -0.0 if text == "-0" else int(text)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} stands twice in one object")
        found[key] = value
    return found
