"""Why a result is off. Each hypothesis recomputes what a kernel with that fault would give, and must match."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...core.errors import Error
from ...numerics import bits, verdicts
from ...numerics.bounds import Expected
from ...numerics.verdicts import Comparison, Verdict
from ...ops.spec.node import Node
from ...ops.spec.op import Op
from ...program.job import JUNK_BYTE
from ...program.plan import MAX_WORKGROUPS_PER_DIMENSION
from ...simulator.sanitizer.diagnosis import UNEXPLAINED
from ..case import Case
from ..inputs import Given
from ..judging.faults import NARROW_FORMATS, Diagnosis
from ..judging.yardsticks import Yardstick

VARIES = "result varies between runs"
_RERUNS = 3


class Cause(str):
    """The name of a fault that would give the mismatches seen. It is a string.

    A cause is evidence and not proof, since another fault can give the same values.

    Attributes:
        elements: How many mismatches it accounts for.

    Examples:
        >>> (cause,) = wl.check("Softmax", [1000.0, 1000.0], variant="naive").causes
        >>> cause, cause.elements
        ('intermediate overflow', 2)
    """

    elements: int = 0

    @classmethod
    def of(cls, name: str, elements: int) -> "Cause":
        cause = cls(name)
        cause.elements = elements
        return cause


@dataclass(frozen=True)
class Run:
    """What ran. A bare diff of two arrays has none."""

    case: Case
    rerun: Callable[[bool], Sequence[Array]] | None  # given True, the outputs start as zeros


def explain(comparisons: Sequence[Comparison], run: Run | None) -> list[Cause]:
    totals: dict[str, int] = {}
    for output, comparison in enumerate(comparisons):
        left = failing = comparison.verdicts > Verdict.CLOSE.value
        found = list(_from_the_comparison(comparison))
        if run is not None and (failing & ~comparison.unwritten).any():
            with np.errstate(all="ignore"):
                found += _Hypotheses(comparison, output, run.case).test()
        for _, explained in found:
            left = left & ~explained
        # Reruns cost the most, so they are kept for what no other hypothesis accounts for.
        name, changed = _rerun(comparison.got, output, run) if left.any() else (VARIES, left)
        found += [(name, left & changed), (UNEXPLAINED, left & ~changed)]
        for name, explained in found:
            if count := int(np.count_nonzero(explained & failing)):
                totals[name] = totals.get(name, 0) + count
        if comparison.overrun_bytes:
            totals["write past the end"] = 0
    return [Cause.of(name, count) for name, count in totals.items()]


def _rerun(got: Array, output: int, run: Run | None) -> tuple[str, Array]:
    """Where the result changes: from run to run, or else with what the output held beforehand."""
    changed = np.zeros(got.shape, bool)
    if run is not None and run.rerun is not None:
        with suppress(Error):
            for _ in range(_RERUNS):
                changed |= ~bits.same_bits(got, run.rerun(False)[output])
            if not changed.any():
                return "output read before it is written", ~bits.same_bits(got, run.rerun(True)[output])
    return VARIES, changed


def _from_the_comparison(comparison: Comparison) -> Iterator[tuple[str, Array]]:
    names = {
        verdicts.FLUSHED: "subnormals flushed",
        verdicts.ZERO_SIGN: "sign of zero lost",
        verdicts.BUILT_IN: "inexact built-in",
        verdicts.ROUNDING: "rounding direction",
        verdicts.WIDE_ANGLE: "sin or cos outside ±π",
        verdicts.UNDEFINED: "argument outside a built-in's domain",
    }
    for freedom, where in comparison.freedoms.items():
        yield names[freedom], where
    got, dtype = comparison.got, dtypes.of(comparison.got)
    if dtype.bits >= 32:  # narrower values would match by chance
        yield "read past the end", bits.bits_of(got) == int.from_bytes(bytes([JUNK_BYTE]) * dtype.size)
    if dtype.is_float:  # shaders often spell the limit with a few digits only
        is_limit = np.isfinite(got) & (np.abs(bits.widen(got)) >= 0.99 * dtype.limits[1])
        yield "finite stand-in for infinity", is_limit & np.isinf(comparison.want) & ~comparison.unwritten
    unwritten = comparison.unwritten
    if not unwritten.any():
        return
    flat, rows = unwritten.reshape(-1), unwritten.reshape(-1, unwritten.shape[-1] if unwritten.ndim else 1)
    first = int(np.argmax(flat))
    if first and first % MAX_WORKGROUPS_PER_DIMENSION == 0 and flat[first:].all():
        yield "rows past the dispatch limit unwritten", unwritten
    elif flat[first:].all() or (rows == np.maximum.accumulate(rows[0])).all():
        yield "tail unwritten", unwritten
    else:
        yield "elements unwritten", unwritten


def _nan_as(value: float, x: Array) -> Array:
    return np.where(bits.is_nan(x), np.array(value, x.dtype), x) if dtypes.of(x).is_float else x


def _through(word: type, x: Array) -> Array:
    return x.astype(word).astype(x.dtype)


@dataclass
class _Hypotheses:
    comparison: Comparison
    output: int
    case: Case

    @property
    def op(self) -> Op:
        return self.case.declaration

    @property
    def node(self) -> Node:
        return self.case.node

    def test(self) -> list[tuple[str, Array]]:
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
        found = []
        for name, predictions in hypotheses.items():
            # A user's function may refuse the altered inputs; then that hypothesis has no evidence.
            with suppress(Error):
                found.append((name, np.any([self._confirmed(each) for each in predictions()], axis=0)))
        found += self.op.hypotheses(self.node, self.output, self._got).items()
        if self.op.textbook and self.node.dtype.is_float and dtypes.of(self._got).is_float and self.output == 0:
            with suppress(Error):
                # On sizes too: another order of adding may meet the terms of one sign first.
                sizes = [np.abs(x) if self.op.is_data(self.node, at) else x for at, x in enumerate(self.node.inputs)]
                nodes = [self.node, *([self.node.with_inputs(sizes)] if self.op.bound.endswith("sum") else [])]
                overflow = np.any([self._overflow(self.op.textbook(n, self.node.dtype.arithmetic)) for n in nodes], 0)
                found.append(("intermediate overflow", overflow))
        left = (self.comparison.verdicts == Verdict.WRONG.value) & ~self.comparison.unwritten
        for _, explained in found:
            left = left & ~explained
        if left.any() and (stick := Yardstick.of(self.op, self.node, self.output, self._expected)):
            # It goes by finite errors, so it says nothing of the others.
            left &= np.isfinite(bits.widen(self._got) - stick.want)
            if left.any() and (fault := Diagnosis(stick, self._got).cause()):
                found.append((fault, left))
        return [(name, where & ~self.comparison.unwritten) for name, where in found]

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

    def _overflow(self, textbook: Array) -> Array:
        """Where the plain formula loses a finite result to an infinity on the way, and so did the kernel."""
        axes, want = self._expected.row_axes, self.comparison.want

        def lost(result: Array) -> Array:
            return np.asarray(np.any(~np.isfinite(result) & np.isfinite(want), axis=axes, keepdims=True))

        same_fate = lost(self._got) | self._whole_rows(bits.same_bits(self._got, textbook.astype(self._got.dtype)))
        return np.broadcast_to(lost(textbook) & same_fate, self._got.shape)
