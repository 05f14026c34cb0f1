"""Many checks of one op: patterns x shapes x dtypes x variants x adapters."""

import itertools
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, replace
from typing import Any

from tqdm import tqdm

from .. import dtypes as all_dtypes
from ..errors import Error, InputError, UnsupportedError, brief
from ..gpu import adapters as all_adapters
from ..numerics import patterns as all_patterns
from . import case_text
from .case import Case, make_case
from .catalog import OpInfo
from .check import check_case
from .launch import Custom

CLIFFS = {
    "scalar": "()",
    "empty": "0x4",
    "1023": "4x1023",
    "1025": "4x1025",
    "rank 5": "2x3x2x3x4",
    "rank 8": "2x1x2x1x2x3x2x4",
}
PENDING, SKIPPED, ERROR = "pending", "skipped", "error"
FAILURES = ("permitted", "wrong", ERROR)


@dataclass(frozen=True)
class Cell:
    shape: str
    dtype: str
    pattern: str
    variant: str
    adapter: str  # as it was asked for
    case: str
    verdict: str = PENDING  # a Report's; or skipped, if it cannot run; or error, if the run failed
    summary: str = ""
    causes: str = ""
    ran_on: str = ""

    @property
    def ok(self) -> bool:
        return self.verdict in ("exact", "close")


@dataclass(frozen=True)
class Change:
    before: Cell | None
    after: Cell | None

    def __str__(self) -> str:
        cell = self.after or self.before
        before, after = (each.verdict if each else "absent" for each in (self.before, self.after))
        return f"{before} -> {after}: {cell and cell.case}"


class Changes(list[Change]):
    def __repr__(self) -> str:
        return "\n".join(map(str, self)) or "No verdict differs."


class Sweep:
    """`cells` holds each combination's verdict. It is `ok` when all that can run have run, and passed."""

    def __init__(self, cells: Iterable[Cell], cases: Sequence[Case] = (), executor: Executor | None = None) -> None:
        self.cells = list(cells)
        self._cases, self._executor = cases, executor
        self._waiting = list(reversed(range(len(cases))))
        self._running: dict[Future[Cell], int] = {}

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(cell.verdict for cell in self.cells))

    @property
    def failures(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.verdict in FAILURES]

    @property
    def ok(self) -> bool:
        return any(cell.ok for cell in self.cells) and all(cell.ok or cell.verdict == SKIPPED for cell in self.cells)

    @property
    def is_running(self) -> bool:
        return bool(self._waiting or self._running)

    def case_of(self, position: int) -> Case | str:
        return self._cases[position] if self._cases else self.cells[position].case

    def advance(self, seconds: float) -> None:
        """Work for about this long."""
        deadline = time.monotonic() + seconds
        while self._waiting and (self._executor or time.monotonic() < deadline):
            position = self._waiting.pop()
            cell, case = self.cells[position], self._cases[position]
            if self._executor:
                self._running[self._executor.submit(_run, cell, case)] = position
            else:
                self.cells[position] = _run(cell, case)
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

    def compare(self, after: "Sweep") -> Changes:
        """The cells whose verdict differs in `after`, apart from exact against close."""
        if not isinstance(after, Sweep):
            raise InputError(f"A sweep is compared with another sweep, not {brief(after)}.")
        # Runs on one adapter each, as on two machines, are matched whatever those are called.
        by_adapter = any(len({cell.adapter for cell in each.cells}) > 1 for each in (self, after))
        old, new = ({(cell.case, cell.adapter * by_adapter): cell for cell in each.cells} for each in (self, after))
        pairs = [(old.get(key), new.get(key)) for key in old | new]
        return Changes(Change(a, b) for a, b in pairs if not (a and b and (a.verdict == b.verdict or (a.ok and b.ok))))

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())
        adapters = "; ".join(dict.fromkeys(cell.ran_on for cell in self.cells if cell.ran_on))
        return f"{len(self.cells):,} cases: {counts}" + f", on {adapters}" * bool(adapters)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        shown = [f"{cell.verdict:<10}{cell.case} ({cell.causes or cell.summary})" for cell in self.failures[:20]]
        return "\n".join([self.summary, *shown, *[f"and {len(self.failures) - 20:,} more"] * (len(self.failures) > 20)])

    def _repr_html_(self) -> str:
        from ..display.matrix import sweep_html

        return sweep_html(self)


def _run(cell: Cell, case: Case) -> Cell:
    try:
        # A copy, so that the sweep does not hold on to every input.
        report = check_case(replace(case), cell.adapter or None)
    except Error as error:
        cannot_run = isinstance(error, InputError | UnsupportedError) and error.field is not None
        return replace(cell, verdict=SKIPPED if cannot_run else ERROR, summary=str(error))
    causes = "; ".join(report.find_causes(rerun=False))
    return replace(cell, verdict=report.verdict, summary=report.summary, causes=causes, ran_on=str(report.adapter))


def _listed(given: Any, default: Sequence[Any], every: Sequence[Any], name: str) -> list[Any]:
    if given is None or (isinstance(given, str) and given == "all"):
        return list(default if given is None else every)
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise InputError(f"{name} is empty, so there is nothing to sweep.", name)
    return values


def plan_sweep(op: str | Custom, executor: Any, keywords: Mapping[str, Any]) -> Sweep:
    given = {name: value for name, value in keywords.items() if value is not None}
    for one in ("pattern", "shape", "dtype", "variant", "adapter"):
        if one in given:
            given.setdefault(f"{one}s", [given.pop(one)])
    axes = {name: given.pop(name, None) for name in ("patterns", "shapes", "dtypes", "variants", "adapters")}
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor()
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {brief(executor)}.", "executor")

    first = make_case(op, [], given)
    declared, is_custom = first.declaration, isinstance(first.variant, Custom)
    every_dtype = [each.name for each in all_dtypes.ALL] if first.has_own_reference else OpInfo(first.op).dtypes
    own_variant, sizes = [first.variant or "default"], [first.shapes, *CLIFFS.values()]
    asked = _listed(axes["adapters"], [None], all_adapters.adapters() if axes["adapters"] == "all" else [], "adapters")
    # An executor's workers may be other machines, so they resolve the name themselves.
    names = [
        str(getattr(a, "name", "" if a is None else a)) if executor else all_adapters.choose(a).name for a in asked
    ]

    cells, cases = {}, []
    for adapter, variant, dtype, shape, pattern in itertools.product(
        names,
        _listed(
            axes["variants"],
            own_variant,
            own_variant * is_custom + [v.name for v in declared.family.variants],
            "variants",
        ),
        map(
            all_dtypes.parse, _listed(axes["dtypes"], ["float32"] if is_custom else every_dtype, every_dtype, "dtypes")
        ),
        _listed(axes["shapes"], sizes, sizes, "shapes"),
        map(all_patterns.find, _listed(axes["patterns"], declared.patterns, declared.patterns, "patterns")),
    ):
        if not pattern.fits(dtype):
            continue
        try:
            case = make_case(
                op, [], given | {"variant": variant, "dtype": dtype, "shape": shape, "pattern": pattern.name}
            )
        except UnsupportedError:
            if axes["dtypes"] in (None, "all"):
                continue  # a dtype of another opset
            raise
        label = str(getattr(case.variant, "name", case.variant or "default"))
        cell = Cell(
            case_text.setting_to_text("shape", list(case.shapes)), dtype.name, pattern.name, label, adapter, str(case)
        )
        if cell not in cells:
            cells[cell] = cell
            cases.append(case)
    if not cells:
        raise InputError("None of these patterns fits any of these dtypes.", "patterns")
    return Sweep(cells, cases, executor)


def sweep(op: str | Custom, /, *, executor: Any = None, progress: bool = True, **keywords: Any) -> Sweep:
    """Check an op or a Kernel on every combination of `patterns`, `shapes`, `dtypes`, `variants` and `adapters`.

    Each is a list, or "all". Other keywords go to `wl.check`. An interrupt cancels the rest, and keeps what has run.
    """
    result = plan_sweep(op, executor, keywords)
    try:
        with tqdm(total=len(result.cells), unit="case", leave=False, delay=1, disable=not progress) as bar:
            while result.is_running:
                result.advance(0.2)
                bar.update(len(result.cells) - result.counts.get(PENDING, 0) - bar.n)
    except KeyboardInterrupt:
        result.cancel()
    if set(result.counts) == {SKIPPED}:
        raise InputError(f"No case of this sweep can run. The first: {result.cells[0].summary}")
    return result
