"""Timing an op on the GPU."""

import numbers
import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from ..check.arguments import make_case
from ..check.case import Case
from ..check.launch import JobLaunch, Launch
from ..check.results import wording
from ..check.results.report import JSON_VERSION
from ..check.roles import Subject
from ..core.errors import Error, InputError, brief
from ..ops.spec.cost import Cost
from ..runtime.ceilings import Ceilings, ClockWatch, ceilings, drift_warning
from ..runtime.executor import Adapter
from ..simulator.profiler.counts import count

SAMPLES = 7
_COUNTING_WORK, _COUNTING_SECONDS = 2**25, 3
LEAST, COUNTED, GIVEN = "least", "counted", "given"


@dataclass(frozen=True, repr=False)
class Timing:
    """How long one case takes on the GPU. `wl.bench` returns one.

    For an ONNX op, the rates count the least work that it needs. Each input is read once and each output is written
    once. A multiply-add is two operations, and an op without them has one operation for each element. For any other
    kernel, the simulator counts the shader's own operations, as `wl.profile` does.

    Attributes:
        case: What was timed.
        adapter: The adapter that it ran on.
        variant: The kernel that ran.
        samples: The seconds that one run took, in each sample.
        work: The work, as its `bytes` and its `flop`.
        work_source: Where the `flop` comes from: "least", "counted" or "given". It is empty if nothing says.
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
    work_source: str = LEAST

    @classmethod
    def of(cls, case: Case, launch: Launch, samples: int = SAMPLES, counts: bool = True) -> "Timing":
        timed = launch.of_job()
        timing = cls.of_samples(case, timed, timed.time(samples), case)
        if counts and not timing.work_source:
            with suppress(Error):  # The simulator cannot run it, or not soon.
                if not (found := count(timed.job, timed.executor.run, _COUNTING_WORK, _COUNTING_SECONDS)).is_rough:
                    return replace(
                        timing, work=Cost(found.least_bytes, round(found.total("flop"))), work_source=COUNTED
                    )
        return timing

    @classmethod
    def of_samples(cls, case: Case, launch: JobLaunch, samples: Sequence[float], alike: Case) -> "Timing":
        """`alike` has the same inputs, and has made them already."""
        work, source = case.declaration.cost(alike.node, launch.job.outputs), LEAST
        if not case.declaration.is_in_onnx:
            work, source = Cost(sum(each.nbytes for each in launch.job.buffers), 0), ""
        return cls(case, launch.adapter, launch.variant, tuple(samples), work, ceilings(launch.adapter), 0, source)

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
    def tflops(self) -> float | None:
        """The trillions of operations in a second, or None if their number is not known."""
        return self._per_second(self.work.flop) / 1e12 if self.work_source else None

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
            "work_source": self.work_source,
            "ceilings": asdict(self.ceilings),
            "adapter": self.adapter.to_json(),
        }

    def __repr__(self) -> str:
        median, low, high = (f"{s * 1e6:,.1f}" for s in (self.gpu_seconds, min(self.samples), max(self.samples)))
        memory, arithmetic = self.ceilings.bytes_per_second / 1e9, self.ceilings.flops / 1e12
        rate = "for TFLOP/s, give flop="
        if self.tflops is not None:
            rate = f"{self.tflops:.3g} TFLOP/s, {self.tflops / arithmetic:.0%} of plain multiply-adds' {arithmetic:.3g}"
            rate += ", by the simulator's count" * (self.work_source == COUNTED)
        lines = [
            f"{median} µs (from {low} to {high} in {len(self.samples)} samples)",
            f"{self.gb_per_second:,.4g} GB/s, {self.gb_per_second / memory:.0%} of a plain copy's {memory:,.4g}; "
            + rate,
            f"{wording.description(self.case)}, variant {self.variant}, on {self.adapter}",
        ]
        return "\n".join(filter(None, [*lines, self.warning]))


def bench(
    op: str | Case | Subject,
    /,
    *inputs: Any,
    adapter: str | int | Adapter | None = None,
    samples: int = SAMPLES,
    flop: float | None = None,
    nbytes: float | None = None,
    **keywords: Any,
) -> Timing:
    """Time an op with the GPU's own timestamps. Its result is not checked.

    For an op whose output's shape depends on the data, the pass that only counts is not timed.

    Parameters:
        op: An op's name, a Kernel or a case, as in `wl.check`.
        *inputs: Your own inputs, as in `wl.check`.
        adapter: Where to run it, as in `wl.check`. The simulator cannot be timed.
        samples: How many times to measure it.
        flop: The number of operations to base the rate on, in the place of wgpulab's own count.
        nbytes: The number of bytes read and written, likewise.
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
    for name, amount in {"flop": flop, "nbytes": nbytes}.items():
        if amount is not None and not (isinstance(amount, numbers.Real) and 0 <= amount < 1e30):
            raise InputError(f"{name} must be a number, 0 or more, not {brief(amount)}.", name)
    case = make_case(op, inputs, keywords)
    launch = case.launch(adapter)
    watch = ClockWatch(launch.adapter)
    timing = Timing.of(case, launch, samples, counts=flop is None or nbytes is None)
    work = Cost(int(timing.work.bytes if nbytes is None else nbytes), int(timing.work.flop if flop is None else flop))
    return replace(timing, drift=watch.drift(), work=work, work_source=timing.work_source if flop is None else GIVEN)
