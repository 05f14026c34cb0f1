"""Timing an op on the GPU."""

import statistics
from dataclasses import dataclass
from typing import Any

from ..errors import InputError, brief
from ..gpu.adapters import Adapter
from . import wording
from .case import Case, make_case
from .check import launch_of
from .launch import Custom
from .report import JSON_VERSION


@dataclass(frozen=True, repr=False)
class Timing:
    case: Case
    adapter: Adapter
    variant: str
    samples: tuple[float, ...]  # seconds for one run

    @property
    def gpu_seconds(self) -> float:
        """The median time of all the op's passes together, without transfers."""
        return statistics.median(self.samples)

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": JSON_VERSION,
            "case": str(self.case),
            "gpu_seconds": self.gpu_seconds,
            "samples": list(self.samples),
            "variant": self.variant,
            "adapter": self.adapter.to_json(),
        }

    def __repr__(self) -> str:
        median, low, high = (f"{s * 1e6:,.1f}" for s in (self.gpu_seconds, min(self.samples), max(self.samples)))
        return (
            f"{median} µs (from {low} to {high} in {len(self.samples)} samples)\n"
            f"{wording.subject(self.case)}, variant {self.variant}, on {self.adapter}"
        )


def bench(
    op: str | Case | Custom,
    /,
    *inputs: Any,
    adapter: str | int | Adapter | None = None,
    samples: int = 7,
    **keywords: Any,
) -> Timing:
    """Time an op with the GPU's own timestamps. It takes the arguments of `check`, but checks nothing."""
    if not isinstance(samples, int) or samples < 1:
        raise InputError(f"samples must be a whole number, 1 or more, not {brief(samples)}.", "samples")
    case = make_case(op, inputs, keywords)
    launch = launch_of(case, adapter)
    return Timing(case, launch.adapter, launch.variant, tuple(launch.time(samples)))
