"""The element types, and the facts about each that the host and the shaders share."""

import importlib
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import shapes
from .errors import InputError, UnsupportedError, brief, unknown

Array: TypeAlias = NDArray[Any]
_ONNX_NAMES = {"float32": "float", "float64": "double", "float8_e8m0fnu": "float8e8m0", "float4_e2m1fn": "float4e2m1"}


def _ml_dtypes() -> Any:
    """Import it on demand, since that takes 0.7 s, and a worker that runs a float32 kernel has no use for it."""
    return importlib.import_module("ml_dtypes")


class Special(IntEnum):
    """The values that deserve a mark of their own, the most notable last."""

    NONE = 0
    NEGATIVE_ZERO = 1
    SUBNORMAL = 2
    NEGATIVE_INFINITY = 3
    POSITIVE_INFINITY = 4
    NAN = 5


@dataclass(frozen=True)
class DType:
    """An element type. A new one states here how it is packed and decoded, and which special values it has."""

    name: str
    kind: Literal["bool", "int", "uint", "float"]
    bits: int  # that an element takes in memory
    fraction_bits: int = 0
    # In WGSL: an element's value from its `bits`, and its bits from a `value`.
    decode: str = "bits"
    encode: str = "value"
    # For the small types, which ops only convert and move: the low bits of their byte that hold the value.
    small_bits: int = 0

    def __str__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        scalar: type[np.generic] = getattr(np, self.name, None) or getattr(_ml_dtypes(), self.name)
        return np.dtype(scalar)

    @cached_property
    def unsigned(self) -> np.dtype[Any]:
        """The NumPy type that holds this type's bit patterns."""
        return np.dtype(f"uint{8 * self.size}")

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_small(self) -> bool:
        return self.small_bits > 0

    @property
    def value_bits(self) -> int:
        return self.small_bits or self.bits

    @cached_property
    def has_nan(self) -> bool:
        return self.is_float and bool(np.isnan(np.array(np.nan, self.numpy)))

    @property
    def size(self) -> int:
        """The bytes of one element on the host, where none shares a byte."""
        return shapes.ceil_div(self.bits, 8)

    def nbytes(self, count: int) -> int:
        """The bytes of so many elements in a buffer."""
        return shapes.ceil_div(count * self.bits, 8)

    @property
    def per_word(self) -> int:
        """How many elements share a u32, the lowest bits first."""
        return max(32 // self.bits, 1)

    @property
    def onnx_name(self) -> str:
        return _ONNX_NAMES.get(self.name, self.name.replace("_", ""))

    @property
    def bits_type(self) -> str:
        """The WGSL type of one element's bit pattern."""
        return "vec2<u32>" if self.bits == 64 else "u32"

    @property
    def value_type(self) -> str:
        """The WGSL type of one element's value. 64-bit integers stay two words, low first."""
        if self.is_float:
            return f"f{self.arithmetic.bits}"
        return "i32" if self.kind == "int" and self.bits < 64 else self.bits_type

    @property
    def mask(self) -> int:
        return (1 << self.value_bits) - 1

    @property
    def sign_bit(self) -> int:
        return 1 << (self.value_bits - 1)

    @property
    def infinity_bits(self) -> int:
        """A float's exponent field with every bit set."""
        return self.sign_bit - self.smallest_normal_bits

    @property
    def smallest_normal_bits(self) -> int:
        return 1 << self.fraction_bits

    @cached_property
    def nan_bits(self) -> int:
        return int(np.array(np.nan, self.numpy).view(self.unsigned))

    @cached_property
    def one_bits(self) -> int:
        return int(np.array(1, self.numpy).view(self.unsigned))

    @cached_property
    def special_bits(self) -> dict[Special, int]:
        """The bits of each special value that the type has just one of."""
        values = {Special.NEGATIVE_ZERO: -0.0, Special.NEGATIVE_INFINITY: -np.inf, Special.POSITIVE_INFINITY: np.inf}
        held = {special: np.array(value, self.numpy) for special, value in values.items() if self.is_float}
        return {
            special: int(x.view(self.unsigned))
            for special, x in held.items()
            if repr(float(x)) == repr(values[special])
        }

    @property
    def limits(self) -> tuple[Any, Any]:
        """The lowest and the highest finite value, as Python numbers."""
        if self.is_float:
            info = _ml_dtypes().finfo(self.numpy)
            return float(info.min), float(info.max)
        if self.kind == "int":
            return -self.sign_bit, self.sign_bit - 1
        return 0, 1 if self.kind == "bool" else self.mask

    @property
    def arithmetic(self) -> "DType":
        """The type that kernels compute in: float32 for the narrower floats, else the type itself."""
        return FLOAT32 if self.is_float and self.bits < 32 else self


def _integer(kind: Literal["int", "uint"], bits: int) -> DType:
    mask, stored = f" & {(1 << bits) - 1:#x}u" if bits < 32 else "", max(bits, 8)
    small = bits if bits < 8 else 0
    if kind == "uint" or bits == 64:
        return DType(f"{kind}{bits}", kind, stored, encode=f"value{mask}", small_bits=small)
    extended = f"bitcast<i32>(bits << {32 - bits}u) >> {32 - bits}u" if bits < 32 else "bitcast<i32>(bits)"
    return DType(f"int{bits}", kind, stored, decode=extended, encode=f"bitcast<u32>(value){mask}", small_bits=small)


def _float(name: str, bits: int, fraction_bits: int) -> DType:
    """shaders/lib/floats.wgsl or small_floats.wgsl converts it."""
    codec = f"decode_{name}(bits)", f"encode_{name}(value)"
    return DType(name, "float", max(bits, 8), fraction_bits, *codec, small_bits=bits if bits <= 8 else 0)


BOOL = DType("bool", "bool", 8, encode="min(value, 1u)")
INT8, INT16, INT32, INT64 = (_integer("int", bits) for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = (_integer("uint", bits) for bits in (8, 16, 32, 64))
FLOAT16, BFLOAT16, FLOAT64 = _float("float16", 16, 10), _float("bfloat16", 16, 7), _float("float64", 64, 52)
FLOAT32 = DType("float32", "float", 32, 23, "bitcast<f32>(bits)", "bitcast<u32>(value)")
FLOAT8_E8M0 = _float("float8_e8m0fnu", 8, 0)  # a power of two, with no sign

SMALL = (
    *(_integer(kind, bits) for bits in (4, 2) for kind in ("int", "uint")),
    *(_float(f"float8_{name}", 8, int(name[3])) for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")),
    FLOAT8_E8M0,
    _float("float4_e2m1fn", 4, 1),
)
ALL = (FLOAT32, FLOAT16, BFLOAT16, FLOAT64, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, BOOL, *SMALL)
_BY_NAME = {dtype.name: dtype for dtype in ALL}
_ALIASES = {
    "half": "float16",
    "float": "float32",  # ONNX's meaning, not NumPy's
    "single": "float32",
    "boolean": "bool",
    "double": "float64",
    "bf16": "bfloat16",
    **{dtype.onnx_name: dtype.name for dtype in SMALL},
    **{f"{prefix}{bits}": f"float{bits}" for prefix in ("f", "fp") for bits in (16, 32, 64)},
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (2, 4, 8, 16, 32, 64)},
}
# As NumPy, PyTorch and ONNX print one: np.float16, dtype('float16'), torch.float16, tensor(float16).
_PRINTED = re.compile(r"""(?:\w+\.)*(?:(?:dtype|tensor)\()?['"]?(\w+?)_?['"]?\)?""")


def parse(spec: Any) -> DType:
    """The DType for a name, a common alias such as `f16`, or a NumPy type."""
    if isinstance(spec, DType):
        return spec
    if isinstance(spec, type | np.dtype):
        with suppress(TypeError):
            spec = np.dtype(spec).name
    name = str(spec).strip().lower()
    name = printed[1] if (printed := _PRINTED.fullmatch(name)) else name
    if (dtype := _BY_NAME.get(_ALIASES.get(name, name))) is None:
        raise unknown("dtype", spec, _BY_NAME)
    return dtype


@cache
def _find(dtype: np.dtype[Any]) -> DType | None:
    return _BY_NAME.get(dtype.name) if dtype.isnative else None


def of(array: Array) -> DType:
    return of_numpy(array.dtype)


def is_known(array: Array) -> bool:
    return _find(array.dtype) is not None


def of_numpy(dtype: np.dtype[Any]) -> DType:
    if (found := _find(dtype)) is None:
        raise KeyError(dtype)
    return found


def _holds_plain_floats(value: Any, name: str) -> bool:
    kinds = set(map(type, np.array(value, object).flat))
    if kinds and kinds <= {int, bool}:
        raise InputError(f"{name} holds integers that fit neither int64 nor uint64.", "inputs")
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return not isinstance(value, np.ndarray | np.generic)


def from_torch(value: Any) -> Any:
    """A PyTorch tensor as an array, from any device and with or without a gradient. Anything else stays as it is."""
    torch = sys.modules.get("torch")  # whoever holds a tensor has imported it
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    if value.dtype == torch.bfloat16:  # which NumPy lacks
        return value.detach().view(torch.int16).numpy(force=True).view(BFLOAT16.numpy)
    return value.numpy(force=True)


def as_array(value: Any, name: str) -> Array:
    """A user's value as a contiguous, native-endian array. Plain Python floats become float32."""
    if type(value) is np.ndarray and is_known(value) and value.dtype.kind != "b" and value.flags.c_contiguous:
        shapes.check_size(value.shape, value.itemsize)
        return _without_spare_bits(value)
    try:
        array = np.asarray(from_torch(value))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} is not an array: {error}", "inputs") from None
    if isinstance(value, str):
        raise InputError(f"{name} is the text {brief(value)}. Attributes, such as equation=, go by keyword.", "inputs")
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked elements, which ONNX lacks. Use its .filled(...).", "inputs")
    # A broadcast or memory-mapped array takes no memory until it is copied below.
    shapes.check_size(array.shape, array.itemsize)
    if type(value) in (float, list, tuple) and array.dtype == np.float64 and _holds_plain_floats(value, name):
        with np.errstate(over="ignore"):
            array = array.astype(np.float32)
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if _find(native) is None:
        raise UnsupportedError(
            f"{name} has dtype {array.dtype.name}; the supported dtypes are {', '.join(_BY_NAME)}.", "inputs"
        )
    if native == np.bool_:
        # NumPy takes any non-zero byte for True; the shaders expect 1.
        return np.asarray(array.view(np.uint8) != 0, order="C")
    return _without_spare_bits(np.asarray(array, dtype=native, order="C"))


def _without_spare_bits(array: Array) -> Array:
    """A view of other bytes may have them set, and results are compared by their bits."""
    dtype = of(array)
    return array if dtype.value_bits >= 8 else np.asarray(array.view(np.uint8) & dtype.mask).view(dtype.numpy)
