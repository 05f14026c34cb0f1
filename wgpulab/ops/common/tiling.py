"""How a tiled kernel's tile is chosen. The products and Attention, with and without tensor cores, all choose here."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from ...core.shapes import ceil_div
from ...program import Capabilities

BUSY_THREADS = 256  # So many threads keep one core busy.
RESIDENT_THREADS = 1024  # So many hide the time that one core waits for memory.
_SHORTEST_SPLIT = 128


@dataclass(frozen=True)
class Tiling(abc.ABC):
    """The shape of a workgroup's tile. A knob sets the field that has its name."""

    @property
    @abc.abstractmethod
    def threads(self) -> int: ...

    @property
    @abc.abstractmethod
    def nbytes(self) -> int:
        """This is the workgroup memory that it takes."""

    @property
    @abc.abstractmethod
    def misfit(self) -> str | None:
        """This says why its sizes cannot go together, if they cannot."""

    def refusal(self, capabilities: Capabilities) -> str | None:
        return self.misfit or capabilities.refusal_of_tile(self.threads, self.nbytes)

    def or_cheaper(self, costs: Mapping[Self, float], capabilities: Capabilities) -> Self:
        """Give the cheapest of these that the adapter can run, or else this one."""
        return min((each for each in costs if not each.refusal(capabilities)), key=costs.__getitem__, default=self)

    def with_knobs(self, capabilities: Capabilities) -> Self:
        return replace(self, **{name: value for name, value in capabilities.knobs if name in vars(self)})


def waves(workgroups: int, capabilities: Capabilities) -> int:
    """Count the workgroups that the busiest core runs."""
    return ceil_div(workgroups, capabilities.cores)


def splits_to_fill(threads: int, length: int, capabilities: Capabilities) -> int:
    """Say into how many parts to split a sum (split-K), where so few threads would leave the GPU idle."""
    room = 1 if capabilities.software else capabilities.cores * BUSY_THREADS // threads
    return max(min(room, length // _SHORTEST_SPLIT), 1)
