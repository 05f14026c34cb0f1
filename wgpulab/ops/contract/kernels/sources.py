"""Where tiles read an operand from: the operand itself, or a copy that is laid out for them."""

import math
from dataclasses import dataclass

from ....core import shapes
from ....core.shapes import ceil_div
from ....program import Dispatch, Tensor, View, read, u32, vector, write
from ...spec.variants import per_thread
from ..problem import Axes, Axis, coalesce, count
from .matrices import Matrices
from .passes import space_uniforms


@dataclass(frozen=True)
class Source:
    """One operand's own axes. Its strides are those called `a`, whichever operand it is."""

    tensor: Tensor
    batch: Axes
    side: Axes  # its rows or its columns
    summed: Axes
    width: int  # 4 if it can be read in vec4s
    along_terms: bool  # whether neighbours in memory are terms, rather than rows or columns

    @classmethod
    def of(cls, matrices: Matrices, name: str) -> "Source":
        step, side = matrices.step, matrices.rows if name == "a" else matrices.columns
        side_vec4s, term_vec4s = step.moves_vec4s(name, side), step.moves_vec4s(name, step.summed)
        width = 4 if side_vec4s or term_vec4s else 1
        along_terms = term_vec4s if width == 4 else getattr(step.summed[-1], name) < getattr(side[-1], name)

        def own(axes: Axes) -> Axes:
            return coalesce(Axis(axis.size, getattr(axis, name)) for axis in axes)

        return cls(getattr(step, name), own(matrices.batch), own(side), own(step.summed), width, along_terms)

    def spaces(self, name: str) -> dict[str, Axes]:
        return {f"{name}_batch": self.batch, f"{name}_side": self.side, f"{name}_sum": self.summed}

    @property
    def _packed_shape(self) -> tuple[int, ...]:
        return *(x.size if x.a else 1 for x in self.batch), count(self.summed), 4 * ceil_div(count(self.side), 4)

    @property
    def packed_bytes(self) -> int:
        return math.prod(self._packed_shape) * self.tensor.dtype.size

    def packed(self) -> tuple["Source", Dispatch]:
        shape, terms, side = self._packed_shape, count(self.summed), count(self.side)
        copy, strides = Tensor(self.tensor.dtype, (math.prod(shape),)), shapes.strides(shape)
        patch = (4, 8) if self.along_terms else (32, 1)
        patches, batches = (ceil_div(side, 4 * patch[0]), ceil_div(terms, patch[1])), math.prod(shape[:-2])
        spaces = {"batch": coalesce(x for x in self.batch if x.a), "side": self.side, "sum": self.summed}
        sizes = {"patches": vector("u32", patches), "batches": u32(batches), "side": u32(side), "K": u32(terms)}
        dispatch = per_thread(
            "contract/pack.wgsl",
            32 * batches * math.prod(patches),
            {"a": read(self.tensor, view=View.contiguous((self.tensor.size,))), "y": write(copy, 4)},
            sizes | space_uniforms(spaces),
            patch=patch,
            ranks=tuple((name, len(axes)) for name, axes in spaces.items()),
        )
        batch = tuple(Axis(x.size, stride if x.a else 0) for x, stride in zip(self.batch, strides, strict=False))
        return Source(copy, batch, (Axis(side, 1),), (Axis(terms, shape[-1]),), 4, False), dispatch
