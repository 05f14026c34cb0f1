"""Runs users' WGSL and other runtimes in another process, so that a hang or a crash cannot take this one down."""

import atexit
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from ..core.errors import AdapterError, DeviceLostError, Error, RunFailedError, TimedOutError

_Result = TypeVar("_Result")
_START_SECONDS = 120
# A run this long may be one that never ends, so a spare worker starts, to be ready if it is stopped.
_SLOW_SECONDS = 1.0
_LOG_TAIL_BYTES = 600
_READ_AT_START = ("VK_", "WGPU", "MESA_", "LP_", "PYTHONPATH")
# What a worker adds to its environment. wgpulab's own has None, and opens a device.
_Setting: TypeAlias = tuple[tuple[str, str], ...] | None


def _environment(setting: _Setting) -> dict[str, str]:
    return {**os.environ, **dict(setting or ()), "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


class _Worker:
    def __init__(self, setting: _Setting, adapter: str) -> None:
        self._setting = setting
        self._environment = _environment(setting)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        # Not multiprocessing: a fork hangs in the driver, and spawn runs the user's script again.
        self._process = subprocess.Popen(
            [sys.executable, "-m", "wgpulab.runtime.worker_main", adapter],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=self._environment,
            # An interrupt is for this process to handle. The first says so on POSIX, and the second on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._opened: set[str] = set()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def is_stale(self) -> bool:
        """Whether it has yet to be used, and the drivers or the import path have been chosen anew since it started."""
        now = {} if self._opened else _environment(self._setting)
        return any(self._environment.get(name) != now[name] for name in now if name.startswith(_READ_AT_START))

    def call(self, adapter: str, function: Callable[..., Any], arguments: tuple[Any, ...], timeout: float) -> Any:
        if adapter not in self._opened:
            # Starting up is not the kernel's time.
            self._exchange((adapter, None, ()), _START_SECONDS)
            self._opened.add(adapter)
        return self._exchange((adapter, function, arguments), timeout, on_slow=lambda: _keep(2, self._setting, adapter))

    def _exchange(self, request: Any, timeout: float, on_slow: Callable[[], object] = lambda: None) -> Any:
        reply: Future[tuple[Any, Error | None]] = Future()

        def converse() -> None:
            assert self._process.stdin and self._process.stdout
            try:
                pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
                self._process.stdin.flush()
                reply.set_result(pickle.load(self._process.stdout))
            except Exception as error:
                reply.set_exception(error)

        # On a thread, since a pipe has no time limit and Windows cannot select on one.
        threading.Thread(target=converse, daemon=True).start()
        try:
            start = time.monotonic()
            # In slices, since one long wait does not notice every kind of interrupt.
            while not wait([reply], 0.1).done and (waited := time.monotonic() - start) < timeout:
                if waited > _SLOW_SECONDS and timeout < math.inf:
                    on_slow()
            result, error = reply.result(0)
        except TimeoutError:
            self.stop()
            raise TimedOutError(
                f"The kernel did not finish in {timeout:g} s, and was stopped. "
                "Look for an endless loop, or raise timeout=."
            ) from None
        except (OSError, EOFError, pickle.UnpicklingError):
            raise RunFailedError(self._last_words()) from None
        except BaseException:
            self.stop()
            raise
        if type(error) in (AdapterError, DeviceLostError):
            self.stop()  # its device may be lost
        if error is not None:
            raise error
        return result

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        code = self._process.returncode or 0
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
        tail = self._log.read().decode(errors="replace").strip()
        self.stop()
        how = f"exited with status {code}" if code >= 0 else f"was ended by {signal.Signals(-code).name}"
        cause = f"The {'driver' if self._setting is None else 'engine'} crashed or ran out of memory"
        return f"{cause}: the process that ran the kernel {how}." + (f" It last wrote:\n{tail}" if tail else "")

    def disown(self) -> None:
        """Let a fork drop the pipe, whose closing tells the worker that its parent has gone."""
        if self._process.stdin and not self._process.stdin.closed:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._process.stdin.fileno(), inheritable=False)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in filter(None, (self._process.stdin, self._process.stdout, self._log)):
            with suppress(OSError):
                stream.close()


_lock = threading.Lock()
_workers: dict[tuple[int, _Setting], list[_Worker]] = {}  # by process too, since a fork must not share its parent's


def _keep(count: int, setting: _Setting, adapter: str) -> _Worker:
    """Have this many live workers, and return the first."""
    key = os.getpid(), setting
    for worker in (each for each in _workers.get(key, ()) if each.is_stale):
        worker.stop()
    live = _workers[key] = [worker for worker in _workers.get(key, ()) if worker.alive]
    live += (_Worker(setting, adapter) for _ in range(count - len(live)))
    return live[0]


def _call(
    setting: _Setting, adapter: str, function: Callable[..., _Result], arguments: tuple[Any, ...], timeout: float
) -> _Result:
    with _lock:
        try:
            result: _Result = _keep(1, setting, adapter).call(adapter, function, arguments, timeout)
        except AdapterError:
            _keep(1, setting, adapter)  # its successor starts while the user reads the error
            raise
        return result


def start_early() -> None:
    """Start the worker of the default adapter, so that it loads the drivers while this process imports the rest."""
    with _lock:
        _keep(1, None, os.environ.get("WGPULAB_ADAPTER") or "0")


def call(adapter: str, function: Callable[[Any, Any], _Result], argument: Any, timeout: float) -> _Result:
    """`function(device, argument)` in the worker, which is started, or started again, as needed."""
    return _call(None, adapter, function, (argument,), timeout)


def call_apart(
    environment: Mapping[str, str], function: Callable[..., _Result], arguments: tuple[Any, ...], timeout: float
) -> _Result:
    """`function(*arguments)` in a worker that has this environment, and no device of ours."""
    return _call(tuple(environment.items()), "", function, arguments, timeout)


def _after_fork() -> None:
    global _lock
    _lock = threading.Lock()  # the thread that held it is not here
    for workers in _workers.values():
        for worker in workers:
            worker.disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


@atexit.register
def _stop() -> None:
    for key in [key for key in _workers if key[0] == os.getpid()]:
        for worker in _workers.pop(key):
            worker.stop()
