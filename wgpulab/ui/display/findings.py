"""What the head of a Report's page says: the verdict, the reason in plain words, and the lines at fault."""

from typing import Any

from ...check import advice
from ...check.advice import Quote
from ...check.explanation import explain
from ...check.results import wording
from ...check.results.report import Report
from ...simulator.sanitizer.examination import VALUES_ONLY

_BADGES = {
    "exact": ("✓", "#1a7f37"),
    "close": ("≈", "#1a7f37"),
    "incomplete": ("?", "#8250df"),
    "permitted": ("!", "#9a6700"),
    "wrong": ("✗", "#cf222e"),
    "examining": ("…", "#6e7781"),
}
_COMMANDS = {
    "fault": "Debug it",
    "nan": "Go to the overflow",
    "shrink": "Shrink it",
    "repeat": "Run it again",
}
_UNREACHED_SHOWN = 3


def findings_of(report: Report, is_early: bool) -> dict[str, Any]:
    """An early Report has its values judged, and nothing else yet."""
    job = report.launch.shown_job if report.launch else None

    def cited(text: str) -> list[Quote]:
        return advice.cited_in(text, job) if job else []

    # The verdict's own line says that only the values were judged.
    notes = [] if is_early else [note for note in report.notes if note != VALUES_ONLY.extent]
    # That another reference answers otherwise only matters at once if the check has failed.
    asides = [note for note in notes if report.ok and any(name in note for name in report.other_answers)]
    unreached = [
        x
        for each in report.unreached[:_UNREACHED_SHOWN]
        if job
        for x in advice.quoted(job, each.pass_index, [each.source_line])
    ]
    explained = explain(report)
    has_accesses = any(each.fails and each.accesses for each in report.hazards)
    command = explained.advice and job and ("fault" if has_accesses else explained.advice.command)
    return vars(explained) | {
        "badges": _BADGES,
        "is_early": is_early,
        "is_values_only": report.examination == VALUES_ONLY,
        "verdict": report.verdict if report.examination else "examining",
        "subject": report.case and wording.description(report.case),
        "causes": report.causes and wording.causes(report.causes),
        "command": command and (command, _COMMANDS[command]),
        "examined": "" if report.examined in [*notes, VALUES_ONLY.extent] else report.examined,
        "notes": [
            (note, cited(note) or unreached * note.startswith("No thread ran")) for note in notes if note not in asides
        ],
        "needs": not is_early and report.needs,
        "asides": asides,
    }
