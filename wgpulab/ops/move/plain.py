"""The `plain` variant of Transpose."""

import math

from ...core import shapes
from ...program import Capabilities, Plan, Tensor, read, write
from ..common import plain
from ..spec.node import Node
from .turning import Permutation


@plain.variant("Each workgroup turns a 16 x 16 tile in workgroup memory.")
def transpose(node: Node, problem: Permutation, capabilities: Capabilities) -> Plan:
    x, y, view = problem.x, Tensor(problem.x.dtype, problem.shape), problem.view
    # Each axis as its size, its stride in x and its stride in y.
    batch = list(zip(view.shape, view.strides, shapes.strides(view.shape), strict=True)) if x.size > 1 else []
    columns, _, y_column_stride = batch.pop(problem.row_axis) if batch else (x.size, 1, 1)
    rows, x_row_stride, y_row_stride = batch.pop() if batch else (1, 0, 0)
    sizes, of_x, of_y = ([axis[part] for axis in batch] for part in range(3))
    dispatch = plain.tiled_dispatch(
        "transpose",
        (math.prod(sizes), rows, columns),
        {"x": read(x), "y": write(y)},
        batch_sizes=plain.vec4(sizes, 1, "batch axes"),
        x_batch_strides=plain.vec4(of_x, 0, "batch axes"),
        y_batch_strides=plain.vec4(of_y, 0, "batch axes"),
        rows=rows,
        columns=columns,
        x_row_stride=x_row_stride,
        y_row_stride=y_row_stride,
        y_column_stride=y_column_stride,
    )
    return Plan([dispatch], [y])
