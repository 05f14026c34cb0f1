"""Long work that is done a little at a time, so that a widget or a progress bar can follow it."""

import numbers
from typing import Protocol

from tqdm import tqdm

from .errors import InputError, brief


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
        with tqdm(total=work.progress[1], unit=unit, leave=False, delay=1, disable=not shows_bar) as bar:
            while work.is_running:
                work.advance(0.2)
                bar.update(work.progress[0] - bar.n)
    except KeyboardInterrupt:
        work.cancel()
