"""The state of the diff on show, and what each click or key does to it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ....check.results.report import Mismatch, Report
from ....core.errors import InputError, brief
from ....debug.inspection import Element, Inspection
from ...display.report_page import FIRST_INPUT, OUTPUT, Page
from ...display.viewport import Viewport

_REPEATS = 10


class Viewer:
    """Sheets go by their numbers in the Page. Those of the output share one viewport, and each input has its own."""

    def __init__(self, report: Report, before: "Viewer | None" = None, is_early: bool = False) -> None:
        """It looks where the viewer `before` did, as far as that place is still there."""
        self.report, self._is_early = report, is_early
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
        self._chosen_output, self._page = output, Page(self.report, output, self._is_early)
        self.inspection = Inspection(self.report, self._page.output)
        self._viewports, self._focus = dict(self._page.opening_viewports), OUTPUT
        self._element: Element | None = None
        self._lacks_feeds = False
        vars(self).pop("static_html", None)

    @cached_property
    def static_html(self) -> str:
        return self._page.html()

    def html(self) -> str:
        element, focus = self._element, self._focus
        tools = {
            "inspection": self.inspection,
            "element": element,
            "focus": focus,
            "selected": {OUTPUT, focus} if element else {focus} - {OUTPUT},
            "lit": {FIRST_INPUT + feed.input: feed.offsets for feed in element.feeds} if element else {},
            "browsed": focus != OUTPUT and self._page.describe(focus, self._viewports[focus].cursor),
        }
        return self._page.html(self._viewports, tools)

    @property
    def selection(self) -> Mismatch | None:
        return self._element.values if self._element else None

    def simulate(self) -> bool:
        """Trace the inputs that fed the selection, which would hold up each click or key. Say whether it was due."""
        is_due, self._lacks_feeds = self._lacks_feeds and self._focus == OUTPUT, False
        if is_due and self._element:
            self._follow(self.inspection.element(self._element.values.index))
        return is_due

    def act(self, action: str, value: Any) -> str:
        """Returns a remark for the user, if there is one."""
        focus, inspection = self._focus, self.inspection
        viewport = self._viewports[focus]
        match action:
            case "repeat":
                varying = inspection.repeat(_REPEATS)
                result = f"{varying:,} elements varied" if varying else "every element kept its bits"
                return f"In {_REPEATS} more runs, {result}."
            case "output":
                self._open(int(value))
            case "next":
                self._go(OUTPUT, inspection.next_mismatch(self._element.values.index if self._element else None))
            case "first":
                self._go(OUTPUT, self._page.opening_viewports[OUTPUT].cursor)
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
            self._follow(element := self.inspection.element(viewport.cursor, simulate=False))
            self._lacks_feeds = not element.feeds and self.inspection.is_traceable

    def _follow(self, element: Element) -> None:
        """Each input moves to what fed the element: to the same place if that is among them, else to the first."""
        self._element, here = element, element.values.index
        fed = {FIRST_INPUT + feed.input: feed.offsets for feed in element.feeds}
        for group, viewport in self._viewports.items():
            offsets = fed.get(group, np.empty(0, int))
            is_alike = viewport.shape == self._viewports[OUTPUT].shape
            if is_alike and (not len(offsets) or self.inspection.offset_of(here) in offsets):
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
