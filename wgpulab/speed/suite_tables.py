"""The suite's rows as Markdown tables, and as JSON."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from tabulate import tabulate

from ..check.results.report import JSON_VERSION
from ..debug.sweep_results import NO_KERNEL
from ..runtime.ceilings import ceilings, drift_warning
from .suite import NetworkRow, Row, Suite, TensorCoreRow
from .workloads import GROUPS, WORKLOADS


class Tables:
    def __init__(self, suite: Suite, rows: Iterable[Row | NetworkRow]) -> None:
        self._suite, self._rows = suite, list(rows)
        self._workloads = [row for row in self._rows if type(row) is Row]
        self._tensor_cores = [row for row in self._rows if isinstance(row, TensorCoreRow)]
        self._networks = [row for row in self._rows if isinstance(row, NetworkRow)]

    @property
    def ok(self) -> bool:
        return all((row.gpu_seconds if isinstance(row, Row) else row.wall_seconds) is not None for row in self._rows)

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": JSON_VERSION,
            "ok": self.ok,
            "workloads": list(map(asdict, self._workloads)),
            "tensor_cores": list(map(asdict, self._tensor_cores)),
            "models": list(map(asdict, self._networks)),
            "mean_time_over_peers": {
                peer: statistics.geometric_mean(x) for peer, x in _ratios(self._workloads).items()
            },
            "ceilings": asdict(ceilings(self._suite.adapter)),
            "adapter": self._suite.adapter.to_json(),
        }

    def to_markdown(self) -> str:
        parts = [_workloads_table(self._workloads), "\n".join(self._means())] if self._workloads else []
        if self._tensor_cores:
            parts += [_workloads_table(self._tensor_cores), f"Microseconds on {self._suite.tensor_cores}."]
        if self._networks:
            parts += [
                _networks_table(self._networks),
                f"Milliseconds on {self._suite.adapter}, with host arrays in and out.",
            ]
        return "\n\n".join(filter(None, [*parts, "\n".join(self._warnings())]))

    def _means(self) -> Iterable[str]:
        limits = ceilings(self._suite.adapter)
        yield (
            f"Microseconds on {self._suite.adapter}. The floor is at {limits.bytes_per_second / 1e9:,.4g} GB/s "
            f"and {limits.flops / 1e12:.3g} TFLOP/s."
        )
        for group, members in GROUPS.items():
            for peer, ratios in _ratios([row for row in self._workloads if row.name in members]).items():
                yield (
                    f"wgpulab takes {statistics.geometric_mean(ratios):.3g} of {peer}'s time, in the geometric mean "
                    f"over {len(ratios)} of the {group}. The median is {statistics.median(ratios):.3g}."
                )

    def _warnings(self) -> Iterable[str]:
        failures = (each for row in self._rows for each in row.peers.items() if isinstance(each[1], str))
        yield from dict.fromkeys(f"{peer}: {why}" for peer, why in failures if why != NO_KERNEL)
        if drifted := [row for row in self._rows if isinstance(row, Row) and drift_warning(row.drift)]:
            worst = max((row.drift for row in drifted), key=abs)
            yield f"{', '.join(row.name for row in drifted)}: {drift_warning(worst)}"


def _ratios(rows: Sequence[Row]) -> dict[str, list[float]]:
    """Give for each peer our times over its times. Workloads that suit tensor cores are left out."""
    ratios: dict[str, list[float]] = {}
    for row in rows:
        for peer, seconds in row.peers.items():
            if row.gpu_seconds and isinstance(seconds, float) and not WORKLOADS[row.name].suits_tensor_cores:
                ratios.setdefault(peer, []).append(row.gpu_seconds / seconds)
    return ratios


def _workloads_table(rows: Sequence[Row]) -> str:
    lines = [
        [row.name, f"{row.op} {row.shape}", row.variant, row.verdict]
        + [_figure(each, 1e-6) for each in (row.floor_seconds, row.gpu_seconds, *row.peers.values())]
        for row in rows
    ]
    return _table(lines, ["workload", "op and shape", "variant", "verdict"], ["floor", "wgpulab", *rows[0].peers])


def _networks_table(rows: Sequence[NetworkRow]) -> str:
    lines = [
        [row.name, row.verdict, str(row.nodes)]
        + [_figure(each, 1e-3) for each in (row.planning_seconds, row.wall_seconds, *row.peers.values())]
        for row in rows
    ]
    return _table(lines, ["model", "verdict"], ["nodes", "the run that plans", "a warm run", *rows[0].peers])


def _table(lines: Sequence[Sequence[str]], words: Sequence[str], figures: Sequence[str]) -> str:
    sides = ["left"] * len(words) + ["right"] * len(figures)
    return tabulate(lines, [*words, *figures], "pipe", disable_numparse=True, colalign=sides)


def _figure(seconds: float | str | None, unit: float) -> str:
    if isinstance(seconds, float):
        return f"{seconds / unit:,.{int(seconds < 100 * unit)}f}"
    return "no kernel" if seconds == NO_KERNEL else "–"
