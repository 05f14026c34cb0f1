"""A sweep as a matrix: patterns across, and all else down."""

from ...debug.sweep_results import PENDING, SKIPPED, Sweep
from .cells import VERDICTS, Mark
from .rendering import render

MARKS = {
    **{mark.meaning: mark for mark in VERDICTS.values()},
    "exact": Mark("✓", "", "exact", "rgba(60,170,90,0.25)"),
    "incomplete": Mark("◐", "", "incomplete: not wholly examined", "rgba(130,80,223,0.3)"),
    "error": Mark("E", "", "error", "rgba(186,85,211,0.5)"),
    "no GPU kernel": Mark("∅", "", "no GPU kernel", "rgba(128,128,128,0.35)"),
    "not checked": Mark("?", "", "not checked", "rgba(128,128,128,0.35)"),
    "skipped": Mark("–", "", "skipped: cannot run", ""),
    "pending": Mark("…", "", "pending", ""),
}


def sweep_html(sweep: Sweep, clickable: bool = False) -> str:
    """Draw a sweep. If it is `clickable`, each cell is a button that carries its position."""
    varying = [name for name in ("adapter", "variant") if len({getattr(cell, name) for cell in sweep.cells}) > 1]
    headings = [*varying, "dtype", "shape"]
    rows: dict[tuple[str, ...], dict[str, int]] = {}
    for position, cell in enumerate(sweep.cells):
        rows.setdefault(tuple(getattr(cell, name) for name in headings), {})[cell.pattern] = position
    patterns = list(dict.fromkeys(cell.pattern for cell in sweep.cells))
    # For each reason, where it first shows and how often.
    reasons: dict[tuple[str, str], list[int]] = {}
    for position, cell in enumerate(sweep.cells):
        if not cell.ok and cell.verdict not in (PENDING, SKIPPED):
            reasons.setdefault((cell.verdict, cell.causes or cell.summary), []).append(position)
    return render(
        "sweep.html",
        sweep=sweep,
        headings=headings,
        rows=rows,
        patterns=patterns,
        reasons=sorted(reasons.items(), key=lambda each: -len(each[1])),
        marks=MARKS,
        clickable=clickable,
    )
