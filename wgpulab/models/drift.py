"""How far a running graph's values are from the reference's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from ..core import dtypes
from ..core.dtypes import Array
from ..numerics import bits
from .feeds import declared_sizes, fits

# An error of this share of a tensor's largest value is no rounding.
RUINED = 0.1
_SMALLEST_NORMAL_HALF = float(np.finfo(np.float16).smallest_normal)


def is_tensor(value: Any) -> bool:
    """Other runtimes also give sequences, strings and empty optionals."""
    return isinstance(value, np.ndarray) and dtypes.is_known(value)


def relative_error(got: Array, want: Array) -> float:
    """The largest difference over the largest finite magnitude that is wanted. NaN or infinity out of place is inf."""
    if not same_specials(got, want):
        return float("inf")
    got, want = (bits.widen(x) if dtypes.of(x).is_float else x.astype(np.float64) for x in (got, want))
    finite = np.isfinite(want)
    with np.errstate(all="ignore"):
        difference = np.abs(got - want).max(initial=0, where=finite)
        return float(difference / (np.abs(want).max(initial=0, where=finite) or 1))


def largest_error(got: Sequence[Any], want: Sequence[Any]) -> float | None:
    pairs = zip(got, want, strict=False)
    return max((relative_error(a, b) for a, b in pairs if is_tensor(a) and is_tensor(b)), default=None)


def underflows(got: Any, want: Any) -> bool:
    """Whether much of a float16 result is lost, in elements that are too small for its normal range."""
    if not (is_tensor(got) and is_tensor(want)) or got.dtype != np.float16 or got.shape != want.shape:
        return False
    with np.errstate(all="ignore"):
        size, lost = np.abs(bits.widen(want)), np.abs(bits.widen(got) - bits.widen(want))
        largest = size.max(initial=0, where=np.isfinite(size))
        return bool(largest and lost.max(initial=0, where=size < _SMALLEST_NORMAL_HALF) > RUINED * largest)


def specials(x: Any) -> tuple[bool, bool]:
    """Whether it holds a NaN, and an infinity."""
    if not is_tensor(x) or not dtypes.of(x).is_float or np.isfinite(x).all():
        return False, False
    return bool(bits.is_nan(x).any()), bool(np.isinf(x).any())


def same_specials(got: Any, want: Any) -> bool:
    if got is want or not (is_tensor(got) and is_tensor(want)):
        return is_tensor(got) == is_tensor(want)
    if got.shape != want.shape:
        return False
    if not any((*specials(got), *specials(want))):
        return True
    got, want = (np.where(np.isfinite(x), 0, bits.widen(x)) for x in (got, want))
    return np.array_equal(got, want, equal_nan=True)


def makes(got: Sequence[Any], want: Sequence[Any], actual: Sequence[Any], clean: Sequence[Any]) -> str:
    """The kind of special value that the node gives and its inputs do not account for, if any."""
    has_nan, has_infinity = np.any([(False, False), *map(specials, got)], axis=0)
    if not (has_nan or has_infinity) or not all(map(same_specials, actual, clean)):
        return ""  # an earlier node is to blame
    took_nan, took_infinity = np.any([(False, False), *map(specials, actual)], axis=0)
    # One among the inputs, as in a mask, does not excuse another where the reference has none.
    is_new = not took_nan and (has_nan or not took_infinity)
    return ("NaN" if has_nan else "infinity") if is_new or not all(map(same_specials, got, want)) else ""


def undeclared(declared: onnx.ValueInfoProto, value: Array) -> str:
    """How an output differs from what the model says of it, if it does."""
    element, sizes = declared.type.tensor_type.elem_type, declared_sizes(declared)
    if element not in (onnx.TensorProto.UNDEFINED, onnx.helper.np_dtype_to_tensor_dtype(value.dtype)):
        return f"is {value.dtype.name}, but the model declares {onnx.helper.tensor_dtype_to_np_dtype(element).name}"
    return "" if fits(value.shape, sizes) else f"has shape {value.shape}, but the model declares {list(sizes or ())}"
