"""A shader's text: positions in it, errors that point at them, and edits that keep its line numbers."""

import bisect
import itertools
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from ..core.errors import CompileError
from .syntax import Node

MAX_CHARACTERS = 2**20
MAX_NESTING = 200  # of brackets of all kinds, and of types. WGSL promises 127 and 15
_LONGEST_QUOTE = 40


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Source:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise CompileError(f"The shader has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}.")
        self.text = text

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(itertools.accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))

    def position(self, offset: int) -> tuple[int, int]:
        """The line and the column, both from 1."""
        line = bisect.bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def excerpt(self, start: int, end: int) -> str:
        """Quote a part of the source on one line, and cut it if it is long."""
        text = " ".join(self.text[start : min(end, start + 9 * _LONGEST_QUOTE)].split())
        return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + "…"

    def quote(self, node: Node) -> str:
        return f"`{self.excerpt(node.start, node.end)}`"

    def error(self, offset: int, reason: str) -> CompileError:
        return CompileError.at(self.text, *self.position(offset), reason)

    def edited(self, edits: Iterable[Edit]) -> str:
        """The text after these edits, less any that lies inside another. Every line keeps its number."""
        pieces, kept = [], 0
        for start, end, text in sorted(edits, key=lambda edit: (edit.start, edit.start != edit.end, -edit.end)):
            if start < kept:
                continue
            pieces += [self.text[kept:start], text, "\n" * self.text.count("\n", start, end)]
            kept = end
        return "".join([*pieces, self.text[kept:]])
