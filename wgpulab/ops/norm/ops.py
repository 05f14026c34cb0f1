"""The normalisations that measure rows: layer, RMS, instance, group, batch, mean-variance and Lp."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics.bounds import Expected
from ...program import Tensor
from ..common.precision import attribute
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from . import cancellation, plain, references
from .kernels import KERNELS
from .problem import STANDARD, Normalisation, Statistic

_PER_CHANNEL_GROUPS_SINCE = 21
_OPERANDS = ("scale", "bias", "old_mean", "old_variance")
_BATCH_STATISTICS = ("running_mean", "running_variance", "mean", "variance")


def _check_stash_type(node: Node, allowed: Sequence[int] = tuple(references.STASH_TYPES)) -> None:
    if (number := node.attrs.get("stash_type", 1)) not in allowed:
        names = ", ".join(f"{each} ({references.STASH_TYPES[each]})" for each in allowed)
        raise InputError(f"stash_type is {number}; {node.op} allows: {names}.", "stash_type")


def _check_rank(op: str, shape: Shape, least: int) -> None:
    if len(shape) < least:
        raise InputError(f"{op} needs an input of rank {least} or more, N x C x ..., not shape {shape}.", "shape")


def _parameters(node: Node, wanted: Shape, meaning: str, seen_as: Shape) -> dict[str, Tensor]:
    """The inputs after the first, which must all have one shape."""
    for formal, tensor in zip(node.formals[1:], node.tensors[1:], strict=True):
        if tensor.shape != wanted:
            raise InputError(f"{formal.name} must have shape {wanted}, {meaning}, not {tensor.shape}.", "shape")
    return {name: each.reshaped(seen_as) for name, each in zip(_OPERANDS, node.tensors[1:], strict=False)}


def _trailing_axes(attrs: Mapping[str, Any], shape: Shape) -> tuple[int, ...]:
    return tuple(range(shapes.normalize_axis(attrs["axis"], len(shape)), len(shape)))


def _lower_layer(node: Node) -> Normalisation:
    x, centres = node.tensors[0], node.op == "LayerNormalization"
    axes = _trailing_axes(node.attrs, x.shape)
    _check_stash_type(node, (1, 16) if node.output_count > 1 else tuple(references.STASH_TYPES))
    for formal, tensor in zip(node.formals[1:], node.tensors[1:], strict=True):
        pairs = zip(tensor.shape[::-1], x.shape[::-1], strict=False)
        if len(tensor.shape) > len(x.shape) or any(own not in (1, size) for own, size in pairs):
            raise InputError(f"{formal.name} of shape {tensor.shape} does not broadcast to X's, {x.shape}.", "shape")
    statistic = Tensor(references.STASH_TYPES[node.attrs["stash_type"]], x.shape[: axes[0]] + (1,) * len(axes))
    return Normalisation(
        node.op,
        x,
        axes,
        Tensor(node.tensors[1].dtype, x.shape),
        STANDARD if centres else Statistic("squares", "root"),
        attribute(node, "epsilon"),
        dict(zip(_OPERANDS, node.tensors[1:], strict=False)),
        statistics=dict.fromkeys(("mean", "inverse")[: node.output_count - 1], statistic),
    )


def _sample_layer(sampling: Sampling, parameters: int) -> Sequence[Array]:
    sampling.allow_shapes(1 + parameters, "X's, and then those of the other inputs")
    shape = sampling.shapes[0]
    axes = _trailing_axes(sampling.attrs, shape)
    others = [sampling.shape(at, shape[axes[0] :]) for at in range(1, 1 + parameters)]
    return [sampling.make(shape, axes), *(sampling.ordinary(each) for each in others)]


def _groups(op: str, attrs: Mapping[str, Any], shape: Shape) -> Shape:
    """x as N x groups x channels in a group x the rest."""
    _check_rank(op, shape, 2)
    if op == "InstanceNormalization":
        return (*shape[:2], 1, math.prod(shape[2:]))
    if (groups := attrs["num_groups"]) < 1 or shape[1] % groups:
        raise InputError(f"num_groups is {groups}, which does not divide X's {shape[1]} channels.", "num_groups")
    return (shape[0], groups, shape[1] // groups, math.prod(shape[2:]))


def _group_parameter(op: str, version: int, grouped: Shape) -> Shape:
    by_group = op == "GroupNormalization" and version < _PER_CHANNEL_GROUPS_SINCE
    return (grouped[1], 1 if by_group else grouped[2], 1)


def _lower_groups(node: Node) -> Normalisation:
    x = node.tensors[0]
    _check_stash_type(node)
    grouped = _groups(node.op, node.attrs, x.shape)
    seen_as = _group_parameter(node.op, node.version, grouped)
    meaning = f"one value for each {'channel' if math.prod(seen_as) == x.shape[1] else 'group'}"
    operands = _parameters(node, (math.prod(seen_as),), meaning, seen_as)
    return Normalisation(node.op, x.reshaped(grouped), (2, 3), x, STANDARD, attribute(node, "epsilon"), operands)


def _sample_groups(op: str, sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(3, "X's, the scale's and the bias's")
    grouped = _groups(op, sampling.attrs, sampling.shapes[0])
    own = (math.prod(_group_parameter(op, sampling.version, grouped)),)
    x = sampling.make(grouped, (2, 3)).reshape(sampling.shapes[0])
    return [x, *(sampling.ordinary(sampling.shape(at, own)) for at in (1, 2))]


def _example_groups(example: Example) -> Mapping[str, Any]:
    return {"num_groups": 2 if math.prod(example.shapes[0][1:2]) % 2 == 0 else 1}


def _batch_layout(attrs: Mapping[str, Any], shape: Shape) -> tuple[Shape, Shape]:
    """x as N x features x the rest, and the shape of the other inputs."""
    _check_rank("BatchNormalization", shape, 1)
    features = (shape[1:2] if attrs.get("spatial", 1) else shape[1:]) or (1,)
    return (shape[0], math.prod(features), math.prod(shape[1 + len(features) :])), features


def _lower_batch(node: Node) -> Normalisation:
    x = node.tensors[0]
    node.flag("spatial")
    trains = references.trains(node)
    if node.output_count > 1 and not trains:
        raise InputError("BatchNormalization has running statistics to give only with training_mode=1.", "outputs")
    layout, features = _batch_layout(node.attrs, x.shape)
    return Normalisation(
        node.op,
        x.reshaped(layout),
        (0, 2),
        x,
        STANDARD,
        attribute(node, "epsilon"),
        _parameters(node, features, "one value for each channel", (layout[1], 1)),
        trains,
        attribute(node, "momentum"),
        dict.fromkeys(_BATCH_STATISTICS[: node.output_count - 1], node.tensors[3]),
    )


def _sample_batch(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(5, "X's, and then those of the other inputs")
    layout, features = _batch_layout(sampling.attrs, sampling.shapes[0])
    scale, bias, mean, variance = (sampling.ordinary(sampling.shape(at, features)) for at in range(1, 5))
    return [sampling.make(layout, (0, 2)).reshape(sampling.shapes[0]), scale, bias, mean, np.abs(variance)]


def _own_axes(attrs: Mapping[str, Any], shape: Shape) -> tuple[int, ...]:
    if "axis" in attrs:
        return (shapes.normalize_axis(attrs["axis"], len(shape)),)
    axes = sorted(shapes.normalize_axis(axis, len(shape), "axes") for axis in attrs["axes"] or range(len(shape)))
    if len(set(axes)) < len(axes):
        raise InputError(f"axes {list(attrs['axes'])} name one axis twice.", "axes")
    return tuple(axes)


def _lower_mean_variance(node: Node) -> Normalisation:
    x, epsilon = node.tensors[0], attribute(node, "epsilon", references.MVN_EPSILON)
    return Normalisation(node.op, x, _own_axes(node.attrs, x.shape), x, Statistic("deviations", "deviation"), epsilon)


def _lower_lp(node: Node) -> Normalisation:
    if (p := node.attrs["p"]) not in (1, 2):
        raise InputError(f"p must be 1 or 2, not {p}.", "p")
    x, formula = node.tensors[0], Statistic("magnitudes", "l1") if p == 1 else Statistic("squares", "l2")
    return Normalisation(node.op, x, _own_axes(node.attrs, x.shape), x, formula)


def _sample_alone(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    return [sampling.make(sampling.shapes[0], _own_axes(sampling.attrs, sampling.shapes[0]))]


def _example_axes(example: Example) -> Mapping[str, Any]:
    rank = len(example.shapes[0])
    return {} if rank == 4 else {"axes": [axis for axis in range(rank) if axis != 1]}


def _channel_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    """The other inputs lie along x's axes from the channels on. Channels that form groups cannot be cut."""
    labels = [None if axis == 1 and "num_groups" in node.attrs else axis for axis in range(node.inputs[0].ndim)]
    return [labels, *([*labels[1:], None][: each.ndim] for each in node.inputs[1:])]


def _layer_split_axes(node: Node) -> list[slabs.SplitAxis]:
    return slabs.across(node, _trailing_axes(node.attrs, node.tensors[0].shape))


def _own_split_axes(node: Node) -> list[slabs.SplitAxis]:
    return slabs.across(node, _own_axes(node.attrs, node.tensors[0].shape))


def _image_split_axes(node: Node) -> list[slabs.SplitAxis]:
    """A batch's statistics join its images, and a group's join its channels."""
    has_channels = len(node.tensors[0].shape) > 1 and "num_groups" not in node.attrs
    channels = slabs.SplitAxis({0: 1} | dict.fromkeys(range(1, len(node.tensors)), 0), [1, 0])
    joins_images = node.op == "BatchNormalization" and references.trains(node)
    return ([] if joins_images else slabs.images(node)) + ([channels] if has_channels else [])


def _declare(
    name: str,
    lower: Callable[[Node], Normalisation],
    reference: Callable[[Node], Sequence[Expected]],
    sample: Callable[[Sampling], Sequence[Array]],
    nan_rule: str = "A row with a NaN or an infinity is all NaN.",
    **declaration: Any,
) -> Op:
    def feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
        problem = lower(node)
        offsets = np.arange(problem.x.size).reshape(problem.x.shape)
        place = np.unravel_index(np.ravel_multi_index(index, problem.y.shape), offsets.shape) if index else ()
        row = tuple(slice(None) if problem.measures and axis in problem.axes else at for axis, at in enumerate(place))
        fed = {0: np.reshape(offsets[row], -1)}
        for position, each in enumerate(problem.operands.values(), 1):
            fed[position] = np.broadcast_to(np.arange(each.size).reshape(each.shape), offsets.shape)[place].reshape(1)
        return fed

    return Op(name, KERNELS, lower, reference, sample, "normalised", nan_rule, feeds=feeds, **declaration)


_UNCENTRED_RULE = "A row with a NaN is all NaN. An infinity gives NaN, and makes the rest of its row zero."
_IMAGES: dict[str, Any] = {"example_shape": "2x4x2x2", "axis_labels": _channel_labels, "split_axes": _image_split_axes}

OPS = [
    _declare(
        "LayerNormalization",
        _lower_layer,
        references.layer,
        lambda sampling: _sample_layer(sampling, 2),
        split_axes=_layer_split_axes,
        plain=plain.layer,
        hypotheses=cancellation.layer_hypotheses,
        test_cases=["shape=6x20 outputs=3"],
    ),
    _declare(
        "RMSNormalization",
        _lower_layer,
        references.root_mean_square,
        lambda sampling: _sample_layer(sampling, 1),
        _UNCENTRED_RULE,
        split_axes=_layer_split_axes,
        plain=plain.root_mean_square,
        test_cases=["shape=6x7"],
    ),
    _declare(
        "InstanceNormalization",
        _lower_groups,
        references.instance,
        lambda sampling: _sample_groups("InstanceNormalization", sampling),
        **_IMAGES,
        test_cases=["shape=2x3x2x2"],
    ),
    _declare(
        "GroupNormalization",
        _lower_groups,
        references.group,
        lambda sampling: _sample_groups("GroupNormalization", sampling),
        example_attrs=_example_groups,
        **_IMAGES,
        test_cases=["shape=3x4x2 num_groups=2"],
    ),
    _declare(
        "BatchNormalization",
        _lower_batch,
        references.batch,
        _sample_batch,
        "A NaN propagates. In training, a channel with a NaN or an infinity is all NaN.",
        **_IMAGES,
        test_cases=["shape=3x6x4", "shape=1x6x4 training_mode=1 outputs=3"],
    ),
    _declare(
        "MeanVarianceNormalization",
        _lower_mean_variance,
        references.mean_variance,
        _sample_alone,
        example_shape="2x4x2x2",
        example_attrs=_example_axes,
        split_axes=_own_split_axes,
        test_cases=["shape=6x3 axes=1"],
    ),
    _declare(
        "LpNormalization",
        _lower_lp,
        references.lp,
        _sample_alone,
        _UNCENTRED_RULE,
        split_axes=_own_split_axes,
        test_cases=["shape=6x4"],
    ),
]
