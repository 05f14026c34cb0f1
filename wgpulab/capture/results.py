"""Checking a capture's dispatches one by one, and what that found."""

import numbers
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic
from typing import Any

from ..check.arguments import make_case
from ..check.checking import check_case
from ..check.judging.criterion import KEYWORDS, Criterion
from ..check.results.report import INCOMPLETE, JSON_VERSION, Report
from ..check.roles import AdapterChoice
from ..core.drawing import Drawable
from ..core.errors import Error, InputError, brief, unknown
from ..program.needs import Needs
from ..runtime import adapters
from ..simulator.hazards import Hazard
from ..simulator.waivers import as_comments
from .recorded import CapturedDispatch, Recording

NOT_CHECKED, ERROR = "not checked", "error"
SEVERITY = ("wrong", ERROR, "permitted", NOT_CHECKED, INCOMPLETE, "close", "exact")
_MOST_LISTED = 10


def counted(count: int) -> str:
    return f"{count:,} {'dispatch' if count == 1 else 'dispatches'}"


@dataclass(frozen=True)
class DispatchResult:
    """The result of one dispatch of a capture.

    Attributes:
        index: Its position in the capture.
        label: Its label.
        workgroups: Its counts of workgroups.
        verdict: A Report's verdict; "error" if it never ran because it was invalid; or "not checked".
        summary: The verdict in a sentence.
        causes: Why it is not ok, as in a Report.
        reasons: The evidence for those causes.
        hazards: Its hazards, the worst first.
        needs: The features and limits that it needs beyond a default device's.
        notes: Remarks that do not change the verdict, such as where a NaN is made or precision is lost.

    Examples:
        >>> from wgpulab.capture import example_app
        >>> first = wl.capture(example_app).check().dispatches[0]
        >>> first.index, first.label, first.verdict, first.ok
        (0, 'double', 'exact', True)
    """

    index: int
    label: str
    workgroups: tuple[int, ...]
    verdict: str
    summary: str
    causes: Sequence[str] = ()
    reasons: Sequence[str] = ()
    hazards: Sequence[Hazard] = ()
    needs: Needs = field(default_factory=Needs)
    notes: Sequence[str] = ()

    @property
    def ok(self) -> bool:
        """Whether it is `exact` or `close`."""
        return self.verdict in ("exact", "close")

    @property
    def finding(self) -> str:
        """Its root cause, in a sentence or two."""
        failing = [each.message for each in self.hazards if each.fails]
        return failing[0] if failing else " ".join([self.summary, *self.reasons])

    def __str__(self) -> str:
        return f"dispatch {self.index}" + (f" ({self.label})" if self.label else "")


@dataclass(eq=False, repr=False)
class CaptureReport(Drawable):
    """The result of `Capture.check`. It is true when it is `ok`, and draws itself in a notebook.

    Attributes:
        capture: The capture that was checked.
        dispatches: The result of each dispatch so far.
        is_running: Whether the check is still under way, as it may be in a widget.

    Examples:
        >>> from wgpulab.capture import example_app
        >>> report = wl.capture(example_app).check()
        >>> report.counts
        {'wrong': 1, 'exact': 1}
    """

    capture: Any
    _adapter: AdapterChoice
    _options: Mapping[str, Any]
    _waivers: Sequence[tuple[int | str, str]]
    dispatches: list[DispatchResult] = field(default_factory=list)
    is_running: bool = True
    _known: dict[Hashable, DispatchResult] = field(default_factory=dict)

    def advance(self, seconds: float) -> None:
        deadline, recordings = monotonic() + seconds, self.capture.recordings
        while self.is_running and len(self.dispatches) < len(recordings):
            recording = recordings[len(self.dispatches)]
            if (key := _identity(recording)) not in self._known:
                self._known[key] = self._checked(recording)
            self.dispatches.append(replace(self._known[key], index=recording.index, label=recording.label))
            if monotonic() > deadline:
                break
        self.is_running &= len(self.dispatches) < len(recordings)

    def _checked(self, recording: Recording) -> DispatchResult:
        result = partial(DispatchResult, recording.index, recording.label, recording.workgroups)
        if recording.is_invalid:
            errors = [*self.capture.errors, *self.capture.caught_errors]
            why = f" WebGPU's first error was: {first_line(errors[0])}" if errors else ""
            return result(ERROR, recording.left_out + why)
        try:
            report = self.open(recording.index)
        except (Error, MemoryError) as error:
            return result(NOT_CHECKED, str(error) or "The host ran out of memory.")
        return result(
            report.verdict, report.summary, report.causes, report.reasons, report.hazards, report.needs, report.remarks
        )

    @property
    def progress(self) -> tuple[int, int]:
        return len(self.dispatches), len(self.capture)

    def cancel(self) -> None:
        self.is_running = False

    def resume(self) -> None:
        self.is_running = len(self.dispatches) < len(self.capture)

    def open(self, dispatch: DispatchResult | int) -> Report:
        """Check one dispatch again, and give its Report, which `wl.trace`, `wl.Explorer` and `wl.save` take.

        Parameters:
            dispatch: Its result or its index.

        Examples:
            >>> from wgpulab.capture import example_app
            >>> report = wl.capture(example_app).check()
            >>> report.open(report.first_wrong).hazards[0].kind
            'race'
        """
        index = dispatch.index if isinstance(dispatch, DispatchResult) else dispatch
        if not (isinstance(index, numbers.Integral) and -len(self.capture) <= index < len(self.capture)):
            raise InputError(f"There is no dispatch {brief(dispatch)} among {len(self.capture):,}.", "dispatch")
        recording = self.capture.recordings[index]
        subject = CapturedDispatch.of(replace(recording, source=_with_waivers(recording.source, self._waivers)))
        return check_case(make_case(subject, [], self._options), self._adapter)

    @property
    def first_wrong(self) -> DispatchResult | None:
        """The first dispatch that is `wrong`, or None."""
        return next((each for each in self.dispatches if each.verdict == "wrong"), None)

    @property
    def counts(self) -> dict[str, int]:
        """How many dispatches have each verdict, the worst first."""
        counts = Counter(each.verdict for each in self.dispatches)
        return {verdict: counts[verdict] for verdict in SEVERITY if counts[verdict]}

    @property
    def ok(self) -> bool:
        """Whether there are dispatches, all were checked and are `ok`, and the app left no error uncaught."""
        is_whole = 0 < len(self.dispatches) == len(self.capture)
        return is_whole and not self.capture.errors and all(each.ok for each in self.dispatches)

    @property
    def groups(self) -> list[list[DispatchResult]]:
        """The dispatches that are not `ok`, in groups that fail alike. The worst group comes first."""
        alike: dict[Hashable, list[DispatchResult]] = {}
        for each in sorted((x for x in self.dispatches if not x.ok), key=lambda x: SEVERITY.index(x.verdict)):
            source = self.capture.recordings[each.index].source
            lines = source.split("\n")
            # Generated shaders differ in their sizes and line numbers, so a hazard goes by the text of its lines.
            faults = [(x.kind, *(lines[at - 1].strip() for at in x.source_lines)) for x in each.hazards if x.fails]
            key = faults[0] if faults else (source, *each.causes) if each.causes else each.summary
            alike.setdefault((each.verdict, key), []).append(each)
        return list(alike.values())

    @property
    def summary(self) -> str:
        """The counts and the device, in a line."""
        done, total = self.progress
        checked = counted(total) if done == total else f"{done:,} of {counted(total)}"
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())
        ran_on = self.capture.ran_on if self._adapter is None else adapters.choose(self._adapter)
        passed_over = f" The filters passed over {self.capture.filtered:,} more." if self.capture.filtered else ""
        return f"{checked}{f': {counts}' if counts else ''}, on {ran_on}.{passed_over}"

    @property
    def findings(self) -> list[tuple[str, DispatchResult | None, str]]:
        """Each in three parts: a lead, the dispatch that it names, and the rest."""
        found: list[tuple[str, DispatchResult | None, str]] = []
        groups, errors = self.groups, list(dict.fromkeys(self.capture.errors))
        for first, *others in groups[:_MOST_LISTED]:
            lead = "First wrong:" if first is self.first_wrong else f"{first.verdict.capitalize()}:"
            found.append((lead, first, first.finding + (f" {len(others):,} more like it." if others else "")))
        if rest := sum(map(len, groups[_MOST_LISTED:])):
            found.append((f"{rest:,} more are not ok.", None, ""))
        found += [("The app had an error:", None, first_line(each)) for each in errors[:3]]
        if not found:
            so_far = " so far" if len(self.dispatches) < len(self.capture) else ""
            found.append((f"No dispatch{so_far} is wrong." if self.capture else "Nothing was recorded.", None, ""))
        for lead, word in (
            ("First to make a NaN or an infinity:", " is made at "),
            ("First to lose precision:", "lost at"),
        ):
            noted = ((each, note) for each in self.dispatches for note in each.notes if word in note)
            found += [(lead, *first) for first in [next(noted, None)] if first]
        return found

    def to_json(self) -> dict[str, Any]:
        """Give the result as plain data. This is what `wgpulab check run.wgpucap --json` prints.

        Examples:
            >>> from wgpulab.capture import example_app
            >>> wl.capture(example_app).check().to_json()["first_wrong"]["index"]
            1
        """

        def described(each: DispatchResult) -> dict[str, Any]:
            return vars(each) | {
                "ok": each.ok,
                "needs": each.needs.to_json(),
                "hazards": [x.to_json() for x in each.hazards],
            }

        return {
            "format_version": JSON_VERSION,
            "ok": self.ok,
            "summary": self.summary,
            "counts": self.counts,
            "total": len(self.capture),
            "filtered": self.capture.filtered,
            "errors": self.capture.errors,
            "caught_errors": self.capture.caught_errors,
            "first_wrong": self.first_wrong and described(self.first_wrong),
            "groups": [[each.index for each in group] for group in self.groups],
            "dispatches": list(map(described, self.dispatches)),
        }

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        findings = (f"{lead} {f'{each}. ' if each else ''}{rest}".strip() for lead, each, rest in self.findings)
        return "\n".join([self.summary, *findings])


def first_line(message: str) -> str:
    return message.partition("\n")[0]


def _identity(recording: Recording) -> Hashable:
    """Give what decides the verdict. Equal bytes are stored once, so they are one object."""
    buffers = [x.buffer for x in recording.bindings]
    bindings = tuple(
        (x.group, x.binding, buffers.index(x.buffer), x.offset, id(x.before), id(x.after)) for x in recording.bindings
    )
    program = recording.source, recording.entry_point, *recording.constants.items()
    return program, recording.workgroups, recording.immediates, bindings, recording.left_out, recording.device


def _waivers(allow: Any) -> Iterator[tuple[int | str, str]]:
    """Give each line's number, or a text in it, with the comment that waives a hazard there."""
    if not isinstance(allow, Mapping):
        yield from as_comments(allow)
        return
    for kind, given in allow.items():
        for place in [given] if isinstance(given, str) or not isinstance(given, Iterable) else given:
            is_text = isinstance(place, str) and bool(place.strip())
            yield from ((place, comment) for _, comment in as_comments({kind: [1 if is_text else place]}))


def _with_waivers(source: str, waivers: Sequence[tuple[int | str, str]]) -> str:
    def comments(number: int, line: str) -> str:
        return "".join(f" {text}" for x, text in waivers if (x in line if isinstance(x, str) else x == number))

    return "\n".join(line + comments(number, line) for number, line in enumerate(source.split("\n"), 1))


def plan_check(capture: Any, *, adapter: AdapterChoice = None, allow: Any = None, **options: Any) -> CaptureReport:
    """Make the report with no dispatch checked yet. An option that is not valid is refused at once."""
    for name in options.keys() - {*KEYWORDS}:
        raise unknown("argument", name, ["adapter", "allow", "progress", *KEYWORDS], name)
    Criterion.parse(options)
    return CaptureReport(capture, None if adapter is None else adapters.choose(adapter), options, list(_waivers(allow)))
