"""Faults that move a whole output a little. Each predicts a result, and the one that fits best is named."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from ...core.dtypes import BFLOAT16, FLOAT16, FLOAT32, Array
from ...core.errors import Error
from ...numerics import arithmetics, bits
from ...numerics.accuracy import ROUNDED, Accuracy
from ...numerics.bounds import rms
from ...numerics.error_model import ErrorModel
from ...ops.spec.node import Node
from ..case import Case

HALF_ACCUMULATOR = "half-precision accumulator"
_Prediction: TypeAlias = tuple[str, Array | None]
_BLOCKS = (4, 8, 16, 32, 64, 128, 256)  # that a loop may take, and then forget what is left over
_FEWEST_ELEMENTS = 4  # some factor fits any fewer
_SHORTEST_LONG_SUM = 128  # a shorter one may be added in float16
_BEYOND_DOUBT = 0.01  # a prediction that leaves so small a share of the error ends the search
_MOST_SUMS = 3  # of a formula, that are tried one at a time


def _cut(fraction_bits: int, rounds: bool, x: Array) -> Array:
    dropped = FLOAT32.fraction_bits - fraction_bits
    pattern = bits.bits_of(np.asarray(x, np.float32)) + np.uint32(rounds << (dropped - 1))
    return np.where(np.isfinite(x), bits.from_bits(pattern >> dropped << dropped, FLOAT32).astype(x.dtype), x)


# With their fraction bits. TF32 has float16's, so only the way that it is rounded tells them apart.
NARROW_FORMATS: list[tuple[str, int, Callable[[Array], Array]]] = [
    ("float16 or TF32", 10, partial(bits.through, FLOAT16)),
    ("bfloat16", 7, partial(bits.through, BFLOAT16)),
    ("TF32", 10, partial(_cut, 10, False)),
    ("TF32", 10, partial(_cut, 10, True)),
    ("bfloat16", 7, partial(_cut, 7, False)),
]


@dataclass(eq=False)
class KnownFaults:
    """Tries each fault on one output of a case."""

    case: Case
    output: int
    model: ErrorModel
    result: Array

    def _on(self, node: Node) -> Array | None:
        """Give the reference's answer for an altered node, unless it refuses that."""
        with suppress(Error):
            if (value := self.case.declaration.expect(node)[self.output].value).shape == self.result.shape:
                return bits.widen(value)
        return None

    def _with_data(self, change: Callable[[Array], Array], among: Sequence[int] | None = None) -> Array | None:
        node, among = self.case.node, self._data if among is None else among
        return self._on(node.with_inputs([change(x) if at in among else x for at, x in enumerate(node.inputs)]))

    @cached_property
    def _data(self) -> list[int]:
        """These are the positions of the inputs that hold real numbers."""
        return [at for at, x in enumerate(self.case.node.tensors) if x.dtype.is_float and x.dtype.bits >= 16]

    @cached_property
    def _weights(self) -> Array:
        return 1 / self.model.estimate.budget

    @cached_property
    def _got(self) -> Array:
        return bits.widen(self.result)

    def _distance(self, a: Array, b: Array) -> float:
        """Give the distance as a share of the error model's budget."""
        return rms((a - b) * self._weights)

    @cached_property
    def _error(self) -> float:
        return self._distance(self._got, self.model.want)

    def _left(self, predicted: Array | None) -> tuple[float, float]:
        """The error that a prediction leaves, and its share of the error of the elements that it predicts."""
        if predicted is None:
            return np.inf, np.inf
        rounded = bits.widen(bits.round_to(predicted, self.model.dtype))
        if (np.isinf(rounded) & np.isfinite(self._got)).any():
            return np.inf, np.inf
        before = self._distance(np.where(np.isfinite(rounded), self._got, np.nan), self.model.want)
        left = self._distance(self._got, rounded)
        return (left, left / before) if before else (np.inf, np.inf)

    def _best(self, predictions: Iterable[_Prediction], most_share: float = 0.5, most_left: float = 1) -> str | None:
        """An earlier prediction is the simpler one, so a later one must be clearly better."""
        best, least = None, np.inf
        for name, predicted in predictions:
            left, share = self._left(predicted)
            # An elementwise op's own bound lets a kernel round more near a zero than its formula does.
            is_honest_rest = left <= most_left or (self.model.formula.is_fixed and share < _BEYOND_DOUBT)
            if share <= most_share and is_honest_rest and share < 0.8 * least:
                best, least = name, share
            if least < _BEYOND_DOUBT:
                break
        return best

    def cause(self) -> str | None:
        """Name the fault that fits a result which has failed."""
        if not (self._error and rms(self._got)):  # too many faults give zeros
            return None
        is_gross = rms(self._got - self.model.want) > rms(self.model.want) / 4
        narrowed, again = itertools.tee(() if is_gross else self._narrowed())
        # Where two fit to within honest rounding, the one with less to choose is the likelier.
        sums = itertools.chain(self._missing_terms(), self._miscounted())
        searches = narrowed, sums, self._settings(), self._epsilons(), self._factors()
        found = next(filter(None, map(self._best, searches)), None) or self._half_accumulator()
        if found or self._got.size < 8:
            return found
        # Rounding errors are as good as random, so a large part of them is not matched by chance.
        return self._best(again, 0.8 if self._got.size >= 64 else 0.5, np.inf)

    def hide_in(self, used: float) -> bool:
        """Say whether a result that uses this share of its budget is too like a fault's to be honest."""
        model, suspects = self.model, list[Array | None]()
        if self._got.size < _FEWEST_ELEMENTS:
            return False
        error, size = rms(self._got - model.want), rms(model.want)
        for _, kept, narrow in NARROW_FORMATS:
            if kept < model.precision.fraction_bits and error > size * 2.0 ** -(kept + 3.5):
                suspects.append(self._with_data(narrow))
        if model.precision.bits >= 32 and error > size * 2.0**-12:  # as a long DFT is allowed
            suspects += (predicted for _, predicted in self._missing_terms())
        # One row's honest rounding is a factor too, and so can match a small epsilon by chance.
        is_long_half = model.precision == FLOAT16 and self._longest_sum >= _SHORTEST_LONG_SUM
        margin = 1.1 + 1.7 / np.sqrt(min(model.trace.fewest_sums, self._got.size))
        if used > 0.25 and (self._usual_epsilons or is_long_half) and error > margin * rms(model.estimate.honest):
            suspects += map(self._with_epsilon, self._usual_epsilons)
            if is_long_half:
                suspects.append(model.run(arithmetics.Accumulating.in_dtype(FLOAT16)))
        # An honest loop that adds one by one uses up to half, and there only a very close match counts.
        return any(self._left(each)[1] <= (0.4 if used >= 0.5 else 0.15) for each in suspects)

    def rounded_the_other_way(self) -> Array:
        """WGSL lets each step round up or down. Say where one step did, or whether a long sum did throughout."""
        if self.model.formula.is_fixed:
            is_one_step = self.case.declaration.bound == "exact" and self.model.trace.functions <= ROUNDED
            return self.model.is_neighbour(self.result) & is_one_step
        return np.asarray(np.isfinite(self._got) & (bool(self._lengths) and self._rounds_toward_zero()))

    def _rounds_toward_zero(self) -> bool:
        predicted = self.model.run(arithmetics.Accumulating.toward_zero(self.model.dtype.arithmetic))
        if self._got.size < _FEWEST_ELEMENTS or (share := self._left(predicted)[1]) > 0.25:
            return False
        # A variance that comes out a little low also looks like a smaller epsilon.
        return all(share < self._left(self._with_epsilon(each))[1] for each in self._usual_epsilons)

    @property
    def _lengths(self) -> list[int]:
        return self.model.trace.lengths

    @property
    def _longest_sum(self) -> int:
        return max(self._lengths, default=0)

    @cached_property
    def _has_fractions(self) -> bool:
        """Results of whole numbers land on float16 values by chance."""
        inputs = (self.case.node.inputs[at] for at in self._data)
        return any((x != np.round(x)).any() for x in inputs)

    def _narrowed(self) -> Iterator[_Prediction]:
        model = self.model
        formats = [(name, narrow) for name, kept, narrow in NARROW_FORMATS if kept < model.precision.fraction_bits]
        large = [at for at in self._data if self.case.node.tensors[at].size > 1]
        choices = dict.fromkeys(map(tuple, (self._data, large[:2], large[:1], large[1:2])))
        for name, narrow in formats:
            for among in filter(None, choices):
                yield f"operands narrowed to {name}", self._with_data(narrow, among)
            if len(self._lengths) > 1:
                yield f"operands narrowed to {name}", model.run(arithmetics.NarrowedProducts(narrow))
        # A round number such as 1 fits every format, so it shows none.
        has_digits = (np.ldexp(np.frexp(bits.widen(self._got))[0], 3) % 1 > 0).any()
        for name, narrow in formats[:2] if self._has_fractions and has_digits else ():
            yield f"result narrowed to {name.split()[0]}", narrow(model.want)
            if (narrowed := self._with_data(narrow)) is not None:
                yield f"operands narrowed to {name.split()[0]}, and the result too", narrow(narrowed)

    def _half_accumulator(self) -> str | None:
        """Adding in float16 one by one gives this result; or in another order, by the size of the error."""
        model = self.model
        if self._longest_sum < 2:
            return None
        if self._left(model.run(arithmetics.Accumulating.in_dtype(FLOAT16)))[1] <= 0.5:
            return HALF_ACCUMULATOR
        others = model.run(arithmetics.Reweighted(np.zeros)) if model.dtype != FLOAT16 else None
        sums = self._got if others is None else self._got - others
        noise = model.estimate.budget / 100 + 2.0**-23 * np.abs(self._got)
        are_halves = any((np.abs(bits.through(FLOAT16, x) - x) <= noise).all() for x in (self._got, sums))
        usual = model.run(arithmetics.Honest(Accuracy(FLOAT16), FLOAT16))
        if usual is None:
            return None
        ratio = self._error / (self._distance(usual, model.want) or np.inf)
        # Only a wider result shows that it held halves, which may then have been added as a tree, or truncated.
        least, most = (1 / 4, 2) if model.dtype == FLOAT16 else (1 / 50, 2 * np.sqrt(self._longest_sum))
        are_halves = are_halves and rms(self._got - model.want) < rms(model.want) / 4
        return HALF_ACCUMULATOR if self._has_fractions and are_halves and least <= ratio <= most else None

    def _fit(self, predict: Callable[[float], Array | None], right: float, other: float) -> float:
        """The parameter whose prediction is nearest to the result, by the secant method."""
        weights, before = self._weights, self.model.want
        for _ in range(4):
            if (after := predict(other)) is None:
                break
            slope, left = (after - before) * weights, (self._got - after) * weights
            usable = np.isfinite(slope) & np.isfinite(left)
            step = np.sum(slope * left, where=usable) / np.sum(slope * slope, where=usable)
            if not np.isfinite(step):
                break
            right, other, before = other, float(other + step * (other - right)), after
            if abs(step) < 0.02:
                break
        return other

    def _with(self, **settings: object) -> Array | None:
        node = self.case.node
        return self._on(replace(node, attrs={**node.attrs, **settings}))

    def _with_epsilon(self, epsilon: float) -> Array | None:
        return self._with(epsilon=epsilon)

    @property
    def _usual_epsilons(self) -> list[float]:
        own = self.case.node.attrs.get("epsilon")
        return [each for each in (0, 1e-6, 1e-5, 2 * own) if not np.isclose(each, own, 0.01, 0)] if own else []

    def _epsilons(self) -> Iterator[_Prediction]:
        own = self.case.node.attrs.get("epsilon")
        if isinstance(own, float) and self._got.size >= _FEWEST_ELEMENTS:
            fitted = self._fit(self._with_epsilon, own, own + 1e-3)
            # The fit is only as good as the kernel's rounding, and people choose round numbers.
            nearest = 10.0 ** round(np.log10(fitted)) if fitted > own / 20 else 0
            rounder = [nearest, *(float(f"{max(fitted, 0):.{digits}g}") for digits in (1, 3))]
            epsilon = next((x for x in rounder if abs(x - fitted) <= 0.15 * abs(own - fitted)), nearest)
            yield f"another epsilon ({epsilon:g}{'' if epsilon else ', or none'})", self._with_epsilon(epsilon)

    def _each_sum(self) -> list[int | None]:
        count = len(self._lengths)
        return [None, *(range(count) if 1 < count <= _MOST_SUMS else ())] if count else []

    def _missing_terms(self) -> Iterator[_Prediction]:
        model = self.model
        tails = {1, *(length % block for length in set(self._lengths) for block in _BLOCKS)} - {0, *self._lengths}
        parts = {"the first": slice(1)} | {f"the last {n}".removesuffix(" 1"): slice(-n, None) for n in sorted(tails)}
        for only, (which, part) in itertools.product(self._each_sum(), parts.items()):
            yield f"a missing term ({which} of a sum)", model.run(arithmetics.Reweighted(partial(_without, part), only))
        for at in self._data[1:]:
            if np.any(zeroed := self._with_data(np.zeros_like, [at])):
                yield f"a missing term (input {self.case.node.formals[at].name})", zeroed
        for at in self._data[:2] if model.has_sums else ():
            for axis, size in enumerate(self.case.node.tensors[at].shape):
                for which, place in (("last", -1), ("first", 0)) if size > 1 else ():
                    zeroed = self._with_data(partial(_zeroed, axis, place), [at])
                    yield f"a missing term (the {which} along axis {axis} of {self.case.node.formals[at].name})", zeroed

    def _miscounted(self) -> Iterator[_Prediction]:
        model = self.model
        for only in self._each_sum():
            for name, power in (("n − 1", 1), ("n + 1", -1)):
                predicted = model.run(arithmetics.Reweighted(partial(_over_fewer, power), only))
                yield f"a constant factor (a mean over {name})", predicted

    def _factors(self) -> Iterator[_Prediction]:
        model = self.model
        if np.unique(model.want[np.isfinite(model.want)]).size < _FEWEST_ELEMENTS:
            return
        factor = self._fit(lambda factor: model.want * factor, 1, 2)
        if abs(factor) > 1e-6:
            yield f"a constant factor ({factor:.7g})", model.want * factor
        for at in self._data[:3]:

            def scaled(factor: float, at: int = at) -> Array | None:
                return self._with_data(lambda x: np.asarray(bits.widen(x) * factor).astype(x.dtype), [at])

            if abs(factor := self._fit(scaled, 1, 1.25)) > 1e-6:
                name = self.case.node.formals[at].name if self.case.declaration.is_in_onnx else at
                yield f"a constant factor ({factor:.7g}, on input {name})", scaled(factor)

    def _settings(self) -> Iterator[_Prediction]:
        node = self.case.node
        for name, choices in self.case.declaration.choices.items():
            for choice in choices(node.version) if name in node.attrs else ():
                if choice != node.attrs[name]:
                    yield f"another setting ({name}={choice})", self._with(**{name: choice})


def _without(part: slice, length: int) -> Array:
    weights = np.ones(length)
    weights[part] = 0
    return weights


def _over_fewer(fewer: int, length: int) -> Array:
    return np.asarray(length / max(length - fewer, 1))


def _zeroed(axis: int, place: int, x: Array) -> Array:
    x = x.copy()
    np.moveaxis(x, axis, 0)[place] = 0
    return x
