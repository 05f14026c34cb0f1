"""Work whose scratch buffers would be too large: the same passes run for one piece of it after another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...core.dtypes import UINT32
from ...core.shapes import Shape, ceil_div
from ...program import Binding, Capabilities, Dispatch, Tensor, array, read, repeated, write
from .copy import clear

# A software adapter's buffers are the host's memory. A GPU is fastest with all the work at once.
_SOFTWARE_SCRATCH_BYTES = 2**24
_GPU_SCRATCH_BYTES = 2**30


@dataclass(frozen=True)
class Pieces:
    """Equal pieces of `whole`, each contiguous in row-major order. An axis's last may overlap the one before."""

    whole: Shape
    shape: Shape

    @classmethod
    def fitting(cls, whole: Shape, bytes_each: int, capabilities: Capabilities) -> "Pieces":
        """`bytes_each` is what one element of `whole` takes in the largest scratch buffer."""
        scratch = _SOFTWARE_SCRATCH_BYTES if capabilities.software else _GPU_SCRATCH_BYTES
        room = min(scratch, capabilities.largest_binding)
        if math.prod(whole) * bytes_each <= room:
            return cls(whole, whole)
        most, shape = room // bytes_each, []
        for size in reversed(whole):
            shape.append(ceil_div(size, ceil_div(size, max(most, 1))))
            most //= size
        return cls(whole, tuple(reversed(shape)))

    @property
    def are_several(self) -> bool:
        return self.shape != self.whole

    @cached_property
    def _corner(self) -> Tensor:
        return Tensor(UINT32, (len(self.whole),))

    @property
    def bindings(self) -> dict[str, Binding]:
        """These let a shader call `corner_get(axis)` to learn where its piece starts, if there are several."""
        return {"corner": read(self._corner)} if self.are_several else {}

    def each(self, body: Sequence[Dispatch]) -> list[Dispatch]:
        if not self.are_several:
            return list(body)
        sizes = {"whole": array("u32", self.whole), "piece": array("u32", self.shape)}
        advance = Dispatch("common/copy/next_piece.wgsl", 1, {"corner": write(self._corner)}, sizes)
        count = math.prod(map(ceil_div, self.whole, self.shape))
        return [clear(corner=self._corner), *repeated([*body, advance], count)]
