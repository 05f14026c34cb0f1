"""Tries a job whose atomics meet under other schedules, and with compare-exchanges that fail for no reason."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...program.job import Job
from .. import hazards
from ..hazards import Hazard
from ..lines import line_in_words
from ..schedules import THREADS, WORKGROUPS, Schedule, Site
from ..simulation import Options, programs_of
from ..waivers import is_waived
from .findings import hazard_at
from .races import BARRIERS, COMPARES, LOADS, STORES, UPDATES, Meeting
from .trials import calls_of
from .variations import Variations

EXCHANGE = re.compile("atomicCompareExchangeWeak")
_MOST_DELAYS, _MOST_PAIRS_ALONE = 8, 6
_FAR_APART = 2.0**-6  # Two wrong results that differ by less may differ in their rounding alone.
_ORDERS = {"forward": "first to last", "reversed": "last to first", "shuffled": "in a shuffled order"}


def in_other_orders(runs: Variations, meetings: Sequence[Meeting]) -> Iterator[Hazard]:
    """Give the first fault that another order shows, and any waived ones before it."""
    choices = [replace(runs.usual, schedule=each) for each in _schedules(runs.job, meetings)]
    known = runs.sampled(choices, lambda shader: shader.uses_atomics) if choices else {}
    said = set[object]()
    for options in choices:
        first, other = runs.first, known.get(options) or runs.in_whole(options)
        if other.stopped:
            when = f"It hangs {_in_words(runs.job, options.schedule)}. "
            found = [replace(each, message=when + each.message) for each in other.hazards]
        elif first.is_right != other.is_right or (not first.is_right and _are_far_apart(first.outputs, other.outputs)):
            found = _of_the_order(
                runs.job, meetings, Schedule() if other.is_right or other.blames_usual else options.schedule
            )
        else:
            continue
        yield from (each for each in found if (each.kind, each.source_lines) not in said)
        said |= {(each.kind, each.source_lines) for each in found}
        if any(each.fails for each in found):
            return


def _schedules(job: Job, meetings: Sequence[Meeting]) -> Iterator[Schedule]:
    shaders = programs_of(job)
    lines = {(each.pass_index, access.source_line) for each in meetings for access in each.accesses}
    calls = ((at, call) for at, each in enumerate(shaders) for function in each.functions for call in function.calls)
    sites = [
        Site(at, x.start, shaders[at].module.source.position(x.start)[0])
        for at, x in calls
        if _is_atomic(x.callee.text)
    ]
    # A fault inside a generated helper is put down to the line that calls it.
    delays = sorted(sites, key=lambda each: (each.pass_index, each.line) not in lines)[:_MOST_DELAYS]
    is_tried = {
        WORKGROUPS: any(x.space == "storage" and math.prod(job.passes[x.pass_index].grid) > 1 for x in meetings),
        THREADS: any(math.prod(shaders[each.pass_index].shape) > 1 for each in meetings),
    }
    for apart in itertools.compress(is_tried, is_tried.values()):
        pairs = (x.workgroups if apart == WORKGROUPS else [y.thread.local for y in x.accesses] for x in meetings)
        alone = frozenset(number for pair in itertools.islice(pairs, _MOST_PAIRS_ALONE) for number in pair)
        yield from (Schedule(apart, order, None, alone) for order in ("reversed", "forward", "shuffled"))
        yield from (Schedule(apart, "forward", site, alone) for site in delays)


def _is_atomic(name: str) -> bool:
    return re.match("atomic[A-Z]", name) is not None


def _are_far_apart(some: Sequence[Array], others: Sequence[Array]) -> bool:
    """Sorting leaves out where each value lies, which may be left open on purpose."""
    pairs = ((np.sort(a, None), np.sort(b, None)) for a, b in zip(some, others, strict=False))
    return any(
        not np.allclose(a, b, _FAR_APART, 0, equal_nan=True) if dtypes.of(a).is_float else (a != b).any()
        for a, b in pairs
    )


def _in_words(job: Job, schedule: Schedule) -> str:
    if site := schedule.delay:
        return f"when some {schedule.apart} are delayed after {line_in_words(job, site.pass_index, site.line)}"
    if schedule.apart:
        return f"when the {schedule.apart} run one after another, {_ORDERS[schedule.order]}"
    return "when all threads run in lock step"


def _of_the_order(job: Job, meetings: Sequence[Meeting], schedule: Schedule) -> list[Hazard]:
    """Blame the likeliest meeting. A counter and a compare-exchange are meant to meet others, and a store seldom is."""

    def likelihood(meeting: Meeting) -> tuple[bool, ...]:
        verbs, site = {each.verb for each in meeting.accesses}, schedule.delay
        is_delayed = any(site and site[::2] == (meeting.pass_index, x.source_line) for x in meeting.accesses)
        can_show = schedule.apart != WORKGROUPS or meeting.space == "storage"
        counts = not any(
            is_waived(job.passes[meeting.pass_index], hazards.RACE, x.source_line) for x in meeting.accesses
        )
        return can_show, COMPARES not in verbs, len(verbs) > 1, STORES in verbs, counts, is_delayed

    meeting = max(meetings, key=likelihood)
    message = (
        f"Race on {meeting.words}. Both are atomic, but their order decides the result, which is wrong "
        f"{_in_words(job, schedule)}. {_advice(meeting, schedule)}"
    )
    lines = [each.source_line for each in meeting.accesses]
    return [hazard_at(job, hazards.RACE, message, True, meeting.pass_index, lines, meeting.accesses)]


def _advice(meeting: Meeting, schedule: Schedule) -> str:
    verbs = {each.verb for each in meeting.accesses}
    is_across = schedule.apart == WORKGROUPS or (not schedule.apart and len(set(meeting.workgroups)) > 1)
    mend = "use another pass" if is_across else f"put `{BARRIERS[meeting.space]}` between them"
    if verbs == {LOADS, STORES}:
        return (
            "If the store is computed from the load, an update is lost: use one call, such as `atomicAdd`, or a loop "
            f"of compare-exchanges. Otherwise, {mend}."
        )
    if verbs == {STORES, UPDATES} and is_across:
        return "No barrier orders two workgroups: set it from the host or in another pass."
    if verbs == {STORES}:
        return "Any of the stores may be the last. To choose among them, use `atomicMax` or `atomicMin`."
    if COMPARES in verbs:
        return "A compare-exchange can lose: try again from its `old_value` until its `exchanged` is true."
    return f"To order them, {mend}." if len(verbs) > 1 else "If other answers are right too, admit them with accept=."


def with_spurious_failures(runs: Variations) -> Iterator[Hazard]:
    uses = [(at, line) for at, line, _ in calls_of(runs.job, EXCHANGE)]
    if not uses or not runs.first.is_right:
        return
    options: Options = replace(runs.usual, spurious=True)
    known = runs.sampled([options], lambda shader: EXCHANGE.pattern in shader.builtins)
    if not (known.get(options) or runs.in_whole(options)).is_right:
        at, line = uses[0]
        message = (
            f"`atomicCompareExchangeWeak`, at {line_in_words(runs.job, at, line)}, may fail although the values are "
            "equal, and the result is then wrong. Call it in a loop, until its `exchanged` is true."
        )
        yield hazard_at(runs.job, hazards.WEAK_EXCHANGE, message, True, at, [x for each, x in uses if each == at])
