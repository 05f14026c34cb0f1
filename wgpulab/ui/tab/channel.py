"""A widget that is never shown, and carries requests to runner.js in the tab.

A cell or a widget's callback that waits for the tab keeps the kernel from hearing it. So tab.js answers on a
subshell of its own, which is another thread. It opens a comm for that, since ipykernel hands the messages on a
widget's comm to the thread that last sent on it, which is the one that waits.
"""

import queue
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import anywidget
import comm
import ipywidgets
import traitlets

from ...core.errors import AdapterError
from ...runtime.web.hosts import FOLDER

_SILENT_SECONDS = 20.0  # after which the tab is taken to have gone
_PING_SECONDS = 2.0
_SLOWEST_BYTES_PER_SECOND = 2**18
_CLOSED = "The tab that ran the shaders has closed, or lost its connection. Run this again from an open one."
_UNHEARD = (
    'No tab answered. adapter="browser" needs this notebook open in JupyterLab 4.4 or Notebook 7.4, or later. '
    "If it is, reload the page."
)


class _Script(anywidget.AnyWidget):
    """The messages go through a plain widget, since anywidget drops them if its script is slow to load."""

    _esm = Path(__file__).with_name("tab.js").read_text(encoding="utf-8")
    runner: Any = traitlets.Unicode((FOLDER / "runner.js").read_text(encoding="utf-8")).tag(sync=True)
    pipe: Any = traitlets.Instance(ipywidgets.Widget).tag(sync=True, **ipywidgets.widget_serialization)


class TabChannel:
    def __init__(self) -> None:
        self._heard: queue.SimpleQueue[tuple[dict[str, Any], bytes]] = queue.SimpleQueue()
        self._tab, self._request, self.is_open = "", 0, True
        self._pipe = ipywidgets.Widget()
        self._target = self._pipe.model_id
        comm.get_comm_manager().register_target(self._target, lambda opened, _: opened.on_msg(self._on_message))
        self._script = _Script(pipe=self._pipe)
        # Several tabs may show the notebook. The first to answer is the one.
        hello = next(message for message, _ in self._listen(float("inf"), 0) if message["kind"] == "hello")
        self._tab, self.browser = hello["tab"], str(hello["browser"])

    def exchange(self, request: bytes, timeout: float) -> bytes:
        self._request += 1
        self._send("request", request)
        transfer, pieces = len(request) / _SLOWEST_BYTES_PER_SECOND, []
        try:
            for message, piece in self._listen(timeout, transfer):
                if message["kind"] == "reply" and message["request"] == self._request:
                    pieces.append(piece)
                    if message["is_last"]:
                        break
        except (TimeoutError, KeyboardInterrupt):
            self._send("stop")
            raise
        return b"".join(pieces)

    def _listen(self, timeout: float, transfer: float) -> Iterator[tuple[dict[str, Any], bytes]]:
        """The tab's messages. `timeout` counts only while it is at work, and not while bytes travel."""
        heard = pinged = time.monotonic()
        silence, deadline = _SILENT_SECONDS + transfer, heard + timeout + transfer
        while self.is_open and time.monotonic() - heard < silence:
            with suppress(queue.Empty):
                message, piece = self._heard.get(timeout=0.1)  # in slices, to notice every kind of interrupt
                heard = time.monotonic()
                if message.get("request") == self._request:
                    deadline = heard + timeout if message["kind"] == "started" else float("inf")
                yield message, piece
            if (now := time.monotonic()) > deadline:
                raise TimeoutError
            if now - pinged > _PING_SECONDS:
                pinged = now
                self._send("ping")
        self._close()
        raise AdapterError(_CLOSED if self._tab else _UNHEARD, "adapter")

    def _send(self, kind: str, *buffers: bytes) -> None:
        self._pipe.send({"kind": kind, "tab": self._tab, "request": self._request}, list(buffers))

    def _on_message(self, whole: dict[str, Any]) -> None:
        message = whole["content"]["data"]
        if message["kind"] == "bye" and message["tab"] == self._tab:
            self._close()
        elif self._tab in ("", message["tab"]):
            self._heard.put((message, b"".join(whole.get("buffers") or ())))

    def _close(self) -> None:
        self.is_open = False
        self._script.close()
        self._pipe.close()
        comm.get_comm_manager().targets.pop(self._target, None)
