"""A Kernel's side of a check: it turns a node into a launch."""

import abc
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import InputError, ProgramError, brief, unknown
from ...numerics import bits
from ...numerics.bounds import Expected
from ...ops import find_op
from ...ops.spec.node import Node
from ...ops.spec.op import Op
from ...program import Tensor
from ...program.job import Job
from ...program.shader_file import ShaderFile
from ...runtime.executor import Adapter
from ...wgsl import packing
from ..dispatch.reference import SIMULATOR
from ..judging.criterion import Criterion
from ..launch import Launch
from ..roles import CPU, AdapterChoice, Reference
from . import declared
from .binding import Binder, steps_of
from .function_op import call_users
from .kernel_launch import KernelLaunch
from .signature import Signature
from .wgsl_subject import UsersWgsl

LaunchFunction: TypeAlias = Callable[..., Mapping[str, Any]]


class KernelSubject(UsersWgsl):
    """This is the part of a Kernel that a check calls. The part that users call sets these attributes."""

    signature: Signature
    subgroup_size: int | None
    timeout: float
    target: str
    criterion = Criterion()
    _op: Op | None = None
    _launch: LaunchFunction | None = None
    _buffers: Mapping[str, Array] = {}  # These are a dispatch's, and so are the next.
    _values: Mapping[str, Any] = {}
    _setting: Mapping[str, Any] = {}

    @abc.abstractmethod
    def compile(self, adapter: AdapterChoice = None) -> None:
        """Raise a compile error at its place in the user's files."""

    @property
    def files(self) -> tuple[ShaderFile, ...]:
        return self.signature.files

    @property
    def op(self) -> Op | None:
        return self._op

    def _laid_out(self, values: Mapping[str, Any]) -> set[str]:
        """Name the buffers that still hold a dispatch's own bytes, or others in the same form."""
        forms = {name: (x.dtype, x.shape) for name, x in values.items() if isinstance(x, np.ndarray)}
        return {name for name, x in self._buffers.items() if forms.get(name) == (x.dtype, x.shape)}

    @property
    def own_inputs(self) -> Sequence[Array]:
        names = self.signature.buffers(writable=False) if self._buffers else ()
        return [self._buffers[name] for name in names if name in self._buffers]

    @property
    def own_reference(self) -> Reference:
        return SIMULATOR if self.signature.updates_inputs else CPU

    def value_of(self, name: str) -> Any:
        """Give the value of a define, an override or a `const`, or None if it has none."""
        given = self._values.get(name) if any(file.constant(name) for file in self.files) else None
        values = (self._setting.get(name), given, *(file.value_of(name) for file in self.files))
        return next((each for each in values if each is not None), None)

    def _unless_set(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: x for name, x in values.items() if not any(name in file.constants for file in self.files)}

    def op_named(self, name: str) -> Op:
        return self._op if self._op and not self._op.is_in_onnx else find_op(name)

    def declared_dtype(self, op: Op) -> DType | None:
        schema = op.history.select()
        with suppress(ProgramError):  # the run says what is wrong
            if mixed := declared.widest(self.signature, op):
                return mixed
            for name in self.signature.buffers(writable=False)[schema.operands.index(schema.principal) :][:1]:
                dtype = self.signature.declared_dtype(name)
                # For an ONNX op, words and pairs of them may hold any dtype, packed or split.
                is_words = dtype == dtypes.UINT32 or packing.holds_pairs(self.signature.type_of(name))
                return None if is_words and op.is_in_onnx else dtype
        return None

    @property
    def judged_by(self) -> dict[str, Any]:
        return self.criterion.keywords()

    def in_one_precision(self, op: Op, values: Sequence[Any]) -> Sequence[Any]:
        if not (wide := declared.widest(self.signature, op)):
            return values
        arrays = [dtypes.from_torch(x) for x in values]
        return [x.astype(wide.numpy) if isinstance(x, np.ndarray) and x.dtype == np.float16 else x for x in arrays]

    def as_held(self, op: Op, node: Node) -> Node:
        return declared.as_held(self.signature, op, node)

    def as_declared(self, op: Op, node: Node, expected: Sequence[Expected]) -> Sequence[Expected]:
        if op.is_in_onnx:
            return [declared.op_output(self.signature, op, at, node.inputs, x) for at, x in enumerate(expected)]
        return expected

    def arguments(self, node: Node, wanted: Sequence[Array]) -> tuple[dict[str, Any], dict[str, Array], list[str]]:
        """What `launch` gives for this node; the inputs that it does not give, by their buffers; and the outputs."""
        signature, own = self.signature, self._launch_values(node)
        spare = {name: x for name, x in self._buffers.items() if name not in (*signature.buffers(False), *own)}
        values = {**spare, **self._values, **own}
        steps, shared = steps_of(self.files, values)
        filled = {*shared, *(name for step in steps for name in step.values)}
        bound = [step.buffer_for(name) for step in steps for name in self.files[step.position].shader.tensors]
        for role, names in (("inputs", signature.inputs), ("outputs", signature.outputs)):
            for name in (each for each in names or () if each is not None and each not in bound):
                raise unknown("buffer", name, bound, role)
        inputs, outputs = signature.buffers(writable=False), signature.buffers(writable=True)
        if signature.inputs is None:
            inputs = [name for name in inputs if name not in filled]
        if signature.outputs is None:  # a writable buffer that launch fills is scratch, unless it is needed
            outputs.sort(key=filled.__contains__)
        unfilled = [name for name in outputs if name not in filled]
        if len(inputs) > len(node.inputs) or not len(unfilled) <= len(wanted) <= len(outputs):
            raise InputError(
                f"The kernel reads {inputs} and writes {outputs}, but {node.op} has {len(node.inputs)} inputs and "
                f"{len(wanted)} outputs. Name their buffers with inputs= and outputs=; launch fills any others."
            )
        arrays = {name: self._input(name, node, at) for at, name in enumerate(inputs) if name and name not in shared}
        # An app's buffer is often larger than the result in it, and then gives no starting values.
        misfits = {name for name, x in zip(outputs, wanted, strict=False) if spare.get(name, x).size != x.size}
        return {name: x for name, x in values.items() if name not in misfits}, arrays, outputs[: len(wanted)]

    def _input(self, name: str, node: Node, position: int) -> Array:
        """Give an input in its declared dtype where that loses nothing, as for ONNX's indices and for mixed floats."""
        x, dtype = node.inputs[position], self.signature.declared_dtype(name)
        is_index = dtype == dtypes.INT32 and node.formals[position].holds_indices
        if is_index and not packing.holds_pairs(self.signature.type_of(name)):
            return narrow if np.array_equal(narrow := x.astype(np.int32), x) else x
        is_mixed = self._op and node.dtype.is_float and position in declared.mixed_inputs(self.signature, self._op)
        return bits.round_to(x, dtype) if dtype and is_mixed else x

    def _output(self, name: str, want: Array, start: Tensor | None) -> Tensor:
        dtype = dtypes.of(want)
        if start is None:
            return Tensor(dtype, want.shape)
        if (start.dtype, start.size) != (dtype, want.size):
            raise InputError(
                f"{name} has starting values of {start.dtype} {start.shape}, but its result is {dtype} {want.shape}."
            )
        return Tensor.holding(start.read().reshape(want.shape))

    def launch(self, op: Op, node: Node, adapter: Adapter, expected: Callable[[], Sequence[Expected]]) -> Launch:
        wanted = [] if self.signature.updates_inputs else [each.value for each in expected()]
        with self._compile_errors_first(adapter):
            if not wanted:  # A dispatch's outputs are among its inputs, so timing it needs no simulation.
                held = dict(zip(self.signature.buffers(writable=False), node.inputs, strict=True))
                wanted = [held[name] for name in self.signature.buffers(writable=True)]
            values, inputs, outputs = self.arguments(node, wanted)
            tensors = {name: Tensor.holding(x) for name, x in inputs.items()}
            binder = Binder(self.files, self.name, tensors, laid_out=self._laid_out(values | inputs))
            for name, want in zip(outputs, wanted, strict=True):
                start = binder.tensors.get(name)
                if name in values:
                    start = Tensor.holding(binder.array(name, self.signature.type_of(name), values.pop(name)))
                binder.tensors[name] = self._output(name, want, start)
            job = self._job(binder, values, wanted[0].size)
        given = (name for name, x in values.items() if any(map(_shares_memory, itertools.repeat(x), node.inputs)))
        watched = {*inputs, *(self.signature.inputs or ()), *given} - {*outputs}
        return KernelLaunch(
            adapter,
            self.name,
            adapter.sandbox(self.timeout),
            replace(job, outputs=[binder.tensors[name] for name in outputs]),
            binder=binder,
            compile=self.compile,
            writable_inputs={name: binder.tensors[name] for name in binder.writable if name in watched},
        )

    def _launch_values(self, node: Node) -> dict[str, Any]:
        if self._launch is None:
            return {}
        parameters = inspect.signature(self._launch).parameters.values()
        takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters)
        attrs = {k: v for k, v in node.attrs.items() if takes_all or any(each.name == k for each in parameters)}
        named = (each.name for each in parameters if each.name not in (*attrs, *self._buffers))
        own = {name: x for name in named if (x := self.value_of(name)) is not None}
        attrs |= {**self._setting, **own} if takes_all else own
        positional = [each for each in parameters if each.name not in attrs and each.kind <= each.VAR_POSITIONAL]
        count = None if any(each.kind == each.VAR_POSITIONAL for each in positional) else len(positional)
        values = call_users("launch", self._launch, node.inputs[:count], attrs)
        if not isinstance(values, Mapping):
            raise InputError(f"launch must return a dict of workgroups and uniforms, not {brief(values)}.")
        return self._unless_set(values)

    def _job(self, binder: Binder, values: Mapping[str, Any], threads: int | None) -> Job:
        passes = binder.passes(values, threads)
        passes = [replace(each, subgroup_size=self.subgroup_size, target=self.target) for each in passes]
        return Job(passes, [], writes_whole_words=True)

    @contextmanager
    def _compile_errors_first(self, adapter: Adapter) -> Iterator[None]:
        try:
            yield
        except (ProgramError, InputError):
            self.compile(adapter)  # a typo can hide a declaration, and the compiler names it better
            raise


def _shares_memory(value: Any, array: Array) -> bool:
    return isinstance(value, np.ndarray) and np.may_share_memory(value, array)
