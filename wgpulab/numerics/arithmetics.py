"""The ways in which a kernel may take a formula's steps: honestly, or with a known fault."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array, DType
from . import bits
from .accuracy import INHERITED, ROUNDED, Accuracy, roundoff, smallest_normal, ulp
from .blocks import blockwise
from .tracing import Arithmetic, Tracer, plain

# Over all mantissas, a rounding to nearest has this RMS, as a share of its largest relative error.
RMS_SHARE = 0.43
_MOST_SAMPLED_TERMS = 2**20  # So many terms of a matrix product are really added one by one.


@lru_cache(256)
def _hash_constants(seed: int) -> Array:
    return np.random.default_rng(seed).integers(2**63, size=2) * 2 + 1


def signs(values: Array, seed: int) -> Array:
    """Give 1 or -1 at random for each value. Equal values get the same sign, since they also round alike."""
    factor, salt = _hash_constants(seed)
    words = np.asarray(values, np.float64).view(np.int64)
    with np.errstate(over="ignore"):
        return np.asarray(((words ^ (words >> 29)) * factor + salt) >> 63 | 1)


def has_few_values(x: Array) -> bool:
    """Say whether a long sum's roundings will repeat, and so add up instead of cancelling."""
    return np.unique(x.flat[:4096]).size <= min(16, x.size // 4)


def _one_by_one(terms: Array, dtype: DType) -> Array:
    return np.cumsum(terms.astype(dtype.numpy), -1, dtype.numpy).astype(terms.dtype)


def _sampled_terms(a: Array, b: Array) -> tuple[Any, Array]:
    """Give some evenly spread elements of a @ b, as an index, and the terms of each."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, a.shape[-2], b.shape[-1])
    count = min(math.prod(shape), max(_MOST_SAMPLED_TERMS // a.shape[-1], 16))
    index = np.unravel_index(np.linspace(0, math.prod(shape) - 1, count).round().astype(int), shape)
    rows, columns = (np.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b.swapaxes(-1, -2)))
    return index, rows[index[:-1]] * columns[(*index[:-2], index[-1])]


@dataclass(eq=False)
class Honest(Tracer):
    """Each step is off by its RMS error, up or down at random, and each sum by that of adding one by one.

    A step whose result is exact stays so, which keeps a tie a tie.
    """

    accuracy: Accuracy
    accumulator: DType
    seed: int = 0
    gain: float = 1  # Every error is this many times its RMS.
    inexact_steps: int = field(default=0, init=False)

    def restarted(self) -> Tracer:
        self.inexact_steps = 0
        return super().restarted()

    def _moved(self, exact: Array, size: Any) -> Array:
        if not any(np.any(x, where=np.isfinite(x)) for x in (np.ravel(size)[:64], size)):
            return exact
        self.inexact_steps += 1
        return self._shifted(exact, size)

    @blockwise
    def _shifted(self, exact: Array, size: Any) -> Array:
        return np.asarray(exact + np.where(np.isfinite(size), size, 0) * self.gain * signs(exact, self.seed))

    @blockwise
    def _rounding(self, values: Array) -> Array:
        dtype = self.accuracy.dtype
        is_inexact = bits.round_to(values, dtype) != values
        return np.asarray(np.maximum(np.abs(values), smallest_normal(dtype)) * is_inexact * RMS_SHARE * roundoff(dtype))

    def load(self, x: Array) -> Any:
        is_narrowed = dtypes.of(x).is_float and dtypes.of(x).fraction_bits > self.accuracy.dtype.fraction_bits
        return self.hold(self.constant(bits.widen(x))) if is_narrowed else super().load(x)

    def constant(self, value: Any) -> Any:
        return self._moved(np.asarray(value), self._rounding(np.asarray(value)))

    def off_by(self, exact: Any, roundings: Any) -> Any:
        return self.hold(self._moved(plain(exact), plain(roundings) * roundoff(self.accumulator)))

    def step(self, function: str, operands: Sequence[Any], result: Array, repeats: Any = 1) -> Array:
        last = np.asarray(operands[-1] if operands else result)
        is_scaling = function == "divide" and last.size == 1 and np.abs(np.frexp(float(last.item()))[0]) == 0.5
        if function in ROUNDED or is_scaling or not operands or (function == "power" and np.all(last == 2)):
            return self._moved(result, self._rounding(result) * math.sqrt(repeats))
        wide = [np.asarray(x, result.dtype) for x in operands]
        if form := INHERITED.get(function):
            error = plain(form(*map(self.hold, wide))) - form(*wide)
            return np.asarray(result + np.where(np.isfinite(error), error, 0))
        return self._moved(result, self.accuracy.error(function, wide[0], result) * RMS_SHARE)

    def _added(self, exact: Array, usual: Array, real: Any = 0) -> Array:
        """A sum is off by its usual error, or by its real one if that is larger, so that luck cannot make it small."""
        # Sums of small whole numbers are exact in any order. A few of the others are enough to show that they are not.
        parts = np.ravel(exact)[:64], exact
        is_exact = all(not self._rounding(x).any() and is_short(x, self.accumulator).all() for x in parts)
        return self._moved(exact, self._error_of_sum(exact, usual, is_exact, real))

    @blockwise
    def _error_of_sum(self, exact: Array, usual: Array, is_exact: bool, real: Any) -> Any:
        return np.hypot(np.fmax(usual * (not is_exact), real), self._rounding(exact))

    def total(self, terms: Array) -> Array:
        exact, partial_sums = super().total(terms), _one_by_one(terms, self.accumulator)
        usual = np.sqrt(np.square(partial_sums[..., 1:]).sum(-1)) * (RMS_SHARE * roundoff(self.accumulator))
        real = np.abs(partial_sums[..., -1] - exact)
        # Were this piece added on to the others, its roundings would be of larger totals, and would not cancel later.
        pieces = max(self.chain / terms.shape[-1], 1)
        return self._added(exact, usual * math.sqrt(pieces), real * pieces ** (1 if has_few_values(terms) else 0.5))

    def prefixes(self, terms: Array) -> Array:
        exact = super().prefixes(terms)
        usual = np.sqrt(np.cumsum(np.square(exact), -1)) * (RMS_SHARE * roundoff(self.accumulator))
        return self._added(exact, usual, np.abs(_one_by_one(terms, self.accumulator) - exact))

    def _usual(self, function: Callable[..., Array], operands: Sequence[Array], lengths: Any) -> tuple[Array, Array]:
        """Give the sums, and their errors if the terms come in no special order.

        A partial sum is then a straight line to the total plus a random walk. Over the additions, the line's mean
        square is a third of the total's square, and the walk's is at most half of the terms' squares.
        """
        exact, squares = np.asarray(function(*operands)), function(*map(np.square, operands))
        return exact, self._walk(exact, squares, np.maximum(lengths, self.chain or 1) - 1)

    @blockwise
    def _walk(self, exact: Array, squares: Array, additions: Any) -> Any:
        adding = additions * (squares / 2 + np.square(exact) / 3) * roundoff(self.accumulator) ** 2
        return RMS_SHARE * np.sqrt(adding + squares * ((additions > 0) * roundoff(self.accuracy.dtype) ** 2))

    def contract(self, function: Callable[..., Array], operands: Sequence[Array], lengths: Any) -> Array:
        exact, usual = self._usual(function, operands, lengths)
        if all(map(has_few_values, operands)):
            # Each rounding may then be half an ULP of half the total, and on average is a quarter of that.
            usual = np.maximum(usual, np.abs(exact) * (roundoff(self.accumulator) * (lengths - 1) / 8))
        return self._added(exact, usual)

    def matmul(self, a: Array, b: Array) -> Array:
        exact, usual = self._usual(np.matmul, (a, b), a.shape[-1])
        index, terms = _sampled_terms(a, b)
        # Equal or sorted terms make the roundings add up.
        ratios = np.square((_one_by_one(terms, self.accumulator)[..., -1] - exact[index]) / usual[index])
        ratios = ratios[np.isfinite(ratios)]
        growth = np.sqrt(ratios.mean()) if ratios.size else 0
        return self._added(exact, usual, usual * growth)


def is_short(values: Array, dtype: DType) -> Array:
    """Say which values use at most two thirds of the dtype's digits, and so are probably meant exactly."""
    scaled = np.ldexp(np.frexp(values)[0], 2 * (dtype.fraction_bits + 1) // 3)
    return np.asarray(scaled == np.rint(scaled))


@dataclass(eq=False)
class Nudged(Arithmetic):
    """Each input element is larger or smaller by a share of itself, at random. No step is followed."""

    share: float
    seed: int
    one_in: int = 1  # Only one element in so many moves.
    inputs: list[Array] = field(default_factory=list, init=False)

    def load(self, x: Array) -> Any:
        wide, rng = super().load(x), np.random.default_rng([self.seed, len(self.inputs)])
        if not dtypes.of(x).is_float:
            return wide
        self.inputs.append(x)
        if self.one_in == 1:
            return wide * (1 - self.share + 2 * self.share * rng.integers(2, size=x.shape, dtype=np.int8))
        wide.flat[rng.choice(x.size, x.size // self.one_in, replace=False)] *= 1 + self.share
        return wide


@dataclass(eq=False)
class Naive(Tracer):
    """Every step has only the dtype's range, and the formula takes no care to stay inside it."""

    dtype: DType
    is_naive = True

    def _in_range(self, values: Array, largest: Array | None = None) -> Array:
        held = bits.round_to(values, self.dtype)
        overflows = largest is not None and np.isinf(bits.round_to(largest, self.dtype))
        return np.where(overflows, np.nan, np.where(np.isinf(held) | (held == 0), held, values))

    def step(self, function: str, operands: Sequence[Any], result: Array, repeats: Any = 1) -> Array:
        form = _exponential_tanh if function == "tanh" else INHERITED.get(function)
        if form and operands and function not in ("expit", "power"):
            return np.asarray(plain(form(*(self.hold(np.asarray(x, result.dtype)) for x in operands))))
        return self._in_range(result)

    def total(self, terms: Array) -> Array:
        # Some order of adding meets all the terms of one sign first.
        total = super().total(terms)
        return self._in_range(total, np.where((terms >= 0).all(-1), 0, (np.abs(terms).sum(-1) + np.abs(total)) / 2))

    def prefixes(self, terms: Array) -> Array:
        exact = super().prefixes(terms)
        return self._in_range(exact, np.maximum.accumulate(np.abs(exact), -1))

    def contract(self, function: Callable[..., Array], operands: Sequence[Array], lengths: Any) -> Array:
        return self._in_range(function(*operands), function(*map(np.abs, operands)))


def _exponential_tanh(x: Array) -> Array:
    return np.asarray((np.exp(2 * x) - 1) / (np.exp(2 * x) + 1))


@dataclass(eq=False)
class NarrowedProducts(Tracer):
    """Both operands of every matrix product are narrowed, as tensor cores narrow them."""

    narrow: Callable[[Array], Array]

    def contract(self, function: Callable[..., Array], operands: Sequence[Array], lengths: Any) -> Array:
        return super().contract(function, list(map(self.narrow, operands)), lengths)


@dataclass(eq=False)
class Reweighted(Tracer):
    """The terms of some sums are multiplied by weights, so that some are left out or all count for more."""

    weights: Callable[[int], Array]  # for a sum of this length
    only: int | None = None  # which of the formula's sums, if not all

    def _weighed(self, terms: Array) -> Array:
        applies = self.only in (None, len(self.lengths) - 1)
        return terms * self.weights(terms.shape[-1]) if applies else terms

    def total(self, terms: Array) -> Array:
        return super().total(self._weighed(terms))

    def prefixes(self, terms: Array) -> Array:
        return super().prefixes(self._weighed(terms))

    def matmul(self, a: Array, b: Array) -> Array:
        return super().matmul(self._weighed(a), b)


@dataclass(eq=False)
class Accumulating(Tracer):
    """Sums come from a function for their running totals. A large matrix product is sampled, and NaN elsewhere."""

    running: Callable[[Array], Array]

    @classmethod
    def in_dtype(cls, dtype: DType) -> "Accumulating":
        return cls(partial(_one_by_one, dtype=dtype))

    @classmethod
    def toward_zero(cls, dtype: DType) -> "Accumulating":
        def running(terms: Array) -> Array:
            exact = np.cumsum(terms, -1)
            return np.asarray(exact - np.cumsum(np.sign(exact) * ulp(exact, dtype), -1) / 2)

        return cls(running)

    def total(self, terms: Array) -> Array:
        return np.asarray(self.running(terms)[..., -1])

    def prefixes(self, terms: Array) -> Array:
        return self.running(terms)

    def matmul(self, a: Array, b: Array) -> Array:
        index, terms = _sampled_terms(a, b)
        result = np.full((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]), np.nan)
        result[index] = self.total(terms)
        return result
