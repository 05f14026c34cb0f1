"""What every pass of a contraction is given, whichever kernel it runs."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from ....core.dtypes import DType
from ....core.shapes import ceil_div
from ....program import Binding, Capabilities, Dispatch, Records, Struct, Tensor, Uniform, View, f32, u32, vector
from ....program.bindings import Access
from ....program.tensor import Buffer
from ..problem import Axes, Axis, Finish, Operand, Step, coalesce, count


@dataclass(frozen=True)
class Passes:
    """Builds steps in one arithmetic: the dtype's own, `wide` with an unbounded exponent, or the textbook's."""

    dtype: DType
    capabilities: Capabilities
    arithmetic: Literal["plain", "wide", "naive"]
    # The plain passes note tiny and huge operands here, and the wide ones run only if they did.
    seen: Tensor | None = None
    keeps_sound: bool = False  # the wide pass leaves the outputs that the plain pass got right

    @property
    def wide(self) -> bool:
        return self.arithmetic == "wide"

    @property
    def has_vectors(self) -> bool:
        """Whether four values fit a vec4. WGSL has no vector of 64-bit integers."""
        return self.arithmetic == "plain" and (self.dtype.is_float or self.dtype.bits < 64)

    def scratch(self, size: int) -> Buffer:
        if self.wide:
            return Records(Struct.of("StoredWide", mantissa=self.dtype.value_type, exponent="i32"), size)
        return Tensor(self.dtype.arithmetic, (size,))

    def split(self, step: Step, splits: int) -> tuple[Step, Step]:
        """A step that leaves `splits` partial sums for each output, and the one that adds them up."""
        partials = self.scratch(splits * step.y.size)
        kept = coalesce(Axis(x.size, x.y, 0, x.y, x.c) for x in step.kept)
        total = Step(partials, Operand.one(self.dtype).buffer, step.y, kept, (Axis(splits, step.y.size),), step.finish)
        return replace(step, y=partials, finish=Finish()), total

    def dispatch(
        self,
        kernel: str,
        workgroups: int,
        step: Step,
        spaces: Mapping[str, Axes],
        uniforms: Mapping[str, Uniform],
        options: Mapping[str, Hashable],
        vec4s: Collection[str] = (),
    ) -> Dispatch:
        """`spaces` names the lists of axes that the kernel walks, and `vec4s` the buffers that it moves in fours."""
        bias, gather = step.finish.bias, step.gather
        roles: list[tuple[str, Buffer, Access]] = [("a", step.a, "read"), ("b", step.b, "read"), ("y", step.y, "write")]
        if bias:
            roles.append(("c", bias.buffer, "read"))
        if self.seen is not None:
            roles.append(("seen", self.seen, "read" if self.wide else "atomic"))
        bindings = {
            name: Binding(buffer, access, 4 if name in vec4s else 1, View.contiguous((buffer.size,)))
            for name, buffer, access in roles
        }
        spaces = {**spaces, "sum": step.summed}
        uniforms = {**uniforms, **space_uniforms(spaces), **_scale_uniforms(step.finish)}
        uniforms |= {"outputs": u32(count(step.kept)), "K": u32(step.terms)}
        options = {
            **options,
            "ranks": tuple((name, len(axes)) for name, axes in spaces.items()),
            "arithmetic": self.arithmetic,
            "watches": self.seen is not None and not self.wide,
            "records": tuple(name for name, buffer, _ in roles if isinstance(buffer, Records)),
            "vec4s": tuple(sorted(vec4s)),
            "adds_bias": bias is not None,
            "scales": step.finish.scales,
            "gathers": gather is not None,
        }
        plugins: tuple[str, ...] = ()
        if gather:
            bindings, uniforms = bindings | dict(gather.bindings), uniforms | dict(gather.uniforms)
            options, plugins = options | dict(gather.options), (gather.shader,)
        return Dispatch(f"contract/{kernel}.wgsl", workgroups, bindings, uniforms, self.dtype, options, plugins)


def split_k(terms: int, splits: int, multiple: int) -> dict[str, Uniform]:
    return {"splits": u32(splits), "span": u32(ceil_div(terms, splits * multiple) * multiple)}


def space_uniforms(spaces: Mapping[str, Axes]) -> dict[str, Uniform]:
    uniforms = {}
    for space, axes in spaces.items():
        for index, axis in enumerate(axes):
            uniforms[f"{space}{index}_offsets"] = vector("u32", axis.offsets)
            uniforms[f"{space}{index}_marks"] = vector("u32", axis.marks)
            uniforms[f"{space}{index}_size"] = u32(axis.size)
    return uniforms


def _scale_uniforms(finish: Finish) -> dict[str, Uniform]:
    mantissas, exponents = zip(math.frexp(finish.alpha), math.frexp(finish.beta), strict=True)
    return {
        "alpha": f32(finish.alpha),
        "beta": f32(finish.beta),
        "mantissas": vector("f32", mantissas),
        "exponents": vector("i32", exponents),
    }
