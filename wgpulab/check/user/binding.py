"""From the values that a call or a launch function gives, to a kernel's passes and their buffers."""

import numbers
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard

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
BYTES = bytes | bytearray | memoryview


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
    if not _lists_passes(listed):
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


def by_name(files: Sequence[ShaderFile], bindings: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Add the values that are given by group and number. One for a binding that no pass uses is dropped."""
    named = dict(values)
    if not isinstance(bindings, Mapping | None):
        raise InputError(f"Bindings are a dict such as {{(0, 1): x}}, not {brief(bindings)}.", "bindings")
    for place, value in (bindings or {}).items():
        if not (isinstance(place, tuple) and len(place) == 2 and all(isinstance(x, numbers.Integral) for x in place)):
            raise InputError(f"A binding is a pair of its group and its number, not {brief(place)}.", "bindings")
        for name in {name for file in files for name, own in file.shader.places.items() if own == place}:
            if name in values:
                raise InputError(f"{name} is given twice: by its name, and as binding {place}.", "bindings")
            named[name] = value
    return named


def without_buffers(values: Mapping[str, Any], buffers: Collection[str]) -> dict[str, Any]:
    """Leave out what fills these buffers. Text stays, since it only says which buffer a pass binds."""
    return {
        name: [without_buffers(each, buffers) for each in x] if name == PASSES and _lists_passes(x) else x
        for name, x in values.items()
        if name not in buffers or isinstance(x, str)
    }


def _lists_passes(value: Any) -> TypeGuard[Sequence[Mapping[str, Any]]]:
    return isinstance(value, list | tuple) and all(isinstance(each, Mapping) for each in value)


@dataclass
class Binder:
    """Makes each buffer when a pass first needs it. `tensors` starts with the inputs and outputs of a check."""

    files: Sequence[ShaderFile]
    name: str
    tensors: dict[str, Tensor] = field(default_factory=dict)
    declared: dict[str, types.Type] = field(default_factory=dict)  # each bound buffer's type, where it is first bound
    writable: dict[str, None] = field(default_factory=dict)  # in the order of binding
    structured: set[str] = field(default_factory=set)
    laid_out: set[str] = field(default_factory=set)  # These hold the very bytes that their declarations describe.

    def passes(self, values: Mapping[str, Any], threads: int | None = None) -> list[Pass]:
        """Where `workgroups` is not given, there are `threads` threads."""
        steps, shared = steps_of(self.files, values)
        # An app binds one group for all of a shader's entry points.
        used = {name for file in self.files for name in (*file.shader.tensors, *file.shader.arguments)}
        unused = {
            name for file in self.files for name in file.shader.module.declarations if file.shader.is_bindable(name)
        }
        unused -= {*used, *(x for step in steps for x in step.values.values() if isinstance(x, str))}
        shared = {name: x for name, x in shared.items() if name not in unused}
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
        if buffer not in self.structured | self.laid_out:
            packing.check_array(declared, tensor.dtype, tensor.shape, variable)
        return tensor

    def _tensor(self, name: str, declared: types.Type, value: Any) -> Tensor:
        if records.is_record(value):
            self.structured.add(name)
            return Tensor.holding(records.pack(declared, value, name))
        if isinstance(value, numbers.Integral) and records.has_runtime_array(declared):
            return self._scratch(name, declared, int(value))
        if isinstance(value, BYTES):
            self.laid_out.add(name)
        array = self.array(name, declared, value)
        packing.check_not_split(declared, dtypes.of(array), array.shape, name)
        return Tensor.holding(array)

    @staticmethod
    def array(name: str, declared: types.Type, value: Any) -> Array:
        """Lists and bytes have no dtype, so they take the declared one."""
        if isinstance(value, BYTES):
            return _typed(name, declared, value)
        array, dtype = dtypes.as_array(value, name), packing.element_dtype(declared)
        is_list = isinstance(value, list | tuple)
        return parse_values(np.ravel(value).tolist(), dtype).reshape(array.shape) if is_list and dtype else array

    def _scratch(self, name: str, declared: types.Type, count: int) -> Tensor:
        if count < 0:
            raise InputError(f"Scratch buffer {name} cannot have {count} items.", "inputs")
        self.laid_out.add(name)
        if records.holds_structs(declared):
            self.structured.add(name)
        dtype = packing.element_dtype(declared) or dtypes.UINT32
        return Tensor(dtype, (records.size_for(declared, count) // dtype.size,))

    def contents(self) -> dict[str, Array]:
        """Give what each bound buffer starts with, which for a new one is zeros. Structs come as words."""
        tensors = {name: self.tensors[name] for name in self.declared}
        arrays = {name: np.zeros(x.shape, x.dtype.numpy) if x.data is None else x.read() for name, x in tensors.items()}
        return {
            name: _typed(name, self.declared[name], x.tobytes()) if name in self.structured else x
            for name, x in arrays.items()
        }

    def as_given(self, name: str, array: Array) -> Array:
        """What a buffer holds, in the form in which it was given."""
        return (
            records.unpack(self.declared[name], array.reshape(-1).view(np.uint8)) if name in self.structured else array
        )


def _typed(name: str, declared: types.Type, raw: BYTES) -> Array:
    """View bytes as the one scalar type that a buffer holds, or else as words."""
    dtype, size = packing.element_dtype(declared) or dtypes.UINT32, memoryview(raw).nbytes
    if size % dtype.size or size < declared.size * (not records.has_runtime_array(declared)):
        raise InputError(f"{name} is declared as {declared}, which {size:,} bytes do not fill.", "inputs")
    return np.frombuffer(raw if memoryview(raw).readonly and memoryview(raw).c_contiguous else bytes(raw), dtype.numpy)
