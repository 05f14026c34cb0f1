"""wl.capture: runs a page, a Node script or a Python function under the recorder."""

import json
import numbers
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..check.user.kernel_arguments import seconds
from ..core import progress
from ..core.errors import AdapterError, InputError, brief
from ..runtime.native.recorder import WgpuRecorder
from ..runtime.web import hosts
from . import file_format, page
from .captures import Capture
from .recording import RECORDER, Recorder, running

_SCRIPTS = (".js", ".mjs", ".cjs")
_OUTPUT_SHOWN = 800


def capture(
    app: str | os.PathLike[str] | Callable[[], Any],
    *,
    until: str | None = None,
    label: str = "",
    dispatches: range | None = None,
    timeout: float = 120,
    max_bytes: int = 2**30,
    offline: bool = False,
) -> Capture:
    """Run an app, and record each compute dispatch that it makes, with its buffers before and after.

    The app's own results do not change. If it throws, hangs or makes no dispatch, this raises `wl.Error`, whose
    `capture` holds what was recorded until then.

    Parameters:
        app: What to run. A URL or an HTML file opens in a headless Chrome, workers included, and a file is served from
            its folder. A `.js`, `.mjs` or `.cjs` file runs in Node, with npm's `webgpu` package. A function is called
            with no arguments, and must make its buffers and pipelines with `wgpu` while it runs.
        until: For a page, a JavaScript expression or a promise that is true once the page is done. Without it, the
            page is done when it has been idle for 3 s.
        label: Record only the dispatches that have this text in a label, in either case.
        dispatches: Record only these, as in `range(100, 200)`, counting from the app's first. A page or a script is
            stopped after the last of them.
        timeout: The seconds after which a page or a script is stopped.
        max_bytes: The most bytes of buffers to keep, up to 3 GiB. Later dispatches are listed as left out.
        offline: Whether to keep a page from reaching any host but this one, as 127.0.0.1.

    Returns:
        The dispatches, in the order in which they ran.

    Examples:
        >>> from wgpulab.capture import example_app
        >>> capture = wl.capture(example_app)
        >>> len(capture), wl.check(capture[0]).verdict, capture.check().first_wrong.index
        (2, 'exact', 1)
    """
    if not (dispatches is None or (isinstance(dispatches, range) and dispatches.step == 1 and dispatches.start >= 0)):
        raise InputError(f"dispatches is a range, such as range(100, 200), not {brief(dispatches)}.", "dispatches")
    if not (isinstance(max_bytes, numbers.Real) and 0 < max_bytes <= 3 * 2**30):
        raise InputError(f"max_bytes is a positive number up to 3 GiB, not {brief(max_bytes)}.", "max_bytes")
    for name, text in (("label", label), ("until", until or "")):
        if not isinstance(text, str):
            raise InputError(f"{name} is text, not {brief(text)}.", name)
    recorder = Recorder(label, dispatches, int(max_bytes), seconds(timeout))
    with progress.shown("Recording"), progress.step(""):
        return recorder.capture(_record(app, recorder, until, offline))


def _record(app: Any, recorder: Recorder, until: str | None, offline: bool) -> Any:
    if isinstance(app, str) and re.match("https?://", app, re.IGNORECASE):
        return page.record_url(app, recorder, until, offline)
    if not (callable(app) or isinstance(app, str | os.PathLike)):
        raise InputError(f"wl.capture takes a page, a URL, a Node script or a function, not {brief(app)}.", "app")
    path = None if callable(app) else Path(app).expanduser()
    path = path / "index.html" if path and path.is_dir() else path
    if path and not path.is_file():
        raise InputError(f"There is no file {path}. A URL starts with http:// or https://.", "app")
    if path and path.suffix.lower() in (".html", ".htm"):
        return page.record_file(path, recorder, until, offline)
    if path and path.suffix.lower() not in _SCRIPTS:
        raise InputError(f"{path.name} is no page (.html) and no Node script ({', '.join(_SCRIPTS)}).", "app")
    if until:
        raise InputError("until is for a page. A script or a function is recorded until it ends.", "until")
    return _record_script(path, recorder) if path else _record_function(app, recorder)


def _record_function(app: Callable[[], Any], recorder: Recorder) -> Any:
    def emit(header: dict[str, Any], data: bytes = b"") -> None:
        recorder.add(file_format.framed(header, data))

    try:
        with WgpuRecorder(emit, recorder.label, recorder.span, recorder.max_bytes).installed():
            result = app()
    except Exception as error:
        raise recorder.failure(f"The function threw {type(error).__name__}: {str(error).strip()}") from error
    if not recorder.dispatches:
        raise recorder.failure(recorder.nothing_recorded("The function"))
    return result


def _record_script(script: Path, recorder: Recorder) -> str:
    """Give what it printed."""
    if not (node := shutil.which("node")):
        raise AdapterError("Node.js was not found. Install it, to record a script.", "app")
    with tempfile.TemporaryDirectory(prefix="wgpulab-capture-", ignore_cleanup_errors=True) as scratch:
        records, output, errors = (Path(scratch, name) for name in ("records", "output", "errors"))
        settings = json.dumps({"path": str(records), "options": recorder.options})
        environment = {**hosts.Node(node, Path()).environment(), **os.environ, "WGPULAB_RECORDING": settings}
        command = [node, "--require", str(RECORDER.with_name("preload.cjs")), str(script.absolute())]
        with (
            records.open("w+b") as written,
            output.open("wb") as out,
            errors.open("wb") as err,
            running(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=environment) as process,
        ):
            pending, status = b"", None
            while status is None and time.monotonic() < recorder.deadline:
                time.sleep(0.05)
                status, start = process.poll(), 0
                pending += written.read()
                for end, _, _ in file_format.frames(memoryview(pending)):
                    recorder.add(pending[start:end])
                    start = end
                pending = pending[start:]
                status = 0 if recorder.is_full and not recorder.waiting else status
        printed, complaint = (each.read_text(encoding="utf-8", errors="replace") for each in (output, errors))
    if status is None:
        raise recorder.failure(
            f"The script was still running after {recorder.timeout:g} s, so it hangs or is slow. Raise timeout=. "
            "Node stays alive for as long as it holds the object from create(), so end with process.exit()."
        )
    if status:
        thrown = re.search(r"(?m)^\w*Error\b.*(\n +at .*)?", complaint)
        cause = thrown[0][:_OUTPUT_SHOWN] if thrown else complaint.strip()[-_OUTPUT_SHOWN:]
        raise recorder.failure(f"The script failed with status {status}: {cause}")
    if not recorder.dispatches:
        raise recorder.failure(recorder.nothing_recorded("The script"))
    return printed
