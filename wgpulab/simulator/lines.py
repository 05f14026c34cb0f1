"""A line of a pass's source, as its author knows it."""

from ..program.job import Job, Pass


def users_line(one_pass: Pass, line: int) -> tuple[str, int]:
    """The file and the line that a line of the pass's source came from."""
    return one_pass.origins[line - 1] if line <= len(one_pass.origins) else ("", line)


def line_in_words(job: Job, pass_index: int, line: int) -> str:
    one_pass = job.passes[pass_index]
    file, line = users_line(one_pass, line)
    if file and len({name for each in job.passes for name, _ in each.origins}) > 1:
        return f"line {line} of {file}"
    return f"line {line} of pass {pass_index + 1}" if len({x.source for x in job.passes}) > 1 else f"line {line}"
