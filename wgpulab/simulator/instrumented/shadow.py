"""Runs a pass so that it watches its own accesses, and names the workgroups that the simulator should look at.

shaders/instrumented/shadow.wgsl explains the shadow memory.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.dtypes import Array
from ...core.errors import UnsupportedError
from ...core.shapes import ceil_div, round_up
from ...program.job import Job, Slot
from ...program.templates import expand
from ...program.tensor import Buffer, Tensor
from ...wgsl import syntax, types
from ...wgsl.syntax import Declaration
from .. import hazards
from ..memory import Extent
from ..sanitizer.races import commuting_class
from ..simulation import bound_variables, programs_of, values_in
from ..stages import Stage
from ..waivers import is_waived
from .accesses import SHARED, Accesses, Touch
from .probes import BEGIN, Probes, free_bindings

# A workgroup raises these flags. Junk is what nothing has written, or what lies past a buffer's values.
RACE, OUT_OF_BOUNDS, READS_JUNK, MEETING, DIVERGED = 1, 2, 4, 8, 16
_FRESH = 2
_WORKGROUP_BITS = 25


@dataclass(frozen=True)
class Seen:
    flags: Array  # These are for each workgroup.
    suspects: Array  # Those that race on one cell are neighbours here.
    meeting: Array  # The atomics of these meet others.
    ran: set[syntax.Statement]
    unwritten: dict[Buffer, Array]


class _Cells(NamedTuple):
    """A variable's cells have `size` bytes each, and are numbered from `first` on."""

    first: int
    size: int


def unwritten_at_first(job: Job) -> dict[Buffer, Array]:
    """Mark each half of a word that the host does not fill."""
    return {each: np.ones(ceil_div(each.nbytes, 2), bool) for each in job.buffers if job.contents(each) is None}


def _cell_size(of: types.Type) -> int:
    """Give the most bytes that are always touched together. A write to a lane counts for the whole vector."""
    match of:
        case types.Struct():
            return math.gcd(of.size, *of.offsets.values(), *map(_cell_size, of.members.values()))
        case types.Array(item) | types.Matrix(item):
            return math.gcd(item.stride, _cell_size(item))
    return of.stride


def watch(stage: Stage, unwritten: Mapping[Buffer, Array], workgroup_bytes: int, subgroup_size: int = 32) -> Seen:
    """Raise an Error if the pass cannot watch itself."""
    rewrite = _WatchingPass(stage, unwritten, workgroup_bytes, subgroup_size)
    found, shadow = rewrite.run(1, not stage.is_last)
    ran, found = found[: rewrite.coverage_words], found[rewrite.coverage_words :].reshape(-1, 4)
    flags = found[:, 0] | np.where(found[:, 1] & found[:, 1] >> 16, DIVERGED, 0)
    keys = found[:, 2:]
    if keys.any():  # The first to touch a cell saw no conflict, but it does in a second run on the same shadow.
        keys = rewrite.run(2, False)[0][rewrite.coverage_words :].reshape(-1, 4)[:, 2:]

    def listed(key: Array, flagged: Array) -> Array:
        chosen = np.flatnonzero(key | flagged)
        return chosen[np.argsort(~key[chosen], kind="stable")]

    steps = programs_of(stage.job)[stage.pass_index].steps
    reached = {each for at, each in enumerate(steps) if ran[at // 32] >> at % 32 & 1}
    suspects, meeting = listed(keys[:, 0], flags & ~MEETING), listed(keys[:, 1], flags & MEETING)
    return Seen(
        flags, suspects, meeting, reached, {**unwritten, **({} if shadow is None else rewrite.unwritten_in(shadow))}
    )


class _WatchingPass:
    def __init__(self, stage: Stage, unwritten: Mapping[Buffer, Array], workgroup_bytes: int, lanes: int) -> None:
        self._stage, self._workgroups = stage, math.prod(stage.one_pass.grid)
        self._shader = shader = programs_of(stage.job)[stage.pass_index]
        slots = {x: slot for x, slot in bound_variables(stage.job, stage.pass_index) if x.space == "storage"}
        self._buffers = {x: slot.resource for x, slot in slots.items() if isinstance(slot.resource, Tensor)}
        is_aliased = any(list(self._buffers.values()).count(each) > 1 for each in stage.writable)
        if is_aliased or "subgroupBarrier" in shader.builtins or self._workgroups >> _WORKGROUP_BITS:
            raise UnsupportedError("This pass cannot watch itself.")
        self._extents = {x: Extent(x, values_in(slot)) for x, slot in slots.items()}
        self._unwritten = {x: unwritten[y] for x, y in self._buffers.items() if y in unwritten and unwritten[y].any()}
        self._cells: dict[Declaration, _Cells] = {}
        used = dict.fromkeys(SHARED, 0)
        for each in (x for x in shader.variables if x.space in SHARED and (x.access != "read" or x in self._unwritten)):
            size = shader.cell_size(each) if "subgroupMatrixStore" in shader.builtins else _cell_size(each.type)
            if size < 2:
                raise UnsupportedError("A pass that stores single bytes cannot watch itself.")
            self._cells[each] = _Cells(used[each.space], size)
            used[each.space] += ceil_div(each.type.size + (values_in(slots[each]) if each in slots else 0), size)
        own_bytes = sum(round_up(each.type.size, 16) for each in shader.variables if each.space == "workgroup")
        is_near = own_bytes + round_up(4 * used["workgroup"], 16) <= workgroup_bytes
        self._words = 2 * used["storage"] + (0 if is_near else used["workgroup"] * self._workgroups)
        self.coverage_words = ceil_div(len(shader.steps), 32)
        self._bindings = list(itertools.islice(free_bindings(stage.one_pass), 2))
        self._source = self._with_probes() + expand(
            "instrumented/shadow.wgsl",
            bindings=self._bindings,
            lanes=shader.subgroup_size or stage.one_pass.subgroup_size or lanes,
            near=used["workgroup"] * is_near,
            storage_words=2 * used["storage"],
            workgroup_cells=used["workgroup"],
            coverage_words=self.coverage_words,
            **{"FRESH": _FRESH, "RACE": RACE, "READS_JUNK": READS_JUNK, "WORKGROUP_BITS": _WORKGROUP_BITS},
        )

    def _with_probes(self) -> str:
        shader, probes = self._shader, Probes(self._shader.module)
        for at, each in enumerate(shader.steps):
            probes.replace(each.start, each.start, f"wgpulab_ran{at // 32} |= {1 << at % 32}u; ")
        Accesses(shader, probes, self._extents, self._check, f"wgpulab_flags |= {OUT_OF_BOUNDS}u;").add_probes()
        for call in self._builtin_calls:
            if call.callee.text in ("workgroupBarrier", "storageBarrier"):
                probes.replace(call.start, call.start, "wgpulab_")
            elif call.callee.text == "workgroupUniformLoad":
                probes.on(call, "wgpulab_after_workgroup_barrier();")
        probes.on_entry(shader.entry, self._stage.one_pass.grid, BEGIN, "wgpulab_end();")
        return probes.text() + "\n"

    @cached_property
    def _builtin_calls(self) -> list[syntax.Call]:
        return [call for each in self._shader.functions for call in each.calls if not call.callee.declaration]

    def _flag_for(self, node: syntax.Node, variable: Declaration) -> int:
        """Give what a conflict with this access means, or 0 if it means nothing."""
        if not isinstance(node, syntax.Call) or node.callee.text.startswith("subgroupMatrix"):
            line = self._shader.module.source.position(node.start)[0]
            return 0 if is_waived(self._stage.one_pass, hazards.RACE, line) else RACE
        # A uniform load stands between two barriers, and atomic calls of one class give the same in any order.
        atomics = [each for each in self._builtin_calls if each.callee.text.startswith("atomic")]
        own = [x for x in atomics if (root := x.arguments[0].root) and (root is variable or root.kind == "field")]
        classes = {commuting_class(x.callee.text[len("atomic") :], x not in self._shader.unused_results) for x in own}
        return MEETING if node in atomics and (len(classes) > 1 or None in classes) else 0

    def _check(self, touch: Touch) -> str:
        node, variable, size, reads, writes = touch
        checks, flag = "", self._flag_for(node, variable)
        if (extent := self._extents.get(variable)) and extent.reaches_padding:
            checks = f"if offset + {size}u > {extent.size}u {{ wgpulab_flags |= {READS_JUNK}u; }} "
        if not (cells := self._cells.get(variable)) or not (flag or variable in self._unwritten):
            return checks
        # As in the simulator, a word that packs narrower values may be read to change a part of it.
        buffer, scalar = self._buffers.get(variable), variable.type.scalar
        is_packed = buffer and buffer.dtype.bits < 32 and scalar and scalar.is_integer
        reading = f"{str(reads and not is_packed).lower()}, " * (variable.space == "storage")
        cell, count = f"{cells.first}u + offset / {cells.size}u + k", ceil_div(size, cells.size)
        call = f"wgpulab_in_{variable.space}({cell}, {reading}{writes:d}u, {flag}u);"
        return checks + (f"for (var k = 0u; k < {count}u; k++) {{ {call} }}" if count > 1 else f"let k = 0u; {call}")

    def _fresh_words(self, shadow: Array, variable: Declaration) -> tuple[Array, int]:
        """Give the words that say if a buffer's cells are fresh, and how many halves of a word a cell has."""
        first, size = self._cells[variable]
        return shadow[2 * first :: 2][: ceil_div(2 * len(self._unwritten[variable]), size)], size // 2

    def unwritten_in(self, shadow: Array) -> dict[Buffer, Array]:
        found: dict[Buffer, Array] = {}
        for variable, before in self._unwritten.items():
            words, halves = self._fresh_words(shadow, variable)
            found[self._buffers[variable]] = before & (words & _FRESH).astype(bool).repeat(halves)[: len(before)]
        return found

    def run(self, times: int, wants_shadow: bool) -> tuple[Array, Array | None]:
        """Run the pass so many times on one shadow, each from the same buffers. Give the findings and the shadow."""
        job, one_pass, start = self._stage.job, self._stage.one_pass, np.zeros(max(self._words, 1), np.uint32)
        for variable, halves in self._unwritten.items():
            words, step = self._fresh_words(start, variable)
            words[:] = np.logical_or.reduceat(halves, np.arange(0, len(halves), step)) * _FRESH
        shadow = Tensor.holding(start)
        findings = Tensor.holding(np.zeros(self.coverage_words + 4 * self._workgroups, np.uint32))
        added = [Slot(0, number, "storage", x) for number, x in zip(self._bindings, (shadow, findings), strict=True)]
        passes = []
        for _ in range(times):
            copies: dict[object, Tensor] = {x: replace(x, data=job.contents(x)) for x in self._stage.writable}
            slots = [replace(each, resource=copies.get(each.resource, each.resource)) for each in one_pass.slots]
            passes.append(replace(one_pass, source=self._source, slots=(*slots, *added), origins=()))
        wanted = [findings, shadow] if wants_shadow and self._unwritten else [findings]
        found, *others = (each.array for each in self._stage.run(replace(job, passes=passes, outputs=wanted)))
        return found, next(iter(others), None)
