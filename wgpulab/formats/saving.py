"""wl.save and wl.load. The path's ending picks the format."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..check.arguments import make_case
from ..check.results.report import Report
from ..core import atomic_files
from ..core.errors import InputError, brief
from ..debug.sweep_results import Sweep
from . import exports, sweep_files
from .files import check_version, read_json, read_text
from .tensor_files import BINARY_SUFFIXES, read_arrays

_REPORT_FORMATS: Mapping[str, Callable[[Report], str | Mapping[str, bytes]]] = {
    "": exports.onnx_folder,
    ".json": exports.fixture,
    ".py": exports.pytest_function,
    ".md": exports.bug_report,
    ".html": exports.browser_page,
}
_SWEEP_FORMATS = {".json": sweep_files.to_json, ".csv": sweep_files.to_csv}


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"{brief(path)} is not a path.", "path")
    return Path(path).expanduser()


def save(result: Report | Sweep, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Save a Report as .json (a fixture), .py (a test), .md (a bug report), .html (a page that reruns it) or,
    with no ending, an ONNX test-data folder. Save a sweep as .json or .csv.
    """
    target = _as_path(path)
    if not isinstance(result, Report | Sweep):
        raise InputError(f"wl.save takes a Report or a sweep, not {brief(result)}.")
    formats: Mapping[str, Any] = _SWEEP_FORMATS if isinstance(result, Sweep) else _REPORT_FORMATS
    if target.suffix.lower() not in formats:
        endings = ", ".join(ending or "none (a folder)" for ending in formats)
        raise InputError(f"Cannot tell a format from {target.name!r}. The endings are: {endings}.", "path")
    contents = formats[target.suffix.lower()](result)
    if target.is_dir() or (target.exists() and not (overwrite and isinstance(contents, str))):
        raise InputError(
            f"{target} exists. Choose another name{'' if target.is_dir() else ', or pass overwrite=True'}.", "path"
        )
    atomic_files.write(target, contents)
    return target


def load(path: str | os.PathLike[str]) -> Any:
    """What `wl.save` wrote: a sweep, or a Report's case, which `wl.check` runs again.

    Also the array in a .npy or .pb file, or a dict of those in a .npz file.
    """
    source = _as_path(path)
    if source.suffix.lower() in BINARY_SUFFIXES:
        arrays = read_arrays(source)
        return arrays if source.suffix.lower() == ".npz" else next(iter(arrays.values()))
    if source.suffix.lower() == ".csv":
        return sweep_files.from_csv(source)
    if source.is_dir() or source.suffix.lower() == ".json":
        document = read_json(source / exports.CASE_FILE if source.is_dir() else source)
        if isinstance(document, dict) and "cells" in document:
            return sweep_files.from_json(source, document)
        stamp = document.get("wgpulab") if isinstance(document, dict) else None
        version, line = (stamp.get("format_version"), stamp.get("case")) if isinstance(stamp, dict) else (None, None)
    else:
        match = re.search(rf"{exports.STAMP} (\d+): (.*?)(?: -->)?\s*$", read_text(source), re.MULTILINE)
        version, line = (int(match[1]), match[2]) if match else (None, None)
    if not isinstance(line, str):
        raise InputError(
            f"{source} holds no case to load. One judged by your own function does not load back, "
            "and `wgpulab test` runs other test files.",
            "path",
        )
    check_version(source, version)
    return make_case(line, [], {})
