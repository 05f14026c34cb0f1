"""How each variant spreads a stage over threads, and which variant suits a stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.shapes import ceil_div, power_of_two_above
from ...program import Capabilities
from ..common.reducers import Reducer
from ..spec.variants import WORKGROUP
from .problem import Stage

# Items that one thread may fold. It bounds rounding error, and Mesa 22 ends loops after 65,535 iterations.
MOST_STEPS = 4096
_FEWEST_STEPS, _PLENTY_OF_STEPS = 4, 12
_USUAL_BATCH, _DEEP_BATCH = 4, 8
_SWEPT_STEPS = 8
_SMALL_TEAM = 32  # a GPU cannot start workgroups of this size fast enough, so such teams share one
_SHORTEST_TEAM_ROW = 17  # a shorter row goes to one thread
# Threads that keep the largest GPUs' memory busy; a software adapter gains nothing from more than a few.
_GPU_THREADS = 2**17
_SOFTWARE_THREADS = 2**9

_BATCH = {"batch": (1, 2, 4, 8)}
_WORKGROUP = {"lanes": (32, 64, 128, 256), **_BATCH}
_TEAM = {**_WORKGROUP, "lanes": (1, 2, 4, 8, 16, 32, 64, 128, 256), "shuffles": (0, 1)}
_TILE = {"across": (8, 16, 32, 64), **_BATCH}
KNOBS: dict[str, Mapping[str, Sequence[int]]] = {
    "thread": _BATCH,
    "vec4": _TEAM,
    "team": _TEAM,
    "workgroup": _WORKGROUP,
    "subgroup": _WORKGROUP,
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
    shuffles: bool = False  # lanes merge through subgroup shuffles
    batch: int = 1  # loads that a thread has in flight
    has_fast_path: bool = False  # a thread tries plain floats first
    writes_together: bool = False  # a workgroup writes all of its rows as one run

    def is_ragged(self, stage: Stage) -> bool:
        """Whether rows start and end within an item."""
        return self.contiguous and stage.length % self.width != 0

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
    vec4s_allowed: bool  # the source holds elements, and four accumulators fit a thread's workgroup memory
    reducer: Reducer
    rewrites_rows: bool = False
    element_bytes: int = 4
    merges_partials: bool = False

    @property
    def _is_light(self) -> bool:
        """Loads in flight cost registers. With a larger accumulator, more threads serve a split better."""
        is_small = self.reducer.accumulator.size <= 8 or self.reducer.has_fast_path
        return is_small and (self.stage.inner > 1 or self.width == 4)

    @property
    def _enough_threads(self) -> int:
        return _SOFTWARE_THREADS if self.capabilities.software else _GPU_THREADS

    @property
    def width(self) -> int:
        length, inner = self.stage.length, self.stage.inner
        # Two rows may read the vec4 that they share, but they must not both write it.
        may_be_ragged = inner == 1 and length >= _SHORTEST_TEAM_ROW and not self.rewrites_rows
        return 4 if self.vec4s_allowed and (may_be_ragged or (length if inner == 1 else inner) % 4 == 0) else 1

    def _lanes(self, items: int, fewest: int, most: int = WORKGROUP) -> int:
        """Enough lanes to fill the GPU and keep each one's walk short, but not so many that some idle."""
        longest_walk = _DEEP_BATCH * max(4 // self.element_bytes, 1) if self._is_light else 32
        wanted = max(
            ceil_div(self._enough_threads, max(self.stage.rows, 1)), ceil_div(items, longest_walk), _SMALL_TEAM
        )
        useful = ceil_div(items, _FEWEST_STEPS)
        return self.capabilities.knob("lanes", min(max(power_of_two_above(min(wanted, useful)), fewest), most))

    def thread(self) -> Geometry:
        return Geometry(contiguous=False)

    def strided(self) -> Geometry:
        return Geometry(contiguous=False, width=self.width)

    def vec4(self) -> Geometry:
        # Where rows are plenty, fewer lanes with longer walks spend less on setting out and on merging.
        most = power_of_two_above(max(self.stage.length // (4 * _PLENTY_OF_STEPS), 1))
        is_spare = self._is_light and not self.rewrites_rows and self.stage.rows * most >= _GPU_THREADS
        return self._teams(
            self._lanes(self.stage.length // 4, 1, most if is_spare and most < _SMALL_TEAM else WORKGROUP), 4
        )

    def team(self) -> Geometry:
        return self._teams(self._lanes(self.stage.length, 1, _SMALL_TEAM), 1)

    def _teams(self, lanes: int, width: int) -> Geometry:
        return Geometry(contiguous=True, lanes=lanes, width=width, shuffles=lanes > 1 and self._can_shuffle)

    def workgroup(self, width: int = 1) -> Geometry:
        lanes = self._lanes(self.stage.length // width, _SMALL_TEAM)
        return Geometry(contiguous=True, lanes=lanes, width=width, workgroup=lanes)

    def subgroup(self) -> Geometry:
        return replace(self.workgroup(self.width), shuffles=True)

    def axis_tree(self) -> Geometry:
        across = min(power_of_two_above(self.stage.inner // self.width), self.capabilities.knob("across", 32))
        return Geometry(contiguous=False, lanes=WORKGROUP // across, width=self.width)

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
        return self.vec4() if self.width == 4 else self.workgroup()

    def second_sweep(self, first: Geometry) -> Geometry:
        """Once the totals are known, no team is needed down a strided axis, and y is written in memory's order."""
        if first.contiguous or self.capabilities.software:
            return first
        return Geometry(contiguous=False, width=first.width, chunks=ceil_div(self.stage.length, _SWEPT_STEPS))

    def choose(self) -> str:
        stage = self.stage
        serial = "strided" if stage.inner > 1 else "thread"
        if stage.length < _SHORTEST_TEAM_ROW or (self.capabilities.software and stage.length <= 256):
            return "vec4" if stage.inner == 1 and self.width == 4 and stage.length else serial
        if stage.inner > 1 and stage.rows >= self.width * self._enough_threads and stage.length <= 256:
            return serial
        team = self._unsplit_team()
        steps = ceil_div(team.items(stage), team.lanes)
        underfilled = team.teams(stage) * team.lanes < self._enough_threads
        if steps > MOST_STEPS // 4 or (underfilled and steps > 8 * _FEWEST_STEPS):
            return "split"
        if stage.inner > 1:
            return "axis_tree"
        if self.merges_partials and self._can_shuffle and stage.length > 128:
            return "subgroup"  # such a pass is short, and small workgroups spread over more cores
        return "vec4" if self.width == 4 else "workgroup" if team.lanes > _SMALL_TEAM else "team"

    @property
    def _can_shuffle(self) -> bool:
        """Shuffling anything but words between lanes is not portable."""
        has_words_only = all(str(kind) in ("f32", "u32", "i32") for _, kind in self.reducer.accumulator.fields)
        return has_words_only and self.capabilities.shuffles

    def _batch(self, geometry: Geometry) -> int:
        """Loads go off together where a thread has registers to spare, or nothing else to do while it waits."""
        steps = geometry.span(self.stage) // geometry.lanes
        streams = geometry.contiguous and (self.merges_partials or (geometry.width == 4 and geometry.chunks == 1))
        if self.capabilities.software or steps < _USUAL_BATCH or not (streams or self._is_light):
            return 1
        has_one_accumulator = geometry.contiguous or geometry.width == 1
        return _DEEP_BATCH if self._is_light and has_one_accumulator and steps >= _DEEP_BATCH else _USUAL_BATCH

    def geometry(self, variant: str) -> Geometry:
        geometry: Geometry = getattr(self, variant)()
        geometry = replace(geometry, batch=self.capabilities.knob("batch", self._batch(geometry)))
        if self.capabilities.software or self.merges_partials:
            return geometry
        # A small team alone would write too little at a time to fill the memory's sectors.
        is_scattered = self.stage.inner == geometry.width == geometry.chunks == 1 and geometry.lanes < _SMALL_TEAM
        together = self.rewrites_rows and is_scattered and self.stage.length > 1
        return replace(geometry, has_fast_path=self.reducer.has_fast_path, writes_together=together)
