"""What the editor marks on a shader's lines."""

from functools import lru_cache
from typing import Any

from .... import wgsl
from ....check.explanation import label_of
from ....check.results.report import Report
from ....core.errors import CompileError, Error
from ....simulator.lines import users_line
from ....speed.profile import heat
from ....wgsl.preprocessor import place
from ....wgsl.rules import violations
from .editor import Editor

Mark = dict[str, Any]
Heat = dict[tuple[int, str, int], tuple[float, str]]  # A pass, a file and a line have a share of the cost, and words.
_MOST_PROBLEMS = 20


def of_hazards(report: Report, editor: Editor, position: int) -> list[Mark]:
    found = []
    for hazard in report.hazards:
        places = {editor.place_of(hazard.pass_index, *each) for each in zip(hazard.files, hazard.lines, strict=True)}
        found += [
            {"line": line, "column": None, "message": f"{label_of(hazard)}: {hazard.message}", "fails": hazard.fails}
            for at, line in sorted(filter(None, places))
            if at == position
        ]
    return found


def heat_of(report: Report) -> Heat:
    assert report.launch
    launch = report.launch.of_job()
    found = heat(launch.job, launch.executor.run)
    return {(at, *users_line(launch.job.passes[at], line)): each for (at, line), each in found.items()}


def of_heat(found: Heat, editor: Editor, position: int) -> list[tuple[int, float, str]]:
    """Add up the lines that share a place in the editor, as an included file's do. The costliest gives the words."""
    lines: dict[int, tuple[float, str]] = {}
    for key, (share, words) in sorted(found.items(), key=lambda each: each[1]):
        if (shown := editor.place_of(*key)) and shown[0] == position:
            lines[shown[1]] = lines.get(shown[1], (0, ""))[0] + share, words
    return [(line, *each) for line, each in sorted(lines.items())]


def unreached(report: Report, editor: Editor, position: int) -> list[int]:
    own = (each for each in report.unreached if not editor.is_included(each.file))
    places = (editor.place_of(each.pass_index, each.file, each.line) for each in own)
    return sorted({line for at, line in filter(None, places) if at == position})


def of_compile_error(editor: Editor, position: int, error: Error) -> list[Mark]:
    """An error does not name its pass, but it quotes its line. One in an included file marks the `#include`."""
    if not isinstance(error, CompileError) or not error.line:
        return []
    if error.file and editor.is_included(error.file):
        (mark,), number = _of_error(error), editor.line_including(position, error.file)
        message = f"At {place(error.file, error.line)}: {mark['message']}"
        return [mark | {"line": number, "column": None, "message": message}] if number else []
    text = editor.passes[position].edited
    line = "".join(text.split("\n")[error.line - 1 :][:1]).replace("\t", " ")
    return _of_error(error) if line.strip()[:80] in str(error) and error.line <= text.count("\n") + 1 else []


def _of_error(error: CompileError) -> list[Mark]:
    """The reason alone: the editor shows the place."""
    reason = str(error).partition("\n")[0].partition(": ")[2] or str(error)
    return [{"line": error.line, "column": error.column, "message": reason, "fails": True}] if error.line else []


def of_draft(text: str, original: str, is_for_browsers: bool) -> list[Mark]:
    """Mark what is wrong with text that has not run, and what browsers would refuse in it.

    Nothing is marked if the original has errors too, since it then relies on a preprocessor or on generated helpers.
    """
    if _problems(original):
        return []
    if (problems := _problems(text)) or not is_for_browsers:
        return [mark for error in problems for mark in _of_error(error)]
    source, marks = wgsl.read(text).source, []

    def mark(offset: int, message: str, fails: bool) -> Mark:
        line, column = source.position(offset)
        return {"line": line, "column": column, "message": message, "fails": fails}

    for each in violations(wgsl.read(text))[:_MOST_PROBLEMS]:
        message = each.describe(lambda offset: f"line {source.position(offset)[0]}")
        marks += [mark(each.offset, f"Browsers refuse this: {message}", True)]
        marks += [mark(step.offset, step.text, False) for step in each.steps]
    return marks


@lru_cache(maxsize=8)
def _problems(text: str) -> list[CompileError]:
    try:
        return list(wgsl.read(text).problems())[:_MOST_PROBLEMS]
    except CompileError as error:
        return [error]
