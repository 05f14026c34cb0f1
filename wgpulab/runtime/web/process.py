"""A host's process, which fetches its requests from a server on the loopback interface."""

import os
import queue
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ...core.errors import RunFailedError
from .hosts import FOLDER, Host

_PAGE = b'<!doctype html><script type="module" src="headless.js"></script>'
_IDLE_SECONDS = 20  # after which a fetch is answered with nothing, before its own time limit
_LOG_TAIL_CHARACTERS = 600


class _Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.prefix = f"/{secrets.token_hex(16)}/"  # other users of this machine can reach the port too
        self.requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def handle_error(self, *_: Any) -> None:
        """A host that is stopped breaks its connection."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        scripts = {self.server.prefix + name: FOLDER / name for name in ("headless.js", "runner.js")}
        if self.path in scripts:
            self._send(scripts[self.path].read_bytes(), "text/javascript")
        elif self.path == self.server.prefix:
            self._send(_PAGE, "text/html")
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        """Brings the reply to the last request, and waits for the next."""
        if self.path != f"{self.server.prefix}next":
            self.send_error(404)
            return
        size = int(self.headers.get("Content-Length", 0))
        if size and len(reply := self.rfile.read(size)) == size:
            self.server.replies.put(reply)
        request = b""
        with suppress(queue.Empty):
            request = self.server.requests.get(timeout=_IDLE_SECONDS)
        self._send(request, "application/octet-stream")

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """Nothing is printed."""


class HostProcess:
    def __init__(self, host: Host) -> None:
        self._title, self._server = host.title, _Server()
        self._scratch = Path(tempfile.mkdtemp(prefix="wgpulab-dawn-"))
        self._log = self._scratch / "log"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        command = host.command(f"http://127.0.0.1:{self._server.server_port}{self._server.prefix}", self._scratch)
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={**os.environ, **host.environment()},
                start_new_session=True,  # an interrupt is for this process to handle
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def exchange(self, request: bytes, timeout: float) -> bytes:
        """Send a request and wait for the reply. A time-out, a crash or an interrupt ends the process."""
        self._server.requests.put(request)
        deadline = time.monotonic() + timeout
        try:
            while self.alive and time.monotonic() < deadline:
                with suppress(queue.Empty):  # in slices, to notice a crash and every kind of interrupt
                    return self._server.replies.get(timeout=0.1)
            if self.alive:
                raise TimeoutError
            tail = self._log.read_text(errors="replace")[-_LOG_TAIL_CHARACTERS:].strip()
            raise RunFailedError(
                f"{self._title}, which runs Dawn, exited with status {self._process.returncode}."
                + (f" It last wrote:\n{tail}" if tail else "")
            )
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        if not self._scratch.exists():
            return
        # With its children, since a browser's shaders run in one of those.
        if os.name == "posix":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        else:
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(self._process.pid)], capture_output=True)
        self._process.communicate()
        self._server.shutdown()
        self._server.server_close()
        # A browser that is killed leaves its socket's folder behind, which lies outside its profile.
        with suppress(OSError):
            folder = (self._scratch / "profile/SingletonSocket").readlink().parent
            for name in ("SingletonSocket", "SingletonCookie"):
                (folder / name).unlink(missing_ok=True)
            folder.rmdir()
        shutil.rmtree(self._scratch, ignore_errors=True)
