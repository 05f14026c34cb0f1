"""What recording any kind of app shares: the limits, the records so far, and the app's process."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core import progress
from ..core.errors import RunFailedError
from . import file_format
from .captures import Capture
from .results import counted

RECORDER = Path(__file__).with_name("recorder.js")


class AppFailedError(RunFailedError):
    """The app threw, hung or made no dispatch. `capture` holds whatever it dispatched before that."""

    capture: Capture


@dataclass
class Recorder:
    """Collects the records of a file as an app sends them."""

    label: str
    span: range | None
    max_bytes: int
    timeout: float
    dispatches: int = 0
    waiting: int = 0  # So many dispatches have no result yet.
    _made: int = 0  # The app has made at least so many, with those that the filters passed over.
    _has_device: bool = False
    _records: list[bytes] = field(default_factory=list)
    _stored: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.deadline = time.monotonic() + self.timeout

    @property
    def options(self) -> dict[str, Any]:
        """These are recorder.js's."""
        span = {} if self.span is None else {"start": self.span.start, "stop": self.span.stop}
        return {"label": self.label, "maxBytes": self.max_bytes, **span}

    @property
    def is_full(self) -> bool:
        """Whether the app is past the last dispatch that is wanted."""
        return self.span is not None and self._made >= self.span.stop

    def add(self, record: bytes) -> None:
        ((_, text, _),) = file_format.frames(memoryview(record))
        header = json.loads(bytes(text))
        match header["type"]:
            case "data" if header["id"] in self._stored:
                return  # Each worker knows only what it has sent itself.
            case "data":
                self._stored.add(header["id"])
            case "device":
                self._has_device = True
            case "dispatch":
                self.dispatches, self.waiting = self.dispatches + 1, self.waiting + 1
                self._made = max(self._made, header["number"] + 1)
                progress.note(counted(self.dispatches))
            case "result":
                self.waiting -= 1
            case "filtered":
                self._made = max(self._made, header["next"])
        self._records.append(record)

    def note_error(self, message: str) -> None:
        self.add(file_format.framed({"type": "error", "message": message, "caught": False}))

    def capture(self, result: Any = None) -> Capture:
        return Capture(b"".join([file_format.START, *self._records, file_format.END]), result=result)

    def nothing_recorded(self, app: str) -> str:
        if self._made:
            return f"{app} made {counted(self._made)}, and the filters passed over all of them."
        return f"{app} {'used WebGPU, but submitted no compute dispatch' if self._has_device else 'never used WebGPU'}."

    def failure(self, message: str) -> AppFailedError:
        self.note_error(message)
        kept = f" The error's .capture holds the {counted(self.dispatches)} before that." if self.dispatches else ""
        error = AppFailedError(message + kept, "app")
        error.capture = self.capture()
        return error


@contextmanager
def running(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a program, and afterwards end it with its children."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
