"""A large node's reference, a slab at a time. In float64 all at once, it would take many times the input's memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..dtypes import Array
from ..numerics.bounds import Expected
from ..shapes import Shape
from .node import Node

SLAB_ELEMENTS = 2**18
_TESTS = ("accepts", "built_in_allows")  # the fields of an Expected that judge a result
_Reference = Callable[[Node], Sequence[Expected]]

# Ops whose reference treats each position along any other axis alone: those that work along `axis`, ...
_ALONG_AXIS = ("ArgMax", "ArgMin", "CumProd", "CumSum", "LogCumSumExp", "LpNormalization", "TopK")
# ... along it or, in old opsets, all axes from it on, ...
_ROW_OPS = ("Hardmax", "LogSoftmax", "Softmax")
_ROW_OPS_USE_ONE_AXIS_SINCE = 13
_FROM_AXIS_ON = ("LayerNormalization", "RMSNormalization")
# ... and the maps, apart from these.
_NOT_BY_POSITION = ("DequantizeLinear", "DynamicQuantizeLinear", "QuantizeLinear", "CastLike", "GeGLU", "SwiGLU")


@dataclass(frozen=True)
class _Cut:
    shape: Shape  # that the inputs broadcast to
    axis: int
    output_axis: int

    @property
    def parts(self) -> list[slice]:
        length = self.shape[self.axis]
        step = max(SLAB_ELEMENTS * length // math.prod(self.shape), 1)
        return [slice(start, start + step) for start in range(0, length, step)]

    def of_node(self, node: Node, part: slice) -> Node:
        def cut(x: Array) -> Array:
            axis = self.axis + x.ndim - len(self.shape)
            return _along(x, axis, part).copy() if axis >= 0 and x.shape[axis] > 1 else x

        return node.with_inputs(list(map(cut, node.inputs)))

    def of_output(self, array: Array, part: slice) -> Array:
        return _along(array, self.output_axis, part)


def _along(array: Array, axis: int, part: slice) -> Array:
    return array[(slice(None),) * axis + (part,)]


def _cut(node: Node, is_map: bool) -> _Cut | None:
    shape = node.tensors[0].shape
    rank, axis = len(shape), (node.attrs.get("axis") or 0) % max(len(shape), 1)
    if is_map and node.op not in _NOT_BY_POSITION:
        shape, used = np.broadcast_shapes(*(x.shape for x in node.tensors)), set[int]()
    elif node.op in _FROM_AXIS_ON or (node.op in _ROW_OPS and node.version < _ROW_OPS_USE_ONE_AXIS_SINCE):
        used = set(range(axis, rank))
    elif node.op in (*_ALONG_AXIS, *_ROW_OPS):
        used = {axis}
    elif node.op.startswith("Reduce") and node.attrs["axes"]:
        used = {each % rank for each in node.attrs["axes"]}
    else:
        return None
    free = [each for each in range(len(shape)) if each not in used and shape[each] > 1]
    if not free or math.prod(shape) <= SLAB_ELEMENTS:
        return None
    axis = max(free, key=lambda each: min(shape[each], 64))  # the outermost that has enough places to cut
    dropped = sum(each < axis for each in used) * (node.attrs.get("keepdims") == 0)
    return _Cut(shape, axis, axis - dropped)


def expect(reference: _Reference, node: Node, is_map: bool) -> Sequence[Expected]:
    if not node.version or (cut := _cut(node, is_map)) is None:
        return reference(node)

    def judge(output: int, test: str, got: Array) -> Array:
        # Computed again, since keeping each slab's bound is what takes the memory.
        passes = np.zeros(got.shape, bool)
        with np.errstate(all="ignore"):
            for part in cut.parts:
                if passing := getattr(reference(cut.of_node(node, part))[output], test):
                    cut.of_output(passes, part)[...] = passing(np.ascontiguousarray(cut.of_output(got, part)))
        return passes

    whole: list[Expected] = []
    for part in cut.parts:
        for output, slab in enumerate(reference(cut.of_node(node, part))):
            if output == len(whole):
                shape = list(slab.value.shape)
                shape[cut.output_axis] = cut.shape[cut.axis]
                whole.append(replace(slab, value=np.empty(shape, slab.value.dtype)))
            tests: dict[str, Any] = {test: partial(judge, output, test) for test in _TESTS if getattr(slab, test)}
            whole[output] = replace(whole[output], **tests)
            cut.of_output(whole[output].value, part)[...] = slab.value
    return whole
