"""Ops that are other ops under another name, or several of them fused."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT32, UINT8, Array, DType
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics.patterns import Pattern
from ...program import Tensor, View, read, write
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import per_thread
from .steps import Steps

_BYTES = Pattern("bytes", "", ("uint",), lambda rng, dtype, size: rng.integers(256, size=size, dtype=np.uint8))
_TAKING_NODES = ("lower", "reference", "split_axes", "hypotheses", "axis_labels", "feeds", "neutral_values")


def renamed(
    ops: Iterable[Op], name: str, signature: Mapping[str, Any], check: Callable[[Node], None] = lambda node: None
) -> Op:
    """The op called `name` under another signature, which has its inputs and some of its settings."""
    base = next(op for op in ops if op.name == name)

    def as_base(node: Node) -> Node:
        check(node)
        schema = base.history.select()
        return Node(schema, node.operands, {key: node.attrs.get(key, x) for key, x in schema.defaults.items()})

    def forwarded(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda node, *rest: function(as_base(node), *rest)

    def sample(sampling: Sampling) -> Sequence[Array | None]:
        return base.sample(replace(sampling, attrs={**base.history.select().defaults, **sampling.attrs}))

    changes: dict[str, Any] = {key: forwarded(getattr(base, key)) for key in _TAKING_NODES}
    return replace(base, **changes, **signature, sample=sample, choices={}, test_cases=("",))


def named(node: Node) -> dict[str, Tensor]:
    """Give the node's tensors by their names in the schema."""
    return {formal.name: tensor for formal, tensor in zip(node.formals, node.tensors, strict=True)}


def require_shape(node: Node, position: int, *allowed: Shape) -> None:
    """Check the shape of an operand, if it is given."""
    if (tensor := node.optional_tensor(position)) and tensor.shape not in allowed:
        name, wanted = node.schema.operand(position).name, " or ".join(map(str, dict.fromkeys(allowed)))
        raise InputError(f"{name} must have shape {wanted} to go with the other inputs, not {tensor.shape}.", "shape")


def add_in_order(steps: Steps, terms: Sequence[Tensor], *dtypes: DType) -> list[Tensor]:
    """Their float32 sum, in each of `dtypes`. A term shorter than the first repeats, as a bias does along rows."""
    shape, flat = terms[0].shape, View.contiguous((terms[0].size,))
    sums = [Tensor(dtype, shape) for dtype in dtypes]
    bindings = {f"term{at}": read(x, view=View.contiguous((x.size,))) for at, x in enumerate(terms)}
    bindings |= {f"sum{at}": write(y, view=flat) for at, y in enumerate(sums)}
    options: dict[str, Any] = {"terms": len(terms), "sums": len(sums), "naive": steps.naive}
    steps.add(per_thread("common/add_in_order.wgsl", terms[0].size, bindings, dtype=FLOAT32, **options))
    return sums


def random_bytes(sampling: Sampling, shape: Shape) -> Array:
    """Packed codes, all equally likely."""
    return replace(sampling, pattern=_BYTES).make(shape, dtype=UINT8)
