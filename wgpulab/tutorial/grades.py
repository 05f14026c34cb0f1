"""A grade, in words, as HTML, and with a button that opens its failure in the debugger."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from IPython.display import publish_display_data

from ..check.advice import Quote, cited_in
from ..check.results.report import Report
from ..debug.sweep_results import Sweep
from ..runtime import simulated
from ..simulator.hazards import REFUSED
from ..ui.display.rendering import render
from ..ui.widgets.explorer import Explorer
from ..ui.widgets.overview import Overview
from . import reasons


@dataclass(frozen=True, repr=False)
class Grade:
    """A grade is true when the answer passed. `failure` is a small case on which it did not."""

    sweep: Sweep
    objection: str = ""
    failure: Report | None = None
    failed_on: str = ""  # This is what the first failing case is about.
    is_shrunk: bool = False
    topics: Sequence[str] = ()  # These are what each of the sweep's cells is about.
    note: str = ""

    @cached_property
    def reason(self) -> str:
        """Why the answer did not pass, in a few sentences."""
        if self.failure is None:
            return self.objection
        sentences = [f"It fails on {self.failed_on}."] if self.failed_on else []
        if self.is_shrunk:
            sentences.append("Here is a simpler case with the same fault.")
        sentences += [reasons.why(self.failure), reasons.example(self.failure)]
        if self.failure.adapter and simulated.is_named(self.failure.adapter.name):
            sentences.append("This run is simulated: your adapter may hide a fault that other GPUs show.")
        elif reasons.has_right_values(self.failure) and {*self.failure.causes} - {REFUSED}:
            sentences.append("The values came out right on your adapter, but may not on another.")
        return " ".join(filter(None, sentences))

    @property
    def _quotes(self) -> list[Quote]:
        launch = None if self.failure is None else self.failure.launch
        return cited_in(self.reason, launch.of_job().job) if launch else []

    @property
    def _checklist(self) -> dict[str, bool]:
        failed = {about for about, cell in zip(self.topics, self.sweep.cells, strict=False) if not cell.ok}
        return {about: about not in failed for about in self.topics if about}

    @property
    def _matrix(self) -> dict[str, dict[str, bool]]:
        """Whether each generated case of the failing group passed, by shape and pattern."""
        rows: dict[str, dict[str, bool]] = {}
        for about, cell in zip(self.topics, self.sweep.cells, strict=False):
            if about == self.failed_on and cell.pattern:
                row = rows.setdefault(cell.shape, {})
                row[cell.pattern] = row.get(cell.pattern, True) and cell.ok
        return rows if sum(map(len, rows.values())) > 1 else {}

    def __bool__(self) -> bool:
        return not self.objection

    def __repr__(self) -> str:
        if self.failure is None:
            return f"Passed. {self.sweep.summary}\n{self.note}".strip() if self else f"Not yet. {self.objection}"
        lines = [f"Not yet. {self.objection} {self.reason}"]
        lines += [f"{each.place}: {each.text}" for each in self._quotes]
        for each in reasons.values(self.failure) if "Given" not in self.reason else ():
            lines += [f"{'' if at else each.title:<12}{line}" for at, line in enumerate(each.lines)]
        return "\n".join(lines)

    def _repr_html_(self, clickable: bool = False) -> str:
        failure = self.failure
        return render(
            "grade.html",
            grade=self,
            quotes=self._quotes,
            values=[] if failure is None else reasons.values(failure),
            checklist=self._checklist,
            matrix={} if failure is None else self._matrix,
            clickable=clickable,
        )

    def _ipython_display_(self) -> None:
        if self.failure is None:
            publish_display_data({"text/html": self._repr_html_(), "text/plain": repr(self)})  # type: ignore[no-untyped-call]
        else:
            GradeView(self)._ipython_display_()


class GradeView(Overview):
    """This shows a failed grade. Its button opens the failing case below it."""

    def __init__(self, grade: Grade) -> None:
        self._grade = grade
        super().__init__(grade.sweep)

    def _html(self) -> str:
        return self._grade._repr_html_(clickable=True)

    def _explorer_for(self, cell: int) -> tuple[Explorer, str]:
        assert self._grade.failure is not None
        heading = f"Your kernel on {self._grade.failed_on or 'the failing case'}"
        return Explorer(self._grade.failure, debug=True), heading

    def _static_html(self) -> str:
        return self._grade._repr_html_()

    def __repr__(self) -> str:
        return repr(self._grade)
