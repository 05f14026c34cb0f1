"""Memory that threads share: buffers, and workgroup variables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..wgsl import types
from ..wgsl.syntax import Declaration
from ..wgsl.types import BOOL, Scalar, Type
from .values import Data, Join, Lanes, layout


def cell_size(of: Type) -> int:
    """The bytes that are written together: 2 if there is an f16 inside, or else 4."""
    match of:
        case types.Struct():
            return min(map(cell_size, of.members.values()))
        case types.Array(item):
            return cell_size(item)
    return 2 if of.scalar is types.F16 else 4


class Region:
    """Bytes, of a multiple of 8. What is known about them is kept for each cell."""

    def __init__(self, raw: Data, cell: int, is_filled: bool) -> None:
        self.raw, self.cell, self.cell_count = raw, cell, len(raw) // cell
        self.is_filled = is_filled  # by the host, with values that are meant to be read
        self.taints: Data = None
        self._wide: Data = None  # floats as they were before they were rounded to be stored
        self._views = {each: raw.view("u4" if each is BOOL else each.numpy) for each in types.SCALARS.values()}

    def cells(self, scalar: Scalar, addresses: Data) -> Data:
        """Give the cells at these addresses. They have one more axis, since a scalar may take several."""
        first = (addresses >> self.cell // 2)[..., None]
        return first if scalar.size <= self.cell else first + np.arange(scalar.size // self.cell)

    def load(self, scalar: Scalar, addresses: Data, join: Join) -> Lanes:
        data = self._views[scalar].take(addresses >> scalar.size.bit_length() - 1)
        if scalar is BOOL:
            data = data != 0
        elif self._wide is not None and scalar.is_float:
            wide = self._wide[addresses // self.cell]
            data = np.where(wide.astype(data.dtype) == data, wide, data)
        if self.taints is None:
            return Lanes(data, None, True)
        taints = self.taints[self.cells(scalar, addresses)]
        taint = taints[..., 0]
        for part in range(1, taints.shape[-1]):
            taint = join(taint, taints[..., part])
        return Lanes(data, taint if taint.any() else None, True)

    def store(self, scalar: Scalar, addresses: Data, value: Lanes) -> None:
        self._views[scalar][addresses >> scalar.size.bit_length() - 1] = value.data
        if self._wide is None and value.data.itemsize > scalar.size:
            self._wide = np.zeros(self.cell_count)
        if self._wide is not None and scalar.is_float:
            self._wide[addresses // self.cell] = value.data
        if self.taints is None and value.taint is not None and value.taint.any():
            self.taints = np.zeros(self.cell_count, np.int64)
        if self.taints is not None:
            self.taints[self.cells(scalar, addresses)] = 0 if value.taint is None else value.taint[..., None]


@dataclass(eq=False)
class Extent:
    """This says how much of a variable its memory holds."""

    variable: Declaration
    size: int  # These bytes hold values.

    @cached_property
    def _tail(self) -> tuple[int, int]:
        """Where its array of unknown length starts, and that one's stride. 0 for the stride if it has none."""
        of, start = self.variable.type, 0
        if isinstance(of, types.Struct):
            start, of = max(of.offsets.values()), list(of.members.values())[-1]
        return start, of.item.stride if isinstance(of, types.Array) and of.count is None else 0

    @cached_property
    def count(self) -> int:
        """The items of that array which hold any value. Buffers are padded, so a partial last one can be used."""
        start, stride = self._tail
        return max(-((start - self.size) // stride), 0)

    @cached_property
    def reaches_padding(self) -> bool:
        start, stride = self._tail
        return (start + self.count * stride if stride else self.variable.type.size) > self.size


@dataclass(eq=False)
class Binding(Extent):
    """A variable's view of a region. A workgroup variable has a copy for each workgroup, one after another."""

    region: Region
    bound: int  # the bytes that arrayLength counts, which may include padding

    @property
    def array_length(self) -> int:
        start, stride = self._tail
        return max((self.bound - start) // stride, 0)

    def offsets(self, addresses: Data) -> Data:
        return addresses % self.size if self.variable.space == "workgroup" else addresses

    def element(self, address: int) -> str:
        """Name the element at an address as WGSL spells it, such as `tile[3].x`."""
        text, of, offset = self.variable.name, self.variable.type, int(self.offsets(address))
        while True:
            match of:
                case types.Struct():
                    name = [name for name, start in of.offsets.items() if start <= offset][-1]
                    text, offset, of = f"{text}.{name}", offset - of.offsets[name], of.members[name]
                case types.Array(item) | types.Matrix(item):
                    text, offset, of = f"{text}[{offset // item.stride}]", offset % item.stride, item
                case types.Vector(lane):
                    return f"{text}.{'xyzw'[offset // lane.size]}"
                case _:
                    return text


def fields_of(of: Type) -> Data:
    """The layout of what is loaded or stored. A bare scalar's offset is None, since it needs no sum."""
    return [of, None] if isinstance(of, Scalar) else layout(of)
