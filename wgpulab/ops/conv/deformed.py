"""DeformConv: a convolution whose taps are each moved by an offset."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape, check_size
from ...numerics import bits
from ...numerics.bounds import Expected
from ...numerics.tracing import arithmetic_of
from ...program import Tensor, read, u32
from ...program.tensor import Buffer
from ..common.windows import Window
from ..contract.kernels import declare
from ..contract.problem import Gather, Operand, Problem, Step, Unfolded
from ..contract.references import sum_of_products
from ..spec import slabs
from ..spec.cost import multiply_adds
from ..spec.node import Node
from ..spec.sampling import Sampling
from . import references, sampling
from .geometry import Geometry


def _geometry(node: Node) -> Geometry:
    return Geometry.sliding(node, node.tensors[0].shape, node.tensors[1].shape)


def _field_shapes(node: Node, geometry: Geometry) -> dict[str, Shape]:
    channels, groups = geometry.groups * geometry.inputs, node.attrs["offset_group"]
    if groups < 1 or channels % groups:
        raise InputError(f"offset_group is {groups}, but must be a divisor of X's {channels} channels.", "offset_group")
    return {
        name: (geometry.images, groups * geometry.kernel_size * each, *geometry.y_shape[2:])
        for name, each in (("offset", len(geometry.windows)), ("mask", 1))
    }


def _gather(node: Node, geometry: Geometry) -> Gather:
    offsets, mask, rank = node.tensors[2], node.optional_tensor(4), len(geometry.windows)
    for (name, shape), field in zip(_field_shapes(node, geometry).items(), (offsets, mask), strict=True):
        if field and field.shape != shape:
            raise InputError(f"{name} has shape {field.shape}, but this convolution needs {shape}.", "shape")
    sizes = {
        "offset_groups": node.attrs["offset_group"],
        "group_channels": node.tensors[0].shape[1] // node.attrs["offset_group"],
        "kernel_size": geometry.kernel_size,
        "pixels": math.prod(geometry.y_shape[2:]),
    }
    return Gather(
        "conv/deformed.wgsl",
        [geometry.flat_index(labels) for labels in (geometry.pixels, geometry.taps, ["g", "c"], ["n"])],
        geometry.uniforms() | {name: u32(size) for name, size in sizes.items()},
        {"offsets": read(offsets)} | ({"mask": read(mask)} if mask else {}),
        {"rank": rank, "has_mask": mask is not None},
        iterations=2**rank + 2,
    )


def _lower(node: Node) -> Problem:
    geometry, (x, w), dtype = _geometry(node), node.tensors[:2], node.dtype
    y, finish, gather = (
        Tensor(dtype, geometry.y_shape),
        geometry.finish(node.optional_tensor(3)),
        _gather(node, geometry),
    )
    weights, planes = geometry.operand(w, "g", "m", "c", *geometry.taps), geometry.planes(x)

    def through_patches(buffer: Buffer) -> list[Step]:
        patches = geometry.operand(buffer, "n", "g", "c", *geometry.taps, *geometry.pixels)
        return [
            Step.of(Operand.one(dtype), planes, patches, geometry.without("m"), gather=gather),
            Step.of(weights, patches, geometry.output(y), geometry.sizes, finish),
        ]

    direct = Step.of(weights, planes, geometry.output(y), geometry.sizes, finish, gather)
    unfolded = Unfolded(math.prod(geometry.without("m").values()), through_patches)
    return Problem(dtype, lambda scratch: [direct], [y], unfolded=unfolded)


def _interpolated(geometry: Geometry, image: Array, offsets: Array) -> Array:
    """Sample [offset group, channel, pixels...] at the offsets [offset group, tap, axis, pixels...]."""
    kernel, counts = [each.kernel for each in geometry.windows], geometry.y_shape[2:]
    rank, groups = len(kernel), len(image)
    sides = []
    for axis, window in enumerate(geometry.windows):
        shape = [1] * (2 * rank)
        shape[axis], shape[rank + axis] = window.kernel, window.count
        offset = offsets[:, :, axis].reshape(groups, 1, *kernel, *counts)
        below, start = np.floor(offset), window.cells().T.reshape(shape)
        sides.append([(start + below, below + 1 - offset), (start + below + 1, offset - below)])
    planes = np.pad(image.reshape(*image.shape[:2], math.prod(image.shape[2:])), [(0, 0), (0, 0), (0, 1)])
    group, channel = np.indices(image.shape[:2]).reshape(2, *image.shape[:2], *[1] * 2 * rank)
    samples: Array = np.where(np.isnan(offsets).any(2), np.nan, 0).reshape(groups, 1, *kernel, *counts)
    for corner in itertools.product(*sides):
        source, inside = np.zeros(()), np.ones((), bool)
        for (at, _), window in zip(corner, geometry.windows, strict=True):
            source, inside = source * window.size + at, inside & (at >= 0) & (at < window.size)
        values = planes[group, channel, np.where(inside, source, -1).astype(int)]
        weight = arithmetic_of(values).hold(math.prod(weight for _, weight in corner))
        samples = samples + np.where(inside, weight * values, 0)
    return samples.reshape(*image.shape[:2], geometry.kernel_size, *counts)


def _part(window: Window, outputs: slice) -> tuple[Window, slice]:
    """Some of the outputs alone. Their offsets may lead to any pixel."""
    before = window.before - outputs.start * window.stride
    return replace(window, before=before, count=outputs.stop - outputs.start), slice(None)


def _reference(node: Node) -> Sequence[Expected]:
    (images, w, all_offsets), groups = node.inputs[:3], node.attrs["offset_group"]
    bias, all_masks, rank = node.optional_input(3), node.optional_input(4), images.ndim - 2
    bias = np.zeros(len(w), w.dtype) if bias is None else bias

    def expect(geometry: Geometry, x: Array, tile: slabs.Tile) -> Expected:
        fields, counts = (len(x), groups, geometry.kernel_size), geometry.y_shape[2:]
        here = (tile[0], slice(None), *tile[2:])
        offsets = bits.widen(all_offsets[here]).reshape(*fields, rank, *counts)
        mask = np.ones((*fields, *counts), w.dtype) if all_masks is None else all_masks[here].reshape(*fields, *counts)

        def formula(x: Array, w: Array, bias: Array, mask: Array) -> Array:
            y = np.zeros_like(x, shape=geometry.y_shape, order="C")
            for index, image in enumerate(x.reshape(len(x), groups, x.shape[1] // groups, *x.shape[2:])):
                samples = _interpolated(geometry, image, offsets[index])
                y[index] = references.weigh(geometry, w, samples * mask[index, :, None])
            return references.with_bias(y, bias)

        return sum_of_products(node.dtype, formula, [x, w, bias, mask], geometry.terms, 2 * rank + 2**rank + 1)

    return references.tiled(_geometry(node), images, expect, _part, shared=images[:1].size)


def _sample(given: Sampling) -> Sequence[Array]:
    """The offsets and the mask are ordinary numbers whatever the pattern, or few taps would meet the image."""
    x, w = sampling.image_and_weights(given)
    node = Node(given.schema, (), given.attrs)
    fields = _field_shapes(node, Geometry.sliding(node, x.shape, w.shape))
    check_size(fields["offset"], 8)
    offsets, mask = given.rng.standard_normal(fields["offset"]), given.rng.random(fields["mask"])
    return [x, w, bits.round_to(offsets, given.dtype), given.make(w.shape[:1]), bits.round_to(mask, given.dtype)]


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    """The offsets fix every size but the batch's and the output channels'."""
    outputs = "m" if node.attrs["group"] == 1 else None
    return [
        [outputs if formal.name in ("W", "B") else "n", *[None] * (len(x.shape) - 1)]
        for formal, x in zip(node.formals, node.tensors, strict=True)
    ]


OP = declare(
    "DeformConv",
    _lower,
    reference=_reference,
    sample=_sample,
    nan_rule="A NaN propagates, from an offset too, and inf × 0 is NaN. An infinite offset samples zero.",
    example_shape=sampling.EXAMPLE_SHAPE,
    axis_labels=_axis_labels,
    cost=multiply_adds(lambda node, y: y.size * math.prod(node.tensors[1].shape[1:])),
    is_slow_in_evaluator=True,
    test_cases=["shape=2x4x4x5;6x2x2x3 group=2 offset_group=2 pads=1,0,0,1"],
)
