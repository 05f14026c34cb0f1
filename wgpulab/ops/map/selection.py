"""Ops that choose among their inputs: Where and Clip."""

from collections.abc import Sequence

import numpy as np

from ...core.dtypes import BOOL, Array
from ...core.errors import InputError
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Tensor
from ..spec.node import Node
from ..spec.op import Alternative
from ..spec.sampling import Sampling
from .casts import cast_map
from .declare import elementwise, formula, sample_operands, to_map
from .problem import Map

_LIMITS_ARE_INPUTS_SINCE = 11


def _limits(node: Node) -> list[Tensor | None]:
    if node.version >= _LIMITS_ARE_INPUTS_SINCE:
        return [node.optional_tensor(1), node.optional_tensor(2)]
    return [Tensor.holding(bits.round_to(node.attrs[name], node.dtype)) for name in ("min", "max")]


def _lower_clip(node: Node) -> Map:
    x, (low, high) = node.tensors[0], _limits(node)
    for name, limit in (("min", low), ("max", high)):
        if limit and limit.size != 1:
            raise InputError(f"Clip's {name} must be a scalar, not of shape {limit.shape}.", "inputs")
    given = [limit.reshaped(()) for limit in (low, high) if limit]
    if not given:
        return cast_map(x, x.dtype)
    function = "clip" if low and high else "at_least" if low else "at_most"
    return Map(formula(function, x.dtype), [x, *given], Tensor(x.dtype, x.shape), x.dtype)


def _clip(node: Node) -> Expected:
    y = node.inputs[0]
    for tensor, is_beyond in zip(_limits(node), (np.less, np.greater), strict=True):
        if tensor:
            limit = tensor.read().reshape(())
            y = np.where(is_beyond(y, limit) | bits.is_nan(limit), limit, y)
    return Expected(y)


def _finite_defaults(node: Node) -> Alternative | None:
    y = _clip(node).value
    if not node.dtype.is_float:
        return None
    finite = y
    for given, end in zip(_limits(node), node.dtype.limits, strict=True):
        if given is None:
            finite = np.where(y == np.copysign(np.inf, end), bits.round_to(end, node.dtype), finite)
    if bits.same_bits(finite, y).all():
        return None
    return Alternative("ONNX Runtime", "takes the largest finite value for a limit that is left out", [finite])


def _sample_clip(sampling: Sampling) -> Sequence[Array]:
    (x,) = sample_operands(sampling, [None])
    if sampling.version < _LIMITS_ARE_INPUTS_SINCE:
        return [x]
    # The limits are quartiles, so that they bite whatever the pattern's scale is.
    numbers = x[~bits.is_nan(x)]
    drawn = sampling.rng.choice(numbers, 64) if numbers.size else np.zeros(64, x.dtype)
    ranks = np.argsort(bits.order_key(drawn))
    return [x, *(np.asarray(drawn[ranks[rank]]) for rank in (16, 48))]


OPS = [
    elementwise(
        "Where",
        lambda node: to_map(node, formula("choose", node.dtype)),
        lambda node: Expected(np.where(*node.inputs), has_freedoms=False),
        nan_rule="A NaN is moved like any value.",
        sample=lambda sampling: sample_operands(sampling, [BOOL, None, None]),
        principal="X",
    ),
    elementwise(
        "Clip",
        _lower_clip,
        _clip,
        nan_rule="A NaN, as the input or as a limit, gives a NaN.",
        sample=_sample_clip,
        example_attrs=lambda example: {"min": -0.5, "max": 0.5},
        alternative=_finite_defaults,
    ),
]
