"""The contraction family's variants."""

from dataclasses import replace
from functools import partial

from ...dtypes import FLOAT16
from ...program import Capabilities, Dispatch, Plan, Tensor
from ..copy import copy
from ..declarations import NAIVE, Family, Variant
from .passes import Matrices, Passes
from .problem import Contraction, Step


def _heaviest(steps: list[Step]) -> Step:
    return max(steps, key=lambda step: step.y.size * step.terms)


def _heaviest_matrices(problem: Contraction) -> Matrices:
    return Matrices.of(_heaviest(list(problem.steps(lambda size: Tensor(problem.y.dtype, (size,))))))


def _build(variant: str, problem: Contraction, capabilities: Capabilities) -> Plan:
    source = problem.operands[0].buffer
    if (view := problem.view_to_copy) and isinstance(source, Tensor):
        return Plan([copy(source, problem.y, view)], [problem.y])
    dtype = problem.y.dtype
    passes = Passes(dtype, capabilities, problem.one(), wide=variant == "wide")
    steps = list(problem.steps(passes.scratch))
    # One product of two float16 values is always well inside float32's range.
    if variant in ("tiled", "dot") and dtype.is_float and (dtype != FLOAT16 or len(steps) > 1):
        passes = replace(passes, seen=Tensor.flag())

    dispatches: list[Dispatch] = []
    for step in steps:
        if variant == NAIVE:
            dispatches += passes.naive(step)
        elif variant == "tiled" and (step is _heaviest(steps) or Matrices.of(step).suits_tiles):
            dispatches += passes.tiled(step)
        else:
            dispatches += passes.dots(step)
    if passes.seen is not None:
        # A later step can magnify an earlier one's loss, so only a lone step's results can be kept.
        replay = replace(passes, wide=True, keeps_sound=len(steps) == 1)
        dispatches += [dispatch for step in problem.steps(replay.scratch) for dispatch in replay.dots(step)]
    return Plan(dispatches, [problem.y])


def _tiled_obstacle(problem: Contraction, capabilities: Capabilities) -> str | None:
    if problem.y.dtype.bits == 64 and not problem.y.dtype.is_float:
        return "its tiles hold vec4s, and WGSL has no 64-bit integer vector"
    matrices = _heaviest_matrices(problem)
    if matrices.rows.size * matrices.columns.size <= 1:
        return "no operand is reused across outputs, so there is no matrix to tile"
    return None


def _wide_obstacle(problem: Contraction, capabilities: Capabilities) -> str | None:
    return None if problem.y.dtype.is_float else "integers have no exponent to widen"


def _choose(problem: Contraction, capabilities: Capabilities) -> str:
    return "tiled" if _heaviest_matrices(problem).suits_tiles and not _tiled_obstacle(problem, capabilities) else "dot"


FAMILY = Family[Contraction](
    "contraction",
    [
        Variant(
            "tiled",
            "Tiles staged in workgroup memory, with a block of outputs in each thread's registers.",
            partial(_build, "tiled"),
            _tiled_obstacle,
        ),
        Variant("dot", "A team of threads for each output. For vectors and thin matrices.", partial(_build, "dot")),
        Variant(
            "wide",
            "Dot products with an unbounded exponent. The other two run it when an operand is tiny or huge.",
            partial(_build, "wide"),
            _wide_obstacle,
        ),
        Variant(NAIVE, "The textbook loop: one thread for each output.", partial(_build, NAIVE)),
    ],
    choose=_choose,
)
