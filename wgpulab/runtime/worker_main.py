"""The worker's own process. See worker.py."""

import os
import pickle
import sys
import threading
import time
from contextlib import suppress

from ..core.errors import AdapterError, Error
from . import adapters
from .native.device import Device, open_device


def _exit_with_parent(parent: int) -> None:
    # The main thread may be stuck in the driver, where it would never see its pipe close.
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _devices(adapter: str) -> list[Device]:
    return [open_device(adapters.choose(adapter))] if adapter else []


def main() -> None:
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # drivers print, and that must not reach the pipe
    with suppress(Error):  # a request for this adapter will report it
        _devices(sys.argv[1])
    while True:
        try:
            adapter, function, arguments = pickle.load(sys.stdin.buffer)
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
