"""The geometry of a window that slides over spatial axes, for convolutions, pools and their inverses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import MAX_ELEMENTS, Shape, ceil_div
from ..spec.node import Node

AUTO_PADS = ("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")


@dataclass(frozen=True)
class Window:
    """A window slides along one axis: tap t of window w lies on element `w * stride + t * dilation - before`."""

    size: int  # of the axis, without its padding
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int  # of windows; in ceil mode the last may overhang the padding

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def cells(self) -> Array:
        """Each window's taps lie at these places on the axis. Padding lies below 0, and from `size` on."""
        return np.add.outer(np.arange(self.count) * self.stride, np.arange(self.kernel) * self.dilation) - self.before

    def part(self, outputs: slice) -> tuple["Window", slice]:
        """Some of the windows alone, and the elements that they then lie over."""
        first, count = outputs.start * self.stride - self.before, outputs.stop - outputs.start
        start, stop = (min(max(at, 0), self.size) for at in (first, first + (count - 1) * self.stride + self.span))
        stop = max(start, stop)
        part = replace(self, size=stop - start, before=start - first, after=self.size + self.after - stop, count=count)
        return part, slice(start, stop)


def spatial_shape(shape: Shape, name: str = "X") -> Shape:
    if len(shape) < 3:
        raise InputError(f"{name} needs batch, channel and spatial axes, but has rank {len(shape)}.", "shape")
    return shape[2:]


def per_axis(node: Node, name: str, length: int, least: int) -> tuple[int, ...]:
    """A setting with `length` entries, none below `least`, which is also their default."""
    values = tuple(node.attrs.get(name) or (least,) * length)
    if len(values) != length:
        raise InputError(f"{name} has {len(values)} entries, but the spatial axes need {length}.", name)
    if not all(least <= value <= MAX_ELEMENTS for value in values):
        raise InputError(f"{name} is {list(values)}; each entry must be from {least} to {MAX_ELEMENTS:,}.", name)
    return values


def auto_pad(node: Node) -> str:
    mode = node.choice("auto_pad", AUTO_PADS) if "auto_pad" in node.attrs else "NOTSET"
    if mode != "NOTSET" and any(node.attrs.get("pads") or ()):
        raise InputError(f"pads cannot be given together with auto_pad={mode}.", "pads")
    return mode


def split_padding(total: int, mode: str) -> tuple[int, int]:
    """The padding before and after an axis. An odd element goes after it only for SAME_UPPER."""
    before = total // 2 if mode == "SAME_UPPER" else total - total // 2
    return before, total - before


def sliding(node: Node, sizes: Shape, kernel: Sequence[int]) -> tuple[Window, ...]:
    """The windows that `strides`, `dilations`, `pads`, `auto_pad` and `ceil_mode` lay over axes of these sizes."""
    rank, mode = len(sizes), auto_pad(node)
    strides, dilations = per_axis(node, "strides", rank, 1), per_axis(node, "dilations", rank, 1)
    pads = per_axis(node, "pads", 2 * rank, 0)
    rounds_up = node.flag("ceil_mode") and mode == "NOTSET"
    windows = []
    for axis, (size, taps, stride, dilation) in enumerate(zip(sizes, kernel, strides, dilations, strict=True)):
        span, (before, after) = (taps - 1) * dilation + 1, pads[axis::rank]
        if mode.startswith("SAME"):
            before, after = split_padding(max((ceil_div(size, stride) - 1) * stride + span - size, 0), mode)
        padded = before + size + after
        count = (ceil_div(padded - span, stride) if rounds_up else (padded - span) // stride) + 1
        if rounds_up and (count - 1) * stride >= before + size:
            count -= 1  # that window would start after the last element
        if size and count < 1:
            raise InputError(
                f"The kernel spans {span:,} elements on axis {axis + 2}, which has only {padded:,} with its padding.",
                "kernel_shape",
            )
        if (count - 1) * stride + span > MAX_ELEMENTS:
            raise InputError(f"With its padding, axis {axis + 2} is longer than {MAX_ELEMENTS:,} elements.", "pads")
        windows.append(Window(size, taps, stride, dilation, before, after, max(count, 0)))
    return tuple(windows)
