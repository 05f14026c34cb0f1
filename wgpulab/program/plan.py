"""Dispatches, and the plans that list them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..core.dtypes import UINT32, DType
from ..core.errors import Error, UnsupportedError
from ..core.shapes import ceil_div
from .bindings import Binding
from .job import Job, Pass, Repeat, Slot
from .render import Shader, Signature, render
from .tensor import Tensor
from .uniforms import Struct, Uniform, pack, u32

MAX_WORKGROUPS_PER_DIMENSION = 65535


@dataclass(frozen=True)
class Capabilities:
    """What a lowering may ask about the adapter. The defaults are WebGPU's baseline."""

    subgroups: bool = False
    float64: bool = False
    software: bool = False
    native_halves: bool = False  # the built-in float16 conversions are known to be exact
    matrix_side: int = 0  # of subgroup matrices that multiply float16 into float32, if it has any
    subgroup_size: int = 0  # where it has those
    invocations: int = 256  # in one workgroup
    workgroup_bytes: int = 16384
    largest_binding: int = 2**27
    cores: int = 24  # of a GPU: as many as run workgroups side by side. A laptop's has 8 to 40
    knobs: tuple[tuple[str, int], ...] = ()  # sizes that a user or wl.tune has set

    def knob(self, name: str, default: int) -> int:
        return dict(self.knobs).get(name, default)

    def refusal_of_tile(self, threads: int, nbytes: int) -> str | None:
        """Why a workgroup of so many threads, with so much memory, cannot run."""
        if threads > self.invocations:
            return f"its tile needs {threads:,} threads, and the adapter allows {self.invocations:,}"
        if nbytes > self.workgroup_bytes:
            return f"its tile needs {nbytes:,} bytes, and the adapter allows {self.workgroup_bytes:,}"
        return None

    @property
    def shuffles(self) -> bool:
        """Whether a team combines through subgroup shuffles, which only pay on a real GPU."""
        return self.subgroups and bool(self.knob("shuffles", not self.software))


@dataclass(frozen=True)
class Dispatch:
    """One run of one shader, as data. Making one needs no GPU.

    Attributes:
        template: The shader's file, under `shaders/`.
        workgroups: How many workgroups run.
        bindings: Each buffer by its name in the shader, from `read`, `write` or `atomic`.
        uniforms: The values that the shader reads as `params.name`.
        dtype: The type that is `T` in the template, and that the helpers in `shaders/lib` work on.
        options: The template's other variables.
        plugins: Files chosen while planning, such as a reducer, that define what the shader calls.
        structs: The structs to declare in the shader.
        source: Plain WGSL to use in the place of the template, which then only names it.
        first_slot: The binding number of the first buffer.
        repeat: The loop that this dispatch is a part of, if any.

    Examples:
        >>> from wgpulab.program import Dispatch, Tensor, write
        >>> counts = Tensor.holding(np.ones((2, 3), np.uint32))
        >>> options = {"workgroup": 64, "names": ("counts",)}
        >>> clear = Dispatch("common/copy/clear.wgsl", 1, {"counts": write(counts)}, options=options)
        >>> "fn counts_set" in clear.shader.source
        True
    """

    template: str  # a file under shaders/
    workgroups: int
    bindings: Mapping[str, Binding]
    uniforms: Mapping[str, Uniform] = field(default_factory=dict)
    dtype: DType = UINT32  # `T` in the templates, and the type that shaders/lib works on
    options: Mapping[str, Hashable] = field(default_factory=dict)  # the templates' other variables
    plugins: tuple[str, ...] = ()  # files chosen while planning, such as a reducer, that define what the kernel calls
    structs: tuple[Struct, ...] = ()
    source: str | None = None  # plain WGSL in place of the template, which then only names it
    first_slot: int = 0
    repeat: Repeat | None = None

    @cached_property
    def _all_uniforms(self) -> dict[str, Uniform]:
        uniforms = {**self.uniforms, "opaque_zero": u32(0)}  # like any other, left out unless it is read
        for name, binding in self.bindings.items():
            uniforms |= binding.index_uniforms(name)
        return uniforms

    @cached_property
    def shader(self) -> Shader:
        """The rendered shader. Its `source` is the template's WGSL, followed by the helpers that it reaches."""
        return render(
            Signature(
                self.template,
                self.dtype,
                self.plugins,
                self.structs,
                tuple(self.options.items()),
                tuple((name, binding.type) for name, binding in self.bindings.items()),
                tuple((name, uniform.type) for name, uniform in self._all_uniforms.items()),
                self.source,
                self.first_slot,
            )
        )

    @property
    def packed_uniforms(self) -> bytes:
        return pack(self.shader.params, self._all_uniforms)

    @property
    def grid(self) -> tuple[int, int]:
        """The workgroups folded into two dimensions. `flat_group` unfolds them; a few may be surplus."""
        rows = max(ceil_div(self.workgroups, MAX_WORKGROUPS_PER_DIMENSION), 1)
        if rows > MAX_WORKGROUPS_PER_DIMENSION:
            raise UnsupportedError(f"{self.workgroups:,} workgroups are more than one dispatch holds.", "shape")
        return ceil_div(self.workgroups, rows), rows

    def as_pass(self) -> Pass:
        slots = [
            Slot(0, slot, "read-only-storage" if binding.access == "read" else "storage", binding.buffer.storage)
            for slot, binding in enumerate(self.bindings.values(), self.first_slot)
        ]
        if uniforms := self.packed_uniforms:
            slots.append(Slot(0, self.first_slot + len(slots), "uniform", uniforms))
        return Pass(self.template, self.shader.source, tuple(slots), (*self.grid, 1), repeat=self.repeat)


def repeated(body: Sequence[Dispatch], times: int) -> list[Dispatch]:
    """A loop over these dispatches, which takes no more planning or memory than they do."""
    assert not any(each.repeat for each in body), "loops do not nest"
    repeat = Repeat(times)
    return [replace(each, repeat=repeat) for each in body]


@dataclass(frozen=True)
class ErrorFlag:
    """A word that a shader sets when the data is invalid, and the error that this stands for."""

    error: Callable[[int], Error]
    flag: Tensor = field(default_factory=Tensor.flag)


@dataclass(frozen=True)
class Plan:
    dispatches: Sequence[Dispatch]
    outputs: Sequence[Tensor]
    faults: Sequence[ErrorFlag] = ()
    # Set where shapes depend on data. This plan then only counts, and its outputs' elements give the next.
    resume: "Callable[[Sequence[int]], Plan] | None" = None

    @property
    def needs_float64(self) -> bool:
        return any(dispatch.shader.uses_float64 for dispatch in self.dispatches)

    def with_plugin(self, plugin: str) -> "Plan":
        """Every dispatch takes this file's declarations before any others."""
        return replace(self, dispatches=[replace(each, plugins=(*each.plugins, plugin)) for each in self.dispatches])

    def job(self, trusted: bool = False) -> Job:
        return Job([dispatch.as_pass() for dispatch in self.dispatches], self.outputs, trusted)
