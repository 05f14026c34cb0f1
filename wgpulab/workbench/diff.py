"""Comparing any two arrays."""

from typing import Any

import numpy as np

from .. import dtypes
from ..dtypes import Array
from ..errors import InputError
from ..numerics import bits, bounds, verdicts
from ..numerics.bounds import Expected
from .report import Report


def diff(got: Any, want: Any, *, atol: float = 0, rtol: float = 0, ulps: int = 0) -> Report:
    """Compare two arrays of one shape.

    With no op there is no error bound, so only equal bits pass unless you state one: an element is
    `close` within `atol + rtol * |want|`, or within `ulps` representable values.
    """
    bounds.checked_tolerances(atol=atol, rtol=rtol, ulps=ulps)
    # np.array keeps Python floats whole, and copies, so that the Report cannot change later.
    got, want = (dtypes.as_array(_copy(value, name), name) for value, name in ((got, "got"), (want, "want")))
    if got.shape != want.shape:
        raise InputError(f"The shapes differ: got is {got.shape}, and want is {want.shape}.", "shape")
    notes = []
    if got.dtype != want.dtype:
        before = f"got is {got.dtype.name} and want is {want.dtype.name}"
        got, want = in_one_dtype(got, want)
        notes.append(f"{before}; they are compared as {got.dtype.name}.")
    expected = bounds.tolerating(want, atol=atol, rtol=rtol, ulps=ulps) if atol or rtol or ulps else Expected(want)
    return Report([verdicts.compare(got, expected)], remarks=notes)


def _copy(value: Any, name: str) -> Array:
    try:
        return np.array(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array: {error}", "inputs") from None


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
