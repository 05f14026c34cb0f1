"""The map problem: one formula, applied to each element of inputs that broadcast."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ...core import shapes
from ...core.dtypes import DType
from ...core.errors import InputError
from ...core.shapes import Shape
from ...program import Tensor, Uniform, View

# With the output, they take the 8 storage buffers of WebGPU's baseline limits.
INPUT_NAMES = "abcdefg"

# What a formula takes and returns.
#   values: f32, f64, i32 or u32, and two words for a 64-bit integer.
#   bits: each element's bit pattern.
#   widened: the same, but a 16-bit float comes and goes as the bits of a float32, which is then `T` too.
Form: TypeAlias = Literal["values", "bits", "widened"]

# How an input's elements lie against the output's.
#   whole: one for one. scalar: one for all. ragged: broadcast, over rows that are not whole vec4s.
#   vec4s: broadcast, with its own rows of whole vec4s. repeated: one for each row of whole vec4s.
Access: TypeAlias = Literal["whole", "scalar", "vec4s", "repeated", "ragged"]


@dataclass(frozen=True)
class Expression:
    """A WGSL function of one element of each input. The naive variant calls `naive_NAME`, on values."""

    name: str
    files: tuple[str, ...]  # under shaders/: they declare both functions
    form: Form = "values"
    is_lengthy: bool = False  # it takes about as long as moving its operands does


@dataclass(frozen=True)
class Map:
    formula: Expression
    inputs: Sequence[Tensor]
    output: Tensor
    dtype: DType  # `T` in the formula's files, which also get `Y`, the output's
    uniforms: Mapping[str, Uniform] = field(default_factory=dict)

    def views(self) -> tuple[View, list[View]]:
        """The output's and each input's, over the fewest axes that can describe the broadcast."""
        shape = self.output.shape
        aligned = [(1,) * (len(shape) - len(x.shape)) + x.shape for x in self.inputs]
        axes = [axis for axis, size in enumerate(shape) if size != 1]
        runs = [list(run) for _, run in itertools.groupby(axes, lambda axis: [own[axis] == 1 for own in aligned])]
        merged, *owns = (tuple(math.prod(own[axis] for axis in run) for run in runs) for own in (shape, *aligned))
        strides = [
            tuple(step * (size > 1) for size, step in zip(own, shapes.strides(own), strict=True)) for own in owns
        ]
        return View.contiguous(merged), [View(merged, each) for each in strides]


def access_of(view: View) -> Access:
    if not any(view.strides):
        return "scalar"
    if all(view.strides):
        return "whole"
    if view.shape[-1] % 4:
        return "ragged"
    return "vec4s" if view.strides[-1] else "repeated"


def broadcast_shape(op: str, given: Sequence[Shape]) -> Shape:
    """The shape that NumPy's rules give."""
    result: list[int] = []
    for sizes in itertools.zip_longest(*map(reversed, given), fillvalue=1):
        distinct = list(dict.fromkeys(size for size in sizes if size != 1)) or [1]
        if len(distinct) > 1:
            first, second = map(sizes.index, distinct[:2])
            raise InputError(
                f"{op} cannot broadcast input {first}, of shape {given[first]}, with input {second}, of shape "
                f"{given[second]}: along axis {-len(result) - 1} they have {distinct[0]} and {distinct[1]} elements.",
                "shape",
            )
        result.insert(0, distinct[0])
    return tuple(result)
