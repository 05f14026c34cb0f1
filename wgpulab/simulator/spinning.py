"""Proves a loop endless: if nothing has changed after some iterations, then nothing ever will."""

from collections.abc import Iterator
from typing import Any

from .machine import Exits, Machine
from .references import Private
from .values import Data, Tree

# The loop is looked at three times in so many iterations. The gap is a multiple of the periods of small cycles.
PERIOD, _GAP = 256, 12
LOOKS = tuple(PERIOD - 1 - step * _GAP for step in (2, 1, 0))


def is_spinning(machine: Machine, loop: Exits) -> bool:
    """Compare the threads' variables with the last look's. Memory may be large, so it is compared only after those."""
    look, before = LOOKS.index(loop.iterations % PERIOD), loop.state
    if look and before is None:
        return False
    variables = (each.whole() for each in machine.names.values() if isinstance(each, Private))
    state = [machine.active.mask, *(array for each in variables for array in _arrays(each))]
    if look == 1 and not _are_same(state, before):
        loop.state = None
        return False
    if look:
        state += [each.region.raw.copy() for each in machine.bindings if each.variable.access != "read"]
    else:
        machine.last_atomic = None
    loop.state = state
    return look == 2 and _are_same(state, before)


def _arrays(value: Tree) -> Iterator[Data]:
    if isinstance(value, tuple):
        yield from (array for each in value for array in _arrays(each))
    else:
        yield value.data


def _are_same(now: list[Data], before: Any) -> bool:
    if len(now) != len(before):
        return False
    pairs = sorted(zip(now, before, strict=True), key=lambda pair: pair[0].size)
    return all(a is b or a.tobytes() == b.tobytes() for a, b in pairs)
