"""`adapter="dawn"`: the WebGPU of Chrome and ONNX Runtime, headless."""

import atexit
import os
import threading
from functools import cache
from typing import Any

from ...core.errors import AdapterError, unknown
from ..executor import Adapter
from . import hosts
from .adapter import WebAdapter
from .messages import Message
from .process import HostProcess

NAME = "dawn"
_START_SECONDS = 120

_lock = threading.RLock()
_running: dict[tuple[int, hosts.Host], HostProcess] = {}  # by process too, since a fork must not share its parent's


class DawnAdapter(WebAdapter):
    def exchange(self, request: bytes, timeout: float) -> bytes:
        with _lock:
            return _started(_opened(self.name)[0]).exchange(request, timeout)

    def exchange_trusted(self, request: bytes, timeout: float) -> bytes:
        """Dawn drops its checks for a whole process, so this is a second one. They halve tensor cores' speed."""
        if {"0": False, "1": True}.get(os.environ.get("WGPULAB_SHADER_CHECKS", ""), self.software):
            return self.exchange(request, timeout)
        with _lock:
            return _started(hosts.without_checks(_opened(self.name)[0])).exchange(request, timeout)

    def __reduce__(self) -> tuple[Any, ...]:
        return dawn_adapter, (self.name,)  # another process starts its own


def is_named(text: str) -> bool:
    return text.partition(":")[0] == NAME


def dawn_adapter(name: str) -> Adapter:
    """`dawn:node` and `dawn:chrome` say which program runs it."""
    return _opened(name)[1]


@cache
def _opened(name: str) -> tuple[hosts.Host, Adapter]:
    """The first host that has a WebGPU adapter."""
    if (kind := name.partition(":")[2]) not in ("", *hosts.KINDS):
        raise unknown("adapter", name, [NAME, *(f"{NAME}:{each}" for each in hosts.KINDS)])
    reasons = []
    for host in hosts.installed(kind):
        try:
            with _lock:
                return host, DawnAdapter.described(name, f"Dawn in {host.title}", _describe(_started(host), host))
        except AdapterError as error:
            reasons.append(str(error))
    raise AdapterError(" ".join(reasons), "adapter")


def _started(host: hosts.Host) -> HostProcess:
    key = os.getpid(), host
    if key in _running and not _running[key].alive:
        _running.pop(key).stop()
    if key not in _running:
        _running[key] = HostProcess(host)
        _describe(_running[key], host)  # starting up is not the kernel's time
    return _running[key]


def _describe(process: HostProcess, host: hosts.Host) -> Message:
    try:
        reply = Message.read(process.exchange(Message({"action": "describe"}).framed(), _START_SECONDS))
    except TimeoutError:
        raise AdapterError(f"{host.program} did not start within {_START_SECONDS} s.", "adapter") from None
    if "error" in reply.header:
        process.stop()
        raise AdapterError(f"Dawn does not open in {host.title}: {reply.header['error']}", "adapter")
    return reply


@atexit.register
def _stop() -> None:
    for (owner, _), process in _running.items():
        if owner == os.getpid():
            process.stop()
