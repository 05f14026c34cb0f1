"""Tries a job at every subgroup size that WGSL allows."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

from ...program.job import Job
from .. import hazards
from ..hazards import Hazard
from ..lines import line_in_words
from ..simulation import SUBGROUP_SIZES, programs_of
from .findings import hazard_at
from .trials import calls_of
from .variations import Outcome, Variations

_OF_SUBGROUPS = re.compile("(subgroup|quad).*")


def is_open(job: Job) -> bool:
    """Say whether a shader uses subgroups, and leaves their size to the GPU."""
    pairs = zip(programs_of(job), job.passes, strict=True)
    return any(shader.uses_subgroups and not (shader.subgroup_size or each.subgroup_size) for shader, each in pairs)


def _identity(hazard: Hazard) -> Hashable:
    return hazard.kind, hazard.pass_index, hazard.source_lines, hazard.fails


def with_other_sizes(runs: Variations, usual: Sequence[Hazard]) -> list[Hazard]:
    """Give the job's hazards. If it is right at some sizes only, that one fault stands for what shows at the others."""
    choices = {size: replace(runs.usual, subgroup_size=size) for size in SUBGROUP_SIZES}
    known = runs.sampled([x for x in choices.values() if x != runs.usual], lambda shader: shader.uses_subgroups)
    known[runs.usual] = replace(runs.first, hazards=usual)
    outcomes = {size: known.get(options) or runs.in_whole(options) for size, options in choices.items()}
    everywhere = set.intersection(*({*map(_identity, each.hazards)} for each in outcomes.values()))
    own = {
        size: [x for x in each.hazards if x.fails and _identity(x) not in everywhere] for size, each in outcomes.items()
    }
    right = [size for size, each in outcomes.items() if each.is_right and not own[size]]
    if len(right) in (0, len(SUBGROUP_SIZES)):
        return list(usual)
    wrong = [size for size in SUBGROUP_SIZES if size not in right]
    example = min(wrong, key=lambda size: (not own[size], abs(size.bit_length() - right[0].bit_length())))
    message = (
        f"The result depends on the subgroup size: it is right at {_listed(right)}, and wrong at {_listed(wrong)}. "
        f"If the kernel is meant for one size, declare it with subgroup_size=. At {example}: "
        f"{own[example][0].message if own[example] else _fault(runs.job, outcomes[example])}"
    )
    uses = [(at, line) for at, line, _ in calls_of(runs.job, _OF_SUBGROUPS)]
    if own[example]:
        uses[:0] = [(own[example][0].pass_index, line) for line in own[example][0].source_lines]
    at = uses[0][0] if uses else next(at for at, each in enumerate(programs_of(runs.job)) if each.uses_subgroups)
    entry = programs_of(runs.job)[at]
    lines = [line for each, line in uses if each == at] or [entry.module.source.position(entry.entry.start)[0]]
    others = usual if runs.usual.subgroup_size in right else outcomes[right[0]].hazards
    return [hazard_at(runs.job, hazards.SUBGROUP_SIZE, message, True, at, lines), *others]


def _fault(job: Job, outcome: Outcome) -> str:
    if outcome.stopped and outcome.stopped.loop:
        return f"The loop at {line_in_words(job, outcome.stopped.pass_index, outcome.stopped.loop[0])} does not end."
    return "Its values are wrong."


def _listed(sizes: Sequence[int]) -> str:
    *most, last = map(str, sizes)
    return f"{', '.join(most)} and {last}" if most else last
