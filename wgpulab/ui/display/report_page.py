"""Assembles a Report's HTML."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from ...check.case import Case
from ...check.results import wording
from ...check.results.report import Report
from ...core import dtypes
from ...core.dtypes import Array
from ...numerics import bits
from ...numerics.verdicts import Verdict
from ...program.job import Pass
from . import cells
from .findings import findings_of
from .listing import listing
from .panels import Difference, Sheet, Values
from .rendering import render
from .viewport import Viewport

# The sheets of a Page: the difference, the two sides of the output, then the inputs.
OUTPUT, FIRST_INPUT = 0, 3
_MISMATCHES_SHOWN = 6
_INPUTS_SHOWN = 8
_PASSES_SHOWN = 12


def _output_names(report: Report) -> list[str]:
    count, case = len(report.comparisons), report.case
    formal = case.node.schema.outputs if case and not case.node.schema.variadic_outputs else ()
    return [*formal[:count], *map(str, range(len(formal), count))]


class Page:
    """Draws one of a Report's outputs, by default the worst, as often as the viewport on it moves."""

    def __init__(self, report: Report, output: int | None = None, is_early: bool = False) -> None:
        self.report = report
        worst = max(range(len(report.comparisons)), key=lambda at: report.comparisons[at].verdict)
        self.output = worst if output is None else output
        comparison, case = report.comparisons[self.output], report.case
        want_title, got_title = ("CPU", "GPU") if report.launch or report.adapter else ("Expected", "Got")
        want = Values(
            (case and (case.reference.text or case.reference.title)) or want_title,
            comparison.want,
            comparison.got,
            comparison.verdicts,
        )
        got = Values(
            case.subject.title if case else got_title,
            comparison.got,
            comparison.want,
            comparison.verdicts,
            want.scale,
            comparison.unwritten,
        )
        others = {} if is_early else report.other_answers
        answers = {name: x[self.output :][:1] if isinstance(x, tuple) else [x] for name, x in others.items()}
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
        self._context = findings_of(report, is_early) | {
            "report": report,
            "output": self.output,
            "output_names": _output_names(report),
            "python": case and wording.python_line(case, report.adapter),
            "marks": list(dict.fromkeys(mark for sheet in self.sheets for mark in sheet.marks)),
            "explanations": cells.EXPLANATIONS,
            "mismatches": mismatches,
            "mismatch_count": mismatch_count,
            "failing": failing,
            "first_input": FIRST_INPUT,
            "input_titles": [name for name, _ in inputs],
        }

    def _listing(self, pass_index: int, one_pass: Pass) -> Markup:
        unreached = {each.source_line for each in self.report.unreached if each.pass_index == pass_index}
        return listing(one_pass.source, [line for _, line in one_pass.origins], unreached)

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
            viewports=viewports,
            tools=tools,
            panels=[sheet.panel(viewports.get(number, viewport)) for number, sheet in enumerate(self.sheets)],
            others=others,
            passes=[(each.name, self._listing(at, each)) for at, each in enumerate(passes[:_PASSES_SHOWN])],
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
