"""ConvTranspose: each input pixel spreads over the output through the kernel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import MAX_ELEMENTS, Shape, ceil_div
from ...numerics.bounds import Expected
from ...program import Tensor, array, u32
from ...program.tensor import Buffer
from ..common import windows
from ..common.windows import Window
from ..contract.kernels import declare
from ..contract.problem import Finish, Gather, Label, Operand, Problem, Step, Unfolded
from ..contract.references import sum_of_products
from ..spec import slabs
from ..spec.cost import multiply_adds
from ..spec.node import Node
from ..spec.sampling import Sampling
from . import references, sampling
from .geometry import Geometry, checked_groups


def _geometry(node: Node) -> Geometry:
    x, w = (each.shape for each in node.tensors[:2])
    groups = checked_groups(node, x, w)
    if x[1] != w[0]:
        raise InputError(f"X has {x[1]} channels, but W of shape {w} needs {w[0]}.", "shape")
    return Geometry(x[0], groups, w[0] // groups, w[1], tuple(_windows(node, x[2:], w[2:])))


def _windows(node: Node, sizes: Shape, kernel: Shape) -> Iterator[Window]:
    """Input i reaches output `i * stride + t * dilation - before` through tap t."""
    rank, mode = len(sizes), windows.auto_pad(node)
    strides, dilations = (windows.per_axis(node, name, rank, 1) for name in ("strides", "dilations"))
    pads, extras = windows.per_axis(node, "pads", 2 * rank, 0), windows.per_axis(node, "output_padding", rank, 0)
    # Some exporters write the batch and the channels too.
    stated = node.attrs["output_shape"] or ()
    wanted = stated and windows.per_axis(node, "output_shape", rank + 2 * (len(stated) == rank + 2), 0)[-rank:]
    for axis, (size, taps, stride, dilation) in enumerate(zip(sizes, kernel, strides, dilations, strict=True)):
        if extras[axis] >= max(stride, dilation):
            raise InputError(
                f"output_padding is {list(extras)}; each entry must be less than its stride or its dilation.",
                "output_padding",
            )
        full, (before, after) = (size - 1) * stride + (taps - 1) * dilation + 1 + extras[axis], pads[axis::rank]
        count = wanted[axis] if wanted else size * stride if mode.startswith("SAME") else full - before - after
        if wanted or mode.startswith("SAME"):
            before, after = windows.split_padding(max(full - count, 0), mode)
        if count < 0:
            raise InputError(f"pads take {before + after:,} elements from axis {axis + 2}, which has {full:,}.", "pads")
        if full > MAX_ELEMENTS:
            raise InputError(f"Before cropping, axis {axis + 2} is longer than {MAX_ELEMENTS:,} elements.", "strides")
        yield Window(size, taps, stride, dilation, before, after, count)


def _visits(window: Window) -> int:
    """How many taps an output tries along an axis."""
    return min(ceil_div(window.kernel, window.stride), window.size) if window.dilation == 1 else window.kernel


def _gathering(geometry: Geometry, a: Operand, b: Operand, y: Tensor, sizes: dict[Label, int], finish: Finish) -> Step:
    """The sum of a * b over each output's visits. The shader finds a visit's tap, and steps to it in both operands."""
    visits: dict[Label, int] = {("visit", axis): _visits(window) for axis, window in enumerate(geometry.windows)}
    marks = [
        geometry.flat_index(geometry.pixels),
        dict(zip(visits, shapes.strides(tuple(visits.values())), strict=True)),
    ]
    uniforms = geometry.uniforms() | {"visits": array("u32", visits.values())}
    for name, operand in (("a", a), ("b", b)):
        strides = [operand.strides[tap] for tap in geometry.taps if tap in operand.strides]
        uniforms[f"{name}_per_tap"] = u32(min(strides, default=0))
    dilated = tuple(window.dilation != 1 for window in geometry.windows)
    gather = Gather("conv/transposed.wgsl", marks, uniforms, options={"rank": len(visits), "dilated": dilated})
    others = {label: size for label, size in sizes.items() if label not in geometry.taps}
    return Step.of(a, b, geometry.output(y), {**others, **visits}, finish, gather)


def _lower(node: Node) -> Problem:
    geometry, (x, w), dtype = _geometry(node), node.tensors[:2], node.dtype
    y, taps, finish = Tensor(dtype, geometry.y_shape), geometry.taps, geometry.finish(node.optional_tensor(2))
    weights, planes = geometry.operand(w, "g", "c", "m", *taps), geometry.planes(x)
    sizes = geometry.without(*geometry.pixels) | {"source": math.prod(x.shape[2:])}

    def through_shares(buffer: Buffer) -> list[Step]:
        """What each input pixel gives through each tap, and then each output's sum of these."""
        shares = Operand.over(buffer, ["n", "g", "m", *taps, "source"], sizes)
        return [
            Step.of(weights, Operand(x, {**planes.strides, "source": 1}), shares, sizes),
            _gathering(geometry, Operand.one(dtype), shares, y, geometry.without("c"), finish),
        ]

    direct = _gathering(geometry, weights, planes, y, geometry.sizes, finish)
    unfolded = Unfolded(math.prod(size for label, size in sizes.items() if label != "c"), through_shares)
    return Problem(dtype, lambda scratch: [direct], [y], unfolded=unfolded)


def _landing(window: Window, tap: int) -> tuple[slice, slice]:
    """The inputs that land inside the output through a tap, and where they do."""
    offset = tap * window.dilation - window.before
    start = max(ceil_div(-offset, window.stride), 0)
    count = max(min(ceil_div(window.count - offset, window.stride), window.size) - start, 0)
    first = start * window.stride + offset
    return slice(start, start + count), slice(first, first + count * window.stride, window.stride)


def _spread(geometry: Geometry, x: Array, w: Array, bias: Array | None = None) -> Array:
    y = np.zeros_like(x, shape=geometry.y_shape, order="C")
    images, groups, inputs = geometry.images, geometry.groups, geometry.inputs
    sources = x.reshape(images, groups, inputs, math.prod(x.shape[2:]))
    for tap in np.ndindex(w.shape[2:]):
        matrices = w[(..., *tap)].reshape(groups, inputs, geometry.outputs).swapaxes(1, 2)
        shares = (matrices @ sources).reshape(*y.shape[:2], *x.shape[2:])
        kept, targets = zip(*map(_landing, geometry.windows, tap), strict=True)
        y[:, :, *targets] += shares[:, :, *kept]
    return references.with_bias(y, bias)


def _part(window: Window, outputs: slice) -> tuple[Window, slice]:
    """Some of the outputs alone, and the inputs that reach them."""
    first, last = outputs.start + window.before, outputs.stop - 1 + window.before
    start = min(max(ceil_div(first - window.span + 1, window.stride), 0), window.size)
    stop = min(max(last // window.stride + 1, start), window.size)
    part = replace(window, size=stop - start, before=first - start * window.stride, count=last - first + 1)
    return part, slice(start, stop)


def _reference(node: Node) -> Sequence[Expected]:
    def expect(geometry: Geometry, x: Array, tile: slabs.Tile) -> Expected:
        return sum_of_products(node.dtype, partial(_spread, geometry), [x, *node.inputs[1:]], geometry.terms)

    return references.tiled(_geometry(node), node.inputs[0], expect, _part)


def _sample(given: Sampling) -> Sequence[Array]:
    x, w = sampling.image_and_weights(given, transposed=True)
    return [x, w, given.make((w.shape[1] * given.attrs["group"],))]


OP = declare(
    "ConvTranspose",
    _lower,
    reference=_reference,
    sample=_sample,
    example_shape="1x2x4x5",
    choices=sampling.CHOICES,
    axis_labels=sampling.axis_labels,
    cost=multiply_adds(lambda node, y: node.tensors[0].size * math.prod(node.tensors[1].shape[1:])),
    is_slow_in_evaluator=True,
    test_cases=["shape=2x4x3x3;4x1x2x3 group=2 pads=1,0,0,1 strides=3,2"],
)
