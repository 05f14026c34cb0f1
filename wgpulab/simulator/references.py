"""Places that can be read and written: in a thread's own variables, or in shared memory."""

import abc
from collections.abc import Sequence
from functools import cache, partial
from typing import TypeAlias

import numpy as np

from ..wgsl import syntax, types
from ..wgsl.types import Type
from .machine import Access, Machine, OutOfBounds
from .memory import Binding, fields_of
from .values import Active, Data, Lanes, Tree, aligned, chosen, each_leaf

Position: TypeAlias = int | Data  # an int where all threads agree
_fields_of = cache(fields_of)


class Reference(abc.ABC):
    """An index out of range is replaced by 0, and remembered: only a read or a write through it is a fault."""

    outsides: tuple[OutOfBounds, ...] = ()
    taint: Data = None  # of its indices

    @abc.abstractmethod
    def member(self, whole: types.Struct, name: str) -> "Reference": ...

    @abc.abstractmethod
    def item(self, whole: Type, item: Type, position: Position) -> "Reference": ...

    @abc.abstractmethod
    def _read(self, machine: Machine, node: syntax.Node, fields: Tree, active: Active) -> Tree: ...

    @abc.abstractmethod
    def _write(self, machine: Machine, node: syntax.Node, fields: Tree, value: Tree, active: Active) -> None: ...

    def length(self) -> int:
        """Give the length of the array that is as long as its buffer."""
        raise NotImplementedError

    def leads_to(self, part: "Reference") -> "Reference":
        part.outsides, part.taint = self.outsides, self.taint
        return part

    def swizzled(self, whole: types.Vector, lanes: Sequence[int]) -> "Reference":
        return self.leads_to(Swizzle(self, whole, np.array(lanes)))

    def indexed(
        self, machine: Machine, node: syntax.Index, whole: Type, count: int | None, index: Lanes
    ) -> "Reference":
        given = machine.steer(node.index, index, "an address")
        count = self.length() if count is None else count
        position: Position
        if len(given) == 1:
            position = int(given[0])
            outside = None if 0 <= position < count else np.ones(1, bool)
            position = position if outside is None else 0
        else:
            position = given.astype(np.int64)
            outside = position.view(np.uint64) >= count  # as a negative index is too
            position, outside = (
                (np.where(outside, 0, position), outside) if np.count_nonzero(outside) else (position, None)
            )
        part = self.item(whole, node.type, position)
        if outside is not None and (mask := outside & machine.active.mask).any():
            part.outsides = (
                *self.outsides,
                OutOfBounds(node, node.base, np.broadcast_to(given, mask.shape), count, mask),
            )
        if index.taint is not None:
            part.taint = (
                index.taint[:, 0] if self.taint is None else machine.watcher.join(self.taint, index.taint[:, 0])
            )
        return part

    def inside(self, machine: Machine, is_write: bool) -> tuple[Active | None, Data]:
        """The running threads whose indices are in range, and the taint of what is read."""
        active: Active | None = machine.active
        taint = self.taint
        for outside in self.outsides:
            if active and (mask := outside.mask & active.mask).any():
                if (new := machine.watcher.out_of_bounds(machine, outside._replace(mask=mask), is_write)) is not None:
                    taint = new if taint is None else machine.watcher.join(taint, new)
                active = active.split(mask)[1]
        return active, taint

    def load(self, machine: Machine, node: syntax.Node, fields: Tree) -> Tree:
        if not self.outsides and self.taint is None:
            return self._read(machine, node, fields, machine.active)
        active, taint = self.inside(machine, is_write=False)
        value = self._read(machine, node, fields, active or Active(np.zeros_like(machine.active.mask), 0))
        if active is not machine.active:
            kept = active.mask if active else np.zeros(1, bool)
            value = each_leaf(lambda x: chosen(kept, x, _junk(x.data[:1], machine.junk)), value)
        return each_leaf(lambda x: x.also_tainted(taint, machine.watcher.join), value)

    def store(self, machine: Machine, node: syntax.Node, fields: Tree, value: Tree) -> None:
        """An out-of-bounds write is dropped."""
        if active := self.inside(machine, is_write=True)[0] if self.outsides else machine.active:
            self._write(machine, node, fields, value, active)


def _junk(like: Data, byte: int) -> Lanes:
    if like.dtype == bool:
        return Lanes(np.full(like.shape, byte != 0))
    return Lanes(np.full(like.nbytes, byte, np.uint8).view(like.dtype).reshape(like.shape))


class Swizzle(Reference):
    """Several lanes of a vector. Writing them is writing each in turn."""

    def __init__(self, vector: Reference, whole: types.Vector, lanes: Data) -> None:
        self._vector, self._whole, self._lanes = vector, whole, lanes

    def member(self, whole: types.Struct, name: str) -> Reference:
        raise NotImplementedError

    def item(self, whole: Type, item: Type, position: Position) -> Reference:
        lane = self._lanes[position]
        return self.leads_to(self._vector.item(self._whole, item, int(lane) if type(position) is int else lane))

    def swizzled(self, whole: types.Vector, lanes: Sequence[int]) -> Reference:
        return self.leads_to(Swizzle(self._vector, self._whole, self._lanes[list(lanes)]))

    def _read(self, machine: Machine, node: syntax.Node, fields: Tree, active: Active) -> Tree:
        return self._vector._read(machine, node, _fields_of(self._whole), active).moved(lambda x: x[:, self._lanes])

    def _write(self, machine: Machine, node: syntax.Node, fields: Tree, value: Tree, active: Active) -> None:
        scalar = self._whole.item
        for at in range(len(self._lanes)):
            lane = value.moved(partial(np.take, indices=[at], axis=1))
            self.item(self._whole, scalar, at)._write(machine, node, fields_of(scalar), lane, active)


class Register:
    """One leaf of a variable. It is copied before it is changed in place, unless nothing else holds it."""

    __slots__ = ("is_own", "scope", "value")

    def __init__(self, value: Lanes, scope: Active) -> None:
        self.value, self.scope, self.is_own = value, scope, False  # threads outside the scope never read it


class Private(Reference):
    def __init__(self, registers: Tree, path: Sequence[Position] = (), is_lane: bool = False) -> None:
        self._registers, self._path, self._is_lane = registers, path, is_lane

    @classmethod
    def holding(cls, value: Tree, scope: Active) -> "Private":
        return cls(each_leaf(lambda leaf: Register(leaf, scope), value))

    def whole(self) -> Tree:
        registers = self._registers
        return _shared(registers) if type(registers) is Register else each_leaf(_shared, registers)

    def member(self, whole: types.Struct, name: str) -> Reference:
        return self.leads_to(Private(self._registers[whole.positions[name]], self._path))

    def item(self, whole: Type, item: Type, position: Position) -> Reference:
        return self.leads_to(Private(self._registers, (*self._path, position), isinstance(whole, types.Vector)))

    def _read(self, machine: Machine, node: syntax.Node, fields: Tree, active: Active) -> Tree:
        if not self._path:
            return self.whole()
        varies = any(type(each) is not int for each in self._path)

        def pick(data: Data) -> Data:
            if varies:
                part = data[(machine.batch.rows if len(data) > 1 else 0, *self._path)]
            else:
                part = data[(slice(None), *self._path)].copy()
            return part[:, None] if self._is_lane else part

        return each_leaf(lambda register: register.value.moved(pick), self._registers)

    def _write(self, machine: Machine, node: syntax.Node, fields: Tree, value: Tree, active: Active) -> None:
        def replace(register: Register, new: Lanes) -> None:
            register.value = new if active is register.scope else chosen(active.mask, new, register.value)
            register.is_own = False

        def change(register: Register, new: Lanes) -> None:
            held = register.value
            if not register.is_own or new.data.itemsize > held.data.itemsize:
                held = held.moved(lambda x: x.repeat(len(active.mask) // len(x), 0))
                held.data = held.data.astype(np.result_type(held.data, new.data), copy=False)
                register.value, register.is_own = held, True
            if held.taint is None and new.taint is not None:
                held.taint = held.taints
            is_even = active is register.scope and all(type(each) is int for each in self._path)
            path = self._path if is_even else [x if type(x) is int else active.of(x) for x in self._path]
            key = (slice(None) if is_even else active.threads, *path)
            new = new if is_even or len(new.data) == 1 else new.moved(active.of)
            held.data[key] = new.data[:, 0] if self._is_lane else new.data
            if held.taint is not None:
                held.taint[key] = new.taints[:, 0] if self._is_lane else new.taints
            held.from_data |= new.from_data

        each_leaf(change if self._path else replace, self._registers, value)


def _shared(register: Register) -> Lanes:
    register.is_own = False
    return register.value


class Shared(Reference):
    def __init__(self, binding: Binding, address: Position, lane: tuple[Position, int] | None = None) -> None:
        self.binding, self._address = binding, address
        self._lane = lane  # if it is one: its position, and the vector's length

    def member(self, whole: types.Struct, name: str) -> Reference:
        return self.leads_to(Shared(self.binding, self._address + whole.offsets[name]))

    def item(self, whole: Type, item: Type, position: Position) -> Reference:
        lane = (position, whole.count) if isinstance(whole, types.Vector) else None
        return self.leads_to(Shared(self.binding, self._address + position * item.stride, lane))

    def length(self) -> int:
        return self.binding.count

    def access(self, node: syntax.Node, field: Tree, active: Active) -> Access:
        scalar, offsets = field
        start = np.array([self._address]) if type(self._address) is int else self._address
        addresses = start[:, None] if offsets is None else aligned(start, offsets) + offsets  # type: ignore[index]
        return Access(node, self.binding, scalar, addresses, active)

    def read(self, machine: Machine, access: Access) -> Lanes:
        value = self.binding.region.load(access.scalar, access.addresses, machine.watcher.join)
        if self.binding.variable.space in ("uniform", "immediate"):
            value.from_data = False
            return value
        return value.also_tainted(machine.watcher.reads(machine, access), machine.watcher.join)

    def write(self, machine: Machine, access: Access, value: Lanes) -> None:
        machine.watcher.writes(machine, access, value := machine.watcher.stores(machine, value))
        self.binding.region.store(access.scalar, access.active.of(access.addresses), value.moved(access.active.of))

    def _read(self, machine: Machine, node: syntax.Node, fields: Tree, active: Active) -> Tree:
        return each_leaf(lambda field: self.read(machine, self.access(node, field, active)), fields)

    def _write(self, machine: Machine, node: syntax.Node, fields: Tree, value: Tree, active: Active) -> None:
        def write(field: Tree, new: Lanes) -> None:
            access = self.access(node, field, active)
            if self._lane:
                own, count = np.reshape(self._lane[0], (-1, 1)), self._lane[1]
                steps = (own + np.arange(1, count)) % count - own
                access = access._replace(siblings=access.addresses + steps * access.scalar.size)
            self.write(machine, access, new)

        each_leaf(write, fields, value)
