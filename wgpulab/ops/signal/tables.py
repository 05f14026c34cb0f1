"""The windows and MelWeightMatrix. Their first input's value is a size, so their plans resume once it is read."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import FLOAT32, FLOAT64, Array, DType
from ...core.errors import InputError, UnsupportedError
from ...core.shapes import check_size
from ...numerics import bits, bounds, tracing
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Capabilities, Plan, Tensor, Uniform, read, u32, vector, write
from ..common.steps import Steps
from ..map.casts import converted
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from ..spec.variants import NAIVE, Kernels, Variant, per_thread


@dataclass(frozen=True)
class _Table:
    node: Node
    fill: Callable[[Steps, Node, int], Tensor]  # given the size; in floats, whatever the output's dtype


def _variant(name: str, summary: str) -> Variant[_Table]:
    def build(table: _Table, capabilities: Capabilities) -> Plan:
        def resume(sizes: Sequence[int]) -> Plan:
            steps, dtype = Steps(capabilities, name == NAIVE), _output_dtype(table.node)
            y = table.fill(steps, table.node, _checked_size(table.node, *sizes))
            return steps.plan([y if dtype.is_float else steps.run("Cast", y, to=dtype.name)])

        return Plan([], table.node.tensors, resume=resume)

    return Variant(name, summary, build)


KERNELS = Kernels[_Table](
    "table",
    [
        _variant("formula", "One thread for each element, with angles and ratios reduced in integers."),
        _variant(NAIVE, "The textbook formula in plain floats."),
    ],
    choose=lambda table, capabilities: "formula",
)


def _output_dtype(node: Node) -> DType:
    dtype = node.element_type("output_datatype") or FLOAT32
    if dtype == dtypes.BOOL:
        raise UnsupportedError(f"{node.op}'s output_datatype must be a number type, not bool.", "output_datatype")
    return dtype


def _float_dtype(node: Node) -> DType:
    return _output_dtype(node) if _output_dtype(node).is_float else FLOAT32


def _checked_size(node: Node, size: int) -> int:
    if size < 0:
        raise InputError(f"{node.formals[0].name} must not be negative, but is {size}.", "inputs")
    return size


def _lower(node: Node, fill: Callable[[Steps, Node, int], Tensor]) -> _Table:
    if node.tensors[0].size != 1:
        raise InputError(f"{node.formals[0].name} must be a scalar, not of shape {node.tensors[0].shape}.", "inputs")
    _output_dtype(node)
    return _Table(node, fill)


def _expected(node: Node, formula: Callable[[Arithmetic], Any], roundings: Array | float) -> Sequence[Expected]:
    dtype, slack = _output_dtype(node), roundings * bounds.unit_roundoff(_float_dtype(node))
    if dtype.is_float:
        return [bounds.of_formula(formula, dtype, lambda precise: np.asarray(slack))]
    precise = formula(tracing.REFERENCE)

    def whole(values: Array) -> Array:
        return converted(values.astype(np.float64), dtype)

    return [bounds.between(whole(precise), lambda: (whole(precise - slack), whole(precise + slack)))]


def _coefficients(node: Node) -> Array:
    """a, b and c in a - b cos(t) + c cos(2t)."""
    if "alpha" in node.attrs:
        return np.array([node.attrs["alpha"], node.attrs["beta"], 0], np.longdouble)
    shares = {"HannWindow": (1, 1, 0), "HammingWindow": (25, 21, 0), "BlackmanWindow": (21, 25, 4)}[node.op]
    return np.array(shares, np.longdouble) / sum(shares)


def _real(value: float, dtype: DType) -> Uniform:
    """A number as the two words that `real_from` takes."""
    pattern = int(bits.bits_of(bits.round_to(np.asarray(value), dtype.arithmetic)))
    return vector("u32", divmod(pattern, 2**32) if dtype == FLOAT64 else (pattern, 0))


def _fill_window(steps: Steps, node: Node, size: int) -> Tensor:
    y, (a, b, c) = Tensor(_float_dtype(node), (size,)), _coefficients(node)
    edge = a - b if c == 0 else 0  # Blackman's coefficients cancel exactly
    uniforms = {name: _real(x, y.dtype) for name, x in {"edge": edge, "peak": a + b + c, "ripple": c}.items()}
    uniforms["period"] = u32(size if node.flag("periodic") else max(size - 1, 0))
    steps.add(per_thread("signal/window.wgsl", size, {"y": write(y)}, uniforms, y.dtype, naive=steps.naive))
    return y


def _window_reference(node: Node) -> Sequence[Expected]:
    size, coefficients = _checked_size(node, node.inputs[0].item()), _coefficients(node)
    check_size((size,), _float_dtype(node).size)

    def formula(arithmetic: Arithmetic) -> Any:
        a, b, c, pi = map(arithmetic.hold, (*coefficients, np.arccos(np.longdouble(-1))))
        angles = 2 * pi * np.arange(size) / (size if node.flag("periodic") else size - 1)
        return a - b * np.cos(angles) + c * np.cos(2 * angles)

    return _expected(node, formula, 16 * np.abs(coefficients).sum())


def _mel_corners(node: Node, bands: int) -> tuple[int, Array]:
    """The number of bins, and the bins at which the triangles start, peak and end."""
    for name in ("dft_length", "sample_rate"):
        if node.attrs[name] < 1:
            raise InputError(f"{name} must be at least 1, not {node.attrs[name]}.", name)
    length, rate = node.attrs["dft_length"], node.attrs["sample_rate"]
    low, high, bins = node.attrs["lower_edge_hertz"], node.attrs["upper_edge_hertz"], length // 2 + 1
    if not 0 <= low <= high < math.inf:
        raise InputError(
            f"lower_edge_hertz, {low!r}, must be from 0 to upper_edge_hertz, {high!r}.", "lower_edge_hertz"
        )
    check_size((bins, bands), _float_dtype(node).size)
    # Even steps on the mel scale are even ratios of 700 + hertz. ONNX stops one step short of the upper edge.
    hertz = low + (700 + low) * np.expm1(np.arange(bands + 2) / (bands + 2) * np.log1p((high - low) / (700 + low)))
    corners = (length + 1) * hertz // rate
    if max(corners[-2], corners[-1] - 1) >= bins:
        raise InputError(f"upper_edge_hertz, {high!r}, is past the last bin, at {rate / 2} Hz.", "upper_edge_hertz")
    return bins, corners.astype(np.uint32)


def _fill_mel(steps: Steps, node: Node, bands: int) -> Tensor:
    bins, corners = _mel_corners(node, bands)
    y = Tensor(_float_dtype(node), (bins, bands))
    bindings = {"corners": read(Tensor.holding(corners)), "y": write(y)}
    steps.add(per_thread("signal/mel.wgsl", y.size, bindings, {}, y.dtype, naive=steps.naive))
    return y


def _mel_reference(node: Node) -> Sequence[Expected]:
    count, corners = _mel_corners(node, _checked_size(node, node.inputs[0].item()))
    bins, corners = np.arange(count)[:, None], corners.astype(np.longdouble)
    left, centre, right = corners[:-2], corners[1:-1], corners[2:]

    def formula(arithmetic: Arithmetic) -> Any:
        at = arithmetic.hold(bins.astype(np.longdouble))
        slopes = np.where(bins < centre, (at - left) / (centre - left), (right - at) / (right - centre))
        return np.where(bins == centre, 1, np.where((left < bins) & (bins < right), slopes, 0))

    return _expected(node, formula, np.where(bins == centre, 0, 6 * formula(tracing.REFERENCE)))


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one, whose size is the input's value")
    return [np.array(math.prod(sampling.shapes[0]), sampling.dtype.numpy)]


_MEL_EXAMPLE = {"dft_length": 64, "sample_rate": 16000, "lower_edge_hertz": 0, "upper_edge_hertz": 8000}

OPS = [
    *(
        Op(
            name,
            KERNELS,
            lambda node: _lower(node, _fill_window),
            _window_reference,
            _sample,
            bound="window",
            nan_rule="A symmetric window of one element is NaN, as its formula divides 0 by 0.",
            example_shape="40",
        )
        for name in ("HannWindow", "HammingWindow", "BlackmanWindow")
    ),
    Op(
        "MelWeightMatrix",
        KERNELS,
        lambda node: _lower(node, _fill_mel),
        _mel_reference,
        _sample,
        bound="3 ULP",
        nan_rule="A NaN edge is an error.",
        example_shape="8",
        example_attrs=lambda example: _MEL_EXAMPLE,
        host_inputs={
            "dft_length": "INT",
            "sample_rate": "INT",
            "lower_edge_hertz": "FLOAT",
            "upper_edge_hertz": "FLOAT",
        },
    ),
]
