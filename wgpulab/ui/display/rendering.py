"""The HTML templates. Everything put into them is escaped."""

import base64
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from ...check.explanation import label_of


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["with_code"] = _with_code
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    environment.filters["label_of"] = label_of
    return environment


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def _with_code(text: object) -> Markup:
    """Escaped, with what stands between backticks as code."""
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", str(escape(text))))
