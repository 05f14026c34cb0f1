"""From the values that a call or a launch function gives, to a kernel's passes and their buffers."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...core.errors import InputError, brief, unknown
from ...core.shapes import ceil_div
from ...numerics.values import parse as parse_values
from ...program import Tensor
from ...program.job import Pass
from ...program.shader_file import ShaderFile
from ...program.user_shader import UserShader
from ...wgsl import packing, records, types

# WGSL reserves the word `pass`, so no variable has that name.
PASSES, WHICH = "passes", "pass"


@dataclass(frozen=True)
class Step:
    """One dispatch: its shader's place in the kernel, and the values that are for it alone."""

    position: int
    values: Mapping[str, Any]

    def buffer_for(self, variable: str) -> str:
        """A pass may bind a buffer under a name of its own, as in {"data0": "sums"}."""
        given = self.values.get(variable)
        return given if isinstance(given, str) else variable


def steps_of(files: Sequence[ShaderFile], values: Mapping[str, Any]) -> tuple[list[Step], dict[str, Any]]:
    """The dispatches, and the values that they all share."""
    shared, listed = dict(values), values.get(PASSES)
    if not (isinstance(listed, list | tuple) and all(isinstance(each, Mapping) for each in listed)):
        return [Step(position, {}) for position in range(len(files))], shared
    del shared[PASSES]
    if len(files) not in (1, len(listed)) and not all(WHICH in each for each in listed):
        raise InputError(
            f"The kernel has {len(files)} shaders, and passes has {len(listed)} entries. Give one for each shader, "
            f'or say in each which one it runs, as "{WHICH}": 0.',
            "inputs",
        )
    return [
        Step(_position(files, each.get(WHICH, at % len(files))), {k: v for k, v in each.items() if k != WHICH})
        for at, each in enumerate(listed)
    ], shared


def _position(files: Sequence[ShaderFile], which: Any) -> int:
    if isinstance(which, numbers.Integral) and 0 <= int(which) < len(files):
        return int(which)
    names = [file.shader.entry.name for file in files]
    if not isinstance(which, str) or names.count(which) != 1:
        raise InputError(
            f"A pass is a position below {len(files)}, or one of the entry points {names}; got {brief(which)}."
        )
    return names.index(which)


@dataclass
class Binder:
    """Makes each buffer when a pass first needs it. `tensors` starts with the inputs and outputs of a check."""

    files: Sequence[ShaderFile]
    name: str
    tensors: dict[str, Tensor] = field(default_factory=dict)
    declared: dict[str, types.Type] = field(default_factory=dict)  # each bound buffer's type, where it is first bound
    writable: dict[str, None] = field(default_factory=dict)  # in the order of binding
    structured: set[str] = field(default_factory=set)
    _scratch_names: set[str] = field(default_factory=set)

    def passes(self, values: Mapping[str, Any], threads: int | None = None) -> list[Pass]:
        """Where `workgroups` is not given, there are `threads` threads."""
        steps, shared = steps_of(self.files, values)
        several = len(steps) > 1 or len(self.files) > 1
        passes = [self._pass(step, shared, threads, several) for step in steps]
        known = {"workgroups", *self.declared, *(name for file in self.files for name in file.shader.arguments)}
        for name in shared:
            if several and name not in known:
                raise unknown("kernel argument", name, known, "inputs")
        return passes

    def _pass(self, step: Step, shared: Mapping[str, Any], threads: int | None, several: bool) -> Pass:
        file = self.files[step.position]
        buffers = {variable: step.buffer_for(variable) for variable in file.shader.tensors}
        own = {name: x for name, x in step.values.items() if name not in buffers}
        takes = {"workgroups", *file.shader.arguments}
        given = {name: x for name, x in shared.items() if name in takes or not several} | own
        shader, uniforms = file.shader.with_overrides(
            {k: v for k, v in given.items() if k not in {*buffers, *buffers.values()}}
        )
        if (workgroups := uniforms.pop("workgroups", None)) is None:
            if threads is None:
                raise InputError("The kernel needs workgroups= for each pass.", "workgroups")
            workgroups = ceil_div(threads, int(np.prod(shader.module.workgroup_size(shader.entry))))
        tensors = {}
        for variable, buffer in buffers.items():
            if buffer == variable and variable in step.values:
                if buffer in self.tensors or buffer in shared:
                    raise InputError(f"{buffer} is given twice. Passes share the buffers that have one name.", "inputs")
                self.tensors[buffer] = self._tensor(buffer, shader.type_of(variable), step.values[variable])
            tensors[variable] = self._bound(buffer, variable, shader, shared)
        name = f"{self.name}.{shader.entry.name}" if several else self.name
        one_pass = shader.bind(name, tensors, uniforms, workgroups)
        return replace(one_pass, origins=file.origins(one_pass.source))

    def _bound(self, buffer: str, variable: str, shader: UserShader, shared: Mapping[str, Any]) -> Tensor:
        declared = shader.type_of(variable)
        if buffer not in self.tensors:
            if buffer not in shared:
                raise InputError(
                    f"The kernel needs an array for {buffer!r}, or its number of items if it is scratch.", "inputs"
                )
            self.tensors[buffer] = self._tensor(buffer, declared, shared[buffer])
        self.declared.setdefault(buffer, declared)
        if shader.tensors[variable]:
            self.writable[buffer] = None
        tensor = self.tensors[buffer]
        if buffer not in self.structured | self._scratch_names:  # those are laid out as declared
            packing.check_array(declared, tensor.dtype, tensor.shape, variable)
        return tensor

    def _tensor(self, name: str, declared: types.Type, value: Any) -> Tensor:
        if records.is_record(value):
            self.structured.add(name)
            return Tensor.holding(records.pack(declared, value, name))
        if isinstance(value, numbers.Integral) and records.has_runtime_array(declared):
            return self._scratch(name, declared, int(value))
        array = self.array(name, declared, value)
        packing.check_not_split(declared, dtypes.of(array), array.shape, name)
        return Tensor.holding(array)

    @staticmethod
    def array(name: str, declared: types.Type, value: Any) -> Array:
        """A list has no dtype, so it takes the declared one."""
        array, dtype = dtypes.as_array(value, name), packing.element_dtype(declared)
        is_list = isinstance(value, list | tuple)
        return parse_values(np.ravel(value).tolist(), dtype).reshape(array.shape) if is_list and dtype else array

    def _scratch(self, name: str, declared: types.Type, count: int) -> Tensor:
        if count < 0:
            raise InputError(f"Scratch buffer {name} cannot have {count} items.", "inputs")
        self._scratch_names.add(name)
        if records.holds_structs(declared):
            self.structured.add(name)
        dtype = packing.element_dtype(declared) or dtypes.UINT32
        return Tensor(dtype, (records.size_for(declared, count) // dtype.size,))

    def as_given(self, name: str, array: Array) -> Array:
        """What a buffer holds, in the form in which it was given."""
        return (
            records.unpack(self.declared[name], array.reshape(-1).view(np.uint8)) if name in self.structured else array
        )
