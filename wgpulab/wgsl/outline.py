"""A piece of WGSL as its top-level declarations and the names in them.

Linking works on pieces that are no whole module yet, and on every library shader, so it stops at the tokens.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from .source import Source
from .tokens import Token, tokenize

_DECLARING = ("fn", "const", "override", "alias", "struct", "var")


@dataclass(frozen=True)
class Piece:
    text: str  # with the comment above it
    names: frozenset[str]  # all but the members of structs. A local name is among them
    called: frozenset[str]
    members: frozenset[tuple[str, str]]  # as `params` and `axis`


@dataclass(frozen=True)
class Outline:
    declarations: Mapping[str, Piece]
    whole: Piece


def _piece(text: str, tokens: Sequence[Token]) -> Piece:
    names, called, members = set(), set(), set()
    for at, token in enumerate(tokens):
        if token.type != "NAME":
            continue
        if at > 1 and tokens[at - 1].type == ".":
            members.add((tokens[at - 2].text, token.text))
        else:
            names.add(token.text)
            if at + 1 < len(tokens) and tokens[at + 1].type == "(":
                called.add(token.text)
    return Piece(text, frozenset(names), frozenset(called), frozenset(members))


def _declared(tokens: Sequence[Token]) -> str | None:
    at = next((at for at, token in enumerate(tokens) if token.type in _DECLARING), len(tokens)) + 1
    if at < len(tokens) and tokens[at].type == "TEMPLATE_OPEN":
        at = next(later for later in range(at, len(tokens)) if tokens[later].type == "TEMPLATE_CLOSE") + 1
    return tokens[at].text if at < len(tokens) else None


@lru_cache(maxsize=4096)
def outline(text: str) -> Outline:
    tokens, declarations, depth, first, previous_end = tokenize(Source(text)), {}, 0, 0, 0
    for at, token in enumerate(tokens):
        depth += (token.type == "{") - (token.type == "}")
        if depth == 0 and token.type in (";", "}"):
            own = tokens[first : at + 1]
            rest_of_line = text[token.end :].partition("\n")[0]
            end = token.end + len(rest_of_line) if rest_of_line.lstrip().startswith("//") else token.end
            if name := _declared(own):
                above = text[previous_end : own[0].start].rpartition("\n\n")[2].lstrip()
                declarations[name] = _piece(f"{above}{text[own[0].start : end]}\n", own)
            first, previous_end = at + 1, end
    return Outline(declarations, _piece(text, tokens))
