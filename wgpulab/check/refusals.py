"""What a browser must refuse in a user's job, as hazards. No browser is needed, and nothing is run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .. import wgsl
from ..program.job import Job
from ..program.needs import slots_in_use
from ..simulator import hazards
from ..simulator.hazards import ALIASED_BINDINGS, REFUSED, Hazard
from ..simulator.lines import line_in_words
from ..simulator.sanitizer.findings import hazard_at
from ..wgsl import rules

_MOST_FOR_A_SHADER = 20
_FOR_WGPU = ' If it is only for native wgpu, pass target="wgpu".'


def with_refusals(job: Job, found: Sequence[Hazard]) -> list[Hazard]:
    """Add them to the simulator's hazards. A barrier that was also seen to diverge stays one hazard."""
    merged, refusals = list(found), []
    for refusal, line in _refusals(job):
        for at, each in enumerate(merged):
            is_there = each.pass_index == refusal.pass_index and line in each.source_lines
            if each.kind == hazards.DIVERGENT_BARRIER and each.fails and is_there:
                merged[at] = replace(each, message=f"{each.message} {refusal.message}")
                break
        else:
            refusals.append(refusal)
    # A fault that spoils the result here comes before one that only a browser objects to, unless that explains it.
    return sorted([*merged, *refusals], key=lambda each: (not each.fails, each.kind != ALIASED_BINDINGS))


def _refusals(job: Job) -> Iterator[tuple[Hazard, int]]:
    """Each with the line that breaks the rule."""
    seen = set[tuple[str, int]]()
    for at, one_pass in enumerate(job.passes):
        if one_pass.target == "wgpu":
            continue
        module = wgsl.read(one_pass.source)

        def line_of(offset: int, module: wgsl.Module = module) -> int:
            return module.source.position(offset)[0]

        def place(offset: int, at: int = at) -> str:
            return line_in_words(job, at, line_of(offset))

        for each in rules.violations(module, module.entry_point(one_pass.entry_point))[:_MOST_FOR_A_SHADER]:
            if (one_pass.source, each.offset) not in seen:
                seen.add((one_pass.source, each.offset))
                message = f"Browsers refuse this shader, at {place(each.offset)}: {each.describe(place)}"
                message += _FOR_WGPU if each.reason.startswith("only wgpu") else ""
                lines = [line_of(each.offset), *(line_of(step.offset) for step in each.steps)]
                yield hazard_at(job, REFUSED, message, True, at, lines), lines[0]
        for names in _aliases(job, at):
            message = (
                f"Browsers refuse {f'pass {at + 1}' if len(job.passes) > 1 else 'this dispatch'}: `{names[0]}` and "
                f"`{names[1]}` are both bound to one buffer, and WebGPU forbids such an alias if either is writable. "
                "To work in place, read and write through one binding."
            )
            lines = [line_of(module.declarations[name].start) for name in names]
            yield hazard_at(job, ALIASED_BINDINGS, message, True, at, lines), 0


def _aliases(job: Job, at: int) -> Iterator[tuple[str, str]]:
    bound = [(x.name, slot) for x, slot in slots_in_use(job.passes[at]) if not isinstance(slot.resource, bytes)]
    for position, (name, slot) in enumerate(bound):
        sharing = (
            x
            for x, other in bound[:position]
            if other.resource is slot.resource and "storage" in (slot.kind, other.kind)
        )
        yield from [(first, name) for first in sharing][:1]
