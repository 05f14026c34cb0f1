"""The one error model: how far an honest kernel may be from a formula's answer.

It runs the formula several times with every step off by its usual error, which is Monte Carlo arithmetic (Parker,
1997), and several times on nudged inputs, which is backward error analysis. The spread of these draws gives a limit
for each element. Where the formula has sums, it also gives a budget for the whole output, in the root mean square,
since the worst case of a long sum would let real faults through.

The margins come from the mutation suite: with them every honest implementation passes, and every fault fails.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array, DType
from ..core.errors import Error
from . import bits
from .accuracy import BY_THE_MEDIAN, ROUNDED, Accuracy, Driver, roundoff, ulp
from .arithmetics import RMS_SHARE, Honest, Nudged, has_few_values
from .blocks import blockwise
from .bounds import Allowance, ErrorSize, rms, within_budget
from .tracing import Arithmetic, Formula, Traced, Tracer

_STEPS_MARGIN = 2  # FlashAttention's tests also allow twice the error of a plain implementation.
_SPARE_MARGIN = 3  # This one is for what only stands in for a kernel's own arrangement of the formula.
_ONE_ELEMENT = 4  # With the first margin this is 8 standard deviations, which no tensor reaches by chance.
_GROSS = 1 / 8  # An error of this share of the answer leaves less than one digit, so no rounding excuses it.
_UNLUCKY = 6  # So many standard deviations may carry a value across a threshold.
_UNLUCKY_DRAWS, _MOST_DRAWS = 16, 64  # Two equal errors cancel in every one of 16 draws once in 65,536 times.
_HAS_LONG_DOUBLE = np.finfo(np.longdouble).maxexp > 1024  # Without one, float64 results are judged in float64.
_SHORTEST_SUM = 8  # An element that fewer inputs reach is taken to have no sum in it.


@dataclass(frozen=True)
class Estimate:
    """What some draws say of each element."""

    honest: Array  # an honest kernel's RMS error
    budget: Array  # the RMS error that is allowed
    limit: Array  # the largest error that is allowed


@dataclass(frozen=True)
class Leeway:
    """What the kernel's own arithmetic explains, where the formula does not show it."""

    limit: Array
    reachable: list[Array]  # whole results that rounding may give


@dataclass(eq=False)
class _Draws:
    """The differences between some runs of the formula and its exact run."""

    count: int = 0
    squares: Array | float = 0
    largest: Array | float = 0

    def add(self, result: Array | float, exact: Array | float = 0) -> None:
        self.squares, self.largest = _with_draw(self.squares, self.largest, result, exact)
        self.count += 1

    @property
    def rms(self) -> Array:
        return np.asarray(self.largest) if self.count == 1 else _root_mean(self.squares, self.count)


@blockwise
def _with_draw(squares: Any, largest: Any, result: Any, exact: Any) -> tuple[Array, Array]:
    size = np.where(np.isfinite(difference := result - exact), np.abs(difference), 0)
    return squares + np.square(size), np.maximum(largest, size)


@blockwise
def _root_mean(squares: Array | float, count: int) -> Array:
    return np.asarray(np.sqrt(squares / max(count, 1)))


@blockwise
def _distance(a: Array, b: Array) -> Array:
    return np.asarray(np.abs(a.astype(b.dtype) - b))


@blockwise
def _is_within(a: Array, b: Array, unit: Array, units: float) -> Array:
    return np.asarray(np.abs(a.astype(b.dtype, copy=False) - b) <= unit * units)


def _gross(want: Array, usual: float) -> Array:
    return np.asarray(_GROSS * (np.abs(want) + usual))


@blockwise
def _is_slight(error: Array, want: Array, usual: float) -> Array:
    return np.asarray(error <= _gross(want, usual))


def _hypot(a: Any, b: Any) -> Any:
    """This is several times faster than np.hypot, and the wide types have room for the squares of errors."""
    return np.sqrt(a * a + b * b) if _HAS_LONG_DOUBLE else np.hypot(a, b)


def _with_few(margin: float, samples: float) -> float:
    """The RMS of few errors says little about their usual size. It is 0.7 / √n off, and this allows twice that."""
    return margin * (1 + 1.5 / math.sqrt(max(samples, 1)))


@dataclass(eq=False)
class ErrorModel:
    """The error that is honest for one output. Draws are made as they are needed, so a good result costs few."""

    formula: Formula
    value: Array  # the answer, in the output's dtype
    precision: DType  # in which a kernel may take its steps. Its sums are in float32 at least.
    driver: Driver = Driver.DECENT
    leeway: Leeway | None = None
    whole: "ErrorModel | None" = None  # This is the model of the output from which these elements were picked.
    _steps: _Draws = field(default_factory=_Draws, init=False)
    _nudges: _Draws = field(default_factory=_Draws, init=False)
    _inexact_steps: int = field(default=0, init=False)

    @property
    def dtype(self) -> DType:
        return dtypes.of(self.value)

    @cached_property
    def want(self) -> Array:
        return bits.widen(self.value) if self.dtype.is_float else self.value.astype(np.longdouble)

    def run(self, arithmetic: Arithmetic) -> Array | None:
        """Run the formula in this arithmetic. A user's function may refuse that, or give another shape."""
        with suppress(Error):
            if (result := np.asarray(self.formula.run(arithmetic))).size == self.value.size:
                return result.reshape(self.value.shape).astype(self.want.dtype, copy=False)
        return None

    @cached_property
    def _survey(self) -> tuple[Tracer, Array]:
        """The exact run, and what it showed of the formula."""
        tracer, exact = Tracer(), self.want
        try:
            result = self.formula.run(tracer)
            tracer.is_lost |= not isinstance(result, Traced)
            exact = np.asarray(result).reshape(exact.shape).astype(exact.dtype, copy=False)
        except (Error, ValueError):
            tracer.is_lost = True
        # The answer stays the reference's where a formula leaves out an edge case.
        if not self.dtype.is_float:
            return tracer, self.want
        is_near = _is_within(exact, self.want, self._ulp, 1)
        return tracer, exact if is_near.all() else np.where(is_near, exact, self.want)

    @property
    def trace(self) -> Tracer:
        return self._survey[0]

    @cached_property
    def _ulp(self) -> Array:
        return ulp(self.want, self.precision)

    @property
    def _is_lost(self) -> bool:
        return self.trace.is_lost and not self.formula.is_fixed

    @property
    def has_sums(self) -> bool:
        return bool(self.trace.lengths) or self._unseen_terms >= _SHORTEST_SUM

    @property
    def is_elementwise(self) -> bool:
        """Say whether an element's error depends on nothing but its own steps."""
        return not (self._is_lost or self.trace.lengths or self.trace.functions & BY_THE_MEDIAN)

    def honest(self, seed: int, gain: float = 1, accumulator: DType | None = None) -> Honest:
        return Honest(Accuracy(self.precision, self.driver), accumulator or self.precision.arithmetic, seed, gain)

    @cached_property
    def _nudge(self) -> float:
        """Inputs move by far more than one ULP, and the effect is scaled back. A jump then counts for little."""
        return math.sqrt(roundoff(self.precision)) / 2

    def _nudged(self, seed: int) -> Array | float:
        """Give the change in the answer for one ULP of change in every input."""
        for share in (self._nudge, 2 * roundoff(self.precision)):  # The larger may leave the function's domain.
            if (result := self.run(Nudged(share, seed))) is not None:
                # An ULP is 1 to 2 times the roundoff, by the mantissa.
                return np.asarray((result - self._survey[1]) * (1.4 * roundoff(self.precision) / share))
        return 0

    @cached_property
    def _unseen_terms(self) -> float:
        """How many inputs reach a typical element, if some steps are hidden. Ever fewer are nudged to find out."""
        if not self._is_lost or (still := self.run(loaded := Nudged(0, 0))) is None:
            return 0
        terms, most = 1.0, max((x.size for x in loaded.inputs), default=0)
        for one_in in itertools.takewhile(most.__ge__, (4**power for power in itertools.count(1))):
            if (result := self.run(Nudged(self._nudge, 0, one_in))) is None:
                return max(size for x in loaded.inputs for size in x.shape or [1])
            moved = float(np.mean(np.abs(result - still)[still != 0] > 0)) if still.any() else 0
            if moved < 0.9:
                terms = max(terms, -math.log1p(-moved) * one_in)
                break
            terms = min(2 * one_in, most)
        # The roundings of equal terms add up as n / 8, where those of others cancel to √n / 5.
        repeats = terms >= _SHORTEST_SUM and any(map(has_few_values, loaded.inputs[:1]))
        return max(terms, (terms * 5 / 8) ** 2 * repeats)

    def _draw_steps(self, count: int) -> None:
        # With one inexact step, one draw gives the error's size exactly.
        while self._steps.count < (count if self._inexact_steps > 1 else 1):
            result = self.run(arithmetic := self.honest(self._steps.count))
            self._steps.add(*([0] if result is None else [result, self._survey[1]]))
            self._inexact_steps = max(self._inexact_steps, arithmetic.inexact_steps)

    def _draw_nudges(self, count: int) -> None:
        # A kernel has its inputs exactly, so one built-in leaves nothing to rearrange.
        is_rearranged = not self.formula.is_fixed and (self._is_lost or self.has_sums or self._inexact_steps > 1)
        while is_rearranged and self._nudges.count < (count if self._is_lost else min(count // 2, 8)):
            self._nudges.add(self._nudged(self._nudges.count))

    @cached_property
    def _spare(self) -> tuple[float, float]:
        """What another arrangement may add: some ULP of the answer, and a share of what nudged inputs do."""
        # The 16-bit floats have no digits to spare, and their kernels take few steps in them.
        ulps, share = (2.5, 1) if self.precision.bits >= 32 else (0.5, 0.5)
        margin = _with_few(_SPARE_MARGIN, (self.whole or self).value.size)
        return ulps * margin, share * margin

    def _estimate(self, draws: int) -> Estimate:
        self._draw_steps(draws)
        self._draw_nudges(draws)
        honest, budget, limit = self._sizes(self._steps.rms, self._nudges.rms, self._steps.largest, self._ulp)
        if self.leeway and not self.formula.is_fixed:
            budget, limit = np.hypot(budget, self.leeway.limit / 2), limit + self.leeway.limit
        return Estimate(honest, budget, limit)

    @cached_property
    def _ordinary_rounding(self) -> float:
        sizes = np.abs(self.want[np.isfinite(self.want)])
        return np.quantile(sizes, 0.75) * roundoff(self.precision) if sizes.size else 0

    @blockwise
    def _sizes(self, steps: Array, nudges: Array, largest: Any, unit: Array) -> tuple[Array, Array, Array]:
        """Give the parts of an Estimate, from the draws and each element's ULP."""
        worst, (ulps, share) = largest / RMS_SHARE, self._spare
        if self.formula.is_fixed:
            return _hypot(steps, unit / 3), worst + unit, worst + unit / 2
        spare, sums = _hypot(ulps * unit, share * nudges), min(self.trace.fewest_sums, self.want.size)
        if self._is_lost:
            # Hidden steps may cancel, as in 1 + tanh(x), and then leave the error of an ordinary element.
            spare = _hypot(spare, ulps * self._ordinary_rounding)
            growth = math.sqrt(self._unseen_terms) / 5 * roundoff(self.precision.arithmetic) / roundoff(self.precision)
            steps = _hypot(steps, _hypot(nudges, unit) * growth)
        budget = _hypot(spare, steps * _with_few(_STEPS_MARGIN, sums))
        limit = _ONE_ELEMENT * budget if self.has_sums else _ONE_ELEMENT * spare + worst
        return np.sqrt(np.square(steps) + np.square(unit / 3) + np.square(nudges / 4)), budget, limit

    @cached_property
    def estimate(self) -> Estimate:
        """This has enough draws to compare faults by."""
        return self._estimate(8 if self.want.size < 2**20 else 2)

    @cached_property
    def gross(self) -> Array:
        """No rounding excuses an error of this size."""
        return _gross(self.want, self._usual_size)

    @cached_property
    def _usual_size(self) -> float:
        return 1 if self.formula.is_fixed else rms((self.whole or self).want)

    def _unlucky_draws(self) -> Iterator[Array]:
        for seed in range(_UNLUCKY_DRAWS if self._inexact_steps and not self.formula.is_fixed else 0):
            if (result := self.run(self.honest(seed // 2, _UNLUCKY * (-1) ** seed))) is not None:
                yield result

    def _reaches(self, got: Array, limit: Array | float, left: Array) -> Array:
        """Say where an honest kernel may land beyond a threshold, a rounding or a kink that is within its error."""
        reached = np.zeros(got.shape, bool)
        for draw in self.leeway.reachable if self.leeway else ():
            reached |= np.abs(got - draw) <= limit
        for seed, draw in enumerate(self._unlucky_draws()):
            is_between = ((got - self.want) * (draw - got) >= 0) & (np.abs(got - self.want) <= self.gross)
            has_jumped = np.abs(draw - self.want) > _ONE_ELEMENT * limit
            reached |= (is_between & self.dtype.is_float) | (has_jumped & (np.abs(got - draw) <= limit))
            # Luck is then no explanation, and a large output is spared the other draws.
            if reached[left].all() or (seed == 3 and 4 * np.count_nonzero(reached & left) < left.sum() > 64):
                break
        return reached

    def is_plainly_right(self, got: Array) -> Array:
        """Say where a result is so near that any arrangement of the formula explains it, and no draw is needed."""
        ulps = self._spare[0] / 2
        return blockwise(lambda a, b: _is_within(bits.widen(a), b, ulp(b, self.precision), ulps))(got, self.want)

    def judge(self, got: Array, excused: Callable[[], Array | bool] = bool) -> tuple[Array, float]:
        """Say where a result is honest, and what share of the budget it uses. `excused` errors may be gross."""
        wrong = self.want.size + 1
        if not self.dtype.is_float:
            self._draw_steps(1)
            got = got.astype(self.want.dtype)
            return (got == self.want) | self._reaches(got, 0, got != self.want), 0
        if not self.formula.is_fixed and _is_within(got, self.want, self._ulp, self._spare[0] / 2).all():
            return np.ones(got.shape, bool), 0
        error = _distance(got, self._survey[1])
        is_finite, is_slight = np.isfinite(error), _is_slight(error, self.want, self._usual_size)
        for draws in (2**power for power in range(_MOST_DRAWS.bit_length())):
            estimate = self._estimate(draws)
            is_alone_right = error <= estimate.limit
            if (is_alone_right & ~is_slight).any():
                is_alone_right &= is_slight | excused() | self._cancels(error)
            inside, used = within_budget(is_alone_right, error, self._pooled(estimate))
            before, wrong = wrong, int(np.count_nonzero(is_finite & ~inside))
            # An estimate that is too low by chance fails ever fewer elements as the draws double.
            is_certain = draws >= 16 or (draws >= 4 and np.count_nonzero(error > 8 * estimate.limit) >= 32)
            if not wrong or (is_certain and wrong > 0.7 * before):
                break
        if (left := is_finite & ~is_alone_right).any() and used <= 1:
            inside |= left & self._reaches(got.astype(error.dtype), np.minimum(estimate.limit, self.gross), left)
        return inside, used

    def _cancels(self, error: Array) -> Array | bool:
        """Sums that cancel leave no digit right in any kernel, as 256 ULP of change in the inputs shows."""
        return self.formula.is_users and self.has_sums and np.asarray(error <= 256 * self._nudges.rms)

    def _pooled(self, estimate: Estimate) -> Array | None:
        """Give the budget of the elements that share one. Exact ones, such as masked zeros, would only dilute it."""
        if self.formula.is_fixed or not self.has_sums:
            return None
        is_inexact = np.asarray((self._steps.largest > 0) | (self._nudges.largest > 0))
        return estimate.budget if is_inexact.all() else np.where(is_inexact, estimate.budget, np.nan)

    @property
    def limit(self) -> Array | float:
        return self.estimate.limit if self.dtype.is_float else 0

    def permits(self, driver: Driver, got: Array) -> Array:
        """Say where a driver that takes this freedom with its built-ins can give the result."""
        functions = self.trace.functions & {"sin", "cos", "tan"} if driver == Driver.ANY_SINE else self.trace.functions
        if not functions - ROUNDED:
            return np.zeros(got.shape, bool)
        poor = replace(self, driver=driver)
        # A fault just beyond the budget must not be put down to built-ins that hardly add to it.
        matters = not self.has_sums or rms(poor.estimate.budget / self.estimate.budget) > 1.5
        return poor.judge(got, lambda: driver == Driver.ANY_SINE)[0] if matters else np.zeros(got.shape, bool)

    def is_neighbour(self, got: Array) -> Array:
        """Say where the result is the exact answer rounded up or down, as WGSL lets a single step be."""
        return np.asarray(np.abs(bits.widen(got) - self._survey[1]) < ulp(self._survey[1], self.dtype))

    def size(self, got: Array) -> ErrorSize | None:
        error, size = rms(bits.widen(got) - self.want), rms(self.want)
        return ErrorSize(error / size, rms(self.estimate.honest) / size) if size and error else None

    def allowance(self, accepted: Array) -> Allowance:
        """Give the model as numbers, for a saved file. They admit `accepted`, which is a result that passed."""
        if not self.dtype.is_float:
            return Allowance(self.value, np.minimum(self.value, accepted), np.maximum(self.value, accepted))
        estimate, exact = self._estimate(16), self._survey[1]
        reach = np.where(np.isfinite(exact), np.maximum(np.minimum(estimate.limit, self.gross) - self._ulp / 2, 0), 0)
        low, high = (bits.round_to(exact + sign * reach, self.dtype) for sign in (-1, 1))
        if (budget := self._pooled(estimate)) is not None:
            budget = np.where((accepted < low) | (accepted > high), np.nan, budget).astype(np.float64)
        return Allowance(self.value, np.minimum(low, accepted), np.maximum(high, accepted), budget)

    def largest_errors(self) -> Array:
        """Give for each element an error that an honest result is unlikely to pass anywhere."""
        estimate = self._estimate(16)
        if self._pooled(estimate) is None:
            return np.asarray(np.minimum(estimate.limit, self.gross))
        # The largest of n normal errors is about √(2 ln n) standard deviations.
        unluckiest = 1 + 1.4 * math.sqrt(2 * math.log(max(min(self.trace.fewest_sums, self.want.size), 1)))
        return np.asarray(np.maximum(estimate.budget, self._steps.rms * unluckiest))
