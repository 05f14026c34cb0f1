"""The Watcher that counts statements, memory accesses and barriers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...wgsl import syntax
from ..machine import Access, Batch, Machine, Watcher
from ..values import Active, Data, Lanes, Tree
from .warps import IDLE, SECTOR_BYTES, Requests, by_warp

READS, WRITES, UPDATES = "reads", "writes", "updates"


class Place(NamedTuple):
    pass_index: int
    node: syntax.Node
    helper_call: syntax.Node | None  # What a generated helper does is put down to its call.


@dataclass
class Traffic:
    """What one read, write or atomic in the source has done."""

    variable: str
    space: str
    verb: str
    size: int  # of the buffer, or of one workgroup's variable
    width: int  # the bytes that one thread moves
    stride: int  # the usual distance in bytes between neighbouring threads, when it first ran
    counts: Counter[str] = field(default_factory=Counter)


def _warps(batch_size: int, active: Active) -> int:
    return int(by_warp(active.mask, batch_size, False).any(1).sum())


def _stride(addresses: Data, active: Active) -> int:
    gaps = np.abs(np.diff(active.of(addresses)[:32, 0]))
    return int(np.sort(gaps)[len(gaps) // 2]) if len(gaps) else 0


class Counting(Watcher):
    def __init__(self) -> None:
        self.steps: defaultdict[Place, Counter[str]] = defaultdict(Counter)
        self.traffic: dict[tuple[Place, str, str], Traffic] = {}
        self._warps = lru_cache(16)(_warps)

    def _step(self, machine: Machine, node: syntax.Node) -> Counter[str]:
        return self.steps[Place(machine.batch.pass_index, node, machine.helper_call)]

    def passes(self, machine: Machine, node: syntax.Node) -> None:
        counts = self._step(machine, node)
        counts["threads"] += machine.active.count
        counts["warps"] += self._warps(machine.batch.size, machine.active)

    def evaluates(self, machine: Machine, node: syntax.Expression, value: Tree) -> None:
        self.passes(machine, node)

    def synchronizes(self, machine: Machine, node: syntax.Call, spaces: Sequence[str]) -> None:
        counts = self._step(machine, node)
        counts["barriers"] += int(machine.active.mask.reshape(-1, machine.batch.size).any(1).sum())
        counts["waiting_warps"] += self._warps(machine.batch.size, machine.active)

    def reads(self, machine: Machine, access: Access) -> None:
        self._count(machine, access, READS)

    def writes(self, machine: Machine, access: Access, value: Lanes) -> None:
        self._count(machine, access, WRITES)

    def updates(self, machine: Machine, access: Access, function: str, operand: Lanes | None) -> None:
        self._count(machine, access, {"Load": READS, "Store": WRITES}.get(function, UPDATES))

    def _count(self, machine: Machine, access: Access, verb: str) -> None:
        if not access.active.count:
            return
        variable, addresses = access.binding.variable, access.addresses.reshape(len(access.addresses), -1)
        width = addresses.shape[1] * access.scalar.size
        key = Place(machine.batch.pass_index, access.node, machine.helper_call), variable.name, verb
        if key not in self.traffic:
            name, stride = variable.name.removesuffix("_words"), _stride(addresses, access.active)
            self.traffic[key] = Traffic(name, variable.space, verb, access.binding.size, width, stride)
        counts, requests = self.traffic[key].counts, _requests(machine.batch, access, addresses)
        counts["asked"] += access.active.count * width
        if variable.space == "workgroup":
            fewest = int(requests.fewest_bank_cycles.sum())
            counts.update(bank_cycles=fewest, conflicts=int(requests.bank_cycles.sum()) - fewest)
        else:
            # Threads that share a word waste nothing, and neither does a warp that asks for less than one sector.
            sectors, worth = requests.sectors, -(-requests.threads * min(access.scalar.size, 4) // SECTOR_BYTES)
            counts.update(sectors=int(sectors.sum()), wasted=int(np.maximum(sectors - worth, 0).sum()))
        if verb == UPDATES:
            distinct = np.unique(access.active.of(addresses)).size
            counts["queued"] += access.active.count - int(
                requests.distinct_words.sum() if variable.space == "workgroup" else distinct
            )


def _requests(batch: Batch, access: Access, addresses: Data) -> Requests:
    words = (addresses >> 2).astype(np.int32)
    if access.scalar.size == 8:
        words = np.concatenate([words, words + 1], 1)
    if not access.active.is_all or len(words) == 1:
        words = np.where(access.active.mask[:, None], words, np.int32(IDLE))
    return Requests(by_warp(words, batch.size, IDLE))
