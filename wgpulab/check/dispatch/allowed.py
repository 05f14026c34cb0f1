"""The results that WGSL allows for a job, found by running it in the simulator as several conforming GPUs would.

The runs span an interval for each element, and a result may lie half its width beyond. They are made only as they
are needed, so a result that has the bits of the first costs no other.
"""

import bisect
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...core.errors import Error
from ...numerics import bits, verdicts
from ...numerics.accuracy import roundoff, smallest_normal, ulp
from ...numerics.bounds import Allowance, Expected, rms
from ...program.job import Job
from ...simulator.arithmetic import INFINITY, NAN, Specials, Wide
from ...simulator.hazards import RACE
from ...simulator.lines import line_in_words
from ...simulator.machine import FloatUnit
from ...simulator.sanitizer.trials import calls_of
from ...simulator.schedules import THREADS, WORKGROUPS, Schedule
from ...simulator.simulation import Budget, Options, Simulation, programs_of
from ...simulator.waivers import is_waived
from . import conforming
from .conforming import Indeterminate, Inexact

_FMA = re.compile("fma")
_RANDOM_RUNS = 24
# Every third run overshoots, to cross each threshold that a GPU may cross by bad luck.
_OVERSHOOT = 8
_FEW_ELEMENTS = 32
_MOST_WORK = 16  # A run that takes this many times the first one's work has been led into an endless loop.
_LOST = {32: 2.0**-14, 16: 2.0**-6}  # An error of this share of the result is worth a remark, by the dtype's bits.


class Runs:
    """A job's outputs under each arithmetic that has been asked for. `seconds` is the time that one run may take."""

    def __init__(self, job: Job, seconds: float) -> None:
        self.job, self._budget = job, Budget(seconds=seconds)
        self._outputs: dict[FloatUnit, list[Array] | None] = {}
        self.wide, self.unfinished = Wide(), ""
        self.plain = [each.read() for each in job.outputs]
        try:
            first = Simulation(job, Options(), budget=self._budget).run()
            self.plain = [each.array for each in first.outputs()]
            self._budget = Budget(most_work=_MOST_WORK * first.work + 2**24)
        except Error as error:
            self.unfinished = str(error)

    def run(self, arithmetic: FloatUnit | None, schedule: Schedule | None = None) -> list[Array] | None:
        options = Options(schedule=schedule or Schedule())
        with suppress(Error):
            return [x.array for x in Simulation(self.job, options, None, arithmetic, self._budget).run().outputs()]
        return None

    def under(self, arithmetic: FloatUnit) -> list[Array] | None:
        if arithmetic not in self._outputs:
            self._outputs[arithmetic] = self.run(arithmetic)
        return self._outputs[arithmetic]

    @cached_property
    def in_float64(self) -> list[Array] | None:
        return self.run(self.wide)

    @cached_property
    def waives_a_race(self) -> bool:
        return any(is_waived(x, RACE, at) for x in self.job.passes for at in range(1, x.source.count("\n") + 2))

    @cached_property
    def in_other_orders(self) -> list[list[Array] | None]:
        """Only atomics and waived races let the order of threads show, since any other race fails by itself."""
        if not (self.waives_a_race or any(each.uses_atomics for each in programs_of(self.job))):
            return []
        return [self.run(None, Schedule(x, order)) for x in (THREADS, WORKGROUPS) for order in ("reversed", "shuffled")]

    def first_nonfinite(self) -> list[str]:
        self.run(specials := Specials(self.job))
        return [each.message for kind, each in specials.found.items() if kind in (INFINITY, NAN)]


@dataclass(eq=False)
class Allowed:
    """What one of the job's outputs may hold."""

    runs: Runs
    output: int
    name: str
    float_words: Array | None = None  # For structs that mix types, this marks the words that are floats.

    @property
    def value(self) -> Array:
        return self.runs.plain[self.output]

    def expected(self) -> "Simulated":
        if self.runs.unfinished:
            return Simulated(self.value, lambda got: np.ones(got.shape, bool), allowed=self)
        freedoms = {
            verdicts.FLUSHED: self._is_flushed,
            verdicts.WIDE_ANGLE: lambda got: self._is_indeterminate(verdicts.WIDE_ANGLE),
            verdicts.UNDEFINED: lambda got: self._is_indeterminate(verdicts.UNDEFINED),
        }
        tight = Expected(self.value)
        return Simulated(
            self.value, self.accepts, freedoms=freedoms, as_numbers=self._as_numbers, tight=tight, allowed=self
        )

    @cached_property
    def _moves_with_order(self) -> Array:
        """Say where another order of the threads changes it by more than the rounding of a sum."""
        plain, moves = self._numbers(self.value), np.zeros(self.value.shape, bool)
        for outputs in filter(None, self.runs.in_other_orders):
            moves |= ~np.isclose(self._numbers(outputs[self.output]), plain, self._is_float * 2.0**-10, 0, True)
        return moves

    @property
    def depends_on_order(self) -> bool:
        return bool(self._moves_with_order.any()) or not all(self.runs.in_other_orders)

    @property
    def _is_float(self) -> bool:
        return dtypes.of(self.value).is_float

    def _numbers(self, array: Array) -> Array:
        with np.errstate(invalid="ignore"):
            if self.float_words is not None:
                return np.where(self.float_words, array.view(np.float32), array).astype(np.float64)
            return array.astype(np.longdouble if array.itemsize == 8 else np.float64)

    def _results(self) -> Iterator[tuple[Array, bool]]:
        """Give the output of each run, and whether that overshoots. Those most like real GPUs come first."""
        runs = self.runs
        usual = [conforming.unfusing] * any(calls_of(runs.job, _FMA)) + [conforming.fusing]
        for arithmetic in (*usual, Inexact(0, 1, 1), Inexact(1, 1, -1), None, conforming.flushing):
            if outputs := runs.under(arithmetic) if arithmetic else runs.in_float64:
                own = outputs[self.output]
                yield self._if_negligible(own) if arithmetic is conforming.flushing else own, False
        for number in range(_RANDOM_RUNS):
            overshoots = number % 3 == 2
            if outputs := runs.under(Inexact(number, _OVERSHOOT if overshoots else 2)):
                yield outputs[self.output], overshoots

    def _if_negligible(self, flushed: Array) -> Array:
        """Flushing is only rounding for as long as its effect stays near the subnormals."""
        dtype = dtypes.of(flushed) if dtypes.of(flushed).is_float else dtypes.FLOAT32
        most = smallest_normal(dtype) * (1 / roundoff(dtype) if dtype.bits > 16 else 2)
        return np.where(np.abs(self._numbers(flushed) - self._numbers(self.value)) <= most, flushed, self.value)

    def _reach(self, low: Array, high: Array) -> Array:
        """Give how far from the interval's middle a result may be. Rearranged steps may cost one more rounding."""
        return np.asarray(high - low + (high > low) * (ulp(high, dtypes.of(self.value)) if self._is_float else 0))

    @np.errstate(all="ignore")
    def accepts(self, got: Array) -> Array:
        x, plain = self._numbers(got), self._numbers(self.value)
        low = high = np.where(np.isfinite(plain), plain, np.nan)
        inside, left = (x == plain) | (np.isnan(x) & np.isnan(plain)), [got.size]
        if not inside.all() and np.array_equal(_sorted_bits(got), _sorted_bits(self.value)) and self.depends_on_order:
            inside = np.ones(got.shape, bool)  # Threads that take their places from a counter may come in any order.
        if not inside.all() and self.runs.waives_a_race:
            inside |= self._moves_with_order
        results = self._results()
        while not inside.all() and (found := next(results, None)):
            other = self._numbers(found[0])
            inside |= (x == other) | (np.isnan(x) & np.isnan(other))
            if found[1]:
                near = _OVERSHOOT * (high - low)
                inside |= (np.abs(other - plain) > 2 * near) & (np.abs(x - other) <= near)
            else:
                finite = np.where(np.isfinite(other), other, np.nan)
                low, high = np.fmin(low, finite), np.fmax(high, finite)
                inside |= np.abs(x - (low + high) / 2) <= self._reach(low, high)
            left.append(int(np.count_nonzero(~inside)))
            if len(left) > 10 and left[-1] == left[-5] > _FEW_ELEMENTS:
                break  # Rounding does not explain these.
        return np.asarray(inside)

    @np.errstate(all="ignore")
    def _as_numbers(self, accepted: Array) -> Allowance:
        if self.float_words is not None or not self._is_float:
            return Allowance(self.value, np.minimum(self.value, accepted), np.maximum(self.value, accepted))
        others = [self._numbers(each) for each, overshoots in self._results() if not overshoots]
        low, high = np.fmin.reduce([self.value, *others]), np.fmax.reduce([self.value, *others])
        ends = (
            bits.round_to((low + high) / 2 + sign * self._reach(low, high), dtypes.of(accepted)) for sign in (-1, 1)
        )
        return Allowance(self.value, np.fmin(next(ends), accepted), np.fmax(next(ends), accepted))

    @np.errstate(all="ignore")
    def _is_flushed(self, got: Array) -> Array:
        flushed = self._numbers((self.runs.under(conforming.flushing) or self.runs.plain)[self.output])
        x, plain = self._numbers(got), self._numbers(self.value)
        return np.asarray((flushed != plain) & ((x == flushed) | (np.abs(x - flushed) < np.abs(flushed - plain) / 256)))

    def _is_indeterminate(self, freedom: str) -> Array:
        others = ((self.runs.under(Indeterminate(freedom, junk)) or self.runs.plain) for junk in (0.375, -7000))
        return np.asarray(np.any([~bits.same_bits(each[self.output], self.value) for each in others], 0))

    @cached_property
    def _is_written(self) -> Array:
        return np.asarray(bits.bits_of(self.value) != bits.bits_of(self.runs.job.outputs[self.output].read()))

    @property
    def has_nonfinite(self) -> bool:
        return not np.isfinite(self._numbers(self.value)[self._is_written]).all()

    @np.errstate(all="ignore")
    def lost_precision(self) -> str:
        """Say at which line the shader's own rounding costs many digits, if it does."""
        runs, dtype = self.runs, dtypes.of(self.value)
        if not dtype.is_float or dtype.bits not in _LOST or not (precise := runs.in_float64):
            return ""
        where = self._is_written | ~bits.same_bits(precise[self.output], self.value)
        want = self._numbers(precise[self.output])[where]

        def error(outputs: Sequence[Array] | None) -> float:
            # The median shows a loss in the small elements, which the RMS would not.
            errors = np.abs(self._numbers((outputs or precise)[self.output])[where] - want)
            shares = (errors / np.abs(want))[(np.abs(want) >= smallest_normal(dtype)) & np.isfinite(errors)]
            typical = float(np.median(shares)) if shares.size else 0
            return max(rms(errors) / (rms(want) or 1), typical)

        if (lost := error(runs.plain)) <= _LOST[dtype.bits]:
            return ""
        sites = list(runs.wide.sites)
        at = bisect.bisect(range(1, len(sites)), False, key=lambda n: error(runs.run(Wide(sites[:n]))) > lost / 4)
        text = programs_of(runs.job)[sites[at][0]].module.source.text.split("\n")[sites[at][1] - 1].strip()
        return (
            f"`{self.name}` is off by {lost:.1e} of its size, against the same shader in float64. "
            f"The precision is lost at {line_in_words(runs.job, *sites[at])}: `{text[:100]}`."
        )


@dataclass(frozen=True, kw_only=True)
class Simulated(Expected):
    """An answer that the simulator gave, with the runs behind it."""

    allowed: Allowed


def _sorted_bits(array: Array) -> Array:
    return np.sort(bits.bits_of(array), None)
