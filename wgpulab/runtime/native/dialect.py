"""Users' WGSL, rewritten so that wgpu gives it the meaning that the spec does."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ... import wgsl
from ...core.errors import CompileError
from ...program import Tensor
from ...program.job import Job, Pass, Slot
from ...wgsl import lowering, rewrites, rules, syntax, types
from ...wgsl.lowering import Lowered
from ...wgsl.rules import extensions

GAP = "The gap is wgpu's, and not your shader's: adapter=\"dawn\" has Chrome's compiler."
_FLAG = "@group(0) @binding({}) var<storage, read_write> wgpulab_cut_short: atomic<u32>;\n"
# Mesa 22 silently ends an invocation's loops after 65,535 iterations in all. This loop then ends early too.
_LOOP_WATCH = (
    "var wgpulab_left = atomicLoad(&wgpulab_cut_short) + 2u;",
    "while wgpulab_left != 0u { wgpulab_left >>= 1u; }",
    "if wgpulab_left != 0u { atomicStore(&wgpulab_cut_short, 1u); }",
)


def without_enable_subgroups(source: str) -> str:
    """All that the library's shaders need. Browsers require the directive, and wgpu rejects it."""
    return source.replace("enable subgroups;", "")


def is_doubtful(source: str) -> bool:
    """Whether it has a fault that a rewrite could hide, so that wgpu must first accept it as it is."""
    return any(not each.is_harmless for each in rules.violations(wgsl.read(source)))


def as_written(source: str) -> str:
    """The text less the directives that wgpu rejects, although it has what they stand for."""
    return rewrites.without_directives(wgsl.read(source), kept=("f16",))


def entry_points(source: str) -> list[Lowered]:
    """Each compute entry point, rewritten. An override that has no default takes 1."""
    module = wgsl.read(source)
    unset = {name: 1 for name, each in module.declarations.items() if each.kind == "override" and not each.initializer}
    source = rewrites.with_overrides(module, unset)
    found = (_rewritten(source, each.name, None) for each in module.functions if each.attribute("compute"))
    return list(filter(None, found))


@lru_cache(maxsize=256)
def _rewritten(source: str, entry_point: str, flag_binding: int | None) -> Lowered | None:
    """None for a shader that is not understood well enough, which then runs as it is."""
    module = wgsl.read(source)
    entry = module.entry_point(entry_point)
    reached = module.reached_from(entry)
    for name, offset in extensions.used(module).items():
        if name in (extensions.MATRICES, "subgroup_size_control") and any(x.start <= offset < x.end for x in reached):
            raise module.source.error(offset, f"wgpu does not have {name}. {GAP}")
    if next(module.problems(entry), None) or any(isinstance(x.type, types.Opaque) and x.space for x in reached):
        return None
    watches = flag_binding is not None and any(isinstance(x, syntax.Loop) for each in reached for x in each.walk())
    with suppress(RecursionError):
        lowered = lowering.lower(module, entry, _LOOP_WATCH if watches else ())
        return lowered._replace(text=lowered.text + _FLAG.format(flag_binding)) if watches else lowered
    return None


def refusal(source: str, error: CompileError, lowered: Lowered | None = None) -> CompileError:
    """The error for a shader that wgpu refused: the rule that it breaks, if there is one."""
    module = wgsl.read(source)
    entries = [each for each in module.functions if each.attribute("compute")]  # Their overrides count too.
    found = [each for entry in (None, *entries) for each in rules.violations(module, entry)]
    for each in sorted(found, key=lambda each: each.is_harmless):
        if not each.is_harmless or "`enable f16;`" in each.reason:
            return module.source.error(each.offset, each.reason)
    if lowered is None:
        return error
    reason = str(error).partition("\n")[0].partition(": ")[2]
    offset = lowered.offsets[min(error.line or 1, len(lowered.offsets)) - 1]
    return module.source.error(offset, f"wgpu refuses this, although it breaks no rule of WGSL ({reason}). {GAP}")


def translated(job: Job, watch_loops: bool = False) -> Job:
    """Rewrite a job for wgpu. With `watch_loops` it gets one more output, set if a loop was cut short."""
    flag = Tensor.flag()

    def translate(one_pass: Pass) -> Pass:
        binding = max((slot.binding for slot in one_pass.slots), default=0) + 1
        lowered = _rewritten(one_pass.source, one_pass.entry_point, binding if watch_loops else None)
        if lowered is None:
            return replace(one_pass, source=as_written(one_pass.source))
        slots = [_in_storage(x) if (x.group, x.binding) in lowered.in_storage else x for x in one_pass.slots]
        slots += [Slot(0, binding, "storage", flag)] if lowered.text.endswith(_FLAG.format(binding)) else []
        return replace(one_pass, source=lowered.text, entry_point=lowering.ENTRY_POINT, slots=tuple(slots))

    outputs = [*job.outputs, flag] if watch_loops else job.outputs
    return replace(job, passes=list(map(translate, job.passes)), outputs=outputs)


def _in_storage(slot: Slot) -> Slot:
    held = Tensor.holding(np.frombuffer(slot.resource, np.uint8)) if isinstance(slot.resource, bytes) else slot.resource
    return replace(slot, kind="read-only-storage", resource=held)
