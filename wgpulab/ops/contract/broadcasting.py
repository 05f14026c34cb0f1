"""Small inputs that spread over a larger tensor: biases, scales and zero points."""

from collections.abc import Sequence

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...program import View


def spread(name: str, shape: Shape, onto: Shape) -> View:
    """The view of an input that has the shape `onto`."""
    padded = (1,) * (len(onto) - len(shape)) + shape
    if len(shape) > len(onto) or any(size not in (1, full) for size, full in zip(padded, onto, strict=True)):
        raise InputError(f"{name} has shape {shape}, which does not broadcast to {onto}.", "shape")
    return View(
        onto, tuple(0 if size == 1 else step for size, step in zip(padded, shapes.strides(padded), strict=True))
    )


def offsets_at(shape: Shape, indices: Sequence[int | Array | None]) -> Array:
    """The flat offsets of all combinations of these indices. None is a whole axis, and an axis of size 1 broadcasts."""
    offsets = np.zeros(1, int)
    for size, stride, index in zip(shape, shapes.strides(shape), indices, strict=True):
        chosen = np.arange(size) if index is None else np.minimum(index, size - 1)
        offsets = np.add.outer(offsets, chosen * stride).reshape(-1)
    return offsets
