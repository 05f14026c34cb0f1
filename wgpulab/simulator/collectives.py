"""The built-ins through which threads meet: atomics, barriers and subgroup operations."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..wgsl import syntax, types
from .machine import Machine, Operation
from .memory import fields_of
from .references import Shared
from .values import Data, Join, Lanes, Tree, aligned

_COMBINERS: dict[str, Any] = {
    "Add": np.add,
    "Sub": np.add,
    "Mul": np.multiply,
    "Max": np.fmax,
    "Min": np.fmin,
    "And": np.bitwise_and,
    "All": np.logical_and,
    "Or": np.bitwise_or,
    "Any": np.logical_or,
    "Xor": np.bitwise_xor,
    "Exchange": lambda old, new: new,
    "Store": lambda old, new: new,
}
_BARRIERS = {
    "workgroupBarrier": ("workgroup",),
    "storageBarrier": ("storage",),
    "textureBarrier": (),
    "subgroupBarrier": ("workgroup", "storage"),
}
# The lane whose value each lane takes, from its own number and the second argument.
_SOURCES: dict[str, Callable[[Data, Data], Data]] = {
    "subgroupBroadcast": lambda lane, n: n,
    "subgroupShuffle": lambda lane, n: n,
    "subgroupShuffleUp": np.subtract,
    "subgroupShuffleDown": np.add,
    "subgroupShuffleXor": np.bitwise_xor,
    "quadBroadcast": lambda lane, n: (lane & ~3) + n,
    "quadSwapX": lambda lane, n: lane ^ 1,
    "quadSwapY": lambda lane, n: lane ^ 2,
    "quadSwapDiagonal": lambda lane, n: lane ^ 3,
}
_SPURIOUS_SHARE = 0.5


def collective(node: syntax.Call, is_used: bool) -> Callable[..., Tree]:
    """What a call does, given the machine and its arguments. `is_used` is whether its result is."""
    name = node.callee.text
    if name in _BARRIERS:
        return lambda machine: machine.synchronize(node, _BARRIERS[name])
    if name == "arrayLength":
        return lambda machine, array: Lanes(np.array([[array.binding.array_length]], np.uint32))
    if name == "workgroupUniformLoad":
        return partial(_uniform_load, node, fields_of(node.type))
    if name.startswith("atomic"):
        return partial(_atomic, node, is_used)
    if name in _SOURCES:
        return partial(_shuffle, node)
    own: dict[str, Callable[..., Lanes]] = {"Elect": _elect, "BroadcastFirst": _first, "Ballot": _ballot}
    return own.get(name.removeprefix("subgroup")) or partial(_reduction, node)


def _uniform_load(node: syntax.Call, fields: Tree, machine: Machine, place: Shared) -> Tree:
    machine.synchronize(node, ("workgroup",))
    value = place.load(machine, node, fields)
    machine.synchronize(node, ("workgroup",))
    return value


def _running(combine: Join, values: Data, rank: Data) -> Data:
    """An inclusive scan of each run. `rank` counts from 0 in each."""
    if combine is np.add and values.dtype.kind in "iu":
        sums = np.cumsum(values, 0, values.dtype)
        return sums - (sums - values)[np.arange(len(rank)) - rank]
    values, gap, longest = values.copy(), 1, rank.max()
    while gap <= longest:
        later = np.flatnonzero(rank >= gap)
        values[later] = combine(values[later - gap], values[later])
        gap *= 2
    return values


def _runs(keys: Data) -> tuple[Data, Data]:
    """Give each of these sorted keys its rank among its equals, and the position of the last of those."""
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    lengths = np.diff(starts, append=len(keys))
    return np.arange(len(keys)) - starts.repeat(lengths), (starts + lengths - 1).repeat(lengths)


def _scattered(machine: Machine, threads: Data, value: Lanes) -> Lanes:
    def spread(data: Data) -> Data:
        whole = np.zeros((len(machine.batch.rows), *data.shape[1:]), data.dtype)
        whole[threads] = data
        return whole

    return value.moved(spread)


def _atomic(node: syntax.Call, is_used: bool, machine: Machine, place: Shared, *operands: Lanes) -> Tree:
    """The threads take their turns in the schedule's order."""
    function, join, region = node.callee.text.removeprefix("atomic"), machine.watcher.join, place.binding.region
    pointer = node.arguments[0].type
    assert isinstance(pointer, types.Pointer) and pointer.target.scalar
    scalar = pointer.target.scalar
    active, outside_taint = place.inside(machine, is_write=function != "Load")
    old, exchanged = Lanes(np.zeros((1, 1), scalar.numpy)), Lanes(np.zeros((1, 1), bool))
    if active:
        access = machine.last_atomic = place.access(node, [scalar, None], active)
        unset = machine.watcher.updates(machine, access, function, operands[-1] if operands else None)
        old = region.load(scalar, access.addresses, join).also_tainted(unset, join)
    if active and operands:
        turns = machine.scheduler.arranged(np.arange(active.count))
        order = turns[np.argsort(active.of(access.addresses)[turns, 0], kind="stable")]
        threads, addresses = active.threads[order], active.of(access.addresses)[order]
        held, *given = (each.moved(lambda x: active.of(x)[order]) for each in (old, *operands))
        rank, last = _runs(addresses[:, 0])
        if function == "CompareExchangeWeak":
            seen, after, won = _compare_exchange(machine, held, given[0], given[1], rank, last)
            exchanged = _scattered(machine, threads, Lanes(won, seen.taint, True))
        else:
            seen, after = _update(function, held, given[0], rank, join)
        is_last = last == np.arange(len(last))
        region.store(scalar, addresses[is_last], after.moved(lambda x: x[is_last]))
        old = _scattered(machine, threads, seen)
    old = old.also_tainted(outside_taint, join)
    machine.scheduler.after_atomic(machine.batch.pass_index, node.start)
    if is_used and function == "Add" and machine.loops and operands[0].data.any():
        machine.scheduler.after_ticket()
    return (old, exchanged) if function == "CompareExchangeWeak" else old


def _update(function: str, held: Lanes, operand: Lanes, rank: Data, join: Join) -> tuple[Lanes, Lanes]:
    """What each thread finds, and what it leaves."""

    def in_order(combine: Join, start: Data, steps: Data) -> tuple[Data, Data]:
        after = combine(start, _running(combine, steps, rank))
        return np.where(rank[:, None] == 0, start, np.roll(after, 1, 0)), after

    combine = _COMBINERS[function]
    seen, after = in_order(combine, held.data, -operand.data if function == "Sub" else operand.data)
    if held.taint is None and operand.taint is None:
        return Lanes(seen, None, True), Lanes(after)
    seen_taint, taint = in_order(combine if function in ("Store", "Exchange") else join, held.taints, operand.taints)
    return Lanes(seen, seen_taint, True), Lanes(after, taint)


def _compare_exchange(
    machine: Machine, held: Lanes, expected: Lanes, new: Lanes, rank: Data, last: Data
) -> tuple[Lanes, Lanes, Data]:
    """Order the exchanges: those that would change nothing go first, then one wins, and the rest find its value."""
    matches = (held.data == expected.data)[:, 0]
    if machine.failures:
        matches &= machine.failures.random(len(matches)) >= _SPURIOUS_SHARE
    changes, own = matches & (new.data != held.data)[:, 0], np.arange(len(rank))
    winner = _running(np.minimum, np.where(changes, own, len(own)), rank)[last]
    has_winner, is_late = winner < len(own), changes & (winner != own)
    winning = new.moved(lambda x: x[np.minimum(winner, len(own) - 1)])

    def after(where: Data) -> Lanes:
        taint = None if held.taint is None and new.taint is None else np.where(where, winning.taints, held.taints)
        return Lanes(np.where(where, winning.data, held.data), taint, True)

    return after(is_late[:, None]), after(has_winner[:, None]), (matches & ~is_late)[:, None]


def _subgroups(machine: Machine) -> tuple[Data, Data, Data]:
    """Give the running threads' lanes, their ranks in their subgroups, and where each subgroup's last is."""
    active = machine.active
    lane = active.of(machine.batch.local) % machine.batch.subgroup_size
    return lane, *_runs(active.threads - lane)


def _elect(machine: Machine) -> Lanes:
    return _scattered(machine, machine.active.threads, Lanes(_subgroups(machine)[1][:, None] == 0))


def _first(machine: Machine, value: Lanes) -> Lanes:
    active, rank = machine.active, _subgroups(machine)[1]
    return _scattered(machine, active.threads, value.moved(lambda x: active.of(x)[np.arange(len(rank)) - rank]))


def _ballot(machine: Machine, predicate: Lanes | None = None) -> Lanes:
    active, (lane, rank, last) = machine.active, _subgroups(machine)
    votes = (predicate or Lanes(np.ones((1, 1), bool))).moved(active.of)
    bits = np.where(votes.data & (lane[:, None] // 32 == np.arange(4)), 1 << lane[:, None] % 32, 0).astype(np.uint32)
    taint = None if votes.taint is None else _running(machine.watcher.join, votes.taint, rank)[last]
    return _scattered(machine, active.threads, Lanes(_running(np.bitwise_or, bits, rank)[last], taint, votes.from_data))


def _reduction(node: syntax.Call, machine: Machine, value: Lanes) -> Lanes:
    name = node.callee.text.removeprefix("subgroup")
    active, (_, rank, last) = machine.active, _subgroups(machine)
    combine = _COMBINERS[name.removeprefix("Inclusive").removeprefix("Exclusive")]

    def across(combine: Join, identity: int, data: Data) -> Data:
        scanned = _running(combine, active.of(data), rank)
        if name.startswith("Exclusive"):
            scanned = np.where(aligned(rank, scanned) == 0, identity, np.roll(scanned, 1, 0))
        elif not name.startswith("Inclusive"):
            scanned = scanned[last]
        return _scattered(machine, active.threads, Lanes(scanned)).data

    compute = partial(across, combine, int(name.endswith("Mul")))
    if machine.arithmetic and value.data.dtype.kind == "f":
        data = machine.arithmetic(machine, Operation(node, compute, node.type.scalar), [value.data])
    else:
        data = compute(value.data)
    return Lanes(data, None if value.taint is None else across(machine.watcher.join, 0, value.taint), value.from_data)


def _shuffle(node: syntax.Call, machine: Machine, value: Lanes, argument: Lanes | None = None) -> Lanes:
    batch, running = machine.batch, machine.active.mask
    lane = batch.local % batch.subgroup_size
    number = machine.steer(node, argument, "an address").astype(np.int64) if argument else None
    wanted = _SOURCES[node.callee.text](lane, number)
    exists = (wanted >= 0) & (wanted < batch.subgroup_size) & (batch.local - lane + wanted < batch.size)
    source = np.where(exists, batch.rows - lane + wanted, batch.rows)
    lacking = running & ~(exists & running[source])
    source = np.where(lacking, batch.rows, source)
    taken = value if len(value.data) == 1 else value.moved(lambda x: x[source])
    taint = machine.watcher.lacks_lane(machine, node, lacking) if lacking.any() else None
    return taken.also_tainted(taint, machine.watcher.join)
