"""Ways to fold the elements of a box into one output.

Each is a file in shaders/common/boxes/folds/ that defines, on the struct `Acc` declared here: `empty()`, `element(at)`,
`merge(a, b)` and `store(output, box, total)`. Those that take weights also define `weigh(weight, a)`.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from ...core.dtypes import DType
from ...program import Struct, Uniform, u32

FRACTION_BITS = 56  # of a fixed-point weight, and of the totals in fixed_point.wgsl
GUARD_BITS = 24  # the fraction bits that such a total is rounded to first, which removes the weights' errors


@dataclass(frozen=True)
class Fold:
    name: str
    accumulator: Struct
    options: Mapping[str, Hashable] = field(default_factory=dict)
    uniforms: Mapping[str, Uniform] = field(default_factory=dict)
    retries: bool = False  # a doubtful total is computed again, with `careful` set
    iterations: int = 0  # of the loop inside `element`


def plain_first(dtype: DType) -> Struct:
    """The accumulator of shaders/common/boxes/plain_first.wgsl."""
    return Struct.of("Acc", value=dtype.value_type, exponent="i32", seen="u32")


def total(dtype: DType, mean: bool = False) -> Fold:
    if dtype.is_float:
        return Fold("sum", plain_first(dtype), {"mean": mean}, retries=True)
    return Fold("wrapping", Struct.of("Acc", bits=dtype.bits_type))


def norm(dtype: DType, p: int) -> Fold:
    return Fold(
        "norm",
        plain_first(dtype),
        {"order": p if p <= 2 else 0},
        {"p": u32(p)},
        retries=True,
        iterations=p.bit_length() + 1,
    )


def largest(dtype: DType, positions: bool = False) -> Fold:
    bits = dtype.bits_type
    return Fold("largest", Struct.of("Acc", key=bits, bits=bits, at="u32"), {"positions": positions})


def blend(dtype: DType, truncates: bool) -> Fold:
    """A weighted sum. Integers take fixed-point weights, and are then truncated or rounded, and saturated."""
    if dtype.is_float:
        return total(dtype)
    return Fold("fixed_point", Struct.of("Acc", number="vec4<u32>"), {"truncates": truncates})


def largest_weighted(dtype: DType) -> Fold:
    return Fold("largest_weighted", Struct.of("Acc", mantissa=dtype.value_type, exponent="i32"))


def pick(dtype: DType) -> Fold:
    """Make the fold for boxes of one element, which is copied bit for bit."""
    return Fold("pick", Struct.of("Acc", bits=dtype.bits_type))
