"""What each line of a kernel costs, by the simulator's counts, beside the time that the GPU really takes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from tabulate import tabulate

from ..check.arguments import make_case
from ..check.case import Case
from ..check.results import wording
from ..check.results.report import JSON_VERSION, Report
from ..check.roles import AdapterChoice, Subject
from ..core import progress
from ..core.drawing import Drawable
from ..core.errors import InputError, UnsupportedError, brief
from ..ops.spec.cost import Cost
from ..program.job import Job
from ..runtime.ceilings import ClockWatch
from ..simulator.lines import users_line
from ..simulator.profiler.counts import Counts, Site, count, cycles_of
from ..simulator.simulation import workgroups_of
from ..simulator.stages import Run
from .advice import advice_for
from .bench import COUNTED, SAMPLES, Timing

_WORK, _SECONDS = 2**28, 60
_QUICK_WORK, _QUICK_SECONDS = 2**25, 5
_LINES_PRINTED = 8
_NEAR_THE_ROOF = 0.7
# These are the counts that a table shows, with their headings.
COLUMNS = {
    "runs": "runs",
    "flop": "FLOP",
    "integer_ops": "integer ops",
    "bytes_asked": "bytes asked",
    "bytes_moved": "bytes moved",
    "workgroup_bytes": "workgroup bytes",
    "bank_conflicts": "bank conflicts",
    "barriers": "barriers",
}


def brief_count(number: float) -> str:
    """Give a count in at most five characters or so, as in 4.19M."""
    for power, letter in ((12, "T"), (9, "G"), (6, "M")):
        if number >= 0.9995 * 10**power:
            return f"{number / 10**power:.3g}{letter}"
    return f"{number / 1000:.3g}k" if number >= 10**4 else f"{number:,.0f}"


@dataclass(frozen=True, repr=False)
class LineCost:
    """What one line does in a whole dispatch, as the simulator counts it.

    The costs are those of a model GPU. It runs threads in warps of 32, fetches storage in sectors of 32 bytes, and has
    32 banks of workgroup memory, each 4 bytes wide.

    Attributes:
        line: The line in your file, counting from 1.
        file: That file, if the shader came from files.
        pass_index: The pass, counting from 0.
        source_line: The same line in the shader that ran.
        text: The line as it ran.
        share: Its share of the model's cycles, from 0 to 1.
        runs: How many times a thread ran it. For a loop, that is how many times one tested its condition.
        flop: Its operations on floats. A multiply-add is two, and a function such as `exp` is one.
        integer_ops: Its operations on integers, and its comparisons.
        bytes_asked: The bytes of storage that threads read or write.
        bytes_moved: The bytes of the sectors that warps fetch or write for that. A warp's threads share them.
        workgroup_bytes: The bytes of workgroup memory that threads read or write.
        bank_conflicts: The extra cycles that warps wait because several of their words are in one bank.
        idle_lanes: The share of lanes that idle while their warp runs it.
        barriers: How many times a workgroup passes a barrier there.

    Examples:
        >>> wl.profile("Relu", shape=256, variant="naive").total.bytes_asked
        2048
    """

    line: int
    file: str
    pass_index: int
    source_line: int
    text: str
    share: float
    runs: int
    flop: int
    integer_ops: int
    bytes_asked: int
    bytes_moved: int
    workgroup_bytes: int
    bank_conflicts: int
    barriers: int
    idle_lanes: float

    def __repr__(self) -> str:
        parts = [f"{brief_count(x)} {heading}" for name, heading in COLUMNS.items() if (x := getattr(self, name))]
        parts += [f"{self.idle_lanes:.0%} of lanes idle"] * (self.idle_lanes >= 0.005)
        return f"{self.share:.0%} of the cost, in the simulator: {', '.join(parts)}"


def _cost(counts: Counter[str], all_cycles: float, place: tuple[int, str, int, int, str]) -> LineCost:
    idle = 1 - counts["busy_lanes"] / counts["lanes"] if counts["lanes"] else 0
    amounts: dict[str, Any] = {name: round(counts[name]) for name in COLUMNS}
    return LineCost(*place, share=cycles_of(counts) / (all_cycles or 1), idle_lanes=idle, **amounts)


def _line_costs(job: Job, counts: Counts) -> list[LineCost]:
    all_cycles, texts = sum(map(cycles_of, counts.lines.values())), [x.source.split("\n") for x in job.passes]
    costs = []
    for (at, number), own in sorted(counts.lines.items()):
        file, line = users_line(job.passes[at], number)
        costs.append(_cost(own, all_cycles, (line, file, at, number, texts[at][number - 1].rstrip())))
    return sorted(costs, key=lambda each: -each.share)


def heat(job: Job, run: Run | None = None) -> dict[Site, tuple[float, str]]:
    """Give each line's share of the cost and its counts in words, quickly, for an editor's gutter."""
    costs = _line_costs(job, count(job, run, _QUICK_WORK, _QUICK_SECONDS))
    return {(each.pass_index, each.source_line): (each.share, repr(each)) for each in costs}


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Drawable):
    """What each line of a kernel costs. `wl.profile` returns one, and `profile[12]` gives the LineCost of line 12.

    The counts come from the simulator, and only the time comes from the adapter. In a notebook it draws the lines with
    their heat, and the kernel on the adapter's roofline.

    Attributes:
        case: What was profiled.
        lines: A LineCost for each line that ran, the costliest first.
        total: The LineCost of all the lines together.
        advice: The one or two things that are most worth trying, in plain words. It is empty if nothing stands out.
        extent: How much was simulated, in a sentence. Counts from a sample of workgroups are scaled up.
        timing: The measured Timing, with the counted work. It is None if the adapter cannot be timed.

    Examples:
        >>> profile = wl.profile("MatMul", shape="32x32; 32x32", variant="plain")
        >>> profile.total.flop == 2 * 32**3, profile.lines[0].share > 0.3
        (True, True)
    """

    case: Case
    lines: Sequence[LineCost]
    total: LineCost
    advice: Sequence[str]
    extent: str
    timing: Timing | None
    _cycles: float = field(default=0)

    def __getitem__(self, line: int) -> LineCost:
        """If several passes or files have that line, this gives the costliest."""
        for each in (each for each in self.lines if each.line == line):
            return each
        raise InputError(f"Line {brief(line)} did not run. These did: {brief(sorted({x.line for x in self.lines}))}.")

    __iter__ = None

    @property
    def summary(self) -> str:
        """The measured time and the kernel's place on the roofline, in a sentence."""
        if (timing := self.timing) is None:
            return "It was not timed, since the adapter has no clock."
        copying = timing.gb_per_second * 1e9 / timing.ceilings.bytes_per_second
        multiplying = (timing.tflops or 0) * 1e12 / timing.ceilings.flops
        rates = f"{float(f'{timing.gb_per_second:.3g}'):,g} GB/s, which is {copying:.0%} of a plain copy's rate"
        if multiplying:
            rates += f", and {timing.tflops:.3g} TFLOP/s, which is {multiplying:.0%} of plain multiply-adds'"
        roof = " Little is left to gain." if max(copying, multiplying) >= _NEAR_THE_ROOF and not self.advice else ""
        return f"It takes {timing.gpu_seconds * 1e6:,.1f} µs, and reaches {rates}.{roof}"

    def compare(self, other: "Profile") -> "ProfileChange":
        """Set this profile beside that of another version of the kernel.

        Parameters:
            other: The newer version's profile.

        Examples:
            >>> naive, plain = (wl.profile("MatMul", shape="32x32; 32x32", variant=x) for x in ("naive", "plain"))
            >>> before, after = naive.compare(plain).counts["bytes_asked"]
            >>> before > 8 * after
            True
        """
        if not isinstance(other, Profile):
            raise InputError(f"A Profile is compared with another from wl.profile, not {brief(other)}.")
        return ProfileChange(self, other)

    def to_json(self) -> dict[str, Any]:
        """Give the profile as plain data. This is what `wgpulab profile --json` prints.

        Examples:
            >>> wl.profile("Relu", shape=64, variant="naive").to_json()["total"]["barriers"]
            0
        """
        return {
            "format_version": JSON_VERSION,
            "case": str(self.case),
            **{name: getattr(self, name) for name in ("summary", "extent", "advice")},
            "total": asdict(self.total),
            "lines": list(map(asdict, self.lines)),
            "timing": self.timing and self.timing.to_json(),
        }

    def __repr__(self) -> str:
        shown = [name for name in COLUMNS if getattr(self.total, name)]
        table = [["line", "cost", *(COLUMNS[name] for name in shown), "idle", ""]]
        several = len({each.pass_index for each in self.lines}) > 1
        for each in (*self.lines[:_LINES_PRINTED], self.total):
            place = "all" if each is self.total else f"{each.pass_index + 1}:" * several + str(each.line)
            counts = (brief_count(x) if (x := getattr(each, name)) else "" for name in shown)
            idle = f"{each.idle_lanes:.0%}" * (each.idle_lanes >= 0.005)
            table.append([place, f"{each.share:.0%}", *counts, idle, each.text.strip()[:60]])
        timed = [f"{self.timing.adapter}: {self.summary}", self.timing.warning] if self.timing else [self.summary]
        lines = [wording.description(self.case), *timed, self.extent]
        lines.append(tabulate(table, tablefmt="plain", disable_numparse=True))
        return "\n".join(filter(None, [*lines, *(f"Try: {each}" for each in self.advice)]))


@dataclass(frozen=True, repr=False)
class ProfileChange(Drawable):
    """Two versions of a kernel, side by side. `Profile.compare` returns one.

    Attributes:
        before: The first one's Profile.
        after: The second one's.

    Examples:
        >>> profile = wl.profile("Relu", shape=64, variant="naive")
        >>> profile.compare(profile).counts["barriers"]
        (0, 0)
    """

    before: Profile
    after: Profile

    @property
    def counts(self) -> dict[str, tuple[float, float]]:
        """Each total of a LineCost before and after, by its name."""
        return {x: (getattr(self.before.total, x), getattr(self.after.total, x)) for x in (*COLUMNS, "idle_lanes")}

    @property
    def summary(self) -> str:
        """How the measured time and the model's cost changed, in sentences."""
        before, after = self.before, self.after
        lines = [f"The model's cost is {after._cycles / (before._cycles or 1):.0%} of what it was."]
        if (old := before.timing) and (new := after.timing) and old.adapter == new.adapter and new.gpu_seconds:
            is_clear = max(new.samples) < min(old.samples) or max(old.samples) < min(new.samples)
            gain = old.gpu_seconds / new.gpu_seconds
            change = f"{gain:.2f} times as fast" if gain > 1 else f"{1 / (gain or 1):.2f} times as slow"
            times = f"{old.gpu_seconds * 1e6:,.1f} µs to {new.gpu_seconds * 1e6:,.1f} µs"
            lines.insert(0, f"The time goes from {times}, which is {change if is_clear else 'within the noise'}.")
        if before.case.shapes != after.case.shapes:
            lines.append("The two have different shapes.")
        return " ".join(lines)

    def rows(self) -> list[list[str]]:
        rows = []
        for name, (old, new) in self.counts.items():
            show = brief_count if name in COLUMNS else "{:.0%}".format
            change = f"{new / old - 1:+.0%}" if old and old != new and name in COLUMNS else ""
            rows += [[COLUMNS.get(name, "idle lanes"), show(old), show(new), change]] * bool(old or new)
        return rows

    def __repr__(self) -> str:
        table = tabulate([["simulated", "before", "after", ""], *self.rows()], tablefmt="plain", disable_numparse=True)
        return "\n".join([self.summary, table, *(f"Try next: {each}" for each in self.after.advice)])


def profile(
    op: str | Case | Subject | Report, /, *inputs: Any, adapter: AdapterChoice = None, **keywords: Any
) -> Profile:
    """Count what each line of a kernel does in the simulator, time the kernel on the GPU, and say what to try.

    The result is not checked. A large dispatch is counted from a sample of its workgroups.

    Parameters:
        op: A Kernel, a captured dispatch, an op's name or a case, as in `wl.check`; or a Report.
        *inputs: Your own inputs, as in `wl.check`.
        adapter: Where to time it, as in `wl.check`. The default for a Report is its own.
        **keywords: The other arguments of `wl.check`, such as `shape` and `variant`.

    Returns:
        A Profile, with the lines ranked by their cost.

    Examples:
        >>> transpose = wl.Kernel('''@group(0) @binding(0) var<storage, read> x: array<f32>;
        ...     @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        ...     @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        ...         y[id.x] = x[id.x % 64 * 64 + id.x / 64];
        ...     }''').as_op("Transpose")
        >>> profile = wl.profile(transpose, shape=(64, 64))
        >>> profile[4].bytes_asked, profile[4].bytes_moved
        (32768, 147456)
        >>> profile.advice[0][:23]
        'Coalesce `x` at line 4.'
    """
    if isinstance(op, Report):
        if op.case is None:
            raise InputError("wl.profile takes a Report from wl.check, which can be run again.")
        adapter = op.launch.adapter if op.launch and adapter is None else adapter
        op = op.case
    case = make_case(op, inputs, keywords)
    with progress.shown(f"Profiling {case.op}"):
        launch = case.launch(adapter).of_job()
        job, timing = launch.job, None
        if "timestamp-query" in launch.adapter.features:
            watch = ClockWatch(launch.adapter)
            timing = replace(Timing.of_samples(case, launch, launch.time(SAMPLES), case), drift=watch.drift())
        counts = count(job, launch.executor.run if timing else None, _WORK, _SECONDS)
    if not counts.lines:
        raise UnsupportedError("No thread runs at this shape, so there is nothing to profile.", "shape")
    summed = sum(counts.lines.values(), Counter[str]())
    total = _cost(summed, cycles_of(summed), (0, "", 0, 0, ""))
    timing = timing and replace(timing, work=Cost(counts.least_bytes, total.flop), work_source=COUNTED)
    extent = f"The simulator counted {'all' if counts.is_whole else f'{counts.workgroups:,} of'} "
    extent += f"{workgroups_of(job):,} workgroups{'' if counts.is_whole else ', and scaled that up'}, on a model GPU."
    return Profile(case, _line_costs(job, counts), total, advice_for(job, counts), extent, timing, cycles_of(summed))
