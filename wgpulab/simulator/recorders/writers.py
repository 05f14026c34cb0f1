"""The thread that wrote each element of an output."""

from dataclasses import dataclass

import numpy as np

from ...program import Tensor
from ..machine import Access, Machine, Watcher
from ..memory import Region
from ..values import Data, Lanes

_WORD_BITS = 32


@dataclass(frozen=True)
class Write:
    pass_index: int
    workgroup: int
    thread: int
    line: int
    count: int  # of all the writes to the element, of which this is the last


class LastWrites(Watcher):
    """`region` is set before the run."""

    region: Region

    def __init__(self, tensor: Tensor) -> None:
        self._bits, self._size = tensor.dtype.bits, tensor.size
        self._found = np.zeros((5, tensor.size), np.int32)  # a row for each field of a Write

    def of(self, offset: int) -> Write | None:
        write = Write(*self._found[:, offset].tolist())
        return write if write.count else None

    def writes(self, machine: Machine, access: Access, value: Lanes) -> None:
        self._record(machine, access)

    def updates(self, machine: Machine, access: Access, function: str, operand: Lanes | None) -> Data:
        if operand:
            is_packed = self._bits < _WORD_BITS and function in ("Xor", "Or")
            self._record(machine, access, operand if is_packed else None)

    def _record(self, machine: Machine, access: Access, flipped: Lanes | None = None) -> None:
        """Narrow elements share a word, so an atomic only writes those whose bits it has `flipped`."""
        if access.binding.region is not self.region:
            return
        active, batch = access.active, machine.batch
        within = np.arange(max(8 * access.scalar.size // self._bits, 1))
        elements = (8 * active.of(access.addresses) // self._bits).reshape(active.count, -1, 1) + within
        is_hit = elements < self._size
        if flipped:
            is_hit &= active.of(flipped.data)[..., None] >> within * self._bits & (1 << self._bits) - 1 != 0
        rows, elements = active.threads[np.nonzero(is_hit)[0]], elements[is_hit]
        facts = batch.pass_index, batch.workgroups[batch.group[rows]], batch.local[rows], machine.line(access.node)
        for found, fact in zip(self._found, facts, strict=False):
            found[elements] = fact
        np.add.at(self._found[-1], elements, np.int32(1))
