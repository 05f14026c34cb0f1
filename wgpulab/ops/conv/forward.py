"""Conv, ConvInteger and QLinearConv: a matrix product of the weights and a strided view of the image."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ...core.dtypes import INT32, Array
from ...core.errors import InputError
from ...numerics.bounds import Expected
from ...program import Dispatch, Tensor
from ..contract import quantization
from ..contract.broadcasting import offsets_at
from ..contract.kernels import declare
from ..contract.problem import Problem, Step
from ..contract.references import sum_of_products
from ..spec import slabs
from ..spec.cost import multiply_adds
from ..spec.node import Node
from ..spec.sampling import Sampling
from . import kernels, references, sampling
from .geometry import Geometry
from .padding import windows_over


def convolution(
    geometry: Geometry, x: Tensor, w: Tensor, bias: Tensor | None, y: Tensor
) -> tuple[Step, list[Dispatch]]:
    """The step, and the passes that go before it."""
    image, before = windows_over(geometry, x)
    weights = geometry.operand(w, "g", "m", "c", *geometry.taps)
    return Step.of(weights, image, geometry.output(y), geometry.sizes, geometry.finish(bias)), before


def _weights(node: Node) -> Tensor:
    return node.tensors[3 if node.op == "QLinearConv" else 1]


def _geometry(node: Node) -> Geometry:
    return Geometry.sliding(node, node.tensors[0].shape, _weights(node).shape)


def _lower(node: Node) -> kernels.Convolution:
    geometry = _geometry(node)
    y = Tensor(node.dtype, geometry.y_shape)
    step, before = convolution(geometry, node.tensors[0], node.tensors[1], node.optional_tensor(2), y)
    return kernels.Convolution(node, geometry, Problem.of(node.dtype, step, [y], before))


def _reference(node: Node) -> Sequence[Expected]:
    def expect(geometry: Geometry, x: Array, tile: slabs.Tile) -> Expected:
        return sum_of_products(
            node.dtype, partial(references.convolve, geometry), [x, *node.inputs[1:]], geometry.terms
        )

    return references.tiled(_geometry(node), node.inputs[0], expect)


def _sample(given: Sampling) -> Sequence[Array]:
    x, w = sampling.image_and_weights(given)
    return [x, w, given.make(w.shape[:1])]


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    geometry, (image, channel, *pixel) = _geometry(node), index
    taps = [window.cells()[at] for window, at in zip(geometry.windows, pixel, strict=True)]
    inside = [at[(at >= 0) & (at < window.size)] for window, at in zip(geometry.windows, taps, strict=True)]
    channels = np.arange(geometry.inputs) + channel // geometry.outputs * geometry.inputs
    fed: list[list[int | Array | None]] = [[image, channels, *inside], [channel, *[None] * (len(index) - 1)], [channel]]
    return {position: offsets_at(x.shape, fed[position]) for position, x in enumerate(node.tensors)}


def _quantized_arguments(node: Node) -> dict[str, Tensor]:
    """Give the operands by their names in lower case, with scales and zero points shaped to broadcast."""
    given = {formal.name.lower(): x for formal, x in zip(node.formals, node.tensors, strict=True)}
    channels, rank = _geometry(node).y_shape[1], len(given["x"].shape)
    for name, x in given.items():
        if "_" not in name:
            continue
        if x.size == 1:
            given[name] = x.reshaped(())
        elif name[0] == "w" and x.shape == (channels,):
            given[name] = x.reshaped((channels, *[1] * (rank - (2 if name == "w_scale" else 1))))
        else:
            each = f", or one for each of the {channels} output channels" if name[0] == "w" else ""
            raise InputError(f"{name} has shape {x.shape}, but must hold one value{each}.", "shape")
    return given


def _lower_quantized(node: Node) -> Problem:
    given, geometry = _quantized_arguments(node), _geometry(node)
    (x, center_x), (w, center_w) = (quantization.centered(given[n], given.get(f"{n}_zero_point")) for n in "xw")
    y, after = Tensor(INT32, geometry.y_shape), list[Dispatch]()
    step, before = convolution(geometry, x, w, given.get("b"), y)
    if "y_scale" in given:
        y, *after = quantization.requantized(y, [given[f"{n}_scale"] for n in "xwy"], given["y_zero_point"])
    return Problem.of(INT32, step, [y], [center_x, center_w, *before], after)


def _reference_quantized(node: Node) -> Sequence[Expected]:
    given = {name: x.read() for name, x in _quantized_arguments(node).items()}
    w = quantization.differences(given["w"], given.get("w_zero_point"))

    def expect(geometry: Geometry, x: Array, tile: slabs.Tile) -> Expected:
        centered = quantization.differences(x, given.get("x_zero_point"))
        sums = quantization.wrapped(references.convolve(geometry, centered, w, given.get("b")))
        if "y_scale" not in given:
            return Expected(sums)
        return quantization.expect_quantized(sums, [given[f"{name}_scale"] for name in "xwy"], given["y_zero_point"])

    return references.tiled(_geometry(node), given["x"], expect)


def _sample_integer(given: Sampling) -> Sequence[Array]:
    """One zero point for x, and one for each output channel."""
    x, w = sampling.image_and_weights(given)
    return [x, w, given.make(()), given.make(w.shape[:1])]


def _sample_linear(given: Sampling) -> Sequence[Array]:
    x, w, x_zero, w_zero = _sample_integer(given)
    x_scale, w_scale = (quantization.sample_scale(given, zero.shape) for zero in (x_zero, w_zero))
    centered = quantization.differences(x, x_zero), quantization.differences(w, references.per_channel(w_zero, w.ndim))
    output = quantization.sample_output(given, *centered, terms=w[:1].size)
    return [x, x_scale, x_zero, w, w_scale, w_zero, *output, given.rng.integers(-100, 100, len(w), np.int32)]


_GROUPED = "shape=2x4x5x6;6x2x2x3 group=2 pads=1,0,2,1 strides=2,1"
_DEPTHWISE = "shape=2x3x9x6;6x1x3x2 group=3 pads=1,0,2,1 strides=2,1 dilations=1,2"
_declare = partial(
    declare,
    example_shape=sampling.EXAMPLE_SHAPE,
    choices=sampling.CHOICES,
    axis_labels=sampling.axis_labels,
    cost=multiply_adds(lambda node, y: y.size * math.prod(_weights(node).shape[1:])),
    is_slow_in_evaluator=True,
    test_cases=[_GROUPED],
)
OPS = [
    _declare(
        "Conv",
        _lower,
        reference=_reference,
        sample=_sample,
        feeds=_feeds,
        kernels=kernels.KERNELS,
        test_cases=[_GROUPED, _DEPTHWISE, "shape=1x4x2x4;3x4x1x1"],
    ),
    _declare(
        "ConvInteger", _lower_quantized, reference=_reference_quantized, sample=_sample_integer, **quantization.INTEGER
    ),
    _declare(
        "QLinearConv", _lower_quantized, reference=_reference_quantized, sample=_sample_linear, **quantization.LINEAR
    ),
]
