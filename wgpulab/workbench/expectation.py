"""What a result is judged against."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import dtypes
from ..dtypes import Array
from ..errors import InputError
from ..gpu.adapters import Adapter
from ..numerics import bits, bounds
from ..numerics.bounds import Expected
from .case import Case

# Another reference rounds in its own way, so a result this near it passes where the op has any bound.
_ULPS_FROM_ANOTHER_REFERENCE = 4


def expected_of(case: Case, adapter: str | int | Adapter | None) -> Sequence[Expected]:
    """Our reference's answer; or the chosen reference's, with our bound."""
    ours = case.declaration.expect(case.node)
    if case.reference is None:
        return ours
    theirs = case.reference.outputs(case.node, case.reference.adapter_for(adapter))
    if len(theirs) != len(ours):
        raise InputError(f"{case.reference} gave {len(theirs)} outputs, and this node has {len(ours)}.", "reference")
    return list(map(_rebased, ours, theirs))


def _rebased(ours: Expected, value: Array) -> Expected:
    if (value := in_one_dtype(ours.value, value)[1]).dtype != ours.value.dtype:
        raise InputError(f"The reference's values do not fit {ours.value.dtype.name}.", "reference")
    if ours.accepts is None or value.shape != ours.value.shape:
        return Expected(value, has_freedoms=False)
    near = bounds.tolerating(value, ulps=_ULPS_FROM_ANOTHER_REFERENCE)

    def accepts(got: Array) -> Array:
        return near.agrees_with(got) | (ours.agrees_with(got) & ours.agrees_with(value))

    return replace(ours, value=value, accepts=accepts, has_freedoms=False)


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
