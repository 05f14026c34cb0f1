"""Hypotheses about a wrong result. Each recomputes what a kernel with that fault would give, and must match."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...core.errors import Error
from ...numerics import bits
from ...numerics.arithmetics import Naive
from ...numerics.bounds import Expected
from ...numerics.error_model import ErrorModel
from ...numerics.verdicts import Comparison, Verdict
from ...ops.spec.node import Node
from ...ops.spec.op import Op
from ..case import Case
from ..inputs import Given
from ..judging.faults import NARROW_FORMATS
from ..judging.standards import Standard


def _nan_as(value: float, x: Array) -> Array:
    return np.where(bits.is_nan(x), np.array(value, x.dtype), x) if dtypes.of(x).is_float else x


def _through(word: type, x: Array) -> Array:
    return x.astype(word).astype(x.dtype)


@dataclass
class Hypotheses:
    comparison: Comparison
    output: int
    standard: Standard

    @property
    def case(self) -> Case:
        return self.standard.case

    @property
    def op(self) -> Op:
        return self.case.declaration

    @property
    def node(self) -> Node:
        return self.case.node

    def test(self) -> Iterator[tuple[str, Array]]:
        """Give each fault with the elements that it would explain."""
        hypotheses: dict[str, Callable[[], Iterator[Expected]]] = {
            "NaN dropped": self._nan_dropped,
            "NaN taken as the winner": self._nan_wins,
            "last tie taken": self._last_tie,
            "int64 cut to 32 bits": self._low_word_only,
            "sign not extended": self._unsigned,
        }
        # Under a bound, the size of the error must be weighed too. And narrowing also flushes subnormals.
        if self._expected.accepts is None and self.comparison.counts[Verdict.WRONG]:
            for format_name in dict.fromkeys(each[0] for each in NARROW_FORMATS[:2]):
                hypotheses[f"operands narrowed to {format_name}"] = partial(self._narrowed, format_name)
        for name, predictions in hypotheses.items():
            # A user's function may refuse the altered inputs, and then that hypothesis has no evidence.
            with suppress(Error):
                yield name, np.any([self._confirmed(each) for each in predictions()], axis=0)
        yield from self.op.hypotheses(self.node, self.output, self._got).items()
        if (model := self.standard.models[self.output]) and model.dtype.is_float:
            yield "intermediate overflow", self._overflow(model)
            # These go by finite errors, so they say nothing of the others.
            if fault := self.standard.faults(self.output, self._got).cause():
                yield fault, np.isfinite(bits.widen(self._got) - model.want)

    @property
    def _got(self) -> Array:
        return self.comparison.got

    @cached_property
    def _expected(self) -> Expected:
        return self.case.cpu_answer[self.output]

    def _on(self, inputs: Sequence[Array]) -> Expected:
        return self.case.on(inputs).cpu_answer[self.output]

    def _on_each(self, dtype_fits: bool, change: Callable[[Array], Array]) -> Iterator[Expected]:
        """The reference on inputs that are changed where they have the op's dtype, and are not its axes."""
        if dtype_fits:
            yield self._on(
                [change(x) if self.op.is_data(self.node, at) else x for at, x in enumerate(self.node.inputs)]
            )

    def _whole_rows(self, where: Array) -> Array:
        return np.broadcast_to(np.all(where, axis=self._expected.row_axes, keepdims=True), self._got.shape)

    def _confirmed(self, predicted: Expected) -> Array:
        """Where the prediction is met, provided that it is met in most places where it predicts a mismatch."""
        if predicted.value.shape != self._got.shape:
            return np.zeros(self._got.shape, bool)
        met = self._whole_rows(predicted.agrees_with(self._got))
        foreseen = ~self._whole_rows(self._expected.agrees_with(predicted.value))
        # A kernel that is wrong everywhere else too has some other fault, which matches here by chance.
        elsewhere = self.comparison.verdicts[~foreseen & ~self.comparison.unwritten] == Verdict.WRONG.value
        met = met & (4 * np.count_nonzero(elsewhere) <= 3 * elsewhere.size)
        return np.asarray(met & foreseen & (3 * np.count_nonzero(met & foreseen) >= np.count_nonzero(foreseen)))

    def _with_nan_as(self, value: float) -> Iterator[Expected]:
        has_nan = any(bits.is_nan(x).any() for x in self.node.inputs)
        return self._on_each(has_nan, lambda x: _nan_as(value, x))

    def _nan_dropped(self) -> Iterator[Expected]:
        for neutral in self.op.neutral_values(self.node):
            yield from self._with_nan_as(neutral)

    def _nan_wins(self) -> Iterator[Expected]:
        if (alternative := self.op.alternative(self.node)) and self.op.picks_position:
            yield Expected(alternative.outputs[0].astype(self._got.dtype))

    def _last_tie(self) -> Iterator[Expected]:
        if self.node.attrs.get("select_last_index") == 0:
            last = replace(self.node, attrs={**self.node.attrs, "select_last_index": 1})
            yield replace(self.case, source=Given(last)).cpu_answer[0]
        elif self.op.picks_position and (axes := self._expected.row_axes):
            yield Expected(np.flip(self._on([np.flip(self.node.inputs[0], axes).copy()]).value, axes).copy())

    def _low_word_only(self) -> Iterator[Expected]:
        dtype = self.node.dtype
        for word in (np.int32, np.uint32):
            for cut in self._on_each(dtype.bits == 64 and not dtype.is_float, partial(_through, word)):
                yield cut
                yield Expected(_through(word, cut.value))

    def _unsigned(self) -> Iterator[Expected]:
        dtype = self.node.dtype
        # With no negative value there is no sign to extend, and an empty row's identity would match by chance.
        fits = dtype.kind == "int" and dtype.bits < 32 and any((x < 0).any() for x in self.node.inputs)
        for predicted in self._on_each(fits, lambda x: bits.bits_of(x).astype(np.int32)):
            yield Expected(predicted.value.astype(self._got.dtype))

    def _narrowed(self, format_name: str) -> Iterator[Expected]:
        for name, kept, narrow in NARROW_FORMATS:
            # Few values may match by chance, as flushed ones do.
            fits = name == format_name and kept < self.node.dtype.fraction_bits and np.unique(self._got).size > 2
            for predicted in self._on_each(fits, narrow):
                if predicted.value.shape == self._got.shape and predicted.agrees_with(self._got).all():
                    yield predicted

    def _overflow(self, model: ErrorModel) -> Array:
        """Say where the formula without its guards loses a finite answer on the way, and so did the kernel."""
        got, axes = bits.widen(self._got), self._expected.row_axes

        def lost(result: Array) -> Array:
            return np.asarray(np.any(~np.isfinite(result) & np.isfinite(model.want), axis=axes, keepdims=True))

        found = np.zeros(got.shape, bool)
        for dtype in dict.fromkeys((model.precision.arithmetic, model.precision)):
            if (naive := model.run(Naive(dtype))) is not None:
                # Dividing by a sum that has overflowed leaves zeros, and no infinity to show it.
                is_far = np.abs(naive - model.want) > np.abs(model.want) / 2
                is_same = self._whole_rows(bits.same_bits(self._got, bits.round_to(naive, model.dtype)))
                found |= (lost(naive) & lost(got)) | (is_far & is_same & ~bits.is_subnormal(model.value))
        return found
