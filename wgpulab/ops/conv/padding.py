"""An image laid out so that strides alone find every tap of every window."""

import math

from ...core.shapes import ceil_div, strides
from ...program import Dispatch, Tensor, View, read, write
from ..common.windows import Window
from ..contract.problem import Operand
from ..spec.variants import per_thread
from .geometry import Geometry

_MOST_GROWTH = 4
_MOST_ALIGNED_BYTES = 2**26  # half of what every adapter can bind


def _reach(window: Window) -> int:
    return (window.count - 1) * window.stride + window.span


def _layout(geometry: Geometry, x: Tensor) -> tuple[bool, ...] | None:
    """Which axes of a padded copy are unfolded, or None if x can be read as it is."""
    windows, last = geometry.windows, geometry.windows[-1]
    # Unfolding the last axis lets each tap be read in aligned vec4s.
    growth = last.count * last.kernel / max(last.size, 1)
    aligns = last.count % 4 == 0 and (last.kernel, last.stride) != (1, 1)
    aligns = aligns and growth <= _MOST_GROWTH and x.nbytes * growth <= _MOST_ALIGNED_BYTES
    is_padded = any(each.before or _reach(each) > each.size for each in windows)
    if not math.prod(geometry.y_shape) or not (aligns or is_padded):
        return None
    # Where windows lie far apart, unfolding leaves out the gaps.
    *outer, is_sparse = (each.count * each.kernel < _reach(each) for each in windows)
    return *outer, is_sparse or aligns


def windows_over(geometry: Geometry, x: Tensor) -> tuple[Operand, list[Dispatch]]:
    """x as an operand with pixel and tap labels, and the pass that lays it out first, if it needs one."""
    windows, passes = geometry.windows, []
    if unfolded := _layout(geometry, x):
        *outer, row = (w.count * w.kernel if flag else _reach(w) for w, flag in zip(windows, unfolded, strict=True))
        planes, padded = math.prod(x.shape[:2]), Tensor(x.dtype, (*x.shape[:2], *outer, 4 * ceil_div(row, 4)))
        bindings = {
            "x": read(x, view=View.contiguous((planes, *x.shape[2:]))),
            "y": write(padded, 4, View.contiguous((planes, *padded.shape[2:]))),
        }
        vec4s, uniforms = padded.size // 4, geometry.uniforms()
        passes.append(per_thread("conv/pad.wgsl", vec4s, bindings, uniforms, rank=len(windows), unfolded=unfolded))
        x = padded

    found = dict(geometry.planes(x).strides)
    for axis, (window, stride) in enumerate(zip(windows, strides(x.shape)[2:], strict=True)):
        pixel_step, tap_step = (1, window.count) if unfolded and unfolded[axis] else (window.stride, window.dilation)
        found |= {geometry.pixels[axis]: pixel_step * stride, geometry.taps[axis]: tap_step * stride}
    return Operand(x, found), passes
