"""What the readers of test files produce, and what running that gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ...check.judging.criterion import Criterion
from ...check.results.report import Mismatch, Report
from ...core.errors import Error, UnsupportedError
from ...runtime.executor import Adapter


@dataclass(frozen=True)
class Options:
    adapter: Adapter
    op: str | None = None
    opset: int | None = None
    variant: str | None = None
    criterion: Criterion = field(default_factory=Criterion)  # what it sets takes the place of a file's tolerances


@dataclass(frozen=True)
class Outcome:
    file: str
    name: str
    verdict: str  # a Report's, or `unsupported` or `error` if the case did not run
    ok: bool
    summary: str
    variant: str | None = None
    notes: tuple[str, ...] = ()
    mismatches: tuple[Mismatch, ...] = ()

    @property
    def ran(self) -> bool:
        return self.verdict not in ("unsupported", "error")


@dataclass(frozen=True)
class Test:
    path: Path
    name: str
    check: Callable[[], Report]

    def run(self) -> Outcome:
        try:
            report = self.check()
        except Error as error:
            verdict = "unsupported" if isinstance(error, UnsupportedError) else "error"
            place = "" if str(self.path) in str(error) else f"{self.path}, case {self.name!r}: "
            return Outcome(str(self.path), self.name, verdict, False, f"{place}{error}")
        mismatches = () if report.ok else tuple(report.mismatches(5))
        return Outcome(
            str(self.path),
            self.name,
            report.verdict,
            report.ok,
            report.summary,
            report.variant,
            tuple(report.notes),
            mismatches,
        )
