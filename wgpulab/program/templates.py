"""The Jinja templates under shaders/."""

from functools import cache
from typing import Any

import jinja2

from ..core import resources
from ..core.dtypes import DType
from ..core.errors import ProgramError


def _bits_literal(pattern: int, dtype: DType) -> str:
    if dtype.bits == 64:
        return f"vec2({pattern & 0xFFFFFFFF:#x}u, {pattern >> 32:#x}u)"
    return f"{pattern:#x}u"


@cache
def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(resources.SHADERS),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    templates.filters.update(bits=_bits_literal)
    return templates


def expand(template: str, **context: Any) -> str:
    try:
        return environment().get_template(template).render(context)
    except jinja2.TemplateError as error:
        raise ProgramError(f"Shader template {template}: {type(error).__name__}: {error}") from error
