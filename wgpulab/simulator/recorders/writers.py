"""The thread that wrote each element of an output."""

from dataclasses import dataclass

import numpy as np

from ...core.shapes import ceil_div
from ...program import Tensor
from ..machine import Access, Batch, Machine, Watcher
from ..memory import Region
from ..values import Data, Lanes


@dataclass(frozen=True)
class Write:
    pass_index: int
    workgroup: int
    thread: int
    line: int
    count: int  # of all the writes to the element, of which this is the last. It is 0 if atomics left it as it was


class Update:
    """An atomic that is about to run. Once it has, and before the next write, `changers` says who had an effect."""

    def __init__(self, access: Access, function: str, operand: Lanes) -> None:
        self.access, self.function = access, function
        self.operand, self._before = access.active.of(operand.data), self._held()

    def _held(self) -> Data:
        access = self.access
        return access.binding.region.load(access.scalar, access.active.of(access.addresses), np.maximum).data

    def changers(self) -> Data:
        """Say for each active thread whether its operand is part of what the word now holds."""
        after = self._held()
        if self.function in ("Store", "Exchange"):
            return np.ones(after.shape, bool)
        if self.function in ("Max", "Min", "CompareExchangeWeak"):
            return (after != self._before) & (self.operand == after)
        return (after != self._before) & ((~self.operand if self.function == "And" else self.operand) != 0)


class LastWrites(Watcher):
    """`region` is set before the run."""

    region: Region

    def __init__(self, tensor: Tensor) -> None:
        self._bits, self._size = tensor.dtype.bits, tensor.size
        # There is a row for each field of a Write. The last counts bits, since a wide element takes several stores.
        self._found = np.zeros((5, tensor.size), np.int32)
        self._update: tuple[Update, Batch, int] | None = None

    def of(self, offset: int) -> Write | None:
        self._settle()
        pass_index, workgroup, thread, line, bits = self._found[:, offset].tolist()
        return Write(pass_index, workgroup, thread, line, ceil_div(bits, self._bits)) if line else None

    def writes(self, machine: Machine, access: Access, value: Lanes) -> None:
        if access.binding.region is self.region:
            self._settle()
            self._record(access, machine.batch, machine.line(access.node))

    def updates(self, machine: Machine, access: Access, function: str, operand: Lanes | None) -> Data:
        if operand and access.binding.region is self.region and self._size:
            self._settle()
            self._update = Update(access, function, operand), machine.batch, machine.line(access.node)

    def _settle(self) -> None:
        if self._update:
            (update, batch, line), self._update = self._update, None
            self._record(update.access, batch, line, update)

    def _record(self, access: Access, batch: Batch, line: int, update: Update | None = None) -> None:
        active, width = access.active, 8 * access.scalar.size
        within = np.arange(max(width // self._bits, 1))
        elements = (8 * active.of(access.addresses) // self._bits).reshape(active.count, -1, 1) + within
        is_hit = is_inside = elements < self._size
        if update:
            is_hit = is_hit & update.changers()[..., None]
            if self._bits < width and update.function in ("Xor", "Or"):  # Narrow elements share the word.
                is_hit &= update.operand[..., None] >> within * self._bits & (1 << self._bits) - 1 != 0
        # An atomic that changes nothing stands in until something does.
        for where in (is_inside & (self._found[-1, elements * is_inside] == 0), is_hit) if update else [is_hit]:
            rows = active.threads[np.nonzero(where)[0]]
            facts = batch.pass_index, batch.workgroups[batch.group[rows]], batch.local[rows], line
            for found, fact in zip(self._found, facts, strict=False):
                found[elements[where]] = fact
        np.add.at(self._found[-1], elements[is_hit], np.int32(min(width, self._bits)))
