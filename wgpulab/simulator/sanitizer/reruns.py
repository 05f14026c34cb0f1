"""Tells rounding from logic and from the driver, by running a shader with other arithmetic."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...core.dtypes import FLOAT32, Array
from ...core.errors import Error
from ...program.job import Job
from ...wgsl import types
from .. import hazards
from ..arithmetic import INFINITY, NAN, SUBNORMAL, OnlyNarrowing, Site, Specials, Wide
from ..lines import line_in_words
from ..machine import FloatUnit
from ..simulation import Budget, Options, Unfinished, programs_of
from ..stages import Run
from ..statements import Program
from .departures import departure_in_words
from .findings import hazard_at
from .trials import IsRight, Trial, calls_of, trial

ROUNDING, LOGIC, DRIVER, FLUSHED = "rounding", "logic error", "driver suspect", "subnormals flushed"
UNEXPLAINED = "unexplained"
# WGSL asks little accuracy of these, and for some arguments none.
_APPROXIMATE = re.compile(r"a?(cos|sin|tan)h?|atan2|exp2?|log2?|pow")
_BUDGET = Budget(2**26, 2**17, 2**30)
_MOST_WORK_TO_FIND_A_LINE = 2**31


@dataclass(frozen=True)
class Finding:
    """A cause, and the sentences that give the evidence for it."""

    cause: str
    reason: str


def find(job: Job, accepts: IsRight, on_gpu: Sequence[Array], run: Run) -> Finding:
    """Find out why a job's outputs `on_gpu` are wrong."""
    try:
        return _Reruns(job, accepts, run).run(on_gpu)
    except Error as error:
        return Finding(
            UNEXPLAINED,
            "None of the known faults of NaN, ties, overflow or unwritten outputs gives these values. Rounding could "
            f"not be told from logic. {error} Try wl.shrink(report), which finds a smaller case.",
        )


def _may_narrow(shader: Program) -> bool:
    """Say whether it makes an f16 from another type while it runs."""
    for call in (call for function in shader.functions for call in function.calls if call.value is None):
        is_conversion = call.callee.is_type and call.type.scalar is types.F16
        if call.callee.text == "quantizeToF16" or (
            is_conversion and any(each.type.scalar is not types.F16 for each in call.arguments)
        ):
            return True
    return False


def is_wrong_as_written(job: Job, accepts: IsRight) -> bool:
    """Say whether the simulator finds the result wrong even in float64."""
    with suppress(Error):
        run = trial(job, Options(), _BUDGET, Wide())
        return not run.stopped and not run.is_right(accepts)
    return False


def skipped_narrowing(job: Job, accepts: IsRight) -> list[hazards.Hazard]:
    """Some drivers turn `f32(f16(x))` into `x`. Find a right result that would be wrong without that favour."""
    if all(each.dtype != FLOAT32 for each in job.outputs) or not any(map(_may_narrow, programs_of(job))):
        return []
    with suppress(Error):  # The examination says why the simulator cannot run it.
        run = trial(job, Options(), arithmetic=(arithmetic := OnlyNarrowing()))
        is_spoilt = arithmetic.narrowed and not run.stopped and not run.is_right(accepts)
        if is_spoilt and trial(job, Options(), arithmetic=Wide()).is_right(accepts):
            at, line = next(iter(arithmetic.narrowed))
            message = (
                f"The shader narrows a value to f16 at {line_in_words(job, at, line)}, which makes the result wrong. "
                'This driver kept the extra digits, and others do not. If it is meant, pass precision="float16".'
            )
            return [hazard_at(job, hazards.SKIPPED_NARROWING, message, True, at, [line])]
    return []


class _Reruns:
    def __init__(self, job: Job, accepts: IsRight, run: Run) -> None:
        self._job, self._accepts, self._run, self._work = job, accepts, run, 0

    def _trial(self, arithmetic: FloatUnit | None = None, flush: bool = False) -> Trial:
        run = trial(self._job, Options(flush=flush), _BUDGET, arithmetic)
        self._work += run.simulation.work
        if run.stopped:
            raise run.stopped
        return run

    def _at(self, site: Site) -> str:
        return line_in_words(self._job, *site)

    def run(self, on_gpu: Sequence[Array]) -> Finding:
        specials = Specials(self._job)
        plain = self._trial(specials)
        if not plain.simulation.is_whole and self._accepts(on_gpu, plain.computed()):
            raise Unfinished("The wrong elements lie outside the sample of workgroups that was simulated.")
        if plain.is_right(self._accepts):
            return self._of_the_gpu(specials, plain, on_gpu)
        made = next((specials.found[kind].message for kind in (INFINITY, NAN) if kind in specials.found), "")
        if not self._trial(wide := Wide()).is_right(self._accepts):
            how = "in float64 too, so the fault is not rounding" if wide.sites else "too, and it rounds nothing"
            return Finding(
                LOGIC,
                f"The simulated shader is wrong {how}. {made}{' ' if made else ''}"
                "wl.trace(report).origin(index) shows what a wrong element was computed from.",
            )
        reason = "Simulated in float64, the shader is right."
        if site := self._culprit(list(wide.sites)):
            text = programs_of(self._job)[site[0]].module.source.text.split("\n")[site[1] - 1].strip()
            reason += f" The accuracy is lost at {self._at(site)}: `{text[:100]}`."
        return Finding(ROUNDING, f"{reason} {made}".strip())

    def _culprit(self, sites: Sequence[Site]) -> Site | None:
        """The first line whose rounding, with that of the lines before it, makes the result wrong."""
        right, wrong = 0, len(sites)
        while wrong - right > 1:
            if self._work > _MOST_WORK_TO_FIND_A_LINE:
                return None
            middle = (right + wrong) // 2
            is_right = self._trial(Wide(frozenset(sites[:middle]))).is_right(self._accepts)
            right, wrong = (middle, wrong) if is_right else (right, middle)
        return sites[wrong - 1] if sites else None

    def _of_the_gpu(self, specials: Specials, plain: Trial, on_gpu: Sequence[Array]) -> Finding:
        if (first := specials.found.get(SUBNORMAL)) and not self._trial(flush=True).is_right(self._accepts):
            return Finding(FLUSHED, f"The simulated shader is right until subnormals are flushed. {first.message}")
        reason = "The simulator runs this shader right, so the driver is suspect."
        if departure := departure_in_words(plain, on_gpu, self._run):
            reason += f" {departure}"
        if calls := list(dict.fromkeys(calls_of(self._job, _APPROXIMATE)))[:3]:
            named = ", ".join(f"`{name}` at {self._at((at, line))}" for at, line, name in calls)
            reason += f" WGSL lets some built-ins be far off: {named}."
        if specials.meets_non_finite:
            reason += " The shader computes with a NaN or an infinity, which a driver may assume never occurs."
        return Finding(DRIVER, f"{reason} Try another adapter; wl.probe() shows what this one does.")
