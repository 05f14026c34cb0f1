"""The state of the diff on show, and what each click or key does to it."""

from dataclasses import replace
from typing import Any

from ....check.results.report import Report
from ....core.errors import InputError, brief
from ....debug.inspection import Inspection
from ...display.report_page import Page

_REPEATS = 10


class Viewer:
    def __init__(self, report: Report) -> None:
        self._open(report, None)

    def _open(self, report: Report, output: int | None) -> None:
        self._page = Page(report, output)
        self._inspection = Inspection(report, self._page.output)
        self._viewport = self._page.opening_viewport
        self._has_selection = False

    def html(self) -> str:
        element = (
            self._inspection.element(self._viewport.cursor) if self._has_selection and self._viewport.size else None
        )
        return self._page.html(self._viewport, {"inspection": self._inspection, "element": element})

    def act(self, action: str, value: Any) -> str:
        """Returns a remark for the user, if there is one."""
        viewport, inspection = self._viewport, self._inspection
        match action:
            case "repeat":
                varying = inspection.repeat(_REPEATS)
                result = f"{varying:,} elements varied" if varying else "every element kept its bits"
                return f"In {_REPEATS} more runs, {result}."
            case "output":
                self._open(inspection.report, int(value))
            case "next":
                self._select(inspection.next_mismatch(viewport.cursor if self._has_selection else None))
            case "worst":
                self._select(inspection.worst_mismatch())
            case "go_to":
                self._select(inspection.index_of(inspection.offset_of(_index(value))))
            case "move" if viewport.size:
                self._select(viewport.moved(*value).cursor if self._has_selection else viewport.cursor)
            case "block":
                self._viewport = viewport.into_block(
                    value[0], value[1], inspection.report.comparisons[inspection.output].verdicts
                )
                self._has_selection = True
            case "zoom_in" | "zoom_out":
                self._viewport = replace(
                    viewport,
                    zoom=viewport.zoom + viewport.can_zoom_in if action == "zoom_in" else max(viewport.zoom - 1, 0),
                )
            case "down" | "across":
                self._viewport = viewport.with_axis(int(value), -2 if action == "down" else -1)
        return ""

    def _select(self, index: tuple[int, ...] | None) -> None:
        if index is not None:
            self._viewport, self._has_selection = replace(self._viewport, cursor=index), True


def _index(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.strip("()[] ").replace(",", " ").split()))
    except ValueError:
        raise InputError(f"{brief(text)} is not an index. Write whole numbers, as in 3, 1024.") from None
