"""Watches a run for hazards. An indeterminate value is followed, and only fails once it has an effect."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ...core import progress
from ...core.dtypes import Array
from ...program.job import Job
from ...program.tensor import Buffer, Tensor
from ...wgsl import syntax
from .. import hazards
from ..hazards import HazardAccess
from ..machine import Access, Machine, OutOfBounds, Watcher
from ..memory import Region
from ..simulation import Simulation, Unfinished
from ..values import Data, Lanes, aligned
from .findings import UNKNOWN, HazardLog, Source
from .masks import Masked
from .races import Meeting, Races

_IN_PADDING = "which is past the end of its values"
_ENOUGH_WORK = 2**28  # A shorter run goes to its end, so that it lists every hazard.


class Sanitizer(Watcher):
    """`watch` must be called before the simulation runs, and `finish` after."""

    def __init__(self, job: Job, findings: HazardLog, masked: Masked | None = None) -> None:
        self._job, self._findings, self._masked = job, findings, masked
        self.masks_taints = False
        self._is_in_pass = False
        self.meetings: list[Meeting] = []
        self.ran: dict[object, int] = {}  # These statements have run, each first in this workgroup.
        self._written: dict[Region, Data] = {}  # for each cell of the memory that the host has not filled
        self._changed: set[Region] = set()  # by this pass
        self._incomplete: set[Region] = set()
        self._last_stores: dict[Region, tuple[int, int]] = {}  # the pass and line that last stored a tainted value
        self.compared_data = False  # a finding might differ on other data, even with the same branches and addresses

    def watch(self, simulation: Simulation, unwritten: Mapping[Buffer, Array]) -> None:
        self._simulation, regions = simulation, simulation.regions
        self._written = {x: np.zeros(x.cell_count, bool) for x in regions.values() if not x.is_filled}
        for buffer, halves in unwritten.items():
            region = regions[buffer]
            written = ~halves[:: region.cell // 2]
            self._written[region] = np.pad(written, (0, region.cell_count - len(written)))
        self._buffers = set(regions.values())
        self._outputs = {regions[each.storage]: each for each in self._job.outputs}
        self._overwritten = {x: np.zeros(x.cell_count, bool) for x in self._outputs if x not in self._written}
        # A word of these is read to change a part of it, and taints are too coarse to tell the parts apart.
        self._packed = {x for buffer, x in regions.items() if isinstance(buffer, Tensor) and buffer.dtype.bits < 32}

    def begins(self, machine: Machine) -> None:
        simulation = self._simulation
        is_decided = simulation.work > _ENOUGH_WORK and self._findings.fails and not self.masks_taints
        if simulation.budget.ends_at_fault and is_decided:
            raise Unfinished("The simulator stopped at the fault that it had found.")
        progress.note(f"looking for hazards, at {simulation.workgroups_run:,} of {simulation.workgroups:,} workgroups")
        for region in self._incomplete:
            region.taints = (
                np.full(region.cell_count, UNKNOWN) if region.taints is None else region.taints.clip(UNKNOWN)
            )
            self._written.pop(region, None)
        self._incomplete = set()
        self._written = {region: cells for region, cells in self._written.items() if region in self._buffers}
        for each in machine.bindings:
            if each.variable.space == "workgroup":
                self._written[each.region] = np.zeros(each.region.cell_count, bool)
        if not self._is_in_pass:
            self._races, self._is_in_pass = Races(self._findings, simulation.job, machine.batch.pass_index), True
        self._races.begin(machine)

    def ends_pass(self, machine: Machine, is_whole: bool) -> None:
        self.compared_data |= self._races.compared_data
        self._incomplete = set() if is_whole else self._changed & self._buffers
        self.meetings += self._races.meetings.values()
        self._is_in_pass, self._changed = False, set()
        del self._races  # Its tables are large.

    def passes(self, machine: Machine, node: syntax.Statement) -> None:
        if node not in self.ran:
            self.ran[node] = int(machine.batch.workgroups[machine.batch.group[machine.active.threads[0]]])

    def masks(self, machine: Machine, operation: object, result: Data, taint: Data) -> Data:
        self.masks_taints = self.masks_taints or bool(taint.any())
        if self._masked is None:
            return taint
        return self._masked.taint((self._simulation.workgroups_run, machine.work, operation), result, taint)

    @property
    def leaves_junk(self) -> bool:
        """This says whether a buffer holds something that was computed from an indeterminate value."""
        return any(each.taints is not None and (each.taints > UNKNOWN).any() for each in self._buffers)

    def finish(self) -> None:
        for region, tensor in self._outputs.items():
            if region.taints is not None and region in self._last_stores:
                taints = region.taints[: -(-tensor.nbytes // region.cell)]
                effect = f"reaches the output `{self._simulation.name_of(tensor.storage)}`"
                self._findings.reach(taints, *self._last_stores[region], effect)

    def computed(self, region: Region, tensor: Tensor) -> Data:
        """The elements of an output that a sample of the workgroups has given their true values."""
        cells = np.arange(tensor.size) * tensor.dtype.bits // (8 * region.cell)
        written = self._written.get(region, self._overwritten.get(region))
        known = np.zeros(tensor.size, bool) if written is None else written[cells]
        return (known if region.taints is None else known & (region.taints[cells] != UNKNOWN)).reshape(tensor.shape)

    def reads(self, machine: Machine, access: Access) -> Data:
        self._races.read(machine, access)
        binding = access.binding
        if binding.region in self._written:
            return self._unwritten(machine, access)
        if binding.reaches_padding and (where := self._among_running(access, access.addresses >= binding.size)).any():
            return self._tainted(machine, access, where, hazards.OUT_OF_BOUNDS_READ, _IN_PADDING)
        return None

    def _among_running(self, access: Access, where: Data) -> Data:
        return where & aligned(access.active.mask, where)

    def _unwritten(self, machine: Machine, access: Access) -> Data:
        region, name = access.binding.region, access.binding.variable.name
        written = self._written[region].take(access.addresses >> region.cell // 2)
        if np.count_nonzero(written) == written.size or not (where := self._among_running(access, ~written)).any():
            return None
        if region in self._packed and access.scalar.is_integer:
            return None
        if region in self._buffers:
            return self._tainted(machine, access, where, hazards.UNWRITTEN, "which nothing has written")
        at, line = machine.batch.pass_index, machine.line(access.node)

        def say() -> str:
            read = self._source(machine, access, where, hazards.ZEROED, "before anything has written it").describe(0)
            return f"{read} WGSL makes it zero, but wgpu and other APIs may leave junk there."

        self._findings.add(hazards.ZEROED, at, name, [line], int(where.sum()), False, say)
        return None

    def _source(self, machine: Machine, access: Access, where: Data, kind: str, why: str) -> Source:
        batch, binding, line = machine.batch, access.binding, machine.line(access.node)
        rows, addresses = np.nonzero(where)[0], np.broadcast_to(access.addresses, where.shape)[where]

        verb = "writes" if kind == hazards.OUT_OF_BOUNDS_WRITE else "reads"

        def accesses(at: int) -> list[HazardAccess]:
            return [HazardAccess(batch.thread(rows[at]), line, verb, binding.element(addresses[at]))]

        def describe(at: int) -> str:
            who, place = _sentence(batch.thread(rows[at])), self._findings.at(batch.pass_index, line)
            return f"{who} {verb} `{binding.element(addresses[at])}` at {place}, {why}."

        return Source(kind, batch.pass_index, line, binding.variable.name, describe, accesses)

    def _tainted(self, machine: Machine, access: Access, where: Data, kind: str, why: str) -> Data:
        return self._findings.taints(self._source(machine, access, where, kind, why), where)

    def writes(self, machine: Machine, access: Access, value: Lanes) -> None:
        self._races.write(machine, access, value)
        self._stored(machine, access, value.taint)
        binding = access.binding
        if (overwritten := self._overwritten.get(binding.region)) is not None:
            overwritten[binding.region.cells(access.scalar, access.active.of(access.addresses))] = True
        if binding.reaches_padding and binding.region in self._outputs:
            # The last vector may lie partly in the padding. Writing back what is there does no harm.
            self.compared_data |= value.from_data
            changes = value.data != binding.region.load(access.scalar, access.addresses, self.join).data
            if (where := self._among_running(access, changes & (access.addresses >= binding.size))).any():
                source = self._source(machine, access, where, hazards.OUT_OF_BOUNDS_WRITE, _IN_PADDING)
                self._add(source, int(where.sum()), True, lambda: source.describe(0))

    def _stored(self, machine: Machine, access: Access, taint: Data) -> None:
        region = access.binding.region
        self._changed.add(region)
        if (written := self._written.get(region)) is not None:
            written[region.cells(access.scalar, access.active.of(access.addresses))] = True
        if taint is not None and region in self._outputs and access.active.of(taint).any():
            self._last_stores[region] = machine.batch.pass_index, machine.line(access.node)

    def updates(self, machine: Machine, access: Access, function: str, operand: Lanes | None) -> Data:
        is_read = function != "Store" and access.binding.region in self._written
        taint = self._unwritten(machine, access) if is_read else None
        if operand:
            self._stored(machine, access, operand.taint if taint is None else taint)
        self._races.atomic(machine, access, function)
        return taint

    def _add(self, source: Source, count: int, fails: bool, say: Callable[[], str]) -> None:
        self._findings.add(
            source.kind, source.pass_index, source.name, [source.line], count, fails, say, source.accesses(0)
        )

    def out_of_bounds(self, machine: Machine, outside: OutOfBounds, is_write: bool) -> Data:
        batch, line, name = machine.batch, machine.line(outside.node), machine.text(outside.array)
        rows, indices, count = np.flatnonzero(outside.mask), outside.index[outside.mask], outside.length

        def describe(at: int) -> str:
            who, place, index = batch.thread(rows[at]), self._findings.at(batch.pass_index, line), int(indices[at])
            wrapped = f" (that is {index - 2**32}, wrapped around)" if 2**32 - 2**20 < index < 2**32 else ""
            verb, items = "write" if is_write else "read", "item" if count == 1 else "items"
            return (
                f"{_sentence(verb)} out of bounds: {who} {verb}s `{name}[{index}]`{wrapped} at {place}, "
                f"and `{name}` has {count:,} {items}."
            )

        def accesses(at: int) -> list[HazardAccess]:
            return [
                HazardAccess(batch.thread(rows[at]), line, "writes" if is_write else "reads", f"{name}[{indices[at]}]")
            ]

        kind = hazards.OUT_OF_BOUNDS_WRITE if is_write else hazards.OUT_OF_BOUNDS_READ
        source = Source(kind, batch.pass_index, line, name, describe, accesses)
        self._add(source, len(rows), is_write, lambda: describe(0) + ("" if is_write else " That value is not used."))
        return None if is_write else self._findings.taints(source, outside.mask)

    def lacks_lane(self, machine: Machine, node: syntax.Call, mask: Data) -> Data:
        batch, line, name, rows = machine.batch, machine.line(node), node.callee.text, np.flatnonzero(mask)

        def describe(at: int) -> str:
            who, place = _sentence(batch.thread(rows[at])), self._findings.at(batch.pass_index, line)
            return f"{who} calls `{name}` at {place}, for a lane that is not active or does not exist."

        return self._findings.taints(Source(hazards.INACTIVE_LANE, batch.pass_index, line, name, describe), mask)

    def steers(self, machine: Machine, node: syntax.Node, value: Lanes, role: str) -> None:
        taints, at = machine.active.of(value.taint), machine.batch.pass_index
        if not taints.any():
            return
        if (taints == UNKNOWN).any():
            place = self._findings.at(at, machine.line(node))
            raise Unfinished(f"The simulator stopped at {place}, which needs a value from outside its sample.", at)
        self._findings.reach(taints, at, machine.line(node), f"decides {role}")

    def synchronizes(self, machine: Machine, node: syntax.Call, spaces: Sequence[str]) -> None:
        batch, name = machine.batch, node.callee.text
        running = machine.active.mask.reshape(-1, batch.size)
        if (
            not machine.active.is_all
            and name != "subgroupBarrier"
            and (split := running.any(1) & ~running.all(1)).any()
        ):
            group, line = int(split.argmax()), machine.line(node)

            def say() -> str:
                absent = batch.thread(group * batch.size + int(running[group].argmin()))
                return (
                    f"Divergent barrier: only {running[group].sum()} of {batch.size} threads reach `{name}` at "
                    f"{self._findings.at(batch.pass_index, line)}, and {absent} does not. Every thread must: "
                    "look for a branch, a loop or an early `return` that differs between threads."
                )

            self._findings.add(hazards.DIVERGENT_BARRIER, batch.pass_index, "", [line], int(split.sum()), True, say)
        self._races.barrier(machine, name, spaces)
        # Reads of workgroup memory that is written all over need no more checks.
        for region in [x for x, cells in self._written.items() if x not in self._buffers and cells.all()]:
            del self._written[region]


def _sentence(start: object) -> str:
    return str(start).capitalize()
