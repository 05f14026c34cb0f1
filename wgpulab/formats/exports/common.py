"""What every export needs: the stamp that loads it back, and the templates."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from ...check.case import Case
from ...check.dispatch.reference import SIMULATOR
from ...check.launch import Launch
from ...check.results import wording
from ...check.results.report import Report
from ...core.errors import InputError, UnsupportedError
from ...numerics.bounds import Allowance
from ...numerics.verdicts import Verdict
from .. import users_code
from ..files import FORMAT_VERSION

STAMP = "wgpulab case, format"
SHADER_STAMP = "wgpulab shader:"
CASE_FILE = "wgpulab.json"
MOST_ELEMENTS_AS_TEXT = 2**18


def what_ran(report: Report) -> tuple[Case, Launch]:
    if report.case is None or report.launch is None:
        raise InputError("This Report compares two arrays, so there is no case to save. Use np.save for them.")
    return report.case, report.launch


def allowances(report: Report) -> list[Allowance]:
    """Give each output's bound as numbers. They admit a result that has passed, unless only `accept` passed it."""
    assert report.standard
    return [
        expected.allowance(each.got if each.verdict <= Verdict.CLOSE and not each.is_admitted else each.want)
        for expected, each in zip(report.standard.expected, report.comparisons, strict=True)
    ]


def _line(case: Case) -> str | None:
    """The case with its inputs spelled out. One that is judged by a user's function has no such line."""
    if not case.declaration.is_in_onnx:
        return None
    return str(case.on(case.inputs))


def stamp_of(case: Case) -> dict[str, Any]:
    if (line := _line(case)) is None:
        raise UnsupportedError(
            "This is a dispatch, and no ONNX op. Save it as .wgpucap, .py, .md or .html."
            if case.reference is SIMULATOR
            else "This case is judged by your own function, not an ONNX op. Save it as .py, .md or .html."
        )
    record = users_code.record_of(case)
    return {"format_version": FORMAT_VERSION, "case": line, **({"shader": record} if record else {})}


def require_small(report: Report, what: str) -> None:
    size = sum(x.size for x in (*what_ran(report)[0].inputs, *(each.got for each in report.comparisons)))
    if size > MOST_ELEMENTS_AS_TEXT:
        raise UnsupportedError(
            f"{what} holds {MOST_ELEMENTS_AS_TEXT:,} elements at most, and this case has {size:,}. "
            "Shrink it first, or save it as a folder."
        )


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(python=repr, fenced=_fenced, prose=_prose)
    return environment


def _prose(text: str) -> str:
    """Make text that may be an engine's or a user's stay text in Markdown, on one line."""
    # Text between a pair of single backticks is code, and is safe as it stands.
    special = r"(?<!`)(`[^`|]+`)(?!`)|[\\`*<>|&~]|\](?=[(\[:])|(?<![^\W_])_|^[#+=-]"
    return re.sub(special, lambda match: match[1] or "\\" + match[0], " ".join(text.split()))


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def render(template: str, report: Report, **context: Any) -> str:
    case, launch = what_ran(report)
    line = _line(case)
    stamp = f"{STAMP} {FORMAT_VERSION}: {line}" if line else f"wgpulab export, format {FORMAT_VERSION}"
    record = users_code.record_of(case) if line else None
    # Without "<", so that it can stand in a page's script element.
    shader_stamp = f"{SHADER_STAMP} {json.dumps(record)}".replace("<", r"\u003c") if record else ""
    shared = {
        "report": report,
        "case": case,
        "launch": launch,
        "line": line,
        "stamp": f"{stamp}\n{shader_stamp}".rstrip(),
        "subject": wording.description(case),
    }
    return _templates().get_template(f"{template}.jinja").render(shared | context)
