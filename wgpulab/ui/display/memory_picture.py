"""Workgroup memory as SVG. A tile is a grid. Any other array is a row for each barrier, joined by what flows."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape

import numpy as np

from ...core.dtypes import Array
from ...debug.tracing.annotations import value_text
from ...debug.tracing.workgroup_memory import Barrier, Snapshot
from ...program.job import JUNK_BYTE
from . import cells
from .plots import INK
from .rendering import render

WIDTH, BARRIERS_SHOWN, _TILES_SHOWN = 600, 10, 2
_MARGIN, _ROW, _GAP, _WIDEST_CELL = 66, 21, 13, 46
_FITS_A_VALUE, _FITS_A_THREAD, _FITS_A_FRAME = 27, 14, 5
_MOST_READS_JOINED = 4  # by one thread. If it reads more, only the chosen thread's lines are drawn.
_MOST_NAMED = 4
# The cells are opaque and their text is dark, so that one picture suits light and dark themes.
COLOURS = {"written": "#ffc48a", "read": "#b5d4f8", "written, and zero": "#ffead6", "race": "#f5837f", "": "#80808022"}
_DARK, _CHOSEN = "#1b1b1b", "#2f7fe8"


@dataclass(frozen=True)
class Picture:
    title: str
    width: int
    height: int
    body: str

    def svg(self) -> str:
        size = f'viewBox="0 0 {self.width} {self.height}" width="{self.width}" height="{self.height}"'
        font = 'font-family="system-ui,sans-serif" font-size="9.5" text-anchor="middle"'
        label = f'role="img" aria-label="{escape(self.title)}"'
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} {label}>{self.body}</svg>'


def memory_html(barriers: Sequence[Barrier], total: int, thread: int, current: Barrier | None = None) -> str:
    """The debugger gives the barrier that it is at, and gets pictures that can be clicked."""
    tiled = [each for each in barriers if any(len(x.shape) > 1 for x in each.arrays.values())]
    grids_at = [current] if current else tiled[:_TILES_SHOWN]
    is_whole = current or (len(barriers) == total and len(tiled) <= _TILES_SHOWN)
    drawn = pictures(barriers, thread, grids_at, current.number if current else None)
    return render(
        "memory.html",
        pictures=drawn,
        colours={role: x for role, x in COLOURS.items() if role and any(f'fill="{x}"' in each.body for each in drawn)},
        has_lines=any("<path" in each.body for each in drawn),
        is_live=current is not None,
        thread=thread,
        extent="" if is_whole else f"These are the first of {total:,} barriers.",
    )


def pictures(
    barriers: Sequence[Barrier], thread: int, grids_at: Sequence[Barrier], current: int | None = None
) -> list[Picture]:
    """Tiles are drawn only at the barriers `grids_at`. Rows after the barrier numbered `current` are faint."""
    found = []
    for barrier in grids_at:
        if tiles := [_Items(name, x, barrier, thread) for name, x in barrier.arrays.items() if len(x.shape) > 1]:
            found += [_grids(tiles[at : at + 2]) for at in range(0, len(tiles), 2)]
    rows = [_Items(name, x, each, thread) for each in barriers for name, x in each.arrays.items() if len(x.shape) < 2]
    if any(each.snapshot.space == "storage" for each in rows):
        return [*found, _rows(_in_order_of_flow(rows), current)]
    names = dict.fromkeys(each.name for each in rows)
    return found + [_rows([each for each in rows if each.name == name], current) for name in names]


def _in_order_of_flow(rows: Sequence["_Items"]) -> list["_Items"]:
    """What is read goes above what is written. It needs no new row if it has one, and lines can lead from there."""
    found: list[_Items] = []
    writing = {each.barrier.number for each in rows if len(each.snapshot.writes)}
    for row in sorted(rows, key=lambda each: (each.barrier.number, len(each.snapshot.writes) > 0)):
        if len(row.snapshot.writes) or row.barrier.number not in writing or all(x.name != row.name for x in found):
            found.append(row)
    return found


@dataclass(frozen=True)
class _Items:
    name: str
    snapshot: Snapshot
    barrier: Barrier
    thread: int

    @cached_property
    def count(self) -> int:
        return math.prod(self.snapshot.shape)

    @cached_property
    def _values(self) -> Array:
        return self.snapshot.values.reshape(self.count, -1)

    @cached_property
    def _users(self) -> list[tuple[Array, list[int]]]:
        """The writers in the order of their items, and where each item's start; then the same for the readers."""
        pairs = (x[np.argsort(x[:, 1], kind="stable")] for x in (self.snapshot.writes, self.snapshot.reads))
        return [(x[:, 0], np.searchsorted(x[:, 1], np.arange(self.count + 1)).tolist()) for x in pairs]

    @cached_property
    def roles(self) -> list[str]:
        roles, written = np.full(self.count, "", object), self.snapshot.writes[:, 1]
        roles[self.snapshot.reads[:, 1]], roles[written] = "read", "written"
        roles[written[~self._values[written].any(1)]] = "written, and zero"
        roles[self.snapshot.races] = "race"
        return list(roles)

    @cached_property
    def _own(self) -> set[int]:
        pairs = np.concatenate([self.snapshot.reads, self.snapshot.writes])
        return set(pairs[pairs[:, 0] == self.thread, 1].tolist())

    def draw(self, items: range, edges: Sequence[float], y: float, height: float) -> Iterator[str]:
        """Draw one row. Neighbours that are alike, and too narrow to tell apart, become one rectangle."""

        def look(at: int) -> tuple[str, bool, int]:
            is_wide = min(edges[at + 1] - edges[at], height / 2) >= _FITS_A_FRAME
            return self.roles[items[at]], items[at] in self._own, at if is_wide else -1

        for (role, is_own, wide), alike in itertools.groupby(range(len(items)), look):
            run = list(alike)
            x, width = edges[run[0]], edges[run[-1] + 1] - edges[run[0]]
            frame = f' stroke="{_CHOSEN}" stroke-width="1.6"' if is_own else ""
            gap = 1.8 if is_own and wide >= 0 else 0.8 if wide >= 0 else 0
            box = f'x="{x + gap / 2:.1f}" y="{y + gap / 2:.1f}" width="{width - gap:.1f}" height="{height - gap:.1f}"'
            rectangle = f'<rect {box} fill="{COLOURS[role]}"{frame}/>'
            yield rectangle if wide < 0 else self._cell(items[wide], rectangle, x + width / 2, y, width, height)

    def _cell(self, item: int, rectangle: str, middle: float, y: float, width: float, height: float) -> str:
        writers, readers = (threads[starts[item] : starts[item + 1]].tolist() for threads, starts in self._users)
        users, value = writers or readers, self._values[item]
        index = "".join(f"[{at}]" for at in np.unravel_index(item, self.snapshot.shape))
        title = f"{self.name}{index} = {value_text(value)}{_by('written', writers)}{_by('read', readers)}"
        who = "" if not users else f"t{users[0]}" if len(users) == 1 else f"×{len(users)}"
        ink = _DARK if users else INK
        if width >= _FITS_A_VALUE and height >= _ROW:
            is_junk = not users and set(value.tobytes()) == {JUNK_BYTE}
            number = "" if is_junk else _short(value[0]) + "…" * (len(value) > 1)
            texts = _text(middle, y + height / 2 + (0 if who else 3), number, ink)
            texts += _text(middle, y + height / 2 + 8, who, "#555", 7.5)
        else:
            fits = min(width, height) >= _FITS_A_THREAD and len(users) == 1
            texts = _text(middle, y + height / 2 + 2.7, str(users[0]), ink, 7.5) if fits else ""
        link = f' data-barrier="{self.barrier.number}" data-thread="{users[0]}"' if users else ""
        return f"<g{link}><title>{escape(title)}</title>{rectangle}{texts}</g>"


def _short(value: Array) -> str:
    return cells.short(float(value)).replace("nan", "NaN").replace("inf", "∞")


def _by(verb: str, threads: Sequence[int]) -> str:
    more = f" and {len(threads) - _MOST_NAMED} more" if len(threads) > _MOST_NAMED else ""
    listed = ", ".join(map(str, threads[:_MOST_NAMED]))
    return f"\n{verb} by thread{'s' * (len(threads) > 1)} {listed}{more}" if threads else ""


def _text(x: float, y: float, text: str, ink: str = INK, size: float = 0, anchor: str = "") -> str:
    style = (f' font-size="{size}"' if size else "") + (f' text-anchor="{anchor}"' if anchor else "")
    return f'<text x="{x:.1f}" y="{y:.1f}" fill="{ink}"{style}>{escape(text)}</text>' if text else ""


def _ruler(edges: Sequence[float]) -> Iterator[tuple[int, float]]:
    """Choose indices to label, the roundest first, as far as there is room between them."""
    taken: list[float] = []
    for at in sorted(range(len(edges) - 1), key=lambda at: -(at & -at or math.inf)):
        middle = (edges[at] + edges[at + 1]) / 2
        if all(abs(middle - each) >= 20 for each in taken):
            taken.append(middle)
            yield at, middle


def _grids(tiles: Sequence[_Items]) -> Picture:
    parts, height, left = [], 0.0, 0.0
    for each in tiles:
        columns = each.snapshot.shape[-1]
        rows = each.count // columns
        across = min((WIDTH / len(tiles) - 24) / columns, _WIDEST_CELL)
        down = min(across, max(min(_ROW + 3, 290 / rows), 3))
        edges, tops = left + 20 + across * np.arange(columns + 1), 26 + down * np.arange(rows + 1)
        shape = "×".join(map(str, each.snapshot.shape))
        parts.append(_text(edges[0], 10, f"{each.name}, {shape}", INK, 11, "start"))
        parts += [_text(x, 23, str(at), INK, 8) for at, x in _ruler(edges.tolist())]
        parts += [_text(edges[0] - 3, y + 3, str(at), INK, 8, "end") for at, y in _ruler(tops.tolist())]
        for row in range(rows):
            parts += each.draw(range(row * columns, (row + 1) * columns), edges.tolist(), tops[row], down)
        height, left = max(height, tops[-1] + 2), edges[-1] + 4
    title = f"{' and '.join(each.name for each in tiles)}, up to {tiles[0].barrier.place}"
    return Picture(title, math.ceil(left), math.ceil(height), "".join(parts))


def _column_edges(rows: Sequence[_Items]) -> Array:
    """Where a long array does not fit, the items that more rows use get more room, so a tree's tip can be read."""
    count, room = rows[0].count, WIDTH - _MARGIN - 2
    uses = np.sum([np.array(each.roles, bool) for each in rows], 0)
    weights = np.ones(count) if count * _FITS_A_VALUE <= room else 2.0**uses
    scale = room / weights.sum()
    for _ in range(4):  # What the widest cells give up goes to the others.
        is_full = weights * scale >= _WIDEST_CELL
        scale = scale if is_full.all() else (room - _WIDEST_CELL * is_full.sum()) / weights[~is_full].sum()
    return np.cumsum([_MARGIN, *np.minimum(weights * scale, _WIDEST_CELL)])


def _flows(row: _Items, reads: Array, sources: Array, above: float, middles: Array, top: float) -> Iterator[str]:
    """Join what each thread has read in a row above, whose items are at `sources`, to what it has written here."""
    writes = row.snapshot.writes
    is_simple = all(np.bincount(x[:, 0]).max(initial=0) <= _MOST_READS_JOINED for x in (reads, writes))
    lines: dict[bool, set[tuple[int, int]]] = {False: set(), True: set()}
    for thread, item in (writes if is_simple else writes[writes[:, 0] == row.thread][:1]).tolist():
        start, end = np.searchsorted(reads[:, 0], [thread, thread + 1])
        step = 1 if thread == row.thread or row.count < WIDTH / _FITS_A_THREAD else 6  # Closer lines would only blur.
        lines[thread == row.thread] |= {
            (round(x / step) * step, round(middles[item] / step) * step) for x in sources[reads[start:end, 1]].tolist()
        }
    for is_own, pairs in lines.items():
        path = "".join(f"M{a} {above}L{b} {top}" for a, b in sorted(pairs))
        pen = f'stroke="{_CHOSEN}" stroke-width="1.6"' if is_own else f'stroke="{INK}" stroke-width="0.5"'
        yield f'<path d="{path}" {pen} fill="none"/>' if path else ""


def _rows(rows: Sequence[_Items], current: int | None) -> Picture:
    columns = {each.name: _column_edges([x for x in rows if x.name == each.name]) for each in rows}
    widest = max(columns.values(), key=len).tolist()
    middles = {name: (edges[:-1] + edges[1:]) / 2 for name, edges in columns.items()}
    labels = [_text(x, 10, str(at), INK, 8) for at, x in _ruler(widest) if len(widest) > 2]
    flows, cells_drawn, bottoms = [], [], dict[str, int]()
    for at, row in enumerate(rows):
        top, barrier = 14 + at * (_ROW + _GAP), row.barrier
        group = '<g opacity="0.4">' if current is not None and barrier.number > current else "<g>"
        words = barrier.place.split(", ", 1)
        words = words if len(columns) == 1 else [row.name[-11:], words[-1] * (barrier.line is not None)]
        ink = _CHOSEN if barrier.number == current else INK
        cells_drawn += [group, *(_text(0, top + y, x, ink, 0, "start") for y, x in zip((9, 19), words, strict=False))]
        cells_drawn += [*row.draw(range(row.count), columns[row.name].tolist(), top, _ROW), "</g>"]
        for name in (each for each in bottoms if each in barrier.arrays):
            reads, above = barrier.arrays[name].reads, rows[at - 1]
            if above.name == name and not len(above.snapshot.writes) and above.barrier is not barrier:
                # As in a scan, a thread may read before one barrier what it writes after it.
                reads = np.unique(np.concatenate([above.snapshot.reads, reads]), axis=0)
            flows += [group, *_flows(row, reads, middles[name], bottoms[name], middles[row.name], top), "</g>"]
        bottoms[row.name] = top + _ROW
    title = f"{', '.join(columns)}{', at each barrier' if any(x.barrier.line for x in rows) else ''}"
    width = math.ceil(max(edges[-1] for edges in columns.values())) + 2
    return Picture(title, width, max(bottoms.values()) + 2, "".join(labels + flows + cells_drawn))
