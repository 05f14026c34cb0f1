"""A Kernel's job for one node."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ...core.dtypes import Array
from ...core.errors import CompileError
from ...numerics import bits
from ...program import Tensor
from ...program.job import Output
from ...runtime.executor import Adapter
from ..launch import JobLaunch
from .binding import Binder


@dataclass(frozen=True, kw_only=True)
class KernelLaunch(JobLaunch):
    cause_of_failure: ClassVar[str] = "input overwritten"
    is_users: bool = True
    binder: Binder
    compile: Callable[[Adapter], None]  # raises a compile error at its place in the user's files
    writable_inputs: Mapping[str, Tensor]

    def run(self) -> list[Output]:
        count, outputs = len(self.job.outputs), self._read([*self.job.outputs, *self.writable_inputs.values()])
        changes = map(_change, self.writable_inputs.items(), outputs[count:])
        failure = " ".join(filter(None, changes))
        return [replace(output, failure=failure) for output in outputs[:count]]

    def buffers(self) -> dict[str, Array]:
        outputs = self._read([self.binder.tensors[name] for name in self.binder.declared])
        return {
            name: self.binder.as_given(name, x.array) for name, x in zip(self.binder.declared, outputs, strict=True)
        }

    def _read(self, tensors: Sequence[Tensor]) -> list[Output]:
        with self._located_errors():
            return self.executor.run(replace(self.job, outputs=tensors))

    @contextmanager
    def _located_errors(self) -> Iterator[None]:
        try:
            yield
        except CompileError:
            self.compile(self.adapter)
            raise


def _change(named: tuple[str, Tensor], output: Output) -> str:
    name, tensor = named
    changed = np.argwhere(bits.bits_of(output.array) != bits.bits_of(tensor.read()))
    if not len(changed):
        return ""
    return (
        f"The kernel overwrote its input {name}: {len(changed):,} of {tensor.size:,} elements changed, the first at "
        f"{changed[0].tolist()}. If it works in place, name {name} in outputs= too."
    )
