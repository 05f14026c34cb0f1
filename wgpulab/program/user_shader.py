"""Binds a user's values to their WGSL by name, and generates the bindings that it uses but does not declare."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import wgsl
from ..core import dtypes
from ..core.errors import InputError, ProgramError, brief, unknown
from ..core.shapes import round_up
from ..wgsl import packing, rewrites, types
from ..wgsl.module import Resource
from ..wgsl.syntax import Assignment, Function
from . import linker
from .bindings import Access, Binding
from .job import Pass, Slot, SlotKind
from .plan import MAX_WORKGROUPS_PER_DIMENSION, Dispatch
from .tensor import Tensor
from .uniforms import Scalar, Uniform, UniformType

_ACCESSOR = re.compile(
    r"(\w+?)_(get|bits|set|atomic|compare_exchange)(?:_bits|_load|_store|_add|_max|_min|_or|_at)?(4?)"
)
_PADDING_FIELD = re.compile(r"_.*|pad\d*")
_ONLY_READ = ("arrayLength", "atomicLoad", "subgroupMatrixLoad")  # of the built-ins that take a pointer


@dataclass(frozen=True)
class UserShader:
    """It is only parsed when something is asked of it, so that an editor can hold one that is not valid."""

    source: str
    entry_point: str | None = None

    @property
    def module(self) -> wgsl.Module:
        return wgsl.read(self.source)

    @property
    def entry(self) -> Function:
        return self.module.entry_point(self.entry_point)

    @cached_property
    def _resources(self) -> dict[str, Resource]:
        return {each.name: each for each in self.module.resources(self.entry)}

    def with_overrides(self, values: Mapping[str, Any]) -> tuple["UserShader", dict[str, Any]]:
        """Make the values that name overrides their defaults. Give that shader, and the values that are left."""
        declared = self.module.declarations
        own = {name: x for name, x in values.items() if name in declared and declared[name].kind == "override"}
        shader = UserShader(rewrites.with_overrides(self.module, own), self.entry_point) if own else self
        return shader, {name: x for name, x in values.items() if name not in own}

    @cached_property
    def _undeclared(self) -> list[str]:
        return list(dict.fromkeys(each.text for each in self.module.undeclared))

    @cached_property
    def generated(self) -> dict[str, tuple[Access, int]]:
        """The access and width of each tensor that is used only through helpers, such as `x_get`."""
        uses: dict[str, list[re.Match[str]]] = {}
        for name in self._undeclared:
            if (match := _ACCESSOR.fullmatch(name)) and not linker.is_in_lib(name):
                uses.setdefault(match[1], []).append(match)
        return {name: _usage(matches) for name, matches in uses.items()}

    @property
    def needs_generated_code(self) -> bool:
        return bool(self.generated or {"params", "Thread"} & set(self._undeclared))

    @property
    def tensors(self) -> dict[str, bool]:
        """Every storage buffer's name, and whether the shader may write it."""
        declared = {name: each.is_writable for name, each in self._resources.items() if each.space == "storage"}
        return declared | {name: access != "read" for name, (access, _) in self.generated.items()}

    @cached_property
    def written(self) -> set[str]:
        """The buffers that some statement may write, whatever their declarations allow."""
        functions = [each for each in self.module.reached_from(self.entry) if isinstance(each, Function)]
        places = [x.target for each in functions for x in each.walk() if isinstance(x, Assignment)]
        calls = (call for each in functions for call in each.calls if call.callee.text not in _ONLY_READ)
        places += [x for call in calls for x in call.arguments if isinstance(x.type, types.Pointer)]
        names = {each.root.name for each in places if each.root and each.root.space == "storage"}
        return {name for name, is_writable in self.tensors.items() if is_writable and name in {*names, *self.generated}}

    @cached_property
    def arguments(self) -> set[str]:
        """The names of the uniforms and overrides that it takes."""
        uniforms = [each for each in self._resources.values() if each.space != "storage"]
        return {
            *(name for each in uniforms for name in (each.name, *_fields(each))),
            *(name for name, each in self.module.declarations.items() if each.kind == "override"),
            *(member for owner, member in self.module.undeclared_members if owner == "params"),
            *(match[1] for name in self._undeclared if (match := re.fullmatch(r"(\w+)_(?:at|length)", name))),
        }

    @property
    def places(self) -> dict[str, tuple[int, int]]:
        """The group and the number of each buffer and uniform that it uses."""
        return {name: (x.group, x.binding) for name, x in self._resources.items() if x.space != "immediate"}

    def is_bindable(self, name: str) -> bool:
        """Say whether it declares a buffer or a uniform of this name, for any of its entry points."""
        return name in self.module.declarations and self.module.declarations[name].space in ("storage", "uniform")

    def type_of(self, name: str) -> types.Type:
        return self._resources[name].type if name in self._resources else types.UNKNOWN

    def bind(self, name: str, tensors: Mapping[str, Tensor], uniforms: Mapping[str, Any], workgroups: Any) -> Pass:
        if missing := [each for each in self.tensors if each not in tensors]:
            raise InputError(f"The kernel needs an array for {missing[0]!r}.", "inputs")
        self.module.require_overrides(self.entry)
        unused = dict(uniforms)
        slots = [
            self._storage_slot(each, tensors[each.name]) if each.space == "storage" else _uniform_slot(each, unused)
            for each in self._resources.values()
        ]
        for extra in unused:
            is_read = ("params", extra) in self.module.undeclared_members
            if not is_read and not {f"{extra}_at", f"{extra}_length"} & set(self._undeclared):
                known = (n for each in self._resources.values() for n in (each.name, *_fields(each)))
                raise unknown("kernel argument", extra, [*self.tensors, *known], "inputs")
        source = self.source
        if self.needs_generated_code:
            if clash := [each for each in self._resources if each in ("params", *self.generated)]:
                raise ProgramError(
                    f"{clash[0]} is generated for a kernel that uses the helpers. Do not declare it too."
                )
            bindings = {each: Binding(tensors[each], *usage) for each, usage in self.generated.items()}
            first = max((slot.binding + 1 for slot in slots if slot.group == 0), default=0)
            dtype = next(iter(tensors.values())).dtype if tensors else dtypes.UINT32
            declared = {key: _uniform(key, value) for key, value in unused.items()}
            linked = Dispatch(name, 1, bindings, declared, dtype, source=source, first_slot=first).as_pass()
            source, slots = linked.source, [*slots, *linked.slots]
        return Pass(name, source, tuple(slots), _grid(workgroups), self.entry.name)

    def _storage_slot(self, resource: Resource, tensor: Tensor) -> Slot:
        kind: SlotKind = "storage" if resource.is_writable else "read-only-storage"
        # arrayLength must count neither padding nor guard. A binding cannot be empty, though.
        size = round_up(max(tensor.nbytes, resource.type.size), 4) if resource.name in self.module.measured else None
        return Slot(resource.group, resource.binding, kind, tensor, size)


def _fields(resource: Resource) -> list[str]:
    return list(resource.type.members) if isinstance(resource.type, types.Struct) else []


def _uniform_slot(resource: Resource, values: dict[str, Any]) -> Slot:
    """Takes its values out of `values`. A struct comes whole, or field by field."""
    name, declared = resource.name, resource.type
    value: Any
    if name in values:
        value = values.pop(name)
    elif isinstance(declared, types.Struct):
        for field in (each for each in declared.members if _PADDING_FIELD.fullmatch(each)):
            values.setdefault(field, packing.zero(declared.members[field]))
        if missing := [each for each in declared.members if each not in values]:
            raise InputError(f"The kernel needs a value for the uniform {missing[0]!r}.", "inputs")
        value = {each: values.pop(each) for each in declared.members}
    elif _PADDING_FIELD.fullmatch(name):
        value = packing.zero(declared)
    else:
        raise InputError(f"The kernel needs a value for the uniform {name!r}.", "inputs")
    if isinstance(value, bytes) and len(value) < declared.size:
        raise InputError(f"{name} is declared with {declared.size} bytes, but was given {len(value)}.", "inputs")
    packed = value if isinstance(value, bytes) else packing.pack(declared, value, name)
    if resource.space == "immediate":
        return Slot(0, -1, "immediate", packed.ljust(round_up(declared.size, 4), b"\0")[: round_up(declared.size, 4)])
    return Slot(resource.group, resource.binding, "uniform", packed.ljust(round_up(len(packed), 4), b"\0"))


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
    scalar: Scalar = "f32" if is_float else "i32" if array.dtype == np.int32 or (array < 0).any() else "u32"
    return Uniform(UniformType(scalar, "array" if array.ndim else "scalar", array.size), tuple(array.ravel().tolist()))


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
