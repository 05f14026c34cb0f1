"""Tells rounding from logic and from the driver, by running a shader with other arithmetic."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.dtypes import Array
from ...core.errors import Error
from ...program.job import Job
from ..arithmetic import INFINITY, NAN, SUBNORMAL, Site, Specials, Wide
from ..lines import line_in_words
from ..machine import Arithmetic
from ..simulation import Budget, Options, Unfinished, programs_of
from .examination import Judge, Trial, calls_of, trial

ROUNDING, LOGIC, DRIVER, FLUSHED = "rounding", "logic error", "driver suspect", "subnormals flushed"
UNEXPLAINED = "unexplained"
# WGSL asks little accuracy of these, and for some arguments none.
_APPROXIMATE = re.compile(r"a?(cos|sin|tan)h?|atan2|exp2?|log2?|pow")
_BUDGET = Budget(2**26, 2**17, 2**30)
_MOST_WORK_TO_FIND_A_LINE = 2**31


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    reason: str


def diagnose(job: Job, judge: Judge, on_gpu: Sequence[Array]) -> Diagnosis:
    """For a job whose outputs `on_gpu` are wrong."""
    try:
        return _Diagnosing(job, judge).run(on_gpu)
    except Error as error:
        return Diagnosis(
            UNEXPLAINED,
            "None of the known faults of NaN, ties, overflow or unwritten outputs gives these values. Rounding could "
            f"not be told from logic. {error} Try wl.shrink(report), which finds a smaller case.",
        )


class _Diagnosing:
    def __init__(self, job: Job, judge: Judge) -> None:
        self._job, self._judge, self._work = job, judge, 0

    def _trial(self, arithmetic: Arithmetic | None = None, flush: bool = False) -> Trial:
        run = trial(self._job, Options(flush=flush), _BUDGET, arithmetic)
        self._work += run.simulation.work
        if run.stopped:
            raise run.stopped
        return run

    def _at(self, site: Site) -> str:
        return line_in_words(self._job, *site)

    def run(self, on_gpu: Sequence[Array]) -> Diagnosis:
        specials = Specials(self._job)
        plain = self._trial(specials)
        if not plain.simulation.is_whole and self._judge(on_gpu, plain.computed()):
            raise Unfinished("The wrong elements lie outside the sample of workgroups that was simulated.")
        if plain.is_right(self._judge):
            return self._of_the_gpu(specials)
        made = next((specials.found[kind].message for kind in (INFINITY, NAN) if kind in specials.found), "")
        if not self._trial(wide := Wide()).is_right(self._judge):
            how = "in float64 too, so the fault is not rounding" if wide.sites else "too, and it rounds nothing"
            return Diagnosis(
                LOGIC,
                f"Logic: the simulated shader is wrong {how}. {made}{' ' if made else ''}"
                "wl.trace(report).origin(index) shows what a wrong element was computed from.",
            )
        reason = "Rounding: simulated in float64, the shader is right."
        if site := self._culprit(list(wide.sites)):
            text = programs_of(self._job)[site[0]].module.source.text.split("\n")[site[1] - 1].strip()
            reason += f" The accuracy is lost at {self._at(site)}: `{text[:100]}`."
        return Diagnosis(ROUNDING, f"{reason} {made}".strip())

    def _culprit(self, sites: Sequence[Site]) -> Site | None:
        """The first line whose rounding, with that of the lines before it, makes the result wrong."""
        right, wrong = 0, len(sites)
        while wrong - right > 1:
            if self._work > _MOST_WORK_TO_FIND_A_LINE:
                return None
            middle = (right + wrong) // 2
            is_right = self._trial(Wide(frozenset(sites[:middle]))).is_right(self._judge)
            right, wrong = (middle, wrong) if is_right else (right, middle)
        return sites[wrong - 1] if sites else None

    def _of_the_gpu(self, specials: Specials) -> Diagnosis:
        if (first := specials.found.get(SUBNORMAL)) and not self._trial(flush=True).is_right(self._judge):
            return Diagnosis(FLUSHED, f"The simulated shader is right until subnormals are flushed. {first.message}")
        reason = "The simulator runs this shader right, so the driver is suspect."
        if calls := list(dict.fromkeys(calls_of(self._job, _APPROXIMATE)))[:3]:
            named = ", ".join(f"`{name}` at {self._at((at, line))}" for at, line, name in calls)
            reason += f" WGSL lets some built-ins be far off: {named}."
        if specials.meets_non_finite:
            reason += " The shader computes with a NaN or an infinity, which a driver may assume never occurs."
        return Diagnosis(DRIVER, f"{reason} Try another adapter; wl.probe() shows what this one does.")
