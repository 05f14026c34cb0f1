"""Comparing any two arrays."""

from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import InputError
from ..numerics import array_text, bounds, verdicts
from ..numerics.bounds import Expected
from ..numerics.conversion import in_one_dtype
from .checking import compared
from .results.report import Report


def diff(got: Any, want: Any, *, atol: float = 0, rtol: float = 0, ulps: int = 0) -> Report:
    """Compare any two arrays of one shape.

    No op is involved, so there is no error bound. Only equal bits pass, unless you give a tolerance.

    Parameters:
        got: The values to judge, as an array, a list or pasted text.
        want: The right values. If they are floats, they are first rounded to the dtype of `got`.
        atol: An absolute tolerance. An element is `close` within `atol + rtol * abs(want)`, or within `ulps`.
        rtol: A relative tolerance.
        ulps: A tolerance in ULPs, the steps between neighbouring values of the dtype.

    Returns:
        A Report, whose `gpu` is `got` and whose `cpu` is `want`.

    Examples:
        >>> got = np.float32([1.0, 2.001])
        >>> wl.diff(got, [1.0, 2.0]).verdict
        'wrong'
        >>> wl.diff(got, [1.0, 2.0], atol=0.01).verdict
        'close'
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
    return compared([verdicts.compare(got, expected)], remarks=notes)


def _copy(value: Any, name: str) -> Array:
    if isinstance(value, str):
        return array_text.parse(value)
    if isinstance(value, np.ndarray):
        return dtypes.as_array(value, name).copy()
    try:
        return np.array(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array: {error}", "inputs") from None
