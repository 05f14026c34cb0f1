"""Draws a Trace and its answers: values by thread and iteration, maps of addresses, and an element's sources."""

import colorsys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...check import advice
from ...core.dtypes import Array
from ...core.errors import Error
from ...debug.tracing.answers import Access, Accesses, Origin, Values
from ...debug.tracing.trace import MOST_PASSES_SHOWN, Trace
from ...debug.tracing.workgroup_memory import WorkgroupMemory, place_in_words
from ...numerics import bits
from ...simulator.profiler.warps import BANKS, SECTOR_BYTES, WARP
from . import cells
from .cells import Cell
from .memory_picture import BARRIERS_SHOWN, memory_html
from .plots import as_png, new_figure
from .rendering import render

_ITERATIONS_SHOWN, _THREADS_SHOWN, _PARTS_SHOWN = 12, 16, 4
_MAP_ROWS, _MAP_COLUMNS = 16, 64
_ACCESSES_SHOWN = 48
_USED = "rgba(240,130,30,0.8)"


@dataclass(frozen=True)
class _Grid:
    title: str
    columns: Sequence[Any]
    rows: Sequence[tuple[str, Sequence[Cell]]]


def _draw(part: str, **context: Any) -> str:
    return render("trace.html", part=part, **context)


def _strip(access: Access) -> list[Cell]:
    """The first warp that is at work, in its first iteration. A colour is a sector, or a bank."""
    iteration = access.addresses[0]
    start = int((iteration >= 0).argmax()) // WARP * WARP
    row, is_banked = iteration[start : start + WARP], access.space == "workgroup"
    groups = row // 4 % BANKS if is_banked else row // SECTOR_BYTES
    hues = {group: at * 0.382 % 1 for at, group in enumerate(dict.fromkeys(groups[row >= 0].tolist()))}

    def cell(thread: int, address: int, group: int) -> Cell:
        if address < 0:
            return Cell(title=f"thread {thread} is idle")
        red, green, blue = (round(255 * each) for each in colorsys.hls_to_rgb(hues[group], 0.55, 0.75))
        title = f"thread {thread}: byte {address}, {'bank' if is_banked else 'sector'} {group}"
        return Cell("", f"rgba({red},{green},{blue},0.7)", title)

    return list(map(cell, range(start, start + len(row)), row.tolist(), groups.tolist()))


def _rows(accesses: Sequence[Access]) -> dict[str, Any]:
    shown = [(each, _strip(each)) for each in accesses[:_ACCESSES_SHOWN]]
    return {"shown": shown, "more": len(accesses) - len(shown)}


def _picture(table: Array, active: Array, label: str, across: str) -> str:
    """Draw every thread and iteration as a picture, where a table would be too large."""
    if table.shape[0] <= _ITERATIONS_SHOWN and table.shape[1] <= _THREADS_SHOWN:
        return ""
    figure, numbers = new_figure(8, 2.4), table.astype(np.float64)
    axes, is_special = figure.subplots(), active & ~np.isfinite(numbers)
    shown = np.ma.masked_array(numbers, ~active | is_special)
    if len(table) == 1:
        axes.plot(shown[0], ".", markersize=4)
        axes.plot(
            threads := np.flatnonzero(is_special[0]),
            [0.95] * len(threads),
            "x",
            color="m",
            transform=axes.get_xaxis_transform(),
        )
    else:
        figure.colorbar(axes.imshow(shown, aspect="auto", interpolation="nearest"), ax=axes)
        axes.imshow(
            np.ma.masked_array(is_special, ~is_special), "cool", vmin=0, vmax=1, aspect="auto", interpolation="nearest"
        )
        axes.locator_params("y", integer=True)
    axes.set(xlabel=across, ylabel="" if len(table) == 1 else "row", title=label)
    return as_png(figure)


def _grid(title: str, table: Array, active: Array, labels: Sequence[str]) -> _Grid:
    """It opens at the first thread that is at work."""
    first = int(active.any(0).argmax()) // _THREADS_SHOWN * _THREADS_SHOWN
    threads = range(first, min(first + _THREADS_SHOWN, table.shape[1]))
    window = np.ascontiguousarray(table[:_ITERATIONS_SHOWN, first : threads.stop])
    kinds = bits.classify(window)
    scale = float(np.abs(cells.ordinary_values(table[active]).astype(float)).max(initial=0))
    rows = [
        (
            labels[iteration],
            [
                cells.value_cell(
                    np.asarray(window[iteration, at]), kinds[iteration, at], (iteration, thread), scale, None
                )
                if active[iteration, thread]
                else Cell(title=f"thread {thread} is idle")
                for at, thread in enumerate(threads)
            ],
        )
        for iteration in range(len(window))
    ]
    return _Grid(title, threads, rows)


def values_html(values: Values) -> str:
    array, labels = values.array, list(map(place_in_words, values.lines, values.iterations))
    if array.ndim > 2 and array.strides[1] == 0 and array[0, 0].size > _PARTS_SHOWN:
        # All threads see the same array, so its items take their place.
        table = array[:, 0].reshape(len(array), -1)
        parts, across = [(values.name, table, np.ones(table.shape, bool))], "item"
    else:
        indices = list(np.ndindex(array.shape[2:]))[:_PARTS_SHOWN] if values.total else []
        parts = [(values.name + "".join(f"[{at}]" for at in x), array[:, :, *x], values.active) for x in indices]
        across = "thread"
    return _draw(
        "values",
        summary=values.summary,
        is_simulated=not values.recorded_on,
        grids=[_grid(*part, labels) for part in parts],
        picture=_picture(*parts[0][1:], parts[0][0], across) if parts else "",
        across=across,
        more=max(array[:1, :1].size - len(parts), 0) if across == "thread" else 0,
    )


def access_html(access: Access) -> str:
    items, active = access.addresses // access.width, access.addresses >= 0
    return _draw(
        "access",
        accesses=_rows([access]),
        grids=[
            _grid(
                f"Address ÷ {access.width} bytes",
                items,
                active,
                [place_in_words(access.line, x) for x in access.iterations],
            )
        ],
        picture=_picture(items, active, f"address ÷ {access.width} bytes", "thread"),
        across="thread",
    )


def _map(name: str, indices: Array, shape: tuple[int, ...]) -> _Grid:
    """The tensor as a matrix, in blocks. A block is coloured if any of its elements is used."""
    columns = shape[-1] if shape else 1
    rows, offsets = (
        int(np.prod(shape[:-1])),
        np.ravel_multi_index(tuple(indices.T), shape) if shape else np.zeros(1, int),
    )
    high, wide = -(-rows // _MAP_ROWS), -(-columns // _MAP_COLUMNS)
    used = np.zeros((-(-rows // high), -(-columns // wide)), bool)
    used[offsets // columns // high, offsets % columns // wide] = True
    blocks = f", in blocks of {high}×{wide}" if high * wide > 1 else ""
    drawn = [("", [Cell(colour=_USED if each else "") for each in row]) for row in used.tolist()]
    return _Grid(f"{name} {shape}: {len(indices):,} used{blocks}", (), drawn)


def origin_html(origin: Origin) -> str:
    maps = [_map(name, indices, origin.shapes[name]) for name, indices in origin.inputs.items()]
    return _draw("origin", summary=origin.summary, maps=maps)


def _memory(memory: WorkgroupMemory) -> str:
    return memory_html(memory.barriers[:BARRIERS_SHOWN], memory.total, memory.thread) if memory.total else ""


def trace_html(trace: Trace) -> str:
    passes, memories, origin = [], {}, None
    for at, each in enumerate(trace.passes[:MOST_PASSES_SHOWN]):
        with suppress(Error):  # it has no workgroup, or too much work, which the overview says
            passes.append((at, each.name, _rows(trace.accesses(pass_index=at))))
            memories[at] = _memory(trace.memory(pass_index=at))
    wrong = [each for each in trace.report.mismatches(1) if each.verdict != "close"]
    if trace.is_small and wrong:
        with suppress(Error):
            origin = trace.origin(wrong[0].index, wrong[0].output)
    maps = [_map(name, indices, origin.shapes[name]) for name, indices in origin.inputs.items()] if origin else []
    job, summary = trace.replay.job, origin.summary if origin else ""
    hazards = [(each, advice.quoted_for(each, job)) for each in trace.hazards]
    cited = partial(advice.cited_in, job=job)
    return _draw(
        "trace", trace=trace, passes=passes, summary=summary, maps=maps, hazards=hazards, memories=memories, cited=cited
    )


def accesses_html(accesses: Accesses) -> str:
    return _draw("accesses", accesses=_rows(accesses))


DRAWINGS: dict[type, Callable[[Any], str]] = {
    Trace: trace_html,
    Values: values_html,
    Origin: origin_html,
    Access: access_html,
    Accesses: accesses_html,
    WorkgroupMemory: lambda memory: _draw("memory", picture=_memory(memory), summary=repr(memory)),
}
