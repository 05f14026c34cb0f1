"""The fastest that an adapter moves bytes and multiplies, measured with the plainest shaders."""

import statistics
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..core.dtypes import FLOAT32, UINT32
from ..core.errors import UnsupportedError
from ..program import Tensor
from ..program.job import Job, Pass, Slot
from ..program.templates import expand
from .executor import Adapter

_COPY_BYTES = 2**27  # more than a GPU's cache
_CLOCK_BYTES = 2**24  # less, so that its time follows the clock
_SOFTWARE_SHARE = 16  # a software adapter would only take long over those
_WORKGROUP = 256
_CHAINS, _UNROLLED, _ITERATIONS = 4, 16, 32
_SAMPLES = 5
_MOST_DRIFT = 0.1


@dataclass(frozen=True)
class Ceilings:
    bytes_per_second: float  # read plus written
    flops: float  # float32, with a multiply-add as two

    def floor(self, nbytes: int, flop: int) -> float:
        """The least seconds that this work can take, unless it fits a cache."""
        return max(nbytes / self.bytes_per_second, flop / self.flops)


@cache
def ceilings(adapter: Adapter) -> Ceilings:
    return Ceilings(copy_rate(adapter), _multiply_add_rate(adapter))


def copy_rate(adapter: Adapter, size: int = _COPY_BYTES) -> float:
    words = size // 4 // (_SOFTWARE_SHARE if adapter.software else 1)
    x, y = Tensor(UINT32, (words,)), Tensor(UINT32, (words,))
    return 8 * words / statistics.median(_seconds(adapter, expand("probe/copy.wgsl"), x, y, words // 4))


def _multiply_add_rate(adapter: Adapter) -> float:
    workgroups = 2**3 if adapter.software else 2**11
    flop = workgroups * _WORKGROUP * 2 * 4 * _CHAINS * _UNROLLED * _ITERATIONS
    return flop / statistics.median(multiply_add_seconds(adapter, workgroups))


def multiply_add_seconds(adapter: Adapter, workgroups: int, iterations: int = _ITERATIONS) -> list[float]:
    threads = workgroups * _WORKGROUP
    x, y = Tensor.holding(np.full((_CHAINS + 1, 4), 0.5, np.float32)), Tensor(FLOAT32, (threads, 4))
    source = expand("probe/multiply_add.wgsl", chains=_CHAINS, unrolled=_UNROLLED, iterations=iterations)
    return _seconds(adapter, source, x, y, threads)


def _seconds(adapter: Adapter, source: str, x: Tensor, y: Tensor, threads: int) -> list[float]:
    # They are bound by hand, since a model's first run would otherwise wait for the WGSL parser to load.
    slots = Slot(0, 0, "read-only-storage", x), Slot(0, 1, "storage", y)
    job = Job([Pass("probe", source, slots, (threads // _WORKGROUP, 1, 1))], [], trusted=True)
    if statistics.median(seconds := adapter.executor().time(job, _SAMPLES)):
        return seconds
    raise UnsupportedError(f"The timestamps of {adapter} do not advance, so it cannot be timed.", "adapter")


class ClockWatch:
    """Times a copy now, and again when asked. A GPU's clock can fall within seconds, and make any timing a lie."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter, self._rate = adapter, copy_rate(adapter, _CLOCK_BYTES)

    def drift(self) -> float:
        """The share by which the copy has become faster."""
        return copy_rate(self._adapter, _CLOCK_BYTES) / self._rate - 1


def drift_warning(drift: float) -> str:
    if abs(drift) <= _MOST_DRIFT:
        return ""
    return (
        f"The clock drifted: a plain copy ran {abs(drift):.0%} {'faster' if drift > 0 else 'slower'} afterwards than "
        "before. Close other programs, and time it again."
    )
