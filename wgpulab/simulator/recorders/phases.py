"""Workgroup memory at each barrier, with the threads that have read and written it since the barrier before."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...wgsl import syntax
from ...wgsl.syntax import Declaration
from ..machine import Access, Machine
from ..memory import Binding
from ..statements import Program
from ..values import Data, Lanes
from .iterations import iterations_of
from .steps import StepRecorder

MOST_PHASES = 128
_MOST_PARTS = 256
_MOST_BUFFER_BYTES = 2**14


@dataclass
class Usage:
    """What one phase did with one variable. An access is kept as `thread * span + offset`."""

    binding: Binding
    parts: dict[str, list[Data]] = field(default_factory=dict)  # by verb
    contents: Data = None  # its bytes at the barrier

    @property
    def span(self) -> int:
        return self.binding.size if self.binding.variable.space == "workgroup" else len(self.binding.region.raw)

    def pairs(self, verb: str) -> tuple[Data, Data]:
        """Give the threads and the offsets of the accesses with this verb, each pair once."""
        codes = np.unique(np.concatenate(self.parts.get(verb, [np.zeros(0, np.int32)])))
        self.parts[verb] = [codes]
        return codes // self.span, codes % self.span


@dataclass
class Phase:
    """The accesses from one barrier to the next. A phase that makes none is left out."""

    start: int  # the time of its first access
    end: int = 0  # the time of its barrier
    line: int | None = None  # of its barrier. It is None if the shader ends first
    iterations: tuple[int, ...] = ()  # of the loops around that barrier
    usages: dict[Declaration, Usage] | None = None  # None if it is not among those that are kept


class PhaseRecorder(StepRecorder):
    """It records a thread's steps, and the details of `MOST_PHASES` phases from the `first` on.

    With `buffers`, it treats small storage buffers as it does workgroup memory.
    """

    def __init__(
        self, shader: Program, pass_index: int, workgroup: int, thread: int, first: int, buffers: bool
    ) -> None:
        super().__init__(shader, pass_index, workgroup, thread)
        self.phases: list[Phase] = []
        self._kept = range(first, first + MOST_PHASES)
        self._spaces = {"workgroup", "storage"} if buffers else {"workgroup"}
        self._open: Phase | None = None
        self._position = 0  # of the workgroup in its batch

    def begins(self, machine: Machine) -> None:
        self.close_phase()
        super().begins(machine)
        self._position = self.part.start // machine.batch.size if self.part else 0

    def reads(self, machine: Machine, access: Access) -> Data:
        super().reads(machine, access)
        self._use(access, "reads")

    def writes(self, machine: Machine, access: Access, value: Lanes) -> None:
        super().writes(machine, access, value)
        self._use(access, "writes")

    def updates(self, machine: Machine, access: Access, function: str, operand: Lanes | None) -> Data:
        super().updates(machine, access, function, operand)
        self._use(access, "updates" if operand else "loads")

    def synchronizes(self, machine: Machine, node: syntax.Call, spaces: Sequence[str]) -> None:
        super().synchronizes(machine, node, spaces)
        if self.part and self._open and self._spaces.intersection(spaces):
            self._open.line, self._open.iterations = machine.line(node), iterations_of(machine)
            self.close_phase()

    def close_phase(self) -> None:
        if phase := self._open:
            phase.end, self._open = self.time, None
            for usage in (phase.usages or {}).values():
                start = self._position * usage.span if usage.binding.variable.space == "workgroup" else 0
                usage.contents = usage.binding.region.raw[start : start + usage.span].copy()
                for verb in list(usage.parts):
                    usage.pairs(verb)

    def _use(self, access: Access, verb: str) -> None:
        binding = access.binding
        if not self.part or binding.variable.space not in self._spaces:
            return
        if binding.variable.space == "storage" and binding.size > _MOST_BUFFER_BYTES:
            return
        if self._open is None:
            self._open = Phase(self.time, usages={} if len(self.phases) in self._kept else None)
            self.phases.append(self._open)
        if (usages := self._open.usages) is not None:
            usage = usages.setdefault(binding.variable, Usage(binding))
            threads, addresses = self.touched(access)
            parts = usage.parts.setdefault(verb, [])
            parts.append((threads[:, None] * usage.span + binding.offsets(addresses)).astype(np.int32).ravel())
            if len(parts) > _MOST_PARTS:
                usage.pairs(verb)
