"""Attention's passes: a matrix product, one kernel from scores to weights, and another product."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from ... import shapes
from ...dtypes import BOOL, DType
from ...errors import UnsupportedError
from ...program import Dispatch, Fault, Tensor, View, atomic, i32, read, u32, write
from ...shapes import ceil_div
from .. import precision
from ..copy import copy
from ..steps import Steps
from ..teams import Teams
from .heads import Heads
from .problem import Attention

# Beyond every key, yet small enough that sums of positions stay inside an i32.
_FAR = 2**29
_KEYS_FOR_A_THREAD = 16
_TURNS_FOR_A_KEY = 6
_LOOP_BUDGET = 60_000  # Mesa 22 ends an invocation's loops after 65,535 turns


def run(problem: Attention, steps: Steps) -> Sequence[Tensor]:
    node, q, heads = problem.node, problem.q, problem.k.heads
    working = precision.working_dtype(node.tensors)
    present = [
        _present(steps, node.tensors[at], layout, node.optional_tensor(at + 3))
        for at, layout in ((1, problem.k), (2, problem.v))
    ]
    queries, keys, values = (precision.cast(steps, each, working) for each in (node.tensors[0], *present))

    # b is the batch, h a head of keys, g a query head within its group, s a query and t a key.
    axes = "bshg" if q.packed else "bhgs"
    sizes = {"b": q.batch, "h": heads, "g": problem.group, "s": q.length}
    grouped = queries.reshaped((*(sizes[axis] for axis in axes), q.size))
    scores = steps.run("Einsum", grouped, keys, equation=f"{axes}d,bhtd->bhgst")
    weights = Tensor(working, scores.shape)
    shown = Tensor(precision.carrier(node.dtype, working), problem.scores_shape) if node.output_count > 3 else None
    steps.add(_weights(problem, steps, working, {"scores": scores, "q": queries, "k": keys}, weights, shown))
    y = steps.run("Einsum", weights, values, equation=f"bhgst,bhtd->{axes}d")

    outputs = [precision.cast(steps, y.reshaped(replace(q, size=problem.v.size).shape), node.dtype), *present]
    return [*outputs, precision.cast(steps, shown, node.dtype)] if shown else outputs[: node.output_count]


def _present(steps: Steps, new: Tensor, layout: Heads, past: Tensor | None) -> Tensor:
    """The keys or the values by head, after those in the cache."""
    if layout.packed:
        unpacked = Tensor(new.dtype, layout.unpacked)
        steps.add(copy(new, unpacked, layout.view))
        new = unpacked
    return steps.run("Concat", past, new, axis=2) if past else new


def _weights(
    problem: Attention, steps: Steps, working: DType, sources: dict[str, Tensor], weights: Tensor, shown: Tensor | None
) -> Dispatch:
    node, mask, rows = problem.node, problem.mask, math.prod(problem.scores_shape[:3])
    teams = Teams(rows, 1) if steps.naive else Teams.sharing(rows, problem.keys, _KEYS_FOR_A_THREAD)
    share, is_capped = ceil_div(problem.keys, teams.lanes), steps.capabilities.software
    too_many = f"{problem.keys:,} keys of size {problem.q.size:,} are too many for this adapter"
    if max(problem.keys, problem.q.length) >= _FAR or (is_capped and share * _TURNS_FOR_A_KEY > _LOOP_BUDGET):
        raise UnsupportedError(f"{too_many}.", "shape")
    # Only a score that overflowed loops over the head, so only then need too long a loop be refused.
    redoes_scores = not is_capped or share * (2 * problem.q.size + _TURNS_FOR_A_KEY) <= _LOOP_BUDGET

    flat = View.contiguous((weights.size,))
    bindings = {"scores": read(sources["scores"], view=flat), "weights": write(weights, view=flat)}
    if not redoes_scores:
        steps.faults.append(
            fault := Fault(lambda _: UnsupportedError(f"{too_many} once a score is infinite.", "inputs"))
        )
        bindings["overflowed"] = atomic(fault.flag)
    elif not steps.naive:
        bindings |= {"q": read(sources["q"], view=problem.q.view), "k": read(sources["k"])}
    if mask:
        padded = (1,) * (4 - len(mask.shape)) + mask.shape
        strides = tuple(step * (size != 1) for size, step in zip(padded, shapes.strides(padded), strict=True))
        entries = mask if mask.dtype == BOOL else precision.readable(steps, mask, working)
        bindings["mask"] = read(entries, view=View(padded, strides))
    if problem.lengths:
        bindings["lengths"] = read(problem.lengths)
    if shown:
        bindings["shown"] = write(shown, view=flat)

    softcap, (left, right) = precision.attribute(node, "softcap"), problem.window
    uniforms = {
        "rows": u32(rows),
        "heads": u32(problem.q.heads),
        "group": u32(problem.group),
        "queries": u32(problem.q.length),
        "keys": u32(problem.keys),
        "masked_keys": u32(mask.shape[-1] if mask else problem.keys),
        "past": u32(problem.past),
        "left": i32(min(left, _FAR)),
        "right": i32(min(right, _FAR)),
        "scale": precision.real(problem.scale, working),
        "softcap": precision.real(softcap, working),
    }
    options: dict[str, Hashable] = {
        "mask": mask and ("bool" if mask.dtype == BOOL else "added"),
        "has_lengths": bool(problem.lengths),
        "caps": softcap > 0,
        "shown": node.attrs["qk_matmul_output_mode"] if shown else None,
        "hurries": not (is_capped or softcap > 0 or shown),
        "far": _FAR,
        "redoes_scores": redoes_scores,
    }
    template = "attention/naive_weights.wgsl" if steps.naive else "attention/weights.wgsl"
    return Dispatch(
        template, teams.workgroups, bindings, uniforms, working, options | teams.options, ("attention/masks.wgsl",)
    )
