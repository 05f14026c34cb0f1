"""The Jinja templates under shaders/."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import platformdirs

from ..core import resources
from ..core.dtypes import DType
from ..core.errors import ProgramError


def _bits_literal(pattern: int, dtype: DType) -> str:
    if dtype.bits == 64:
        return f"vec2({pattern & 0xFFFFFFFF:#x}u, {pattern >> 32:#x}u)"
    return f"{pattern:#x}u"


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiled templates in the user's cache folder. Compiling them is most of a process's first check of an op."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):  # A cache that cannot be written only costs time.
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError, EOFError):
            super().load_bytecode(bucket)


@cache
def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(resources.SHADERS),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        bytecode_cache=_Compiled(str(platformdirs.user_cache_path("wgpulab") / "templates")),
    )
    templates.filters.update(bits=_bits_literal)
    return templates


def expand(template: str, **context: Any) -> str:
    try:
        return environment().get_template(template).render(context)
    except jinja2.TemplateError as error:
        raise ProgramError(f"Shader template {template}: {type(error).__name__}: {error}") from error
