"""The worker's own process. See worker.py."""

import os
import pickle
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from ..core.errors import AdapterError, Error
from . import adapters
from .native import drivers
from .native.device import Device, open_device


class _Requests:
    """What the parent sends. Its pipe closes when it ends, on any system, and this process then ends too."""

    def __init__(self) -> None:
        self._pipe = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
        with Path(os.devnull).open() as nothing:
            os.dup2(nothing.fileno(), sys.stdin.fileno())  # a user's function must not read from the pipe
        self._arrived, self._taken = SimpleQueue[None](), SimpleQueue[None]()
        # On a thread, since the main one may be stuck in the driver.
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while self._pipe.peek(1):
            self._arrived.put(None)
            self._taken.get()
        os._exit(0)

    def next(self) -> Any:
        self._arrived.get()
        request = pickle.load(self._pipe)
        self._taken.put(None)
        return request


def _devices(adapter: str) -> list[Device]:
    return [open_device(adapters.choose(adapter))] if adapter else []


def main() -> None:
    requests = _Requests()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # drivers print, and that must not reach the pipe
    with suppress(Error):  # a request for this adapter will report it
        if sys.argv[1] and sys.argv[1] in ("0", *drivers.handles()):
            _devices(sys.argv[1])
    while True:
        try:
            adapter, function, arguments = requests.next()
        except EOFError:
            os._exit(0)
        result, error = None, None
        try:
            devices = _devices(adapter)
            result = function and function(*devices, *arguments)
        except Error as caught:
            error = caught
        except MemoryError:
            error = AdapterError("The process that ran the kernel ran out of memory.")
        pickle.dump((result, error), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    main()
