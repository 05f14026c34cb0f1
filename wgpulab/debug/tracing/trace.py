"""Questions about one run of a shader. Each is answered by simulating it again, with a recorder of its own."""

import math
import operator
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...check.launch import JobLaunch
from ...check.results.report import Report
from ...core.drawing import Drawable
from ...core.dtypes import Array
from ...core.errors import InputError, UnsupportedError, brief, unknown
from ...program import Tensor
from ...runtime.simulated import SimulatedAdapter
from ...simulator.arithmetic import Special, Specials
from ...simulator.hazards import Hazard
from ...simulator.lines import line_in_words, users_line
from ...simulator.machine import Thread, Watcher
from ...simulator.memory import Region
from ...simulator.recorders.iterations import AccessRecorder, ValueRecorder, assigned, changes, held_type, in_scope
from ...simulator.recorders.lineage import Lineage
from ...simulator.recorders.writers import Write
from ...simulator.sanitizer.trials import extent, trial
from ...simulator.simulation import SAMPLE, programs_of
from ...simulator.statements import Program
from ...wgsl import syntax, types
from ...wgsl.syntax import Declaration
from .answers import Access, Accesses, Origin, Values
from .gpu_values import GpuValues
from .replay import Replay, within_budget
from .timeline import Timeline
from .workgroup_memory import WorkgroupMemory, barrier_of

MOST_PASSES_SHOWN = 4


def trace(report: Report, *, on_gpu: bool = False) -> "Trace":
    """Look inside a shader's run: its threads, its variables and its memory accesses.

    It works on your kernels and on the library's. The shader runs unchanged in the simulator, which flushes subnormals
    if the Report's adapter does, and has subgroups of the same size. Every answer says whose values it holds.

    Parameters:
        report: A Report from `wl.check`. One from an engine cannot be traced.
        on_gpu: Whether the Report's adapter is to record its own values. `values` then gives those, and the Trace
            names the first line at which they depart from the simulator's. Its other answers are still simulated.

    Returns:
        A Trace, which answers each question by simulating the shader again.

    Examples:
        >>> origin = wl.trace(wl.check("ReduceSum", shape=(4, 6), axes=[1])).origin((2, 0))
        >>> origin.offsets[0].tolist()
        [12, 13, 14, 15, 16, 17]
    """
    if not isinstance(report, Report) or report.launch is None:
        raise InputError(f"wl.trace takes a Report from wl.check, which has a shader to run; got {brief(report)}.")
    if not isinstance(report.launch, JobLaunch):
        raise UnsupportedError(f"{report.variant} keeps its buffers to itself, so it cannot be traced.", "engine")
    if not report.launch.passes:
        raise UnsupportedError("No shader runs in this case, so there is nothing to trace.")
    if on_gpu and isinstance(report.launch.adapter, SimulatedAdapter):
        raise UnsupportedError("This Report is the simulator's, so no GPU can record its values.", "on_gpu")
    return Trace(report, on_gpu)


class Trace(Drawable):
    """One run of a shader in the simulator. `wl.trace` returns one.

    In a notebook it draws the hazards, the first mismatch, workgroup memory and every memory access. Each answer
    draws itself too.

    Attributes:
        report: The Report that is traced.

    Examples:
        >>> row_sums = wl.Kernel('''@group(0) @binding(0) var<storage, read> x: array<f32>;
        ...     @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        ...     @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) row: u32) {
        ...         var sum = 0.0;
        ...         for (var k = 0u; k < 7; k++) {
        ...             sum += x[row * 8 + k];
        ...         }
        ...         y[row] = sum;
        ...     }''').as_op("ReduceSum")
        >>> trace = wl.trace(wl.check(row_sums, np.ones((32, 8), np.float32), axes=[1]))
        >>> trace.origin((5, 0))
        y[5, 0] is written by thread 5 of workgroup 0 at line 8, from x[5, 0:7].
        >>> trace.values("sum", line=6).of(thread=5).tolist()
        [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]
        >>> trace.accesses()[0]
        line 6 reads x[row * 8 + k]: not coalesced: 8 times the memory traffic
    """

    def __init__(self, report: Report, on_gpu: bool = False) -> None:
        assert report.launch
        self.report, self._job = report, report.launch.of_job().job
        self.passes = self._job.passes
        self.replay = Replay(self._job, report.launch.adapter)
        self.gpu, self._on_gpu = GpuValues(self.replay, report.launch.of_job().executor.run), on_gpu

    @cached_property
    def departure(self) -> str:
        """With `on_gpu`, where the GPU departs from the simulator, in the workgroup that wrote the first mismatch."""
        if not self._on_gpu:
            return ""
        if not (running := [at for at, each in enumerate(self.passes) if 0 not in each.grid]):
            return "No thread runs, so the GPU has nothing to record."
        at, workgroup = running[-1], 0
        for each in self.report.mismatches(1):
            offset = _offset(each.index, self._job.outputs[each.output].shape, "index", "C")
            write = self.replay.whole(each.output)[0].of(offset)
            at, workgroup = (write.pass_index, write.workgroup) if write else (at, workgroup)
        return f"Workgroup {workgroup}: {self.gpu.compare(at, workgroup).sentence}"

    @cached_property
    def _overview(self) -> tuple[list[Special], list[Hazard], str, bool]:
        specials = Specials(self._job, self.replay.options.flush)
        run = trial(self._job, self.replay.options, SAMPLE, specials)
        return list(specials.found.values()), run.hazards, extent(run), run.simulation.is_whole

    @property
    def specials(self) -> list[Special]:
        """The first line that makes a NaN, the first that makes an infinity, and the first that meets a subnormal."""
        return self._overview[0]

    @property
    def hazards(self) -> list[Hazard]:
        """The Report's hazards. A check does not examine the library's kernels, so for those they come from one run."""
        return self.report.hazards if self.report.examined else self._overview[1]

    @property
    def examined(self) -> str:
        """How much of the run was searched for `specials`, in a sentence."""
        return self._overview[2]

    @property
    def is_small(self) -> bool:
        """Whether all of it can be simulated within the usual budget."""
        return self._overview[3]

    def origin(self, index: int | Sequence[int], output: int = 0) -> Origin:
        """Find the thread and the line that wrote an element, and the input elements that it was computed from.

        A value that only branches choose, such as an ArgMax, is put down to the elements that those branches tested.
        Narrow elements that the shader loads as one word count together.

        Parameters:
            index: The element's index, or its flat offset.
            output: Which of the op's outputs it is in, counting from 0.

        Examples:
            >>> wl.trace(wl.check("Transpose", shape=(2, 3))).origin((0, 1)).offsets[0].tolist()
            [3]
        """
        tensor = self._job.outputs[_position(output, len(self._job.outputs), "output")]
        offset = _offset(index, tensor.shape, "index", "C")
        first, end = offset * tensor.dtype.bits, (offset + 1) * tensor.dtype.bits
        simulation = self.replay.simulation(None)
        name = simulation.name_of(tensor.storage) or "output"
        element = f"{name}{list(map(int, np.unravel_index(offset, tensor.shape))) or ''}"
        if (write := self.replay.whole(output)[0].of(offset)) is None:
            return Origin(element, None, None, None, {}, {}, {}, "")
        cell_bits = 8 * simulation.regions[tensor.storage].cell
        cells = slice(first // cell_bits, -(-end // cell_bits))
        sources = self._sources(write, tensor, cells, False) or self._sources(write, tensor, cells, True)
        names = {each: simulation.name_of(each) for each in sources}
        place = line_in_words(self._job, write.pass_index, write.line)
        times = f"written {write.count:,} times, last" if write.count > 1 else "written"
        times = times if write.count else "never changed, but touched"
        thread = Thread(self._triple(write.workgroup, write.pass_index), write.thread)
        return Origin(
            element,
            thread,
            self.replay.users_line(write.pass_index, write.line),
            write.pass_index,
            {names[each]: _indices(offsets, each.shape) for each, offsets in sources.items()},
            {at: offsets for each, offsets in sources.items() for at in self._positions_in_case(each)},
            {names[each]: each.shape for each in sources},
            f"{times} by {thread} at {place}",
            users_line(self.passes[write.pass_index], write.line)[0],
        )

    def _sources(self, write: Write, output: Tensor, cells: slice, decisions: bool) -> dict[Tensor, Array]:
        lineage = Lineage(decisions)
        simulation = self.replay.simulation(lineage)
        inputs = {x: buffer for buffer, x in simulation.regions.items() if isinstance(buffer, Tensor) and x.is_filled}
        lineage.watch(inputs)
        # Only through atomics can one workgroup rightly depend on another.
        is_alone = not any(name.startswith("atomic") for name in simulation.programs[write.pass_index].builtins)
        with within_budget():
            simulation.run(only=(write.pass_index, write.workgroup) if is_alone else None)
        taints = simulation.regions[output.storage].taints
        found = lineage.sources([] if taints is None else taints[cells])
        offsets = {inputs[region]: _elements(each, region, inputs[region]) for region, each in found.items()}
        return {tensor: each for tensor, each in offsets.items() if each.size}

    def _positions_in_case(self, tensor: Tensor) -> list[int]:
        held, given = self._job.contents(tensor), self.report.case.inputs if self.report.case else ()
        return [at for at, x in enumerate(given) if isinstance(held, np.ndarray) and np.may_share_memory(held, x)]

    def variables(self, pass_index: int = 0) -> list[tuple[str, int]]:
        """List the name and the line of each declaration and assignment that `values` can show.

        Parameters:
            pass_index: Which pass to look at, counting from 0.

        Examples:
            >>> trace = wl.trace(wl.check("Hardmax", variant="naive"))
            >>> "best" in [name for name, line in trace.variables()]
            True
        """
        found = [
            (name, self._line_of(pass_index, statement))
            for function in self._program(pass_index).functions
            for statement in function.walk()
            if (variable := assigned(statement)) and _is_own(variable)
            for name in _members(variable.name, held_type(variable))
        ]
        return list(dict.fromkeys(found))

    def values(self, name: str, line: int | None = None, *, workgroup: Any = 0, pass_index: int = 0) -> Values:
        """Record a variable in every thread of a workgroup, each time that they pass a line.

        Parameters:
            name: The variable's name. A struct's member is named as in "point.x".
            line: The line. The value is the one after the line's statement, or on a loop's line, the one before each
                iteration. Without a line, it is recorded wherever the variable is declared or assigned, and after each
                statement that passes a pointer to it. With `on_gpu`, the line must assign to it, and for an array
                the value is that of the item which is assigned.
            workgroup: Which workgroup to watch, as its (x, y, z) or as a flat number.
            pass_index: Which pass to watch, counting from 0.

        Examples:
            >>> trace = wl.trace(wl.check("Hardmax", [1.0, 5.0, 2.0], variant="naive"))
            >>> trace.values("best").of(thread=0).tolist()
            [1.0, 5.0]
        """
        shader, (first, *path) = self._program(pass_index), str(name).split(".")
        places = [(statement, x) for statement, x in in_scope(shader, first) if _is_own(x)]
        if not places:
            known = [x.name for each in shader.functions for x in each.fields]
            raise unknown("variable", first, [*known, *(x for x, _ in self.variables(pass_index))], "name")
        if line is not None:
            lines = [self._line_of(pass_index, statement) for statement, _ in places]
            if line not in lines:
                nearest = f"It can be seen at lines {brief(sorted(set(lines)))}."
                raise InputError(
                    f"No statement starts at line {brief(line)} with `{first}` in scope. {nearest}", "line"
                )
            places = [place for place, own in zip(places, lines, strict=True) if own == line]
        places = [place for place in places if changes(*place)] or places[:1]
        chosen = {statement: (x, _member_positions(name, held_type(x), path)) for statement, x in places}
        number = self._workgroup(workgroup, pass_index)

        def simulated(statements: Iterable[syntax.Statement]) -> Values:
            recorder = ValueRecorder(pass_index, number, {each: chosen[each] for each in statements})
            self._run_for(recorder, pass_index, number)
            rows = recorder.iterations
            array, active = rows.stacked(math.prod(shader.shape))
            lines = [self.replay.users_line(pass_index, each) for each in rows.lines]
            shaped = array[..., 0] if array.shape[-1] == 1 else array
            return Values(name, self._triple(number, pass_index), shaped, active, lines, rows.count, rows.loops)

        if not self._on_gpu:
            return simulated(chosen)
        # The GPU records what a statement assigns. That may be another member, and a bare `var` assigns nothing.
        targets = {x: _members_assigned(x) for x in chosen if any(x.expressions) or line is not None}
        targets = {x: own for x, own in targets.items() if own[: len(path)] == path[: len(own)]}
        both = self.gpu.compare(pass_index, number)
        starts = {each.start for each in (*both.simulated, *both.on_gpu)}
        kept = {x for x, own in targets.items() if x.start in starts and assigned(x) is chosen[x][0] and own >= path}
        found = replace(simulated(kept), unrecorded=sorted(set(simulated(targets.keys() - kept).lines)))
        starts = {each.start for each in kept}
        return self.gpu.in_place_of(found, (each for each in both.on_gpu if each.start in starts), pass_index)

    def accesses(self, *, workgroup: Any = 0, pass_index: int = 0) -> Accesses:
        """Record each read and write of storage and workgroup memory by one workgroup, with the threads' addresses.

        Parameters:
            workgroup: Which workgroup to watch, as its (x, y, z) or as a flat number.
            pass_index: Which pass to watch, counting from 0.

        Examples:
            >>> trace = wl.trace(wl.check("Relu", shape=64, variant="naive"))
            >>> {access.summary for access in trace.accesses()}
            {'coalesced'}
        """
        threads, number = math.prod(self._program(pass_index).shape), self._workgroup(workgroup, pass_index)
        self._run_for(recorder := AccessRecorder(pass_index, number), pass_index, number)
        found = Accesses()
        for each in sorted(recorder.found.values(), key=lambda each: each.line):
            if each.iterations.rows:
                addresses, active = each.iterations.stacked(threads)
                line, variable = self.replay.users_line(pass_index, each.line), each.variable
                mapped = np.where(active, addresses[..., 0], -1)
                place = line, each.text, variable.name, variable.space
                found.append(Access(*place, each.verb, each.width, mapped, each.iterations.loops))
        return found

    def memory(
        self, *, workgroup: Any = 0, thread: int = 0, buffers: bool = False, pass_index: int = 0
    ) -> WorkgroupMemory:
        """Record workgroup memory at each barrier, with the threads that read and write each item.

        Parameters:
            workgroup: Which workgroup to watch, as its (x, y, z) or as a flat number.
            thread: The thread whose reads and writes stand out in the picture, by its `local_invocation_index`.
            buffers: Whether to take in the storage buffers too, as far as they hold at most 16 KiB.
            pass_index: Which pass to watch, counting from 0.

        Examples:
            >>> trace = wl.trace(wl.check("ReduceSum", shape=256, variant="plain"))
            >>> print(str(trace.memory().barriers[1]).partition(". ")[2])
            partial: 256 items read by 128 threads, 128 items written by 128 threads.
        """
        shader = self._program(pass_index)
        chosen = _position(thread, math.prod(shader.shape), "thread")
        timeline = Timeline(self.replay, pass_index, self._workgroup(workgroup, pass_index), 0, buffers=buffers)
        kept = [number for number, phase in enumerate(timeline.phases) if phase.usages]
        barriers = [barrier_of(timeline, number, self.passes[pass_index]) for number in kept]
        return WorkgroupMemory(barriers, len(timeline.phases), chosen)

    def _run_for(self, recorder: Watcher, pass_index: int, workgroup: int) -> None:
        self.replay.run_for(self.replay.simulation(recorder), pass_index, workgroup)

    def _triple(self, workgroup: int, pass_index: int) -> tuple[int, int, int]:
        x, y, z = map(int, np.unravel_index(workgroup, self.passes[pass_index].grid, order="F"))
        return x, y, z

    def _program(self, pass_index: int) -> Program:
        return programs_of(self._job)[_position(pass_index, len(self.passes), "pass_index")]

    def _workgroup(self, given: Any, pass_index: int) -> int:
        padded = (*given, 0, 0)[: max(len(given), 3)] if isinstance(given, tuple | list) else given
        return _offset(padded, self.passes[pass_index].grid, "workgroup", "F")

    def _line_of(self, pass_index: int, node: syntax.Node) -> int:
        return self.replay.users_line(pass_index, self._program(pass_index).module.source.position(node.start)[0])

    def __repr__(self) -> str:
        lines = [
            f"Trace. {self.examined}",
            *filter(None, [self.departure]),
            *map(str, self.hazards),
            *map(repr, self.specials),
        ]
        for at, each in enumerate(self.passes[:MOST_PASSES_SHOWN]):
            lines += [f"Pass {at + 1}: {each.name}"] if len(self.passes) > 1 else []
            lines += [repr(self.accesses(pass_index=at))] if 0 not in each.grid else []
        return "\n".join(lines)


def _position(given: Any, count: int, name: str) -> int:
    if not isinstance(given, int | np.integer) or not 0 <= given < count:
        raise InputError(f"{name} must be a number from 0 to {count - 1}, not {brief(given)}.", name)
    return int(given)


def _offset(given: Any, shape: tuple[int, ...], name: str, order: Any) -> int:
    """Turn a flat offset or an index into an offset. Negative numbers count from the end."""
    sizes = shape if isinstance(given, Iterable) else (math.prod(shape),)
    with suppress(TypeError, ValueError):
        parts = list(map(operator.index, given if isinstance(given, Iterable) else [given]))
        index = [at + size if at < 0 else at for at, size in zip(parts, sizes, strict=True)]
        return int(np.ravel_multi_index(index, sizes, order=order)) if sizes else 0
    raise InputError(f"{name} must lie inside {shape}, and {brief(given)} does not.", name)


def _elements(cells: Array, region: Region, tensor: Tensor) -> Array:
    cell_bits, bits = 8 * region.cell, tensor.dtype.bits
    offsets = np.unique((cells * cell_bits // bits)[:, None] + np.arange(max(cell_bits // bits, 1)))
    return offsets[offsets < tensor.size]


def _indices(offsets: Array, shape: tuple[int, ...]) -> Array:
    return np.stack(np.unravel_index(offsets, shape), 1) if shape else np.zeros((len(offsets), 0), int)


def _is_own(variable: Declaration) -> bool:
    """Whether a workgroup has its own. What a buffer holds is seen in a Report."""
    space = variable.type.space if isinstance(variable.type, types.Pointer) else variable.space
    return space != "storage"


def _members_assigned(statement: syntax.Statement) -> list[str]:
    """Give the members that an assignment's target names, such as `a` and `x` for `s.a[i].x`."""
    node, names = statement.target if isinstance(statement, syntax.Assignment) else None, list[str]()
    while isinstance(node, syntax.Member | syntax.Index):
        names = [node.name, *names] if isinstance(node, syntax.Member) else names
        node = node.base
    return names


def _innermost(of: types.Type) -> types.Type:
    return _innermost(of.item) if isinstance(of, types.Array) else of


def _members(name: str, of: types.Type) -> list[str]:
    if not isinstance(struct := _innermost(of), types.Struct):
        return [name]
    return [each for member, inner in struct.members.items() for each in _members(f"{name}.{member}", inner)]


def _member_positions(name: str, of: types.Type, path: Sequence[str]) -> list[int]:
    if name not in (choices := _members(name.partition(".")[0], of)):
        raise InputError(f"{brief(name)} cannot be shown. Choose {', '.join(choices)}.", "name")
    positions = []
    for member in path:
        struct = _innermost(of)
        assert isinstance(struct, types.Struct)
        positions.append(struct.positions[member])
        of = struct.members[member]
    return positions
