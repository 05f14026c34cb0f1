"""How a tuning spends its time: a search, a final, and the checks between.

The search only times each setting, and checks those that take the lead. The finalists are then timed in turn. Hazards
take longest to look for, so that comes last, from the winner down.
"""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial

from ..check import case_line
from ..check.case import Case
from ..check.checking import examined, judged
from ..check.launch import JobLaunch
from ..check.results.report import INCOMPLETE
from ..core.errors import Error
from ..debug.sweep_results import ERROR
from ..runtime.executor import Adapter
from .bench import Timing
from .race import Measurement
from .search import Search
from .spaces import Space
from .trials import Stage, Trial, check_limits, is_clearly_faster, sampled, sharing
from .write_sets import left_out, write_set

_FEW = 16  # In a space this small, spare time goes to checking every setting.
_TOO_SLOW = 2  # times the leader's time at the first shape
_FINALISTS, _NEAR = 3, 2  # So many go to the final, if they are within this factor of the leader.
_FEWEST_ROUNDS, _USUAL_ROUNDS, _MOST_ROUNDS = 3, 7, 21
_WORTH_SETTLING = 1.05  # The final goes on while a gain of this size is still inside the noise.
_STALE_SECONDS = 0.25  # The baseline is timed again after so long, since the GPU's clock may have moved.
_LONG_RUN = 0.05  # Runs of so many seconds are steady enough to be timed once.
_CHEAP = 0.02  # If a whole check takes under this share of the time, each new leader gets one at once.
_MOST_OVERTIME = 60  # seconds


class Tournament:
    def __init__(self, cases: Sequence[Case], space: Space, adapter: Adapter, seconds: float) -> None:
        self._cases, self._space, self._adapter, self._search = cases, space, adapter, Search(space.settings)
        self.trials: list[Trial] = []
        self._finalists: list[Trial] = []
        self._seconds = self._seconds_left = seconds
        self._check_seconds: float | None = None  # that the starting setting's whole check took
        self._baseline: Trial | None = None  # This is the starting setting, or else the first that runs.
        self._baseline_times: dict[int, tuple[float, float]] = {}  # by shape, each with when it goes stale
        self.subject = lru_cache(8)(lambda position: space.subject(space.settings[position]))
        self._launch = lru_cache(8 * len(cases))(self._launched)
        self._starting_writes = cache(lambda: write_set(self._launch(0, 0).job))

    @property
    def is_over(self) -> bool:
        return self._next_step() is None

    def extend(self) -> None:
        self._seconds_left = self._seconds

    def step(self) -> None:
        """Each step follows from what is known, so an interrupt loses only the one that it falls in."""
        began = time.monotonic()
        if step := self._next_step():
            step()
        self._seconds_left -= time.monotonic() - began

    def _next_step(self) -> Callable[[], object] | None:
        if not self.trials:
            return partial(self._try, 0)
        standing, spent = self._standing(), self._check_seconds or 0
        if standing and self._check_seconds is None:
            return partial(self._check_first, standing[0])
        wanted = Stage.PASSED if spent < _CHEAP * self._seconds else Stage.VALUES_RIGHT
        has_time = self._seconds_left > min(2 * spent + self._seconds / 10, self._seconds / 2)
        if has_time and standing and standing[0].stage < wanted:
            return partial(self._check, standing[0], wanted)
        if has_time and len(self.trials) < len(self._space.settings):
            times = {each.position: each.ratio if each.stage else None for each in self.trials}
            return lambda: self._try(self._search.next(times))
        unchecked = [each for each in (*standing, self.trials[0]) if Stage.FAILED < each.stage < Stage.PASSED]
        if has_time and unchecked and len(self._space.settings) <= _FEW:
            return partial(self._check, unchecked[0], Stage.PASSED)
        is_late = self._seconds_left < -max(self._seconds, _MOST_OVERTIME)
        is_hopeless = any(lap.verdict == INCOMPLETE for each in self.trials if not each.stage for lap in each.laps)
        return None if not standing or (is_late and (is_hopeless or self.ranked())) else self._step_of_final(standing)

    def _step_of_final(self, standing: Sequence[Trial]) -> Callable[[], object] | None:
        if standing[0] not in self._finalists:
            near = [each for each in standing[:_FINALISTS] if each.ratio <= _NEAR * standing[0].ratio]
            portable = [each for each in standing if not each.limits][:1]
            return partial(self._begin_final, [self.trials[0], *near, *portable])
        finalists = [each for each in self._finalists if each.stage]
        for trial in (each for each in finalists if each.stage == Stage.TIMED):
            return partial(self._check, trial, Stage.VALUES_RIGHT)
        if len(finalists) > 1 and len(finalists[0].rounds) < self._rounds_wanted(finalists):
            return partial(self._time_in_turn, finalists)
        for order in (self._order(), [each for each in self._order() if not each.limits]):
            if order and order[0].stage < Stage.PASSED:
                return partial(self._check, order[0], Stage.PASSED)
        return None

    def _rounds_wanted(self, finalists: Sequence[Trial]) -> int:
        start, leader = finalists[0], min(finalists, key=self.ratio)
        if all(is_clearly_faster(leader, each) for each in finalists if each is not leader):
            return _FEWEST_ROUNDS
        is_open = self.ratio(start) > _WORTH_SETTLING * self.ratio(leader) and not is_clearly_faster(leader, start)
        if is_open and self._seconds_left > -self._seconds / 10:
            return _MOST_ROUNDS
        return _USUAL_ROUNDS if self._seconds_left > 0 else _FEWEST_ROUNDS

    def may_win(self, trial: Trial) -> bool:
        return trial.stage > Stage.FAILED and (trial.position > 0 or self._space.holds_start)

    def _standing(self) -> list[Trial]:
        """List the settings that may still win, by their first times."""
        return sorted(filter(self.may_win, self.trials), key=lambda each: each.ratio)

    def _begin_final(self, finalists: Sequence[Trial]) -> None:
        for trial in self._finalists:
            trial.rounds.clear()
        self._finalists = list(dict.fromkeys(finalists))

    def _launched(self, position: int, at: int) -> JobLaunch:
        return sharing(self._cases[at], self.subject(position)).launch(self._adapter).of_job()

    def _try(self, position: int) -> None:
        """Time a setting against the baseline."""
        setting, leader = self._space.settings[position], next(iter(self._standing()), None)
        label, cases = self._space.label(setting), [replace(x, subject=self.subject(position)) for x in self._cases]
        laps = [Measurement(label, case_line.shapes_to_text(list(each.shapes)), each) for each in cases]
        trial = Trial(position, setting, label, laps)
        for at, lap in enumerate(laps):
            try:
                trial.limits |= check_limits(launch := self._launch(position, at))
                samples, ratio = self._against_baseline(launch, at)
                if leader and at < len(leader.ratios) and ratio < leader.ratios[at]:
                    # Of many settings, one will be lucky with the clock, so a lead has to be shown twice.
                    self._baseline_times[at] = self._baseline_times[at][0], 0
                    ratio = max(ratio, self._against_baseline(launch, at)[1])
                timing = Timing.of_samples(lap.case, launch, samples, self._cases[at])
                trial.ratios.append(ratio)
            except Error as error:
                trial.fail(at, ERROR, str(error))
                break
            laps[at] = replace(lap, summary="It was timed, but not checked.", timing=timing)
            if leader and trial.ratios[0] > _TOO_SLOW * leader.ratios[0]:
                break
        self._begin_final([])
        self._baseline = self._baseline or (trial if trial.stage else None)
        self.trials.append(trial)

    def _sampled(self, launch: JobLaunch, at: int, samples: int) -> list[float]:
        is_long = at in self._baseline_times and self._baseline_times[at][0] > _LONG_RUN
        return sampled(launch, 1 if is_long else samples)

    def _against_baseline(self, launch: JobLaunch, at: int) -> tuple[list[float], float]:
        """Give its samples, and its time over the baseline's."""
        samples = self._sampled(launch, at, 2)
        if not self._baseline:
            return samples, 1
        if (began := time.monotonic()) > self._baseline_times.get(at, (0, 0))[1]:
            seconds, now = min(self._sampled(self._launch(self._baseline.position, at), at, 2)), time.monotonic()
            self._baseline_times[at] = seconds, now + max(_STALE_SECONDS, 4 * (now - began))
        return samples, min(samples) / self._baseline_times[at][0]

    def _check_first(self, trial: Trial) -> None:
        """Learn what a whole check costs, without letting it use up the search's time."""
        began = time.monotonic()
        self._check(trial, Stage.PASSED, self._seconds / 10 / len(self._cases))
        self._check_seconds = time.monotonic() - began if trial.stage != Stage.VALUES_RIGHT else self._seconds

    def _check(self, trial: Trial, stage: Stage, seconds: float | None = None) -> None:
        """Check its values; and for the last stage, its hazards too. It is no fault to need more than `seconds`."""
        is_whole = True
        for at, lap in enumerate(trial.laps):
            case = self._cases[at]
            criterion = replace(case.criterion, hazards=seconds) if case.criterion.hazards is None else case.criterion
            try:
                report = judged(sharing(case, self.subject(trial.position), criterion=criterion), self._adapter)
                report = examined(report) if stage == Stage.PASSED and report.has_right_values else report
                if report.ok and trial.position and case.subject.own_inputs:
                    own = write_set(self._launch(trial.position, at).job)
                    if why := left_out(own, self._starting_writes()):
                        return trial.fail(at, "wrong", why)
            except Error as error:
                return trial.fail(at, ERROR, str(error))
            if not report.ok and (report.verdict != INCOMPLETE or (stage == Stage.PASSED and not seconds)):
                return trial.fail(at, report.verdict, report.summary)
            trial.laps[at] = replace(lap, verdict=report.verdict, summary=report.summary)
            trial.examined, is_whole = report.examined, is_whole and report.ok
        trial.stage = Stage.PASSED if is_whole else Stage.VALUES_RIGHT
        return None

    def _time_in_turn(self, finalists: Sequence[Trial]) -> None:
        """Run one round of the final. Each round starts with another setting, so that drift favours none."""
        first = len(finalists[0].rounds) % len(finalists)
        times: dict[Trial, list[float]] = {each: [] for each in [*finalists[first:], *finalists[:first]]}
        for at in range(len(self._cases)):
            for trial, own in times.items():
                try:
                    own.append(statistics.median(self._sampled(self._launch(trial.position, at), at, 3)))
                except Error as error:
                    return trial.fail(at, ERROR, str(error))
        for trial, own in times.items():
            for at, (lap, seconds) in enumerate(zip(trial.laps, own, strict=True)):
                samples = [*(lap.timing.samples if lap.timing and trial.rounds else ()), seconds]
                timing = Timing.of_samples(lap.case, self._launch(trial.position, at), samples, self._cases[at])
                trial.laps[at] = replace(lap, timing=timing)
            trial.rounds.append(statistics.mean(map(math.log, own)))
        return None

    def ratio(self, trial: Trial) -> float:
        """Give its time over the baseline's, from the final if it was in that."""
        if not trial.rounds:
            return trial.ratio
        anchor = next(each for each in self._finalists if each.rounds)
        differences = (own - other for own, other in zip(trial.rounds, anchor.rounds, strict=False))
        return math.exp(statistics.median(differences)) * anchor.ratio

    def _order(self) -> list[Trial]:
        """List the settings that may still win, the best first. The starting one leads unless it is clearly beaten."""
        order, start = sorted(self._standing(), key=lambda each: (not each.rounds, self.ratio(each))), self.trials[0]
        if start in order and start.rounds and not is_clearly_faster(order[0], start):
            order.sort(key=lambda each: each is not start)
        return order

    def ranked(self) -> list[Trial]:
        return [each for each in self._order() if each.stage == Stage.PASSED] if self.trials else []
