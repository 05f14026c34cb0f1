"""Long work that is done a little at a time, so that a widget or a progress bar can follow it."""

import numbers
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TextIO

from tqdm import tqdm

from .errors import InputError, brief

QUIET_SECONDS = 2.0  # a call that is over sooner shows nothing
_steps: ContextVar[list[str]] = ContextVar("steps")


class Stepwise(Protocol):
    @property
    def is_running(self) -> bool: ...

    @property
    def progress(self) -> tuple[int, int]:
        """How many are done, of how many."""

    def advance(self, seconds: float) -> None: ...

    def cancel(self) -> None: ...

    def _repr_html_(self) -> str: ...


def check_time_limit(seconds: object) -> None:
    if not (isinstance(seconds, numbers.Real) and float(seconds) > 0):
        raise InputError(f"seconds must be a positive number, not {brief(seconds)}.", "seconds")


def run_to_end(work: Stepwise, unit: str, shows_bar: bool) -> None:
    """An interrupt cancels the rest, and keeps what has run."""
    try:
        with tqdm(
            total=work.progress[1], unit=unit, leave=False, delay=1, disable=not shows_bar, file=_stream()
        ) as bar:
            while work.is_running:
                work.advance(0.2)
                bar.update(work.progress[0] - bar.n)
    except KeyboardInterrupt:
        work.cancel()


def _stream() -> TextIO:
    # A notebook shows standard error on red, and keeps the red when the bar has gone.
    return sys.stdout if "ipykernel" in type(sys.stdout).__module__ else sys.stderr


@contextmanager
def shown(title: str) -> Iterator[None]:
    """If the block takes long, a line shows its time so far and the `step` that it is at, until it ends."""
    steps, is_over = [title], threading.Event()

    def show() -> None:
        if is_over.wait(QUIET_SECONDS):
            return
        seconds = QUIET_SECONDS
        with tqdm(desc=title, bar_format="{desc}", leave=False, file=_stream()) as line:
            while not is_over.is_set():
                line.set_description_str(f"{': '.join(filter(None, steps))} ({seconds:.0f} s)")
                seconds += 1
                is_over.wait(1)

    token, thread = _steps.set(steps), threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        _steps.reset(token)
        thread.join()


@contextmanager
def step(text: str) -> Iterator[None]:
    """Name what is being done, on the line of an enclosing `shown`, if there is one."""
    steps = _steps.get([])
    steps.append(text)
    try:
        yield
    finally:
        steps.pop()


def note(text: str) -> None:
    """Rename the innermost `step`."""
    if len(steps := _steps.get([])) > 1:
        steps[-1] = text
