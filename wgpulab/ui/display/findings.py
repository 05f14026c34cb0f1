"""What the head of a Report's page says: the verdict, the reason in plain words, and the lines at fault."""

from typing import Any

from ...check import advice
from ...check.advice import Quote
from ...check.results import wording
from ...check.results.report import Report

_BADGES = {
    "exact": ("✓", "#1a7f37"),
    "close": ("≈", "#1a7f37"),
    "incomplete": ("?", "#8250df"),
    "permitted": ("!", "#9a6700"),
    "wrong": ("✗", "#cf222e"),
    "examining": ("…", "#6e7781"),
}
_COMMANDS = {
    "debug": "Debug a wrong element",
    "nan": "Go to the overflow",
    "shrink": "Shrink it",
    "repeat": "Run it again",
}


def findings_of(report: Report, is_early: bool) -> dict[str, Any]:
    """An early Report has its values judged, and nothing else yet."""
    job = report.launch.shown_job if report.launch else None

    def cited(text: str) -> list[Quote]:
        return advice.cited_in(text, job) if job else []

    notes = [] if is_early else report.notes
    # That another reference answers otherwise only matters at once if the check has failed.
    asides = [note for note in notes if report.ok and any(name in note for name in report.other_answers)]
    # The hazard that the summary would quote is listed below it, and the size of the error is among the evidence.
    summary = report.summary.removesuffix(f" {report.hazards[0]}") if report.hazards else report.summary
    size = wording.error_size(report.comparisons) if summary.endswith(wording.error_size(report.comparisons)) else ""
    plain = advice.advice_for(report.causes[0]) if report.causes else None
    command = plain and job and plain.command
    return {
        "badges": _BADGES,
        "is_early": is_early,
        "verdict": report.verdict if report.examination else "examining",
        "summary": summary.removesuffix(size),
        "subject": report.case and wording.description(report.case),
        "causes": report.causes and wording.causes(report.causes),
        "advice": plain if report.case else None,
        "command": command and (command, _COMMANDS[command]),
        "cited": cited(" ".join(report.reasons if report.hazards else [summary, *report.reasons])),
        "evidence": [*report.reasons, *filter(None, [size.strip()])],
        "hazards": [(x, advice.quoted(job, x.pass_index, x.source_lines) if job else []) for x in report.hazards],
        "examined": "" if report.examined in notes else report.examined,
        "notes": [(note, cited(note)) for note in notes if note not in asides],
        "asides": asides,
    }
