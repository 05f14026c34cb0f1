"""A cause in words for a learner, and the lines of a shader that a message cites."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

from ..program.job import Job
from ..simulator.hazards import Hazard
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
    access: int | None = None  # which of its hazard's accesses it is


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


def quoted_for(hazard: Hazard, job: Job) -> list[Quote]:
    """Quote each of a hazard's accesses with its thread, and then its other lines."""
    found = []
    for at, each in enumerate(hazard.accesses):
        (quote,) = quoted(job, hazard.pass_index, [each.source_line])
        who = each.thread if any(any(x.thread.workgroup) for x in hazard.accesses) else f"thread {each.thread.local}"
        found.append(quote._replace(place=f"{quote.place}, {who}", access=at))
    others = (line for line in hazard.source_lines if all(line != each.source_line for each in found))
    return found + quoted(job, hazard.pass_index, others)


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
