"""An op's keywords: their types, and their values as people type them."""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from ...core import dtypes
from ...core.dtypes import DType
from ...core.errors import Error, InputError, UnsupportedError, brief
from ...numerics import array_text


class ElementType(int):
    """ONNX's number for a dtype, which prints as the dtype's name."""

    @classmethod
    def of(cls, dtype: DType) -> "ElementType":
        return cls(onnx.helper.np_dtype_to_tensor_dtype(dtype.numpy))

    def __str__(self) -> str:
        return onnx.helper.tensor_dtype_to_np_dtype(self).name if self else "0"

    def __repr__(self) -> str:
        return repr(str(self))


class Single(float):
    """A float32, as ONNX's float attributes are. It prints with the digits that a float32 needs."""

    def __repr__(self) -> str:
        return repr(float(str(np.float32(self))))


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str  # a key of _KINDS: ONNX's name for its type, or DTYPE for an INT that names an element type
    default: Any
    required: bool
    description: str

    def coerce(self, value: Any) -> Any:
        """The value in its declared type, as plain hashable data. Text is parsed, as it comes from a form."""
        convert, expected = _KINDS[self.kind]
        try:
            return convert(value)
        except UnsupportedError as error:
            raise UnsupportedError(f"{self.name}: {error}", self.name) from None
        except (TypeError, ValueError, OverflowError, Error):
            raise InputError(f"{self.name} must be {expected}, not {brief(value)}.", self.name) from None


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip().lower().replace("−", "-")
    return value.item() if isinstance(value, np.ndarray | np.generic) else value


def _whole_number(value: Any) -> int:
    value = _plain(value)
    if isinstance(value, str):
        value = int({"true": "1", "false": "0"}.get(value, value))
    number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    if not -(2**63) <= number < 2**63:
        raise ValueError
    return int(number)


def _truncated(value: Any) -> int:
    return _whole_number(math.trunc(float(_plain(value))))


def _single(value: Any) -> Single:
    with np.errstate(over="ignore"):
        return Single(np.float32(float(_plain(value))))


def _text(value: Any) -> str:
    if not isinstance(value, str | bytes):
        raise TypeError
    return value if isinstance(value, str) else value.decode()


def _several(convert: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    def convert_each(value: Any) -> tuple[Any, ...]:
        if isinstance(value, str):
            value = [word.strip("'\"") for word in value.strip("()[] ").replace(",", " ").split()]
        elif hasattr(value, "tolist"):
            value = value.tolist()
        return tuple(map(convert, value if isinstance(value, Iterable) else [value]))

    return convert_each


def _element_type(value: Any) -> ElementType:
    if not isinstance(value, int | np.integer) and not str(value).strip().isdigit():
        return ElementType.of(dtypes.parse(value))
    element = ElementType(value)
    if element not in onnx.TensorProto.DataType.values():
        raise ValueError
    if element and str(element) not in map(str, dtypes.ALL):
        raise UnsupportedError(f"{onnx.TensorProto.DataType.Name(element).lower()} is not a supported dtype.")
    return element


def _tensor_as_text(value: Any) -> str:
    if isinstance(value, str):
        value = array_text.parse(value) if ":" in value else float(value)
    elif isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    return array_text.of(dtypes.as_array(value, "It"))


_KINDS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "INT": (_whole_number, "a whole number"),
    "TRUNCATED": (_truncated, "a finite number"),
    "INTS": (_several(_whole_number), "a list of whole numbers"),
    "FLOAT": (_single, "a number"),
    "FLOATS": (_several(_single), "a list of numbers"),
    "STRING": (_text, "text"),
    "STRINGS": (_several(_text), "a list of words"),
    "DTYPE": (_element_type, "a dtype, such as float16"),
    "TENSOR": (_tensor_as_text, "a number, an array, or text such as int32:1:7"),
}
