"""Indices that come from data: shaders/common/indices.wgsl checks them, and this names the first bad one."""

from collections.abc import Callable, Sequence

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...program import ErrorFlag, Tensor


def out_of_range(name: str, indices: Tensor, offset: int, target: Callable[[Sequence[int]], str]) -> InputError:
    """`target` words what the index at a place must fit, such as "axis 1 of data, which has size 4"."""
    where = [int(index) for index in np.unravel_index(offset, indices.shape)]
    value = "" if indices.storage.data is None else f" {indices.read().flat[offset]},"
    return InputError(f"{name}{where} is{value} out of range for {target(where)}.", "inputs")


def bad_index(name: str, indices: Tensor, target: Callable[[Sequence[int]], str]) -> ErrorFlag:
    # The shader keeps the highest inverted offset, which is the first bad index.
    return ErrorFlag(lambda word: out_of_range(name, indices, word ^ 0xFFFFFFFF, target))


def elements_axis(data: Shape, indices: Shape, axis: int) -> int:
    """The axis that GatherElements or ScatterElements indexes, once the shapes are found to fit."""
    axis = shapes.normalize_axis(axis, len(data))
    if len(indices) != len(data) or any(n > data[other] for other, n in enumerate(indices) if other != axis):
        raise InputError(
            f"indices of shape {indices} must have the rank of data, {data}, and be no larger off axis {axis}.", "shape"
        )
    return axis


def raise_at_first(fault: ErrorFlag, is_bad: Array) -> None:
    """Raise in a reference the error that the shader reports, if any index is bad."""
    if is_bad.any():
        raise fault.error(int(is_bad.argmax()) ^ 0xFFFFFFFF)
