"""The element types, and the facts about each that the host and the shaders share."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import shapes
from .errors import InputError, UnsupportedError, brief, unknown

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class DType:
    name: str
    kind: Literal["bool", "int", "uint", "float"]
    bits: int
    fraction_bits: int = 0

    def __str__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        return np.dtype(ml_dtypes.bfloat16 if self.name == "bfloat16" else self.name)

    @cached_property
    def unsigned(self) -> np.dtype[Any]:
        """The NumPy type that holds this type's bit patterns."""
        return np.dtype(f"uint{self.bits}")

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    @property
    def sign_bit(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def infinity_bits(self) -> int:
        """A float's exponent field with every bit set."""
        return self.sign_bit - (1 << self.fraction_bits)

    @property
    def limits(self) -> tuple[Any, Any]:
        """The lowest and the highest finite value, as Python numbers."""
        if self.is_float:
            highest = float(ml_dtypes.finfo(self.numpy).max)
            return -highest, highest
        if self.kind == "int":
            return -self.sign_bit, self.sign_bit - 1
        return 0, 1 if self.kind == "bool" else self.mask

    @property
    def arithmetic(self) -> "DType":
        """The type that kernels compute in: float32 for the 16-bit floats, else the type itself."""
        return FLOAT32 if self.is_float and self.bits < 32 else self


BOOL = DType("bool", "bool", 8)
INT32 = DType("int32", "int", 32)
INT64 = DType("int64", "int", 64)
UINT8 = DType("uint8", "uint", 8)
UINT32 = DType("uint32", "uint", 32)
FLOAT16 = DType("float16", "float", 16, 10)
BFLOAT16 = DType("bfloat16", "float", 16, 7)
FLOAT32 = DType("float32", "float", 32, 23)
FLOAT64 = DType("float64", "float", 64, 52)

ALL = (
    FLOAT32,
    FLOAT16,
    BFLOAT16,
    FLOAT64,
    *(DType(f"int{bits}", "int", bits) for bits in (8, 16, 32, 64)),
    *(DType(f"uint{bits}", "uint", bits) for bits in (8, 16, 32, 64)),
    BOOL,
)
_BY_NAME = {dtype.name: dtype for dtype in ALL}
_BY_NUMPY = {dtype.numpy: dtype for dtype in ALL}
_ALIASES = {
    "half": "float16",
    "float": "float32",  # ONNX's meaning, not NumPy's
    "single": "float32",
    "boolean": "bool",
    "double": "float64",
    "bf16": "bfloat16",
    **{f"{prefix}{bits}": f"float{bits}" for prefix in ("f", "fp") for bits in (16, 32, 64)},
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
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


def of(array: Array) -> DType:
    return _BY_NUMPY[array.dtype]


def is_known(array: Array) -> bool:
    return array.dtype in _BY_NUMPY


def of_numpy(dtype: np.dtype[Any]) -> DType:
    return _BY_NUMPY[dtype]


def _holds_plain_floats(value: Any, name: str) -> bool:
    kinds = set(map(type, np.array(value, object).flat))
    if kinds and kinds <= {int, bool}:
        raise InputError(f"{name} holds integers that fit neither int64 nor uint64.", "inputs")
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return not isinstance(value, np.ndarray | np.generic)


def as_array(value: Any, name: str) -> Array:
    """A user's value as a contiguous, native-endian array. Plain Python floats become float32."""
    if type(value) is np.ndarray and value.dtype in _BY_NUMPY and value.dtype.kind != "b" and value.flags.c_contiguous:
        shapes.check_size(value.shape, value.itemsize)
        return value
    try:
        array = np.asarray(value)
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
    if native not in _BY_NUMPY:
        raise UnsupportedError(
            f"{name} has dtype {array.dtype.name}; the supported dtypes are {', '.join(_BY_NAME)}.", "inputs"
        )
    if native == np.bool_:
        # NumPy takes any non-zero byte for True; the shaders expect 1.
        return np.asarray(array.view(np.uint8) != 0, order="C")
    return np.asarray(array, dtype=native, order="C")
