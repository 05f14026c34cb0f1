"""A step as dot products: a team of threads for each output."""

from dataclasses import replace

from ....core.shapes import ceil_div, power_of_two_above
from ....program import Dispatch, u32
from ...common.tiling import RESIDENT_THREADS
from ...spec.variants import WORKGROUP
from ..problem import Axes, Axis, Step, count
from .passes import Passes, split_k

KNOBS = {"lanes": (1, 2, 4, 8, 16, 32, 64, 128, 256), "unroll": (1, 2, 4, 8)}
_TERMS_PER_THREAD = 1024
# Loop iterations for one thread: half of where Mesa 22 silently stops.
_LOOP_BUDGET = 32768
# The wide pass usually has nothing to do, and every workgroup costs time even so.
_IDLE_WORKGROUPS = 256


def naive(passes: Passes, step: Step) -> list[Dispatch]:
    workgroups = ceil_div(step.y.size, WORKGROUP)
    return [passes.dispatch("naive", workgroups, step, {"batch": step.kept}, {}, {"workgroup": WORKGROUP})]


def dots(passes: Passes, step: Step) -> list[Dispatch]:
    packed, vec4s = _in_vec4s(passes, step)
    outputs, terms = count(packed.kept), packed.terms
    workgroup, lanes, lanes_adjacent, splits = _geometry(passes, packed, vec4s)
    rest = []
    if splits > 1:
        partial, total = passes.split(step, splits)
        packed, rest = replace(packed, y=partial.y, finish=partial.finish), add_splits(passes, total)

    rounds, iterations = ceil_div(outputs * splits, workgroup // lanes), 1
    replays = passes.wide and passes.seen is not None
    if replays:
        affordable = _LOOP_BUDGET // (ceil_div(terms, splits * lanes) * _iterations_per_term(step) + 16)
        iterations = max(min(ceil_div(rounds, _IDLE_WORKGROUPS), affordable), 1)
    streams = passes.has_vectors and not passes.capabilities.software and not step.gather
    options = {
        "workgroup": workgroup,
        "lanes": lanes,
        "lanes_adjacent": lanes_adjacent,
        "unroll": passes.capabilities.knob("unroll", 4) if streams else 1,
        "replays": replays,
        "keeps_sound": passes.keeps_sound and splits == 1,
    }
    uniforms = {"iterations": u32(iterations), "bias_step": u32(step.kept[-1].c), **split_k(terms, splits, lanes)}
    spaces = {"batch": packed.kept}
    return [passes.dispatch("dot", ceil_div(rounds, iterations), packed, spaces, uniforms, options, vec4s), *rest]


def add_splits(passes: Passes, total: Step) -> list[Dispatch]:
    # Partial sums are not operands: what could go wrong with them has been noted already.
    seen, capabilities = passes.seen if passes.wide else None, replace(passes.capabilities, knobs=())
    return dots(replace(passes, capabilities=capabilities, seen=seen, keeps_sound=False), total)


def _in_vec4s(passes: Passes, step: Step) -> tuple[Step, tuple[str, ...]]:
    """The step with four outputs, or else four terms, as one; and the buffers that are then moved in fours."""

    def readers(axis: Axis) -> tuple[str, ...]:
        varying = tuple(name for name in "ab" if getattr(axis, name))
        return varying if all(step.moves_vec4s(name, (axis,)) for name in varying) else ()

    def packed(axes: Axes) -> Axes:
        last = axes[-1]
        return (*axes[:-1], Axis(last.size // 4, 4 * last.a, 4 * last.b, 4 * last.y, 4 * last.c))

    if passes.has_vectors and not step.gather:
        if names := readers(step.kept[-1]):
            return replace(step, kept=packed(step.kept)), (*names, "y")
        if names := readers(step.summed[-1]):
            return replace(step, summed=packed(step.summed)), names
    return step, ()


def _iterations_per_term(step: Step) -> int:
    return step.gather.iterations if step.gather else 1


def _geometry(passes: Passes, step: Step, vec4s: tuple[str, ...]) -> tuple[int, int, bool, int]:
    """The workgroup's size, the lanes for each output, whether they are neighbouring threads, and the sum's splits."""
    outputs, terms, capabilities = count(step.kept), step.terms, passes.capabilities
    threads = 2 * WORKGROUP if capabilities.software else capabilities.cores * RESIDENT_THREADS * (1 if vec4s else 2)
    most_terms = max(_TERMS_PER_THREAD // _iterations_per_term(step), 2)
    # Neighbouring threads should read neighbouring memory: across the outputs if that can be had.
    last = step.kept[-1]
    if "y" in vec4s:
        adjacent = last.size < 4
        # A long sum takes many lanes, and only a large workgroup then still reads whole cache lines.
        is_long = not adjacent and terms >= _TERMS_PER_THREAD and passes.dtype.bits < 64
        workgroup = (
            WORKGROUP if capabilities.software else min((4 if is_long else 2) * WORKGROUP, capabilities.invocations)
        )
        most_lanes = workgroup if adjacent else min(workgroup // 4, 128)
    else:
        adjacent, workgroup = last.size < 16 or max(last.a, last.b) > 2, WORKGROUP
        most_lanes = workgroup if adjacent else workgroup // 32
    coalescing = 32 if adjacent and not capabilities.software else 1
    wanted = max(threads // outputs, ceil_div(terms, most_terms), coalescing)
    lanes = min(power_of_two_above(min(wanted, terms // 8)), most_lanes)
    to_fill = 1
    if not passes.wide:
        lanes = capabilities.knob("lanes", lanes)
        to_fill = min(threads // (outputs * lanes), terms // (lanes * 32))
    return workgroup, lanes, adjacent, max(ceil_div(terms, lanes * most_terms), to_fill, 1)
