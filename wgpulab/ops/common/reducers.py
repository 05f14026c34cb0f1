"""Ways to fold many values into one. The reduce and scatter families share them.

Each is a file in shaders/common/reducers/ that defines, on the struct `Acc` declared here: `empty()`,
`lift(bits, k)`, `merge(a, b)` and `finish(acc, count)`. Those that rewrite a whole row also define
`Row`, `prepare(acc)` and `emit(row, bits, k)`. Those that have a fast path define `lift_plainly(bits, k)`, and
`all_were_plain()` to say whether that was enough. One may have a quicker `lift_vec4(vec4, k)` than the usual.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from ...core.dtypes import DType
from ...program import Struct


@dataclass(frozen=True)
class Reducer:
    name: str
    accumulator: Struct
    options: Mapping[str, Hashable] = field(default_factory=dict)

    @property
    def template(self) -> str:
        return f"common/reducers/{self.name}.wgsl"

    @property
    def computes(self) -> bool:
        return self.name not in ("extreme", "leader")

    @property
    def has_fast_path(self) -> bool:
        return self.name == "float_sum"


def extreme(dtype: DType, largest: bool) -> Reducer:
    return Reducer("extreme", Struct.of("Acc", key=dtype.bits_type), {"largest": largest})


def leader(dtype: DType, largest: bool, last: bool) -> Reducer:
    accumulator = Struct.of("Acc", key=dtype.bits_type, rank="u32")
    return Reducer("leader", accumulator, {"largest": largest, "last": last})


def summation(dtype: DType, term: str = "value", result: str = "sum") -> Reducer:
    """Sums each `value`, `abs` or `square`, and gives the `sum`, `mean`, `floor_mean`, `root` or `log`."""
    if dtype.is_float:
        real = dtype.value_type
        accumulator = Struct.of("Acc", small=real, medium=real, large=real)
        return Reducer("float_sum", accumulator, {"term": term, "result": result.removeprefix("floor_")})
    if result == "sum":
        return Reducer("int_wrapping", Struct.of("Acc", total=dtype.bits_type), {"term": term, "product": False})
    return Reducer("int_exact", Struct.of("Acc", total="vec4<u32>"), {"result": result})


def product(dtype: DType) -> Reducer:
    if dtype.is_float:
        return Reducer("float_product", Struct.of("Acc", mantissa=dtype.value_type, exponent="i32"))
    return Reducer("int_wrapping", Struct.of("Acc", total=dtype.bits_type), {"term": "value", "product": True})


def exp_sum(dtype: DType) -> Reducer:
    if dtype.is_float:
        real = dtype.value_type
        return Reducer("float_exp_sum", Struct.of("Acc", top=real, rest=real))
    return Reducer("int_exp_sum", Struct.of("Acc", top=dtype.bits_type, sum="f32"))


def moments(dtype: DType, measure: str) -> Reducer:
    """A row's mean and its sum of squared `deviations`; or only its sum of `squares` or `magnitudes`."""
    real = dtype.value_type
    accumulator = Struct.of("Acc", pivot=real, offset=real, spread=real, exponent="i32", count="u32")
    return Reducer("moments", accumulator, {"measure": measure})


def losses(dtype: DType, averages: bool) -> Reducer:
    """The sum of weighted losses, or that over the sum of their weights."""
    real = dtype.value_type
    accumulator = Struct.of("Losses", loss=real, weight=real, loss_exponent="i32", weight_exponent="i32")
    return Reducer("losses", accumulator, {"averages": averages})
