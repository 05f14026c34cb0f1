"""Arrays from numbers as people and files write them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.dtypes import Array, DType
from ..core.errors import InputError, brief
from . import bits

_HEX = re.compile(r"0x[0-9a-f]+")
_NUMBER = re.compile(
    r"[-+−]?((\d+(_\d+)*(\.\d*)?|\.\d+)(e[-+−]?\d+)?|nan|inf|infinity|∞)|true|false|0x[0-9a-f]+", re.IGNORECASE
)
_WORDS = {"true": "1", "false": "0", "∞": "inf", "+∞": "inf", "-∞": "-inf"}


def is_number(word: str) -> bool:
    """Whether `parse` takes the word for some dtype."""
    return bool(_NUMBER.fullmatch(word))


def parse(values: Sequence[Any], dtype: DType) -> Array:
    """A flat array from numbers or text: decimals, `nan`, `-Infinity`, `true`, or a bit pattern as `0x7fc00000`."""
    numbers: list[float] = []
    patterns: dict[int, int] = {}
    for position, value in enumerate(values):
        try:
            if isinstance(value, str):
                value = value.strip().lower().replace("−", "-")
                value = _WORDS.get(value, value)
                if _HEX.fullmatch(value):
                    patterns[position], value = _within(int(value, 16), 0, dtype.mask), 0
            numbers.append(float(value) if dtype.is_float else _within(_whole(value), *dtype.limits))
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"value {position}, {brief(value)}, is not a valid {dtype}", "inputs") from None
    array = bits.round_to(np.array(numbers), dtype) if dtype.is_float else np.array(numbers, dtype.numpy)
    bits.bits_of(array)[list(patterns)] = np.array(list(patterns.values()), dtype.unsigned)
    return array


def _whole(value: Any) -> int:
    if isinstance(value, str):
        return int(re.sub(r"(?<=\d)\.0*$", "", value))
    # Past 2^53 a float has already lost the integer's last digits.
    if isinstance(value, float) and not (value.is_integer() and abs(value) <= 2**53):
        raise ValueError
    return int(value)


def _within(number: int, low: int, high: int) -> int:
    if not low <= number <= high:
        raise ValueError
    return number


def to_texts(array: Array) -> list[str]:
    """Text that `parse` reads back bit for bit. A NaN with a sign or a payload is written as its bits."""
    flat = array.reshape(-1)
    texts = [bits.to_text(flat[index : index + 1].reshape(())) for index in range(flat.size)]
    for index in np.flatnonzero(bits.is_nan(flat)):
        if flat[index : index + 1].tobytes() != np.array([np.nan]).astype(flat.dtype).tobytes():
            texts[index] = hex(bits.bits_of(flat)[index])
    return texts
