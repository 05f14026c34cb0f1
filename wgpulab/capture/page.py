"""Records a page in a headless Chrome, which is driven over the DevTools protocol."""

import base64
import json
import os
import queue
import secrets
import subprocess
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from ..core.errors import AdapterError, InputError, UnsupportedError
from ..runtime.web import hosts
from .recording import RECORDER, Recorder, running

# A page with no `until` has ended once it has been idle for so many seconds: after a dispatch, or without any.
_IDLE, _IDLE_AT_FIRST = 3.0, 10.0
_POLL_SECONDS = 0.1
# The protocol carries only text. An empty piece ends a record. A plus and a minus enclose a wait for the GPU.
_PRELUDE = """
globalThis.wgpulabOptions = %s;
globalThis.wgpulabSend = (record) => {
  for (let at = 0; at < record.length; at += 3 << 20) {
    const piece = record.subarray(at, at + (3 << 20));
    wgpulabPiece(piece.toBase64?.() ?? btoa(Array.from(piece, (byte) => String.fromCharCode(byte)).join("")));
  }
  wgpulabPiece("");
};
for (const [kind, name] of [["GPU", "requestAdapter"], ["GPUAdapter", "requestDevice"],
    ["GPUDevice", "createComputePipelineAsync"], ["GPUBuffer", "mapAsync"]]) {
  if (globalThis[kind]) {
    const original = globalThis[kind].prototype[name];
    globalThis[kind].prototype[name] = function (...given) {
      wgpulabPiece("+");
      return original.apply(this, given).finally(() => wgpulabPiece("-"));
    };
  }
}
"""
# A promise is waited for on the side, so that the page is still seen to answer. A value may have no JSON.
_PROBE = """
globalThis.wgpulabUntil ??= {};
(async () => [%s
])().then(async ([given]) => {
  const value = await Promise.resolve(given).catch((error) => void (wgpulabUntil.error = String(error)));
  if (!value) return;
  wgpulabUntil.value = true;
  wgpulabUntil.value = JSON.parse(JSON.stringify(value));
}).catch(() => {});
wgpulabUntil
"""


class _Files(SimpleHTTPRequestHandler):
    def __init__(self, *arguments: Any, cookie: str, directory: str) -> None:
        self._cookie = cookie
        self.extensions_map = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}
        super().__init__(*arguments, directory=directory)

    def send_head(self) -> Any:
        # Other users of this machine can reach the port too.
        return super().send_head() if self._cookie in self.headers.get("Cookie", "") else self.send_error(403)

    def log_message(self, *_: Any) -> None:
        """Nothing is printed."""


class _Server(ThreadingHTTPServer):
    def handle_error(self, *_: Any) -> None:
        """A browser that is stopped breaks its connections."""


@contextmanager
def _served(page: Path, cookie: str) -> Iterator[str]:
    with _Server(("127.0.0.1", 0), partial(_Files, cookie=cookie, directory=str(page.parent))) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{quote(page.name)}"
        finally:
            server.shutdown()


def record_file(page: Path, recorder: Recorder, until: str | None, offline: bool) -> Any:
    with _served(page.absolute(), cookie := secrets.token_hex(16)) as url:
        return record_url(url, recorder, until, offline, cookie)


def record_url(url: str, recorder: Recorder, until: str | None, offline: bool, cookie: str = "") -> Any:
    """Give the value of `until`."""
    if os.name != "posix":
        raise UnsupportedError("On Windows, add the script from `wgpulab capture --script` to the page instead.")
    chrome = hosts.installed("chrome")[0]
    assert isinstance(chrome, hosts.Chrome)
    with tempfile.TemporaryDirectory(prefix="wgpulab-capture-", ignore_cleanup_errors=True) as scratch:
        # This speaks the protocol on its standard input and output.
        command = chrome.command("about:blank", Path(scratch), offline)
        with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            assert process.stdin and process.stdout
            return _Tab(process.stdin, process.stdout, recorder).visit(url, until, cookie)


class _Tab:
    """Puts the recorder into the page, its frames and its workers, before any of their own code runs."""

    def __init__(self, commands: IO[bytes], events: IO[bytes], recorder: Recorder) -> None:
        self._commands, self._recorder = commands, recorder
        self._script = _PRELUDE % json.dumps(recorder.options) + RECORDER.read_text(encoding="utf-8")
        self._messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._sent, self._replies = 0, dict[int, Mapping[str, Any]]()
        self._pieces: defaultdict[str, list[bytes]] = defaultdict(list)
        self._page, self._has_loaded, self._active_at = "", False, time.monotonic()
        self._waits: Counter[str] = Counter()
        self._loading: set[str] = set()
        self._exceptions: dict[int, str] = {}
        self._failed_loads: list[str] = []
        threading.Thread(target=self._read, args=(events.fileno(),), daemon=True).start()

    def _read(self, events: int) -> None:
        pending: list[bytes] = []
        with open(os.dup(events), "rb", buffering=0) as pipe:  # noqa: PTH123
            while chunk := pipe.read(2**20):
                *ends, rest = chunk.split(b"\0")
                for end in ends:
                    self._messages.put(b"".join([*pending, end]))
                    pending = []
                pending.append(rest)
        self._messages.put(b"")

    def _send(self, session: str, method: str, **params: Any) -> int:
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": params, **({"sessionId": session} if session else {})}
        try:
            os.write(self._commands.fileno(), json.dumps(message).encode() + b"\0")
        except BrokenPipeError:
            raise AdapterError("Chrome exited before the page was done.") from None
        return self._sent

    def _wait(self, is_done: Callable[[], Any], seconds: float = float("inf")) -> None:
        """Handle messages until then, or until the recorder's time is up."""
        end = min(time.monotonic() + seconds, self._recorder.deadline)
        while not is_done() and time.monotonic() < end:
            try:
                message = self._messages.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if not message:
                raise AdapterError("Chrome exited before the page was done.")
            self._handle(json.loads(message))

    def _handle(self, message: Mapping[str, Any]) -> None:
        params, session = message.get("params", {}), message.get("sessionId", "")
        match message.get("method"):
            case None:
                self._replies[message["id"]] = message
                return
            case "Target.attachedToTarget":
                self._prepare(params["sessionId"], params["targetInfo"]["type"])
            case "Debugger.paused":
                self._send(session, "Runtime.evaluate", expression=self._script, disableBreaks=True)
                self._send(session, "Debugger.disable")
            case "Runtime.bindingCalled" if params["payload"] in ("+", "-"):
                self._waits[session] += int(params["payload"] + "1")
            case "Target.detachedFromTarget" | "Runtime.executionContextsCleared":
                del self._waits[params.get("sessionId", session)]
            case "Runtime.bindingCalled" if params["payload"]:
                self._pieces[session].append(base64.b64decode(params["payload"]))
            case "Runtime.bindingCalled":
                self._recorder.add(b"".join(self._pieces.pop(session, [])))
            case "Runtime.exceptionThrown":
                self._exceptions[params["exceptionDetails"]["exceptionId"]] = _described(params["exceptionDetails"])
            case "Runtime.exceptionRevoked":  # A rejected promise got its handler late.
                self._exceptions.pop(params["exceptionId"], None)
            case "Page.javascriptDialogOpening":
                self._send(session, "Page.handleJavaScriptDialog", accept=True)
            case "Inspector.targetCrashed" if session == self._page:
                raise self._recorder.failure("The page crashed, perhaps for lack of memory.")
            case "Page.loadEventFired":
                self._has_loaded = True
            case "Network.requestWillBeSent" if params["request"]["url"].startswith("http"):
                # A worker's script is requested by its page, which does not hear how that ends.
                self._loading |= {params["requestId"]} if params.get("type") in ("Fetch", "XHR") else set()
            case "Network.responseReceived" if params["response"]["status"] >= 400:
                if not (url := params["response"]["url"]).endswith("/favicon.ico"):
                    self._failed_loads.append(f"{url} gave status {params['response']['status']}")
            case "Network.loadingFinished" | "Network.loadingFailed":
                self._loading.discard(params["requestId"])
            case _:
                return
        self._active_at = time.monotonic()

    def _prepare(self, session: str, kind: str) -> None:
        send = partial(self._send, session)
        if kind in ("page", "iframe") or kind.endswith("worker"):
            send("Runtime.enable")
            send("Network.enable", maxTotalBufferSize=0, maxResourceBufferSize=0)
            send("Runtime.addBinding", name="wgpulabPiece")
            if kind.endswith("worker"):  # It has no WebGPU yet, so it is stopped again before its first script.
                send("Debugger.enable")
                send("Debugger.setInstrumentationBreakpoint", instrumentation="beforeScriptExecution")
            else:
                send("Page.enable")
                send("Page.addScriptToEvaluateOnNewDocument", source=self._script)
            send("Target.setAutoAttach", autoAttach=True, waitForDebuggerOnStart=True, flatten=True)
        send("Runtime.runIfWaitingForDebugger")
        self._page = self._page or (session if kind == "page" else "")

    def _ask(self, method: str, **params: Any) -> Mapping[str, Any]:
        number = self._send(self._page, method, **params)
        self._wait(lambda: number in self._replies)
        return dict(self._replies.pop(number, {}).get("result", {}))

    def visit(self, url: str, until: str | None, cookie: str) -> Any:
        self._send("", "Target.setAutoAttach", autoAttach=True, waitForDebuggerOnStart=True, flatten=True)
        self._wait(lambda: self._page)
        self._ask("Runtime.evaluate", expression="0")  # Once this is answered, so is all that prepares the page.
        if cookie:
            self._ask("Network.setCookie", name="wgpulab", value=cookie, url=url, path="/")
        if until and (details := self._ask(**_compiling(until)).get("exceptionDetails")):
            raise InputError(f"until is no JavaScript expression: {_described(details)}", "until")
        self._has_loaded = False
        if error := self._ask("Page.navigate", url=url).get("errorText"):
            raise InputError(f"{url} could not be opened: {error}.", "app")
        result = self._run(until)
        self._wait(lambda: not self._recorder.waiting or self._has_been_idle(_IDLE_AT_FIRST))
        for each in dict.fromkeys(self._exceptions.values()):
            self._recorder.note_error(f"The page threw {each}")
        if not self._recorder.dispatches:
            raise self._failure(self._recorder.nothing_recorded("The page"))
        return result

    def _has_been_idle(self, seconds: float) -> bool:
        is_waiting = self._loading or any(count > 0 for count in self._waits.values())
        return self._has_loaded and not is_waiting and time.monotonic() > self._active_at + seconds

    def _run(self, until: str | None) -> Any:
        """Let the page run until it is done. A page whose script is busy answers nothing, and so is not idle."""
        recorder, asked, asked_at = self._recorder, 0, 0.0
        probe = _PROBE % (until or "false")
        while time.monotonic() < recorder.deadline and not recorder.is_full:
            asked = asked or self._send(self._page, "Runtime.evaluate", expression=probe, returnByValue=True)
            asked_at = asked_at or time.monotonic()
            self._wait(lambda: False, _POLL_SECONDS)
            if (reply := self._replies.pop(asked, None)) is None:
                continue
            if time.monotonic() > asked_at + 1:
                self._active_at = time.monotonic()
            asked, asked_at = 0, 0.0
            if "value" in (found := reply.get("result", {}).get("result", {}).get("value") or {}):
                return found["value"]
            if recorder.waiting:
                continue
            if "error" in found:
                self._exceptions = self._exceptions or {0: f"{found['error']}."}
                raise self._failure("")
            if self._exceptions and self._has_been_idle(_IDLE):
                raise self._failure("")
            is_over = self._has_been_idle(_IDLE if recorder.dispatches else _IDLE_AT_FIRST)
            if is_over and (not until or (self._failed_loads and not recorder.dispatches)):
                return None
        if recorder.is_full:
            return None
        if asked and time.monotonic() > asked_at + 1:
            raise self._failure(f"The page hangs: its script was still busy after {recorder.timeout:g} s.")
        what = f"`{until}` was still not true" if until else "The page was still at work"
        advice = "Raise timeout=" + ("." if until else ", or say when to stop with until= or dispatches=.")
        nothing = "" if recorder.dispatches else f" {recorder.nothing_recorded('It')}"
        raise self._failure(f"{what} after {recorder.timeout:g} s, so the page hangs or is slow.{nothing} {advice}")

    def _failure(self, message: str) -> Exception:
        parts = [*(f"The page threw {each}" for each in [*self._exceptions.values()][:1]), message]
        parts += [f"Loading {each}." for each in self._failed_loads[:1]]
        return self._recorder.failure(" ".join(filter(None, parts)))


def _compiling(expression: str) -> dict[str, Any]:
    source = f"async () => ({expression}\n)"
    return {"method": "Runtime.compileScript", "expression": source, "sourceURL": "", "persistScript": False}


def _described(details: Mapping[str, Any]) -> str:
    thrown = details.get("exception", {})
    text = str(thrown.get("description") or thrown.get("value") or details["text"]).partition("\n")[0].rstrip(".")
    place = f", at line {details['lineNumber'] + 1} of {url.rpartition('/')[2]}" if (url := details.get("url")) else ""
    return f"{text}{place}."
