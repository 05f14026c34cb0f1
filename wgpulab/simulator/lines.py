"""A line of a pass's source, as its author knows it."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..program.job import Job, Pass

_MOST_LISTED = 8


def users_line(one_pass: Pass, line: int) -> tuple[str, int]:
    """The file and the line that a line of the pass's source came from."""
    return one_pass.origins[line - 1] if line <= len(one_pass.origins) else ("", line)


def line_in_words(job: Job, pass_index: int, line: int) -> str:
    one_pass = job.passes[pass_index]
    file, line = users_line(one_pass, line)
    if file and len({name for each in job.passes for name, _ in each.origins}) > 1:
        return f"line {line} of {file}"
    return f"line {line} of pass {pass_index + 1}" if len({x.source for x in job.passes}) > 1 else f"line {line}"


class Line(NamedTuple):
    """A line of a shader.

    Attributes:
        file: The file that it is in, if the shader came from files.
        line: Its number there, counting from 1.
        pass_index: The first pass that holds it, counting from 0.
        source_line: Its number in the shader that ran, after the preprocessor.

    Examples:
        >>> kernel = wl.Kernel('''@group(0) @binding(0) var<storage, read_write> x: array<f32>;
        ...     @compute @workgroup_size(1) fn main() { if x[0] > 9.0 {
        ...         x[0] = 9.0; } }''').against(lambda x: x.clip(max=9), inputs=["x"], outputs=["x"])
        >>> [each.line for each in wl.check(kernel, [1.0]).unreached]
        [3]
    """

    file: str
    line: int
    pass_index: int
    source_line: int


def never_run(job: Job, steps: Iterable[tuple[int, int, bool]]) -> list[Line]:
    """List the lines on which nothing ran. Each step is a statement's pass and line, and whether it ran."""
    lines: dict[object, Line] = {}
    reached = set[object]()
    texts = [each.name if each.origins else each.source for each in job.passes]
    for at, source_line, has_run in steps:
        file, line = users_line(job.passes[at], source_line)
        lines.setdefault(key := (file or texts[at], line), Line(file, line, at, source_line))
        reached |= {key} if has_run else set()
    return sorted((each for key, each in lines.items() if key not in reached), key=lambda each: each[2:])


def lines_in_words(lines: Sequence[Line]) -> str:
    """Give text such as "line 5" or "lines 5, 9 and 12 of sum.wgsl"."""
    groups = []
    is_one_place = len({(each.file, each.pass_index) for each in lines}) == 1
    for (file, at), own in itertools.groupby(lines, lambda each: (each.file, 0 if each.file else each.pass_index)):
        *most, last = numbers = [str(each.line) for each in own]
        if len(numbers) > _MOST_LISTED:
            most, last = numbers[: _MOST_LISTED - 1], f"{len(numbers) - _MOST_LISTED + 1} more"
        place = f" of {file}" if file else "" if is_one_place and not at else f" of pass {at + 1}"
        groups.append((f"lines {', '.join(most)} and {last}" if most else f"line {last}") + place)
    return ", and ".join(groups)
