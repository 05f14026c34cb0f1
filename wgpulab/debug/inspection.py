"""Looking closely at one output of a Report."""

import itertools
import operator
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..check.results.report import Mismatch, Report, describe_element
from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import Error, InputError, brief
from ..numerics import bits
from ..numerics.verdicts import Verdict
from .tracing.answers import Origin
from .tracing.trace import Trace, trace

_Index = tuple[int, ...]
_FEEDS_SHOWN = 12
_BIN_EDGES = (1, 2, 4, 16, 256, 4096, 65536)
_NO_DISTANCE = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class Feed:
    """The elements of one input that an output element was computed from.

    Attributes:
        input: Which of the op's inputs it is, counting from 0.
        count: How many of its elements were used.
        values: Those elements as text, by index. Of more than a dozen, only a dozen are here, with the special and
            extreme values among them.
        offsets: The flat offsets of them all.

    Examples:
        >>> (feed,) = wl.inspect(wl.check("ReduceMax", np.int32([[1, 2], [3, 4]]), axes=[1])).element((1, 0)).feeds
        >>> feed.values
        {(1, 0): '3', (1, 1): '4'}
    """

    input: int
    count: int
    values: dict[_Index, str]
    offsets: Array = field(repr=False, compare=False)  # of them all


@dataclass(frozen=True)
class Element:
    """One element of an output, in detail.

    Attributes:
        values: Its value and bits on the CPU and on the GPU, and its verdict.
        cpu_fields: The sign, exponent and mantissa of the expected value, in binary.
        gpu_fields: The same for the GPU's value.
        feeds: The input elements that it was computed from.

    Examples:
        >>> element = wl.inspect(wl.check("Neg", [2.0])).element(0)
        >>> element.gpu_fields["sign"], element.gpu_fields["exponent"]
        ('1', '10000000')
    """

    values: Mismatch
    cpu_fields: dict[str, str]  # sign, exponent and mantissa, in binary
    gpu_fields: dict[str, str]
    feeds: list[Feed]


class Inspection:
    """A close look at one output of a Report. `wl.inspect` returns one.

    Attributes:
        report: The Report.
        output: Which of its outputs is inspected.

    Examples:
        >>> inspection = wl.inspect(wl.diff(np.int32([1, 5, 3]), np.int32([1, 2, 3])))
        >>> inspection.ulp_histogram
        {'0': 2, '2–3': 1}
        >>> inspection.smallest_tolerance["ulps"]
        3
    """

    def __init__(self, report: Report, output: int = 0) -> None:
        if not isinstance(report, Report):
            raise InputError(f"wl.inspect takes a Report, not {brief(report)}.")
        if not isinstance(output, int | np.integer) or output not in range(len(report.comparisons)):
            raise InputError(
                f"output must be a number from 0 to {len(report.comparisons) - 1}, not {brief(output)}.", "output"
            )
        self.report, self.output = report, output
        self._comparison = report.comparisons[output]
        self._origins: dict[int, Origin] = {}

    def index_of(self, offset: Any) -> _Index:
        return tuple(map(int, np.unravel_index(offset, self._comparison.got.shape)))

    def offset_of(self, index: Any) -> int:
        shape = self._comparison.got.shape
        try:
            listed = tuple(map(operator.index, index if isinstance(index, tuple | list) else [index]))
            return int(np.ravel_multi_index(listed, shape)) if listed or shape else 0
        except (TypeError, ValueError):
            raise InputError(f"{brief(index)} is not an index into the output, of shape {shape}.", "index") from None

    @cached_property
    def _inexact(self) -> Array:
        return np.flatnonzero(self._comparison.verdicts)

    @cached_property
    def _distances(self) -> Array:
        """ULPs for each inexact element. One that is unwritten or NaN on one side is as far as can be."""
        got, want, unwritten = (
            x.reshape(-1)[self._inexact]
            for x in (self._comparison.got, self._comparison.want, self._comparison.unwritten)
        )
        return np.where(bits.is_nan(got) | bits.is_nan(want) | unwritten, _NO_DISTANCE, bits.ulps(got, want))

    @cached_property
    def _stops(self) -> Array:
        """Where to look: the elements that fail, or if none does, those that are only close."""
        failing = self._comparison.verdicts.reshape(-1)[self._inexact] > Verdict.CLOSE.value
        return self._inexact[failing] if failing.any() else self._inexact

    def next_mismatch(self, after: Any = None) -> _Index | None:
        """Find the next element that fails, or if none fails, the next that is only close.

        Parameters:
            after: The index to search on from. The search starts again at the beginning when it reaches the end.

        Returns:
            An index, or None if every element is exact.

        Examples:
            >>> inspection = wl.inspect(wl.diff([1, 0, 3, 0], [1, 2, 3, 4]))
            >>> inspection.next_mismatch(), inspection.next_mismatch(after=1)
            ((1,), (3,))
        """
        if not len(self._stops):
            return None
        position = 0 if after is None else np.searchsorted(self._stops, self.offset_of(after), "right")
        return self.index_of(self._stops[position % len(self._stops)])

    def worst_mismatch(self) -> _Index | None:
        """Find the element that is furthest off, among those with the worst verdict.

        Returns:
            An index, or None if every element is exact.

        Examples:
            >>> wl.inspect(wl.diff([1, 0, 3, 0], [1, 2, 3, 4])).worst_mismatch()
            (3,)
        """
        if not len(self._inexact):
            return None
        verdicts = self._comparison.verdicts.reshape(-1)[self._inexact]
        candidates = np.flatnonzero(verdicts == verdicts.max())
        return self.index_of(self._inexact[candidates[np.argmax(self._distances[candidates])]])

    @cached_property
    def ulp_histogram(self) -> dict[str, int]:
        """How many elements lie at each distance from the expected value, in ULPs."""
        measurable = self._distances[self._distances != _NO_DISTANCE]
        counts = np.bincount(np.searchsorted(np.array(_BIN_EDGES, np.uint64), measurable, "right"), minlength=1)
        counts[0] += self._comparison.got.size - len(self._inexact)
        spans = (f"{low:,}–{high - 1:,}" for low, high in itertools.pairwise(_BIN_EDGES[1:]))
        labels = ["0", "1", *spans, f"{_BIN_EDGES[-1]:,} or more"]
        found = dict(zip(labels, counts.tolist(), strict=False)) | {
            "NaN or unwritten": len(self._inexact) - len(measurable)
        }
        return {label: count for label, count in found.items() if count}

    @cached_property
    def smallest_tolerance(self) -> dict[str, float] | None:
        """The least `atol`, `rtol` and `ulps` that would each pass on its own. It is None if no tolerance would."""
        got, want = (x.reshape(-1)[self._inexact] for x in (self._comparison.got, self._comparison.want))
        if (self._distances == _NO_DISTANCE).any() or not (np.isfinite(got).all() and np.isfinite(want).all()):
            return None
        with np.errstate(all="ignore"):
            gaps = (
                np.abs(bits.widen(got) - bits.widen(want)) if dtypes.of(got).is_float else self._distances.astype(float)
            )
            ratios = np.where(gaps == 0, 0, gaps / np.abs(bits.widen(want)))
        least = {"atol": float(gaps.max(initial=0)), "rtol": float(ratios.max(initial=0))}
        # One step up, so that rounding in the comparison cannot turn it down.
        least = {name: float(np.nextafter(value, np.inf)) if value else 0.0 for name, value in least.items()}
        return {name: value for name, value in least.items() if value < np.inf} | {
            "ulps": int(self._distances.max(initial=0))
        }

    def repeat(self, runs: int = 10) -> int:
        """Run the kernel again, to see whether its result varies.

        Parameters:
            runs: How many more times to run it.

        Returns:
            The number of elements that did not have the same bits every time.

        Examples:
            >>> wl.inspect(wl.check("Relu")).repeat(runs=3)
            0
        """
        if not isinstance(runs, int) or runs < 1:
            raise InputError(f"runs must be a whole number, 1 or more, not {brief(runs)}.", "runs")
        if (launch := self.report.launch) is None:
            raise InputError("This Report compares two arrays, so there is nothing to run again.")
        wanted, varies = [each.want for each in self.report.comparisons], np.zeros(self._comparison.got.shape, bool)
        for _ in range(runs):
            varies |= ~bits.same_bits(launch.run_against(wanted)[self.output][0].array, self._comparison.got)
        return int(np.count_nonzero(varies))

    @cached_property
    def trace(self) -> Trace:
        return trace(self.report)

    @property
    def is_traceable(self) -> bool:
        """An engine's buffers are not ours to see."""
        return bool(self.report.launch and self.report.launch.shown_job and self.report.launch.passes)

    def origin(self, index: Any) -> Origin:
        """Find the thread and the line that wrote an element, by running the shader in the simulator.

        Parameters:
            index: The element's index in the output.

        Examples:
            >>> origin = wl.inspect(wl.check("Relu", shape=8, variant="naive")).origin(5)
            >>> print(origin.thread)
            thread 5 of workgroup 0
        """
        offset = self.offset_of(index)
        if offset not in self._origins:
            self._origins = {offset: self.trace.origin(offset, self.output)}
        return self._origins[offset]

    def element(self, index: Any, *, simulate: bool = True) -> Element:
        """Give an element's values and bits, and the inputs that it was computed from.

        Parameters:
            index: The element's index in the output.
            simulate: Whether to trace the shader for the inputs, if the op's definition does not name them.

        Examples:
            >>> wl.inspect(wl.check("Neg", np.int32([7, 8]))).element(1).values.gpu
            '-8'
        """
        index = self.index_of(self.offset_of(index))
        want, got = (np.asarray(x[index]) for x in (self._comparison.want, self._comparison.got))
        return Element(
            describe_element(self.output, self._comparison, index),
            bits.fields(want),
            bits.fields(got),
            self._feeds(index, simulate),
        )

    @cached_property
    def _unpacked(self) -> Mapping[int, Array]:
        case = self.report.case
        return case.declaration.unpacked(case.node) if case else {}

    def _feeds(self, index: _Index, simulate: bool) -> list[Feed]:
        if (case := self.report.case) is None:
            return []
        fed: Mapping[int, Array] = {}
        if self.output == 0 and case.declaration.feeds:
            fed = case.declaration.feeds(case.node, index)
        elif simulate and self.is_traceable:
            with suppress(Error):  # too large to simulate, so nothing is claimed
                # The trace counts in a packed input's bytes, which are not what is shown.
                fed = {at: x for at, x in self.origin(index).offsets.items() if at not in self._unpacked}
        return [_feed(at, self._unpacked.get(at, case.inputs[at]), offsets) for at, offsets in fed.items()]


def _feed(position: int, x: Array, offsets: Array) -> Feed:
    shown = offsets
    if len(offsets) > _FEEDS_SHOWN:
        values = x.reshape(-1)[offsets]
        keys, (_, first_of_class) = bits.order_key(values), np.unique(bits.classify(values), return_index=True)
        notable = dict.fromkeys([*first_of_class, keys.argmax(), keys.argmin(), *range(_FEEDS_SHOWN)])
        shown = offsets[sorted(list(notable)[:_FEEDS_SHOWN])]
    indices = [tuple(map(int, np.unravel_index(offset, x.shape))) for offset in shown]
    return Feed(position, len(offsets), {index: bits.to_text(x[index]) for index in indices}, offsets)


def inspect(report: Report, output: int = 0) -> Inspection:
    """Look closely at a Report's elements, without a widget. `wl.Explorer(report)` shows the same facts.

    Parameters:
        report: A Report from `wl.check` or `wl.diff`.
        output: Which of the op's outputs to look at, counting from 0.

    Returns:
        An Inspection, which finds mismatches, takes an element apart, and says what tolerance would pass.

    Examples:
        >>> wl.inspect(wl.diff([1, 0, 3], [1, 2, 3])).worst_mismatch()
        (1,)
    """
    return Inspection(report, output)
