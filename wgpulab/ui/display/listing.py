"""WGSL as HTML, with colours and line numbers."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

import pygments
from markupsafe import Markup
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name


@lru_cache(maxsize=128)
def _highlighted(source: str) -> list[str]:
    html = pygments.highlight(source, get_lexer_by_name("wgsl", stripnl=False), HtmlFormatter(nowrap=True))
    # Only comments, keywords and numbers are coloured. The other tags would triple a saved notebook.
    return re.sub(r'<span class="[^ckm][^"]*">([^<]*)</span>', r"\1", html).removesuffix("\n").split("\n")


def listing(source: str, numbers: Sequence[int] = (), dimmed: Collection[int] = ()) -> Markup:
    """`numbers` are those that the author knows the lines by. `dimmed` counts the lines of `source`, from 1."""
    lines = (
        f"<i>{numbers[at - 1] if at <= len(numbers) else at:>3} </i>"
        + (f'<span style="opacity:0.45" title="It never ran">{line}</span>' if at in dimmed else line)
        for at, line in enumerate(_highlighted(source), 1)
    )
    return Markup("\n".join(lines))
