"""The declarations of RNN, GRU and LSTM."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import check_size
from ...numerics import bits
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from .kernels import KERNELS
from .problem import DIRECTIONS, GATES, Layer, operand_shapes
from .references import reference

_EXAMPLE_UNITS = 5


def _sample(op: str, sampling: Sampling) -> Sequence[Array]:
    """The pattern fills X, a sequence to a row. The rest is random, at the scale that networks start from."""
    sampling.allow_shapes(1, "one, X's")
    attrs, rng, x_shape = sampling.attrs, sampling.rng, sampling.shapes[0]
    units, batch_first = attrs["hidden_size"], bool(attrs.get("layout"))
    if units is None or units < 0:
        raise InputError(f"Generated inputs need a hidden_size of 0 or more, not {units}.", "hidden_size")
    shapes = operand_shapes(op, x_shape, units, 1 + (attrs["direction"] == "bidirectional"), batch_first)
    for shape in shapes.values():
        sampling.check_size(shape)
    operands = {"X": sampling.make(x_shape, (int(batch_first), 2))}
    for name, shape in list(shapes.items())[1:]:
        check_size(shape, 8)
        scale = max(shape[-1], 1) ** -0.5 if name in ("W", "R") else 0.5
        operands[name] = bits.round_to(rng.uniform(-scale, scale, shape), sampling.dtype)
    steps = x_shape[batch_first]
    lengths = rng.integers(min(steps, 1), steps, shapes["sequence_lens"], np.int32, endpoint=True)
    lengths[::2] = steps
    return list((operands | {"sequence_lens": lengths}).values())


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    order = -1 if node.flag("layout") else 1
    time = None if "sequence_lens" in Layer.of(node).given else "time"
    state = [*[None, "batch"][::order], None]
    labels: dict[str, Sequence[Hashable]] = {
        "X": [*[time, "batch"][::order], "features"],
        "W": [None, None, "features"],
        "sequence_lens": ["batch"],
        "initial_h": state,
        "initial_c": state,
    }
    return [labels.get(formal.name, [None] * x.ndim) for formal, x in zip(node.formals, node.inputs, strict=True)]


_TEST_CASES: dict[str, Any] = {
    "RNN": ["shape=3x6x4 direction=bidirectional"],
    "GRU": lambda dtype: [f"shape=2x6x4 direction=reverse linear_before_reset={int(dtype.name != 'float32')}"],
    "LSTM": ["shape=6x2x4 layout=1"],
}

OPS = [
    Op(
        name,
        KERNELS,
        Layer.of,
        reference,
        functools.partial(_sample, name),
        "recurrence",
        "A NaN passes through every activation, and on to its sequence's later steps.",
        "3x6x4",
        lambda example: {"hidden_size": _EXAMPLE_UNITS},
        {"direction": lambda version: DIRECTIONS},
        axis_labels=_axis_labels,
        test_cases=_TEST_CASES[name],
    )
    for name in GATES
]
