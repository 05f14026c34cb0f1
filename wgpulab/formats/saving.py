"""wl.save and wl.load. The path's ending picks the format."""

import json
import operator
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..capture import excerpts, file_format
from ..capture.captures import Capture
from ..check.case import Case
from ..check.results.report import Report
from ..check.user.kernel import Kernel
from ..core import atomic_files
from ..core.errors import InputError, brief
from ..debug.sweep_results import Sweep
from . import exports, sweep_files, users_code
from .files import check_version, read_bytes, read_json, read_text
from .tensor_files import BINARY_SUFFIXES, read_arrays

_REPORT_FORMATS: Mapping[str, Callable[[Report], str | bytes | Mapping[str, bytes]]] = {
    "": exports.onnx_folder,
    ".json": exports.fixture,
    ".py": exports.pytest_function,
    ".md": exports.bug_report,
    ".html": exports.browser_page,
    file_format.SUFFIX: excerpts.of_report,
}
_SWEEP_FORMATS = {".json": sweep_files.to_json, ".csv": sweep_files.to_csv}
_CAPTURE_FORMATS = {file_format.SUFFIX: operator.attrgetter("contents")}
_FORMATS: Mapping[type, Mapping[str, Any]] = {
    Report: _REPORT_FORMATS,
    Sweep: _SWEEP_FORMATS,
    Capture: _CAPTURE_FORMATS,
    Kernel: {file_format.SUFFIX: excerpts.of_dispatch},
}


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"{brief(path)} is not a path.", "path")
    return Path(path).expanduser()


def save(result: Report | Sweep | Capture | Kernel, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Save a Report, a sweep, a capture or a dispatch. The ending of the path picks the format.

    | result | ending | what is written |
    | --- | --- | --- |
    | Report | none | a folder of ONNX test data |
    | Report | `.json` | a fixture file, with the inputs and the CPU's values |
    | Report | `.py` | a pytest function that fails for as long as the kernel does |
    | Report | `.md` | a bug report |
    | Report | `.html` | a page that runs the shader again in a browser, and checks it |
    | sweep | `.json`, `.csv` | every cell |
    | capture | `.wgpucap` | every dispatch, with the app's shaders and data |
    | dispatch, or its Report | `.wgpucap` | a capture of that one dispatch |

    Parameters:
        result: The Report, the sweep, the capture or the dispatch.
        path: Where to write it. A failure leaves no half-written file there.
        overwrite: Whether to replace a file that exists. A folder is never replaced.

    Returns:
        The path that was written.

    Examples:
        >>> wl.save(wl.check("Hardmax", pattern="specials", variant="naive"), "bug.md").name
        'bug.md'
    """
    target = _as_path(path)
    if not (formats := next((each for kind, each in _FORMATS.items() if isinstance(result, kind)), None)):
        raise InputError(f"wl.save takes a Report or a sweep, or a capture or a dispatch, not {brief(result)}.")
    if target.suffix.lower() not in formats:
        endings = ", ".join(ending or "none (a folder)" for ending in formats)
        raise InputError(f"Cannot tell a format from {target.name!r}. The endings are: {endings}.", "path")
    contents = formats[target.suffix.lower()](result)
    if target.is_dir() or (target.exists() and not (overwrite and isinstance(contents, str | bytes))):
        raise InputError(
            f"{target} exists. Choose another name{'' if target.is_dir() else ', or pass overwrite=True'}.", "path"
        )
    atomic_files.write(target, contents)
    return target


def load(path: str | os.PathLike[str]) -> Any:
    """Read back what `wl.save` wrote, or read a file of arrays. Loading runs no code.

    Parameters:
        path: The file or folder.

    Returns:
        For a saved Report, its case. `wl.check` runs that again, with your WGSL if it had any. For a saved sweep or
            capture, that. For a `.npy` or `.pb` file, its array, and for a `.npz` file, a dict of arrays.

    Examples:
        >>> path = wl.save(wl.check("Hardmax", pattern="specials", variant="naive"), "case.json")
        >>> wl.check(wl.load(path)).verdict
        'wrong'
        >>> wl.check(wl.load(path), variant="default").verdict
        'exact'
    """
    source = _as_path(path)
    if source.suffix.lower() in BINARY_SUFFIXES:
        arrays = read_arrays(source)
        return arrays if source.suffix.lower() == ".npz" else next(iter(arrays.values()))
    if source.suffix.lower() == file_format.SUFFIX:
        return Capture(read_bytes(source, file_format.MOST_BYTES), str(source))
    if source.suffix.lower() == ".csv":
        return sweep_files.from_csv(source)
    if source.is_dir() or source.suffix.lower() == ".json":
        document = read_json(source / exports.CASE_FILE if source.is_dir() else source)
        if isinstance(document, dict) and "cells" in document:
            return sweep_files.from_json(source, document)
        return _case_in_json(source, document)
    text = read_text(source)
    # The last of each, and at a line's start, since a shader that is quoted above may hold any text.
    stamps = re.findall(rf"^[^\w\n'\"/]*{exports.STAMP} (\d{{1,9}}): (.*?)(?: -->)?[ \t]*$", text, re.MULTILINE)
    shaders = re.findall(rf"^[^\w\n'\"/]*{exports.SHADER_STAMP} (.*)$", text, re.MULTILINE)
    try:
        record = json.loads(shaders[-1]) if shaders else None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: its saved shader is damaged: {error}.", "path") from None
    version, line = stamps[-1] if stamps else (0, None)
    return _case(source, int(version), line, record, text)


def case_of_users_code(source: Path) -> Case | None:
    """The case in a saved fixture or folder, if it ran a user's own kernel or engine."""
    file = source / exports.CASE_FILE if source.is_dir() else source
    document = read_json(file) if file.is_file() and '"wgpulab"' in read_text(file) else None
    if not isinstance(document, dict) or "wgpulab" not in document:
        return None
    case = _case_in_json(source, document)
    return case if case.subject.is_users_code else None


def _case_in_json(source: Path, document: Any) -> Case:
    stamp = document.get("wgpulab") if isinstance(document, dict) else None
    stamp = stamp if isinstance(stamp, dict) else {}
    return _case(source, stamp.get("format_version"), stamp.get("case"), stamp.get("shader"), json.dumps(document))


def _case(source: Path, version: Any, line: Any, record: Any, text: str) -> Case:
    if not isinstance(line, str):
        raise InputError(
            f"{source} holds no case to load. One judged by your own function does not load back, "
            "and `wgpulab test` runs other test files.",
            "path",
        )
    check_version(source, version)
    try:
        return users_code.case_from(line, record, text)
    except InputError as error:
        raise InputError(f"{source}: {error}", error.field) from None
