"""What the threads did at one line, from the trace of the shader that ran."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ....core.dtypes import Array, Special
from ....core.errors import InputError
from ....debug.tracing.trace import Trace
from ....numerics import bits
from ...display import cells
from ...display.cells import Cell

_NAMES_SHOWN, _ITERATIONS_SHOWN, _THREADS_SHOWN = 4, 8, 64
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*\b(?!\s*\()")


@dataclass(frozen=True)
class Line:
    """A line of a pass as its author numbers it, in one workgroup."""

    pass_index: int
    number: int
    text: str
    workgroup: int = 0
    thread: int | None = None  # the one to point out


@dataclass(frozen=True)
class Band:
    """Some iterations of a variable or of an access, with a cell for each thread."""

    title: str
    remark: str
    rows: list[list[Cell]]
    iterations: int


@dataclass(frozen=True)
class Threads:
    numbers: range
    bands: list[Band]
    workgroups: int


def threads_at(trace: Trace, line: Line) -> Threads:
    """The variables that the line sets, then those that it reads, then its accesses to memory."""
    where = {"workgroup": line.workgroup, "pass_index": line.pass_index}
    tables: list[tuple[str, str, Array, Array]] = []
    assigned = [name for name, number in trace.variables(line.pass_index) if number == line.number]
    for name in dict.fromkeys([*assigned, *_NAME.findall(line.text.partition("//")[0])]):
        with suppress(InputError):  # most words on a line are no variable
            if len(tables) < _NAMES_SHOWN and (values := trace.values(name, line.number, **where)).total:
                parts = list(np.ndindex(values.array.shape[2:]))
                tables += [
                    (name + "".join(f"[{at}]" for at in part), "", values.array[:, :, *part], values.active)
                    for part in (parts if len(parts) <= 4 else ())
                ]
    tables += [
        (
            f"{each.verb} {each.text}",
            each.summary if each.is_slow else "",
            each.addresses // each.width,
            each.addresses >= 0,
        )
        for each in trace.accesses(**where)
        if each.line == line.number
    ]
    busy = np.flatnonzero(np.any([active.any(0) for *_, active in tables], 0)) if tables else np.zeros(1, int)
    first = int(busy[0] if line.thread is None else line.thread) // _THREADS_SHOWN * _THREADS_SHOWN
    numbers = range(first, min(first + _THREADS_SHOWN, int(busy[-1]) + 1))
    return Threads(
        numbers, [_band(*each, numbers) for each in tables], int(np.prod(trace.passes[line.pass_index].grid))
    )


def _band(title: str, remark: str, table: Array, active: Array, threads: range) -> Band:
    window = np.ascontiguousarray(table[:_ITERATIONS_SHOWN, threads.start : threads.stop])
    kinds = bits.classify(window)
    scale = float(np.abs(cells.ordinary_values(table[active])).max(initial=0))
    rows = [
        [
            cells.value_cell(
                np.asarray(window[iteration, at]), Special(kinds[iteration, at]), (iteration, thread), scale
            )
            if active[iteration, thread]
            else Cell()
            for at, thread in enumerate(threads)
        ]
        for iteration in range(len(window))
    ]
    return Band(title, remark, rows, len(table))
