"""From a reference's answer to the standard that a result is held to: a bound, or the caller's tolerances."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...numerics import bounds, verdicts
from ...numerics.accuracy import Driver
from ...numerics.bounds import Expected
from ...ops.spec.node import Node
from ...ops.spec.op import Op
from .criterion import Criterion
from .faults import Diagnosis
from .yardsticks import Yardstick

_Result = TypeVar("_Result")
_FREEDOMS = {
    verdicts.ROUNDING: Driver.ROUNDS_EITHER_WAY,
    verdicts.BUILT_IN: Driver.POOR_BUILT_INS,
    verdicts.WIDE_ANGLE: Driver.ANY_SINE,
}


def held_to(
    op: Op, node: Node, answer: Sequence[Expected], criterion: Criterion, is_hardened: bool
) -> Sequence[Expected]:
    if tolerances := criterion.tolerances:
        return [
            each if _holds_indices(node, each) else bounds.stated(each, each.value, **tolerances) for each in answer
        ]
    is_tight, held = criterion.is_tight(is_hardened), []
    for output, each in enumerate(answer):
        # Another reference's answer is measured as a result is, from ours.
        ours = each.own or each
        if stick := None if each.is_stated else Yardstick.of(op, node, output, ours):
            ours = _measured(stick, is_tight, is_trusted=is_tight and is_hardened)
            each = replace(bounds.rebased(ours, each.value), has_freedoms=each.has_freedoms) if each.own else ours
        held.append(each)
    return held


def _holds_indices(node: Node, expected: Expected) -> bool:
    dtype = dtypes.of(expected.value)
    return not dtype.is_float and dtype.bits >= 32 and dtype != node.dtype


def _quietly(function: Callable[..., _Result], *arguments: object) -> _Result:
    with np.errstate(all="ignore"):
        return function(*arguments)


def _measured(stick: Yardstick, is_tight: bool, is_trusted: bool) -> Expected:
    tight = stick.expected

    def accepts(got: Array) -> Array:
        inside, used = stick.judge(got)
        if used and inside.all() and Diagnosis(stick, got).has_hidden_fault(used):
            error = np.abs(got.astype(stick.want.dtype) - stick.want) * stick.weights
            inside = ~(error >= np.nanmean(error))
        return np.asarray(inside & tight.agrees_with(got) if is_tight else inside)

    def permits(driver: Driver, got: Array) -> Array:
        by_sums = driver == Driver.ROUNDS_EITHER_WAY and tight.steps and Diagnosis(stick, got).rounds_toward_zero()
        return np.isfinite(got) if by_sums else stick.permits(driver, got)

    freedoms: dict[str, Callable[[Array], Array]]
    freedoms = {name: partial(_quietly, permits, driver) for name, driver in _FREEDOMS.items()}
    freedoms[verdicts.UNDEFINED] = lambda got: stick.undefined()
    return replace(
        tight,
        accepts=tight.accepts if is_trusted or tight.accepts is None else partial(_quietly, accepts),
        freedoms=freedoms,
        measure=partial(_quietly, stick.size),
        tight=tight,
    )


def saved_tolerances(op: Op, node: Node, answer: Sequence[Expected]) -> dict[str, float]:
    """One `rtol` and one `atol` for all outputs, that an honest implementation meets and little else does."""
    sticks = filter(None, (Yardstick.of(op, node, output, each) for output, each in enumerate(answer)))
    with np.errstate(all="ignore"):
        pairs = [(stick.largest_errors(), np.abs(stick.want)) for stick in sticks if stick.expected.accepts]
        ratios = [x[np.isfinite(x)] for x in (errors / sizes for errors, sizes in pairs)]
        rtol = max((min(float(np.median(x)), 1 / 16) for x in ratios if x.size), default=0.0)
        beyond = [errors - rtol * sizes for errors, sizes in pairs]
    return {"rtol": rtol, "atol": max((float(x.max(initial=0, where=np.isfinite(x))) for x in beyond), default=0.0)}


def saved_bounds(op: Op, node: Node, answer: Sequence[Expected]) -> Sequence[Expected]:
    """The ordinary bound as a range for each element, for a saved test that cannot weigh the whole output."""

    def ranged(output: int, tight: Expected) -> Expected:
        if tight.accepts is None or (stick := Yardstick.of(op, node, output, tight)) is None:
            return tight
        limits = saved_tolerances(op, node, answer)
        with np.errstate(all="ignore"):
            reach = np.minimum(stick.limits(), limits["atol"] + limits["rtol"] * np.abs(stick.want))
            near = bounds.within(stick.want, stick.dtype, lambda: reach)
        has_reach = np.isfinite(reach)
        return replace(tight, accepts=lambda got: np.where(has_reach, near.agrees_with(got), tight.agrees_with(got)))

    return [ranged(output, each) for output, each in enumerate(answer)]
