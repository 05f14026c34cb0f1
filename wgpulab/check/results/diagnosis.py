"""The one diagnoser. It asks the cheapest and surest witness first, and gives each wrong element one cause.

1. A failing hazard is the root cause, so nothing else is guessed at.
2. The comparison itself shows some faults, such as an element that was never written.
3. A hypothesis recomputes what a kernel with a known fault would give, and must match.
4. The job runs again on the GPU, to see whether its result varies.
5. The simulator runs the shader in other arithmetic, to tell rounding from logic and from the driver.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from ...core import dtypes
from ...core.dtypes import UINT32, Array
from ...core.errors import Error
from ...numerics import bits, verdicts
from ...numerics.verdicts import Comparison, Verdict
from ...program import Tensor
from ...program.job import JUNK_BYTE, Job, Pass, Slot
from ...program.plan import MAX_WORKGROUPS_PER_DIMENSION
from ...program.templates import expand
from ...runtime import simulated
from ...runtime.executor import Adapter
from ...simulator import hazards
from ...simulator.sanitizer import reruns
from ...simulator.sanitizer.reruns import UNEXPLAINED, Finding
from ..judging.standards import Standard
from ..launch import Launch
from .causes import Cause, Diagnosis
from .hypotheses import Hypotheses

VARIES, READ_FIRST = "result varies between runs", "output read before it is written"
READ_PAST, WRITE_PAST = "read past the end", "write past the end"
OTHER_SUBGROUP_SIZE = "another subgroup size"
# These causes say what a hazard does, where the values show it.
_SEEN_IN_VALUES = {
    hazards.OUT_OF_BOUNDS_READ: READ_PAST,
    hazards.OUT_OF_BOUNDS_WRITE: WRITE_PAST,
    hazards.UNWRITTEN: READ_FIRST,
}
_FREEDOMS = {
    verdicts.FLUSHED: reruns.FLUSHED,
    verdicts.ZERO_SIGN: "sign of zero lost",
    verdicts.BUILT_IN: "inexact built-in",
    verdicts.ROUNDING: "rounding direction",
    verdicts.WIDE_ANGLE: "sin or cos outside ±π",
    verdicts.UNDEFINED: "argument outside a built-in's domain",
}
# For these, the simulator can name the line.
_HAVE_A_LINE = ("narrowed", "accumulator", "overflow", "cancellation", reruns.FLUSHED)
_RERUNS = 3
_PROBE_SECONDS = 10


@np.errstate(all="ignore")
def diagnose(
    comparisons: Sequence[Comparison],
    standard: Standard | None = None,
    launch: Launch | None = None,
    found: Sequence[hazards.Hazard] = (),
) -> Diagnosis:
    """A bare diff of two arrays has no standard and no launch."""
    hazard = next((each.kind for each in found if each.fails), None)
    if hazard is None and (odd := [each for each in comparisons if each.misshapen is not None]):
        is_permitted = all(each.verdict == Verdict.PERMITTED for each in odd)
        return Diagnosis([Cause.of(reruns.FLUSHED if is_permitted else "wrong shape", 0)])
    counts: dict[str, int] = {}
    for output, comparison in enumerate(comparisons):
        left = comparison.verdicts > Verdict.CLOSE.value
        for name, where in _witnesses(comparisons, output, standard, launch, hazard) if left.any() else ():
            if count := int(np.count_nonzero(where & left)):
                counts[name], left = counts.get(name, 0) + count, left & ~where
            if not left.any():
                break
        if comparison.overrun_bytes:
            counts[WRITE_PAST] = 0
    if hazard:
        root = _SEEN_IN_VALUES[hazard] if _SEEN_IN_VALUES.get(hazard) in counts else hazard
        counts = {root: counts.pop(root, 0) + counts.pop(UNEXPLAINED, 0), **counts}
    elif standard and launch and (finding := _in_the_simulator(comparisons, standard, launch, counts)):
        if UNEXPLAINED in counts:
            counts[finding.cause] = counts.pop(UNEXPLAINED) + counts.get(finding.cause, 0)
        return Diagnosis(_faults_first(counts), [finding.reason])
    return Diagnosis(_faults_first(counts))


def _faults_first(counts: Mapping[str, int]) -> list[Cause]:
    """What WGSL permits does not make a result wrong, so it must not stand as the root cause of one."""
    return sorted((Cause.of(*each) for each in counts.items()), key=lambda cause: cause in _FREEDOMS.values())


def _witnesses(
    comparisons: Sequence[Comparison], output: int, standard: Standard | None, launch: Launch | None, hazard: str | None
) -> Iterator[tuple[str, Array]]:
    """Give each cause with the elements that it would explain. Later ones cost more, and are asked only if needed."""
    comparison = comparisons[output]
    yield from _in_the_comparison(comparison)
    if standard and not hazard:
        yield from Hypotheses(comparison, output, standard).test()
    if launch and hazard in (None, hazards.UNWRITTEN):
        with suppress(Error):
            for from_zeros in [False] * _RERUNS + [True]:
                again = launch.run_against([each.want for each in comparisons], from_zeros)[output][0].array
                if again.shape == comparison.got.shape:
                    yield READ_FIRST if from_zeros else VARIES, ~bits.same_bits(comparison.got, again)
    yield UNEXPLAINED, np.asarray(True)


def _in_the_comparison(comparison: Comparison) -> Iterator[tuple[str, Array]]:
    if (unwritten := comparison.unwritten).any():
        flat, rows = unwritten.reshape(-1), unwritten.reshape(-1, unwritten.shape[-1] if unwritten.ndim else 1)
        first = int(np.argmax(flat))
        if first and first % MAX_WORKGROUPS_PER_DIMENSION == 0 and flat[first:].all():
            yield "rows past the dispatch limit unwritten", unwritten
        elif flat[first:].all() or (rows == np.maximum.accumulate(rows[0])).all():
            yield "tail unwritten", unwritten
        else:
            yield "elements unwritten", unwritten
    for freedom, where in comparison.freedoms.items():
        yield _FREEDOMS[freedom], where
    got, dtype = comparison.got, dtypes.of(comparison.got)
    if dtype.bits >= 32:  # Narrower values would match by chance.
        yield READ_PAST, bits.bits_of(got) == int.from_bytes(bytes([JUNK_BYTE]) * dtype.size)
    if dtype.is_float:  # Shaders often spell the limit with a few digits only.
        is_limit = np.isfinite(got) & (np.abs(bits.widen(got)) >= 0.99 * dtype.limits[1])
        yield "finite stand-in for infinity", is_limit & np.isinf(comparison.want)


def _in_the_simulator(
    comparisons: Sequence[Comparison], standard: Standard, launch: Launch, known: Collection[str]
) -> Finding | None:
    """Give the simulator's finding for what is unexplained, or the line of a known cause in a user's shader."""
    is_open = UNEXPLAINED in known
    has_line = launch.users_job is not None and any(word in name for name in known for word in _HAVE_A_LINE)
    if launch.shown_job is None or not (is_open or has_line):
        return None
    for declared in {each.subgroup_size for each in launch.shown_job.passes} - {None}:
        if is_open and (actual := subgroup_size_of(launch.adapter)) not in (None, declared):
            return Finding(
                OTHER_SUBGROUP_SIZE,
                f"The kernel is meant for subgroups of {declared}, and this adapter's have {actual}. "
                'adapter="simulator" checks it at its own size.',
            )
    run = launch.adapter.sandbox(_PROBE_SECONDS).run
    finding = reruns.find(launch.shown_job, standard.is_met_by, [each.got for each in comparisons], run)
    return finding if is_open or finding.cause not in (reruns.LOGIC, UNEXPLAINED) else None


@cache
def subgroup_size_of(adapter: Adapter) -> int | None:
    """Give None if it has no subgroups, or follows the size that a kernel declares."""
    if adapter.name == simulated.NAME or not adapter.capabilities.subgroups:
        return None
    size = Tensor(UINT32, ())
    probe = Pass("probe", expand("probe/subgroup_size.wgsl"), (Slot(0, 0, "storage", size),), (1, 1, 1))
    with suppress(Error):
        return int(adapter.sandbox(_PROBE_SECONDS).run(Job([probe], [size]))[0].array)
    return None
