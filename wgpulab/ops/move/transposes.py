"""Transpose, DepthToSpace and SpaceToDepth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ..spec.node import Node
from . import plain
from .kernels import moving_op
from .turning import KERNELS, Permutation

_MODES = ("DCR", "CRD")


def _lower_transpose(node: Node) -> Permutation:
    x, order = node.tensors[0], node.attrs["perm"]
    axes = range(len(x.shape))
    if order is not None and sorted(order) != list(axes):
        raise InputError(f"perm {list(order)} must hold each of the input's axes, {list(axes)}, once.", "perm")
    return Permutation.of(x, x.shape, tuple(reversed(axes)) if order is None else order)


def _image_and_block(node: Node) -> tuple[int, ...]:
    shape, block = node.tensors[0].shape, node.attrs["blocksize"]
    if len(shape) != 4:
        raise InputError(f"{node.op} takes an input of shape NxCxHxW, not {shape}.", "shape")
    if block < 1:
        raise InputError(f"blocksize must be 1 or more, not {block}.", "blocksize")
    return *shape, block


def _depth_is_innermost(node: Node) -> bool:
    return "mode" not in node.attrs or node.choice("mode", _MODES) == "DCR"


def _lower_depth_to_space(node: Node) -> Permutation:
    n, channels, height, width, block = _image_and_block(node)
    depth, rest = divmod(channels, block**2)
    if rest:
        raise InputError(f"The input's {channels} channels are no multiple of blocksize squared, {block**2}.", "shape")
    x, shape = node.tensors[0], (n, depth, height * block, width * block)
    if _depth_is_innermost(node):
        return Permutation.of(x, (n, block, block, depth, height, width), (0, 3, 4, 1, 5, 2), shape)
    return Permutation.of(x, (n, depth, block, block, height, width), (0, 1, 4, 2, 5, 3), shape)


def _lower_space_to_depth(node: Node) -> Permutation:
    n, channels, height, width, block = _image_and_block(node)
    if height % block or width % block:
        raise InputError(f"An image of {height}x{width} does not divide into blocks of {block}x{block}.", "shape")
    rows, columns = height // block, width // block
    order = (0, 3, 5, 1, 2, 4) if _depth_is_innermost(node) else (0, 1, 3, 5, 2, 4)
    shape = (n, channels * block**2, rows, columns)
    return Permutation.of(node.tensors[0], (n, channels, rows, block, columns, block), order, shape)


def _channels_of_each_phase(node: Node, depth: int) -> dict[tuple[int, int], slice]:
    """Map each place in a block to the channels that hold it on the deep side."""
    block = node.attrs["blocksize"]
    return {
        place: slice(k * depth, (k + 1) * depth) if _depth_is_innermost(node) else slice(k, None, block**2)
        for k, place in enumerate(np.ndindex(block, block) if node.tensors[0].size else ())
    }


def _depth_to_space(node: Node) -> Array:
    x, (n, channels, height, width, block) = node.inputs[0], _image_and_block(node)
    y = np.empty((n, channels // block**2, height * block, width * block), x.dtype)
    for (row, column), picked in _channels_of_each_phase(node, y.shape[1]).items():
        y[..., row::block, column::block] = x[:, picked]
    return y


def _space_to_depth(node: Node) -> Array:
    x, (n, channels, height, width, block) = node.inputs[0], _image_and_block(node)
    y = np.empty((n, channels * block**2, height // block, width // block), x.dtype)
    for (row, column), picked in _channels_of_each_phase(node, channels).items():
        y[:, picked] = x[..., row::block, column::block]
    return y


_BLOCK_OPS: Mapping[str, Any] = {
    "kernels": KERNELS,
    "example_attrs": lambda example: {"blocksize": 2},
    "choices": {"mode": lambda version: _MODES},
}

# The test cases have sides that are multiples of 4, so that every variant runs.
OPS = [
    moving_op(
        "Transpose",
        _lower_transpose,
        lambda node: node.inputs[0].transpose(node.attrs["perm"]),
        kernels=KERNELS,
        plain=plain.transpose,
        test_cases=["shape=12x20"],
    ),
    moving_op(
        "DepthToSpace",
        _lower_depth_to_space,
        _depth_to_space,
        example_shape="1x8x2x3",
        **_BLOCK_OPS,
        test_cases=["shape=1x16x1x4 blocksize=4"],
    ),
    moving_op(
        "SpaceToDepth",
        _lower_space_to_depth,
        _space_to_depth,
        example_shape="1x2x4x6",
        **_BLOCK_OPS,
        test_cases=["shape=1x1x4x16 blocksize=4"],
    ),
]
