"""The state of the diff on show, and what each click or key does to it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ....check.results.report import Report
from ....core.errors import Error, InputError, brief
from ....debug.inspection import Element, Inspection
from ....debug.tracing.answers import Origin
from ....simulator.lines import users_line
from ...display.report_page import FIRST_INPUT, OUTPUT, Page
from ...display.viewport import Viewport
from .threads import Line, Threads, threads_at

_REPEATS = 10
_TRACING = "Finding the thread that wrote it…"


class Viewer:
    """Sheets go by their numbers in the Page. Those of the output share one viewport, and each input has its own."""

    def __init__(self, report: Report, before: "Viewer | None" = None) -> None:
        """It looks where the viewer `before` did, as far as that place is still there."""
        self.report = report
        self._line: Line | None = None
        self._threads: Threads | None = None
        self._line_error = ""
        # The pass, the file and the line that the last click was about.
        self.spotlight: tuple[int, str, int] | None = None
        chosen = before._chosen_output if before and before._op == self._op else None
        self._open(chosen if chosen in range(len(report.comparisons)) else None)
        if before and before._op == self._op and before._element:
            earlier = before._viewports[OUTPUT]
            if earlier.shape == self._viewports[OUTPUT].shape:
                self._select(OUTPUT, earlier)

    @property
    def _op(self) -> str | None:
        return self.report.case.op if self.report.case else None

    def _open(self, output: int | None) -> None:
        self._chosen_output, self._page = output, Page(self.report, output)
        self._inspection = Inspection(self.report, self._page.output)
        self._viewports, self._focus = dict(self._page.opening_viewports), OUTPUT
        self._element: Element | None = None
        self._origin: Origin | None = None
        self._origin_remark = ""
        vars(self).pop("static_html", None)

    @cached_property
    def static_html(self) -> str:
        return self._page.html()

    def html(self) -> str:
        element, focus = self._element, self._focus
        tools = {
            "inspection": self._inspection,
            "element": element,
            "focus": focus,
            "selected": {OUTPUT, focus} if element else {focus} - {OUTPUT},
            "lit": {FIRST_INPUT + feed.input: feed.offsets for feed in element.feeds} if element else {},
            "browsed": focus != OUTPUT and self._page.describe(focus, self._viewports[focus].cursor),
            "origin": self._origin,
            "origin_remark": self._origin_remark,
            "line": self._line,
            "threads": self._threads,
            "line_error": self._line_error,
        }
        return self._page.html(self._viewports, tools)

    def simulate(self) -> bool:
        """Fills in what takes the simulator, which would hold up each click or key. Says whether there was any."""
        wants_origin = self._origin_remark == _TRACING
        wants_threads = bool(self._line and not self._threads and not self._line_error)
        if self._element and wants_origin:
            self._trace(self._element.values.index)
        if self._line and wants_threads:
            try:
                self._threads = threads_at(self._inspection.trace, self._line)
            except Error as error:
                self._line_error = str(error)
        return wants_origin or wants_threads

    def _trace(self, index: tuple[int, ...]) -> None:
        try:
            self._origin_remark = "The search for its thread was interrupted."
            origin = self._inspection.origin(index)
        except Error as error:
            self._origin_remark = f"Its thread is not known. {error}"
            return
        if self._focus == OUTPUT:
            self._follow(self._inspection.element(index))
        self._origin, self._origin_remark = origin, ""
        if origin.pass_index is not None and origin.line is not None:
            self.spotlight = origin.pass_index, origin.file, origin.line

    def look_at(self, pass_index: int, file: str, number: int) -> None:
        """Show a line, in the workgroup that wrote the selected element."""
        one_pass = self._inspection.trace.passes[pass_index]
        lines = enumerate(one_pass.source.split("\n"), 1)
        texts = [text for at, text in lines if users_line(one_pass, at) == (file, number)]
        line = Line(pass_index, number, "".join(texts[-1:]))
        if (origin := self._origin) and origin.thread and origin.pass_index == pass_index:
            workgroup = int(np.ravel_multi_index(origin.thread.workgroup, one_pass.grid, order="F"))
            line = replace(line, workgroup=workgroup, thread=origin.thread.local)
        self._show_threads(line)
        self.spotlight = pass_index, file, number

    def _show_threads(self, line: Line | None) -> None:
        if line != self._line:
            self._line, self._threads, self._line_error = line, None, ""

    def act(self, action: str, value: Any) -> str:
        """Returns a remark for the user, if there is one."""
        focus, inspection = self._focus, self._inspection
        viewport = self._viewports[focus]
        match action:
            case "repeat":
                varying = inspection.repeat(_REPEATS)
                result = f"{varying:,} elements varied" if varying else "every element kept its bits"
                return f"In {_REPEATS} more runs, {result}."
            case "hazard":
                pass_index = self.report.hazards[value[0]].pass_index
                self.look_at(pass_index, *users_line(inspection.trace.passes[pass_index], value[1]))
            case "origin" if self._origin and self._origin.line:
                self.look_at(self._origin.pass_index or 0, self._origin.file, self._origin.line)
            case "workgroup" if self._line and self._threads:
                grid = Viewport.at((self._threads.workgroups,), 0)
                self._show_threads(replace(self._line, workgroup=_index(value, grid, "the workgroups")[0], thread=None))
            case "close_threads":
                self._show_threads(None)
                self.spotlight = None
            case "output":
                self._open(int(value))
            case "next":
                self._go(OUTPUT, inspection.next_mismatch(self._element.values.index if self._element else None))
            case "worst":
                self._go(OUTPUT, inspection.worst_mismatch())
            case "go_to":
                self._go(focus, _index(value, viewport, "the output" if focus == OUTPUT else "this input"))
            case "select":
                self._go(_group(value[0]), tuple(value[1]))
            case "move":
                self._select(focus, viewport.moved(*value) if viewport.size and (self._element or focus) else viewport)
            case "block":
                row, column, sheet = (*value, OUTPUT)[:3]
                interest = self._page.sheets[sheet].interest()
                self._select(_group(sheet), self._viewports[_group(sheet)].into_block(row, column, interest))
            case "zoom_in":
                self._viewports[focus] = replace(viewport, zoom=viewport.zoom + viewport.can_zoom_in)
            case "zoom_out":
                self._viewports[focus] = replace(viewport, zoom=max(viewport.zoom - 1, 0))
            case "down" | "across":
                self._viewports[focus] = viewport.with_axis(int(value), -2 if action == "down" else -1)
        return ""

    def _go(self, group: int, index: tuple[int, ...] | None) -> None:
        if index is not None:
            self._select(group, replace(self._viewports[group], cursor=index))

    def _select(self, group: int, viewport: Viewport) -> None:
        if not viewport.size:
            return
        self._viewports[group], self._focus = viewport, group
        if group == OUTPUT:
            self._follow(self._inspection.element(viewport.cursor, simulate=False))
            self._origin, self._origin_remark = None, _TRACING if self._inspection.is_traceable else ""

    def _follow(self, element: Element) -> None:
        """Each input moves to what fed the element: to the same place if that is among them, else to the first."""
        self._element, here = element, element.values.index
        fed = {FIRST_INPUT + feed.input: feed.offsets for feed in element.feeds}
        for group, viewport in self._viewports.items():
            offsets = fed.get(group, np.empty(0, int))
            is_alike = viewport.shape == self._viewports[OUTPUT].shape
            if is_alike and (not len(offsets) or self._inspection.offset_of(here) in offsets):
                self._viewports[group] = replace(viewport, cursor=here)
            elif len(offsets):
                self._viewports[group] = replace(viewport, cursor=Viewport.at(viewport.shape, offsets[0]).cursor)


def _group(sheet: int | None) -> int:
    return OUTPUT if sheet is None or sheet < FIRST_INPUT else sheet


def _index(text: str, viewport: Viewport, tensor: str) -> tuple[int, ...]:
    try:
        index = tuple(map(int, text.strip("()[] ").replace(",", " ").split()))
        if index or viewport.shape:
            np.ravel_multi_index(index, viewport.shape)
    except (TypeError, ValueError):
        raise InputError(f"{brief(text)} is not an index into {tensor}, of shape {viewport.shape}.") from None
    return index
