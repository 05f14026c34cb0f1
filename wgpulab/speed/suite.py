"""The workloads and the whole models, each checked and then timed, beside the floor and the peers."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..check import case_line
from ..check.arguments import make_case, reference_of
from ..check.checking import check_case
from ..check.judging.criterion import Criterion
from ..check.launch import Launch
from ..check.library.subject import DEFAULT
from ..core.errors import Error, NoKernelError, unknown
from ..core.progress import run_to_end
from ..debug.sweep_results import NO_KERNEL
from ..models.checking import ModelCheck
from ..models.graph import Graph
from ..models.judging import NodeChecker
from ..models.running import Runner
from ..models.variants import Variants
from ..runtime.ceilings import ClockWatch
from ..runtime.executor import Adapter
from .bench import Timing
from .networks import NETWORKS
from .peers import Peer
from .wall_time import wall_seconds
from .workloads import SIZES, WORKLOADS

NAMES = (*WORKLOADS, *NETWORKS)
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


@dataclass(frozen=True)
class TensorCoreRow(Row):
    """A workload once more, on an adapter that has tensor cores."""


@dataclass(frozen=True)
class NetworkRow:
    name: str
    nodes: int
    verdict: str
    planning_seconds: float | None = None  # of the run that plans
    wall_seconds: float | None = None  # of a warm run, if its result is ok
    peers: Mapping[str, float | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Suite:
    names: Sequence[str]
    size: str
    variant: str | None
    adapter: Adapter
    peers: Sequence[Peer]
    tensor_cores: Adapter | None = None

    def __post_init__(self) -> None:
        for name in self.names:
            if name not in NAMES:
                raise unknown("workload", name, NAMES)
        if self.size not in SIZES:
            raise unknown("size", self.size, SIZES)

    @property
    def suited_to_tensor_cores(self) -> list[str]:
        return [name for name in self.names if name in WORKLOADS and WORKLOADS[name].suits_tensor_cores]

    def __len__(self) -> int:
        return len(self.names) + len(self.suited_to_tensor_cores) * bool(self.tensor_cores)

    def __iter__(self) -> Iterator[Row | NetworkRow]:
        wanted = [(name, self.adapter, Row) for name in self.names if name in WORKLOADS]
        if self.tensor_cores:
            wanted += [(name, self.tensor_cores, TensorCoreRow) for name in self.suited_to_tensor_cores]
        # The CPU's references take most of the time. They are all done before any timing starts.
        with ThreadPoolExecutor(min(((os.cpu_count() or 1) + 1) // 2, _MOST_CHECKS_AT_ONCE)) as pool:
            checks = [pool.submit(self._checked, *each) for each in wanted]
        peers: dict[str, Mapping[str, float | str]] = {}
        for row, case, launch in (each.result() for each in checks):
            if case:
                watch, timing = ClockWatch(launch.adapter), Timing.of(case, launch)
                floor = timing.ceilings.floor(timing.work.bytes, timing.work.flop)
                row = replace(row, gpu_seconds=timing.gpu_seconds, floor_seconds=floor, drift=watch.drift())
            if row.name not in peers:
                peers[row.name] = {peer.name: self._peer_seconds(peer, row.name) for peer in self.peers}
            yield replace(row, peers=peers[row.name])
        yield from (self._network(name) for name in self.names if name in NETWORKS)

    def _checked(self, name: str, adapter: Adapter, kind: type[Row]) -> tuple[Row, Any, Launch]:
        report = check_case(make_case(WORKLOADS[name].case(self.size), [], {"variant": self.variant}), adapter)
        assert report.case and report.launch
        shape = case_line.shapes_to_text(list(report.case.shapes))
        row = kind(name, report.case.op, shape, report.launch.variant, report.verdict)
        return row, report.ok and report.case, report.launch

    def _network(self, name: str) -> NetworkRow:
        """Its nodes are checked one by one, and the replay must then give what running them one by one does."""
        model, feeds = NETWORKS[name](self.size)
        graph = Graph(model)
        checker = NodeChecker(
            Variants(self.variant, graph), DEFAULT, reference_of(None), None, Criterion(), False, self.adapter
        )
        run_to_end(report := ModelCheck(graph, feeds, checker).start(), "node", False)
        run = partial(Runner(graph, self.variant, self.adapter).run, feeds)
        stepwise, planning = run(stepwise=True)[0], wall_seconds(run, 1)
        is_same = np.array_equal(run()[0], stepwise)
        row = NetworkRow(name, len(model.graph.node), "ok" if report.ok and is_same else "failed")
        if row.verdict == "ok":
            row = replace(row, planning_seconds=planning, wall_seconds=wall_seconds(run))
        return replace(row, peers={x.name: self._peer_seconds(x, name) for x in self.peers if x.runs_networks})

    def _peer_seconds(self, peer: Peer, name: str) -> float | str:
        try:
            return peer.seconds(name, self.size, self.adapter) or "too short to time"
        except Error as error:
            return NO_KERNEL if isinstance(error, NoKernelError) else str(error)
