"""Bringing two arrays to one dtype, so that they can be compared."""

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import InputError
from . import bits


def in_one_dtype(got: Array, want: Array) -> tuple[Array, Array]:
    """A float `want` is rounded once to a float `got`'s dtype. No other conversion may lose anything."""
    if dtypes.of(got).is_float and dtypes.of(want).is_float:
        return got, bits.round_to(bits.widen(want), dtypes.of(got))
    for dtype in (got.dtype, want.dtype, np.dtype(np.int64), np.dtype(np.float64)):
        with np.errstate(all="ignore"):
            converted = got.astype(dtype), want.astype(dtype)
        if _same_numbers(converted[0], got) and _same_numbers(converted[1], want):
            return converted
    raise InputError(f"No dtype holds both these {got.dtype.name} and {want.dtype.name} values exactly.", "dtype")


def _same_numbers(converted: Array, original: Array) -> bool:
    if converted.dtype == original.dtype:
        return True
    # Python's own numbers compare exactly across types.
    a, b = (bits.widen(x).astype(np.float64) if dtypes.of(x).is_float else x for x in (converted, original))
    return bool(np.all((a.astype(object) == b.astype(object)) | (bits.is_nan(converted) & bits.is_nan(original))))
