"""Checking what a user passes to make a Kernel."""

import numbers
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ...core.errors import InputError, brief
from ...program.shader_file import ShaderFile
from ...wgsl import preprocessor
from ...wgsl.source import Source

Text: TypeAlias = str | os.PathLike[str]
Defines: TypeAlias = Mapping[str, Any] | Sequence[str]


def shader_files(source: Any, entry_point: Any, defines: Any, include_dirs: Any) -> tuple[ShaderFile, ...]:
    """One for each pass. A single source or entry point serves them all."""
    sources, entries = _listed(source), _listed(entry_point)
    if not sources or not entries or (1 not in (len(sources), len(entries)) and len(sources) != len(entries)):
        raise InputError(f"There are {len(sources)} shaders for {len(entries)} entry points.", "entry_point")
    count, macros, folders = max(len(sources), len(entries)), _macros(defines), _folders(include_dirs)
    texts = [_text(each) for each in sources]
    labels = [f"shader {at + 1}" if len(texts) > 1 else "" for at in range(count)]
    return tuple(
        ShaderFile(*texts[at % len(texts)], entries[at % len(entries)], macros, folders, labels[at])
        for at in range(count)
    )


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _text(source: Any) -> tuple[str, Path | None]:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and re.fullmatch(r"[^\n{;]+\.wgsl", source)):
        return Source(preprocessor.read_text(path := Path(source).expanduser())).text, path
    if not isinstance(source, str):
        raise InputError(
            f"A Kernel takes WGSL as text or as a path, or a list of those, not {brief(source)}.", "source"
        )
    return Source(source.removeprefix("\ufeff")).text, None


def _macros(defines: Any) -> dict[str, str]:
    if isinstance(defines, list | tuple) and all(isinstance(each, str) for each in defines):
        defines = {name: value if equals else True for name, equals, value in (x.partition("=") for x in defines)}
    if not isinstance(defines, Mapping | None):
        raise InputError(f'defines is a dict, or a list such as ["F16", "SIZE=64"], not {brief(defines)}.', "defines")
    macros = {}
    for name, value in (defines or {}).items():
        is_text = isinstance(value, str | numbers.Real | None) and "\n" not in str(value)
        if not (is_text and re.fullmatch(r"[A-Za-z_]\w*", str(name), re.ASCII)):
            raise InputError(
                f"A define is a name, with a number or a line of text; got {brief({name: value})}.", "defines"
            )
        if value is not False:
            macros[name] = "1" if value is True or value is None else str(value)
    return macros


def checked_setting(setting: Mapping[str, Any]) -> dict[str, Any]:
    """Give the values as Python's own numbers, bools and text."""
    plain = {name: x.item() if isinstance(x, np.generic) else x for name, x in setting.items()}
    for name, value in plain.items():
        if not isinstance(value, str | numbers.Real):
            raise InputError(f"{name} must be a number or a line of text, or a bool, not {brief(value)}.", "space")
    _macros(plain)
    return plain


def _folders(given: Any) -> tuple[Path, ...]:
    for each in (listed := _listed(given)):
        if not (isinstance(each, str | os.PathLike) and Path(each).expanduser().is_dir()):
            raise InputError(f"include_dirs takes folders, and {brief(each)} is none.", "include_dirs")
    return tuple(Path(each).expanduser() for each in listed)


def buffer_names(given: Any, role: str) -> tuple[Any, ...] | None:
    if given is None:
        return None
    names = _listed(given)
    named = [each for each in names if each is not None or role == "outputs"]
    if not all(isinstance(each, str) for each in named) or len(set(named)) < len(named):
        raise InputError(f"{role} is a list of different buffers' names, not {brief(given)}.", role)
    return tuple(names)


def seconds(timeout: Any) -> float:
    if not (isinstance(timeout, numbers.Real) and 0 < float(timeout) <= 1e6):
        raise InputError(f"timeout must be a positive number of seconds, not {brief(timeout)}.", "timeout")
    return float(timeout)
