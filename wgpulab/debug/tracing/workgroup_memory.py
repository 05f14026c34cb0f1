"""Workgroup memory at each barrier, as arrays of items with their readers and writers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.drawing import Drawable
from ...core.dtypes import Array
from ...program import Tensor
from ...program.job import Pass
from ...simulator.lines import users_line
from ...simulator.recorders import phases
from ...simulator.statements import Program
from ...simulator.values import Data, layout
from ...wgsl import syntax, types
from ...wgsl.syntax import Declaration
from .timeline import Timeline

_FEWEST_COLUMNS = 4


@dataclass(frozen=True, repr=False, eq=False)
class Snapshot:
    """One array in workgroup memory at one barrier, in the simulator.

    Attributes:
        values: The items. A vector's lanes are a last axis, and of a struct there is only the first member.
        shape: The array's shape. A flat array that is indexed as `row * width + column` has two axes.
        reads: Who has read it since the barrier before, as rows of a thread and an item's flat index.
        writes: The same for writes, atomic ones included.
        space: "workgroup" or "storage".
        races: The flat indices of the items that one thread writes and another touches, with no barrier between.

    Examples:
        >>> trace = wl.trace(wl.check("ReduceSum", np.ones(256, np.float32), variant="plain"))
        >>> snapshot = trace.memory().barriers[-2].arrays["partial"]
        >>> snapshot.reads.tolist(), snapshot.writes.tolist(), float(snapshot.values[0])
        ([[0, 0], [0, 1]], [[0, 0]], 256.0)
    """

    values: Array
    shape: tuple[int, ...]
    reads: Array
    writes: Array
    races: Array
    space: str


@dataclass(frozen=True, repr=False, eq=False)
class Barrier:
    """Workgroup memory as a barrier finds it, in the simulator. The end of the shader counts as one.

    Attributes:
        line: The barrier's line, or None for the end.
        iterations: The iteration of each loop around the barrier, counting from 0.
        arrays: A Snapshot of each variable that has been read or written since the barrier before, by its name.
        number: Its position among the workgroup's barriers.

    Examples:
        >>> wl.trace(wl.check("ReduceSum", shape=256, variant="plain")).memory().barriers[2].iterations
        (1,)
    """

    line: int | None
    iterations: tuple[int, ...]
    arrays: dict[str, Snapshot]
    number: int

    @property
    def place(self) -> str:
        """The line and the iterations, in words."""
        return "the end" if self.line is None else place_in_words(self.line, self.iterations)

    def __repr__(self) -> str:
        def used(verb: str, pairs: Array) -> list[str]:
            threads, items = (len(np.unique(each)) for each in pairs.T)
            return [f"{_count(items, 'item')} {verb} by {_count(threads, 'thread')}"] if threads else []

        lines = (
            f"{name}: {', '.join(used('read', x.reads) + used('written', x.writes))}"
            + (f", with a race on {_count(len(x.races), 'item')}" if len(x.races) else "")
            for name, x in self.arrays.items()
        )
        return f"Up to {self.place}. {'; '.join(lines)}."


@dataclass(frozen=True, repr=False, eq=False)
class WorkgroupMemory(Drawable):
    """A workgroup's memory at each of its barriers, in the simulator. In a notebook it draws itself as a picture.

    Attributes:
        barriers: The barriers in order, leaving out those that follow no access to workgroup memory.
        total: How many there are. At most 128 are kept.
        thread: The thread whose accesses stand out in the picture.

    Examples:
        >>> wl.trace(wl.check("ReduceSum", shape=256, variant="plain")).memory().total
        10
    """

    barriers: Sequence[Barrier]
    total: int
    thread: int

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.barriers)) or "No thread of this workgroup touches workgroup memory."


def place_in_words(line: int, iterations: Sequence[int]) -> str:
    return f"line {line}" + (f", iteration {', '.join(f'{each:,}' for each in iterations)}" if iterations else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def barrier_of(timeline: Timeline, number: int, one_pass: Pass) -> Barrier:
    phase, arrays = timeline.phases[number], {}
    shapes = {region: buffer.shape for buffer, region in timeline.regions.items() if isinstance(buffer, Tensor)}
    for variable, usage in (phase.usages or {}).items():
        binding = usage.binding
        row_length = (shapes.get(binding.region) or (0,))[-1] or _row_length(timeline.shader, variable)
        for name, start, of in _members(variable.name.removesuffix("_words"), 0, variable.type):
            sized = types.Array(of.item, binding.count) if isinstance(of, types.Array) and of.count is None else of
            if (snapshot := _snapshot(usage, start, sized, row_length)) is not None:
                arrays[name] = snapshot
    return Barrier(phase.line and users_line(one_pass, phase.line)[1], phase.iterations, arrays, number)


def _members(name: str, start: int, of: types.Type) -> Iterator[tuple[str, int, types.Type]]:
    if not isinstance(of, types.Struct):
        yield name, start, of
        return
    for member, inner in of.members.items():
        yield from _members(f"{name}.{member}", start + of.offsets[member], inner)


def _snapshot(usage: phases.Usage, start: int, whole: types.Type, row_length: int) -> Snapshot | None:
    item, shape = whole, tuple[int, ...]()
    while isinstance(item, types.Array):
        shape = (*shape, item.count or 1)
        item = item.item
    count = math.prod(shape)
    if len(shape) == 1 and row_length > 1 and count % row_length == 0 and count > row_length:
        shape = count // row_length, row_length

    def accesses(*verbs: str) -> Data:
        pairs = np.concatenate([np.stack(usage.pairs(verb), 1) for verb in verbs]) - [0, start]
        return pairs[(pairs[:, 1] >= 0) & (pairs[:, 1] < whole.size)]

    def by_item(pairs: Data) -> Data:
        return np.stack(np.divmod(np.unique(pairs[:, 0] * count + pairs[:, 1] // item.stride), count), 1)

    reads, writes = by_item(accesses("reads", "loads")), by_item(accesses("writes", "updates"))
    if not len(reads) and not len(writes):
        return None
    # Members of a struct are apart, but a write to one lane may replace its whole vector.
    unit = item.stride if isinstance(item, types.Vector) else 1
    pairs = np.unique(accesses("reads", "writes") // [1, unit] @ [whole.size, 1])
    places, sharers = np.unique(pairs % whole.size, return_counts=True)
    races = np.unique(np.intersect1d(places[sharers > 1], accesses("writes")[:, 1] // unit) * unit // item.stride)

    leaf = layout(item)
    while type(leaf) is tuple:
        leaf = leaf[0]
    scalar, offsets = leaf
    addresses = start + np.arange(count)[:, None] * item.stride + offsets.reshape(-1)[:4]
    values = usage.contents.view("u4" if scalar is types.BOOL else scalar.numpy)[addresses // scalar.size]
    shaped = values.reshape(shape + values.shape[1:] * (values.shape[1] > 1))
    return Snapshot(shaped, shape, reads, writes, races, usage.binding.variable.space)


def _row_length(shader: Program, variable: Declaration) -> int:
    """Find the width of a flat array that the shader indexes as `row * width + column`, or give 0."""
    roots = (x for each in shader.functions for statement in each.walk() for x in statement.expressions if x)
    for node in (each for root in roots for each in root.bottom_up()):
        match node:
            case syntax.Index(index=syntax.Binary(operator="+", left=syntax.Binary(operator="*") as product)):
                widths = [int(x.value[0]) for x in product.operands if x.value is not None]
                if node.root is variable and len(widths) == 1 and widths[0] >= _FEWEST_COLUMNS:
                    return widths[0]
    return 0
