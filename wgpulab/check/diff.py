"""Comparing any two arrays."""

from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import InputError
from ..numerics import array_text, bounds, verdicts
from ..numerics.bounds import Expected
from ..numerics.conversion import in_one_dtype
from .results.report import Report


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
    if isinstance(value, str):
        return array_text.parse(value)
    if isinstance(value, np.ndarray):
        return dtypes.as_array(value, name).copy()
    try:
        return np.array(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array: {error}", "inputs") from None
