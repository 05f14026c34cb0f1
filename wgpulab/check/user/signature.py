"""Which of a kernel's buffers are its inputs and its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...core.dtypes import DType
from ...program.shader_file import ShaderFile
from ...wgsl import packing, types


@dataclass(frozen=True)
class Signature:
    """Passes share the buffers that have one name. The shaders are only parsed when something is asked."""

    files: tuple[ShaderFile, ...]
    inputs: tuple[str | None, ...] | None = None  # as the user named them. None leaves an input unbound
    outputs: tuple[str, ...] | None = None
    updates_inputs: bool = False  # Every buffer is an input, so the outputs are among them, as in a dispatch.

    @cached_property
    def tensors(self) -> dict[str, bool]:
        """Every storage buffer's name, and whether some pass declares it writable."""
        found: dict[str, bool] = {}
        for name, is_writable in (each for file in self.files for each in file.shader.tensors.items()):
            found[name] = found.get(name, False) or is_writable
        return found

    @cached_property
    def _written(self) -> set[str]:
        return {name for file in self.files for name in file.shader.written}

    @cached_property
    def _read_only(self) -> list[str]:
        """Some projects declare every buffer read_write. Their inputs are those that nothing writes."""
        declared = [name for name, is_writable in self.tensors.items() if not is_writable]
        return declared if declared or not self._written else [x for x in self.tensors if x not in self._written]

    def buffers(self, writable: bool) -> list[str]:
        """The outputs or the inputs, in order."""
        if (named := self.outputs if writable else self.inputs) is not None:
            return [name or "" for name in named]
        if not writable:
            return [name for name in self._read_only if name not in (self.outputs or ())]
        taken = self.buffers(writable=False)
        if self.updates_inputs:  # A pass may bind a buffer under another name, and write it by that.
            is_renamed = not self._written <= {*taken}
            return [name for name in taken if name in self._written or is_renamed] or taken[:1]
        free = [name for name, is_writable in self.tensors.items() if is_writable and name not in taken]
        if not free:  # so it works in place
            return [name for name in taken if name in self._written]
        return sorted(free, key=lambda name: (name not in self._written, name not in self.files[-1].shader.written))

    def type_of(self, name: str) -> types.Type:
        declared = (file.shader.type_of(name) for file in self.files)
        return next((each for each in declared if each is not types.UNKNOWN), types.UNKNOWN)

    def declared_dtype(self, name: str) -> DType | None:
        return packing.element_dtype(self.type_of(name))

    def float_dtypes(self, names: Sequence[str]) -> list[DType]:
        """List the float dtypes that these buffers declare, the narrowest first."""
        declared = {dtype for dtype in map(self.declared_dtype, names) if dtype and dtype.is_float}
        return sorted(declared, key=lambda dtype: dtype.bits)
