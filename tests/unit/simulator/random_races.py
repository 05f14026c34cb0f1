"""Random shaders that are honest by construction, with at most one fault planted, and the accesses that they make."""

import itertools
import random
from typing import NamedTuple

THREADS, WORKGROUPS, SUBGROUP = 16, 3, 4
HEAD = f"""struct Item {{ a: u32, v: vec2u, rest: array<u32, 2> }}
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<Item>;
var<workgroup> tile: array<Item, {THREADS}>;
fn fetched(p: ptr<workgroup, u32>) -> u32 {{ return *p; }}
@compute @workgroup_size({THREADS})
fn main(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) w: vec3u) {{ var sum = x[t];
"""
# Each part of an Item has these cells. A write to one lane counts for its whole vector.
_READ = {"": "abcde", ".a": "a", ".v": "bc", ".v.y": "c", ".rest[sum % 1u]": "d", ".rest[1]": "e", ".v.yx": "bc"}
_WRITTEN = {**_READ, ".v.y": "bc"}
_VALUES = {"": "Item(V, vec2(V), array(V, V))", ".v": "vec2(V)", ".v.yx": "vec2(V)"}
_AS_NUMBER = {"": ".a", ".v": ".x", ".v.yx": ".x"}
_SPACES = {"workgroupBarrier": ["tile"], "storageBarrier": ["y"], "subgroupBarrier": []}


class Access(NamedTuple):
    cell: tuple
    writes: bool
    workgroup: int
    thread: int
    barriers: int  # These order its memory, and came before it.
    subgroup_barriers: int
    line: int


def are_ordered(a, b):
    if a.workgroup != b.workgroup:
        return False
    if a.barriers != b.barriers:
        return True
    if a.thread // SUBGROUP != b.thread // SUBGROUP:
        return False
    return a.subgroup_barriers != b.subgroup_barriers or a.thread == b.thread


def racing_lines(accesses):
    by_cell = itertools.groupby(sorted(accesses), lambda each: each.cell)
    pairs = (pair for _, own in by_cell for pair in itertools.combinations(own, 2))
    return {frozenset([a.line, b.line]) for a, b in pairs if (a.writes or b.writes) and not are_ordered(a, b)}


def program(seed, barriers=("workgroupBarrier", "storageBarrier"), strays=False):
    """Give the text, its accesses, and whether an index is out of bounds. Racing writes never have the same value."""
    draw = random.Random(seed)
    lines, accesses, has_stray = HEAD.split("\n")[:-1], [], False
    passed = {"tile": 0, "y": 0, "subgroup": 0}
    for _ in range(draw.randint(2, 4)):
        gap = draw.choice([0, 1, 2, 5, 8])
        for _ in range(draw.randint(1, 3)):
            name, part, line = draw.choice(["tile", "y"]), draw.choice(list(_READ)), len(lines) + 1
            fault = draw.choice(["gap", "workgroup", "bounds" if strays else "gap"]) if draw.random() < 0.12 else ""
            own_gap, shift = gap ^ (fault == "gap"), int(fault == "workgroup")
            group, (every, rest) = draw.choice([None, 1]), draw.choice([(1, 0), (1, 0), (2, 1), (16, 6)])
            index = f"(t ^ {own_gap}u)" + f" + (w.x + {shift}u) % {WORKGROUPS}u * {THREADS}u" * (name == "y")
            place = f"{name}[{index}{' + 99u * u32(t == 6u)' * (fault == 'bounds')}]{part}"
            value = _VALUES.get(part, "V").replace("V", f"(t + 16u * w.x + {line * 64}u)")
            writes = draw.random() < 0.5
            forms = [f"{place} = {value};"] if writes else [f"let v = {place}; sum += v{_AS_NUMBER.get(part, '')};"]
            if part in (".a", ".rest[1]"):
                forms += [f"let p = &{place}; *p = {value};"] if writes else [f"let p = &{place}; sum ^= (*p) + 1u;"]
                forms += [f"sum += fetched(&{place});"] * (name == "tile" and not writes and strays)
            lines.append(f"if t % {every}u == {rest}u{f' && w.x == {group}u' * bool(group)} {{ {draw.choice(forms)} }}")
            for w, t in itertools.product([group] if group else range(WORKGROUPS), range(rest, THREADS, every)):
                if fault == "bounds" and t == 6:
                    has_stray = True
                    continue
                item = name, (w + shift * (name == "y")) % WORKGROUPS, t ^ own_gap
                cells = (_WRITTEN if writes else _READ)[part]
                accesses += [Access((*item, x), writes, w, t, passed[name], passed["subgroup"], line) for x in cells]
        for barrier in (each for each in barriers if draw.random() < 0.7):
            lines.append(f"{barrier}();")
            for each in _SPACES[barrier] or ["subgroup"]:
                passed[each] += 1
    return "\n".join([*lines, "_ = &y; _ = &tile; }"]), accesses, has_stray
