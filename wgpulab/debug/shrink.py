"""Cutting a failing case down while the same failure stays."""

import hashlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..check.checking import diagnosed, examined, judged
from ..check.results.diagnosis import VARIES
from ..check.results.report import INCOMPLETE, Report
from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import Error, InputError, brief
from ..core.progress import check_time_limit
from ..numerics import bits

_Inputs = Sequence[Array]
_Axes = tuple[tuple[int, int], ...]  # Each is an input's position and one of its axes.
_MOST_AXES_PAIRED = 12


def shrink(report: Report, *, seconds: float = 30) -> Report:
    """Cut a failing case down to a small one that fails in the same way.

    It drops positions along each axis, and then makes the values plain. It keeps the rank, the variant, the verdict
    and at least one cause. A failing hazard is kept too, at the same lines, and so are wrong values. It never
    brings in another kind of hazard.

    Parameters:
        report: A Report from `wl.check` that is not `ok`.
        seconds: How long to search. If the time runs out, the result has a note that says so.

    Returns:
        The Report of the smallest failure that it found.

    Examples:
        >>> report = wl.check("Softmax", shape=(4, 16), pattern="large", variant="naive")
        >>> small = wl.shrink(report)
        >>> small.case.shape, small.causes
        ((1, 1), ['intermediate overflow'])
    """
    if not isinstance(report, Report) or report.case is None:
        raise InputError(f"wl.shrink takes a Report from wl.check, which can be run again; got {brief(report)}.")
    if report.ok:
        raise InputError(f"The verdict is {report.verdict}, so there is no failure to shrink.")
    if report.verdict == INCOMPLETE:
        raise InputError(
            "Nothing has failed: the check is incomplete. Give it a smaller shape, or more hazards= seconds."
        )
    if report.case.subject.own_inputs:
        raise InputError("A dispatch's uniforms and workgroups are fixed, so smaller buffers would only break it.")
    check_time_limit(seconds)
    shrinker = _Shrinker(report, time.monotonic() + seconds)
    try:
        shrinker.run()
    except TimeoutError:
        note = f"Shrinking stopped after {seconds:g} s, so a smaller case may fail too."
        return replace(shrinker.best, remarks=[*shrinker.best.remarks, note])
    return shrinker.best


def _causes(report: Report) -> set[str]:
    return {f"{each.kind} {each.lines}" for each in report.hazards if each.fails} or set(report.causes)


def _shared(found: set[str], wanted: set[str]) -> set[str]:
    """Whether a race shows as a result that varies is a matter of chance, so that cause matches any other."""
    return found if VARIES in wanted else wanted if VARIES in found else found & wanted


def _failing_kinds(report: Report) -> set[str]:
    return {each.kind for each in report.hazards if each.fails}


class _Shrinker:
    def __init__(self, report: Report, deadline: float) -> None:
        assert report.case and report.launch
        self.best, self._deadline, self._wanted = report, deadline, _causes(report)
        # The variant is pinned, or a smaller shape would get another kernel.
        self._case = replace(report.case, subject=report.case.subject.pinned(report.launch))
        self._op, self._node = self._case.declaration, report.case.node
        self._inputs: _Inputs = self._node.inputs
        self._tried: set[bytes] = set()

    def run(self) -> None:
        before = None
        while before is not self.best:
            before = self.best
            groups = list(dict.fromkeys(self._axes_to_cut()))
            for cut in (self._cut_to_a_start, self._cut):
                for axes in groups:
                    cut(axes)
            for position in range(len(self._inputs)):
                if self._op.is_data(self._node, position) or self._op.kernels.takes_indices:
                    self._simplify(position)

    def _axes_to_cut(self) -> Iterator[_Axes]:
        """Give each group of axes that must keep one length."""
        labels = self._op.axis_labels(self._node.with_inputs(self._inputs))
        label_of = {(at, axis): each for at, own in enumerate(labels) for axis, each in enumerate(own)}
        for label in (each for each in dict.fromkeys(label_of.values()) if each is not None):
            yield tuple(place for place, each in label_of.items() if each == label)
        if not self._op.is_in_onnx and len(label_of) <= _MOST_AXES_PAIRED:
            # A user's function does not say which belong together, but it refuses most wrong guesses at once.
            length_of = {(at, axis): self._inputs[at].shape[axis] for at, axis in label_of}
            for length in dict.fromkeys(length_of.values()):
                alike = tuple(place for place, each in length_of.items() if each == length)
                yield from (*itertools.combinations(alike, 1), *itertools.combinations(alike, 2), alike)

    def _still_fails(self, inputs: _Inputs) -> bool:
        if time.monotonic() > self._deadline:
            raise TimeoutError
        digest = hashlib.sha1(b"".join(repr(x.shape).encode() + x.tobytes() for x in inputs)).digest()
        if digest in self._tried:
            return False
        self._tried.add(digest)
        try:
            # Each step costs more than the one before, so it is taken only while the failure may be the same.
            report = judged(self._case.on(inputs), self.best.adapter)
            if not self.best.has_right_values and report.verdict_of_values != self.best.verdict_of_values:
                return False
            report = examined(report)
            if report.verdict != self.best.verdict or not _failing_kinds(report) <= _failing_kinds(self.best):
                return False
            if _failing_kinds(self.best) and not _causes(report) & self._wanted:
                return False
            report = diagnosed(report)
        except Error:
            return False
        if _failing_kinds(report) and not set(report.causes) <= {*self.best.causes, *_failing_kinds(report)}:
            return False  # Its values are wrong for another reason than the hazard.
        if not (shared := _shared(_causes(report), self._wanted)):
            return False
        self.best, self._inputs, self._wanted = report, inputs, shared
        return True

    def _length(self, axes: _Axes) -> int:
        return int(max(self._inputs[at].shape[axis] for at, axis in axes))

    def _keep(self, axes: _Axes, positions: Array) -> bool:
        inputs, whole = list(self._inputs), self._length(axes)
        for at, axis in axes:
            if inputs[at].shape[axis] == whole:
                inputs[at] = inputs[at].take(positions, axis)
        return 0 < len(positions) < whole and self._still_fails(inputs)

    def _cut_to_a_start(self, axes: _Axes) -> None:
        """Most faults show in a small corner, where a trial is cheap. So try the shortest lengths first."""
        length = 1
        while length < self._length(axes) and not self._keep(axes, np.arange(length)):
            length *= 2

    def _cut(self, axes: _Axes) -> None:
        """Drop positions along these axes: all but one chunk, or else one chunk."""
        chunk = self._length(axes)
        while chunk > 1:
            chunk = (chunk + 1) // 2
            # Past a few dozen chunks, only those at the ends are tried: the failure then depends on the length.
            start = 0
            while start < (length := self._length(axes)) > 1:
                every = np.arange(length)
                inside = (every >= start) & (every < start + chunk)
                if not (self._keep(axes, every[inside]) or self._keep(axes, every[~inside])):
                    start = max(start + chunk, length - 2 * chunk if start >= chunk and length > 32 * chunk else 0)

    def _simplify(self, position: int) -> None:
        dtype = dtypes.of(self._inputs[position])
        plainer: list[Callable[[Array], Array]] = [np.zeros_like, np.ones_like]
        if dtype.is_float:
            plainer.append(lambda x: bits.round_to(np.array([float(f"{value:.0e}") for value in bits.widen(x)]), dtype))
        size = self._inputs[position].size
        for rank in range(len(plainer) if size <= 4096 else 2):
            for chunk in sorted({size, *(-(-size // parts) for parts in (2, 4, 16, 64))} - {0}, reverse=True):
                for start in range(0, size, chunk):
                    self._replace(position, slice(start, start + chunk), partial(_plainest, plainer[: rank + 1]))

    def _replace(self, position: int, part: slice, change: Callable[[Array], Array]) -> None:
        old = self._inputs[position]
        new = old.copy()
        with np.errstate(all="ignore"):
            new.reshape(-1)[part] = change(old.reshape(-1)[part])
        if not bits.same_bits(new, old).all():
            self._still_fails([new if at == position else x for at, x in enumerate(self._inputs)])


def _plainest(plainer: Sequence[Callable[[Array], Array]], values: Array) -> Array:
    """The last form, except where a value has an earlier one already. So shrinking never goes back."""
    is_plain = np.any([bits.same_bits(plain(values), values) for plain in plainer], axis=0)
    return np.where(is_plain, values, plainer[-1](values))
