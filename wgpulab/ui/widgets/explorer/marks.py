"""What the editor marks on a shader's lines."""

from typing import Any

from .... import wgsl
from ....check.results.report import Report
from ....check.user.edits import Edit
from ....core.errors import CompileError, Error
from .editor import Editor

Mark = dict[str, Any]
_MOST_PROBLEMS = 20


def of_hazards(report: Report, editor: Editor, position: int) -> list[Mark]:
    """Those in included files are left to the list above the editor."""
    passes, found = report.launch.passes if report.launch else (), []
    for hazard in report.hazards:
        own_file = "".join(name for name, _ in passes[hazard.pass_index].origins[-1:])
        lines = {line for file, line in zip(hazard.files, hazard.lines, strict=True) if file == own_file}
        found += [
            {"line": line, "column": None, "message": hazard.message, "fails": hazard.fails}
            for at, line in (editor.place_of(hazard.pass_index, each) for each in sorted(lines))
            if at == position
        ]
    return found


def of_compile_error(edit: Edit, error: Error) -> list[Mark]:
    """An error does not name its pass, but it quotes its line."""
    if not isinstance(error, CompileError) or not error.line:
        return []
    line = "".join(edit.edited.split("\n")[error.line - 1 :][:1]).replace("\t", " ")
    return _of_error(error) if line.strip()[:80] in str(error) and error.line <= edit.edited.count("\n") + 1 else []


def _of_error(error: CompileError) -> list[Mark]:
    """The reason alone: the editor shows the place."""
    reason = str(error).partition("\n")[0].partition(": ")[2] or str(error)
    return [{"line": error.line, "column": error.column, "message": reason, "fails": True}] if error.line else []


def of_draft(text: str, original: str) -> list[Mark]:
    """What the front end finds in text that has not run.

    Nothing if it faults the original too, which then relies on a preprocessor or on generated helpers.
    """
    return [] if _problems(original) else [mark for error in _problems(text) for mark in _of_error(error)]


def _problems(text: str) -> list[CompileError]:
    try:
        return list(wgsl.read(text).problems())[:_MOST_PROBLEMS]
    except CompileError as error:
        return [error]
