"""What quantised products and convolutions share: zero points before the sums, and scales after them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import FLOAT32, Array
from ...core.shapes import Shape, ceil_div
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...program import Dispatch, Tensor, View, read, vector, write
from ..spec.sampling import Sampling
from ..spec.variants import per_thread
from .broadcasting import spread

_INT16 = dtypes.parse("int16")
_SCALE_ROUNDINGS = 5
_USUAL_SCALE = 2**-6
# What the two kinds of op declare.
INTEGER: dict[str, Any] = {"bound": "exact", "nan_rule": "Integers have no NaN."}
LINEAR: dict[str, Any] = {
    "bound": "either neighbour within 5 roundings of a tie",
    "nan_rule": "A NaN among the scales, or 0 × inf, gives the lowest code.",
}


def centered(x: Tensor, zero: Tensor | None) -> tuple[Tensor, Dispatch]:
    """x minus a zero point that broadcasts to it."""
    y = Tensor(_INT16, x.shape)
    bindings = {"x": read(x, 4, View.contiguous((x.size,))), "y": write(y, 4, View.contiguous((x.size,)))}
    if zero:
        bindings["zero"] = read(zero, view=_spread(zero, x.shape))
    return y, per_thread("contract/center.wgsl", ceil_div(x.size, 4), bindings, has_zero=zero is not None)


def requantized(sums: Tensor, scales: Sequence[Tensor], zero: Tensor) -> tuple[Tensor, Dispatch]:
    """`scales` are those of the two operands and of the output. They and the zero point broadcast to the sums."""
    y = Tensor(zero.dtype, sums.shape)
    small = zip(("a_scale", "b_scale", "y_scale", "y_zero"), (*scales, zero), strict=True)
    bindings = {"sums": read(sums), "y": write(y)} | {name: read(x, view=_spread(x, y.shape)) for name, x in small}
    return y, per_thread(
        "contract/requantize.wgsl", y.size, bindings, {"limits": vector("i32", y.dtype.limits)}, FLOAT32
    )


def _spread(x: Tensor, onto: Shape) -> View:
    # One value needs no index arithmetic.
    return View((1,), (0,)) if x.size == 1 else spread("A scale or zero point", x.shape, onto)


def differences(x: Array, zero: Array | None) -> Array:
    """x minus its zero point, in float64: that holds every sum of their products exactly, and multiplies fast."""
    return x.astype(np.float64) - (0 if zero is None else zero)


def wrapped(sums: Array) -> Array:
    return np.asarray(sums).astype(np.int64).astype(np.int32)


def expect_quantized(sums: Array, scales: Sequence[Array], zero: Array) -> Expected:
    a_scale, b_scale, y_scale = map(bits.widen, scales)
    real, dtype = sums * (a_scale * b_scale) / y_scale, dtypes.of(zero)

    def quantize(values: Array) -> Array:
        return np.asarray(np.clip(np.rint(np.nan_to_num(values, nan=-np.inf)) + zero, *dtype.limits)).astype(
            dtype.numpy
        )

    def interval() -> tuple[Array, Array]:
        slack = np.abs(np.nan_to_num(real)) * _SCALE_ROUNDINGS * bounds.unit_roundoff(FLOAT32)
        return quantize(real - slack), quantize(real + slack)

    return bounds.between(quantize(real), interval)


def sample_scale(sampling: Sampling, shape: Shape, about: float = _USUAL_SCALE) -> Array:
    """Draw a scale. For the `ties` pattern it is a power of two, so that some results lie exactly halfway."""
    exponents = np.log2(about) + sampling.rng.uniform(-0.5, 0.5, shape)
    return np.asarray(np.exp2(np.rint(exponents) if sampling.pattern.name == "ties" else exponents), np.float32)


def sample_output(sampling: Sampling, a: Array, b: Array, terms: int) -> list[Array]:
    """The output's scale and zero point, such that few sums of so many products of these differences saturate."""
    typical = 1.0
    if a.any() and b.any():
        typical = abs(a.mean() * b.mean()) * terms + np.sqrt(np.square(a).mean() * np.square(b).mean() * terms)
    zero = np.array(sum(sampling.dtype.limits) // 2 + 4, sampling.dtype.numpy)
    return [sample_scale(sampling, (), typical * _USUAL_SCALE**2 / 32), zero]
