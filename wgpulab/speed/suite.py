"""The workloads, each checked and then timed, beside the floor and the peers."""

import os
import statistics
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from tabulate import tabulate

from ..check import case_line
from ..check.arguments import make_case
from ..check.checking import check_case
from ..check.launch import Launch
from ..check.results.report import JSON_VERSION
from ..core.errors import Error, NoKernelError, unknown
from ..debug.sweep_results import NO_KERNEL
from ..runtime.ceilings import ClockWatch, ceilings, drift_warning
from ..runtime.executor import Adapter
from .bench import Timing
from .peers import Peer
from .workloads import GROUPS, SIZES, WORKLOADS

_MOST_CHECKS_AT_ONCE = 8


@dataclass(frozen=True)
class Row:
    name: str
    op: str
    shape: str
    variant: str
    verdict: str
    gpu_seconds: float | None = None  # only of a result that is ok
    floor_seconds: float | None = None
    drift: float = 0
    peers: Mapping[str, float | str] = field(default_factory=dict)  # seconds, or why there are none


def run_suite(
    names: Sequence[str], size: str, variant: str | None, adapter: Adapter, peers: Sequence[Peer]
) -> Iterator[Row]:
    for name in names:
        if name not in WORKLOADS:
            raise unknown("workload", name, WORKLOADS)
    if size not in SIZES:
        raise unknown("size", size, SIZES)

    def check(name: str) -> tuple[Row, Any, Launch]:
        report = check_case(make_case(WORKLOADS[name].case(size), [], {"variant": variant}), adapter)
        assert report.case and report.launch
        shape = case_line.shapes_to_text(list(report.case.shapes))
        return (
            Row(name, report.case.op, shape, report.launch.variant, report.verdict),
            report.ok and report.case,
            report.launch,
        )

    # The CPU's references take most of the time. They are all done before any timing starts.
    with ThreadPoolExecutor(min(((os.cpu_count() or 1) + 1) // 2, _MOST_CHECKS_AT_ONCE)) as pool:
        checked = list(pool.map(check, names))
    for row, case, launch in checked:
        if case:
            watch, timing = ClockWatch(adapter), Timing.of(case, launch)
            floor = timing.ceilings.floor(timing.work.bytes, timing.work.flop)
            row = replace(row, gpu_seconds=timing.gpu_seconds, floor_seconds=floor, drift=watch.drift())
        yield replace(row, peers={peer.name: _peer_seconds(peer, row.name, size, adapter) for peer in peers})


def _peer_seconds(peer: Peer, name: str, size: str, adapter: Adapter) -> float | str:
    try:
        return peer.seconds(name, size, adapter) or "too short to time"
    except Error as error:
        return NO_KERNEL if isinstance(error, NoKernelError) else str(error)


def mean_ratios(rows: Sequence[Row]) -> dict[str, tuple[float, int]]:
    """For each peer, the geometric mean of our time over its time, and over how many workloads.

    Those that PyTorch runs on tensor cores are left out.
    """
    ratios: dict[str, list[float]] = {}
    for row in rows:
        for peer, seconds in row.peers.items():
            if row.gpu_seconds and isinstance(seconds, float) and not WORKLOADS[row.name].suits_tensor_cores:
                ratios.setdefault(peer, []).append(row.gpu_seconds / seconds)
    return {peer: (statistics.geometric_mean(each), len(each)) for peer, each in ratios.items()}


def as_document(rows: Sequence[Row], adapter: Adapter) -> dict[str, Any]:
    return {
        "format_version": JSON_VERSION,
        "ok": all(row.gpu_seconds is not None for row in rows),
        "workloads": list(map(asdict, rows)),
        "mean_time_over_peers": {peer: ratio for peer, (ratio, _) in mean_ratios(rows).items()},
        "ceilings": asdict(ceilings(adapter)),
        "adapter": adapter.to_json(),
    }


def as_markdown(rows: Sequence[Row], adapter: Adapter) -> str:
    def microseconds(seconds: float | str | None) -> str:
        if isinstance(seconds, float):
            return f"{seconds * 1e6:,.{int(seconds < 1e-4)}f}"
        return "no kernel" if seconds == NO_KERNEL else "–"

    peers, limits = list(rows[0].peers), ceilings(adapter)
    table = []
    for row in rows:
        times = map(microseconds, (row.floor_seconds, row.gpu_seconds, *row.peers.values()))
        table.append([row.name, f"{row.op} {row.shape}", row.variant, row.verdict, *times])
    notes = [
        f"Microseconds on {adapter}. The floor is at {limits.bytes_per_second / 1e9:,.4g} GB/s "
        f"and {limits.flops / 1e12:.3g} TFLOP/s.",
        *(
            f"wgpulab takes {ratio:.3g} of {peer}'s time, in the geometric mean over {count} of the {group}."
            for group, members in GROUPS.items()
            for peer, (ratio, count) in mean_ratios([row for row in rows if row.name in members]).items()
        ),
        *dict.fromkeys(
            f"{peer}: {why}"
            for row in rows
            for peer, why in row.peers.items()
            if isinstance(why, str) and why != NO_KERNEL
        ),
    ]
    if drifted := [row for row in rows if drift_warning(row.drift)]:
        worst = max((row.drift for row in drifted), key=abs)
        notes.append(f"{', '.join(row.name for row in drifted)}: {drift_warning(worst)}")
    headings = ["workload", "op and shape", "variant", "verdict", "floor", "wgpulab", *peers]
    sides = ["left"] * 4 + ["right"] * (2 + len(peers))
    return "\n".join([tabulate(table, headings, "pipe", disable_numparse=True, colalign=sides), "", *notes])
