"""Ways to fold many values into one. The reduce and scatter families share them.

Each is a file in shaders/reducers/ that defines, on the struct `Acc` declared here: `empty()`,
`lift(bits, k)`, `merge(a, b)` and `finish(acc, count)`. Those that rewrite a whole row also define
`Row`, `prepare(acc)` and `emit(row, bits, k)`. Those that can hurry define `lift_plainly(bits, k)`, and
`all_were_plain()` to say whether that was enough. One may have a quicker `lift_quad(quad, k)` than the usual.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from ..dtypes import DType
from ..program import Struct
from ..program.render import bits_type, value_type


@dataclass(frozen=True)
class Reducer:
    name: str
    accumulator: Struct
    options: Mapping[str, Hashable] = field(default_factory=dict)

    @property
    def template(self) -> str:
        return f"reducers/{self.name}.wgsl"

    @property
    def computes(self) -> bool:
        return self.name not in ("extreme", "leader")

    @property
    def can_hurry(self) -> bool:
        return self.name == "float_sum"


def extreme(dtype: DType, largest: bool) -> Reducer:
    return Reducer("extreme", Struct.of("Acc", key=bits_type(dtype)), {"largest": largest})


def leader(dtype: DType, largest: bool, last: bool) -> Reducer:
    accumulator = Struct.of("Acc", key=bits_type(dtype), rank="u32")
    return Reducer("leader", accumulator, {"largest": largest, "last": last})


def summation(dtype: DType, term: str = "value", result: str = "sum") -> Reducer:
    """Sums each `value`, `abs` or `square`, and gives the `sum`, `mean`, `floor_mean`, `root` or `log`."""
    if dtype.is_float:
        real = value_type(dtype)
        accumulator = Struct.of("Acc", small=real, medium=real, large=real)
        return Reducer("float_sum", accumulator, {"term": term, "result": result.removeprefix("floor_")})
    if result == "sum":
        return Reducer("int_wrapping", Struct.of("Acc", total=bits_type(dtype)), {"term": term, "product": False})
    return Reducer("int_exact", Struct.of("Acc", total="vec4<u32>"), {"result": result})


def product(dtype: DType) -> Reducer:
    if dtype.is_float:
        return Reducer("float_product", Struct.of("Acc", mantissa=value_type(dtype), exponent="i32"))
    return Reducer("int_wrapping", Struct.of("Acc", total=bits_type(dtype)), {"term": "value", "product": True})


def exp_sum(dtype: DType) -> Reducer:
    if dtype.is_float:
        real = value_type(dtype)
        return Reducer("float_exp_sum", Struct.of("Acc", top=real, rest=real))
    return Reducer("int_exp_sum", Struct.of("Acc", top=bits_type(dtype), sum="f32"))


def moments(dtype: DType, measure: str) -> Reducer:
    """A row's mean and its sum of squared `deviations`; or only its sum of `squares` or `magnitudes`."""
    real = value_type(dtype)
    accumulator = Struct.of("Acc", pivot=real, offset=real, spread=real, exponent="i32", count="u32")
    return Reducer("moments", accumulator, {"measure": measure})


def losses(dtype: DType, averages: bool) -> Reducer:
    """The sum of weighted losses, or that over the sum of their weights."""
    real = value_type(dtype)
    accumulator = Struct.of("Losses", loss=real, weight=real, loss_exponent="i32", weight_exponent="i32")
    return Reducer("losses", accumulator, {"averages": averages})
