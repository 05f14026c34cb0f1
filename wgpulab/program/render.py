"""Turns a kernel's template and its declarations into one WGSL module."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import jinja2

from .. import resources
from ..dtypes import DType
from ..errors import ProgramError
from . import linker
from .bindings import BindingType
from .layout import Struct, UniformType

_PLAIN_ACCESS = re.compile(r"(get|set|bits|set_bits)(4|_at)?")


@dataclass(frozen=True)
class Signature:
    """Everything that decides a shader's text. Sizes are uniforms, so they are not here."""

    template: str
    dtype: DType
    helpers: tuple[str, ...]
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

    @cached_property
    def uses_float64(self) -> bool:
        return "f64" in linker.names_in(self.source)


def bits_type(dtype: DType) -> str:
    """The WGSL type of one element's bit pattern."""
    return "vec2<u32>" if dtype.bits == 64 else "u32"


def value_type(dtype: DType) -> str:
    """The WGSL type of one element's value. 64-bit integers stay two words, low first."""
    if dtype.is_float:
        return f"f{dtype.arithmetic.bits}"
    return "i32" if dtype.kind == "int" and dtype.bits < 64 else bits_type(dtype)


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
    templates.filters.update(bits_type=bits_type, value_type=value_type, bits=_bits_literal)
    return templates


def expand(template: str, **context: Any) -> str:
    try:
        return environment().get_template(template).render(context)
    except jinja2.TemplateError as error:
        raise ProgramError(f"Shader template {template}: {type(error).__name__}: {error}") from error


@cache
def _library(dtype: DType) -> dict[str, str]:
    files = sorted(path.name for path in (resources.SHADERS / "lib").glob("*.wgsl"))
    return linker.declarations("\n".join(expand(f"lib/{name}", T=dtype) for name in files))


@lru_cache(maxsize=1024)
def _binding_helpers(name: str, slot: int, binding: BindingType) -> dict[str, str]:
    if isinstance(binding.element, Struct):
        parts = ["records"]
    else:
        parts = ["atomic" if binding.access == "atomic" else "plain", "codec"]
    context = {"name": name, "slot": slot, "binding": binding, "T": binding.element}
    return linker.declarations("\n".join(expand(f"bindings/{p}.wgsl", **context) for p in (*parts, "index")))


@lru_cache(maxsize=2048)
def render(signature: Signature) -> Shader:
    """The kernel as written, then the helpers that it reaches, then its uniforms and buffers."""
    context = {"T": signature.dtype, **dict(signature.options)}
    kernel = expand(signature.template, **context) if signature.source is None else signature.source

    structs = [*signature.structs, *(b.element for _, b in signature.bindings if isinstance(b.element, Struct))]
    library = linker.declarations(expand("bindings/structs.wgsl", structs=structs))
    for helper in signature.helpers:
        library |= linker.declarations(expand(helper, **context))
    library |= {name: text for name, text in _library(signature.dtype).items() if name not in library}
    generated: dict[str, str] = {}
    for slot, (name, binding) in enumerate(signature.bindings, signature.first_slot):
        generated |= _binding_helpers(name, slot, binding)
    generated |= linker.declarations(expand("bindings/arrays.wgsl", uniforms=signature.uniforms))

    reached = linker.reached_from(kernel, library | generated)
    helpers, accessors = (linker.join(t for n, t in part.items() if n in reached) for part in (library, generated))
    code = linker.without_comments("\n".join((kernel, helpers, accessors)))
    _check_access(signature, code, reached)
    params = _params_in_use(signature, code)

    sections = [kernel.rstrip()]
    if helpers:
        sections.append(f"// ---- Helpers ----\n\n{helpers}")
    sections.append(f"// ---- Generated bindings ----\n\n{accessors}")
    if params.fields:
        sections.append(
            expand(
                "bindings/params.wgsl", structs=[params], slot=signature.first_slot + len(signature.bindings)
            ).strip()
        )
    return Shader("\n\n".join(sections) + "\n", params)


def _params_in_use(signature: Signature, code: str) -> Struct:
    used = set(re.findall(r"\bparams\.(\w+)", code))
    declared = dict(signature.uniforms)
    if missing := sorted(used - declared.keys()):
        raise ProgramError(f"{signature.template} reads params.{missing[0]}, which is not a declared uniform.")
    return Struct("Params", tuple((name, kind.wgsl) for name, kind in declared.items() if name in used))


def _check_access(signature: Signature, code: str, reached: set[str]) -> None:
    """Refuse an accessor that its binding does not offer, here rather than in the driver's words."""
    undefined = set(re.findall(r"(\w+)\(", code)) - reached - set(linker.declared_in(code))
    for name, binding in signature.bindings:
        for call in sorted(call for call in undefined if call.startswith(f"{name}_")):
            accessor = call.removeprefix(f"{name}_")
            if binding.access == "atomic" and _PLAIN_ACCESS.fullmatch(accessor):
                reason = (
                    f"{name} is declared atomic, so it has no plain get or set. "
                    f"Use {name}_atomic_load, {name}_atomic_store or {name}_compare_exchange"
                )
            elif binding.access == "read" and accessor.startswith("set"):
                reason = f"{name} is read-only"
            elif binding.access != "atomic" and accessor.startswith(("atomic", "compare")):
                reason = f"{name} is not declared atomic"
            elif _PLAIN_ACCESS.fullmatch(accessor):
                reason = f"{name} is bound with width {binding.width}"
            else:
                continue
            raise ProgramError(f"{signature.template} calls {call}, but {reason}.")
