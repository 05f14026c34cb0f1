"""A cause in words for a learner, and the lines of a shader that a message cites."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

from ..program.job import Job
from ..simulator.lines import line_in_words, users_line
from ..wgsl.preprocessor import place


class Advice(NamedTuple):
    why: str
    what_to_do: str
    command: str  # the Explorer's, or empty


class Quote(NamedTuple):
    pass_index: int
    source_line: int
    place: str  # as its author knows it
    text: str


@cache
def _table() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_name("advice.toml").read_text(encoding="utf-8"))


def advice_for(cause: str) -> Advice | None:
    keys = [key for key in _table() if cause.startswith(key)]
    return Advice(*_table()[max(keys, key=len)]) if keys else None


def quoted(job: Job, pass_index: int, source_lines: Iterable[int]) -> list[Quote]:
    one_pass = job.passes[pass_index]
    source, has_one_file = one_pass.source.split("\n"), len({file for file, _ in one_pass.origins}) < 2
    places = {at: users_line(one_pass, at) for at in source_lines}
    return [
        Quote(pass_index, at, place("" if has_one_file else PurePath(file).name, line), source[at - 1].strip())
        for at, (file, line) in places.items()
    ]


def cited_in(text: str, job: Job) -> list[Quote]:
    """Quote each line that a message names as `line_in_words` does."""
    found: dict[str, Quote] = {}
    for match in re.finditer(r"\bline (\d+)", text):
        for index, one_pass in enumerate(job.passes):
            for at in range(1, one_pass.source.count("\n") + 2):
                if users_line(one_pass, at)[1] == int(match[1]):
                    words = line_in_words(job, index, at)
                    if text.startswith(words, match.start()):
                        found.setdefault(words, quoted(job, index, [at])[0])
    return list(found.values())
