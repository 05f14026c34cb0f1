"""NonMaxSuppression: sort by score, then decide the boxes a tile at a time."""

from collections.abc import Sequence

import numpy as np

from ...core.dtypes import FLOAT32, INT64, UINT32, Array
from ...core.errors import InputError
from ...core.shapes import ceil_div
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Dispatch, Records, Struct, Tensor, f32, read, u32, write
from ..common.copy import clear
from ..common.steps import Steps
from ..sort.top_k import value_keys
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import WORKGROUP, per_thread
from .kernels import KERNELS, Filter, Tally, sort
from .nonzero import nonzero

_BOX = Struct.of("Box", low="vec2<f32>", high="vec2<f32>", area="f32")


def _most(node: Node) -> int:
    return int(np.clip(node.attrs["max_output_boxes_per_class"] or 0, 0, node.tensors[1].shape[2]))


def _check(node: Node) -> None:
    boxes, scores = (each.shape for each in node.tensors)
    if len(boxes) != 3 or boxes[2] != 4:
        raise InputError(f"boxes must be batches x boxes x 4, not of shape {boxes}.", "shape")
    if len(scores) != 3 or scores[::2] != boxes[:2]:
        raise InputError(f"scores must be {boxes[0]} x classes x {boxes[1]} to match boxes, not {scores}.", "shape")
    if not 0 <= (node.attrs["iou_threshold"] or 0) <= 1:
        raise InputError(f"iou_threshold must be from 0 to 1, not {node.attrs['iou_threshold']!r}.", "iou_threshold")
    node.flag("center_point_box")


def _corners(steps: Steps, node: Node) -> Records:
    x, centred = node.tensors[0], node.flag("center_point_box")
    boxes = Records(_BOX, x.size // 4)
    bindings = {"x": read(x, 4), "boxes": write(boxes)}
    steps.add(per_thread("filter/corners.wgsl", boxes.size, bindings, {}, FLOAT32, naive=steps.naive, centred=centred))
    return boxes


def _decide(steps: Steps, node: Node, scores: Tensor, order: Tensor) -> Tensor:
    """Give 1 for each box that is kept, in the order of the scores."""
    batches, classes, length = scores.shape
    keep, taken = Tensor(UINT32, scores.shape), Tensor(UINT32, (batches * classes,))
    bindings = {"boxes": read(_corners(steps, node)), "scores": read(scores), "order": read(order)}
    bindings |= {"keep": write(keep), "taken": write(taken)}
    uniforms = {
        "classes": u32(classes),
        "length": u32(length),
        "most": u32(_most(node)),
        "iou_threshold": f32(node.attrs["iou_threshold"] or 0),
        "has_score_threshold": u32(int(node.attrs["score_threshold"] is not None)),
        "score_threshold": f32(node.attrs["score_threshold"] or 0),
    }
    options = {"workgroup": WORKGROUP, "naive": steps.naive}
    steps.add(clear(taken=taken))
    for start in range(0, length, WORKGROUP):
        from_start = uniforms | {"start": u32(start)}
        for kernel, tiles in (("suppress_in_tile", 1), ("suppress_later", ceil_div(length - start, WORKGROUP) - 1)):
            if workgroups := taken.size * tiles:
                steps.add(Dispatch(f"filter/{kernel}.wgsl", workgroups, bindings, from_start, FLOAT32, options))
    return keep


def _lower(node: Node) -> Filter:
    _check(node)

    def tally(steps: Steps) -> Tally:
        scores, order = sort(steps, node.tensors[1], largest=True)
        kept = nonzero(steps, _decide(steps, node, scores, order), (order.size,))

        def finish(count: int) -> Sequence[Tensor]:
            y = Tensor(INT64, (count, 3))
            bindings = {"kept": read(kept.finish(count)[0]), "order": read(order), "y": write(y)}
            steps.add(per_thread("filter/selected_boxes.wgsl", count, bindings))
            return [y]

        return Tally(kept.counts, finish)

    return tally


def _greedy(low: Array, high: Array, candidates: Array, most: int, threshold: np.float32) -> list[int]:
    """Suppress boxes in float32, as ONNX's evaluator and ONNX Runtime do, since a close call must go their way."""
    areas, kept = (high - low).prod(-1), list[int]()
    while len(candidates) and len(kept) < most:
        best, candidates = candidates[0], candidates[1:]
        kept.append(int(best))
        sides = np.minimum(high[candidates], high[best]) - np.maximum(low[candidates], low[best])
        intersections = sides.prod(-1)
        shares = intersections / (areas[candidates] + areas[best] - intersections)
        candidates = candidates[~((sides > 0).all(-1) & (shares > threshold))]
    return kept


def _reference(node: Node) -> Sequence[Expected]:
    boxes, scores = node.inputs
    first, second, floor = boxes[..., :2], boxes[..., 2:], node.attrs["score_threshold"]
    if node.flag("center_point_box"):
        low, high = first - second / 2, first + second / 2
    else:
        low, high = np.minimum(first, second), np.maximum(first, second)
    threshold, selected = np.float32(node.attrs["iou_threshold"] or 0), list[tuple[int, int, int]]()
    for batch, label in np.ndindex(scores.shape[:2]):
        order = np.argsort(~value_keys(scores[batch, label]), kind="stable")
        order = order if floor is None else order[bits.widen(scores[batch, label, order]) > floor]
        selected += [(batch, label, box) for box in _greedy(low[batch], high[batch], order, _most(node), threshold)]
    return [Expected(np.array(selected, np.int64).reshape(-1, 3))]


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, "the boxes', and optionally the scores'")
    if len(shape := sampling.shapes[0]) != 3:
        raise InputError(f"The shape is the boxes', batches x boxes x 4, so it cannot be {shape}.", "shape")
    return [sampling.make(shape), sampling.make(sampling.shape(1, (shape[0], 3, shape[1])))]


OPS = [
    Op(
        "NonMaxSuppression",
        KERNELS,
        _lower,
        _reference,
        _sample,
        bound="exact",
        nan_rule="A box with a NaN overlaps nothing. A NaN score comes first, but fails any score_threshold.",
        example_shape="2x12x4",
        example_attrs=lambda example: {"max_output_boxes_per_class": 8, "iou_threshold": 0.25},
        axis_labels=lambda node: [["batch", "box", None], ["batch", "class", "box"]],
        host_inputs={"max_output_boxes_per_class": "INT", "iou_threshold": "FLOAT", "score_threshold": "FLOAT"},
        wants_lists_of_one=True,
        test_cases=["shape=1x300x4 max_output_boxes_per_class=200"],
    )
]
