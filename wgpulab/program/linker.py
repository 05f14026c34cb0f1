"""Finds the declarations that a kernel reaches in the files that it imports.

A line `#import lib/real.wgsl, lib/grid.wgsl` offers those files' declarations, and those of what they import.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeAlias

from .. import wgsl
from ..core import resources
from ..core.dtypes import UINT32, DType
from ..core.errors import ProgramError
from ..wgsl.outline import Piece
from .templates import expand

Declarations: TypeAlias = Mapping[str, Piece]
_IMPORT = "#import "


@dataclass(frozen=True)
class File:
    imports: Sequence[str]
    outline: wgsl.Outline

    @classmethod
    def expanded(cls, template: str, **context: Any) -> "File":
        lines = expand(template, **context).split("\n")
        imports = [
            name.strip() for line in lines if line.startswith(_IMPORT) for name in line[len(_IMPORT) :].split(",")
        ]
        return cls(imports, wgsl.outline("\n".join(line for line in lines if not line.startswith(_IMPORT))))


@cache
def lib_files() -> list[str]:
    return sorted(f"lib/{path.name}" for path in (resources.SHADERS / "lib").glob("*.wgsl"))


@lru_cache(maxsize=1024)
def _lib_file(name: str, dtype: DType) -> File:
    return File.expanded(name, T=dtype)


def is_in_lib(name: str) -> bool:
    return any(name in _lib_file(each, UINT32).outline.declarations for each in lib_files())


def offered(imports: Iterable[str], plugins: Sequence[str], context: Mapping[str, Any]) -> Declarations:
    """A plug-in may replace an imported declaration, or an earlier plug-in's. Two imports may not share a name."""
    files: dict[str, File] = {}
    pending = [*plugins, *imports]
    for name in pending:
        if name not in files:
            files[name] = _lib_file(name, context["T"]) if name.startswith("lib/") else File.expanded(name, **context)
            pending += files[name].imports
    found: dict[str, Piece] = {}
    for name in sorted(files.keys() - set(plugins), key=lambda name: (name.startswith("lib/"), name)):
        if twice := found.keys() & files[name].outline.declarations:
            raise ProgramError(f"{name} declares {min(twice)}, which another imported file declares too.")
        found |= files[name].outline.declarations
    plugged = {name: piece for each in plugins for name, piece in files[each].outline.declarations.items()}
    return plugged | {name: piece for name, piece in found.items() if name not in plugged}


def reached_from(kernel: wgsl.Outline, library: Declarations) -> set[str]:
    reached: set[str] = set()
    pending = [kernel.whole]
    while pending:
        found = {name for name in pending.pop().names - reached if name in library and name not in kernel.declarations}
        reached |= found
        pending += (library[name] for name in found)
    return reached


def join(pieces: Iterable[Piece]) -> str:
    """Join declarations, with a blank line around each that is longer than one line."""
    spaced = "".join(f"\n{each.text}\n" if each.text.count("\n") > 1 else each.text for each in pieces)
    return spaced.replace("\n\n\n", "\n\n").strip()
