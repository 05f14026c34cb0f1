"""What these ops share: their WGSL files, and a bound in ULPs around a precise value."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...numerics import bits
from ...numerics.bounds import Expected
from ..map.declare import of_inputs
from ..map.problem import Expression, Form


def formula(name: str, *files: str, form: Form = "values") -> Expression:
    """A function from shaders/lib/, or from these files of shaders/functions/."""
    return Expression(name, tuple(f"functions/{file}.wgsl" for file in (*files, "naive")), form, is_lengthy=True)


def ulp_bound(ulps: int) -> str:
    return f"{ulps} ULP"


def within_ulps(function: Callable[..., Array], inputs: Sequence[Array], dtype: DType, ulps: int) -> Expected:
    """Accept whatever a value rounds to that is within `ulps` of the function, in the type that kernels compute in.

    `function` takes flat inputs, with the floats widened. The ULP goes on shrinking below the normal range, so a
    subnormal may not be flushed. Zeros and infinities must be met exactly, sign included.
    """
    shape = np.broadcast_shapes(*(x.shape for x in inputs))
    wide = np.longdouble if dtypes.FLOAT64 in (dtype, *map(dtypes.of, inputs)) else np.float64

    def on_flat(*loaded: Array) -> Array:
        flat = (np.broadcast_to(x, shape).reshape(-1) for x in loaded)
        return function(*(x.astype(wide, copy=False) if x.dtype.kind == "f" else x for x in flat)).reshape(shape)

    return of_inputs(on_flat, inputs, partial(_within_ulps, dtype, ulps))


def _within_ulps(dtype: DType, ulps: int, precise: Array) -> Expected:
    size = np.abs(precise)
    slack = np.ldexp(precise.dtype.type(ulps), np.frexp(size)[1] - dtype.arithmetic.fraction_bits - 1)
    slack = np.where((size == 0) | ~np.isfinite(size), 0, slack)
    value, least, most = (bits.round_to(each, dtype) for each in (precise, size - slack, size + slack))
    low, high = bits.bits_of(least), bits.bits_of(most)

    def accepts(got: Array) -> Array:
        size = bits.magnitude_bits(got)
        same_sign = (bits.bits_of(got) ^ bits.bits_of(value)) < dtype.sign_bit
        return np.asarray(same_sign & (low <= size) & (size <= high))

    return Expected(value, accepts)
