"""The normalisation family's variants, and the passes that each one makes."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...core import shapes
from ...core.dtypes import FLOAT16, FLOAT64
from ...core.shapes import ceil_div
from ...program import Binding, Capabilities, Dispatch, Plan, Records, Struct, Tensor, View, read, u32, write
from ..common import precision, reducers
from ..common.steps import Steps
from ..common.teams import VEC4_KNOBS, Teams
from ..reduce.kernels import fold
from ..reduce.problem import Reduction
from ..spec.variants import NAIVE, WORKGROUP, Kernels, Variant
from .problem import Normalisation

# The most that one thread of the fused kernel holds in registers, in fours of elements.
_MOST_VEC4S = 16
# A row that is too long for that takes the largest workgroup, whose threads have fewer registers each.
_MOST_LANES = 1024
_LONGEST_ROW = 4 * 12 * _MOST_LANES
_LONGEST_SOFTWARE_ROW = 4096
_MANY_ELEMENTS = 2**20


class _Form(NamedTuple):
    """How a kernel reads the scale or the bias."""

    given: bool = False
    by_k: bool = False  # it follows the place in a row in the fused kernel, or the row in the other
    in_vec4s: bool = False


def _build(
    passes: Callable[[Normalisation, Capabilities], list[Dispatch]], problem: Normalisation, capabilities: Capabilities
) -> Plan:
    """Runs the passes on tensors that all decode to one float type."""
    steps = Steps(capabilities)
    working = precision.working_dtype([problem.x, *problem.operands.values()])

    def fresh(output: Tensor) -> Tensor:
        return Tensor(precision.carrier(output.dtype, working), output.shape)

    staged = replace(
        problem,
        x=precision.readable(steps, problem.x, working),
        operands={name: precision.readable(steps, each, working) for name, each in problem.operands.items()},
        y=fresh(problem.y),
        statistics={name: fresh(each) for name, each in problem.statistics.items()},
    )
    steps.add(*passes(staged, capabilities))
    pairs = zip([staged.y, *staged.statistics.values()], [problem.y, *problem.statistics.values()], strict=True)
    return steps.plan([precision.cast(steps, made, wanted.dtype) for made, wanted in pairs])


def _moments(problem: Normalisation) -> Records:
    return Records(reducers.moments(problem.working, problem.formula.measure).accumulator, problem.rows)


def _scaling(problem: Normalisation) -> Struct:
    """A row's mean and inverse divisor, as plain floats and again with exponents of their own."""
    reals = ("plain_pivot", "plain_offset", "plain_inverse", "pivot", "offset", "inverse")
    fields = dict.fromkeys(reals, problem.working.value_type)
    return Struct.of("Scaling", **fields, exponent="i32", inverse_exponent="i32")


def _pass(
    problem: Normalisation, name: str, workgroups: int, bindings: Mapping[str, Binding], **options: Hashable
) -> Dispatch:
    return Dispatch(
        f"norm/{name}.wgsl",
        workgroups,
        bindings,
        {
            "rows": u32(problem.rows),
            "count": u32(problem.count),
            "epsilon": precision.real(problem.epsilon, problem.working),
            "momentum": precision.real(problem.momentum, problem.working),
        },
        problem.working,
        {
            "op": problem.op,
            "workgroup": WORKGROUP,
            "measure": problem.formula.measure,
            "divisor": problem.formula.divisor,
            "measures": problem.measures,
            "aligned": False,
            "lengths": (0, 0),
            "all_halves": not problem.addends
            and all(each.dtype == FLOAT16 for each in (problem.x, problem.y, *problem.operands.values())),
            "addends": len(problem.addends),
            "keeps_total": "total" in bindings,
            "keeps_moments": "moments" in bindings,
            **options,
        },
        plugins=("norm/residual.wgsl",) if "addend0" in bindings else (),
        structs=(_moments(problem).struct, _scaling(problem)),
    )


def _parameter_views(problem: Normalisation) -> dict[str, View]:
    given = [name for name in ("scale", "bias") if name in problem.operands]
    return {name: problem.broadcast(problem.operands[name].shape) for name in given}


def _is_aligned(problem: Normalisation) -> bool:
    """Whether each four elements lie in one row, and have one scale and bias or four neighbouring ones."""
    rows = problem.broadcast(problem.row_shape)
    views = [rows, *_parameter_views(problem).values()]
    return rows.strides[-1] == 0 and all(view.shape[-1] % 4 == 0 for view in views)


def _rewrite(
    problem: Normalisation, name: str, workgroups: int, extra: Mapping[str, Binding], aligned: bool, **options: Hashable
) -> Dispatch:
    """A pass that reads x, the scale and the bias, and writes y."""
    width, flat = 4 if aligned else 1, View.contiguous((problem.x.size,))
    bindings = {"x": read(problem.x, width, flat), "y": write(problem.y, width, flat), **extra}
    forms = dict.fromkeys(("scale_form", "bias_form"), _Form())
    for role, view in _parameter_views(problem).items():
        in_vec4s = aligned and view.strides[-1] == 1
        by_column = name == "fused" and view.shape[-1] == problem.count and view.strides in ((1,), (0, 1))
        by_column &= problem.operands[role].size == problem.count
        by_row = name == "apply" and view == problem.broadcast(problem.row_shape)
        bindings[role] = read(problem.operands[role], 4 if in_vec4s else 1, view)
        forms[f"{role}_form"] = _Form(True, by_column or by_row, in_vec4s)
    return _pass(problem, name, workgroups, bindings, aligned=aligned, **forms, **options)


def _old_statistics(problem: Normalisation) -> dict[str, Binding]:
    return {name: read(each) for name, each in problem.operands.items() if name.startswith("old_")}


def _finalize(problem: Normalisation, moments: Records, rows: Records | None = None) -> list[Dispatch]:
    wanted: dict[str, Tensor | Records] = {**({"rows": rows} if rows else {}), **problem.statistics}
    bindings = {name: write(each) for name, each in wanted.items()} | _old_statistics(problem)
    if problem.measures:
        bindings["moments"] = read(moments)
    workgroups = ceil_div(problem.rows, WORKGROUP)
    return [_pass(problem, "finalize", workgroups, bindings, wanted=tuple(wanted))] if wanted else []


def _teams(problem: Normalisation, capabilities: Capabilities) -> tuple[Teams, int]:
    # A few rows cannot keep memory busy anyway, and are done sooner by more threads.
    bits = problem.x.dtype.bits if problem.x.size >= _MANY_ELEMENTS else 32
    is_long = 4 * _MOST_VEC4S * WORKGROUP < problem.count <= _LONGEST_ROW and not capabilities.software
    return Teams.holding(problem.rows, problem.count, capabilities, bits, _MOST_LANES if is_long else WORKGROUP)


def _fused(problem: Normalisation, capabilities: Capabilities) -> list[Dispatch]:
    teams, vec4s = _teams(problem, capabilities)
    teams = replace(teams, shuffles=teams.shuffles and problem.working != FLOAT64)  # shuffling f64 is not portable
    moments = _moments(problem)
    extra = {"moments": write(moments)} if problem.statistics else {}
    extra |= {f"addend{at}": read(x, 4, View.contiguous((x.size,))) for at, x in enumerate(problem.addends)}
    extra |= {"total": write(problem.total, 4)} if problem.total else {}
    aligned = _is_aligned(problem)
    options = {"vec4s": vec4s, "lengths": teams.lengths(problem.count, problem.count, aligned), **teams.options}
    fused = _rewrite(problem, "fused", teams.workgroups, extra, aligned, **options)
    return [fused, *_finalize(problem, moments)]


def _fused_refusal(problem: Normalisation, capabilities: Capabilities) -> str | None:
    if not problem.measures:
        return "the mean and the variance are given, so there is nothing to fuse"
    if not problem.x.size:
        return "the input is empty"
    if not problem.rows_are_contiguous:
        return "it needs a row's elements to be neighbours in memory"
    is_double = precision.working_dtype([problem.x, *problem.operands.values()]) == FLOAT64
    teams, vec4s = _teams(problem, capabilities)
    if vec4s > _MOST_VEC4S // (1 + is_double):
        return f"a row of {problem.count:,} does not fit the registers of {teams.lanes} threads"
    return None


def _two_pass(problem: Normalisation, capabilities: Capabilities) -> list[Dispatch]:
    moments, rows = _moments(problem), Records(_scaling(problem), problem.rows)
    reducer = reducers.moments(problem.x.dtype, problem.formula.measure)
    reduction = Reduction(problem.op, problem.x, moments, problem.axes, reducer)
    aligned = _is_aligned(problem)
    workgroups = ceil_div(problem.x.size, WORKGROUP * (4 if aligned else 1))
    return [
        *(fold(reduction, capabilities) if problem.measures else []),
        *_finalize(problem, moments, rows),
        _rewrite(
            problem, "apply", workgroups, {"rows": read(rows, view=problem.broadcast(problem.row_shape))}, aligned
        ),
    ]


def _naive(problem: Normalisation, capabilities: Capabilities) -> list[Dispatch]:
    shape, strides, moments = problem.x.shape, shapes.strides(problem.x.shape), _moments(problem)
    order = sorted(range(len(shape)), key=lambda axis: axis in problem.axes)
    row_by_row = View(tuple(shape[axis] for axis in order), tuple(strides[axis] for axis in order))
    extra = {"x": read(problem.x, view=row_by_row)} | ({} if problem.measures else _old_statistics(problem))
    if problem.statistics:
        extra["moments"] = write(moments)
    return [_rewrite(problem, "naive", ceil_div(problem.rows, WORKGROUP), extra, False), *_finalize(problem, moments)]


def _choose(problem: Normalisation, capabilities: Capabilities) -> str:
    # A CPU has no registers to gain from, and takes seconds to compile the kernel for a long row.
    is_too_long = capabilities.software and problem.count > _LONGEST_SOFTWARE_ROW
    return "two_pass" if is_too_long or _fused_refusal(problem, capabilities) else "fused"


def adds_as_it_reads(problem: Normalisation, capabilities: Capabilities) -> bool:
    """Say whether the problem may have addends. A CPU takes long to compile that, and has no traffic to save."""
    return not capabilities.software and _choose(problem, capabilities) == "fused" and _is_aligned(problem)


KERNELS = Kernels[Normalisation](
    "normalisation",
    [
        Variant(
            "fused",
            "A team of threads holds each row in registers, so x is read once.",
            partial(_build, _fused),
            _fused_refusal,
            VEC4_KNOBS,
        ),
        Variant(
            "two_pass",
            "The reduce family measures the rows, and a second pass rewrites them. For any axes and any length.",
            partial(_build, _two_pass),
        ),
        Variant(NAIVE, "One thread for each row, with the variance as E[x²] − E[x]².", partial(_build, _naive)),
    ],
    choose=_choose,
)
