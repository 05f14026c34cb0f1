"""A user's own WGSL."""

import copy
import inspect
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import InputError, ProgramError, brief
from ...core.shapes import ceil_div
from ...core.user_names import name_of, variable_of
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...numerics.values import parse as parse_values
from ...ops import find_op
from ...ops.spec.node import Node
from ...ops.spec.op import Op
from ...program import Tensor
from ...program.job import Job
from ...program.user_shader import UserShader
from ...runtime import adapters
from ...runtime.executor import Adapter
from ...wgsl import packing
from ...wgsl.source import Source
from ..launch import JobLaunch, Launch
from ..roles import AdapterChoice
from .function_op import Function, FunctionOp, call_users, output_dtype
from .wgsl_subject import DEFAULT_TIMEOUT, UsersWgsl

LaunchFunction = Callable[..., Mapping[str, Any]]


class Kernel(UsersWgsl):
    """Plain WGSL, with buffers and uniforms bound by variable name. It runs in a worker, with a time limit."""

    def __init__(
        self,
        source: str,
        *,
        name: str = "kernel",
        entry_point: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        subgroup_size: int | None = None,
    ) -> None:
        if not isinstance(source, str):
            raise InputError(f"A Kernel takes WGSL as text, not {brief(source)}.", "source")
        if not str(name).isidentifier():
            raise InputError(f"A Kernel's name must be an identifier, not {brief(name)}.", "name")
        if subgroup_size not in (None, 4, 8, 16, 32, 64, 128):
            raise InputError(
                f"subgroup_size is a power of two from 4 to 128, not {brief(subgroup_size)}.", "subgroup_size"
            )
        self.subgroup_size = subgroup_size
        source = Source(source.removeprefix("\ufeff")).text
        self.name, self.timeout, self.shader = name, _seconds(timeout), UserShader(source, entry_point)
        self.first_source = source  # what an editor resets to
        self._op: Op | None = None
        self._launch: LaunchFunction | None = None
        self._call = ""  # to as_op or against, as Python
        if entry_point is not None:
            with suppress(ProgramError):  # a run says what is wrong with the text
                self.shader.module.entry_point(entry_point)

    @property
    def source(self) -> str:
        return self.shader.source

    @property
    def op(self) -> Op | None:
        return self._op

    def __call__(
        self,
        *,
        workgroups: Any,
        timeout: float | None = None,
        adapter: AdapterChoice = None,
        **values: Any,
    ) -> dict[str, Array]:
        """Run once. Returns every buffer that the shader may write; your own arrays are not changed."""
        chosen, limit = adapters.choose(adapter), self.timeout if timeout is None else _seconds(timeout)
        with self._compile_errors_first(chosen):
            tensors, job = self._bind({}, values | {"workgroups": workgroups})
        written = self.shader.buffers(writable=True)
        outputs = chosen.sandbox(limit).run(replace(job, outputs=[tensors[name] for name in written]))
        return {name: output.array for name, output in zip(written, outputs, strict=True)}

    def as_op(self, op: str, launch: LaunchFunction | None = None) -> "Kernel":
        """This kernel, standing in for an ONNX op in `check`, `sweep`, `shrink` and `bench`.

        Its read-only buffers take the op's inputs in order, and its writable ones the outputs. `launch`
        gets the inputs, and any attributes that it names, and returns `workgroups` and the uniforms.
        """
        found = find_op(op)
        return self._with(found, launch, _call_text("as_op", f'"{found.key}"', launch, {}))

    def against(
        self,
        function: Callable[..., Any],
        launch: LaunchFunction | None = None,
        *,
        ulps: int | None = None,
        atol: float | None = None,
        rtol: float | None = None,
    ) -> "Kernel":
        """As `as_op`, but judged by a NumPy function. It gets float64 inputs, and its result is rounded once."""
        if not callable(function):
            raise InputError(f"The reference must be a function, not {brief(function)}.", "function")
        given = {name: x for name, x in {"atol": atol, "rtol": rtol, "ulps": ulps}.items() if x is not None}
        tolerances = bounds.checked_tolerances(**given)
        call = _call_text("against", name_of(function), launch, tolerances)
        return self._with(FunctionOp(self.name, Function(function, tolerances, self.shader)), launch, call)

    def _with(self, op: Op, launch: LaunchFunction | None, call: str) -> "Kernel":
        if launch is not None and not callable(launch):
            raise InputError(f"launch must be a function, not {brief(launch)}.", "launch")
        kernel = copy.copy(self)
        kernel._op, kernel._launch, kernel._call = op, launch, call
        return kernel

    def with_source(self, source: str) -> "Kernel":
        kernel = copy.copy(self)
        kernel.shader = replace(self.shader, source=source)
        if isinstance(self._op, FunctionOp):
            kernel._op = FunctionOp(self.name, replace(self._op.function, shader=kernel.shader))
        return kernel

    def op_named(self, name: str) -> Op:
        return self._op if self._op and not self._op.is_in_onnx else find_op(name)

    def declared_dtype(self, op: Op) -> DType | None:
        schema = op.history.select()
        with suppress(ProgramError):  # the run says what is wrong
            for name in self.shader.buffers(writable=False)[schema.operands.index(schema.principal) :][:1]:
                declared = self.shader.declared_dtype(name)
                # For an ONNX op, words and pairs of them may hold any dtype, packed or split.
                is_words = declared == dtypes.UINT32 or packing.holds_pairs(self.shader.type_of(name))
                return None if is_words and op.is_in_onnx else declared
        return None

    def as_declared(self, expected: Sequence[Expected], node: Node) -> list[Expected]:
        return [
            replace(each, value=bits.round_to(each.value, output_dtype(self.shader, at, node.inputs, each.value)))
            if each.value.dtype == np.int64
            else each
            for at, each in enumerate(expected)
        ]

    def arguments(self, node: Node, wanted: Sequence[Array]) -> tuple[dict[str, Any], dict[str, Array], list[str]]:
        """What `launch` gives for this node, with `workgroups`; the inputs by their buffers; and the outputs' names."""
        values = self._launch_values(node)
        if "workgroups" not in values:
            shader = self.shader.with_overrides(values)[0]
            values["workgroups"] = ceil_div(wanted[0].size, math.prod(shader.module.workgroup_size(shader.entry)))
        inputs = [name for name in self.shader.buffers(writable=False) if name not in values]
        # A writable buffer that launch fills is scratch, unless it is needed as an output.
        outputs = sorted(self.shader.buffers(writable=True), key=lambda name: name in values)
        unfilled = [name for name in outputs if name not in values]
        if len(inputs) > len(node.inputs) or not len(unfilled) <= len(wanted) <= len(outputs):
            raise InputError(
                f"The kernel reads {inputs} and writes {outputs}, but {node.op} has {len(node.inputs)} inputs and "
                f"{len(wanted)} outputs. Declare inputs var<storage, read>, and outputs var<storage, read_write>; "
                "launch fills any others."
            )
        return values, {name: self._input(name, node, at) for at, name in enumerate(inputs)}, outputs[: len(wanted)]

    def _input(self, name: str, node: Node, position: int) -> Array:
        """ONNX's indices have 64 bits. A shader that declares them as i32 gets them so, if they fit."""
        x, declared = node.inputs[position], self.shader.type_of(name)
        is_narrower = self.shader.declared_dtype(name) == dtypes.INT32 and not packing.holds_pairs(declared)
        if is_narrower and node.formals[position].holds_indices and np.array_equal(narrow := x.astype(np.int32), x):
            return narrow
        return x

    def launch(self, op: Op, node: Node, adapter: Adapter, expected: Callable[[], Sequence[Expected]]) -> Launch:
        wanted = [each.value for each in expected()]
        with self._compile_errors_first(adapter):
            values, inputs, outputs = self.arguments(node, wanted)
            fresh = {name: Tensor(dtypes.of(want), want.shape) for name, want in zip(outputs, wanted, strict=True)}
            tensors, job = self._bind(fresh, values, inputs)
        for name, tensor in fresh.items():
            if (tensors[name].dtype, tensors[name].shape) != (tensor.dtype, tensor.shape):
                raise InputError(f"launch gave {name} starting values that are not {tensor.dtype} {tensor.shape}.")
        job = replace(job, outputs=[tensors[name] for name in fresh])
        return JobLaunch(adapter, self.name, adapter.sandbox(self.timeout), job)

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

    def _bind(
        self, fresh: Mapping[str, Tensor], values: Mapping[str, Any], inputs: Mapping[str, Array] | None = None
    ) -> tuple[dict[str, Tensor], Job]:
        shader, values = self.shader.with_overrides(values)
        names = shader.tensors
        tensors = {**fresh, **{name: Tensor.holding(x) for name, x in (inputs or {}).items()}}
        tensors |= {name: self._tensor(name, x, name in fresh) for name, x in values.items() if name in names}
        uniforms = {name: x for name, x in values.items() if name not in (*names, "workgroups")}
        one_pass = shader.bind(self.name, tensors, uniforms, values["workgroups"])
        return tensors, Job([replace(one_pass, subgroup_size=self.subgroup_size)], [], writes_whole_words=True)

    def _tensor(self, name: str, value: Any, is_output: bool) -> Tensor:
        array, declared = dtypes.as_array(value, name), self.shader.declared_dtype(name)
        if isinstance(value, list | tuple) and declared:  # a list has no dtype, so it takes the declared one
            array = parse_values(np.ravel(value).tolist(), declared).reshape(array.shape)
        if not is_output:  # whose dtype is the reference's
            packing.check_not_split(self.shader.type_of(name), dtypes.of(array), array.shape, name)
        return Tensor.holding(array)

    @contextmanager
    def _compile_errors_first(self, adapter: Adapter) -> Iterator[None]:
        try:
            yield
        except (ProgramError, InputError):
            self.compile(adapter)  # a typo can hide a declaration, and the compiler names it better
            raise

    def compile(self, adapter: AdapterChoice = None) -> None:
        """Raise the compile error, if there is one. A shader that uses generated helpers waits for its arrays."""
        if not self.shader.needs_generated_code:
            adapters.choose(adapter).sandbox(self.timeout).compile(self.source)

    def as_python(self) -> str:
        """The variable that holds it; or else the call that made it, with `...` for a function that has no name."""
        if (variable := variable_of(self)) or self.source != self.first_source:
            return variable
        return self.name + self._call

    def __repr__(self) -> str:
        role = "" if self.op is None else f" as {self.op.key}" if self.op.is_in_onnx else " against your function"
        return f"<Kernel {self.name}{role}>"


def _call_text(method: str, first: str, launch: LaunchFunction | None, keywords: Mapping[str, Any]) -> str:
    arguments = [
        first,
        *([] if launch is None else [name_of(launch)]),
        *(f"{name}={x}" for name, x in keywords.items()),
    ]
    return f".{method}({', '.join(arguments)})"


def _seconds(timeout: Any) -> float:
    if not (isinstance(timeout, numbers.Real) and 0 < float(timeout) <= 1e6):
        raise InputError(f"timeout must be a positive number of seconds, not {brief(timeout)}.", "timeout")
    return float(timeout)
