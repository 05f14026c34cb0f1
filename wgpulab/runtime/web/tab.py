"""`adapter="browser"`: the GPU of the tab that shows the notebook. `ui` supplies the way there."""

import itertools
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from ... import wgsl
from ...core.errors import AdapterError, Error, UnsupportedError
from ...program.job import Job
from ...simulator.simulation import Budget, Endless, Options, Simulation, Unfinished
from ...wgsl.syntax import Loop
from ..executor import Adapter
from .adapter import WebAdapter
from .messages import Message

NAME = "browser"
_DESCRIBE_SECONDS = 60
_TRIAL_WORK, _TRIAL_THREADS = 2**26, 2**14


class Channel(Protocol):
    browser: str  # such as Firefox
    is_open: bool

    def exchange(self, request: bytes, timeout: float) -> bytes: ...


class _Connection:
    """The one channel, which is opened again after its tab has gone."""

    def __init__(self) -> None:
        self.connect: Callable[[], Channel] | None = None
        self.lock = threading.RLock()
        self._held: tuple[Channel, Adapter] | None = None

    def get(self) -> tuple[Channel, Adapter]:
        with self.lock:
            if self._held is None or not self._held[0].is_open:
                self._held = self._open()
            return self._held

    def _open(self) -> tuple[Channel, Adapter]:
        assert self.connect, "importing wgpulab sets it"
        channel = self.connect()
        try:
            reply = Message.read(channel.exchange(Message({"action": "describe"}).framed(), _DESCRIBE_SECONDS))
        except TimeoutError:
            raise AdapterError("The tab's GPU does not answer. Reload the page.", "adapter") from None
        if "error" in reply.header:
            raise AdapterError(
                f"This tab cannot run shaders: {reply.header['error']} It takes a recent Chrome, Safari or Firefox, "
                "and an address that is https or localhost, such as an SSH tunnel's.",
                "adapter",
            )
        return channel, TabAdapter.described(NAME, f"this tab's {channel.browser}", reply)


connection = _Connection()


class TabAdapter(WebAdapter):
    after_time_out = "and may still be running, since a page cannot stop it. If the tab freezes, close it"

    def check_safe(self, job: Job, timeout: float) -> None:
        """A shader that never ends freezes the tab, so the simulator first tries some of its workgroups."""
        super().check_safe(job, timeout)
        if why := _why_it_may_not_end(job, timeout):
            raise UnsupportedError(f"{why} So it was not sent to the tab's GPU, which a page cannot stop.")

    def exchange(self, request: bytes, timeout: float) -> bytes:
        with connection.lock:
            channel, current = connection.get()
            if current != self:
                raise AdapterError(
                    f"This was for {self}, but the notebook is now on {current}. Run it again.", "adapter"
                )
            return channel.exchange(request, timeout)

    def __reduce__(self) -> tuple[Any, ...]:
        return tab_adapter, ()  # which tells another process that it has no tab


def _why_it_may_not_end(job: Job, timeout: float) -> str:
    if not any(isinstance(x, Loop) for each in job.passes for x in wgsl.read(each.source).all_statements):
        return ""
    with suppress(Error):  # The browser says what is wrong with a shader that the simulator cannot run.
        simulation = Simulation(job, Options(), budget=Budget(_TRIAL_WORK, _TRIAL_THREADS, seconds=timeout))
        try:
            simulation.run(batch_threads=0)
        except Unfinished as stopped:
            earlier = itertools.takewhile(stopped.pass_index.__ne__, job.order())
            # After a pass that ran only in part, a loop's bound may be junk.
            if stopped.loop and simulation.workgroups_run >= sum(math.prod(job.passes[at].grid) for at in earlier):
                advice = "" if isinstance(stopped, Endless) else " If that loop does end, raise timeout=."
                return f"{stopped}{advice}"
    return ""


def tab_adapter() -> Adapter:
    return connection.get()[1]
