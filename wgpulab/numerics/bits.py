"""Values as bit patterns: classes, rounding, flushing and distance in ULPs."""

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array, DType, Special
from .blocks import blockwise


def bits_of(array: Array) -> Array:
    return array.view(dtypes.of(array).unsigned)


def from_bits(bits: Array | int, dtype: DType) -> Array:
    return np.asarray(bits, dtype.unsigned).view(dtype.numpy)


def unpacked(packed: Array, width: int) -> Array:
    """Bytes as the codes of `width` bits that they hold along the last axis, the lowest bits first."""
    codes = (packed[..., None] >> np.arange(0, 8, width, dtype=np.uint8)) & np.uint8(2**width - 1)
    return codes.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // width)


def magnitude_bits(array: Array) -> Array:
    dtype = dtypes.of(array)
    return np.asarray(bits_of(array) & (dtype.mask if dtype == dtypes.FLOAT8_E8M0 else dtype.sign_bit - 1))


def is_nan(array: Array) -> Array:
    dtype = dtypes.of(array)
    if not dtype.is_float:
        return np.zeros(array.shape, bool)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.isnan(array))


def is_subnormal(array: Array) -> Array:
    dtype = dtypes.of(array)
    if not dtype.is_float:
        return np.zeros(array.shape, bool)
    magnitude = magnitude_bits(array)
    return np.asarray((magnitude > 0) & (magnitude < dtype.smallest_normal_bits))


def classify(array: Array) -> Array:
    """Each element's `Special`."""
    dtype = dtypes.of(array)
    classes = np.zeros(array.shape, np.uint8)
    if dtype.is_float:
        for special, pattern in dtype.special_bits.items():
            classes[bits_of(array) == pattern] = special
        classes[is_subnormal(array)] = Special.SUBNORMAL
        classes[is_nan(array)] = Special.NAN
    return classes


def same_bits(a: Array, b: Array) -> Array:
    """Where two arrays of one dtype hold the same bits. Any NaN matches a NaN."""
    same = np.asarray(bits_of(a) == bits_of(b))
    return same if same.all() else np.asarray(same | (is_nan(a) & is_nan(b)))


def flush(array: Array) -> Array:
    """The array with each subnormal replaced by a zero of the same sign."""
    dtype, bits = dtypes.of(array), bits_of(array)
    return from_bits(np.where(is_subnormal(array), bits & dtype.sign_bit, bits), dtype)


def widen(array: Array) -> Array:
    """Floats in a type with room to spare: float64, or long double for float64 itself."""
    with np.errstate(invalid="ignore"):
        return array.astype(np.longdouble if array.dtype == np.float64 else np.float64)


def round_to(precise: Array, dtype: DType) -> Array:
    """Round once, to nearest even."""
    precise = np.asarray(precise)
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        if _is_extension(dtype):
            precise = _round_to_odd(precise)
        return precise.astype(dtype.numpy, order="C")


def through(dtype: DType, x: Array) -> Array:
    """Round floats to a narrower type, and give them back in their own."""
    return round_to(x, dtype).astype(x.dtype)


def _is_extension(dtype: DType) -> bool:
    """Whether it is a float that ml_dtypes adds to NumPy."""
    return dtype == dtypes.BFLOAT16 or (dtype.is_float and dtype.is_small)


def _round_to_odd(precise: Array) -> Array:
    # ml_dtypes goes through float32, which rounds twice unless that first step rounds to odd.
    single = precise.astype(np.float32)
    inexact = (single != precise) & ~np.isnan(precise)
    truncated = single.view(np.uint32) - (np.abs(single) > np.abs(precise))
    return from_bits(truncated | inexact, dtypes.FLOAT32)


def _has_sign(dtype: DType) -> bool:
    """Whether it is a float with a sign bit."""
    return dtype.is_float and dtype != dtypes.FLOAT8_E8M0


def order_key(array: Array) -> Array:
    """Unsigned integers that sort as the values do, with -0 just below +0."""
    dtype, bits = dtypes.of(array), bits_of(array)
    if _has_sign(dtype):
        return np.where(bits >= dtype.sign_bit, bits ^ dtype.mask, bits | dtype.sign_bit)
    return np.asarray(bits ^ dtype.sign_bit if dtype.kind == "int" else bits)


def from_order_key(key: Array, dtype: DType) -> Array:
    if _has_sign(dtype):
        return from_bits(np.where(key >= dtype.sign_bit, key ^ dtype.sign_bit, key ^ dtype.mask), dtype)
    return from_bits(key ^ dtype.sign_bit if dtype.kind == "int" else key, dtype)


@blockwise
def ulps(a: Array, b: Array) -> Array:
    """How many representable values apart the elements are. It means nothing where either is NaN."""
    keys = [order_key(array).astype(np.uint64) for array in (a, b)]
    low, high = np.minimum(*keys), np.maximum(*keys)
    dtype = dtypes.of(a)
    # The two zeros are one value, so a step across them counts once less.
    across_zero = _has_sign(dtype) & (low < dtype.sign_bit) & (high >= dtype.sign_bit)
    return np.asarray(high - low - across_zero)


def fields(value: Array) -> dict[str, str]:
    """Spell in binary a float's sign, exponent and mantissa, or an integer's bits."""
    dtype = dtypes.of(value)
    digits = f"{int(bits_of(value)) & dtype.mask:0{dtype.value_bits}b}"
    if not _has_sign(dtype):
        return {"exponent" if dtype.is_float else "bits": digits}
    return {"sign": digits[0], "exponent": digits[1 : -dtype.fraction_bits], "mantissa": digits[-dtype.fraction_bits :]}


def to_hex(value: Array) -> str:
    return f"0x{int(bits_of(value)):0{2 * value.itemsize}x}"


def to_text(value: Array | np.generic) -> str:
    """The shortest text that reads back as the same value."""
    array = np.asarray(value)
    dtype = dtypes.of(array)
    if not dtype.is_float:
        return str(int(bits_of(array) if dtype.kind == "bool" else array))
    if not _is_extension(dtype):
        return repr(float(np.format_float_scientific(array.flat[0])))
    number = float(widen(array))
    for digits in range(17):
        shortened = float(f"{number:.{digits}e}")
        if same_bits(round_to(np.asarray(shortened), dtype), array):
            return repr(shortened)
    return repr(number)
