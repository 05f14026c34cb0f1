"""The scatter family's problem."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from ...core.shapes import ceil_div
from ...program import Binding, Dispatch, ErrorFlag, Tensor, Uniform, View, atomic, read, u32
from ..common import reducers
from ..common.reducers import Reducer
from ..spec.variants import WORKGROUP


@dataclass(frozen=True)
class Scatter:
    """Rows of `width` elements: `count` rows of updates, each aimed at one of the data's `slots`."""

    op: str
    reduction: str
    data: Tensor
    indices: Tensor
    updates: Tensor
    y: Tensor
    slots: int
    count: int
    width: int
    most_per_slot: int  # the updates that could land on one slot, going by the shapes
    index_view: View
    index_uniforms: Mapping[str, Uniform]  # what destination.wgsl needs
    bad_index: ErrorFlag

    @property
    def reducer(self) -> Reducer:
        dtype = self.data.dtype
        if self.reduction in ("max", "min"):
            return reducers.extreme(dtype, largest=self.reduction == "max")
        if self.reduction == "mul":
            return reducers.product(dtype)
        return reducers.summation(dtype, result="floor_mean" if self.reduction == "mean" else "sum")

    def dispatch(
        self,
        kernel: str,
        threads: int,
        bindings: Mapping[str, Binding],
        uniforms: Mapping[str, Uniform] | None = None,
        *,
        locates: bool = False,
        width: int = 1,
        **options: Hashable,
    ) -> Dispatch:
        """One pass. With `locates` it can call `destination`; `width` is the elements in one of its items."""
        if locates:
            bindings = {**bindings, "indices": read(self.indices, view=self.index_view)}
            bindings["bad_index"] = atomic(self.bad_index.flag)
        sizes = {"count": self.count, "width": self.width // width, "items": self.y.size // width}
        items = ("single", "vec4_of_rows")[: 1 + (width == 4)]
        return Dispatch(
            f"scatter/{kernel}.wgsl",
            ceil_div(threads, WORKGROUP),
            bindings,
            {**{name: u32(size) for name, size in sizes.items()}, **self.index_uniforms, **(uniforms or {})},
            self.data.dtype,
            {
                **self.reducer.options,
                "op": self.op,
                "reduction": self.reduction,
                "index_bits": self.indices.dtype.bits,
                "workgroup": WORKGROUP,
                "width": width,
                **options,
            },
            (self.reducer.template, *(f"reduce/items/{item}.wgsl" for item in items)),
            (self.reducer.accumulator,),
        )
