"""Kernels timed against each other across sizes. Each is checked first, and an incorrect one gets no rank."""

import math
import statistics
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from tabulate import tabulate

from ..check import case_line
from ..check.arguments import make_case, subject_of
from ..check.case import Case
from ..check.checking import check_case
from ..check.library.subject import DEFAULT
from ..check.roles import Subject
from ..core import shapes as all_shapes
from ..core.drawing import Drawable
from ..core.errors import Error, InputError
from ..core.progress import run_to_end
from ..debug.sweep_results import ERROR, PENDING, SKIPPED, verdict_of
from ..runtime import adapters
from ..runtime.ceilings import ClockWatch, ceilings, drift_warning
from ..runtime.executor import Adapter
from .bench import Timing

# How many elements the largest input has at each default size.
_SIZES, _SOFTWARE_SIZES = (2**12, 2**16, 2**19, 2**22), (2**10, 2**13, 2**16)


@dataclass(frozen=True)
class Measurement:
    """One kernel of a race, at one shape.

    Attributes:
        kernel: The kernel's name.
        shape: The shapes, as text.
        case: The case, which `wl.check` takes.
        verdict: A Report's verdict, or else "skipped", "error" or "pending", as in a sweep.
        summary: The verdict or the error, in a sentence.
        timing: The Timing, or None unless the result was ok.

    Examples:
        >>> (lap,) = wl.race("Relu", shapes=[64], variants=["naive"]).laps
        >>> lap.kernel, lap.shape, lap.verdict
        ('naive', '64', 'exact')
    """

    kernel: str
    shape: str
    case: Case
    verdict: str = PENDING  # a Report's; or skipped, if it cannot run; or error
    summary: str = ""
    timing: Timing | None = None  # only of a result that is ok


class Race(Drawable):
    """The result of `wl.race`. In a notebook it draws the times and a roofline plot.

    A kernel gets no rank if it fails a check, raises an error or hangs. A race that was interrupted ranks the kernels
    on the shapes that all of them have run.

    Attributes:
        laps: A Measurement for each kernel at each shape.
        adapter: The adapter that it ran on.
        warning: Why not to trust the times, if the GPU's speed changed meanwhile. Otherwise it is empty.

    Examples:
        >>> race = wl.race("Softmax", shapes=[(4, 64)], variants=["default", "naive"], pattern="large")
        >>> race.ranking, list(race.unranked)
        (['default'], ['naive'])
    """

    def __init__(self, cases: Sequence[Case], kernels: Iterable[str | Subject], adapter: Adapter) -> None:
        self.cases, self.adapter, self.ceilings = cases, adapter, ceilings(adapter)
        self.laps: list[Measurement] = []
        self.warning = ""
        self._waiting: deque[int] = deque()
        self._expected = lru_cache(1)(lambda at: replace(cases[at].unshared(), subject=DEFAULT).expected(adapter))
        self.enter(*kernels)

    def enter(self, *kernels: str | Subject) -> None:
        """Add variants or Kernels to the race."""
        labels = {each.kernel: each.case.subject for each in self.laps}
        new: dict[str, Subject] = {}
        for kernel in kernels:
            subject = subject_of(self.cases[0].declaration, kernel)
            if subject not in (labels | new).values():
                label = subject.name
                while label in labels | new:
                    label += "'"
                new[label] = subject
        for case in self.cases:
            for label, subject in new.items():
                self._waiting.append(len(self.laps))
                self.laps.append(
                    Measurement(label, case_line.shapes_to_text(list(case.shapes)), replace(case, subject=subject))
                )

    @property
    def is_running(self) -> bool:
        """Whether any measurement is waiting for `advance` to make it."""
        return bool(self._waiting)

    @property
    def progress(self) -> tuple[int, int]:
        return sum(measurement.verdict != PENDING for measurement in self.laps), len(self.laps)

    def cancel(self) -> None:
        """Stop. What has not run stays pending."""
        self._waiting.clear()

    def resume(self) -> None:
        """Queue what is pending again after an interrupt, for `advance` to run.

        Examples:
            >>> race = wl.race("Relu", shapes=[64], variants=["naive"])
            >>> race.resume()
            >>> race.advance(seconds=60)
            >>> race.best
            'naive'
        """
        self._waiting = deque(at for at, each in enumerate(self.laps) if each.verdict == PENDING)

    def advance(self, seconds: float) -> None:
        """Make the measurements that are waiting, as they are after `resume`.

        Parameters:
            seconds: About how long to work before returning.

        Examples:
            >>> race = wl.race("Relu", shapes=[64], variants=["naive"])
            >>> while race.is_running:
            ...     race.advance(seconds=1)
        """
        watch, deadline = ClockWatch(self.adapter), time.monotonic() + seconds
        while self._waiting and time.monotonic() < deadline:
            position = self._waiting.popleft()
            self.laps[position] = self._run(self.laps[position])
        self.warning = self.warning or drift_warning(watch.drift())

    def _run(self, measurement: Measurement) -> Measurement:
        at = next(at for at, case in enumerate(self.cases) if case.shapes == measurement.case.shapes)
        case = measurement.case.unshared()  # so that the race does not hold on to every input
        try:
            case.source.sized_node(self.adapter.check_binds)  # before the reference is computed
            # Kernels share the reference's answer, unless one holds its inputs in types of its own.
            shares = case.node is case.source.node
            answer = case.subject.as_declared(case.declaration, case.node, self._expected(at)) if shares else None
            report = check_case(case, self.adapter, answer)
            assert report.case and report.launch
            timing = replace(Timing.of(report.case, report.launch), case=measurement.case) if report.ok else None
        except Error as error:
            return replace(measurement, verdict=verdict_of(error, case), summary=str(error))
        return replace(measurement, verdict=report.verdict, summary=report.summary, timing=timing)

    def _failures(self) -> dict[str, Measurement]:
        """Each kernel's first, where it has one."""
        failed = (each for each in reversed(self.laps) if not each.timing and each.verdict not in (PENDING, SKIPPED))
        return {each.kernel: each for each in failed}

    def _contending(self) -> list[Measurement]:
        failures = self._failures()
        return [each for each in self.laps if each.kernel not in failures]

    @property
    def ranked_shapes(self) -> list[str]:
        """The ranks rest on these shapes, which are not empty and which every correct kernel has been timed on."""
        contending = self._contending()
        unfinished = {each.shape for each in contending if each.verdict == PENDING}
        timed = (each.shape for each in contending if each.timing and any(map(math.prod, each.case.shapes)))
        return [shape for shape in dict.fromkeys(timed) if shape not in unfinished]

    @property
    def means(self) -> dict[str, float]:
        """These are the geometric means of each ranked kernel's time over the best time at each shape. 1 is best."""
        contending = self._contending()
        ratios: dict[str, list[float]] = {}
        for shape in self.ranked_shapes:
            seconds = {x.kernel: x.timing.gpu_seconds or 1e-9 for x in contending if x.timing and x.shape == shape}
            for kernel, own in seconds.items():
                ratios.setdefault(kernel, []).append(own / min(seconds.values()))
        means = {kernel: statistics.geometric_mean(own) for kernel, own in ratios.items()}
        return dict(sorted(means.items(), key=lambda item: (-len(ratios[item[0]]), item[1])))

    @property
    def ranking(self) -> list[str]:
        """The correct kernels, the fastest first. A variant that declines some shapes goes after those that ran all."""
        return list(self.means)

    @property
    def unranked(self) -> dict[str, str]:
        """Why each of the other kernels has no rank."""
        ranked, failures = self.means, self._failures()
        pending = {each.kernel for each in self.laps if each.verdict == PENDING or each.timing}
        reasons = {}
        for each in self.laps:
            if failure := failures.get(each.kernel):
                reasons[each.kernel] = f"{failure.verdict} at {failure.shape}. {failure.summary}"
            elif each.kernel not in ranked:
                reasons[each.kernel] = "No shape with elements is finished." if each.kernel in pending else each.summary
        return reasons

    @property
    def remarks(self) -> list[str]:
        """What the ranks leave out and why, in sentences."""
        lines, (done, total) = [], self.progress
        if done < total and not self.is_running:
            shapes = ", ".join(self.ranked_shapes)
            ranks = f"The ranks rest on {shapes} alone." if shapes else "No shape was finished, so there are no ranks."
            lines.append(f"It stopped after {done:,} of {total:,} runs. {ranks}")
        if any(not any(map(math.prod, case.shapes)) for case in self.cases):
            lines.append("Empty shapes check nothing, so they count for no rank.")
        unranked, failures = self.unranked, self._failures()
        lines += [f"{kernel} has no rank: {why}" for kernel, why in unranked.items() if kernel in failures]
        skips: dict[str, Measurement] = {}
        for each in self.laps:
            if each.verdict == SKIPPED:
                skips.setdefault(each.summary, each)
        return lines + [f"Skipped {each.kernel} at {each.shape}: {reason}" for reason, each in skips.items()]

    @property
    def best(self) -> str | None:
        """The first kernel in `ranking`, or None if no kernel has a rank."""
        return next(iter(self.ranking), None)

    def table(self) -> dict[str, dict[str, int]]:
        """Give the position of each kernel's measurement at each shape, the ranked kernels first."""
        rows: dict[str, dict[str, int]] = {kernel: {} for kernel in self.ranking}
        for position, measurement in enumerate(self.laps):
            rows.setdefault(measurement.kernel, {})[measurement.shape] = position
        return rows

    def __repr__(self) -> str:
        means, table = self.means, self.table()
        rows = [["", "µs", *next(iter(table.values())), "mean ÷ best"]]
        for rank, (kernel, positions) in enumerate(table.items(), 1):
            laps = (self.laps[position] for position in positions.values())
            texts = [f"{each.timing.gpu_seconds * 1e6:,.1f}" if each.timing else each.verdict for each in laps]
            rows.append(
                [str(rank), kernel, *texts, f"{means[kernel]:.2f}"] if kernel in means else ["-", kernel, *texts]
            )
        lines = [tabulate(rows, tablefmt="plain", disable_numparse=True), *self.remarks, self.warning]
        return "\n".join(filter(None, [f"{self.cases[0].op} on {self.adapter}", *lines]))


def _grown(op: str | Case | Subject, first: Case, elements: int, keywords: dict[str, Any]) -> Case:
    """The op's example with every axis scaled alike; or, where that is invalid, with a longer first axis."""
    size, rank = max((math.prod(shape), len(shape)) for shape in first.shapes)
    factor = (elements / max(size, 1)) ** (1 / max(rank, 1))
    alike = [tuple(n if n == 1 else 2 ** round(math.log2(max(n * factor, 2))) for n in each) for each in first.shapes]
    longer = [
        tuple(n * max(elements // size, 1) if at == 0 else n for at, n in enumerate(first.shape)),
        *first.shapes[1:],
    ]
    for sizes in (alike, longer):
        try:
            case = make_case(op, [], keywords | {"shape": sizes})
            case.declaration.validate(case.unshared().node)
        except Error:
            continue
        return case
    raise InputError(f"Say which shapes to race {first.op} on, with shapes=[...].", "shapes")


def cases_at(op: str | Case | Subject, shapes: Any, keywords: dict[str, Any], inputs: Sequence[Any] = ()) -> list[Case]:
    listed = [shapes] if isinstance(shapes, str) or not isinstance(shapes, Iterable) else shapes
    return [make_case(op, inputs, keywords | {"shape": all_shapes.parse_several(each)}) for each in listed]


def plan_race(
    op: str | Case | Subject, shapes: Any = None, variants: Any = None, adapter: Any = None, **keywords: Any
) -> Race:
    first, chosen = make_case(op, [], keywords), adapters.choose(adapter)
    if first.subject.keyword == "engine":
        raise InputError("An engine has no timestamps to time it by. See wgpulab bench --peers.", "engine")
    if shapes is not None:
        cases = cases_at(op, shapes, keywords)
    elif "shape" in keywords or isinstance(op, Case) or "shape=" in str(op):
        cases = [first]
    else:
        cases = [_grown(op, first, size, keywords) for size in (_SOFTWARE_SIZES if chosen.software else _SIZES)]
    if variants is None or (isinstance(variants, str) and variants == "all"):
        variants = ["default", *peers] if (peers := first.subject.peers(first.declaration)) else []
    kernels = [variants] if isinstance(variants, str) or not isinstance(variants, Iterable) else list(variants)
    if first.subject.text:
        kernels.insert(0, first.subject)
    if not cases or not kernels:
        raise InputError("A race needs a shape and a variant.", "variants" if cases else "shapes")
    return Race(list({case.shapes: case for case in cases}.values()), kernels, chosen)


def race(op: str | Case | Subject, /, *inputs: Any, progress: bool = True, **keywords: Any) -> Race:
    """Check and time several kernels of one op, at several shapes, and rank those that are right.

    Parameters:
        op: An op's name, a Kernel or a case. A Kernel races against the library's variants.
        *inputs: Must be empty. To race on your own arrays, give a Report's `case` as `op`.
        shapes: The shapes. By default there are a few, from small to large.
        variants: The kernels, by name or as Kernels. By default they are all of the op's variants.
        progress: Whether to show a progress bar.
        **keywords: The other arguments of `wl.check`, such as `dtype`, `adapter` and the op's attributes.

    Returns:
        A Race, with each kernel's times and rank.

    Examples:
        >>> race = wl.race("Softmax", shapes=[(4, 64), (16, 256)], variants=["default", "naive"])
        >>> len(race.laps), sorted(race.ranking)
        (4, ['default', 'naive'])
    """
    if inputs:
        raise InputError("A race generates its inputs from shapes=. For your own arrays, give it a Report's case.")
    result = plan_race(op, **keywords)
    run_to_end(result, "run", progress)
    if all(measurement.verdict in (SKIPPED, ERROR) for measurement in result.laps):
        raise InputError(f"Nothing in this race can run. The first: {result.laps[0].summary}")
    return result
