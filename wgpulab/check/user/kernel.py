"""A user's own WGSL."""

import copy
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

from ...core.dtypes import Array
from ...core.errors import CompileError, InputError, ProgramError, brief, unknown
from ...core.user_names import name_of, variable_of
from ...numerics import bounds
from ...ops import find_op
from ...program.shader_file import ShaderFile
from ...runtime import adapters
from ...simulator import waivers
from ..dispatch.reference import SimulatedDispatch
from ..judging.criterion import Criterion
from ..roles import AdapterChoice
from .binding import Binder, by_name, without_buffers
from .function_op import Function, FunctionOp
from .kernel_arguments import Defines, Text, buffer_names, checked_setting, seconds, shader_files
from .kernel_subject import KernelSubject, LaunchFunction
from .signature import Signature
from .torch_functions import taking_arrays
from .wgsl_subject import DEFAULT_TIMEOUT

Bindings: TypeAlias = Mapping[tuple[int, int], Any]
_TARGETS = ("webgpu", "wgpu")
_HEADING = "// ======== Next shader ========\n"


class Kernel(KernelSubject):
    """Your own WGSL, with its buffers and uniforms bound by their names.

    Call a Kernel to run it. To check it, first say what it computes, with `as_op` or `against`; or check one
    `dispatch` of it, which needs no reference. In a notebook, a cell that starts with `%%wgsl name` makes a Kernel and
    stores it in the variable `name`.

    It runs in another process, so a crash or an endless loop only raises `wl.Error`.

    Parameters:
        source: The WGSL, or the path of a file that holds it. `#include`, `#define`, `#undef`, `#if`, `#ifdef` and
            `#error` work as in C. A list makes a kernel of several passes, which run in order and share the buffers
            that have the same name.
        name: What reports call it. By default it is the file's name, or "kernel".
        entry_point: Which `@compute` function to run, if there are several. The default is `main`. A list runs them
            as passes.
        timeout: The seconds after which a run is stopped.
        subgroup_size: The subgroup size that it is written for, if it needs one. Only that size is then examined for
            hazards.
        defines: Macros for the preprocessor, as a dict or as a list such as `["WG_SIZE=64", "RMS_NORM"]`. True means
            1, and False leaves the name undefined. They win over the file's own `#define`.
        include_dirs: The folders where `#include` may look, besides the file's own. No `..` or link may lead out of
            them.
        target: "webgpu", or "wgpu" for a kernel that only runs on native wgpu. What browsers alone refuse, such as
            `f64` or a missing `enable`, is then no fault.
        allow: The hazards to waive, as a dict from a kind to lines, such as `{"race": [12]}`. One of that kind with
            one of those lines is still listed, but does not fail. So does the comment `// wgpulab: allow race`.

    Examples:
        >>> double = wl.Kernel('''
        ...     @group(0) @binding(0) var<storage, read_write> y: array<f32>;
        ...     @compute @workgroup_size(SIZE) fn main(@builtin(local_invocation_index) i: u32) { y[i] *= 2; }
        ... ''', defines={"SIZE": 3})
        >>> double(y=[1, 2, 3], workgroups=1)["y"].tolist()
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
        target: str = "webgpu",
        allow: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        files, comments = shader_files(source, entry_point, defines, include_dirs), waivers.as_comments(allow)
        self.signature = Signature(tuple(replace(each, comments=comments) for each in files))
        stem = re.sub(r"\W", "_", path.stem) if (path := self.files[0].path) else ""
        self.name = (stem if stem.isidentifier() else "kernel") if name is None else name
        if not str(self.name).isidentifier():
            raise InputError(f"A Kernel's name must be an identifier, not {brief(name)}.", "name")
        if subgroup_size not in (None, 4, 8, 16, 32, 64, 128):
            raise InputError(
                f"subgroup_size is a power of two from 4 to 128, not {brief(subgroup_size)}.", "subgroup_size"
            )
        if target not in _TARGETS:
            raise unknown("target", target, _TARGETS)
        self.subgroup_size, self.timeout, self.target = subgroup_size, seconds(timeout), target
        self.first_source = self.source  # what an editor resets to
        self._call = ""  # to as_op or against, as Python
        for file in (each for each in self.files if each.entry_point is not None):
            with suppress(ProgramError):  # a run says what is wrong with the text
                file.shader.module.entry_point(file.entry_point)

    @property
    def source(self) -> str:
        """The WGSL as you wrote it, before the preprocessor. A heading separates the texts of several shaders."""
        return f"\n{_HEADING}".join(self._texts)

    @property
    def _texts(self) -> list[str]:
        return list(dict.fromkeys(file.text for file in self.files))

    def __call__(
        self,
        bindings: Bindings | None = None,
        /,
        *,
        timeout: float | None = None,
        adapter: AdapterChoice = None,
        **values: Any,
    ) -> dict[str, Array]:
        """Run the kernel once. Your own arrays are not changed.

        Parameters:
            bindings: Values by group and number in the place of names, as in `{(0, 1): x}`.
            timeout: The seconds after which this run is stopped. By default it is the Kernel's own.
            adapter: Where to run it, as in `wl.check`.
            **values: `workgroups`, and a value for each buffer, uniform, immediate and `override` constant, by its name
                in the shader. A buffer takes an array of its declared type, or a list. A buffer of `u32` or `i32`
                words takes the bytes of other dtypes too, and a buffer of structs takes dicts or a structured array. A
                uniform struct comes as a dict, or field by field. `bytes` go in as they are. A binding that only
                another entry point uses may be given too.

        Returns:
            Every buffer that the shader may write, by name.

        Examples:
            >>> fill = wl.Kernel('''
            ...     @group(0) @binding(0) var<storage, read_write> y: array<u32>;
            ...     @group(0) @binding(1) var<uniform> start: u32;
            ...     @compute @workgroup_size(1)
            ...     fn main(@builtin(workgroup_id) id: vec3u) { y[id.x] = start + id.x; }''')
            >>> fill(y=np.zeros(3, np.uint32), start=10, workgroups=3)
            {'y': array([10, 11, 12], dtype=uint32)}
        """
        chosen, limit = adapters.choose(adapter), self.timeout if timeout is None else seconds(timeout)
        with self._compile_errors_first(chosen):
            values = {**self._buffers, **self._values, **by_name(self.files, bindings, values)}
            binder = Binder(self.files, self.name, laid_out=self._laid_out(values))
            job = self._job(binder, values, None)
            outputs = chosen.sandbox(limit).run(replace(job, outputs=[binder.tensors[x] for x in binder.writable]))
        return {name: binder.as_given(name, x.array) for name, x in zip(binder.writable, outputs, strict=True)}

    def dispatch(self, bindings: Bindings | None = None, /, **values: Any) -> "Kernel":
        """Fix the buffers, the uniforms and the workgroups of one run, so that it can be checked with no reference.

        The verdict covers the hazards, the browsers' rules, and whether the GPU's result is one that WGSL allows for
        this shader, by the simulator. A buffer starts as you give it, so reading it or updating it in place is no
        fault. A whole number for a buffer makes that many zeros.

        Parameters:
            bindings: Values by group and number in the place of names, as in `{(0, 1): x}`.
            **values: `workgroups`, and the buffers, uniforms and constants by name, as in a call of the Kernel.

        Returns:
            A new Kernel, for `wl.check`, `wl.bench` and `wl.Explorer`. Its outputs are the buffers that the shader
                writes. Call it to run it again, or give it a reference with `against`, which keeps these values.

        Examples:
            >>> shift = wl.Kernel('''
            ...     @group(0) @binding(0) var<storage, read_write> y: array<f32>;
            ...     @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { y[id.x] += y[0]; }''')
            >>> wl.check(shift.dispatch(y=[1, 2, 3], workgroups=1)).verdict
            'exact'
            >>> wl.check(shift.dispatch(y=[1, 2, 3], workgroups=3)).hazards[0].kind
            'race'
        """
        values = {**self._buffers, **self._values, **by_name(self.files, bindings, values)}
        (binder := Binder(self.files, self.name, laid_out=self._laid_out(values))).passes(values)
        if not binder.declared:
            raise InputError("The shader binds no storage buffer, so a dispatch of it has no result to check.")
        kernel = copy.copy(self)
        kernel._buffers = {name: x.copy() if x.flags.writeable else x for name, x in binder.contents().items()}
        kernel._values = copy.deepcopy(without_buffers(values, binder.declared))
        kernel.signature = Signature(self.files, tuple(kernel._buffers), updates_inputs=True)
        kernel._launch, kernel._call = None, ".dispatch(...)"
        simulated = SimulatedDispatch(kernel.signature, kernel._values, self.subgroup_size, self.timeout)
        kernel._op = FunctionOp(self.name, simulated)
        return kernel

    def as_op(
        self,
        op: str,
        launch: LaunchFunction | None = None,
        *,
        inputs: Sequence[str | None] | None = None,
        outputs: Sequence[str] | None = None,
        accept: Callable[..., Any] | None = None,
        precision: Any = None,
    ) -> "Kernel":
        """Say that this kernel computes an ONNX op.

        It may mix `f16` and `f32` where ONNX wants one type. Each input is then rounded to its buffer's type, and each
        output is judged in its own.

        Parameters:
            op: The op's name.
            launch: A function that says how to run the kernel. It gets the input arrays, and whichever of the op's
                attributes and the shader's defines, overrides and constants it names.

                It returns a dict with `workgroups`, the uniforms, and any other buffers. Without
                `workgroups`, there is one thread for each output element. An array for an output gives its starting
                values, such as zeros to add to. A whole number for a buffer makes scratch memory with that many items,
                which starts as junk.

                For several passes, the dict has `passes`: a list with such a dict for each. There, text for a buffer
                names the shared buffer to bind in its place, and `"pass"` picks the shader by position or entry point.
                Without `"pass"`, the shaders run one each, or a single shader runs every time.
            inputs: The name of the buffer for each of the op's inputs, in order. By default they are the buffers that
                the shader only reads, in binding order. None leaves an input unbound, so that `launch` can pass it in
                another layout. A kernel that changes a buffer which is only an input is `wrong`.
            outputs: The name of the buffer for each output. By default they are the buffers that the shader writes. For
                a kernel that works in place, name the same buffer in `inputs` and here.
            accept: A function that admits other right answers, as in `wl.check`.
            precision: The dtype to which the kernel narrows its operands on purpose, as in `wl.check`.

        Returns:
            A new Kernel. `wl.check`, `wl.run`, `wl.sweep`, `wl.bench`, `wl.race` and `wl.Explorer` take it in the place
                of an op's name, or as `variant=`.

        Examples:
            >>> kernel = wl.Kernel('''
            ...     @group(0) @binding(0) var<storage, read_write> x: array<i32>;
            ...     @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { x[id.x] = -x[id.x]; }''')
            >>> negate = kernel.as_op("Neg", lambda x: {"workgroups": x.size}, inputs=["x"], outputs=["x"])
            >>> wl.check(negate, shape=(2, 3)).verdict
            'exact'
        """
        found = find_op(op)
        kernel = self._with(
            launch, inputs, outputs, "as_op", f'"{found.key}"', {"accept": accept, "precision": precision}
        )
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
        accept: Callable[..., Any] | None = None,
        precision: Any = None,
    ) -> "Kernel":
        """Say that this kernel computes the same as a function of yours.

        Each input and output has the dtype that its buffer declares. An answer that does not fit an integer output is
        an error. Without a tolerance, the result must meet the ordinary bound, with your function as the formula.

        Parameters:
            function: The reference, in NumPy or PyTorch. It gets floats as float64, and its result is rounded once.
            launch: A function that says how to run the kernel, as in `as_op`.
            inputs: The name of the buffer for each argument of `function`, as in `as_op`.
            outputs: The name of the buffer for each of its results, as in `as_op`.
            ulps: A tolerance in ULPs, the steps between neighbouring values of the dtype.
            atol: An absolute tolerance. An element passes within `atol + rtol * abs(expected)`, or within `ulps`.
            rtol: A relative tolerance.
            accept: A function that admits other right answers, as in `wl.check`.
            precision: The dtype to which the kernel narrows its operands on purpose, as in `wl.check`.

        Returns:
            A new Kernel, which goes wherever one from `as_op` does.

        Examples:
            >>> kernel = wl.Kernel('''
            ...     @group(0) @binding(0) var<storage, read> x: array<f32>;
            ...     @group(0) @binding(1) var<storage, read_write> y: array<f32>;
            ...     @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { y[id.x] = 2 * x[id.x]; }''')
            >>> wl.check(kernel.against(lambda x: 2 * x), shape=5).ok
            True

            This launch is one workgroup short:

            >>> wl.check(kernel.against(lambda x: 2 * x, lambda x: {"workgroups": x.size - 1}), shape=5).causes
            ['tail unwritten']
        """
        if not callable(function):
            raise InputError(f"The reference must be a function, not {brief(function)}.", "function")
        given = {name: x for name, x in {"atol": atol, "rtol": rtol, "ulps": ulps}.items() if x is not None}
        tolerances = bounds.checked_tolerances(**given)
        kernel = self._with(
            launch,
            inputs,
            outputs,
            "against",
            name_of(function),
            tolerances | {"accept": accept, "precision": precision},
        )
        kernel._op = FunctionOp(self.name, Function(taking_arrays(function), tolerances, kernel.signature))
        return kernel

    def _with(
        self, launch: Any, inputs: Any, outputs: Any, method: str, first: str, keywords: Mapping[str, Any]
    ) -> "Kernel":
        if launch is not None and not callable(launch):
            raise InputError(f"launch must be a function, not {brief(launch)}.", "launch")
        kernel = copy.copy(self)
        kernel.signature = Signature(self.files, buffer_names(inputs, "inputs"), buffer_names(outputs, "outputs"))
        kernel.criterion = Criterion.parse({name: keywords[name] for name in ("accept", "precision")})
        named = {"inputs": inputs, "outputs": outputs, **keywords, **kernel.criterion.keywords()}
        arguments = [first, *([] if launch is None else [name_of(launch)])]
        arguments += [f"{name}={value!r}" for name, value in named.items() if value is not None]
        kernel._launch, kernel._call = launch, f".{method}({', '.join(arguments)})"
        return kernel

    def with_source(self, source: str) -> "Kernel":
        """Make a Kernel of other text, with the same defines and folders."""
        texts = source.split(f"\n{_HEADING}") if len(self._texts) > 1 else [source]
        if len(texts) != len(self._texts):
            raise InputError(f"Keep the line {_HEADING.strip()!r} between each two of the {len(self._texts)} shaders.")
        new = dict(zip(self._texts, texts, strict=True))
        return self._with_files([replace(x, text=new[x.text]) for x in self.files])

    def with_setting(self, /, **setting: Any) -> "Kernel":
        """Make a Kernel with other values for its parameters, as `wl.tune` does.

        Parameters:
            **setting: A value for each define, `override` or module-scope `const`, by its name. `launch` gets those
                that it names, so it may also have parameters that the shader lacks.

        Examples:
            >>> fill = wl.Kernel('''override SIZE = 1u;
            ...     @group(0) @binding(0) var<storage, read_write> y: array<u32>;
            ...     @compute @workgroup_size(SIZE) fn main(@builtin(local_invocation_index) i: u32) { y[i] = 7; }''')
            >>> fill.with_setting(SIZE=2)(y=[0, 0, 0], workgroups=1)["y"].tolist()
            [7, 7, 0]
        """
        setting, named = checked_setting(setting), inspect.signature(self._launch).parameters if self._launch else ()
        for name in (each for each in setting if each not in named):
            if any(file.is_variable(name) for file in self.files):
                raise InputError(f"{name} is a variable in the shader. To set it, let launch take it.", "space")
            if not any(file.mentions(name) for file in self.files):
                raise InputError(f"Neither the shader nor launch has a parameter named {name}.", "space")
        kernel = self._with_files([file.with_setting(setting) for file in self.files])
        kernel._setting, kernel._call = {**self._setting, **setting}, f"{self._call}.with_setting(**{setting!r})"
        kernel._values = kernel._unless_set(self._values)
        return kernel

    def _with_files(self, files: Sequence[ShaderFile]) -> "Kernel":
        kernel = copy.copy(self)
        kernel.signature = replace(self.signature, files=tuple(files))
        if isinstance(self._op, FunctionOp):
            kernel._op = FunctionOp(self.name, replace(self._op.function, shader=kernel.signature))
        return kernel

    def compile(self, adapter: AdapterChoice = None) -> None:
        """Compile the kernel without running it, and raise `wl.Error` if the WGSL is not valid.

        A shader that calls generated helpers, such as `x_get(i)`, is compiled only when it runs.

        Parameters:
            adapter: The adapter whose compiler to use, as in `wl.check`.

        Examples:
            >>> try:
            ...     wl.Kernel("@compute @workgroup_size(1) fn main() { let a = b; }").compile()
            ... except wl.Error as error:
            ...     print(error.line, error.column)
            1 49
        """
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
        role = ", one dispatch" if self.signature.updates_inputs else role
        return f"<Kernel {self.name}{role}>"
