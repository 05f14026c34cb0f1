"""The reduce family's variants, and the passes that each one makes."""

from dataclasses import replace
from functools import partial

from ...core import shapes
from ...core.dtypes import FLOAT64
from ...core.shapes import ceil_div
from ...program import Binding, Capabilities, Dispatch, Plan, Records, Tensor, View, read, u32, write
from ...program.tensor import Buffer
from ..common.copy import copy
from ..spec.variants import NAIVE, WORKGROUP, Kernels, Variant
from .geometry import KNOBS, MOST_STEPS, Geometry, Planner
from .problem import Reduction, Stage

# WebGPU's baseline of 16 KiB of workgroup memory, shared by WORKGROUP threads with four each.
_LARGEST_ACCUMULATOR_IN_VEC4S = 16
NEEDS_NEIGHBOURS = "it needs a row's elements to be neighbours in memory, and this axis is strided"


def _planner(problem: Reduction, capabilities: Capabilities) -> Planner:
    first = problem.stages[0]
    fits = first.inner == 1 or problem.reducer.accumulator.size <= _LARGEST_ACCUMULATOR_IN_VEC4S
    return Planner(
        first,
        capabilities,
        fits and problem.lifted is None,
        problem.reducer,
        problem.rewrites_rows,
        problem.x.dtype.size,
    )


def _build(variant: str, problem: Reduction, capabilities: Capabilities) -> Plan:
    assert isinstance(problem.y, Tensor)
    return Plan(
        [copy(problem.x, problem.y)] if problem.is_identity else fold(problem, capabilities, variant), [problem.y]
    )


def fold(problem: Reduction, capabilities: Capabilities, variant: str | None = None) -> list[Dispatch]:
    """The passes that fold x into y. Other families call this with reducers of their own."""
    first, *pending = problem.stages
    first_planner = planner = _planner(problem, capabilities)
    first_geometry = geometry = planner.geometry(variant or planner.choose())
    in_two_sweeps = problem.rewrites_rows and geometry.chunks > 1
    stage, dispatches = first, []
    source: Buffer = problem.lifted or problem.x
    while True:
        if geometry.chunks > 1:
            pending.insert(0, Stage(stage.outer, geometry.chunks, stage.inner))
        sink: Buffer = problem.y
        if pending or in_two_sweeps:
            sink = Records(problem.reducer.accumulator, stage.rows * geometry.chunks)
        dispatches.append(_pass(problem, stage, geometry, source, sink))
        if not pending:
            break
        source, stage = sink, pending.pop(0)
        planner = Planner(stage, replace(capabilities, knobs=()), False, problem.reducer, merges_partials=True)
        geometry = planner.geometry(planner.choose())
    if in_two_sweeps:
        sweep = first_planner.second_sweep(first_geometry)
        dispatches.append(_pass(problem, first, sweep, problem.x, problem.y, totals=sink))
    return dispatches


def _pass(
    problem: Reduction, stage: Stage, geometry: Geometry, source: Buffer, sink: Buffer, totals: Buffer | None = None
) -> Dispatch:
    kind = "partial" if isinstance(sink, Records) else "elements" if problem.rewrites_rows else "result"
    reducer, items = problem.reducer.template, ["single"]
    if isinstance(source, Records):
        items.append("partial")
    elif geometry.width == 4:
        items.append("vec4_in_row" if geometry.contiguous else "vec4_of_rows")
    writes_vec4s = kind == "elements" or (kind == "result" and not geometry.contiguous)
    bindings: dict[str, Binding] = {
        "x": read(source, geometry.width, _flat(source)),
        "y": write(sink, geometry.width if writes_vec4s else 1, _flat(sink)),
    }
    if totals is not None:
        bindings["totals"] = read(totals)
    return Dispatch(
        "reduce/rows.wgsl" if geometry.contiguous else "reduce/columns.wgsl",
        ceil_div(geometry.teams(stage), geometry.workgroup // geometry.lanes),
        bindings,
        {
            "slots": u32(geometry.teams(stage)),
            "length": u32(geometry.items(stage)),
            "elements": u32(stage.length),
            "inner": u32(geometry.inner(stage)),
            "chunks": u32(geometry.chunks),
            "span": u32(geometry.span(stage)),
            "count": u32(problem.count),
        },
        problem.x.dtype,
        {
            **problem.reducer.options,
            "op": problem.op,
            "accumulator": problem.reducer.accumulator,
            "workgroup": geometry.workgroup,
            "lanes": geometry.lanes,
            "width": geometry.width,
            "batch": geometry.batch,
            "ragged": geometry.is_ragged(stage),
            "has_fast_path": geometry.has_fast_path,
            "shuffles": geometry.shuffles,
            "sink": "short_rows" if geometry.writes_together else kind,
            "from_totals": totals is not None,
        },
        # The reducer comes first to be read first, and again so that its own `lift_vec4` wins.
        (reducer, "reduce/team.wgsl", *(f"reduce/items/{name}.wgsl" for name in items), reducer),
        (problem.reducer.accumulator,),
    )


def _flat(buffer: Buffer) -> View:
    """These kernels index by offset, so one rendering serves every rank."""
    return View.contiguous((buffer.size,))


def _refusal(variant: str, problem: Reduction, capabilities: Capabilities) -> str | None:
    stage = problem.stages[0]
    if variant in ("vec4", "team", "workgroup", "subgroup") and stage.inner > 1:
        return NEEDS_NEIGHBOURS
    if variant in ("strided", "axis_tree") and stage.inner == 1:
        return "it is for a strided axis, and this row's elements are neighbours in memory"
    if variant == "vec4" and _planner(problem, capabilities).width == 1:
        return f"the row's length, {stage.length:,}, is not a multiple of 4"
    if variant == "subgroup" and not capabilities.subgroups:
        return "the adapter has no subgroups"
    if variant == "subgroup" and problem.x.dtype == FLOAT64 and problem.reducer.computes:
        return "shuffling f64 between lanes is not portable"
    geometry = _planner(problem, capabilities).geometry(variant)
    if geometry.span(stage) > MOST_STEPS * geometry.lanes:
        return f"a row of {stage.length:,} would take one thread more than {MOST_STEPS:,} steps; use 'split'"
    return None


def _build_naive(problem: Reduction, capabilities: Capabilities) -> Plan:
    assert isinstance(problem.y, Tensor)
    x, stage, dispatches = problem.x, problem.stages[0], []
    if len(problem.stages) > 1:
        order = sorted(range(len(x.shape)), key=lambda axis: axis in problem.axes)
        strides = shapes.strides(x.shape)
        view = View(tuple(x.shape[axis] for axis in order), tuple(strides[axis] for axis in order))
        x, stage = Tensor(x.dtype, view.shape), Stage(problem.y.size, problem.count, 1)
        dispatches.append(copy(problem.x, x, view))
    dispatches.append(
        Dispatch(
            "reduce/naive.wgsl",
            ceil_div(stage.rows, WORKGROUP),
            {"x": read(x, view=_flat(x)), "y": write(problem.y, view=_flat(problem.y))},
            {"rows": u32(stage.rows), "length": u32(stage.length), "inner": u32(stage.inner)},
            x.dtype,
            {"op": problem.op, "workgroup": WORKGROUP, "last": problem.reducer.options.get("last", False)},
        )
    )
    return Plan(dispatches, [problem.y])


_SUMMARIES = {
    "thread": "One thread for each row.",
    "vec4": "Four elements to a load; a team of threads, sized to the row, shares it.",
    "team": "One element to a load; a workgroup holds several small teams, each with a row.",
    "workgroup": "One workgroup for each row, merging through workgroup memory.",
    "subgroup": "One workgroup for each row, merging through subgroup shuffles.",
    "strided": "One thread walks a strided axis, for four rows at once where it can.",
    "axis_tree": "A tile of threads shares a strided axis and merges as a tree.",
    "split": "Several workgroups share each row, and a later pass merges them. For few, long rows.",
}

KERNELS = Kernels[Reduction](
    "reduce",
    [
        *(
            Variant(name, text, partial(_build, name), partial(_refusal, name), KNOBS[name])
            for name, text in _SUMMARIES.items()
        ),
        Variant(NAIVE, "The textbook loop, with plain compares and WGSL's built-ins.", _build_naive),
    ],
    choose=lambda problem, capabilities: _planner(problem, capabilities).choose(),
)
