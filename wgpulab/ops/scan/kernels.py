"""The scan family's variants: how rows are shared out among teams of threads, and the passes."""

import math
from dataclasses import dataclass
from functools import partial

from ...core.shapes import ceil_div, power_of_two_above
from ...program import Binding, Capabilities, Dispatch, Plan, Records, Tensor, Uniform, read, u32, write
from ..common.reducers import Reducer
from ..spec.variants import NAIVE, Kernels, Variant, per_thread

# The most tiles in a chunk, and the most chunk totals for one thread. The error bound rests on it.
_LONGEST_CHAIN = 64
_ENOUGH_THREADS = 2**17  # to keep a large GPU's memory busy
_MANY_ROWS, _LONG_ROW = 2048, 2**14
_KNOBS = {"workgroup": (64, 128, 256), "items": (4, 8, 16)}


@dataclass(frozen=True)
class Scan:
    op: str
    x: Tensor  # as outer x length x inner
    y: Tensor
    reducer: Reducer
    neutral: str  # in WGSL, the bits of the element that changes no total
    reverse: bool
    exclusive: bool

    @property
    def rows(self) -> int:
        return self.x.shape[0] * self.x.shape[2]

    @property
    def uniforms(self) -> dict[str, Uniform]:
        _, length, inner = self.x.shape
        return {
            "rows": u32(self.rows),
            "length": u32(length),
            "inner": u32(inner),
            "first": u32(max(length - 1, 0) * inner * self.reverse),
            "step": u32(-inner % 2**32 if self.reverse else inner),
            "one_later": u32(int(self.exclusive)),
        }


@dataclass(frozen=True)
class _Team:
    workgroup: int
    lanes: int
    items: int
    tiles: int  # in a whole row


def _usual_workgroup(scan: Scan, capabilities: Capabilities) -> int:
    """A small one waits less at its barriers, but along a strided axis many rows share it."""
    _, length, inner = scan.x.shape
    if capabilities.software or scan.rows < _MANY_ROWS or length > _LONG_ROW:
        return 128
    has_room = scan.x.dtype.bits < 64 and capabilities.workgroup_bytes >= 2**15
    return 64 if inner == 1 else 256 if has_room and scan.rows < 2**14 else 128


def _team(scan: Scan, capabilities: Capabilities) -> _Team:
    _, length, inner = scan.x.shape
    workgroup = capabilities.knob("workgroup", _usual_workgroup(scan, capabilities))
    items = capabilities.knob("items", 4 if length <= 128 else 8 if scan.x.dtype.bits == 64 else 16)
    # Along a strided axis, neighbouring threads take neighbouring rows, so that they read whole cache sectors.
    side_by_side = min(power_of_two_above(inner), 32 if scan.rows >= 2**14 else 16)
    lanes = min(power_of_two_above(ceil_div(length, items)), workgroup // side_by_side)
    while lanes < workgroup and length > items * (lanes * _LONGEST_CHAIN) ** 2:
        lanes *= 2
    return _Team(workgroup, lanes, items, ceil_div(length, lanes * items))


def _choose(scan: Scan, capabilities: Capabilities) -> str:
    team = _team(scan, capabilities)
    # Splitting reads the input twice, so it pays only when most of the GPU would idle for long.
    idles = not capabilities.software and scan.rows * team.lanes < _ENOUGH_THREADS // 4 and team.tiles > 4
    return "split" if idles or team.tiles > _LONGEST_CHAIN else "one_pass"


def _refusal(split: bool, scan: Scan, capabilities: Capabilities) -> str | None:
    team = _team(scan, capabilities)
    staged = (team.items + 1) * max(scan.x.dtype.size, 4) + scan.reducer.accumulator.size
    if team.workgroup * staged > capabilities.workgroup_bytes:
        return "its tile does not fit in workgroup memory"
    if not split and team.tiles > _LONGEST_CHAIN:
        return f"a row of {scan.x.shape[1]:,} is more than {_LONGEST_CHAIN} tiles; use 'split'"
    return None


def _build(split: bool, scan: Scan, capabilities: Capabilities) -> Plan:
    if not scan.x.size:
        return Plan([], [scan.y])
    team, y = _team(scan, capabilities), write(scan.y.reshaped(scan.x.shape))
    if not split:
        return Plan([_pass(scan, team, team.tiles, y=y)], [scan.y])
    # Each chunk folds the totals before it, so there must not be many more of them than a chunk has elements.
    balanced = math.isqrt(team.tiles // team.lanes) + 1
    tiles = min(max(team.tiles * scan.rows * team.lanes // (2 * _ENOUGH_THREADS), balanced), _LONGEST_CHAIN)
    totals = Records(scan.reducer.accumulator, scan.rows * ceil_div(team.tiles, tiles))
    passes = [_pass(scan, team, tiles, y=write(totals)), _pass(scan, team, tiles, y=y, totals=read(totals))]
    return Plan(passes, [scan.y])


def _pass(scan: Scan, team: _Team, tiles: int, **bindings: Binding) -> Dispatch:
    chunks = ceil_div(team.tiles, tiles)
    return Dispatch(
        "scan/tiles.wgsl",
        ceil_div(scan.rows * chunks, team.workgroup // team.lanes),
        {"x": read(scan.x), **bindings},
        {**scan.uniforms, "chunks": u32(chunks), "tiles": u32(tiles)},
        scan.x.dtype,
        {
            **scan.reducer.options,
            "op": "ReduceLogSumExp",  # whose way of merging the exponential reducer is to take
            "float_sum": scan.reducer.name == "float_sum",
            "neutral": scan.neutral,
            "workgroup": team.workgroup,
            "lanes": team.lanes,
            "items": team.items,
            "contiguous": scan.x.shape[2] == 1,
            "in_pairs": scan.x.dtype.bits == 16 and scan.x.shape[2] == 1 and scan.x.shape[1] % 2 == 0,
            "sink": "totals" if isinstance(bindings["y"].buffer, Records) else "elements",
            "from_totals": "totals" in bindings,
        },
        (scan.reducer.template, "scan/team.wgsl", "scan/runs.wgsl"),
        (scan.reducer.accumulator,),
    )


def _build_naive(scan: Scan, capabilities: Capabilities) -> Plan:
    bindings = {"x": read(scan.x), "y": write(scan.y.reshaped(scan.x.shape))}
    walk = per_thread("scan/naive.wgsl", scan.rows, bindings, scan.uniforms, scan.x.dtype, scan=scan.op)
    return Plan([walk], [scan.y])


def _variant(name: str, summary: str, split: bool) -> Variant[Scan]:
    return Variant(name, summary, partial(_build, split), partial(_refusal, split), _KNOBS)


KERNELS = Kernels[Scan](
    "scan",
    [
        _variant("one_pass", "A team of threads, sized to the row, scans it tile by tile.", split=False),
        _variant("split", "One pass totals each chunk of a row, and another scans it. For long rows.", split=True),
        Variant(NAIVE, "The textbook loop: one thread and one running total for each row.", _build_naive),
    ],
    _choose,
)
