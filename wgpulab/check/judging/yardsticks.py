"""How large an honest implementation's error is on one output, and how large a result's may therefore be."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import Error
from ...numerics import bits, bounds, stepwise
from ...numerics.accuracy import Accuracy, Driver, roundoff, ulp
from ...numerics.bounds import ErrorSize, Expected
from ...ops.spec.node import Node
from ...ops.spec.op import Op

# One element may be this many times further off than the whole output may be, in the root mean square.
_ONE_ELEMENT = 4
# No honest arithmetic excuses an error of more than this share of the result.
_GROSS = 1 / 8


def rms(values: Array) -> float:
    """Of those that are finite."""
    values = np.abs(values[np.isfinite(values)])
    largest = values.max(initial=0)
    return float(largest * np.sqrt(np.mean(np.square(values / largest)))) if largest else 0.0


def _margin(usual: float, samples: float) -> float:
    """The mean of few errors says little about their usual size."""
    return usual * (1 + 1.5 / math.sqrt(max(samples, 1)))


@dataclass(frozen=True)
class Estimate:
    """For each element, in the root mean square."""

    honest: Array
    allowed: Array
    sums: float = 1  # whose errors are independent of each other


@dataclass(eq=False)
class Yardstick:
    """For an output with sums in it. A worst-case bound on those admits narrowed operands, so here it only says how
    the elements' errors compare with each other. Their size comes from running the formula as a kernel would."""

    op: Op
    node: Node
    output: int
    expected: Expected

    @classmethod
    def of(cls, op: Op, node: Node, output: int, expected: Expected) -> "Yardstick | None":
        """None for an output that is exact, or whose tolerance is stated."""
        dtype = dtypes.of(expected.value)
        if not dtype.is_float or dtype.bits < 16 or not expected.value.size or expected.is_stated:
            return None
        if op.formula:
            return Elementwise(op, node, output, expected)
        return cls(op, node, output, expected) if expected.slack else None

    @property
    def dtype(self) -> DType:
        return dtypes.of(self.expected.value)

    @cached_property
    def want(self) -> Array:
        return bits.widen(self.expected.value)

    @cached_property
    def _ulp(self) -> Array:
        return ulp(self.want, self.dtype)

    @cached_property
    def _worst_case(self) -> Array:
        """If every step is rounded to the dtype."""
        assert self.expected.slack
        slack = np.broadcast_to(self.expected.slack(), self.want.shape).astype(self.want.dtype)
        return np.asarray(slack * (roundoff(self.dtype) / bounds.unit_roundoff(self.dtype)))

    def on(self, node: Node) -> Array | None:
        """The reference's answer for an altered node, unless it refuses that."""
        with suppress(Error):
            if (value := self.op.expect(node)[self.output].value).shape == self.want.shape:
                return bits.widen(value)
        return None

    def with_data(self, change: Callable[[Array], Array], among: Sequence[int] | None = None) -> Array | None:
        among = self.data if among is None else among
        return self.on(
            self.node.with_inputs([change(x) if at in among else x for at, x in enumerate(self.node.inputs)])
        )

    @cached_property
    def data(self) -> list[int]:
        """The positions of the inputs that hold real numbers."""
        return [at for at, x in enumerate(self.node.tensors) if x.dtype.is_float and x.dtype.bits >= 16]

    def run(self, arithmetic: stepwise.Arithmetic) -> Array | None:
        """The op's formula in this arithmetic, if it has one."""
        return np.asarray(self.expected.steps(arithmetic)).reshape(self.want.shape) if self.expected.steps else None

    @cached_property
    def _sensitivity(self) -> Array:
        """How far the answer moves when each input moves to a neighbouring value, as any other formula's rounds."""
        rng, squares = np.random.default_rng(0), np.zeros_like(self.want)

        def nudged(x: Array) -> Array:
            wide, dtype = bits.widen(x), dtypes.of(x)
            moved = bits.round_to(
                wide + ulp(wide, dtype) * (2 * rng.integers(2, size=x.shape, dtype=np.int8) - 1), dtype
            )
            return np.where(np.isfinite(moved) & (x != 0), moved, x)

        draws = 1 if self.want.size >= 64 else 4
        for _ in range(draws):
            if (answer := self.with_data(nudged)) is not None:
                squares += np.square(answer - self.want)
        return np.asarray(np.fmin(np.sqrt(squares / draws), self._worst_case))

    def _chains(self, driver: Driver) -> Estimate:
        """The part that grows with the length of the sums."""
        arithmetic = stepwise.Honest(Accuracy(self.dtype, driver))
        if (result := self.run(arithmetic)) is not None:
            error, sums = np.abs(result - self.want), min(arithmetic.fewest_sums, result.size)
            return Estimate(error, error * _margin(2, sums), sums)
        narrowing = bounds.unit_roundoff(self.dtype) / roundoff(self.dtype)  # since sums are in float32
        if self.op.longest_sum is None:  # the worst case is a few roundings, so it is near enough
            error = self._worst_case * (narrowing / 18)
        else:
            length = self.op.longest_sum(self.node)
            repeats = any(stepwise.has_few_values(self.node.inputs[at]) for at in self.data[:1])
            growth = max(math.sqrt(length) / 4, length / 16 if repeats else 0)
            error = np.hypot(self._sensitivity, self._ulp) * (growth * narrowing)
        return Estimate(error, error * _margin(3, error.size), error.size)

    def _estimate(self, chains: Estimate | None = None, sensitivity: Array | float = 0) -> Estimate:
        # The 16-bit floats have no digits to spare, and their kernels take few steps in them.
        steps, share = (2.5, 1) if self.dtype.bits >= 32 else (0.5, 0.5)
        allowed = np.hypot(steps * self._ulp, share * sensitivity) * _margin(3, self.want.size)
        honest = np.hypot(self._ulp / 3, sensitivity / 4)
        if chains is None:
            return Estimate(honest, allowed)
        return Estimate(np.hypot(honest, chains.honest), np.hypot(allowed, chains.allowed))

    @cached_property
    def _decent_chains(self) -> Estimate:
        return self._chains(Driver.DECENT)

    @cached_property
    def estimate(self) -> Estimate:
        return self._estimate(self._decent_chains, self._sensitivity)

    @property
    def independent_sums(self) -> float:
        return self._decent_chains.sums

    def _estimates(self) -> Iterator[Estimate]:
        """Each allows more and costs more than the one before, so a good result is spared the later ones."""
        yield self._estimate()
        yield self._estimate(self._decent_chains)
        yield self.estimate

    def _scale(self, estimate: Estimate) -> Array:
        """What each element's error is divided by before they are pooled. NaN for those with no long sum in them."""
        has_sums = self._worst_case > 2 * self._estimate().allowed
        return np.where(has_sums, np.maximum(self._worst_case, estimate.allowed), np.nan)

    def _limits(self, estimate: Estimate, scale: Array, pooled: float) -> Array:
        others = np.where(np.isnan(scale), self._worst_case, _ONE_ELEMENT * pooled * scale)
        return np.asarray(_ONE_ELEMENT * estimate.allowed + others)

    def limits(self) -> Array:
        """The most that each element may be off by."""
        scale = self._scale(self.estimate)
        return self._limits(self.estimate, scale, rms(self.estimate.allowed / scale))

    def _within(self, error: Array, estimate: Estimate) -> tuple[Array, float]:
        """Where the error is small enough, and the share of what is allowed that those elements use together."""
        scale = self._scale(estimate)
        pooled = rms(estimate.allowed / scale)
        inside = error <= self._limits(estimate, scale, pooled)
        # Only those inside count, so that a few gross errors do not fail the elements that are right.
        ratios = np.where(inside, error / scale, np.nan)
        used = rms(ratios) / pooled if pooled else 0.0
        return np.asarray(inside & ~(ratios > pooled) if used > 1 else inside), used

    def judge(self, got: Array) -> tuple[Array, float]:
        """Where a result is no worse than an honest one, and the share of the error allowed that it uses."""
        tight = self.expected.agrees_with(got)
        error = np.abs(bits.widen(got) - self.want)
        measurable = np.isfinite(error) & np.isfinite(self._worst_case) & (self._worst_case > 0)
        plausible = measurable & (tight | (error <= _GROSS * (np.abs(self.want) + rms(self.want))))
        for estimate in self._estimates():
            inside, used = self._within(np.where(plausible, error, np.nan), estimate)
            if inside[plausible].all() and used <= 0.5:
                break
        return np.where(measurable & np.isfinite(estimate.allowed), inside, tight), used

    def permits(self, driver: Driver, got: Array) -> Array:
        """Where a driver that takes this freedom can give the result."""
        if driver != Driver.POOR_BUILT_INS or not self.expected.steps:
            return np.zeros(got.shape, bool)
        estimate = self._estimate(self._chains(driver), self._sensitivity)
        inside, used = self._within(np.abs(bits.widen(got) - self.want), estimate)
        has_built_ins = rms(estimate.allowed) > 1.5 * rms(self.estimate.allowed)
        return np.asarray(inside & (used <= 1) & has_built_ins)

    def undefined(self) -> Array:
        """Where finite inputs give a NaN, as log(-1) does. WGSL lets a built-in give anything there."""
        are_finite = all(x.size and np.isfinite(x).all() for x in (self.node.inputs[at] for at in self.data))
        return np.asarray(np.isnan(self.want) & (are_finite and self.expected.steps is not None))

    @cached_property
    def weights(self) -> Array:
        """They put the elements' errors on one scale, on which 1 is what is allowed."""
        scale = np.fmax(self._worst_case, self.estimate.allowed)
        return np.asarray(1 / (scale * rms(self.estimate.allowed / scale)))

    def largest_errors(self) -> Array:
        """The largest of these is as large as an honest result's largest error is likely to be."""
        chains = self._decent_chains
        unluckiest = chains.honest * (1 + 1.4 * math.sqrt(2 * math.log(max(chains.sums, 1))))
        return np.asarray(np.maximum(self.estimate.allowed, unluckiest))

    def size(self, got: Array) -> ErrorSize | None:
        error, size = np.abs(bits.widen(got) - self.want), rms(self.want)
        if not (size and rms(error)):
            return None
        return ErrorSize(rms(error) / size, rms(self.estimate.honest) / size)


class Elementwise(Yardstick):
    """For a short formula, whose own worst case is tight enough for each element to be held to it."""

    def _on_driver(self, driver: Driver) -> Expected:
        return self.op.expect_formula(self.node, Accuracy(self.dtype, driver))

    @cached_property
    def _decent(self) -> Expected:
        return self._on_driver(Driver.DECENT)

    @cached_property
    def _worst_case(self) -> Array:
        assert self._decent.slack
        return np.asarray(np.fmin(self._decent.slack(), _GROSS * (np.abs(self.want) + 1)) + self._ulp)

    @cached_property
    def estimate(self) -> Estimate:
        return Estimate(np.maximum(self._worst_case / 8, self._ulp / 3), self._worst_case / 2)

    @property
    def independent_sums(self) -> float:
        return self.want.size

    def judge(self, got: Array) -> tuple[Array, float]:
        if (tight := self.expected.agrees_with(got)).all() or self.op.bound == "exact":
            return tight, 0
        return tight | (np.abs(bits.widen(got) - self.want) <= self._worst_case) & self._decent.agrees_with(got), 0.5

    def permits(self, driver: Driver, got: Array) -> Array:
        allowed = np.isfinite(bits.widen(got) - self.want) & self._on_driver(driver).agrees_with(got)
        # Under the library's bound even a decent built-in can miss, which the direction of rounding does not explain.
        return np.asarray(allowed & ~self._decent.agrees_with(got) if driver == Driver.ROUNDS_EITHER_WAY else allowed)

    def largest_errors(self) -> Array:
        return self._worst_case

    limits = largest_errors

    def undefined(self) -> Array:
        are_finite = np.all(np.broadcast_arrays(*map(np.isfinite, self.node.inputs)), axis=0)
        return np.asarray(np.isnan(self.want) & are_finite & (self.op.bound != "exact"))
