"""Users' WGSL, rewritten so that wgpu gives it the meaning that the spec does."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from ... import wgsl
from ...core.errors import UnsupportedError
from ...program import Tensor
from ...program.job import Job, Output, Pass, Slot
from ...wgsl import rewrites, syntax
from ...wgsl.pointers import with_passable_pointers
from ...wgsl.remainders import signed_remainders
from ...wgsl.source import Edit
from ..executor import Adapter

# Browsers require these, and wgpu rejects them, although it has what they stand for.
_IMPLIED = (
    "subgroups",
    "subgroup_id",
    "subgroup_uniformity",
    "immediate_address_space",
    "unrestricted_pointer_parameters",
)
_FLAG = "@group(0) @binding({}) var<storage, read_write> wgpulab_cut_short: atomic<u32>;\n"
# Mesa 22 silently ends an invocation's loops after 65,535 iterations in all. This loop then ends early too.
_LOOP_WATCH = (
    "var wgpulab_left = atomicLoad(&wgpulab_cut_short) + 2u;",
    "while wgpulab_left != 0u { wgpulab_left >>= 1u; }",
    "if wgpulab_left != 0u { atomicStore(&wgpulab_cut_short, 1u); }",
)


def _for_any_entry_point(module: wgsl.Module) -> Iterator[Edit]:
    yield from rewrites.without_extensions(module, _IMPLIED)
    yield from rewrites.overrides_as_constants(module)
    yield from rewrites.folded_constants(module)


def without_enable_subgroups(source: str) -> str:
    """All that the library's shaders need. Browsers require the directive, and wgpu rejects it."""
    return source.replace("enable subgroups;", "")


def for_wgpu(source: str) -> str:
    """Enough to compile it."""
    module = with_passable_pointers(wgsl.read(source))
    return module.source.edited(_for_any_entry_point(module))


@lru_cache(maxsize=256)
def _rewritten(source: str, entry_point: str, flag_binding: int | None) -> tuple[str, str]:
    module = with_passable_pointers(wgsl.read(source))
    entry = module.entry_point(entry_point)
    edits = [*_for_any_entry_point(module), *rewrites.zeroed_variables(module), *signed_remainders(module)]
    before = rewrites.clearing_workgroup_memory(module, entry)
    loops = any(isinstance(x, syntax.Loop) for each in module.reached_from(entry) for x in each.walk())
    after = _LOOP_WATCH if loops and flag_binding is not None else ()
    if not (before or after):
        return module.source.edited(edits), entry_point
    text = module.source.edited([*edits, *rewrites.wrapper(module, entry, before, after)])
    return text + _FLAG.format(flag_binding) if after else text, rewrites.WRAPPER


def translated(job: Job, watch_loops: bool = False) -> Job:
    """Rewrite a job for wgpu. With `watch_loops` it gets one more output, for `check_loops_ended`."""
    flag = Tensor.flag()

    def translate(one_pass: Pass) -> Pass:
        binding = max((slot.binding for slot in one_pass.slots), default=0) + 1
        source, entry_point = _rewritten(one_pass.source, one_pass.entry_point, binding if watch_loops else None)
        added = [Slot(0, binding, "storage", flag)] if source.endswith(_FLAG.format(binding)) else []
        return replace(one_pass, source=source, entry_point=entry_point, slots=(*one_pass.slots, *added))

    outputs = [*job.outputs, flag] if watch_loops else job.outputs
    return replace(job, passes=list(map(translate, job.passes)), outputs=outputs)


def check_loops_ended(flag: Output, adapter: Adapter) -> None:
    if flag.array:
        raise UnsupportedError(
            f"A loop never ended, or needed too many iterations: {adapter} stops all of a thread's loops "
            "after 65,535 iterations in total, so the result would be garbage. Give each thread less work."
        )
