"""A sweep's cells, running them, and comparing two sweeps."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, field, replace

from ..check.arguments import make_case
from ..check.case import Case
from ..check.checking import check_case
from ..check.results.report import INCOMPLETE, Report
from ..core import shapes
from ..core.drawing import Drawable
from ..core.errors import Error, InputError, NoKernelError, UnsupportedError, brief
from ..simulator.lines import Line, lines_in_words

PENDING, SKIPPED, ERROR, NO_KERNEL = "pending", "skipped", "error", "no GPU kernel"
FAILURES = (INCOMPLETE, "permitted", "wrong", ERROR)
_MOST_FAILURES_SHOWN, _MOST_REASONS_SHOWN = 20, 8


@dataclass(frozen=True)
class Cell:
    """One case of a sweep, and its result.

    Attributes:
        shape: The shapes, as text.
        dtype: The dtype's name.
        pattern: The input pattern.
        variant: The kernel.
        adapter: The adapter, as it was asked for.
        case: The case's line, which `wl.check` takes. If the sweep ran your Kernel, pass that as `variant=` too.
        verdict: A Report's verdict, or one of four others. It is "skipped" if the op does not take the case, or one of
            the library's variants declines it. It is "error" if the run failed or your Kernel could not launch, "no
            GPU kernel" if an engine has none, and "pending" if it has not run.
        summary: The verdict or the error, in a sentence.
        causes: The causes and hazards, as one text.
        ran_on: The adapter and any engine that ran it, in words.
        elements: How many elements were compared.
        unreached: The lines of your WGSL that no thread ran, or None if that is not known.

    Examples:
        >>> (cell,) = wl.sweep("Relu", patterns=["nan"], shapes=[8], dtypes=["float32"]).cells
        >>> cell.case, cell.verdict
        ('Relu shape=8 dtype=float32 pattern=nan seed=0', 'exact')
    """

    shape: str
    dtype: str
    pattern: str
    variant: str
    adapter: str  # as it was asked for
    case: str
    verdict: str = PENDING  # a Report's; or else see `verdict_of`
    summary: str = ""
    causes: str = ""
    ran_on: str = ""
    elements: int | None = None  # how many were compared
    unreached: tuple[Line, ...] | None = field(default=None, compare=False, repr=False)

    @property
    def ok(self) -> bool:
        """Whether the verdict is `exact` or `close`."""
        return self.verdict in ("exact", "close")

    @property
    def is_empty(self) -> bool:
        """Whether its inputs or its outputs have no elements, so that a pass says nothing of the arithmetic."""
        return self.elements == 0 or all(0 in shape for shape in shapes.parse_several(self.shape))


@dataclass(frozen=True)
class Change:
    """A case whose verdict differs between two sweeps.

    Attributes:
        before: Its cell in the first sweep, or None if that has no such case.
        after: Its cell in the second, or None.

    Examples:
        >>> before, after = (wl.sweep("Relu", patterns=["nan"], shapes=x, dtypes=["float32"]) for x in ([8], [8, 9]))
        >>> (change,) = before.compare(after)
        >>> change.before, change.after.shape
        (None, '9')
    """

    before: Cell | None
    after: Cell | None

    def __str__(self) -> str:
        cell = self.after or self.before
        before, after = (each.verdict if each else "absent" for each in (self.before, self.after))
        return f"{before} -> {after}: {cell and cell.case}"


class Changes(list[Change]):
    """A list with a Change for each case whose verdict differs. It prints one to a line.

    Examples:
        >>> before, after = (wl.sweep("Relu", patterns=["nan"], shapes=x, dtypes=["float32"]) for x in ([8], [8, 9]))
        >>> before.compare(after)
        absent -> exact: Relu shape=9 dtype=float32 pattern=nan seed=0
    """

    def __repr__(self) -> str:
        return "\n".join(map(str, self)) or "No verdict differs."


class Sweep(Drawable):
    """The result of `wl.sweep`. It is true when it is `ok`, and draws itself in a notebook.

    Attributes:
        cells: A Cell for each combination.

    Examples:
        >>> found = wl.sweep("Relu", engine=lambda x: np.fmax(x, 0), patterns=["ramp", "nan"], shape=8, dtype="float32")
        >>> found.ok, found.counts
        (False, {'exact': 1, 'wrong': 1})
        >>> found.failures[0].causes
        'NaN dropped'
    """

    def __init__(self, cells: Iterable[Cell], cases: Sequence[Case] = (), executor: Executor | None = None) -> None:
        self.cells = list(cells)
        self._cases, self._executor = cases, executor
        self._waiting = list(reversed(range(len(cases))))
        self._running: dict[Future[Cell], int] = {}

    @property
    def counts(self) -> dict[str, int]:
        """How many cells have each verdict."""
        return dict(Counter(cell.verdict for cell in self.cells))

    @property
    def failures(self) -> list[Cell]:
        """The cells whose verdict is `incomplete`, `permitted`, `wrong` or `error`."""
        return [cell for cell in self.cells if cell.verdict in FAILURES]

    @property
    def ok(self) -> bool:
        """Whether every case that applies has run and passed. It is false if only empty tensors ran."""
        return self._passed_on_values and all(cell.ok or cell.verdict == SKIPPED for cell in self.cells)

    @property
    def _passed_on_values(self) -> bool:
        return any(cell.ok and not cell.is_empty for cell in self.cells)

    @property
    def unreached(self) -> list[Line]:
        """The lines of your WGSL that no thread ran in any case."""
        never: dict[str, dict[tuple[str, int, int], Line]] = {}
        for cell in self.cells:
            if cell.unreached is not None:
                own = {(each.file, each.line, 0 if each.file else each.pass_index): each for each in cell.unreached}
                never[cell.variant] = {key: x for key, x in never.get(cell.variant, own).items() if key in own}
        return [line for lines in never.values() for line in lines.values()]

    @property
    def differences(self) -> dict[str, dict[str, str]]:
        """Each case on which the adapters disagree, with its verdict on each. `exact` and `close` count as the same."""
        by_case: dict[str, list[Cell]] = {}
        for cell in self.cells:
            if cell.verdict not in (PENDING, SKIPPED):
                by_case.setdefault(cell.case, []).append(cell)
        return {
            case: {cell.adapter: cell.verdict for cell in cells}
            for case, cells in by_case.items()
            if len({cell.ok or cell.verdict for cell in cells}) > 1
        }

    @property
    def remarks(self) -> list[str]:
        """What was not checked and why, and where the adapters differ, in sentences."""
        skipped: dict[str, list[Cell]] = {}
        for cell in self.cells:
            if cell.verdict in (SKIPPED, NO_KERNEL):
                skipped.setdefault(cell.summary, []).append(cell)
        lines = [
            f"{len(cells):,} {cells[0].verdict}, such as {cells[0].dtype} {cells[0].shape}: {reason}"
            for reason, cells in skipped.items()
        ]
        lines += [f"No case ran {lines_in_words(self.unreached)}."] if self.unreached else []
        if any("hazards=False" in cell.case for cell in self.cells):
            lines.append("Values only: with hazards=False, races and other hazards were not looked for.")
        if differences := self.differences:
            case, verdicts = next(iter(differences.items()))
            listed = ", ".join(f"{verdict} on {adapter}" for adapter, verdict in verdicts.items())
            others = f" See .differences for {len(differences) - 1:,} more." if len(differences) > 1 else ""
            lines.insert(0, f"The adapters differ on {case}: {listed}.{others}")
        if PENDING in self.counts and not self.is_running:
            lines.insert(0, f"It was cancelled with {self.counts[PENDING]:,} to go, so it is not ok.")
        elif any(cell.ok for cell in self.cells) and not self._passed_on_values and not self.is_running:
            lines.insert(0, "Only empty tensors passed, which checks nothing, so it is not ok.")
        return lines

    @property
    def is_running(self) -> bool:
        """Whether any case is waiting for `advance` to run it."""
        return bool(self._waiting or self._running)

    @property
    def progress(self) -> tuple[int, int]:
        return len(self.cells) - self.counts.get(PENDING, 0), len(self.cells)

    def case_of(self, position: int) -> Case | str:
        return self._cases[position] if self._cases else self.cells[position].case

    def advance(self, seconds: float) -> None:
        """Run the cases that are waiting, as they are after `resume`.

        Parameters:
            seconds: About how long to work before returning.

        Examples:
            >>> found = wl.sweep("Relu", patterns=["ramp"], shapes=[8], dtypes=["int8"])
            >>> while found.is_running:
            ...     found.advance(seconds=1)
        """
        deadline = time.monotonic() + seconds
        while self._waiting and (self._executor or time.monotonic() < deadline):
            position = self._waiting.pop()
            cell, case = self.cells[position], self._cases[position]
            if self._executor:
                self._running[self._executor.submit(run_cell, cell, case)] = position
            else:
                self.cells[position] = run_cell(cell, case)
        for future in wait(self._running, seconds, FIRST_COMPLETED).done if self._running else ():
            position = self._running.pop(future)
            try:
                self.cells[position] = future.result()
            except Exception as error:  # the executor's own failure, such as a lost worker
                self.cells[position] = replace(self.cells[position], verdict=ERROR, summary=repr(error))

    def cancel(self) -> None:
        """Stop. The cells that have not run stay pending."""
        for future in self._running:
            future.cancel()
        self._waiting, self._running = [], {}

    def resume(self) -> None:
        """Queue the pending cells again after an interrupt, for `advance` to run. A loaded sweep can resume too.

        Examples:
            >>> found = wl.sweep("Relu", patterns=["ramp"], shapes=[8], dtypes=["int8"])
            >>> found.resume()
            >>> found.advance(seconds=60)
            >>> found.counts
            {'exact': 1}
        """
        self._cases = self._cases or [make_case(cell.case, [], {}) for cell in self.cells]
        pending = {at for at, cell in enumerate(self.cells) if cell.verdict == PENDING}
        self._waiting = sorted(pending - set(self._running.values()), reverse=True)

    def compare(self, after: "Sweep") -> Changes:
        """List the cases whose verdict differs in another sweep. `exact` and `close` count as the same.

        Parameters:
            after: The other sweep, such as one from after a change, or from another machine.

        Examples:
            >>> before, after = (wl.sweep("Relu", patterns=["ramp"], shapes=[8], dtypes=["int8"]) for _ in range(2))
            >>> before.compare(after)
            No verdict differs.
        """
        if not isinstance(after, Sweep):
            raise InputError(f"A sweep is compared with another sweep, not {brief(after)}.")
        # Runs on one adapter each, as on two machines, are matched whatever those are called.
        by_adapter = any(len({cell.adapter for cell in each.cells}) > 1 for each in (self, after))
        old, new = (
            {(cell.case, cell.adapter if by_adapter else ""): cell for cell in each.cells} for each in (self, after)
        )
        pairs = [(old.get(key), new.get(key)) for key in old | new]
        return Changes(Change(a, b) for a, b in pairs if not (a and b and (a.verdict == b.verdict or (a.ok and b.ok))))

    @property
    def summary(self) -> str:
        """The counts and the adapters, in a line."""
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())
        adapters = "; ".join(dict.fromkeys(cell.ran_on for cell in self.cells if cell.ran_on))
        return f"{len(self.cells):,} cases: {counts}" + (f", on {adapters}" if adapters else "")

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        several = len({cell.adapter for cell in self.cells}) > 1
        failures = [
            f"{cell.verdict:<9} {cell.case}{f' on {cell.adapter}' if several else ''} ({cell.causes or cell.summary})"
            for cell in self.failures
        ]
        lines = [*_first(failures, _MOST_FAILURES_SHOWN), *_first(self.remarks, _MOST_REASONS_SHOWN)]
        return "\n".join([self.summary, *lines])


def _first(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most:,} more"]


def verdict_of(error: Error, case: Case) -> str:
    """Skipped, if the op does not take the case, or the library declines it. A user's kernel has no other excuse."""
    if isinstance(error, UnsupportedError) and not case.subject.is_users_code:
        return SKIPPED if error.field else ERROR
    return SKIPPED if isinstance(error, InputError) and error.field and not _is_valid(case) else ERROR


def _is_valid(case: Case) -> bool:
    try:
        return bool(case.cpu_answer)
    except Error:
        return False


def run_cell(cell: Cell, case: Case) -> Cell:
    case = case.unshared()  # so that the sweep does not hold on to every input
    try:
        report = check_case(case, cell.adapter or None)
    except NoKernelError as error:
        return replace(cell, verdict=NO_KERNEL, summary=str(error))
    except Error as error:
        return replace(cell, verdict=verdict_of(error, case), summary=str(error))
    return filled_in(cell, report)


def filled_in(cell: Cell, report: Report) -> Cell:
    # A failing hazard's kind is among the causes already, but not its lines.
    hazards = [each.message for each in report.hazards if each.fails][:1]
    others = (each for each in report.hazards if not each.fails)
    warnings = dict.fromkeys(f"{each.kind} ({'waived' if each.waived else 'a warning'})" for each in others)
    is_known = report.examination and report.examination.unreached is not None
    return replace(
        cell,
        verdict=report.verdict,
        summary=report.summary,
        causes="; ".join([*report.causes, *hazards, *warnings]),
        ran_on=report.ran_on,
        elements=sum(report.counts.values()),
        unreached=tuple(report.unreached) if is_known else None,
    )
