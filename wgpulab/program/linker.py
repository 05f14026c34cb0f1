"""Picks, from a library of WGSL declarations, the ones that a kernel reaches."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

_COMMENT = re.compile(r"//.*")
_NAME = re.compile(r"(?<![.\w])[A-Za-z_]\w*")
_DECLARED = re.compile(r"\b(?:fn|const|override|alias|struct|var<[^>]*>)\s+(\w+)")
# A declaration starts in the first column, takes the comment lines just above it, and runs on
# through indented or blank lines to a closing brace in the first column.
_DECLARATION = re.compile(r"^(?://.*\n)*(?:[@a-z].*\n)(?:\n*[ )].*\n)*(?:\}\n)?", re.MULTILINE)


def without_comments(source: str) -> str:
    return _COMMENT.sub("", source)


@lru_cache(maxsize=8192)
def names_in(source: str) -> frozenset[str]:
    """The identifiers in `source`, apart from struct members."""
    return frozenset(_NAME.findall(without_comments(source)))


def declared_in(source: str) -> list[str]:
    return _DECLARED.findall(without_comments(source))


def declarations(source: str) -> dict[str, str]:
    """Each top-level declaration's text, by name."""
    return {declared_in(text)[0]: text for text in _DECLARATION.findall(source + "\n")}


def reached_from(kernel: str, library: Mapping[str, str]) -> set[str]:
    own = set(declared_in(kernel))
    reached: set[str] = set()
    pending = [kernel]
    while pending:
        found = (names_in(pending.pop()) & library.keys()) - reached - own
        reached |= found
        pending += (library[name] for name in found)
    return reached


def join(texts: Iterable[str]) -> str:
    """Declarations with a blank line around each that is longer than one line."""
    spaced = "".join(f"\n{text}\n" if text.count("\n") > 1 else text for text in texts)
    return re.sub(r"\n{3,}", "\n\n", spaced).strip()
