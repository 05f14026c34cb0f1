"""An adapter and an executor for whatever runs runner.js."""

import abc
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ...core.dtypes import Array
from ...core.errors import AdapterError, CompileError, TimedOutError, UnsupportedError
from ...program.job import Job, Output
from ..executor import Adapter, Executor, MissingFeatureError, limit_key
from .messages import Message

# The library's shaders end, but SwiftShader can take minutes to compile one and run it on a large tensor.
_LIBRARY_SECONDS = 600.0
_COMPILE_SECONDS = 120.0  # at least, since a slow compile is no endless loop
_SOFTWARE = re.compile(r"swiftshader|llvmpipe|basic render|software", re.IGNORECASE)
_WGPU_NAMES = {"subgroups": "subgroup"}


class WebAdapter(Adapter):
    after_time_out: ClassVar[str] = "and was stopped"

    @abc.abstractmethod
    def exchange(self, request: bytes, timeout: float) -> bytes:
        """Raises TimeoutError once it has stopped what it can."""

    def check_safe(self, job: Job, timeout: float) -> None:
        """Raise if a user's job must not be sent."""
        self.check_limits(job)

    def exchange_trusted(self, request: bytes, timeout: float) -> bytes:
        """Send a job whose shaders guard their own indices, and so may run without runtime checks."""
        return self.exchange(request, timeout)

    @classmethod
    def described(cls, name: str, backend: str, reply: Message) -> Self:
        """Make the adapter from the reply to "describe", in wgpu's words."""
        info = reply.header["info"]
        # A browser hides what could identify its user, so there may only be a vendor and an architecture.
        family = f"{info.get('vendor', '')} {info.get('architecture', '')}".strip()
        device = re.sub(r"-?\(?llvm.\d.*|-device.*", "", info.get("device", ""))
        device = family or "an unnamed GPU" if not device or device.startswith("0x") else device
        is_software = bool(info.get("isFallbackAdapter") or _SOFTWARE.search(f"{family} {device}"))
        features = frozenset(_WGPU_NAMES.get(each, each) for each in reply.header["features"])
        limits = {limit_key(key): int(x) for key, x in reply.header["limits"].items()}
        limits["max-storage-buffer-binding-size"] = min(
            limits["max-storage-buffer-binding-size"], limits["max-buffer-size"]
        )
        return cls(name, device, "", backend, is_software, features, limits | _matrix_limits(reply.header))

    def executor(self) -> Executor:
        return _WebExecutor(self, _LIBRARY_SECONDS, "Try a smaller shape, or another variant.")

    def sandbox(self, timeout: float) -> Executor:
        return _WebSandbox(self, timeout, "Look for an endless loop, or raise timeout=.")


@dataclass(frozen=True)
class _WebExecutor(Executor):
    adapter: WebAdapter
    timeout: float
    advice: str  # after a time-out

    def compile(self, source: str) -> None:
        self._compile(Message({"action": "compile", "source": source}))

    def _compile(self, request: Message, trusted: bool = False) -> None:
        seconds = max(self.timeout, _COMPILE_SECONDS)
        self._ask(request, seconds, trusted, f"The shader did not compile in {seconds:g} s. Unroll less, or split it.")

    def run(self, job: Job) -> list[Output]:
        return list(map(job.output, job.outputs, self._on_job(job, {"action": "run"}, self.timeout).blobs))

    def time(self, job: Job, samples: int) -> list[float]:
        if "timestamp-query" not in self.adapter.features:
            raise MissingFeatureError(f"{self.adapter} has no timestamp queries, so it cannot be timed.", "adapter")
        reply = self._on_job(job, {"action": "time", "samples": samples}, self.timeout * (samples + 2))
        if min(seconds := list(reply.header["seconds"]), default=1) <= 0:
            raise UnsupportedError(
                f"The clock of {self.adapter} is too coarse to time this. Use a larger shape.", "shape"
            )
        return seconds

    def _on_job(self, job: Job, header: Mapping[str, Any], timeout: float) -> Message:
        self.adapter.check_binds(job.largest_buffer)
        room = self.adapter.limits.get("max-immediate-size", 0)
        if (size := max((len(each.immediates) for each in job.passes), default=0)) > room:
            raise MissingFeatureError(f"The var<immediate> takes {size} bytes, and {self.adapter} has {room} for it.")
        blobs: list[Array] = []

        def as_blob(data: Array | bytes) -> int:
            blobs.append(np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data)
            return len(blobs) - 1

        data = job.to_json(self.adapter.capabilities.largest_binding, as_blob)
        self._prepare(job, data["passes"])
        late = f"The kernel did not finish in {timeout:g} s, {self.adapter.after_time_out}. {self.advice}"
        return self._ask(Message({**header, "job": data}, blobs), timeout, job.trusted, late)

    def _prepare(self, job: Job, passes: list[Any]) -> None:
        """The library's time limit leaves room for compiling."""

    def _ask(self, request: Message, timeout: float, trusted: bool, if_late: str) -> Message:
        exchange = self.adapter.exchange_trusted if trusted else self.adapter.exchange
        try:
            reply = Message.read(exchange(request.framed(), timeout))
        except TimeoutError:
            raise TimedOutError(if_late) from None
        if "source" in reply.header:
            raise _compile_error(reply.header)
        if "error" in reply.header:
            raise AdapterError(f"{self.adapter} failed: {reply.header['error']}", "adapter")
        return reply


class _WebSandbox(_WebExecutor):
    def _prepare(self, job: Job, passes: list[Any]) -> None:
        """Make the pipelines first, so that the kernel's time limit counts only its run."""
        self.adapter.check_safe(job, self.timeout)
        self._compile(Message({"action": "prepare", "job": {"passes": passes}}), job.trusted)


def _matrix_limits(description: Mapping[str, Any]) -> dict[str, int]:
    """The subgroup matrices that the library can use: square, from float16 to float32, in subgroups of one size."""
    sizes = {description["info"].get(name) for name in ("subgroupMinSize", "subgroupMaxSize")}
    sides = [
        each["M"]
        for each in description["matrices"]
        if (each["componentType"], each["resultComponentType"]) == ("f16", "f32")
        and each["M"] == each["N"] == each["K"] in (8, 16)
    ]
    is_usable = sides and len(sizes) == 1 and "shader-f16" in description["features"]
    return {"subgroup-matrix-side": max(sides), "subgroup-matrix-threads": sizes.pop()} if is_usable else {}


def _compile_error(reply: Mapping[str, Any]) -> CompileError:
    source, reason, line = reply["source"], reply["error"].strip().partition("\n\n")[0], reply["line"]
    if not 0 < line <= source.count("\n") + 1:
        return CompileError(f"The shader does not compile: {reason}")
    return CompileError.at(source, line, max(reply["column"], 1), reason)
