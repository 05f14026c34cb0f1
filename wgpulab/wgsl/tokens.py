"""WGSL's tokens. Nested comments and template lists are found here, as the spec does, since no grammar can."""

import re
from typing import NamedTuple

from .source import MAX_NESTING, Source

KEYWORDS = frozenset(
    "alias break case const const_assert continue continuing default diagnostic discard else enable false fn for if "  # noqa: SIM905
    "let loop override requires return struct switch true var while _".split()
)
_BLANK = r" \t\n\v\f\r\x85\u200e\u200f\u2028\u2029"
_HEX = "[0-9a-fA-F]"
_TOKEN = re.compile(
    rf"""[{_BLANK}]*(?:
    (?P<FLOAT>0[xX](?:{_HEX}*\.{_HEX}+|{_HEX}+\.{_HEX}*|{_HEX}+(?=[pP]))(?:[pP][+-]?[0-9]+(?:lf|[fh])?)?
        |(?:[0-9]*\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE][+-]?[0-9]|lf|[fh]))(?:[eE][+-]?[0-9]+)?(?:lf|[fh])?)
    |(?P<INTEGER>(?:0[xX]{_HEX}+|[0-9]+)(?:l?[iu])?)
    |(?P<NAME>[^\0-/:-@\[-^`{{-\x7f{_BLANK}]+)
    |(?P<comment>//[^\n\v\f\r\x85\u2028\u2029]*|/\*)
    |(?P<COMPOUND>(?:[-+*/%&|^]|<<|>>)=)
    |(?P<STEP>(?:\+\+|--)(?=[{_BLANK}]*[;)/]))
    |(?P<BINARY>&&|\|\||<<|>>|[<>=!]=|[+/%|^<>])
    |(?P<symbol>->|.)
    |(?P<end>$))""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    type: str  # a terminal of grammar.lark. For a keyword or a symbol, its text
    text: str
    start: int
    end: int


def tokenize(source: Source) -> list[Token]:
    text, position, depth = source.text, 0, 0
    tokens: list[Token] = []
    candidates: list[tuple[int, int]] = []  # each `<` that may open a template list, and its depth in brackets
    while (match := _TOKEN.match(text, position)) and (kind := str(match.lastgroup)) != "end":
        start, position = match.span(kind)
        word = text[start:position]
        if kind == "NAME":
            if word in KEYWORDS:
                kind = word
            elif not word.isidentifier():
                stray = next(at for at, letter in enumerate(word) if not word[: at + 1].isidentifier())
                raise source.error(start + stray, f"{word[stray]!r} (U+{ord(word[stray]):04X}) cannot stand in WGSL")
        elif kind == "comment":
            position = _after_block_comment(source, start) if word == "/*" else position
            continue
        elif word[0] == ">" and candidates and candidates[-1][1] == depth:
            opening = candidates.pop()[0]
            tokens[opening] = tokens[opening]._replace(type="TEMPLATE_OPEN")
            kind, word, position = "TEMPLATE_CLOSE", ">", start + 1
        elif kind == "symbol":
            kind = word
            if word in ")]}":
                _drop(candidates, depth)
                depth -= 1
            elif word in "=;{:":
                candidates.clear()
            if word in "([{" and (depth := depth + 1) > MAX_NESTING:
                raise source.error(start, f"brackets are nested more than {MAX_NESTING} deep")
        elif word == "<" and tokens and tokens[-1].type in ("NAME", "var"):
            candidates.append((len(tokens), depth))
        elif word in ("&&", "||"):
            _drop(candidates, depth)
        elif kind == "COMPOUND":
            candidates.clear()
        tokens.append(Token(kind, word, start, position))
    return tokens


def _drop(candidates: list[tuple[int, int]], depth: int) -> None:
    while candidates and candidates[-1][1] >= depth:
        candidates.pop()


def _after_block_comment(source: Source, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(source.text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise source.error(start, "this comment is never closed")
