"""The naive, the plain and the default kernel side by side, each with its result on the case on show."""

from dataclasses import dataclass, replace

from ....check.case import Case
from ....check.checking import check_case
from ....check.library.subject import Library
from ....check.results.report import Report
from ....core.errors import Error
from ....ops.spec.variants import NAIVE, PLAIN
from .form import DEFAULT

# Up to this size, the sides that are not on show are run too.
_MOST_ELEMENTS_TO_PREVIEW = 2**14
_NATURES = {NAIVE: "the textbook's loop", PLAIN: "short and stable", DEFAULT: "hardened"}


@dataclass(frozen=True)
class Side:
    variant: str
    nature: str
    hint: str
    verdict: str = ""
    result: str = ""  # in a few words
    can_run: bool = True

    def showing(self, report: Report) -> "Side":
        counts, sources = report.counts, {each.source for each in report.launch.passes} if report.launch else ()
        total, off = sum(counts.values()), counts["wrong"] + counts["permitted"]
        result = f"{off:,} of {total:,} off" if off else f"{total:,} right" if report.ok else "see below"
        lines = sum(len(each.splitlines()) for each in sources)
        return replace(self, hint=report.summary, verdict=report.verdict, result=f"{result} · {lines:,} lines")


def library_sides(case: Case, report: Report, refusals: dict[str, str | None]) -> list[Side]:
    """`refusals` says for each of the op's variants why it cannot run the case."""
    if NAIVE not in refusals:
        return []
    variants = [each for each in _NATURES if each in (DEFAULT, *refusals)]
    return [_side(case, report, variant, refusals.get(variant)) for variant in variants]


def _side(case: Case, report: Report, variant: str, refusal: str | None) -> Side:
    side = Side(variant, _NATURES[variant], f"Show the {variant} kernel's result.")
    if variant == (case.subject.text or DEFAULT):
        return side.showing(report)
    if refusal:
        return replace(side, hint=f"It cannot run this case: {refusal}.", result=refusal, can_run=False)
    if max(x.size for x in (*case.inputs, *(each.want for each in report.comparisons))) > _MOST_ELEMENTS_TO_PREVIEW:
        return replace(side, result="click to run")
    try:
        return side.showing(check_case(replace(case, subject=Library(variant)), report.adapter))
    except Error as error:
        return replace(side, hint=str(error), result=str(error), can_run=False)
