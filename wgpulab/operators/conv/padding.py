"""An image laid out so that strides alone find every tap of every window."""

import math

from ...program import Dispatch, Tensor, View, read, write
from ...shapes import ceil_div, strides
from ..contract.problem import Operand
from ..declarations import per_thread
from ..windows import Window
from .geometry import Geometry


def _reach(window: Window) -> int:
    return (window.count - 1) * window.stride + window.span


def windows_over(geometry: Geometry, x: Tensor) -> tuple[Operand, list[Dispatch]]:
    """x as an operand with pixel and tap labels, and the pass that pads it first, if it needs any."""
    windows, passes = geometry.windows, []
    unfolded = (False,) * len(windows)
    if math.prod(geometry.y_shape) and any(each.before or _reach(each) > each.size for each in windows):
        unfolded = tuple(each.count * each.kernel < _reach(each) for each in windows)
        *outer, row = (min(each.count * each.kernel, _reach(each)) for each in windows)
        planes, padded = math.prod(x.shape[:2]), Tensor(x.dtype, (*x.shape[:2], *outer, 4 * ceil_div(row, 4)))
        bindings = {
            "x": read(x, view=View.contiguous((planes, *x.shape[2:]))),
            "y": write(padded, 4, View.contiguous((planes, *padded.shape[2:]))),
        }
        options = {"rank": len(windows), "unfolded": unfolded}
        passes.append(per_thread("conv/pad.wgsl", padded.size // 4, bindings, geometry.uniforms(), **options))
        x = padded

    found = dict(geometry.planes(x).strides)
    for axis, (window, stride) in enumerate(zip(windows, strides(x.shape)[2:], strict=True)):
        pixel_step, tap_step = (window.kernel, 1) if unfolded[axis] else (window.stride, window.dilation)
        found |= {geometry.pixels[axis]: pixel_step * stride, geometry.taps[axis]: tap_step * stride}
    return Operand(x, found), passes
