"""A user's shader as they keep it: in a file or a string, before the preprocessor."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .. import wgsl
from ..core.errors import CompileError, Error
from ..wgsl import preprocessor, rewrites
from ..wgsl.source import Edit
from ..wgsl.syntax import Declaration
from .user_shader import UserShader

_NUMBER = re.compile(r"(-?\d+)([ui]?)|(-?\d+\.\d*(?:e[-+]?\d+)?)[fh]?")


@dataclass(frozen=True)
class ShaderFile:
    text: str
    path: Path | None = None
    entry_point: str | None = None
    defines: Mapping[str, str] = field(default_factory=dict)
    include_dirs: tuple[Path, ...] = ()
    label: str = ""  # for text that has no file, in a kernel of several
    constants: Mapping[str, Any] = field(default_factory=dict)  # other values for its overrides and its `const`s
    comments: tuple[tuple[int, str], ...] = ()  # Each is added to the lines that have its number in their files.

    @cached_property
    def _preprocessed(self) -> preprocessor.Preprocessed:
        found = preprocessor.preprocess(self.text, self.path, self.defines, self.include_dirs)
        lines = found.text.split("\n")
        for number, comment in self.comments:
            for at, line in enumerate(lines):
                if number == (found.origins[at][1] if found.origins else at + 1) and line.strip():
                    lines[at] = f"{line.rstrip()}  {comment}"
        return found._replace(text="\n".join(lines))

    @cached_property
    def shader(self) -> UserShader:
        shader = UserShader(self._preprocessed.text, self.entry_point)
        with self.located_errors():
            wgsl.read(shader.source)  # so that bad syntax is named by its file, wherever the shader is first needed
        return (
            UserShader(_with_constants(shader.module, self.constants), self.entry_point) if self.constants else shader
        )

    def constant(self, name: str) -> Declaration | None:
        with suppress(Error):  # It may need a define in order to parse.
            if (found := self.shader.module.declarations.get(name)) and found.kind in ("const", "override"):
                return found
        return None

    def is_variable(self, name: str) -> bool:
        """Say whether it is a uniform or a variable, which a macro of that name would spoil."""
        with suppress(Error):
            is_declared = name in self.shader.arguments or re.search(rf"\b(let|var) +{name}\b", self.shader.source)
            return bool(is_declared) and not self.constant(name)
        return False

    @cached_property
    def _all_text(self) -> str | None:
        """This is its own text and that of the files that it includes, unless the preprocessor refuses it."""
        with suppress(Error):
            included = {file for file, _ in self._preprocessed.origins} - {"", str(self.path)}
            return "\n".join([self.text, *(preprocessor.read_text(Path(file)) for file in included)])
        return None

    def mentions(self, name: str) -> bool:
        return name in self.defines or self._all_text is None or bool(re.search(rf"\b{name}\b", self._all_text))

    def with_setting(self, setting: Mapping[str, Any]) -> "ShaderFile":
        """Give each name its value, whether it is an override, a `const` or a macro."""
        defines, constants = dict(self.defines), dict(self.constants)
        for name, value in setting.items():
            if name not in defines and self.constant(name):
                constants[name] = value
            elif value is False:
                defines.pop(name, None)
            elif name in defines or not self.is_variable(name):
                # A whole number keeps the suffix that the macro had, and so its type.
                had = _NUMBER.fullmatch(self._macro(name) or "")
                suffix = had[2] if had and had[2] and type(value) is int else ""
                defines[name] = "1" if value is True else f"{value}{suffix}"
        return replace(self, defines=defines, constants=constants)

    def _macro(self, name: str) -> str | None:
        """Give a macro's text, which the file itself may define."""
        if name in self.defines or not re.search(rf"#\s*define\s+{name}\b", self._all_text or ""):
            return self.defines.get(name)
        if name not in self._macros:
            self._macros[name] = None
            with suppress(Error):
                probed = preprocessor.preprocess(f"{self.text}\n{name}\n", self.path, self.defines, self.include_dirs)
                text = probed.text.rstrip("\n").rpartition("\n")[2].strip()
                self._macros[name] = None if text == name else text
        return self._macros[name]

    @cached_property
    def _macros(self) -> dict[str, str | None]:
        return {}

    def value_of(self, name: str) -> Any:
        """Give the value of an override, a `const` or a macro, as a number where it is one. It may have none."""
        if constant := self.constant(name):
            return (
                np.asarray(constant.value).item() if constant.type.values == 1 and constant.value is not None else None
            )
        text = self._macro(name)
        number = _NUMBER.fullmatch(text or "")
        return text if not number else int(number[1]) if number[1] else float(number[3])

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


def _with_constants(module: wgsl.Module, values: Mapping[str, Any]) -> str:
    edits, overrides = [], {}
    for name, value in values.items():
        if (declared := module.declarations.get(name)) and declared.kind == "override":
            overrides[name] = value
        elif declared and declared.kind == "const" and (old := declared.initializer):
            text = str(value).lower() if isinstance(value, bool) else str(value)
            edits.append(Edit(old.start, old.end, text if declared.type.is_abstract else f"{declared.type}({text})"))
    text = module.source.edited(edits)
    return rewrites.with_overrides(wgsl.read(text), overrides) if overrides else text
