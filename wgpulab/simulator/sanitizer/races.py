"""Finds the races of one pass, and puts them in words."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .. import hazards
from ..machine import Access, Machine
from ..memory import Region
from ..values import Data, Lanes
from .findings import HazardLog
from .history import MOST_LINES, History, Stamp, flattened, in_one_workgroup, stamps_of

_BARRIERS = {"workgroup": "workgroupBarrier()", "storage": "storageBarrier()"}


_UPDATES = ("Add", "Sub", "Max", "Min", "And", "Or")
_LANES = ("writes a lane of", "writes another lane of")


class _Shadow:
    def __init__(self, region: Region, space: str) -> None:
        self.reads, self.writes, self.space = History(region.cell_count), History(region.cell_count), space
        # Atomics make no data race, yet a reset or a load must still be ordered with the updates that it is for.
        self.stores, self.updates = History(region.cell_count), History(region.cell_count)
        self.may_be_lock = False  # then a store rightly races with the compare-exchanges that wait for it
        self.recent_lines: set[int] = set()  # that have touched it since the last barrier of any kind
        self.behind_wrong_barrier: set[int] = set()  # those before that, since the last of the right kind


class Races:
    def __init__(self, findings: HazardLog) -> None:
        self._findings = findings
        self._workgroups: list[int] = []  # in the order in which they ran
        self._shadows: dict[Region, _Shadow] = {}
        self.compared_data = False

    def begin(self, machine: Machine) -> None:
        batch = machine.batch
        self._ordinals = batch.group + len(self._workgroups)
        self._workgroups += batch.workgroups.tolist()
        self._epochs = {space: np.zeros(len(batch.workgroups), np.int64) for space in _BARRIERS}
        self._stamps = dict.fromkeys(_BARRIERS, stamps_of(self._ordinals, 0, batch.local))
        self._shadows = {
            each.region: self._shadows.get(each.region) or _Shadow(each.region, each.variable.space)
            for each in machine.bindings
            if each.variable.access != "read"
        }

    def barrier(self, machine: Machine, spaces: Sequence[str], arrived: Data) -> None:
        """`arrived` says for each workgroup whether it has reached the barrier."""
        for space in spaces:
            self._epochs[space] += arrived
            self._stamps[space] = stamps_of(
                self._ordinals, self._epochs[space][machine.batch.group], machine.batch.local
            )
        for shadow in self._shadows.values():
            is_ordered = shadow.space in spaces
            shadow.behind_wrong_barrier = set() if is_ordered else shadow.behind_wrong_barrier | shadow.recent_lines
            shadow.recent_lines = set()
            if is_ordered and shadow.space == "workgroup" and arrived.all():
                for history in (shadow.reads, shadow.writes, shadow.stores, shadow.updates):
                    history.forget()

    def read(self, machine: Machine, access: Access) -> None:
        if (shadow := self._shadows.get(access.binding.region)) is None:
            return
        shadow.recent_lines.add(line := machine.line(access.node))
        shadow.reads.add_later(access, self._stamps[shadow.space], line)
        if not shadow.writes.is_empty:
            cells, stamps = flattened(access, self._stamps[shadow.space], line)
            if (others := shadow.writes.unordered(cells, stamps)) is not None:
                # A thread that was among several to write one value reads that value, whoever's write it sees.
                others = np.where(shadow.writes.includes(cells, stamps), 0, others)
                self._report(machine, access, hazards.RACE, ("writes", "reads"), cells, stamps, others)

    def write(self, machine: Machine, access: Access, value: Lanes) -> None:
        shadow, region = self._shadows[access.binding.region], access.binding.region
        shadow.recent_lines.add(line := machine.line(access.node))
        cells, stamps = flattened(access, self._stamps[shadow.space], line)
        report = partial(self._report, machine, access)
        if (readers := shadow.reads.unordered(cells, stamps)) is not None:
            report(hazards.RACE, ("reads", "writes"), cells, stamps, readers)
        earlier = shadow.writes.unordered(cells, stamps)
        shadow.writes.add(cells, stamps)
        if access.siblings is not None:
            self._of_lanes(machine, access._replace(addresses=access.siblings), shadow, line)
        is_spread = not np.count_nonzero(cells[1:] <= cells[:-1])
        at_once = None if is_spread else shadow.writes.unordered(cells, stamps)
        if earlier is None and at_once is None:
            return
        word, stored = f"u{region.cell}", "u4" if value.data.dtype == bool else access.scalar.numpy
        new = np.ascontiguousarray(access.active.of(value.data), stored).ravel().view(word)
        differing = np.zeros_like(stamps) if earlier is None else earlier * (region.raw.view(word)[cells] != new)
        order = np.argsort(cells, kind="stable")
        first, second = order[:-1], order[1:]
        clash = (cells[first] == cells[second]) & (new[first] != new[second])
        differing[second[clash]] = stamps[first[clash]]
        self.compared_data |= value.from_data
        if differing.any():
            report(hazards.RACE, ("writes", "writes"), cells, stamps, differing)
        else:
            report(hazards.SAME_VALUE, ("writes", "writes"), cells, stamps, at_once if earlier is None else earlier)

    def _of_lanes(self, machine: Machine, siblings: Access, shadow: _Shadow, line: int) -> None:
        cells, stamps = flattened(siblings, self._stamps[shadow.space], line)
        if (others := shadow.writes.unordered(cells, stamps)) is not None:
            others = np.where(shadow.writes.includes(cells, stamps), 0, others)
            self._report(machine, siblings, hazards.RACE, _LANES, cells, stamps, others)

    def atomic(self, machine: Machine, access: Access, function: str, counts_workgroups: bool) -> Data:
        """Note an atomic access. For a load, give the threads whose value depends on the order in which others run.

        A shader that `counts_workgroups` may have found out that all the others are done.
        """
        if (shadow := self._shadows.get(access.binding.region)) is None:
            return None
        shadow.recent_lines.add(line := machine.line(access.node))
        cells, stamps = (x[:: access.scalar.size // 4] for x in flattened(access, self._stamps[shadow.space], line))
        report = partial(self._report, machine, access, hazards.RACE)

        def unordered(history: History, is_within: bool) -> Data:
            if (others := history.unordered(cells, stamps)) is None:
                return np.zeros_like(stamps)
            return others * in_one_workgroup(others, stamps) if is_within else others

        if function == "Load":
            is_stale = unordered(shadow.updates, counts_workgroups) != 0
            if (stores := unordered(shadow.stores, True)).any():
                is_stale |= (stores != 0) & ~shadow.stores.includes(cells, stamps)
            return access.active.threads[is_stale]
        if function == "Store":
            if (others := unordered(shadow.updates, counts_workgroups)).any():
                report(("updates", "overwrites"), cells, stamps, others)
            if not shadow.may_be_lock:
                shadow.stores.add(cells, stamps)
        elif function != "Xor":
            shadow.may_be_lock |= function not in _UPDATES
            if function != "Exchange" and (others := unordered(shadow.stores, False)).any():
                report(("sets", "updates"), cells, stamps, others)
            if function in _UPDATES:
                shadow.updates.add(cells, stamps)
        return None

    def _report(
        self,
        machine: Machine,
        access: Access,
        kind: str,
        verbs: tuple[str, str],
        cells: Data,
        stamps: Data,
        others: Data,
    ) -> None:
        found = np.flatnonzero(others)
        lines, firsts, counts = np.unique(others[found] & MOST_LINES, return_index=True, return_counts=True)
        for line, at, count in zip(lines.tolist(), found[firsts], counts.tolist(), strict=True):
            other, own = Stamp.of(others[at]), Stamp.of(stamps[at])
            say = partial(self._in_words, machine, access, kind, verbs, cells[at], other, own)
            name, fails = access.binding.variable.name, kind == hazards.RACE
            self._findings.add(kind, machine.batch.pass_index, name, (line, own.line), count, fails, say)

    def _in_words(
        self, machine: Machine, access: Access, kind: str, verbs: tuple[str, str], cell: int, other: Stamp, own: Stamp
    ) -> str:
        binding, batch, is_within = access.binding, machine.batch, other.ordinal == own.ordinal
        shadow = self._shadows[binding.region]

        def deed(stamp: Stamp, verb: str) -> str:
            thread = batch.thread_in(self._workgroups[stamp.ordinal], stamp.local)
            who = f"thread {thread.local}" if is_within and not any(thread.workgroup) else thread
            return f"{who} {verb} it at {self._findings.at(batch.pass_index, stamp.line)}"

        element = binding.element(cell * binding.region.cell)
        if verbs == _LANES:
            return (
                f"Race on `{element.rpartition('.')[0]}`: {deed(other, verbs[0])}, and {deed(own, verbs[1])}. A write "
                "to one lane may rewrite the whole vector, as it does on Metal. Use an array of scalars."
            )
        both = f"`{element}`: {deed(other, verbs[0])}, and {deed(own, verbs[1])}"
        if kind == hazards.SAME_VALUE:
            return f"Racing writes to {both}. They write the same value, so the result is not affected here."
        if not is_within:
            advice = "set it from the host or in another pass" if "updates" in verbs else "use atomics, or another pass"
            return f"Race on {both}. No barrier orders two workgroups: {advice}."
        if other.line in shadow.behind_wrong_barrier:
            space = shadow.space
            return f"Race on {both}. The barrier between does not order {space} memory, as `{_BARRIERS[space]}` would."
        return f"Race on {both}, with no barrier between."
