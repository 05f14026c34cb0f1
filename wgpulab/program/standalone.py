"""A dispatch of a file that declares its own bindings and uniforms, and so runs exactly as it is written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from ..core import resources
from .job import Pass
from .plan import Dispatch
from .render import Shader
from .uniforms import Struct
from .user_shader import UserShader


@cache
def _read(file: str, entry_point: str) -> UserShader:
    return UserShader((resources.SHADERS / file).read_text(encoding="utf-8"), entry_point)


@dataclass(frozen=True)
class Standalone(Dispatch):
    params: Mapping[str, Any] = field(default_factory=dict)  # the fields of the file's uniform
    tiles: tuple[int, int, int] | None = None  # the grid, if it is not `workgroups` folded into two dimensions
    entry_point: str = "main"

    @cached_property
    def shader(self) -> Shader:
        return Shader(_read(self.template, self.entry_point).source, Struct("Params", ()), uses_float64=False)

    def as_pass(self) -> Pass:
        tensors: dict[str, Any] = {name: binding.buffer.storage for name, binding in self.bindings.items()}
        return _read(self.template, self.entry_point).bind(self.template, tensors, self.params, self.tiles or self.grid)
