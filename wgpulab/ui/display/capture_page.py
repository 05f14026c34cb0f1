"""A capture's dispatches as a table."""

from collections.abc import Callable
from typing import Any

from ...capture.results import SEVERITY, CaptureReport, DispatchResult
from .model_page import Listing

_ORDERS: dict[str, Callable[[DispatchResult], Any]] = {
    "#": lambda each: each.index,
    "dispatch": lambda each: each.label,
    "workgroups": lambda each: [-count for count in each.workgroups],
    "verdict": lambda each: SEVERITY.index(each.verdict),
    "needs": lambda each: (not each.needs, str(each.needs)),
}


def capture_html(report: CaptureReport, listing: Listing | None = None) -> str:
    """Draw a capture's report. Without a `listing`, it is a static page of the worst dispatches."""
    shown = listing or Listing("#" if report.ok else "verdict", is_static=True)
    searched = ((x, " ".join([x.label, x.verdict, *x.causes, *x.needs.features])) for x in report.dispatches)
    return shown.html("capture.html", report, searched, _ORDERS)
