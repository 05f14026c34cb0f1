"""A user's word that a hazard on some line is meant, in a comment. `allow=` becomes such comments."""

import numbers
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from ..core.errors import InputError, brief, unknown
from ..program.job import Pass
from .hazards import WAIVABLE

_COMMENT = re.compile(r"//\s*wgpulab:\s*allow\s([^/]*)")


def _plain(text: str) -> str:
    return re.sub(r"[\s_-]+", " ", text).strip().lower()


_KINDS = {_plain(kind): kind for kind in WAIVABLE}
_LISTED = re.compile(rf"\s*({'|'.join(_KINDS)})\b")


def as_comments(allow: Any) -> tuple[tuple[int, str], ...]:
    """Give the lines that `allow=` names, each with its comment."""
    if not isinstance(allow := {} if allow is None else allow, Mapping):
        raise InputError(f'allow must be a dict such as {{"race": [12]}}, not {brief(allow)}.', "allow")
    found = []
    for kind, given in allow.items():
        lines = list(given) if isinstance(given, Iterable) else [given]
        if _plain(str(kind)) not in _KINDS:
            raise unknown("kind of hazard", kind, WAIVABLE, "allow")
        if not all(isinstance(line, numbers.Integral) and int(line) > 0 for line in lines):
            raise InputError(f"allow takes the numbers of lines for {kind!r}, not {brief(given)}.", "allow")
        found += [(int(line), f"// wgpulab: allow {_KINDS[_plain(kind)]}") for line in lines]
    return tuple(found)


@lru_cache(maxsize=128)
def _in_comments(source: str) -> frozenset[tuple[str, int]]:
    """A comment that has a line to itself speaks of the next."""
    found = set[tuple[str, int]]()
    for number, line in enumerate(source.split("\n"), 1):
        for comment in _COMMENT.finditer(line):
            for item in _plain(comment[1]).split(","):
                if kind := _LISTED.match(item):
                    found.add((_KINDS[kind[1]], number + (not line[: comment.start()].strip())))
                if not kind or item[kind.end() :].strip():  # The rest gives the reason.
                    break
    return frozenset(found)


def is_waived(one_pass: Pass, kind: str, source_line: int) -> bool:
    return (kind, source_line) in _in_comments(one_pass.source)
