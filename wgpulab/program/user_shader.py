"""Binds a user's values to their WGSL by name, and generates the bindings that it uses but does not declare."""

import operator
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .. import dtypes
from ..dtypes import DType
from ..errors import InputError, ProgramError, brief, unknown
from . import layout, linker
from .bindings import Access, Binding
from .job import Pass, Slot
from .layout import Uniform
from .plan import MAX_WORKGROUPS_PER_DIMENSION, Dispatch
from .reflection import Module, Variable, blank, keep_entry_point
from .tensor import Tensor
from .wgsl_types import round_up

# u32 is left out: its words may hold any dtype, packed or split.
_DTYPES = {"f32": "float32", "f16": "float16", "f64": "float64"}
_OVERRIDE = re.compile(r"(?:@id\s*\(\w+\)\s*)?\boverride\s+(\w+)\s*(:\s*\w+)?[^;]*;")
_ACCESSOR = re.compile(
    r"\b(\w+?)_(get|bits|set|atomic|compare_exchange)(?:_bits|_load|_store|_add|_max|_min|_or|_at)?(4?)\s*\("
)


class UserShader:
    def __init__(self, source: str, entry_point: str | None = None) -> None:
        source = keep_entry_point(source, entry_point)
        # Browsers require this directive, and wgpu rejects it.
        self.module = Module(re.sub(r"\benable\s+subgroups\s*;", lambda match: blank(match[0]), source))

    @cached_property
    def _undeclared(self) -> frozenset[str]:
        code = self.module.code
        local = re.findall(r"\b(?:let|var)\s+(\w+)|(\w+)\s*:", code)
        return linker.names_in(code) - {*linker.declared_in(code), *map("".join, local)}

    def with_overrides(self, values: Mapping[str, Any]) -> tuple["UserShader", dict[str, Any]]:
        """With each `override` that has a value here made a constant, and the values that are left."""
        source, left = self.module.source, dict(values)
        for match in reversed(list(_OVERRIDE.finditer(self.module.code))):
            if match[1] in left:
                value = np.asarray(left.pop(match[1]))
                if value.ndim or value.dtype.kind not in "biuf" or not np.isfinite(value):
                    raise InputError(f"The override {match[1]} must be one finite number or a bool.", "inputs")
                constant = f"const {match[1]}{match[2] or ''} = {str(value.item()).lower()};"
                source = source[: match.start()] + constant + "\n" * match[0].count("\n") + source[match.end() :]
        return (self if source == self.module.source else UserShader(source)), left

    @cached_property
    def generated(self) -> dict[str, tuple[Access, int]]:
        """The access and width of each tensor that is used only through helpers, such as `x_get`."""
        uses: dict[str, list[re.Match[str]]] = {}
        for match in _ACCESSOR.finditer(self.module.code):
            if match[0].rstrip("( \n") in self._undeclared - {"to_bits"}:
                uses.setdefault(match[1], []).append(match)
        return {name: _usage(matches) for name, matches in uses.items()}

    @property
    def needs_generated_code(self) -> bool:
        return bool(self.generated or {"params", "Thread"} & self._undeclared)

    @property
    def tensors(self) -> dict[str, bool]:
        """Every storage buffer's name, and whether the shader may write it."""
        declared = {each.name: each.kind == "storage" for each in self.module.variables if each.kind != "uniform"}
        return declared | {name: access != "read" for name, (access, _) in self.generated.items()}

    def scalar_of(self, name: str) -> str | None:
        return next((each.type.scalar for each in self.module.variables if each.name == name), None)

    def natural_dtype(self, name: str) -> DType | None:
        """The dtype that a buffer's declaration spells out. u32 words may hold anything, so they give none."""
        item = next((each.type.item for each in self.module.variables if each.name == name), None)
        if item is None or item.scalar not in _DTYPES | {"i32": ""} or (item.scalar == "i32" and item.size != 4):
            return None
        return dtypes.parse(item.scalar)

    def bind(self, name: str, tensors: Mapping[str, Tensor], uniforms: Mapping[str, Any], workgroups: Any) -> Pass:
        if missing := [each for each in self.tensors if each not in tensors]:
            raise InputError(f"The kernel needs an array for {missing[0]!r}.", "inputs")
        unused = dict(uniforms)
        slots = [self._slot(variable, tensors, unused) for variable in self.module.variables]
        known = [*self.tensors, *(n for v in self.module.variables for n in (v.name, *v.type.members))]
        has_params = any(variable.name == "params" for variable in self.module.variables)
        for extra in unused:
            pattern = rf"\bparams\.{re.escape(extra)}\b|\b{re.escape(extra)}_(at|length)\b"
            if has_params or not re.search(pattern, self.module.code):
                raise unknown("kernel argument", extra, known, "inputs")
        source = self.module.source
        if self.needs_generated_code:
            if clash := [each.name for each in self.module.variables if each.name in ("params", *self.generated)]:
                raise ProgramError(
                    f"{clash[0]} is generated for a kernel that uses the helpers. Do not declare it too."
                )
            bindings = {each: Binding(tensors[each], *usage) for each, usage in self.generated.items()}
            first = max((slot.binding + 1 for slot in slots if slot.group == 0), default=0)
            dtype = next(iter(tensors.values())).dtype if tensors else dtypes.UINT32
            declared = {key: _uniform(key, value) for key, value in unused.items()}
            linked = Dispatch(name, 1, bindings, declared, dtype, source=source, first_slot=first).as_pass()
            source, slots = linked.source, [*slots, *linked.slots]
        return Pass(name, source, tuple(slots), _grid(workgroups), self.module.entry_point.name)

    def _slot(self, variable: Variable, tensors: Mapping[str, Tensor], uniforms: dict[str, Any]) -> Slot:
        name, kind = variable.name, variable.type
        if variable.kind == "uniform":
            # A struct comes whole, or field by field.
            needed = [name] if name in uniforms or not kind.members else list(kind.members)
            uniforms |= {each: 0 for each in needed if each not in uniforms and re.match(r"_|pad\d*$", each)}
            if missing := [each for each in needed if each not in uniforms]:
                raise InputError(f"The kernel needs a value for the uniform {missing[0]!r}.", "inputs")
            value = uniforms.pop(name) if name in uniforms else {each: uniforms.pop(each) for each in needed}
            if isinstance(value, bytes) and len(value) < kind.size:
                raise InputError(f"{name} is declared with {kind.size} bytes, but was given {len(value)}.", "inputs")
            packed = value if isinstance(value, bytes) else kind.pack(value, name)
            return Slot(variable.group, variable.binding, "uniform", packed.ljust(round_up(len(packed), 4), b"\0"))
        tensor = tensors[name]
        wanted = _DTYPES.get(kind.scalar or "")
        # NumPy's integers have 64 bits by default, and would be read as pairs.
        is_split = tensor.dtype.bits == 64 and self.natural_dtype(name) == dtypes.INT32
        if is_split or (wanted and tensor.dtype.name != wanted):
            raise InputError(f"{name} is declared as {kind.scalar}, but its array is {tensor.dtype}.", "dtype")
        if kind.item and kind.item.count == 3 and kind.item.size < kind.item.stride and tensor.shape[-1:] == (3,):
            raise InputError(
                f"{name} is an array of vec3, whose items are as far apart as vec4s. Pad its last axis to 4."
            )
        if kind.count is not None and tensor.nbytes < kind.size:
            raise InputError(
                f"{name} is declared with {kind.size:,} bytes, but its array has {tensor.nbytes:,}.", "shape"
            )
        if not self.module.measures(name):
            return Slot(variable.group, variable.binding, variable.kind, tensor)
        # arrayLength must count neither padding nor guard. A binding cannot be empty, though.
        return Slot(variable.group, variable.binding, variable.kind, tensor, round_up(max(tensor.nbytes, kind.size), 4))


def _usage(calls: list[re.Match[str]]) -> tuple[Access, int]:
    kinds = {call[2] for call in calls}
    access: Access = "atomic" if kinds & {"atomic", "compare_exchange"} else "write" if "set" in kinds else "read"
    return access, 4 if any(call[3] for call in calls) else 1


def _uniform(name: str, value: Any) -> Uniform:
    """Floats become f32, np.int32 and negative numbers i32, other integers u32, and lists arrays of those."""
    array = np.asarray(value)
    if array.ndim > 1 or array.dtype.kind not in "biuf":
        raise InputError(f"Uniform {name!r} must be a number or a list of numbers, not {brief(value)}.", "inputs")
    is_float = array.dtype.kind == "f" and array.size > 0
    scalar: layout.Scalar = "f32" if is_float else "i32" if array.dtype == np.int32 or (array < 0).any() else "u32"
    if array.ndim:
        return layout.array(scalar, array.tolist())
    return Uniform(layout.UniformType(scalar, "scalar", 1), (array.item(),))


def _grid(workgroups: Any) -> tuple[int, int, int]:
    try:
        x, y, z = (*map(operator.index, workgroups if isinstance(workgroups, tuple | list) else [workgroups]), 1, 1)[:3]
        valid = min(x, y, z) >= 0 and np.size(workgroups) <= 3
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise InputError(f"workgroups must be one to three whole numbers, not {brief(workgroups)}.", "workgroups")
    if max(x, y, z) > MAX_WORKGROUPS_PER_DIMENSION:
        raise InputError(f"workgroups is {(x, y, z)}, but each dimension holds 65,535 at most.", "workgroups")
    return x, y, z
