"""A user's own WGSL."""

import copy
import inspect
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import dtypes, operators
from ..dtypes import Array, DType
from ..errors import InputError, ProgramError, brief
from ..gpu import adapters, worker
from ..gpu.adapters import Adapter
from ..gpu.device import Device
from ..numerics import bits, bounds
from ..numerics.bounds import Expected
from ..numerics.values import parse as parse_values
from ..operators.declarations import Op
from ..operators.node import Node
from ..program import Tensor
from ..program.job import Job
from ..program.user_shader import UserShader
from ..shapes import ceil_div
from . import own_reference
from .launch import DEFAULT_TIMEOUT, Custom, Launch
from .user_names import name_of, variable_of

LaunchFunction = Callable[..., Mapping[str, Any]]
_ULPS = 4


class Kernel(Custom):
    """Plain WGSL, with buffers and uniforms bound by variable name. It runs in a worker, with a time limit."""

    def __init__(
        self, source: str, *, name: str = "kernel", entry_point: str | None = None, timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        if not isinstance(source, str):
            raise InputError(f"A Kernel takes WGSL as text, not {brief(source)}.", "source")
        if not str(name).isidentifier():
            raise InputError(f"A Kernel's name must be an identifier, not {brief(name)}.", "name")
        self.source, self.name, self.timeout = source, name, _seconds(timeout)
        self.first_source = source  # what an editor resets to
        self.entry_point, self._shader = entry_point, UserShader(source, entry_point)
        self._launch: LaunchFunction | None = None
        self._call = ""  # to as_op or against, as Python
        self._reference: own_reference.Reference | None = None

    def __call__(
        self,
        *,
        workgroups: Any,
        timeout: float | None = None,
        adapter: str | int | Adapter | None = None,
        **values: Any,
    ) -> dict[str, Array]:
        """Run once. Returns every buffer that the shader may write; your own arrays are not changed."""
        chosen, limit = adapters.choose(adapter), self.timeout if timeout is None else _seconds(timeout)
        with self._compile_errors_first(chosen):
            tensors, job = self._bind({}, values | {"workgroups": workgroups})
        written = [name for name, writes in self._shader.tensors.items() if writes]
        outputs = Launch(chosen, self.name, replace(job, outputs=[tensors[name] for name in written]), (), limit).run()
        return {name: output.array for name, output in zip(written, outputs, strict=True)}

    def as_op(self, op: str, launch: LaunchFunction | None = None) -> "Kernel":
        """This kernel, standing in for an ONNX op in `check`, `sweep`, `shrink` and `bench`.

        Its read-only buffers take the op's inputs in order, and its writable ones the outputs. `launch`
        gets the inputs, and any attributes that it names, and returns `workgroups` and the uniforms.
        """
        name = operators.find(op).name
        return self._with(name, launch, None, _call_text("as_op", f'"{name}"', launch, {}))

    def against(
        self,
        function: Callable[..., Any],
        launch: LaunchFunction | None = None,
        *,
        ulps: int = _ULPS,
        atol: float = 0,
        rtol: float = 0,
    ) -> "Kernel":
        """As `as_op`, but judged by a NumPy function. It gets float64 inputs, and its result is rounded once."""
        if not callable(function):
            raise InputError(f"The reference must be a function, not {brief(function)}.", "function")
        tolerate = partial(bounds.tolerating, **bounds.checked_tolerances(atol=atol, rtol=rtol, ulps=ulps))
        with_defaults = (("atol", atol, 0), ("rtol", rtol, 0), ("ulps", ulps, _ULPS))
        tolerances = {name: given for name, given, default in with_defaults if given != default}
        call = _call_text("against", name_of(function), launch, tolerances)
        return self._with(self.name, launch, own_reference.Reference(function, tolerate), call)

    def _with(
        self, op: str, launch: LaunchFunction | None, reference: own_reference.Reference | None, call: str
    ) -> "Kernel":
        if launch is not None and not callable(launch):
            raise InputError(f"launch must be a function, not {brief(launch)}.", "launch")
        kernel = copy.copy(self)
        kernel.op, kernel._launch, kernel._reference, kernel._call = op, launch, reference, call
        kernel.has_own_reference = reference is not None
        return kernel

    def with_source(self, source: str) -> "Kernel":
        kernel = copy.copy(self)
        kernel.source, kernel._shader = source, UserShader(source, self.entry_point)
        return kernel

    def _names(self, writable: bool) -> list[str]:
        return [name for name, writes in self._shader.tensors.items() if writes == writable]

    @property
    def dtype(self) -> DType | None:
        try:
            return next(map(self._shader.natural_dtype, self._names(writable=False)), None)
        except ProgramError:
            return None  # the run says what is wrong

    def declare(self, op: str) -> Op:
        if self._reference is not None:
            return own_reference.declare(self.name, self._reference, len(self._names(False)), self._output_dtype)
        library = operators.OPS[op]
        return replace(library, reference=lambda node: self._as_declared(library.reference(node), node))

    def _output_dtype(self, position: int, inputs: Sequence[Array], result: Array) -> DType:
        scalar = self._shader.scalar_of([*self._names(True), ""][min(position, len(self._names(True)))])
        if scalar in ("f16", "f32", "f64"):
            return dtypes.parse(scalar)
        given = [dtypes.of(x) for x in inputs]
        if dtypes.of(result).is_float:
            return next((dtype for dtype in given if dtype.is_float), dtypes.FLOAT32)
        # A shader that declares 32-bit integers for NumPy's or ONNX's 64-bit indices means them as 32 bits.
        narrows = scalar in ("i32", "u32") and dtypes.of(result).bits == 64 and given[0].bits < 64
        return dtypes.parse(scalar) if narrows else dtypes.of(result)

    def _as_declared(self, expected: Sequence[Expected], node: Node) -> list[Expected]:
        return [
            each
            if each.value.dtype != np.int64
            else replace(each, value=bits.round_to(each.value, self._output_dtype(position, node.inputs, each.value)))
            for position, each in enumerate(expected)
        ]

    def arguments_for(self, op: Op, node: Node) -> tuple[dict[str, Any], list[str]]:
        """What to call the kernel with for this node, but for fresh outputs; and the outputs' names."""
        return self._arguments(node, [each.value for each in op.expect(node)])

    def _arguments(self, node: Node, wanted: Sequence[Array]) -> tuple[dict[str, Any], list[str]]:
        values = self._launch_values(node)
        if "workgroups" not in values:
            values["workgroups"] = ceil_div(
                wanted[0].size, self._shader.with_overrides(values)[0].module.workgroup_size
            )
        inputs = [name for name in self._names(writable=False) if name not in values]
        # A writable buffer that launch fills is scratch, unless it is needed as an output.
        outputs = sorted(self._names(writable=True), key=lambda name: name in values)
        unfilled = [name for name in outputs if name not in values]
        if len(inputs) > len(node.inputs) or not len(unfilled) <= len(wanted) <= len(outputs):
            raise InputError(
                f"The kernel reads {inputs} and writes {outputs}, but {node.op} has {len(node.inputs)} inputs and "
                f"{len(wanted)} outputs. Declare inputs var<storage, read>, and outputs var<storage, read_write>; "
                "launch fills any others."
            )
        return dict(zip(inputs, node.inputs, strict=False)) | values, outputs[: len(wanted)]

    def launch_for(self, op: Op, node: Node, adapter: Adapter) -> Launch:
        wanted = [each.value for each in op.expect(node)]
        with self._compile_errors_first(adapter):
            values, outputs = self._arguments(node, wanted)
            fresh = {name: Tensor(dtypes.of(want), want.shape) for name, want in zip(outputs, wanted, strict=True)}
            tensors, job = self._bind(fresh, values)
        for name, tensor in fresh.items():
            if (tensors[name].dtype, tensors[name].shape) != (tensor.dtype, tensor.shape):
                raise InputError(f"launch gave {name} starting values that are not {tensor.dtype} {tensor.shape}.")
        return Launch(adapter, self.name, replace(job, outputs=[tensors[name] for name in fresh]), (), self.timeout)

    def _launch_values(self, node: Node) -> dict[str, Any]:
        if self._launch is None:
            return {}
        parameters = inspect.signature(self._launch).parameters.values()
        takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters)
        attrs = {k: v for k, v in node.attrs.items() if takes_all or any(each.name == k for each in parameters)}
        positional = [each for each in parameters if each.name not in attrs and each.kind != each.VAR_KEYWORD]
        count = None if any(each.kind == each.VAR_POSITIONAL for each in positional) else len(positional)
        values = own_reference.call_users("launch", self._launch, node.inputs[:count], attrs)
        if not isinstance(values, Mapping):
            raise InputError(f"launch must return a dict of workgroups and uniforms, not {brief(values)}.")
        return dict(values)

    def _bind(self, fresh: Mapping[str, Tensor], values: Mapping[str, Any]) -> tuple[dict[str, Tensor], Job]:
        shader, values = self._shader.with_overrides(values)
        names = shader.tensors
        tensors = {**fresh, **{name: self._tensor(name, x) for name, x in values.items() if name in names}}
        uniforms = {name: x for name, x in values.items() if name not in (*names, "workgroups")}
        return tensors, Job(
            [shader.bind(self.name, tensors, uniforms, values["workgroups"])], [], writes_whole_words=True
        )

    def _tensor(self, name: str, value: Any) -> Tensor:
        array, scalar = dtypes.as_array(value, name), self._shader.scalar_of(name)
        if isinstance(value, list | tuple) and scalar:  # a list has no dtype, so it takes the declared one
            array = parse_values(np.ravel(value).tolist(), dtypes.parse(scalar)).reshape(array.shape)
        return Tensor.holding(array)

    @contextmanager
    def _compile_errors_first(self, adapter: Adapter) -> Iterator[None]:
        try:
            yield
        except (ProgramError, InputError):
            self.compile(adapter)  # a typo can hide a declaration, and the compiler names it better
            raise

    def compile(self, adapter: str | int | Adapter | None = None) -> None:
        """Raise the compile error, if there is one. A shader that uses generated helpers waits for its arrays."""
        if not self._shader.needs_generated_code:
            worker.call(adapters.choose(adapter), Device.validate, self._shader.module.source, self.timeout)

    def as_python(self) -> str:
        """The variable that holds it; or else the call that made it, with `...` for a function that has no name."""
        if (variable := variable_of(self)) or self.source != self.first_source:
            return variable
        return self.name + self._call

    def __repr__(self) -> str:
        role = " against your function" if self.has_own_reference else f" as {self.op}" if self.op else ""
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
