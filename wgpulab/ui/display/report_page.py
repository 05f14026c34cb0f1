"""Assembles a Report's HTML."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
import pygments
from markupsafe import Markup
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from ...check.case import Case
from ...check.results import wording
from ...check.results.report import Report
from ...core import dtypes
from ...core.dtypes import Array
from ...numerics import bits
from ...numerics.verdicts import Verdict
from ...simulator.hazards import Hazard
from ...wgsl.preprocessor import place
from . import cells
from .panels import Difference, Sheet, Values
from .rendering import render
from .viewport import Viewport

# The sheets of a Page: the difference, the two sides of the output, then the inputs.
OUTPUT, FIRST_INPUT = 0, 3
_MISMATCHES_SHOWN = 6
_INPUTS_SHOWN = 8
_PASSES_SHOWN = 12
_BADGES = {
    "exact": ("✓", "#1a7f37"),
    "close": ("≈", "#1a7f37"),
    "permitted": ("!", "#9a6700"),
    "wrong": ("✗", "#cf222e"),
    "examining": ("…", "#6e7781"),
}


@lru_cache(maxsize=128)
def _highlight(source: str) -> Markup:
    html = pygments.highlight(source, get_lexer_by_name("wgsl", stripnl=False), HtmlFormatter(nowrap=True))
    # Only comments, keywords and numbers are coloured. The other tags would triple a saved notebook.
    return Markup(re.sub(r'<span class="[^ckm][^"]*">([^<]*)</span>', r"\1", html))


def _output_names(report: Report) -> list[str]:
    count, case = len(report.comparisons), report.case
    formal = case.node.schema.outputs if case and not case.node.schema.variadic_outputs else ()
    return [*formal[:count], *map(str, range(len(formal), count))]


class Page:
    """Draws one of a Report's outputs, by default the worst, as often as the viewport on it moves."""

    def __init__(self, report: Report, output: int | None = None) -> None:
        self.report = report
        worst = max(range(len(report.comparisons)), key=lambda at: report.comparisons[at].verdict)
        self.output = worst if output is None else output
        comparison, case = report.comparisons[self.output], report.case
        want_title, got_title = ("CPU", "GPU") if report.launch or report.adapter else ("Expected", "Got")
        want = Values((case and case.reference.text) or want_title, comparison.want, comparison.got)
        got = Values(
            case.subject.title if case else got_title,
            comparison.got,
            comparison.want,
            want.scale,
            comparison.unwritten,
        )
        answers = {
            name: x[self.output :][:1] if isinstance(x, tuple) else [x] for name, x in report.other_answers.items()
        }
        self._others = [Values(name, x) for name, listed in answers.items() for x in listed if dtypes.is_known(x)]
        inputs = _named_inputs(case) if case else []
        self._inputs = [Values(name, x) for name, x in inputs[:_INPUTS_SHOWN]]
        self.sheets: list[Sheet] = [Difference(comparison), want, got, *self._inputs]

        # Beside failures, differences that are only rounding would mislead.
        failing = sum(report.counts[each.label] for each in Verdict if each > Verdict.CLOSE)
        mismatch_count = failing or report.counts[Verdict.CLOSE.label]
        mismatches, shape = report.mismatches(min(_MISMATCHES_SHOWN, mismatch_count)), comparison.got.shape
        first = next((each.index for each in mismatches if each.output == self.output and shape), None)
        opening = Viewport.at(shape, int(np.ravel_multi_index(first, shape)) if first else want.first_special)
        self.opening_viewports = {OUTPUT: opening} | {
            number: opening if each.array.shape == shape else Viewport.at(each.array.shape, each.first_special)
            for number, each in enumerate(self._inputs, FIRST_INPUT)
        }
        self._context = {
            "report": report,
            "output": self.output,
            "output_names": _output_names(report),
            "badges": _BADGES,
            "subject": case and wording.description(case),
            "python": case and wording.python_line(case, report.adapter),
            "marks": list(dict.fromkeys(mark for sheet in self.sheets for mark in sheet.marks)),
            "explanations": cells.EXPLANATIONS,
            "mismatches": mismatches,
            "mismatch_count": mismatch_count,
            "failing": failing,
            "first_input": FIRST_INPUT,
            "input_titles": [name for name, _ in inputs],
        }

    @cached_property
    def _findings(self) -> dict[str, Any]:
        report = self.report
        # That another reference answers otherwise only matters at once if the check has failed.
        asides = [note for note in report.notes if report.ok and any(name in note for name in report.other_answers)]
        return {
            "verdict": report.verdict if report.examination else "examining",
            # The hazard that it would quote is listed below.
            "summary": report.summary.removesuffix(f" {report.hazards[0]}") if report.hazards else report.summary,
            "causes": report.causes and wording.causes(report.causes),
            "reasons": report.reasons,
            "hazards": [(each, self._quotes(each)) for each in report.hazards],
            "examined": "" if report.examined in report.notes else report.examined,
            "notes": [note for note in report.notes if note not in asides],
            "asides": asides,
        }

    def _quotes(self, hazard: Hazard) -> list[tuple[int, str, str]]:
        """Each line's number in the pass's source, its place as its author knows it, and its text."""
        assert self.report.launch
        one_pass = self.report.launch.passes[hazard.pass_index]
        source, has_one_file = one_pass.source.split("\n"), len({file for file, _ in one_pass.origins}) < 2
        lines = dict.fromkeys(zip(hazard.source_lines, hazard.files, hazard.lines, strict=True))
        return [
            (at, place("" if has_one_file else PurePath(file).name, line), source[at - 1].strip())
            for at, file, line in lines
        ]

    def describe(self, sheet: int, index: tuple[int, ...]) -> dict[str, Any]:
        """One element of an input."""
        values = self._inputs[sheet - FIRST_INPUT]
        element = np.asarray(values.array[index])
        return {"title": values.title, "index": index, "text": bits.to_text(element), "fields": bits.fields(element)}

    def html(self, viewports: Mapping[int, Viewport] | None = None, tools: dict[str, Any] | None = None) -> str:
        """`tools` fills tools.html, and makes the panels clickable."""
        viewports = viewports or self.opening_viewports
        viewport = viewports[OUTPUT]
        others = [
            each.panel(viewport if each.array.shape == viewport.shape else Viewport.at(each.array.shape, 0))
            for each in self._others
        ]
        # With tools, those shaders that can be edited are in the editor instead.
        is_in_editor = tools and tools["inspection"].is_traceable
        passes = self.report.launch.passes if self.report.launch and not is_in_editor else []
        return render(
            "report.html",
            **self._context,
            **self._findings,
            viewports=viewports,
            tools=tools,
            panels=[sheet.panel(viewports.get(number, viewport)) for number, sheet in enumerate(self.sheets)],
            others=others,
            passes=[(each.name, _highlight(each.source)) for each in passes[:_PASSES_SHOWN]],
            pass_count=len(passes),
        )


def report_html(report: Report) -> str:
    return Page(report).html()


def _named_inputs(case: Case) -> list[tuple[str, Array]]:
    node = case.node
    if node.schema.inputs[0].variadic:
        return [(f"Input {position}", x) for position, x in enumerate(node.inputs)]
    names = ["Input"] if len(node.inputs) == 1 else [f"Input {each.name}" for each in node.formals]
    with np.errstate(all="ignore"):  # a scale may be infinite
        unpacked = case.declaration.unpacked(node)
    return [
        (f"{name}, unpacked", unpacked[at]) if at in unpacked else (name, x)
        for at, (name, x) in enumerate(zip(names, node.inputs, strict=True))
    ]
