"""How each variant spreads a stage over threads, and which variant suits a stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...program import Capabilities, Struct
from ...shapes import ceil_div, power_of_two_above
from ..declarations import WORKGROUP
from .problem import Stage

# Items that one thread may fold. It bounds rounding error, and Mesa 22 ends loops after 65,535 turns.
MOST_STEPS = 4096
_FEWEST_STEPS = 4
_USUAL_BATCH = 4
# Threads that keep the largest GPUs' memory busy; a software adapter gains nothing from more than a few.
_GPU_THREADS = 2**17
_SOFTWARE_THREADS = 2**9

_BATCH = {"batch": (1, 2, 4, 8)}
_TEAM = {"lanes": (32, 64, 128, 256), **_BATCH}
_TILE = {"across": (8, 16, 32, 64), **_BATCH}
KNOBS: dict[str, Mapping[str, Sequence[int]]] = {
    "thread": _BATCH,
    "vec4": _TEAM,
    "workgroup": _TEAM,
    "subgroup": _TEAM,
    "strided": _BATCH,
    "axis_tree": _TILE,
    "split": {"workgroups": (256, 512, 1024, 2048, 4096), **_TEAM},
}


@dataclass(frozen=True)
class Geometry:
    contiguous: bool  # a row's lanes are neighbouring threads (rows.wgsl), not a tile's column
    lanes: int = 1  # threads that share a row
    width: int = 1  # elements in one item, which is one load
    workgroup: int = WORKGROUP
    chunks: int = 1  # teams that share a row, leaving partial results for another pass
    subgroups: bool = False
    batch: int = 1  # loads that a thread has in flight

    def items(self, stage: Stage) -> int:
        """The items along one row."""
        return stage.length // self.width if self.contiguous else stage.length

    def inner(self, stage: Stage) -> int:
        return 1 if self.contiguous else stage.inner // self.width

    def span(self, stage: Stage) -> int:
        """The items in one chunk."""
        return ceil_div(self.items(stage), self.chunks * self.lanes) * self.lanes

    def teams(self, stage: Stage) -> int:
        return stage.outer * self.chunks * self.inner(stage)


@dataclass(frozen=True)
class Planner:
    stage: Stage
    capabilities: Capabilities
    quads_allowed: bool  # the source holds elements, and four accumulators fit a thread's workgroup memory
    accumulator: Struct
    merges_partials: bool = False

    @property
    def _is_light(self) -> bool:
        """Loads in flight cost registers. With a larger accumulator, more threads serve a split better."""
        return self.accumulator.size <= 8 and self.stage.inner == 1 and self._width == 4

    @property
    def _enough_threads(self) -> int:
        return _SOFTWARE_THREADS if self.capabilities.software else _GPU_THREADS

    @property
    def _width(self) -> int:
        adjacent = self.stage.length if self.stage.inner == 1 else self.stage.inner
        return 4 if self.quads_allowed and adjacent % 4 == 0 else 1

    def _lanes(self, items: int, fewest: int) -> int:
        """Enough lanes to fill the GPU and keep each one's walk short, but not so many that some idle."""
        wanted = max(ceil_div(self._enough_threads, max(self.stage.rows, 1)), ceil_div(items, 32), 32)
        useful = ceil_div(items, _FEWEST_STEPS)
        return self.capabilities.knob("lanes", min(max(power_of_two_above(min(wanted, useful)), fewest), WORKGROUP))

    def thread(self) -> Geometry:
        return Geometry(contiguous=False)

    def strided(self) -> Geometry:
        return Geometry(contiguous=False, width=self._width)

    def vec4(self) -> Geometry:
        return Geometry(contiguous=True, lanes=self._lanes(self.stage.length // 4, 1), width=4)

    def workgroup(self, width: int = 1) -> Geometry:
        lanes = self._lanes(self.stage.length // width, 32)
        return Geometry(contiguous=True, lanes=lanes, width=width, workgroup=lanes)

    def subgroup(self) -> Geometry:
        return replace(self.workgroup(self._width), subgroups=True)

    def axis_tree(self) -> Geometry:
        across = min(power_of_two_above(self.stage.inner // self._width), self.capabilities.knob("across", 32))
        return Geometry(contiguous=False, lanes=WORKGROUP // across, width=self._width)

    def split(self) -> Geometry:
        whole = self._unsplit_team()
        steps = ceil_div(whole.items(self.stage), whole.lanes)
        usual = self._enough_threads * (1 if self._is_light else 2) // WORKGROUP
        threads = WORKGROUP * self.capabilities.knob("workgroups", usual)
        to_fill = ceil_div(threads, max(whole.teams(self.stage) * whole.lanes, 1))
        chunks = max(min(to_fill, steps // _FEWEST_STEPS), ceil_div(steps, MOST_STEPS // 4), 2)
        return replace(whole, chunks=chunks)

    def _unsplit_team(self) -> Geometry:
        if self.stage.inner > 1:
            return self.axis_tree()
        return self.vec4() if self._width == 4 else self.workgroup()

    def choose(self) -> str:
        stage = self.stage
        serial = "strided" if stage.inner > 1 else "thread"
        if stage.length <= 16 or (self.capabilities.software and stage.length <= 256):
            return "vec4" if stage.inner == 1 and self._width == 4 and stage.length else serial
        if stage.inner > 1 and stage.rows >= self._width * self._enough_threads and stage.length <= 256:
            return serial
        team = self._unsplit_team()
        steps = ceil_div(team.items(stage), team.lanes)
        underfilled = team.teams(stage) * team.lanes < self._enough_threads
        if steps > MOST_STEPS // 4 or (underfilled and steps > 8 * _FEWEST_STEPS):
            return "split"
        if stage.inner > 1:
            return "axis_tree"
        if self.merges_partials and self._can_shuffle:
            return "subgroup"  # such a pass is so short that its barriers count
        return "vec4" if self._width == 4 else "workgroup"

    @property
    def _can_shuffle(self) -> bool:
        has_words_only = all(kind in ("f32", "u32", "i32") for _, kind in self.accumulator.fields)
        return self.capabilities.subgroups and has_words_only and not self.capabilities.software

    def geometry(self, variant: str) -> Geometry:
        geometry: Geometry = getattr(self, variant)()
        steps = geometry.span(self.stage) // geometry.lanes
        streams_quads = geometry.contiguous and geometry.width == 4 and (geometry.chunks == 1 or self._is_light)
        waits = streams_quads or (self.merges_partials and geometry.contiguous)
        usual = _USUAL_BATCH if waits and steps >= _USUAL_BATCH and not self.capabilities.software else 1
        return replace(geometry, batch=self.capabilities.knob("batch", usual))
