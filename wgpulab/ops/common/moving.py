"""The kernel behind every op that only moves bits. It writes y as rows, and a *source* says where each comes from."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from ...core import dtypes
from ...core.dtypes import UINT32, DType
from ...core.shapes import ceil_div
from ...program import Binding, Dispatch, Tensor, Uniform, View, read, u32, write
from ..spec.variants import WORKGROUP

_WIDEST = 16  # bytes in one access
_ITEMS_PER_THREAD = 2


def as_unsigned(tensor: Tensor) -> Tensor:
    """The same bits under the one dtype of their size, so that all such dtypes share a pipeline."""
    return tensor.reshaped(tensor.shape, dtypes.of_numpy(tensor.dtype.unsigned))


@dataclass(frozen=True)
class Items:
    """What a pass moves at a time: `length` neighbouring elements, whatever their dtype."""

    dtype: DType
    length: int = 1
    naive: bool = False

    @classmethod
    def dividing(cls, lengths: Iterable[int], dtype: DType, naive: bool = False) -> "Items":
        """The longest items that all these counts of elements are whole numbers of."""
        return cls(dtype, 1 if naive else math.gcd(_WIDEST // dtype.size, *lengths), naive)

    @property
    def _is_vec4(self) -> bool:
        return self.length * self.dtype.size == _WIDEST

    @property
    def _stored(self) -> DType:
        if self.naive:
            return self.dtype
        return UINT32 if self._is_vec4 else dtypes.parse(f"uint{self.length * self.dtype.bits}")

    def _cast(self, tensor: Tensor) -> Tensor:
        # Not `reshaped`: a tensor that is only read in part may end within an item.
        return Tensor(self._stored, (tensor.nbytes // self._stored.size,), base=tensor.storage)

    def count(self, elements: int) -> int:
        """A number of elements in items. A negative one wraps around, as u32 does."""
        return elements // self.length % 2**32

    def read(self, tensor: Tensor, view: View | None = None) -> Binding:
        """The view's strides count elements."""
        view = view and View(view.shape, tuple(map(self.count, view.strides)))
        return read(self._cast(tensor), 4 if self._is_vec4 else 1, view)

    def dispatch(
        self,
        source: str,
        y: Tensor,
        columns: int,
        bindings: Mapping[str, Binding],
        uniforms: Mapping[str, Uniform],
        **options: Hashable,
    ) -> Dispatch:
        """Write y as rows of `columns` elements. `source` is the shader file that defines `locate` and `fetch`."""
        count = self.count(y.size)
        per_thread = 1 if self.naive else _ITEMS_PER_THREAD if self._is_vec4 else 4
        return Dispatch(
            "move/naive.wgsl" if self.naive else "move/rows.wgsl",
            ceil_div(count, per_thread * WORKGROUP),
            {**bindings, "y": write(self._cast(y), 1 if self.naive else 4)},
            {"count": u32(count), "columns": u32(self.count(columns)), **uniforms},
            self._stored,
            {"workgroup": WORKGROUP, "items": per_thread, "v4": ("4" if self._is_vec4 else ""), **options},
            (source,),
        )


def merged(view: View) -> View:
    """The same elements in the same order on the fewest axes, but at least one."""
    shape: list[int] = []
    strides: list[int] = []
    for size, stride in zip(view.shape, view.strides, strict=True):
        if shape and strides[-1] == size * stride:
            shape[-1], strides[-1] = shape[-1] * size, stride
        elif size != 1:
            shape.append(size)
            strides.append(stride)
    return View(tuple(shape), tuple(strides)) if shape else View((1,), (1,))


def outer_axes(view: View) -> View:
    return View(view.shape[:-1], view.strides[:-1])


def strided(x: Tensor, y: Tensor, view: View, start: int = 0, naive: bool = False) -> Dispatch:
    """Write to y the elements of a view of x that begins at element `start`. Strides may be negative."""
    view = merged(view)
    outer, columns, step = outer_axes(view), view.shape[-1], view.strides[-1]
    items = Items.dividing([start, columns, *outer.strides] if step == 1 else [1], x.dtype, naive)
    uniforms = {"start": u32(items.count(start)), "step": u32(step % 2**32)}
    return items.dispatch("move/sources/strided.wgsl", y, columns, {"x": items.read(x, outer)}, uniforms)
