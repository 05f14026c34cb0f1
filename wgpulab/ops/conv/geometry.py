"""A convolution's sizes, checked, and its tensors as operands of a contraction.

The labels are n for the image, g for the group, m and c for output and input channels within a group, and for each
spatial axis i, ("pixel", i) of the output and ("tap", i) of the kernel.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...core.errors import InputError
from ...core.shapes import Shape
from ...program import Tensor, Uniform, array
from ...program.tensor import Buffer
from ..common import windows
from ..common.windows import Window
from ..contract.problem import Finish, Label, Operand, Strides
from ..spec.node import Node


@dataclass(frozen=True)
class Geometry:
    images: int
    groups: int
    inputs: int  # channels in each group
    outputs: int
    windows: tuple[Window, ...]  # `size` is the input's, and `count` the output's

    @classmethod
    def sliding(cls, node: Node, x: Shape, w: Shape) -> "Geometry":
        groups = checked_groups(node, x, w)
        if x[1] != w[1] * groups:
            raise InputError(
                f"X has {x[1]} channels, but W of shape {w} with group={groups} needs {w[1] * groups}.", "shape"
            )
        return cls(x[0], groups, w[1], w[0] // groups, windows.sliding(node, x[2:], w[2:]))

    @property
    def y_shape(self) -> Shape:
        return self.images, self.groups * self.outputs, *(window.count for window in self.windows)

    @property
    def kernel_size(self) -> int:
        return math.prod(window.kernel for window in self.windows)

    @property
    def terms(self) -> int:
        """The products that each output sums."""
        return self.inputs * self.kernel_size

    @property
    def pixels(self) -> list[Label]:
        return [("pixel", axis) for axis in range(len(self.windows))]

    @property
    def taps(self) -> list[Label]:
        return [("tap", axis) for axis in range(len(self.windows))]

    @cached_property
    def sizes(self) -> dict[Label, int]:
        sizes: dict[Label, int] = {"n": self.images, "g": self.groups, "m": self.outputs, "c": self.inputs}
        for pixel, tap, window in zip(self.pixels, self.taps, self.windows, strict=True):
            sizes |= {pixel: window.count, tap: window.kernel}
        return sizes

    def without(self, *labels: Label) -> dict[Label, int]:
        return {label: size for label, size in self.sizes.items() if label not in labels}

    def operand(self, buffer: Buffer, *labels: Label) -> Operand:
        return Operand.over(buffer, labels, self.sizes)

    def output(self, y: Buffer) -> Operand:
        return self.operand(y, "n", "g", "m", *self.pixels)

    def planes(self, x: Tensor) -> Operand:
        """The start of each of an input's channels."""
        plane = math.prod(x.shape[2:])
        return Operand(x, {"n": self.groups * self.inputs * plane, "g": self.inputs * plane, "c": plane})

    def flat_index(self, labels: Sequence[Label]) -> Strides:
        """The strides that number these labels' positions in row-major order."""
        return {label: math.prod(self.sizes[each] for each in labels[at + 1 :]) for at, label in enumerate(labels)}

    def finish(self, bias: Tensor | None) -> Finish:
        if bias and bias.shape != self.y_shape[1:2]:
            raise InputError(
                f"The bias has shape {bias.shape}, but there are {self.y_shape[1]} output channels.", "shape"
            )
        return Finish(self.operand(bias, "g", "m") if bias else None)

    def uniforms(self) -> dict[str, Uniform]:
        fields = {
            "sizes": "size",
            "counts": "count",
            "taps": "kernel",
            "strides": "stride",
            "dilations": "dilation",
            "pads": "before",
        }
        return {name: array("u32", (getattr(each, field) for each in self.windows)) for name, field in fields.items()}


def checked_groups(node: Node, x: Shape, w: Shape) -> int:
    """Checks what every convolution asks of its weights, and gives the number of groups."""
    windows.spatial_shape(x)
    groups, stated = node.attrs["group"], node.attrs["kernel_shape"]
    if len(w) != len(x):
        raise InputError(f"W has shape {w}, but must have the rank of X, which is {len(x)}.", "shape")
    if 0 in w[2:]:
        raise InputError(f"W has shape {w}, so its kernel has no taps.", "shape")
    if stated and tuple(stated) != w[2:]:
        raise InputError(f"kernel_shape is {list(stated)}, but W's kernel is {list(w[2:])}.", "kernel_shape")
    if groups < 1 or w[0] % groups:
        raise InputError(f"group is {groups}, but must be a divisor of W's first axis, which has size {w[0]}.", "group")
    return int(groups)
