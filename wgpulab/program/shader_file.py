"""A user's shader as they keep it: in a file or a string, before the preprocessor."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .. import wgsl
from ..core.errors import CompileError
from ..wgsl import preprocessor
from .user_shader import UserShader


@dataclass(frozen=True)
class ShaderFile:
    text: str
    path: Path | None = None
    entry_point: str | None = None
    defines: Mapping[str, str] = field(default_factory=dict)
    include_dirs: tuple[Path, ...] = ()
    label: str = ""  # for text that has no file, in a kernel of several

    @cached_property
    def _preprocessed(self) -> preprocessor.Preprocessed:
        return preprocessor.preprocess(self.text, self.path, self.defines, self.include_dirs)

    @cached_property
    def shader(self) -> UserShader:
        shader = UserShader(self._preprocessed.text, self.entry_point)
        with self.located_errors():
            wgsl.read(shader.source)  # so that bad syntax is named by its file, wherever the shader is first needed
        return shader

    def origins(self, source: str) -> tuple[tuple[str, int], ...]:
        """Give the file and line of each line of the source that runs, which may have generated code at its end."""
        known = self._preprocessed.origins
        return known and (*known, *(("generated", at + 1) for at in range(len(known), source.count("\n") + 1)))

    @contextmanager
    def located_errors(self) -> Iterator[None]:
        """Gives a compile error the file and line in which the user wrote it."""
        origins = self._preprocessed.origins
        try:
            yield
        except CompileError as error:
            if error.line is None:
                raise
            file, line = origins[error.line - 1] if error.line <= len(origins) else ("", error.line)
            where = preprocessor.place(file or self.label, line)
            message = re.sub(r"(?<=at )line \d+", lambda _: where, str(error), count=1)
            raise CompileError(message, line=line, column=error.column, file=file) from None
