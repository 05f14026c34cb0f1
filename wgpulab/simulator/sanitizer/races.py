"""Finds the races of one pass, and puts them in words. history.py states the rule."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...program.job import Job
from ...wgsl import syntax
from .. import hazards
from ..hazards import HazardAccess
from ..machine import Access, Machine
from ..memory import Region
from ..simulation import programs_of
from ..values import Data, Lanes
from ..waivers import is_waived
from .findings import HazardLog
from .history import COUNTS, History, StampFormat, flattened

BARRIERS = {"workgroup": "workgroupBarrier()", "storage": "storageBarrier()"}
_READS, _WRITES, _LANE = "reads", "writes", "writes a lane of"
LOADS, STORES, UPDATES, COMPARES = "loads", "sets", "updates", "compares and swaps"
_REPLACED = "replaced"  # The values of these writes are gone, so a later write cannot be the same as theirs.
_VERBS = {"Load": LOADS, "Store": STORES, "Exchange": STORES, "CompareExchangeWeak": COMPARES}
_MOST_RECENT_WRITES = 64
_ENOUGH_MEETINGS = 4  # A call that has met others so many times is no longer looked up.


@dataclass(frozen=True)
class Meeting:
    """Two atomic accesses that are not ordered, and do not commute. It is a fault if the order changes the result."""

    pass_index: int
    space: str
    workgroups: tuple[int, int]
    accesses: tuple[HazardAccess, HazardAccess]
    words: str


def commuting_class(function: str, is_used: bool) -> str | None:
    """Atomic calls of one class give the same in any order. A call with none commutes with nothing."""
    if function == "Load" or not (is_used or function in _VERBS):
        return function.replace("Sub", "Add")
    return None


class _Shadow:
    def __init__(self, region: Region, space: str, stamp_format: StampFormat) -> None:
        self.space, self.format = space, stamp_format
        # The key is the verb, with the commuting class for an atomic access.
        self.histories = defaultdict[object, History](partial(History, region.cell_count, stamp_format))
        self.recent_writes = deque[tuple[Data, Data]](maxlen=_MOST_RECENT_WRITES)
        self.recent_lines: set[int] = set()  # that have touched it since the last barrier of any kind
        self.behind_wrong_barrier: dict[int, str] = {}  # those before that, since the last of the right kind

    def unless_own(self, others: Data, cells: Data, stamps: Data) -> Data:
        """Excuse the threads that have just written the cell too. Had the values differed, that would be a race."""
        if others is not None and self.recent_writes:
            written, writers = map(np.concatenate, zip(*self.recent_writes, strict=True))
            threads = np.unique(
                np.concatenate([writers, stamps]) | self.format.masks.line | COUNTS, return_inverse=True
            )[1]
            pairs = np.concatenate([written, cells]) * len(threads) + threads
            others = np.where(np.isin(pairs[len(written) :], pairs[: len(written)]), 0, others)
        return others


class Races:
    def __init__(self, findings: HazardLog, job: Job, pass_index: int) -> None:
        self._findings, self._shader, self._pass = findings, programs_of(job)[pass_index], job.passes[pass_index]
        self._shadows: dict[Region, _Shadow] = {}
        self._times_met = Counter[syntax.Node]()
        self.meetings: dict[object, Meeting] = {}
        self.compared_data = False

    def begin(self, machine: Machine) -> None:
        batch, lines = machine.batch, machine.source.text.count("\n") + 1
        formats = {x: StampFormat(batch, x, lines, "subgroupBarrier" in self._shader.builtins) for x in BARRIERS}
        self._formats, self._stamps = formats, {space: each.stamps(batch, 0, 0) for space, each in formats.items()}
        self._shadows = {
            each.region: self._shadows.get(each.region) or _Shadow(each.region, space, formats[space])
            for each in machine.bindings
            if each.variable.access != "read" and (space := each.variable.space)
        }

    def barrier(self, machine: Machine, name: str, spaces: Sequence[str]) -> None:
        batch, is_whole = machine.batch, name != "subgroupBarrier"
        for space in spaces:
            stamp_format = self._formats[space]
            arrived: Data = 1
            if not machine.active.is_all:
                teams = batch.group if is_whole else batch.rows - batch.local % stamp_format.subgroup_size
                arrived = np.bincount(machine.active.of(teams), minlength=len(batch.rows))[teams].clip(0, 1)
            self._stamps[space] = self._stamps[space] + stamp_format.when(arrived * is_whole, arrived * (not is_whole))
        for shadow in self._shadows.values():
            if is_ordered := is_whole and shadow.space in spaces:
                shadow.behind_wrong_barrier = {}
            else:
                shadow.behind_wrong_barrier |= dict.fromkeys(shadow.recent_lines, name)
            shadow.recent_lines = set()
            if is_ordered and shadow.space == "workgroup" and machine.active.is_all:
                shadow.recent_writes.clear()
                for history in shadow.histories.values():
                    history.forget()

    def _line(self, machine: Machine, access: Access, shadow: _Shadow) -> int:
        """Give an access's line, as its stamps hold it."""
        shadow.recent_lines.add(line := machine.line(access.node))
        return line if is_waived(self._pass, hazards.RACE, line) else line | COUNTS

    def read(self, machine: Machine, access: Access) -> None:
        if (shadow := self._shadows.get(access.binding.region)) is None:
            return
        line = self._line(machine, access, shadow)
        histories = shadow.histories
        if not histories[_WRITES].is_empty:
            cells, stamps = flattened(access, self._stamps[shadow.space], line)
            report = partial(self._report, machine, access, hazards.RACE, cells, stamps)
            report((_LANE, _READS), shadow.unless_own(histories[_LANE].unordered(cells, stamps), cells, stamps))
            if (writers := histories[_WRITES].unordered(cells, stamps)) is not None:
                report((_WRITES, _READS), left := shadow.unless_own(writers, cells, stamps))
                # A thread that was among several to write one value reads that value, however many more write it.
                return histories[_READS].add(cells[left == writers], stamps[left == writers])
        histories[_READS].add_later(access, self._stamps[shadow.space], line)

    def write(self, machine: Machine, access: Access, value: Lanes) -> None:
        shadow, region = self._shadows[access.binding.region], access.binding.region
        line = self._line(machine, access, shadow)
        cells, stamps = flattened(access, self._stamps[shadow.space], line)
        histories, report = shadow.histories, partial(self._report, machine, access, hazards.RACE, cells, stamps)
        report((_READS, _WRITES), histories[_READS].unordered(cells, stamps))
        report((_WRITES, _WRITES), histories[_REPLACED].unordered(cells, stamps))
        word, stored = f"u{region.cell}", "u4" if value.data.dtype == bool else access.scalar.numpy
        earlier, changes = None, None

        def new() -> Data:
            return np.ascontiguousarray(access.active.of(value.data), stored).ravel().view(word)

        if (latest := histories[_WRITES].latest(cells)) is not None:
            earlier, changes = histories[_WRITES].unordered(cells, stamps), region.raw.view(word)[cells] != new()
            histories[_REPLACED].add(cells[replaced := changes & (latest != 0)], latest[replaced])
        histories[_WRITES].add(cells, stamps)
        if access.siblings is None:
            report((_LANE, _WRITES), histories[_LANE].unordered(cells, stamps))
        else:
            self._write_lane(machine, access._replace(addresses=access.siblings), shadow, line)
        shadow.recent_writes.append((cells, stamps))
        is_spread = not np.count_nonzero(cells[1:] <= cells[:-1])
        at_once = None if is_spread else histories[_WRITES].unordered(cells, stamps)
        if earlier is None and at_once is None:
            return
        written, differing = new(), np.zeros_like(stamps) if earlier is None else earlier * changes
        order = np.argsort(cells, kind="stable")
        first, second = order[:-1], order[1:]
        clash = (cells[first] == cells[second]) & (written[first] != written[second])
        differing[second[clash]] = stamps[first[clash]]
        self.compared_data |= value.from_data
        if differing.any():
            report((_WRITES, _WRITES), differing)
        else:
            others = at_once if earlier is None else earlier
            self._report(machine, access, hazards.SAME_VALUE, cells, stamps, (_WRITES, _WRITES), others)

    def _write_lane(self, machine: Machine, siblings: Access, shadow: _Shadow, line: int) -> None:
        """A write to one lane may rewrite the vector's other lanes, so it races with any access to those."""
        cells, stamps = flattened(siblings, self._stamps[shadow.space], line)
        for verb in (_READS, _WRITES):
            others = shadow.unless_own(shadow.histories[verb].unordered(cells, stamps), cells, stamps)
            self._report(machine, siblings, hazards.RACE, cells, stamps, (verb, _LANE), others)
        shadow.histories[_LANE].add_later(siblings, self._stamps[shadow.space], line)

    def atomic(self, machine: Machine, access: Access, function: str) -> None:
        """Note an atomic access. It makes no race, but it may meet another whose order matters."""
        if (shadow := self._shadows.get(access.binding.region)) is None:
            return
        node, line = access.node, self._line(machine, access, shadow)
        verb, group = _VERBS.get(function, UPDATES), commuting_class(function, node not in self._shader.unused_results)
        shadow.histories[verb, group].add_later(access, self._stamps[shadow.space], line)
        rivals = [key for key in shadow.histories if isinstance(key, tuple) and (group is None or key[1] != group)]
        if not rivals or self._times_met[node] > _ENOUGH_MEETINGS:
            return
        cells, stamps = flattened(access, self._stamps[shadow.space], line)
        for key in rivals:
            if (others := shadow.histories[key].unordered(cells, stamps)) is not None:
                self._times_met[node] += 1
                at = int(np.flatnonzero(others)[0])
                meeting = self._pair(machine, access, (key[0], verb), cells[at], others[at], stamps[at])
                self.meetings.setdefault((meeting.accesses[0].source_line, key, node), meeting)

    def _pair(self, machine: Machine, access: Access, verbs: Sequence[str], cell: int, *stamps: int) -> Meeting:
        binding, batch = access.binding, machine.batch
        stamp_format, element = self._formats[binding.variable.space], binding.element(cell * binding.region.cell)
        element = element.rpartition(".")[0] if _LANE in verbs else element
        other, own = read = list(map(stamp_format.read, stamps))
        threads = [batch.thread_in(x.workgroup, x.subgroup * stamp_format.subgroup_size + x.thread) for x in read]
        first, second = (HazardAccess(x, y.line, z, element) for x, y, z in zip(threads, read, verbs, strict=True))

        def deed(each: HazardAccess) -> str:
            who = each.thread if other.workgroup or own.workgroup else f"thread {each.thread.local}"
            return f"{who} {each.verb} it at {self._findings.at(batch.pass_index, each.source_line)}"

        words = f"`{element}`: {deed(first)}, and {deed(second)}"
        workgroups = other.workgroup, own.workgroup
        return Meeting(batch.pass_index, binding.variable.space, workgroups, (first, second), words)

    def _report(
        self, machine: Machine, access: Access, kind: str, cells: Data, stamps: Data, verbs: Sequence[str], others: Data
    ) -> None:
        if others is None:
            return
        found, shadow = np.flatnonzero(others), self._shadows[access.binding.region]
        _, firsts, counts = np.unique(others[found] & shadow.format.masks.line, return_index=True, return_counts=True)
        for at, count in zip(found[firsts], counts.tolist(), strict=True):
            pair = self._pair(machine, access, verbs, cells[at], others[at], stamps[at])
            lines, name = [each.source_line for each in pair.accesses], access.binding.variable.name
            say = partial(_in_words, kind, pair, shadow.behind_wrong_barrier.get(lines[0]))
            self._findings.add(kind, pair.pass_index, name, lines, count, kind == hazards.RACE, say, pair.accesses)


def _in_words(kind: str, pair: Meeting, wrong_barrier: str | None) -> str:
    if kind == hazards.SAME_VALUE:
        return f"Racing writes to {pair.words}. They write the same value, so the result is not affected here."
    if any(each.verb == _LANE for each in pair.accesses):
        return (
            f"Race on {pair.words}. A write to one lane may rewrite the whole vector, as it does on Metal. "
            "Use an array of scalars."
        )
    if len(set(pair.workgroups)) > 1:
        return f"Race on {pair.words}. No barrier orders two workgroups: use atomics, or another pass."
    if wrong_barrier:
        limit = "other subgroups" if wrong_barrier == "subgroupBarrier" else f"{pair.space} memory"
        return f"Race on {pair.words}. The barrier between does not order {limit}, as `{BARRIERS[pair.space]}` would."
    return f"Race on {pair.words}, with no barrier between."
