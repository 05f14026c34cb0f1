"""`adapter="browser"`: the GPU of the tab that shows the notebook. `ui` supplies the way there."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

from ...core.errors import AdapterError
from ..executor import Adapter
from .adapter import WebAdapter
from .messages import Message

NAME = "browser"
_DESCRIBE_SECONDS = 60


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


def tab_adapter() -> Adapter:
    return connection.get()[1]
