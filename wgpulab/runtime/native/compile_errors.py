"""wgpu's compile errors, as a position in the source and a reason."""

import re

from ...core.errors import CompileError

_POSITION = re.compile(r"┌─ \w*:(\d+):(\d+)")
_MARKED_LINE = re.compile(r"^ *(\d+) │(.*)\n *│(.*?)(\^+)", re.MULTILINE)
_BOILERPLATE = re.compile(r"Validation Error|Caused by:|In wgpu\w+|Shader '' parsing error:|Shader validation error:")


def compile_error(text: str, source: str) -> CompileError:
    lines = source.split("\n")
    reason = _reason(text)
    if (position := _position(text, lines)) is None:
        return CompileError(f"The shader does not compile: {reason}")
    return CompileError.at(source, *position, reason)


def _position(text: str, lines: list[str]) -> tuple[int, int] | None:
    """A validation error names the whole function first; the shortest marked span is the fault itself."""
    for match in sorted(_MARKED_LINE.finditer(text), key=lambda match: len(match[4])):
        line = int(match[1])
        if line <= len(lines) and (gutter := match[2].find(lines[line - 1].rstrip())) >= 0 and "─" not in match[3]:
            return line, len(match[3]) - gutter + 1
    first = _POSITION.search(text)
    return (int(first[1]), int(first[2])) if first and int(first[1]) <= len(lines) else None


def _reason(text: str) -> str:
    prose = (line for line in _BOILERPLATE.sub("", text).splitlines() if not re.match(r" *\d* *[│┌·]", line))
    return "; ".join(dict.fromkeys(filter(None, (line.strip(" =") for line in prose))))
