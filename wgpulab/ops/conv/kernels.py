"""Conv's variants: those of the contraction family, and one for depthwise convolutions."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from ...core.shapes import ceil_div
from ...program import Capabilities, Plan, Tensor, View, read, u32, vector, write
from ..common.windows import Window
from ..contract import kernels as contraction
from ..contract.problem import Problem
from ..spec.node import Node
from ..spec.variants import Kernels, Variant, per_thread
from .geometry import Geometry

_TALLEST_KERNEL, _MOST_TAPS = 32, 1024
_FARTHEST = 2**30  # so that a place before the image, which wraps round, stays beyond it
_ENOUGH_THREADS = 2**16
_FEW_OUTPUTS = 4  # for each input channel. With more, tiles reuse the image better


@dataclass(frozen=True)
class Convolution:
    node: Node
    geometry: Geometry
    contraction: Problem


def _two_windows(geometry: Geometry) -> tuple[Window, Window]:
    """Down and across. A signal is an image of one row."""
    *outer, across = geometry.windows
    return outer[0] if outer else replace(across, size=1, count=1, kernel=1, stride=1, dilation=1, before=0), across


def _build_depthwise(problem: Convolution, capabilities: Capabilities) -> Plan:
    geometry, (x, w, *bias) = problem.geometry, problem.node.tensors
    windows = down, across = _two_windows(geometry)
    y, planes = Tensor(x.dtype, geometry.y_shape), math.prod(geometry.y_shape[:2])
    most_rows = min(max(y.size // _ENOUGH_THREADS, 1), 16 if down.kernel > 3 else 8)
    strips = ceil_div(down.count, capabilities.knob("rows", most_rows))
    rows = ceil_div(down.count, strips)
    # For each row of the image that a thread reads, the outputs that it serves, each with its row of the kernel.
    reach = defaultdict(list)
    for output in range(rows):
        for tap in range(down.kernel):
            reach[output * down.stride + tap * down.dilation].append((output, tap))
    bindings = {
        "x": read(x, view=View.contiguous((math.prod(x.shape[:2]), down.size, across.size))),
        "w": read(w, view=View.contiguous((w.shape[0], geometry.kernel_size))),
        "y": write(y, view=View.contiguous((planes, down.count, across.count))),
        **({"bias": read(bias[0])} if bias else {}),
    }
    uniforms = {
        "strips": u32(strips),
        "multiplier": u32(geometry.outputs),
        "strides": vector("u32", (each.stride for each in windows)),
        "dilations": vector("u32", (each.dilation for each in windows)),
        "pads": vector("u32", (each.before for each in windows)),
    }
    dispatch = per_thread(
        "conv/depthwise.wgsl",
        planes * strips * across.count,
        bindings,
        uniforms,
        x.dtype,
        rows=rows,
        height=down.kernel,
        width=across.kernel,
        reach=tuple((offset, tuple(uses)) for offset, uses in sorted(reach.items())),
        has_bias=bool(bias),
    )
    return Plan([dispatch], [y])


def _depthwise_refusal(problem: Convolution, capabilities: Capabilities) -> str | None:
    geometry = problem.geometry
    if geometry.inputs != 1:
        return f"each group has {geometry.inputs} input channels, not one"
    if len(geometry.windows) > 2:
        return "it takes one or two spatial axes"
    if not math.prod(geometry.y_shape) or not problem.node.tensors[0].size:
        return "the input or the output is empty"
    is_far = any(
        max(each.before, each.size, each.count * each.stride + each.span) > _FARTHEST for each in geometry.windows
    )
    if is_far or _two_windows(geometry)[0].kernel > _TALLEST_KERNEL or geometry.kernel_size > _MOST_TAPS:
        return "its windows are too large"
    return None


def _as_contraction(variant: Variant[Problem]) -> Variant[Convolution]:
    return Variant(
        variant.name,
        variant.summary,
        lambda problem, capabilities: variant.build(problem.contraction, capabilities),
        lambda problem, capabilities: variant.refusal(problem.contraction, capabilities),
        variant.knobs,
    )


def _choose(problem: Convolution, capabilities: Capabilities) -> str:
    if problem.geometry.outputs <= _FEW_OUTPUTS and not _depthwise_refusal(problem, capabilities):
        return "depthwise"
    return contraction.KERNELS.choose(problem.contraction, capabilities)


_DEPTHWISE = Variant(
    "depthwise",
    "A thread slides one channel's kernel down a few rows, with no padded copy of the image.",
    _build_depthwise,
    _depthwise_refusal,
    {"rows": (1, 2, 4, 8, 16)},
)
KERNELS = Kernels("convolution", [_DEPTHWISE, *map(_as_contraction, contraction.KERNELS.variants)], _choose)
