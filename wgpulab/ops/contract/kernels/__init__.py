"""The contraction family's variants."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ....core.dtypes import FLOAT16
from ....core.shapes import MAX_BYTES
from ....program import Capabilities, Plan, Tensor
from ...common.steps import Steps
from ...spec.node import Node
from ...spec.op import Op
from ...spec.variants import NAIVE, Kernels, Variant
from ..problem import Problem, Step, count
from . import dots, few_rows, tensor_cores, tiling
from .matrices import Matrices
from .passes import Passes
from .tiles import can_fix_up, tiled


def _steps(variant: str, problem: Problem, passes: Passes) -> list[Step]:
    """List the steps that have outputs. Unfolding is left out where its large intermediate does not fit."""
    unfolded, room = problem.unfolded, passes.capabilities.largest_binding // problem.dtype.arithmetic.size
    if variant == "tiled" and unfolded and 0 < unfolded.size <= min(room, MAX_BYTES // 8):
        steps = unfolded.steps(passes.scratch(unfolded.size))
    else:
        steps = problem.steps(passes.scratch)
    return [step for step in steps if step.y.size]


def _heaviest(steps: list[Step]) -> Step | None:
    """Find the step with the most work, among those that could be tiled."""
    return max((step for step in steps if not step.gather), key=lambda step: step.y.size * step.terms, default=None)


def _build(variant: str, problem: Problem, capabilities: Capabilities) -> Plan:
    dtype = problem.dtype
    passes = Passes(dtype, capabilities, "naive" if variant == NAIVE else "wide" if variant == "wide" else "plain")
    steps = _steps(variant, problem, passes)
    is_lone_product = len(steps) == 1 and not steps[0].gather
    # One product of two float16 values is always well inside float32's range.
    if passes.arithmetic == "plain" and dtype.is_float and not (dtype == FLOAT16 and is_lone_product):
        passes = replace(passes, seen=Tensor.flag())

    # A later factor can magnify an earlier loss, so only a lone product's results can be kept.
    keeps_sound = is_lone_product and abs(steps[0].finish.alpha) <= 1
    fixes_up = variant == "tiled" and keeps_sound and can_fix_up(passes, steps[0])

    plan = Steps(capabilities, naive=variant == NAIVE)
    plan.add(*problem.before)
    plan.faults += problem.faults
    for step in steps:
        if variant == NAIVE:
            plan.add(*dots.naive(passes, step))
        elif variant == "tensor_cores":
            plan.add(*tensor_cores.multiply(passes, Matrices.of(step)))
        elif variant == "few_rows":
            plan.add(*few_rows.multiply(passes, step))
        elif variant == "tiled" and (step is _heaviest(steps) or Matrices.of(step).suits_tiles):
            plan.add(*tiled(passes, step, fixes_up))
        else:
            plan.add(*dots.dots(passes, step))
    if passes.seen is not None and not fixes_up:
        replay = replace(passes, arithmetic="wide", keeps_sound=keeps_sound)
        for step in _steps("wide", problem, replay):
            plan.add(*dots.dots(replay, step))
    plan.add(*problem.after)
    return plan.plan(problem.outputs(plan) if callable(problem.outputs) else problem.outputs)


def _tiled_refusal(problem: Problem, capabilities: Capabilities) -> str | None:
    passes = Passes(problem.dtype, capabilities, "plain")
    if not passes.has_vectors:
        return "its tiles hold vec4s, and WGSL has no 64-bit integer vector"
    heaviest = _heaviest(_steps("tiled", problem, passes))
    matrices = heaviest and Matrices.of(heaviest)
    if not matrices or count(matrices.rows + matrices.columns) <= 1:
        return "no operand is reused across outputs, so there is no matrix to tile"
    return tiling.choose_tiling(matrices, problem.dtype, capabilities).refusal(capabilities)


def _product_refusal(
    refusal: Callable[[Matrices, Passes], str | None], problem: Problem, capabilities: Capabilities
) -> str | None:
    """Say why a variant that only multiplies matrices cannot run the problem."""
    passes = Passes(problem.dtype, capabilities, "plain")
    steps = _steps("dot", problem, passes)
    if len(steps) != 1 or steps[0].gather or not steps[0].terms:
        return "it takes one plain matrix product"
    return refusal(Matrices.of(steps[0]), passes)


_tensor_cores_refusal = partial(_product_refusal, tensor_cores.refusal)
_few_rows_refusal = partial(_product_refusal, few_rows.refusal)


def _wide_refusal(problem: Problem, capabilities: Capabilities) -> str | None:
    return None if problem.dtype.is_float else "integers have no exponent to widen"


def _choose(problem: Problem, capabilities: Capabilities) -> str:
    passes = Passes(problem.dtype, capabilities, "plain")
    heaviest = _heaviest(_steps("tiled", problem, passes))
    is_thin = heaviest and not capabilities.software and few_rows.pays(heaviest)
    if is_thin and not _few_rows_refusal(problem, capabilities):
        return "few_rows"
    if heaviest and not _tensor_cores_refusal(problem, capabilities) and tensor_cores.pays(heaviest):
        return "tensor_cores"
    return "tiled" if passes.has_vectors and heaviest and Matrices.of(heaviest).suits_tiles else "dot"


KERNELS = Kernels[Problem](
    "contraction",
    [
        Variant(
            "tiled",
            "Tiles staged in workgroup memory, with a block of outputs in each thread's registers.",
            partial(_build, "tiled"),
            _tiled_refusal,
            tiling.KNOBS,
        ),
        Variant(
            "tensor_cores",
            "float16 tiles multiplied as subgroup matrices, with float32 sums. For Dawn.",
            partial(_build, "tensor_cores"),
            _tensor_cores_refusal,
            tensor_cores.KNOBS,
        ),
        Variant(
            "few_rows",
            "A team of threads for four columns of up to eight rows, which reads a large matrix once.",
            partial(_build, "few_rows"),
            _few_rows_refusal,
            few_rows.KNOBS,
        ),
        Variant(
            "dot",
            "A team of threads for each output. For vectors and thin matrices.",
            partial(_build, "dot"),
            knobs=dots.KNOBS,
        ),
        Variant(
            "wide",
            "Dot products with an unbounded exponent. tiled and dot run it when an operand is tiny or huge.",
            partial(_build, "wide"),
            _wide_refusal,
        ),
        Variant(NAIVE, "The textbook loop: one thread for each output.", partial(_build, NAIVE)),
    ],
    choose=_choose,
)


def declare(name: str, lower: Callable[[Node], Any], **declaration: Any) -> Op:
    """An op of this family. Unless it says otherwise, it is a plain sum of products."""
    usual: dict[str, Any] = {
        "kernels": KERNELS,
        "bound": "chained sum",
        "nan_rule": "A NaN propagates, and inf × 0 is NaN.",
        "neutral_values": lambda node: [0],
    }
    return Op(name, lower=lower, **(usual | declaration))
