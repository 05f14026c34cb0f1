"""Attention in steps: a matrix product, one kernel from scores to weights, and another product."""

import math
from collections.abc import Hashable, Sequence

from ...core.errors import UnsupportedError
from ...core.shapes import ceil_div
from ...program import Binding, Dispatch, ErrorFlag, Plan, Tensor, View, atomic, read, u32, write
from ..common import precision
from ..common.copy import copy
from ..common.piecewise import Pieces
from ..common.steps import Steps
from ..common.teams import Teams
from ..spec.variants import per_thread
from .heads import Heads
from .masks import FAR, Masks
from .problem import Attention

_KEYS_FOR_A_THREAD = 16
_ITERATIONS_FOR_A_KEY = 6
_LOOP_BUDGET = 60_000  # Mesa 22 ends an invocation's loops after 65,535 iterations


def run(problem: Attention, steps: Steps) -> Sequence[Tensor]:
    node = problem.node
    working = precision.working_dtype(node.tensors)
    present = caches(problem, steps)
    queries, keys, values = (precision.cast(steps, each, working) for each in (node.tensors[0], *present))

    shown = Tensor(precision.carrier(node.dtype, working), problem.scores_shape) if node.output_count > 3 else None
    # By the head of keys, and the queries that read it. Scores that are an output are needed whole.
    rows = (problem.key_heads, problem.rows)
    pieces = Pieces.fitting(rows, 0 if shown else problem.keys * working.size, steps.capabilities)
    if pieces.are_several:
        y = _in_pieces(problem, steps, queries, keys, values, pieces)
    else:
        y = _at_once(problem, steps, queries, keys, values, shown)

    outputs = [precision.cast(steps, y, node.dtype), *present]
    return [*outputs, precision.cast(steps, shown, node.dtype)] if shown else outputs[: node.output_count]


def _at_once(problem: Attention, steps: Steps, q: Tensor, k: Tensor, v: Tensor, shown: Tensor | None) -> Tensor:
    # b is the batch, h a head of keys, g a query head within its group, s a query and t a key.
    axes = "bshg" if problem.q.packed else "bhgs"
    sizes = {"b": problem.q.batch, "h": problem.k.heads, "g": problem.group, "s": problem.q.length}
    grouped = q.reshaped((*(sizes[axis] for axis in axes), problem.q.size))
    scores = steps.run("Einsum", grouped, k, equation=f"{axes}d,bhtd->bhgst")
    weights = _weights(problem, steps, scores, q, k, {"shown": write(shown, view=_flat(shown))} if shown else {})
    return steps.run("Einsum", weights, v, equation=f"bhgst,bhtd->{axes}d").reshaped(problem.y.shape)


def _in_pieces(problem: Attention, steps: Steps, q: Tensor, k: Tensor, v: Tensor, pieces: Pieces) -> Tensor:
    body, (heads, rows) = Steps(steps.capabilities, steps.naive), pieces.shape

    def move(whole: Binding, piece: Tensor, by_row: bool) -> Tensor:
        _, length, size = piece.shape
        strides = {"head_stride": u32((pieces.whole[1] if by_row else length) * size), "row_stride": u32(size * by_row)}
        is_output = whole.access == "write"
        bindings = {"whole": whole, "piece": read(piece) if is_output else write(piece), **pieces.bindings}
        body.add(per_thread("attention/piece.wgsl", piece.size, bindings, strides, is_output=is_output))
        return piece

    queries = move(read(q, view=problem.q.view), Tensor(q.dtype, (heads, rows, problem.q.size)), by_row=True)
    keys, values = (move(read(x), Tensor(x.dtype, (heads, *x.shape[2:])), by_row=False) for x in (k, v))
    scores = body.run("Einsum", queries, keys, equation="hsd,htd->hst")
    weights = _weights(problem, body, scores, q, k, pieces.bindings)
    y = Tensor(q.dtype, problem.y.shape)
    move(write(y, view=problem.y.view), body.run("Einsum", weights, values, equation="hst,htd->hsd"), by_row=True)
    return steps.include(Plan(pieces.each(body.dispatches), [y], body.faults))[0]


def _flat(tensor: Tensor) -> View:
    return View.contiguous((tensor.size,))


def caches(problem: Attention, steps: Steps) -> list[Tensor]:
    """The outputs present_key and present_value."""
    node, layouts = problem.node, {1: problem.k, 2: problem.v}
    return [_present(steps, node.tensors[at], layout, node.optional_tensor(at + 3)) for at, layout in layouts.items()]


def _present(steps: Steps, new: Tensor, layout: Heads, past: Tensor | None) -> Tensor:
    """The keys or the values by head, after those in the cache."""
    if layout.packed:
        unpacked = Tensor(new.dtype, layout.unpacked)
        steps.add(copy(new, unpacked, layout.view))
        new = unpacked
    return steps.run("Concat", past, new, axis=2) if past else new


def _weights(
    problem: Attention, steps: Steps, scores: Tensor, q: Tensor, k: Tensor, others: dict[str, Binding]
) -> Tensor:
    """`others` binds the scores to show, or the corner of the piece that `scores` is."""
    working, rows = scores.dtype, math.prod(scores.shape[:-1])
    teams = Teams(rows, 1) if steps.naive else Teams.sharing(rows, problem.keys, _KEYS_FOR_A_THREAD)
    share, is_capped = ceil_div(problem.keys, teams.lanes), steps.capabilities.software
    too_many = f"{problem.keys:,} keys of size {problem.q.size:,} are too many for this adapter"
    if max(problem.keys, problem.q.length) >= FAR or (is_capped and share * _ITERATIONS_FOR_A_KEY > _LOOP_BUDGET):
        raise UnsupportedError(f"{too_many}.", "shape")
    # Only a score that overflowed loops over the head, so only then need too long a loop be refused.
    redoes_scores = not is_capped or share * (2 * problem.q.size + _ITERATIONS_FOR_A_KEY) <= _LOOP_BUDGET

    weights = Tensor(working, scores.shape)
    bindings = {"scores": read(scores, view=_flat(scores)), "weights": write(weights, view=_flat(weights))}
    if not redoes_scores:
        steps.faults.append(
            fault := ErrorFlag(lambda _: UnsupportedError(f"{too_many} once a score is infinite.", "inputs"))
        )
        bindings["overflowed"] = atomic(fault.flag)
    elif not steps.naive:
        bindings |= {"q": read(q, view=problem.q.view), "k": read(k)}
    masks = Masks.of(problem, steps, working)
    options: dict[str, Hashable] = {
        **masks.options,
        "shown": problem.node.attrs["qk_matmul_output_mode"] if "shown" in others else None,
        "has_fast_path": not (is_capped or problem.softcap > 0 or "shown" in others),
        "in_pieces": "corner" in others,
        "redoes_scores": redoes_scores,
    }
    bindings, uniforms = bindings | masks.bindings, masks.uniforms | {"rows": u32(rows)}
    template = "attention/naive_weights.wgsl" if steps.naive else "attention/weights.wgsl"
    options |= teams.options
    steps.add(Dispatch(template, teams.workgroups, bindings | others, uniforms, working, options))
    return weights
