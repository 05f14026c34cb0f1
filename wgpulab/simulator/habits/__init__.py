"""Finds out whether what other GPUs are known to do would change a job's result.

Each habit is a rewrite that makes any adapter behave as that GPU does. So the experiment runs where the job did, at
any size, and a shader that gives a habit nothing to act on costs no run at all.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from ... import wgsl
from ...core.dtypes import Array
from ...core.errors import Error
from ...program.job import Job, Output
from ..hazards import SUM_ORDER, Hazard
from ..lines import line_in_words
from ..sanitizer.findings import hazard_at
from ..sanitizer.trials import IsRight, trial
from ..simulation import Budget, Options
from .catalog import HABITS, Habit, sites_of
from .sites import Site

_BUDGET = Budget(2**26, 2**17, 2**30)  # for a result that is wrong already, and only needs its cause
_MOST_TRIED_ALONE = 6
_ROUNDING = {2: 2.0**-6, 4: 2.0**-14}  # as a share of the result, by the size of its floats
_ROUNDERS = {2: (2**10, 3 * 2**9), 4: (2**23, 3 * 2**22)}  # Adding one of these leaves no digits for a fraction.
_Placed = tuple[int, Site]  # with its pass


def hazards_of_habits(
    job: Job,
    accepts: IsRight,
    run: Callable[[Job], Sequence[Output]],
    is_right_on_gpu: bool,
    has_reference: bool = True,
) -> list[Hazard]:
    """If the job is wrong on its adapter, which may have the habit itself, the simulator takes that one's place.

    With no reference, `accepts` admits any order of a sum. So a regrouped one is held to the order that is written.
    A difference then fails only for the trick of rounding by a large constant. Any other may be mere lost precision.
    """
    as_written = cache(lambda: trial(job, Options(), _BUDGET).outputs)

    def is_unchanged(changed: Job) -> bool:
        return all(map(_is_near, trial(changed, Options(), _BUDGET).outputs, as_written()))

    def is_right(changed: Job) -> bool:
        if is_right_on_gpu:
            return accepts([each.array for each in run(changed)], None)
        return trial(changed, Options(), _BUDGET).is_right(accepts)

    found: list[Hazard] = []
    for habit in HABITS:
        with suppress(Error):  # The examination says why the simulator cannot run a shader.
            if has_reference or habit.kind != SUM_ORDER:
                found += _experiment(job, habit, is_right)
            else:
                hazards = _experiment(job, habit, is_unchanged)
                found += (replace(each, fails=each.fails and _rounds_on_purpose(job, each)) for each in hazards)
    return found


def _rounds_on_purpose(job: Job, hazard: Hazard) -> bool:
    module = wgsl.read(job.passes[hazard.pass_index].source)
    roots = (root for each in module.functions for statement in each.walk() for root in statement.expressions if root)
    constants = (x.value for root in roots for x in root.bottom_up() if isinstance(x.value, np.ndarray))
    return any(
        each.dtype.kind == "f" and np.isin(np.abs(each), _ROUNDERS.get(each.itemsize, ())).any() for each in constants
    )


@np.errstate(all="ignore")
def _is_near(got: Array, wanted: Array) -> bool:
    """Whether they differ by no more than rounding. Words may be the floats of a struct."""
    if got.dtype.kind != "f":
        differs = got != wanted
        if got.itemsize != 4 or (wanted[differs].view(np.uint32) << 1 < 2**24).any():  # No normal float has such bits.
            return not differs.any()
        got, wanted = got[differs].view(np.float32), wanted[differs].view(np.float32)
    share, sizes = _ROUNDING.get(got.itemsize, _ROUNDING[4]), np.abs(wanted[np.isfinite(wanted)].astype(float))
    return bool(np.isclose(got, wanted, share, share * np.median(sizes) if sizes.size else 0, True).all())


def _experiment(job: Job, habit: Habit, is_right: Callable[[Job], bool]) -> Iterator[Hazard]:
    sites = [(at, x) for at, each in enumerate(job.passes) for x in sites_of(habit, each)]

    @cache
    def survives(*chosen: _Placed) -> bool:
        return is_right(_rewritten(job, sites, chosen))

    if not sites or survives(*sites) or not survives():
        return
    alone = [each for each in sites[:_MOST_TRIED_ALONE] if not survives(each)]
    at, site = (culprits := alone or sites)[0]
    source = wgsl.read(job.passes[at].source).source
    lines = [source.position(node.start)[0] for other, each in culprits if other == at for node in each.nodes]
    where = f"{source.quote(site.nodes[0])}, at {line_in_words(job, at, lines[0])}"
    yield hazard_at(job, habit.kind, habit.message.format(where), True, at, lines)


def _rewritten(job: Job, sites: Sequence[_Placed], chosen: Sequence[_Placed]) -> Job:
    """Give the `chosen` sites the habit, and the others their author's meaning."""
    passes = list(job.passes)
    for at in {at for at, _ in sites}:
        changes = [x.habit if (at, x) in chosen else x.meant for other, x in sites if other == at]
        text = wgsl.read(passes[at].source).source.edited(edit for each in changes for edit in each.edits)
        helpers = dict.fromkeys(helper for each in changes for helper in each.helpers)
        passes[at] = replace(passes[at], source="\n".join([text, *helpers]) if helpers else text)
    return replace(job, passes=passes)
