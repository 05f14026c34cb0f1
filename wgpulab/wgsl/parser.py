"""From text to the syntax tree."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import lark
import platformdirs

from . import syntax
from .source import Source
from .syntax import Block, Declaration, Expression, Statement, words
from .tokens import Token, tokenize

_Parts: TypeAlias = list[Any]  # what a rule matched, with None for each part of an absent [option]
_LOOSEST_FIRST = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {operator: level for level, each in enumerate(_LOOSEST_FIRST) for operator in each.split()}
# What is most likely missing, if the grammar allows it at the fault.
_LIKELY = {
    "fn": "a declaration",
    "let": "a statement or `}`",
    "INTEGER": "a value",
    ";": "`;`",
    ")": "`)`",
    "]": "`]`",
    "{": "`{`",
    ":": "`:`",
    "NAME": "a name",
}


def _nodes(parts: _Parts) -> _Parts:
    return [each for each in parts if isinstance(each, syntax.Node)]


def _end(parts: _Parts) -> int:
    return int(next(each.end for each in reversed(parts) if each is not None))


class _Builder:
    """A method for each rule of the grammar."""

    def start(self, parts: _Parts) -> _Parts:
        return _nodes(parts)

    attributes = fields = list = start

    def empty(self, parts: _Parts) -> None:
        return None

    def terminated(self, parts: _Parts) -> Any:
        return parts[0]

    def attributed(self, parts: _Parts) -> Any:
        attributes, declaration, _ = parts
        declaration.attributes, declaration.start = attributes, [*attributes, declaration][0].start
        return declaration

    def directive(self, parts: _Parts) -> Statement:
        return syntax.Directive(parts[0].start, parts[2].end, parts[0].text, words(parts[1]))

    def diagnostic(self, parts: _Parts) -> Statement:
        return syntax.Directive(parts[0].start, parts[4].end, "diagnostic", words(parts[2]))

    def alias(self, parts: _Parts) -> Statement:
        return Declaration(parts[0].start, parts[3].end, "alias", parts[1].text, parts[3])

    def struct(self, parts: _Parts) -> Statement:
        return Declaration(parts[0].start, parts[4].end, "struct", parts[1].text, fields=parts[3])

    def function(self, parts: _Parts) -> Statement:
        attributes, keyword, name, _, parameters, _, _, _, result, body = parts
        head = [*attributes, keyword][0].start, body.end, "fn", name.text, result, None, attributes
        return syntax.Function(*head, fields=parameters or (), body=body)

    def attribute(self, parts: _Parts) -> syntax.Attribute:
        return syntax.Attribute(parts[0].start, _end(parts), parts[1].text, parts[3] or ())

    def field(self, parts: _Parts) -> Statement:
        attributes, name, _, annotation = parts
        start = [*attributes, name][0].start
        return Declaration(start, annotation.end, "field", name.text, annotation, attributes=attributes)

    def variable(self, parts: _Parts) -> Statement:
        keyword, _, template, _, name, _, annotation, _, initializer = parts
        space, access, *_ = *words(template), "", ""
        return Declaration(keyword.start, _end(parts), "var", name.text, annotation, initializer, (), space, access)

    def value(self, parts: _Parts) -> Statement:
        keyword, name, _, annotation, _, initializer = parts
        return Declaration(keyword.start, _end(parts), keyword.text, name.text, annotation, initializer)

    def evaluation(self, parts: _Parts) -> Statement:
        return syntax.Evaluation(parts[0].start, parts[-1].end, parts[-1], parts[0].text if parts[1:] else "")

    assertion = evaluation

    def block(self, parts: _Parts) -> Block:
        return Block(parts[1].start, parts[-1].end, _nodes(parts), filters=parts[0])

    def return_(self, parts: _Parts) -> Statement:
        return syntax.Return(parts[0].start, parts[2].end, parts[1])

    def jump(self, parts: _Parts) -> Statement:
        return syntax.Jump(parts[0].start, parts[1].end, parts[0].text)

    def if_(self, parts: _Parts) -> Statement:
        filters, keyword, condition, body, *others, _, otherwise = parts
        branches = [(condition, body), *others]
        return syntax.If(keyword.start, (otherwise or branches[-1][1]).end, branches, otherwise, filters=filters)

    def else_if(self, parts: _Parts) -> tuple[Expression, Block]:
        return parts[2], parts[3]

    def switch(self, parts: _Parts) -> Statement:
        for _, body in parts[5:-1]:
            body.filters = [*parts[3], *body.filters]
        return syntax.Switch(parts[1].start, parts[-1].end, parts[2], parts[5:-1], filters=parts[0])

    def clause(self, parts: _Parts) -> tuple[Sequence[Expression | None], Block]:
        defaults = [None for each in parts if isinstance(each, Token) and each.text == "default"]
        return [*_nodes(parts[:-1]), *defaults], parts[-1]

    def loop(self, parts: _Parts) -> Statement:
        body = Block(parts[3].start, parts[-1].end, _nodes(parts), filters=parts[2])
        continuing, break_if = parts[-2] or (None, None)
        return syntax.Loop(parts[1].start, body.end, "loop", body, None, None, continuing, break_if, filters=parts[0])

    def continuing(self, parts: _Parts) -> tuple[Block, Expression | None]:
        return Block(parts[2].start, parts[-1].end, _nodes(parts[:-5]), filters=parts[1]), parts[-3]

    def for_(self, parts: _Parts) -> Statement:
        filters, keyword, _, initializer, _, condition, _, update, _, body = parts
        continuing = update and Block(update.start, update.end, [update])
        return syntax.Loop(keyword.start, body.end, "for", body, initializer, condition, continuing, filters=filters)

    def while_(self, parts: _Parts) -> Statement:
        return syntax.Loop(parts[1].start, parts[3].end, "while", parts[3], condition=parts[2], filters=parts[0])

    def assignment(self, parts: _Parts) -> Statement:
        target, operator, *given = parts
        value = given[0] if given else syntax.Literal(operator.start, operator.end, "1", False)
        return syntax.Assignment(target.start, value.end, operator.text[:-1], target, value)

    def binary(self, parts: _Parts) -> Any:
        operands, operators = parts[:1], list[str]()
        for at in range(1, len(parts) + 1, 2):
            level = _PRECEDENCE[parts[at].text] if at < len(parts) else 0
            while operators and _PRECEDENCE[operators[-1]] >= level:
                right, left = operands.pop(), operands.pop()
                operands.append(syntax.Binary(left.start, right.end, operators.pop(), left, right))
            if at < len(parts):
                operators.append(parts[at].text)
                operands.append(parts[at + 1])
        return operands[0]

    def unary(self, parts: _Parts) -> Expression:
        return syntax.Unary(parts[0].start, parts[1].end, parts[0].text, parts[1])

    def literal(self, parts: _Parts) -> Expression:
        return syntax.Literal(parts[0].start, parts[0].end, parts[0].text, parts[0].type == "FLOAT")

    def bracketed(self, parts: _Parts) -> Any:
        parts[1].start, parts[1].end, parts[1].is_bracketed = parts[0].start, parts[2].end, True
        return parts[1]

    def index(self, parts: _Parts) -> Expression:
        return syntax.Index(parts[0].start, parts[3].end, parts[0], parts[2])

    def member(self, parts: _Parts) -> Expression:
        return syntax.Member(parts[0].start, parts[2].end, parts[0], parts[2].text)

    def call(self, parts: _Parts) -> Expression:
        return syntax.Call(parts[0].start, parts[3].end, parts[0], parts[2] or ())

    def name(self, parts: _Parts) -> Expression:
        return syntax.Name(parts[0].start, (parts[3] or parts[0]).end, parts[0].text, parts[2] or ())


class _NoLexer(lark.lexer.Lexer):
    """The parser is fed tokens.py's tokens."""

    def __init__(self, configuration: Any) -> None:
        pass

    def lex(self, *arguments: Any) -> Iterator[lark.Token]:
        return iter(())


@cache
def _grammar() -> tuple[lark.Lark, dict[str, str]]:
    """The parser, and its names for the keywords and symbols."""
    text = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    tables = str(platformdirs.user_cache_path("wgpulab") / "wgsl.lalr")  # Lark makes them anew if they are stale.
    parser = lark.Lark(text, parser="lalr", lexer=_NoLexer, transformer=_Builder(), keep_all_tokens=True, cache=tables)
    return parser, {each.pattern.value: each.name for each in parser.terminals}


def parse(source: Source) -> list[Statement]:
    """The module's directives, declarations and assertions."""
    tokens = tokenize(source)
    parser, terminals = _grammar()
    state, end = parser.parse_interactive(""), len(source.text.rstrip())
    for token in (*tokens, Token("$END", "", end, end)):
        try:
            renamed: Any = Token(terminals[token.type], *token[1:]) if token.type in terminals else token
            result: list[Statement] = state.feed_token(renamed)
        except lark.UnexpectedToken:
            raise source.error(token.start, _what_is_missing(tokens, token)) from None
    return result


def _what_is_missing(tokens: Sequence[Token], fault: Token) -> str:
    if fault.type == "#":
        return "WGSL has no preprocessor, so `#` cannot stand here"
    allowed = _allowed_after([each for each in tokens if each.start < fault.start])
    wanted = next((_LIKELY[each] for each in _LIKELY if each in allowed), None)
    wanted = wanted or " or ".join(f"`{each}`" for each in sorted(allowed))
    return f"expected {wanted}, found {f'`{fault.text}`' if fault.text else 'the end of the shader'}"


def _allowed_after(tokens: Sequence[Token]) -> Collection[str]:
    """Find by trial which tokens may come next, since an LALR table lists some that only other contexts allow."""
    parser, terminals = _grammar()
    state = parser.parse_interactive("")
    for token in tokens:
        renamed: Any = token._replace(type=terminals.get(token.type, token.type))
        state.feed_token(renamed)
    texts = {name: text for text, name in terminals.items()}
    return {texts.get(name, name) for name in state.accepts()}
