"""The scatter family's variants."""

from dataclasses import replace

from ...core.dtypes import UINT32
from ...core.shapes import ceil_div
from ...program import Capabilities, Dispatch, Plan, Records, Struct, Tensor, atomic, read, u32, write
from ..common.copy import clear, copy
from ..spec.variants import NAIVE, Kernels, Variant
from .problem import Scatter

# Updates that one thread merges; a slot with more is folded in several passes.
_RUN = 256
# Compare-exchange retries grow with the square of this, and Mesa 22 silently ends a long retry loop.
_MOST_CONTENDERS = 4096
_LONG_ROW = 28
_BATCH = 8  # loads in flight, where a thread folds a whole run
_TICKET = Struct.of("Ticket", slot="u32", rank="u32")


def _plan(problem: Scatter, *dispatches: Dispatch) -> Plan:
    return Plan(dispatches, [problem.y], [problem.bad_index])


def _item_width(problem: Scatter) -> int:
    return 1 if problem.width % 4 else 4


def _has_native_atomic(problem: Scatter) -> bool:
    dtype = problem.data.dtype
    if dtype.is_float:
        return False
    return problem.reduction in {32: ("add", "max", "min"), 64: ("add",)}.get(dtype.bits, ())


def _build_atomic(problem: Scatter, capabilities: Capabilities) -> Plan:
    data, updates, y = problem.data, problem.updates, problem.y
    if problem.reduction == "none":
        claims, width = Tensor(UINT32, (problem.slots,)), _item_width(problem)
        moved = {"data": read(data, width), "updates": read(updates, width), "y": write(y, width)}
        return _plan(
            problem,
            clear(claims=claims),
            problem.dispatch("claim", problem.count, {"claims": atomic(claims)}, locates=True),
            problem.dispatch("replace", y.size // width, {"claims": read(claims), **moved}, width=width),
        )

    def update(target: Tensor, method: str) -> Dispatch:
        bindings = {"updates": read(updates), "y": atomic(target)}
        return problem.dispatch("atomic", updates.size, bindings, locates=True, method=method)

    if data.dtype.is_float and problem.reducer.computes:
        tally = Tensor(UINT32, (y.size, len(problem.reducer.accumulator.fields)))
        finalize = problem.dispatch("finalize", y.size, {"data": read(data), "tally": read(tally), "y": write(y)})
        return _plan(problem, clear(tally=tally), update(tally, "tally"), finalize)
    return _plan(problem, copy(data, y), update(y, "native" if _has_native_atomic(problem) else "exchange"))


def _atomic_refusal(problem: Scatter, capabilities: Capabilities) -> str | None:
    if problem.reduction == "none" or _has_native_atomic(problem):
        return None
    if problem.reduction == "mean":
        return "a mean needs each element's count of updates"
    if problem.data.dtype.bits == 64:
        return "WebGPU has no 64-bit compare-exchange"
    if problem.reducer.computes and problem.most_per_slot > _MOST_CONTENDERS:
        return (
            f"{problem.most_per_slot:,} updates could contend for one element, "
            f"and compare-exchange is limited to {_MOST_CONTENDERS:,}"
        )
    return None


def _build_grouped(problem: Scatter, capabilities: Capabilities) -> Plan:
    count, width = problem.count, _item_width(problem)
    tickets, order = Records(_TICKET, count), Tensor(UINT32, (count,))
    counts, starts = Tensor(UINT32, (problem.slots,)), Tensor(UINT32, (problem.slots,))
    cursor = Tensor(UINT32, ())
    cells = count // (_RUN // 2) if problem.most_per_slot > _RUN else 0
    partials = Records(problem.reducer.accumulator, cells * problem.width)
    runs = {"counts": read(counts), "starts": read(starts), "order": read(order)}

    reserving = {"tickets": read(tickets), "counts": read(counts), "cursor": atomic(cursor), "starts": write(starts)}
    dispatches = [
        clear(counts=counts, cursor=cursor),
        problem.dispatch("count", count, {"tickets": write(tickets), "counts": atomic(counts)}, locates=True),
        problem.dispatch("reserve", count, reserving),
        problem.dispatch("place", count, {"tickets": read(tickets), "starts": read(starts), "order": write(order)}),
    ]
    folding = {**runs, "tickets": read(tickets), "cursor": read(cursor), "updates": read(problem.updates)}
    folded = 1  # updates behind each partial result so far
    while problem.most_per_slot > folded * _RUN:
        dispatches.append(
            problem.dispatch(
                "fold",
                partials.size,
                {**folding, "partials": write(partials)},
                {"cells": u32(cells), "gap": u32(max(folded // _RUN, 1))},
                run=_RUN,
                first_level=folded == 1,
                batch=1 if capabilities.software else _BATCH,
            )
        )
        folded *= _RUN
    moved = {"data": read(problem.data, width), "updates": read(problem.updates, width), "y": write(problem.y, width)}
    combining = {**runs, "totals": read(partials), **moved}
    # Single elements are too few bytes in flight, so each thread takes several of a long row's.
    share = 4 if width == 1 and problem.width > _LONG_ROW and not capabilities.software else 1
    lanes = ceil_div(problem.width, width * share)
    sizes = {"gap": u32(max(folded // _RUN, 1)), "lanes": u32(lanes)}
    combine = problem.dispatch("combine", problem.slots * lanes, combining, sizes, width=width, share=share, run=_RUN)
    return _plan(problem, *dispatches, combine)


def _build_naive(problem: Scatter, capabilities: Capabilities) -> Plan:
    bindings = {"updates": read(problem.updates), "y": write(problem.y)}
    racing = problem.dispatch("naive", problem.updates.size, bindings, locates=True)
    return _plan(problem, copy(problem.data, problem.y), racing)


def _choose(problem: Scatter, capabilities: Capabilities) -> str:
    # Without retries that can pile up, atomics need no tables and fewer passes.
    selects = not problem.reducer.computes and problem.data.dtype.bits < 64
    return "atomic" if problem.reduction == "none" or _has_native_atomic(problem) or selects else "grouped"


KERNELS = Kernels[Scatter](
    "scatter",
    [
        Variant(
            "atomic",
            "Each update goes through an atomic output: a native atomic, or compare-exchange.",
            _build_atomic,
            _atomic_refusal,
        ),
        Variant(
            "grouped",
            "Atomic counters group the updates by target, and each element then gathers its own.",
            _build_grouped,
            lambda problem, _: "reduction 'none' has nothing to combine" if problem.reduction == "none" else None,
        ),
        Variant(
            NAIVE,
            "The textbook read, change and write, with no atomics.",
            _build_naive,
            lambda problem, _: "it has no 'mean'" if problem.reduction == "mean" else None,
        ),
    ],
    choose=_choose,
    takes_indices=True,
)
# For Scatter, which has no reduction.
REPLACING = replace(KERNELS, variants=[each for each in KERNELS.variants if each.name != "grouped"])
