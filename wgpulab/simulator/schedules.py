"""The orders in which a GPU may run threads and workgroups. WGSL promises none, and they show through atomics.

The simulator's own order is lock step. A schedule cuts the threads or the workgroups into a few parts instead. Each
part is a coroutine that runs until it ends, reaches a barrier or is held back.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from greenlet import getcurrent, greenlet

from .values import Data

THREADS, WORKGROUPS = "threads", "workgroups"
_ALONE = 2  # So many at each end are parts of their own, and those between make two more.
_TICKETS_IN_A_TURN = 16  # Otherwise the first part would empty a work queue alone, which is slow to simulate.
_HELD, _GIVES_WAY, _AT_BARRIER = "held", "gives way", "at a barrier"


class Site(NamedTuple):
    """A call of an atomic built-in. `start` is its offset in the source of its pass."""

    pass_index: int
    start: int
    line: int


@dataclass(frozen=True)
class Schedule:
    apart: str = ""  # This is THREADS or WORKGROUPS, or empty for lock step.
    order: Literal["forward", "reversed", "shuffled"] = "forward"
    delay: Site | None = None  # Each part stops after this call, and they go on last first.
    alone: frozenset[int] = frozenset()  # These threads or workgroups are parts of their own, wherever they lie.


class Scheduler:
    """This carries out a schedule for one simulation."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self._random = schedule, np.random.default_rng(0)
        self._delayed: set[greenlet] = set()
        self._tickets = 0

    def arranged(self, items: Data) -> Data:
        order = self.schedule.order
        return items if order == "forward" else items[::-1] if order == "reversed" else self._random.permutation(items)

    def parts(self, items: Data, unit: int = 1) -> list[Data]:
        """Cut items into parts, in the order in which those start. An item stands for `unit` neighbouring threads."""
        items, count = self.arranged(items), len(items)
        alone = np.flatnonzero(np.isin(items, [each // unit for each in self.schedule.alone]))
        cuts = {*range(_ALONE + 1), count // 2, *range(count - _ALONE, count), *alone, *(alone + 1)}
        return [np.sort(each) for each in np.split(items, sorted(cut for cut in cuts if 0 < cut < count))]

    def run(self, parts: Iterable[Callable[[], None]]) -> None:
        started = [greenlet(np.errstate(all="ignore")(part)) for part in parts]
        try:
            while unfinished := [each for each in started if not each.dead]:
                self._until_barrier(unfinished)
        finally:
            for each in filter(None, started):
                each.throw()

    def _until_barrier(self, parts: Sequence[greenlet]) -> None:
        ready, held = deque(parts), deque[greenlet]()
        self._delayed.clear()
        while ready or held:
            part = ready.popleft() if ready else held.pop()
            self._tickets = 0
            if (why := part.switch()) == _HELD:
                held.append(part)
            elif why == _GIVES_WAY:
                held.appendleft(part)

    def after_atomic(self, pass_index: int, start: int) -> None:
        site = self.schedule.delay
        if site and site[:2] == (pass_index, start) and (part := getcurrent()) not in self._delayed:
            self._delayed.add(part)
            _pause(_HELD)

    def after_ticket(self) -> None:
        """Hear that a part has taken a number from a counter."""
        self._tickets += 1
        if self.schedule.apart and self._tickets >= _TICKETS_IN_A_TURN:
            _pause(_GIVES_WAY)

    def at_barrier(self) -> None:
        if self.schedule.apart == THREADS:
            _pause(_AT_BARRIER)

    def lets_others_run(self) -> bool:
        """Give way to the other threads of a workgroup that spins, if they run apart. No other workgroup need run."""
        if self.schedule.apart == THREADS:
            _pause(_GIVES_WAY)
        return self.schedule.apart == THREADS


def _pause(why: str) -> None:
    scheduler = getcurrent().parent
    assert scheduler is not None
    scheduler.switch(why)
