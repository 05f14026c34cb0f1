"""Turns a kernel's template and its declarations into one WGSL module."""

import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import lru_cache

from .. import wgsl
from ..core.dtypes import DType
from ..core.errors import ProgramError
from . import linker
from .bindings import BindingType
from .linker import File
from .templates import expand
from .uniforms import Struct, UniformType

_PLAIN_ACCESSORS = {f"{verb}{form}" for verb in ("get", "set", "bits", "set_bits") for form in ("", "4", "_at")}
_OF_SUBGROUPS = re.compile(r"(subgroup|quad)[A-Z]\w+|subgroup_(size|invocation_id|id)|num_subgroups")


@dataclass(frozen=True)
class Signature:
    """Everything that decides a shader's text. Sizes are uniforms, so they are not here."""

    template: str
    dtype: DType
    plugins: tuple[str, ...]
    structs: tuple[Struct, ...]
    options: tuple[tuple[str, Hashable], ...]
    bindings: tuple[tuple[str, BindingType], ...]
    uniforms: tuple[tuple[str, UniformType], ...]
    source: str | None
    first_slot: int


@dataclass(frozen=True)
class Shader:
    source: str
    params: Struct  # the uniforms that it reads, bound after the buffers
    uses_float64: bool


@lru_cache(maxsize=1024)
def _binding_files(name: str, slot: int, binding: BindingType) -> list[File]:
    if isinstance(binding.element, Struct):
        parts = ["records"]
    else:
        parts = ["atomic" if binding.access == "atomic" else "plain", "codec"]
    context = {"name": name, "slot": slot, "binding": binding, "T": binding.element}
    return [File.expanded(f"bindings/{part}.wgsl", **context) for part in (*parts, "index")]


@lru_cache(maxsize=2048)
def render(signature: Signature) -> Shader:
    """The kernel as written, then the helpers that it reaches, then its uniforms and buffers."""
    context = {"T": signature.dtype, **dict(signature.options)}
    if signature.source is None:
        kernel = File.expanded(signature.template, **context)
    else:
        kernel = File(linker.lib_files(), wgsl.outline(signature.source))
    slots = enumerate(signature.bindings, signature.first_slot)
    files = [file for slot, (name, binding) in slots for file in _binding_files(name, slot, binding)]
    files.append(File.expanded("bindings/arrays.wgsl", uniforms=signature.uniforms))
    generated = {name: piece for file in files for name, piece in file.outline.declarations.items()}

    structs = [*signature.structs, *(b.element for _, b in signature.bindings if isinstance(b.element, Struct))]
    imports = (name for file in (kernel, *files) for name in file.imports)
    library = {
        **File.expanded("bindings/structs.wgsl", structs=structs).outline.declarations,
        **linker.offered(imports, signature.plugins, context),
    }
    reached = linker.reached_from(kernel.outline, library | generated)
    helpers, accessors = ([piece for name, piece in part.items() if name in reached] for part in (library, generated))
    pieces = [kernel.outline.whole, *helpers, *accessors]
    called = {name for each in pieces for name in each.called}
    _check_access(signature, called - reached - kernel.outline.declarations.keys())
    params = _params_in_use(signature, {field for each in pieces for base, field in each.members if base == "params"})

    sections = [kernel.outline.whole.text.rstrip()]
    # A user's own text must enable what it uses itself, and keeps its line numbers.
    ours = pieces if signature.source is None else helpers
    if "subgroups" not in kernel.outline.whole.names and any(
        map(_OF_SUBGROUPS.fullmatch, (x for each in ours for x in each.names))
    ):
        sections[0] = "enable subgroups;" + ("\n" if signature.source is None else " ") + sections[0]
    if helpers:
        sections.append(f"// ---- Helpers ----\n\n{linker.join(helpers)}")
    sections.append(f"// ---- Generated bindings ----\n\n{linker.join(accessors)}")
    if params.fields:
        slot = signature.first_slot + len(signature.bindings)
        sections.append(expand("bindings/params.wgsl", structs=[params], slot=slot).strip())
    return Shader("\n\n".join(sections) + "\n", params, any("f64" in each.names for each in pieces))


def _params_in_use(signature: Signature, used: set[str]) -> Struct:
    declared = dict(signature.uniforms)
    if missing := sorted(used - declared.keys()):
        raise ProgramError(f"{signature.template} reads params.{missing[0]}, which is not a declared uniform.")
    return Struct("Params", tuple((name, kind.wgsl) for name, kind in declared.items() if name in used))


def _check_access(signature: Signature, undefined: Collection[str]) -> None:
    """Refuse an accessor that its binding does not offer, here rather than in the driver's words."""
    for name, binding in signature.bindings:
        for call in sorted(call for call in undefined if call.startswith(f"{name}_")):
            accessor = call.removeprefix(f"{name}_")
            if binding.access == "atomic" and accessor in _PLAIN_ACCESSORS:
                reason = (
                    f"{name} is declared atomic, so it has no plain get or set. "
                    f"Use {name}_atomic_load, {name}_atomic_store or {name}_compare_exchange"
                )
            elif binding.access == "read" and accessor.startswith("set"):
                reason = f"{name} is read-only"
            elif binding.access != "atomic" and accessor.startswith(("atomic", "compare")):
                reason = f"{name} is not declared atomic"
            elif accessor in _PLAIN_ACCESSORS:
                reason = f"{name} is bound with width {binding.width}"
            else:
                continue
            raise ProgramError(f"{signature.template} calls {call}, but {reason}.")
