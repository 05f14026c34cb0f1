"""Timing an op on the GPU."""

import statistics
from dataclasses import asdict, dataclass, replace
from typing import Any

from ..check.arguments import make_case
from ..check.case import Case
from ..check.launch import Launch
from ..check.results import wording
from ..check.results.report import JSON_VERSION
from ..check.roles import Subject
from ..core.errors import InputError, brief
from ..ops.spec.cost import Cost
from ..runtime.ceilings import Ceilings, ClockWatch, ceilings, drift_warning
from ..runtime.executor import Adapter

SAMPLES = 7


@dataclass(frozen=True, repr=False)
class Timing:
    """How long one case takes on the GPU. `wl.bench` returns one.

    The rates count the least work that the op needs. Each input is read once and each output is written once. A
    multiply-add is two operations, and an op without them has one operation for each element.

    Attributes:
        case: What was timed.
        adapter: The adapter that it ran on.
        variant: The kernel that ran.
        samples: The seconds that one run took, in each sample.
        work: The least work, as its `bytes` and its `flop`.
        ceilings: The fastest that this adapter copies and multiplies, as `bytes_per_second` and `flops`.
        drift: By what share a plain copy sped up between the start and the end of the timing.

    Examples:
        >>> timing = wl.bench("Relu", shape=1024, samples=3)
        >>> len(timing.samples), timing.work.bytes
        (3, 8192)
    """

    case: Case
    adapter: Adapter
    variant: str
    samples: tuple[float, ...]  # seconds for one run
    work: Cost
    ceilings: Ceilings
    drift: float = 0  # by how much a plain copy sped up meanwhile

    @classmethod
    def of(cls, case: Case, launch: Launch, samples: int = SAMPLES) -> "Timing":
        timed = launch.of_job()
        seconds, work = tuple(timed.time(samples)), case.declaration.cost(case.node, timed.job.outputs)
        return cls(case, launch.adapter, launch.variant, seconds, work, ceilings(launch.adapter))

    @property
    def gpu_seconds(self) -> float:
        """The median time of all the op's passes together, without transfers."""
        return statistics.median(self.samples)

    @property
    def spread(self) -> float:
        """The slowest sample minus the fastest, as a share of the median."""
        return self._per_second(max(self.samples) - min(self.samples))

    @property
    def gb_per_second(self) -> float:
        """The gigabytes read and written in a second."""
        return self._per_second(self.work.bytes) / 1e9

    @property
    def tflops(self) -> float:
        """The trillions of operations in a second."""
        return self._per_second(self.work.flop) / 1e12

    @property
    def warning(self) -> str:
        """Why not to trust these times, if a plain copy's speed changed by more than 10% meanwhile. Else empty."""
        return drift_warning(self.drift)

    def _per_second(self, amount: float) -> float:
        return amount / self.gpu_seconds if self.gpu_seconds else 0

    def to_json(self) -> dict[str, Any]:
        """Give the timing as plain data.

        Examples:
            >>> wl.bench("Relu", shape=1024, variant="naive").to_json()["variant"]
            'naive'
        """
        figures = ("gpu_seconds", "samples", "spread", "gb_per_second", "tflops", "drift", "warning", "variant")
        return {
            "format_version": JSON_VERSION,
            "case": str(self.case),
            **{name: getattr(self, name) for name in figures},
            "ceilings": asdict(self.ceilings),
            "adapter": self.adapter.to_json(),
        }

    def __repr__(self) -> str:
        median, low, high = (f"{s * 1e6:,.1f}" for s in (self.gpu_seconds, min(self.samples), max(self.samples)))
        memory, arithmetic = self.ceilings.bytes_per_second / 1e9, self.ceilings.flops / 1e12
        lines = [
            f"{median} µs (from {low} to {high} in {len(self.samples)} samples)",
            f"{self.gb_per_second:,.4g} GB/s, {self.gb_per_second / memory:.0%} of a plain copy's {memory:,.4g}; "
            f"{self.tflops:.3g} TFLOP/s, {self.tflops / arithmetic:.0%} of plain multiply-adds' {arithmetic:.3g}",
            f"{wording.description(self.case)}, variant {self.variant}, on {self.adapter}",
        ]
        return "\n".join(filter(None, [*lines, self.warning]))


def bench(
    op: str | Case | Subject,
    /,
    *inputs: Any,
    adapter: str | int | Adapter | None = None,
    samples: int = SAMPLES,
    **keywords: Any,
) -> Timing:
    """Time an op with the GPU's own timestamps. Its result is not checked.

    For an op whose output's shape depends on the data, the pass that only counts is not timed.

    Parameters:
        op: An op's name, a Kernel or a case, as in `wl.check`.
        *inputs: Your own inputs, as in `wl.check`.
        adapter: Where to run it, as in `wl.check`. The simulator cannot be timed.
        samples: How many times to measure it.
        **keywords: The other arguments of `wl.check`, such as `shape`, `dtype`, `variant` and the op's attributes.

    Returns:
        A Timing, with the time and the rates.

    Examples:
        >>> timing = wl.bench("Softmax", shape=(16, 256))
        >>> timing.gpu_seconds > 0 and timing.gb_per_second > 0
        True
    """
    if not isinstance(samples, int) or samples < 1:
        raise InputError(f"samples must be a whole number, 1 or more, not {brief(samples)}.", "samples")
    case = make_case(op, inputs, keywords)
    launch = case.launch(adapter)
    watch = ClockWatch(launch.adapter)
    return replace(Timing.of(case, launch, samples), drift=watch.drift())
