"""A capture's dispatches, and their verdicts."""

import os
from typing import Any

from ...capture.captures import Capture
from ...capture.results import CaptureReport, plan_check
from ...core.errors import InputError, brief
from ...formats.saving import load
from ..display.capture_page import capture_html
from .explorer import Explorer
from .overview import ListingOverview, work_for


class CaptureExplorer(ListingOverview):
    """A widget that checks a capture, and lists its dispatches in order with their labels, verdicts and needs.

    It fills in as it runs, and can be cancelled and resumed. A click on a dispatch opens it in an Explorer. Each of
    its buffers then leads to the dispatch that last wrote it.

    Parameters:
        capture: A capture, the path of a saved one, or the result of its `check`.
        **options: The arguments of `Capture.check`.

    Examples:
        >>> from wgpulab.capture import example_app
        >>> wl.CaptureExplorer(wl.capture(example_app)).report.first_wrong.index
        1
    """

    _hint = "Click a dispatch to open it, or a heading to sort."
    _searched = "label, verdict or cause"

    def __init__(self, capture: Capture | CaptureReport | str | os.PathLike[str], **options: Any) -> None:
        given = load(capture) if isinstance(capture, str | os.PathLike) else capture
        if not isinstance(given, Capture | CaptureReport):
            raise InputError(f"CaptureExplorer takes a capture, from wl.capture, not {brief(given)}.", "capture")
        self._report = work_for(given, CaptureReport, plan_check, options)
        super().__init__(self._report)

    @property
    def report(self) -> CaptureReport:
        """The capture's result. Reading it waits for the dispatches that are left, unless you cancelled the check."""
        self._finish()
        return self._report

    def _html(self) -> str:
        return capture_html(self._report, self._listing)

    def _name_of(self, index: int) -> str:
        label = self._report.capture.recordings[index].label
        return f"dispatch {index}" + (f" ({label})" if label else "")

    def _explorer_for(self, cell: int) -> tuple[Explorer, str]:
        return Explorer(self._report.open(cell)), self._name_of(cell)

    def _links(self, cell: int) -> list[tuple[str, int]]:
        writers = self._report.capture.writers(cell).items()
        return [(f"{name}: from {self._name_of(index)}", index) for name, index in writers if index is not None]
