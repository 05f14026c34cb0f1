"""One setting of a tuning: how it is timed and checked, and what is known of it so far."""

import math
import re
import statistics
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from ..check.case import Case
from ..check.launch import JobLaunch
from ..check.roles import Subject
from ..check.user.kernel import Kernel
from ..core.errors import CompileError, UnsupportedError
from ..program.needs import DEFAULT_LIMITS, limits_of
from .race import Measurement
from .spaces import Setting

_LEAST_GAIN = 0.02  # A smaller one may be the clock's, however steady it looks.


class Stage(IntEnum):
    """How far a setting has been checked. Each stage costs more than the one before."""

    FAILED = 0
    TIMED = 1
    VALUES_RIGHT = 2
    PASSED = 3


@dataclass(eq=False)
class Trial:
    position: int  # in the space
    setting: Setting
    label: str
    laps: list[Measurement]  # one for each shape
    stage: Stage = Stage.TIMED
    failure: str = ""
    examined: str = ""
    # These are its times over the baseline's. One that is slow at the first shape is not timed at the others.
    ratios: list[float] = field(default_factory=list)
    rounds: list[float] = field(default_factory=list)  # These are its times in the final, as logarithms.
    limits: dict[str, int] = field(default_factory=dict)  # that it needs above WebGPU's defaults

    @property
    def ratio(self) -> float:
        return statistics.geometric_mean(self.ratios)

    def fail(self, at: int, verdict: str, why: str) -> None:
        self.laps[at] = replace(self.laps[at], verdict=verdict, summary=why, timing=None)
        place = f" at {self.laps[at].shape}" if len(self.laps) > 1 else ""
        self.stage, self.failure = Stage.FAILED, f"{verdict}{place}: {why}"


def sharing(case: Case, subject: Subject, **changes: Any) -> Case:
    """Give the case another setting. The inputs and the reference's answer are kept, unless it changes their dtypes."""

    def dtypes(each: Subject) -> object:
        return isinstance(each, Kernel) and list(map(each.signature.declared_dtype, each.signature.tensors))

    other = replace(case, subject=subject, **changes)
    if dtypes(subject) == dtypes(case.subject):
        vars(other).update(node=case.node, cpu_answer=case.cpu_answer)
    return other


def check_limits(launch: JobLaunch) -> dict[str, int]:
    """Give the limits that it needs above the defaults. Raise if the adapter lacks one, which wgpu may not notice."""
    needed = limits_of(launch.passes)
    for name, value in needed.items():
        own = launch.adapter.limits.get(re.sub(r"([A-Z])", r"-\1", name).lower(), DEFAULT_LIMITS[name])
        if value > own:
            raise UnsupportedError(f"It exceeds a limit: {name} is {value:,}, and this adapter allows {own:,}.")
    return needed


def sampled(launch: JobLaunch, samples: int) -> list[float]:
    """Time it without reading anything back."""
    try:
        return [max(each, 1e-9) for each in launch.executor.time(launch.job, samples)]
    except CompileError:
        launch.run()  # This names the place in the user's own files.
        raise


def is_clearly_faster(trial: Trial, rival: Trial) -> bool:
    """Compare two settings that were timed in turn, by a paired t-test at about 99%."""
    gains = [other - own for own, other in zip(trial.rounds, rival.rounds, strict=False)]
    if len(gains) < 2:
        return False
    noise = (2.33 + 9 / (len(gains) - 1)) * statistics.stdev(gains) / math.sqrt(len(gains))
    return statistics.mean(gains) > max(noise, _LEAST_GAIN)
