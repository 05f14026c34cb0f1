"""Assembles a Report's HTML."""

import re
from functools import lru_cache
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
from ...numerics.verdicts import Verdict
from . import cells
from .panels import Difference, Values
from .rendering import render
from .viewport import Viewport

_MISMATCHES_SHOWN = 6
_INPUTS_SHOWN = 8
_PASSES_SHOWN = 12
_BADGES = {
    "exact": ("✓", "#1a7f37"),
    "close": ("≈", "#1a7f37"),
    "permitted": ("!", "#9a6700"),
    "wrong": ("✗", "#cf222e"),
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
        want = Values((case and case.reference.text) or want_title, comparison.want)
        got = Values(
            case.subject.name if case and case.subject.keyword == "engine" else got_title,
            comparison.got,
            want.scale,
            comparison.unwritten,
        )
        answers = {
            name: x[self.output :][:1] if isinstance(x, tuple) else [x] for name, x in report.other_answers.items()
        }
        self._others = [Values(name, x) for name, listed in answers.items() for x in listed if dtypes.is_known(x)]
        self._outputs = [want, got, Difference(comparison)]
        self._inputs = [Values(name, x) for name, x in _named_inputs(case)] if case else []

        mismatches, shape = report.mismatches(_MISMATCHES_SHOWN), comparison.got.shape
        first = next((each.index for each in mismatches if each.output == self.output and shape), None)
        self.opening_viewport = Viewport.at(
            shape, int(np.ravel_multi_index(first, shape)) if first else want.first_special
        )
        self._context = {
            "report": report,
            "output": self.output,
            "output_names": _output_names(report),
            "badge": _BADGES[report.verdict],
            "causes": report.causes and wording.causes(report.causes),
            "subject": case and wording.description(case),
            "python": case and wording.python_line(case, report.adapter),
            "specials": cells.SPECIALS.values(),
            "verdicts": [*cells.VERDICTS.values(), cells.UNWRITTEN],
            "mismatches": mismatches,
            "inexact": sum(report.counts.values()) - report.counts[Verdict.EXACT.label],
        }

    def html(self, viewport: Viewport | None = None, tools: dict[str, Any] | None = None) -> str:
        """`tools` fills tools.html, and makes the panels clickable."""
        viewport = viewport or self.opening_viewport
        panels, others = (
            [
                each.panel(
                    viewport
                    if each.array.shape == viewport.shape
                    else Viewport.at(each.array.shape, each.first_special)
                )
                for each in group
            ]
            for group in (self._inputs[:_INPUTS_SHOWN], self._others)
        )
        # With tools, the shaders are in the editor instead.
        passes = self.report.launch.passes if self.report.launch and not tools else []
        return render(
            "report.html",
            **self._context,
            viewport=viewport,
            tools=tools,
            panels=panels + [each.panel(viewport) for each in self._outputs],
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
    return list(zip(names, node.inputs, strict=True))
