"""A user's own WGSL."""

import copy
import inspect
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import CompileError, InputError, ProgramError, brief, unknown
from ...core.user_names import name_of, variable_of
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...ops import find_op
from ...ops.spec.node import Node
from ...ops.spec.op import Op
from ...program import Tensor
from ...program.job import Job
from ...program.shader_file import ShaderFile
from ...runtime import adapters
from ...runtime.executor import Adapter
from ...wgsl import packing
from ..launch import Launch
from ..roles import AdapterChoice
from .binding import Binder, steps_of
from .function_op import Function, FunctionOp, call_users, output_dtype
from .kernel_arguments import Defines, Text, buffer_names, seconds, shader_files
from .kernel_launch import KernelLaunch
from .signature import Signature
from .torch_functions import taking_arrays
from .wgsl_subject import DEFAULT_TIMEOUT, UsersWgsl

LaunchFunction: TypeAlias = Callable[..., Mapping[str, Any]]
_HEADING = "// ======== Next shader ========\n"
# Their inputs and outputs differ in dtype whatever the kernel is like.
_CASTS = ("Cast", "CastLike")


class Kernel(UsersWgsl):
    """WGSL as it ships, with buffers and uniforms bound by variable name. It runs in a worker, with a time limit.

    Parameters:
        source: WGSL, or a file's path. A list of them makes a kernel of several passes.
        name: what reports call it. By default the file's name, or "kernel".
        entry_point: one of several `@compute` functions, or a list of them to run as passes.
        timeout: the seconds after which a run is stopped.
        subgroup_size: the size that it is written for, if it needs one.
        defines: the preprocessor's macros. They win over the file's own `#define`, and False leaves one undefined.
        include_dirs: where `#include` may look, besides the file's own folder.

    >>> kernel = Kernel('''
    ...     @group(0) @binding(0) var<storage, read_write> y: array<f32>;
    ...     @compute @workgroup_size(SIZE) fn main(@builtin(local_invocation_index) i: u32) { y[i] *= 2; }
    ... ''', defines={"SIZE": 3})
    >>> kernel(y=[1, 2, 3], workgroups=1)["y"].tolist()
    [2.0, 4.0, 6.0]
    """

    def __init__(
        self,
        source: Text | Sequence[Text],
        *,
        name: str | None = None,
        entry_point: str | Sequence[str | None] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        subgroup_size: int | None = None,
        defines: Defines | None = None,
        include_dirs: Text | Sequence[Text] = (),
    ) -> None:
        self.signature = Signature(shader_files(source, entry_point, defines, include_dirs))
        stem = re.sub(r"\W", "_", path.stem) if (path := self.files[0].path) else ""
        self.name = (stem if stem.isidentifier() else "kernel") if name is None else name
        if not str(self.name).isidentifier():
            raise InputError(f"A Kernel's name must be an identifier, not {brief(name)}.", "name")
        if subgroup_size not in (None, 4, 8, 16, 32, 64, 128):
            raise InputError(
                f"subgroup_size is a power of two from 4 to 128, not {brief(subgroup_size)}.", "subgroup_size"
            )
        self.subgroup_size, self.timeout = subgroup_size, seconds(timeout)
        self.first_source = self.source  # what an editor resets to
        self._op: Op | None = None
        self._launch: LaunchFunction | None = None
        self._call = ""  # to as_op or against, as Python
        for file in (each for each in self.files if each.entry_point is not None):
            with suppress(ProgramError):  # a run says what is wrong with the text
                file.shader.module.entry_point(file.entry_point)

    @property
    def files(self) -> tuple[ShaderFile, ...]:
        return self.signature.files

    @property
    def source(self) -> str:
        """As it was written, before the preprocessor. A heading separates different texts."""
        return f"\n{_HEADING}".join(self._texts)

    @property
    def _texts(self) -> list[str]:
        return list(dict.fromkeys(file.text for file in self.files))

    @property
    def op(self) -> Op | None:
        return self._op

    def __call__(
        self, *, timeout: float | None = None, adapter: AdapterChoice = None, **values: Any
    ) -> dict[str, Array]:
        """Run once, with `workgroups` and the variables' values. Returns every buffer that a shader may write.

        Your own arrays are not changed.
        """
        chosen, limit = adapters.choose(adapter), self.timeout if timeout is None else seconds(timeout)
        with self._compile_errors_first(chosen):
            binder = Binder(self.files, self.name)
            job = self._job(binder, values, None)
            outputs = chosen.sandbox(limit).run(replace(job, outputs=[binder.tensors[x] for x in binder.writable]))
        return {name: binder.as_given(name, x.array) for name, x in zip(binder.writable, outputs, strict=True)}

    def as_op(
        self,
        op: str,
        launch: LaunchFunction | None = None,
        *,
        inputs: Sequence[str | None] | None = None,
        outputs: Sequence[str] | None = None,
    ) -> "Kernel":
        """This kernel, standing in for an ONNX op in `check`, `sweep`, `shrink` and `bench`.

        Parameters:
            op: the op's name.
            launch: gets the inputs, and any attributes that it names. It returns a dict of `workgroups`, uniforms,
                other buffers, and `passes`, with a dict for each pass.
            inputs: the buffer for each input of the op, or None to leave one unbound. By default the read-only ones.
            outputs: the buffer for each output. By default the writable ones. One that is an input too is in place.

        >>> negate = Kernel('''
        ...     @group(0) @binding(0) var<storage, read_write> x: array<f32>;
        ...     @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { x[id.x] = -x[id.x]; }''')
        >>> negate.as_op("Neg", inputs=["x"], outputs=["x"])
        <Kernel kernel as Neg>
        """
        found = find_op(op)
        kernel = self._with(launch, inputs, outputs, "as_op", f'"{found.key}"', {})
        kernel._op = found
        return kernel

    def against(
        self,
        function: Callable[..., Any],
        launch: LaunchFunction | None = None,
        *,
        inputs: Sequence[str | None] | None = None,
        outputs: Sequence[str] | None = None,
        ulps: int | None = None,
        atol: float | None = None,
        rtol: float | None = None,
    ) -> "Kernel":
        """As `as_op`, but judged by a NumPy or PyTorch function. It gets float64, and its result is rounded once."""
        if not callable(function):
            raise InputError(f"The reference must be a function, not {brief(function)}.", "function")
        given = {name: x for name, x in {"atol": atol, "rtol": rtol, "ulps": ulps}.items() if x is not None}
        tolerances = bounds.checked_tolerances(**given)
        kernel = self._with(launch, inputs, outputs, "against", name_of(function), tolerances)
        kernel._op = FunctionOp(self.name, Function(taking_arrays(function), tolerances, kernel.signature))
        return kernel

    def _with(
        self, launch: Any, inputs: Any, outputs: Any, method: str, first: str, keywords: Mapping[str, Any]
    ) -> "Kernel":
        if launch is not None and not callable(launch):
            raise InputError(f"launch must be a function, not {brief(launch)}.", "launch")
        kernel = copy.copy(self)
        kernel.signature = Signature(self.files, buffer_names(inputs, "inputs"), buffer_names(outputs, "outputs"))
        named = {"inputs": inputs, "outputs": outputs, **keywords}
        arguments = [first, *([] if launch is None else [name_of(launch)])]
        arguments += [f"{name}={value!r}" for name, value in named.items() if value is not None]
        kernel._launch, kernel._call = launch, f".{method}({', '.join(arguments)})"
        return kernel

    def with_source(self, source: str) -> "Kernel":
        """With other text in the place of `source`, and the same defines and folders."""
        texts = source.split(f"\n{_HEADING}") if len(self._texts) > 1 else [source]
        if len(texts) != len(self._texts):
            raise InputError(f"Keep the line {_HEADING.strip()!r} between each two of the {len(self._texts)} shaders.")
        kernel, new = copy.copy(self), dict(zip(self._texts, texts, strict=True))
        kernel.signature = replace(self.signature, files=tuple(replace(x, text=new[x.text]) for x in self.files))
        if isinstance(self._op, FunctionOp):
            kernel._op = FunctionOp(self.name, replace(self._op.function, shader=kernel.signature))
        return kernel

    def op_named(self, name: str) -> Op:
        return self._op if self._op and not self._op.is_in_onnx else find_op(name)

    def declared_dtype(self, op: Op) -> DType | None:
        schema = op.history.select()
        with suppress(ProgramError):  # the run says what is wrong
            if len(mixed := self._precisions(op)) > 1:
                return mixed[0]
            for name in self.signature.buffers(writable=False)[schema.operands.index(schema.principal) :][:1]:
                declared = self.signature.declared_dtype(name)
                # For an ONNX op, words and pairs of them may hold any dtype, packed or split.
                is_words = declared == dtypes.UINT32 or packing.holds_pairs(self.signature.type_of(name))
                return None if is_words and op.is_in_onnx else declared
        return None

    def _precisions(self, op: Op) -> list[DType]:
        """Of the buffers to which ONNX gives one dtype, the narrowest first. A case in that one suits them all."""
        schema = op.history.select()
        if not op.is_in_onnx or op.key in _CASTS or not any(each.is_float for each in schema.principal.dtypes):
            return []
        inputs = zip(self.signature.buffers(writable=False), schema.operands, strict=False)
        alike = [name for name, formal in inputs if formal.dtypes == schema.principal.dtypes]
        return self.signature.float_dtypes([*alike, *self.signature.buffers(writable=True)[:1]])

    def as_declared(self, expected: Sequence[Expected], node: Node) -> list[Expected]:
        return [
            replace(x, value=bits.round_to(x.value, output_dtype(self.signature, at, node.inputs, x.value)))
            if x.value.dtype == np.int64
            else x
            for at, x in enumerate(expected)
        ]

    def arguments(self, node: Node, wanted: Sequence[Array]) -> tuple[dict[str, Any], dict[str, Array], list[str]]:
        """What `launch` gives for this node; the inputs that it does not give, by their buffers; and the outputs."""
        values, signature = self._launch_values(node), self.signature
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
        return values, arrays, outputs[: len(wanted)]

    def _input(self, name: str, node: Node, position: int) -> Array:
        """In the declared dtype, where that loses nothing: ONNX's 64-bit indices, and floats of mixed precision."""
        x, declared = node.inputs[position], self.signature.declared_dtype(name)
        is_index = declared == dtypes.INT32 and node.formals[position].holds_indices
        if is_index and not packing.holds_pairs(self.signature.type_of(name)):
            return narrow if np.array_equal(narrow := x.astype(np.int32), x) else x
        is_wider = declared and declared.is_float and dtypes.of(x).is_float and declared.bits > dtypes.of(x).bits
        return x.astype(declared.numpy) if declared and is_wider and self._is_mixed else x

    @property
    def _is_mixed(self) -> bool:
        return self._op is not None and len(self._precisions(self._op)) > 1

    def _output(self, name: str, want: Array, start: Tensor | None) -> Tensor:
        dtype, declared = dtypes.of(want), self.signature.declared_dtype(name)
        if declared and declared.is_float and dtype.is_float and declared.bits > dtype.bits and self._is_mixed:
            dtype = declared
        if start is None:
            return Tensor(dtype, want.shape)
        if (start.dtype, start.size) != (dtype, want.size):
            raise InputError(
                f"{name} has starting values of {start.dtype} {start.shape}, but its result is {dtype} {want.shape}."
            )
        return Tensor.holding(start.read().reshape(want.shape))

    def launch(self, op: Op, node: Node, adapter: Adapter, expected: Callable[[], Sequence[Expected]]) -> Launch:
        wanted = [each.value for each in expected()]
        with self._compile_errors_first(adapter):
            values, inputs, outputs = self.arguments(node, wanted)
            binder = Binder(self.files, self.name, {name: Tensor.holding(x) for name, x in inputs.items()})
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
            result_dtypes=list(map(dtypes.of, wanted)),
        )

    def _launch_values(self, node: Node) -> dict[str, Any]:
        if self._launch is None:
            return {}
        parameters = inspect.signature(self._launch).parameters.values()
        takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters)
        attrs = {k: v for k, v in node.attrs.items() if takes_all or any(each.name == k for each in parameters)}
        positional = [each for each in parameters if each.name not in attrs and each.kind != each.VAR_KEYWORD]
        count = None if any(each.kind == each.VAR_POSITIONAL for each in positional) else len(positional)
        values = call_users("launch", self._launch, node.inputs[:count], attrs)
        if not isinstance(values, Mapping):
            raise InputError(f"launch must return a dict of workgroups and uniforms, not {brief(values)}.")
        return dict(values)

    def _job(self, binder: Binder, values: Mapping[str, Any], threads: int | None) -> Job:
        passes = [replace(each, subgroup_size=self.subgroup_size) for each in binder.passes(values, threads)]
        return Job(passes, [], writes_whole_words=True)

    @contextmanager
    def _compile_errors_first(self, adapter: Adapter) -> Iterator[None]:
        try:
            yield
        except (ProgramError, InputError):
            self.compile(adapter)  # a typo can hide a declaration, and the compiler names it better
            raise

    def compile(self, adapter: AdapterChoice = None) -> None:
        """Raise the compile error, if there is one. A shader that uses generated helpers waits for its arrays."""
        chosen = adapters.choose(adapter)
        for file in (each for each in self.files if not each.shader.needs_generated_code):
            try:
                with file.located_errors():
                    chosen.sandbox(self.timeout).compile(file.shader.source)
            except CompileError:
                chosen.check_enables(name for each in file.shader.module.directives for name in each.names)
                raise

    def as_python(self) -> str:
        """The variable that holds it; or else the call that made it, with `...` for a function that has no name."""
        if (variable := variable_of(self)) or self.source != self.first_source:
            return variable
        return self.name + self._call

    def __repr__(self) -> str:
        role = "" if self.op is None else f" as {self.op.key}" if self.op.is_in_onnx else " against your function"
        return f"<Kernel {self.name}{role}>"


def _shares_memory(value: Any, array: Array) -> bool:
    return isinstance(value, np.ndarray) and np.may_share_memory(value, array)
