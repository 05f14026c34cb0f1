"""Assembles a Report's HTML."""

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pygments
from markupsafe import Markup
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from ..dtypes import Array
from ..numerics.verdicts import Verdict
from ..operators import schemas
from ..workbench import wording
from . import cells, panels
from .panels import Panel

if TYPE_CHECKING:
    from ..workbench.report import Report

_MISMATCHES_SHOWN = 6
_BADGES = {
    "exact": ("✓", "#1a7f37"),
    "close": ("≈", "#1a7f37"),
    "permitted": ("!", "#9a6700"),
    "wrong": ("✗", "#cf222e"),
}


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html")


@lru_cache(maxsize=128)
def _highlight(source: str) -> Markup:
    html = pygments.highlight(source, get_lexer_by_name("wgsl"), HtmlFormatter(nowrap=True))
    # Only comments, keywords and numbers are coloured. The other tags would triple a saved notebook.
    return Markup(re.sub(r'<span class="[^ckm][^"]*">([^<]*)</span>', r"\1", html))


def report_html(report: "Report") -> str:
    case, adapter = report.case, report.adapter
    context: dict[str, Any] = {
        "report": report,
        "badge": _BADGES[report.verdict],
        "causes": report.causes and wording.causes(report.causes),
        "subject": case and wording.subject(case),
        "python": case and adapter and wording.python_line(case, adapter),
        "panels": _panels(report),
        "specials": cells.SPECIALS.values(),
        "verdicts": [*cells.VERDICTS.values(), cells.UNWRITTEN],
        "mismatches": report.mismatches(_MISMATCHES_SHOWN),
        "inexact": sum(report.counts.values()) - report.counts[Verdict.EXACT.label],
        "passes": [(each.name, _highlight(each.source)) for each in report.launch.job.passes] if report.launch else [],
    }
    return _template().render(context)


def _scale(*arrays: Array) -> float:
    """The size that gets the strongest shade. Not the largest, or one outlier would leave the rest blank."""
    sizes = np.abs(np.concatenate([cells.ordinary_values(array).reshape(-1) for array in arrays]))
    sizes = sizes[sizes > 0]
    return float(np.quantile(sizes[:: len(sizes) // 4096 + 1], 0.9, method="higher")) if len(sizes) else 0


def _panels(report: "Report") -> list[Panel]:
    names = ("CPU", "GPU") if report.adapter else ("Expected", "Got")
    outputs, focuses = [], {}
    for comparison in report.comparisons:
        got, want = comparison.got, comparison.want
        worst = comparison.first_mismatches(1)
        focus = int(np.ravel_multi_index(worst[0], got.shape)) if worst and got.ndim else panels.focus_of(want)
        focuses[got.shape], scale = focus, _scale(want, got)
        outputs += [
            panels.values_panel(names[0], want, focus, scale),
            panels.values_panel(names[1], got, focus, scale, comparison.unwritten),
            panels.difference_panel(comparison, focus),
        ]
    inputs = [
        panels.values_panel(name, x, focuses[x.shape] if x.shape in focuses else panels.focus_of(x), _scale(x))
        for name, x in _named_inputs(report)
    ]
    return inputs + outputs


def _named_inputs(report: "Report") -> list[tuple[str, Array]]:
    if report.case is None:
        return []
    node = report.case.node
    if report.case.has_own_reference:
        return [(f"Input {position}", x) for position, x in enumerate(node.inputs)]
    schema = schemas.select(node.op, node.version)
    if schema.inputs[0].variadic:
        return [(f"Input {position}", x) for position, x in enumerate(node.inputs)]
    # Inputs such as `axes` are settings, and the line of Python shows them.
    named = [
        (each.name, x) for each, x in zip(schema.inputs, node.inputs, strict=False) if each.name not in schema.settings
    ]
    return [("Input" if len(named) == 1 else f"Input {name}", x) for name, x in named]
