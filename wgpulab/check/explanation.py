"""A Report as every page tells it: one plain sentence, the lines at fault, what to do, and then the evidence."""

from dataclasses import dataclass

from ..simulator.hazards import Hazard
from .advice import Advice, Quote, advice_for, cited_in, quoted_for
from .results import wording
from .results.report import Report


@dataclass(frozen=True)
class Explanation:
    summary: str
    advice: Advice | None
    cited: list[Quote]
    hazards: list[tuple[Hazard, list[Quote]]]
    evidence: list[str]


def explain(report: Report) -> Explanation:
    job = report.launch.shown_job if report.launch else None
    # The hazard that the summary would quote is listed by itself, and the size of the error is evidence.
    summary = report.summary.removesuffix(f" {report.hazards[0]}") if report.hazards else report.summary
    size = wording.error_size(report.comparisons)
    evidence = [*report.reasons, *([size.strip()] if size and summary.endswith(size) else [])]
    return Explanation(
        summary.removesuffix(size),
        advice_for(report.causes[0]) if report.causes and report.case else None,
        cited_in(" ".join([summary, *report.reasons]), job) if job else [],
        [(each, quoted_for(each, job) if job else []) for each in report.hazards],
        evidence,
    )


def label_of(hazard: Hazard) -> str:
    return "Hazard" if hazard.fails else "Waived" if hazard.waived else "Warning"
