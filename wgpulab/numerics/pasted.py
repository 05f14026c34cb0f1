"""An array from what NumPy, PyTorch, Python or JSON prints, or from rows of numbers. Nothing is evaluated."""

import math
import re
from collections.abc import Sequence

import numpy as np

from ..core import dtypes, shapes
from ..core.dtypes import Array, DType
from ..core.errors import InputError, brief
from ..core.shapes import Shape
from . import bits, tables, values

MAX_CHARACTERS = 2**24

_CALL = re.compile(r"(?:\w+\.)?(?:array|tensor)\((.*)\)", re.DOTALL | re.IGNORECASE)
_KEYWORD = re.compile(r",\s*(\w+)\s*=")
_TYPED_SCALAR = re.compile(r"\b(?:np|numpy)\.(\w+)\(([^()]*)\)")
_SPELLINGS = re.compile(r"""\bfloat\(([^()]*)\)|\b(?:np|numpy|math|torch)\.(nan|inf|true|false)_?\b""", re.I)
_PARENTHESES_AS_BRACKETS = str.maketrans("()", "[]")


def looks_like_numbers(text: str) -> bool:
    return bool(re.search(r"[\d\[(]|\b(nan|inf|infinity|true|false)\b", text, re.IGNORECASE))


def parse(text: str, dtype: DType | None = None, allowed: Sequence[DType] = dtypes.ALL, is_file: bool = False) -> Array:
    """The dtype is the one that the text states, else `dtype`, else the likeliest of those `allowed`."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{len(text):,} characters are over the limit of {MAX_CHARACTERS:,}; use a .npy file")
    if re.search(r"(\.\.\.|…)", re.sub(r"(?m)^#.*", "", text)):
        raise InputError("'...' stands for values that were not printed; print x.tolist(), or use a .npy file")
    body, keywords = _unwrap(text)
    if body.lstrip().startswith(("[", "(")):
        words, shape = _nested(_bracketed(body.strip().lower()))
    else:
        words, shape = _rows(body, is_file)
    if not words and (stated_shape := keywords.get("shape", keywords.get("size"))):
        shape = shapes.parse(stated_shape)
        if math.prod(shape):
            raise InputError(f"shape {shape} needs {math.prod(shape)} values, but there are none")
    if "dtype" in keywords:
        dtype = dtypes.parse(keywords["dtype"])
    return (values.parse(words, dtype) if dtype else _in_likeliest_dtype(words, allowed)).reshape(shape)


def _unwrap(text: str) -> tuple[str, dict[str, str]]:
    """The text with plain values, and the keywords of an `array(...)` around them."""
    keywords = {}
    if call := _CALL.fullmatch(text.strip()):
        text, *pairs = _KEYWORD.split(call[1].lower())
        keywords = dict(zip(pairs[::2], pairs[1::2], strict=True))
    if types := {name for name, _ in _TYPED_SCALAR.findall(text)}:
        if len(types) > 1:
            raise InputError(f"the values have several dtypes: {brief(sorted(types))}")
        keywords.setdefault("dtype", *types)
    text = _SPELLINGS.sub(lambda match: match[1] or match[2] or "", _TYPED_SCALAR.sub(r"\2", text))
    return text, keywords


def _bracketed(text: str) -> str:
    """Rewrite the text with square brackets only, and put an outer pair around rows that lack one."""
    if re.fullmatch(r"\[[^\[\]]*;[^\[\]]*\]", text) and _are_rows(text):
        text = text.replace(";", "][")
    if re.fullmatch(r"(\[[^\[\]]*\][\s,;]*){2,}", text):
        return f"[{text.replace(';', ',')}]"
    return text.translate(_PARENTHESES_AS_BRACKETS)


def _are_rows(line: str) -> bool:
    """Whether semicolons end rows, as in MATLAB's `1 2; 3 4`, rather than stand between values."""
    return ";" in line and bool(re.search(r"[\w.],? +[-+−.\w]", line))


def _words(text: str) -> list[str]:
    # Commas, or else spaces: 1,5 2,5 must not pass for four values.
    separator = "," if "," in text else None
    return [word.strip().strip("'\"") for word in text.removesuffix(",").split(separator)]


def _rows(text: str, is_file: bool) -> tuple[list[str], Shape]:
    if not is_file and "\n" not in text.strip():
        if _are_rows(text):
            text = text.replace(";", "\n")
        elif ";" in text and "," in text and '"' not in text:
            raise InputError("it may be rows, or have decimal commas. Put rows on lines, or use decimal points")
    rows = tables.read(text, is_file)
    words = [word.lower() for row in rows for word in row]
    return words, (len(rows), len(rows[0])) if len(rows) > 1 else ((len(words),) if len(words) > 1 else ())


def _nested(text: str) -> tuple[list[str], Shape]:
    words: list[str] = []
    open_lists: list[list[Shape]] = [[]]  # for each, the shapes of its items so far
    for match in re.finditer(r"\[([^\[\]]*)\]|[^,\s]", text):
        if match[1] is not None:
            words += (row := _words(match[1].strip()))
            open_lists[-1].append((len(row),))
        elif match[0] == "[":
            open_lists.append([])
            if len(open_lists) > shapes.MAX_RANK:
                raise InputError(f"the brackets are nested deeper than the highest rank, {shapes.MAX_RANK}")
        elif match[0] == "]" and len(open_lists) > 1:
            items = open_lists.pop()
            if other := next((shape for shape in items if shape != items[0]), None):
                raise InputError(f"the rows differ in shape: {items[0]} and {other}")
            open_lists[-1].append((len(items), *items[0]))
        else:
            raise InputError(f"the brackets do not nest evenly near {brief(text[match.start() :][:20])}")
    if len(open_lists) > 1 or len(open_lists[0]) > 1:
        raise InputError("one pair of brackets must enclose all the values")
    return words, open_lists[0][0]


def _in_likeliest_dtype(words: Sequence[str], allowed: Sequence[DType]) -> Array:
    likely = [dtypes.FLOAT32, dtypes.INT64, dtypes.INT32, *allowed]
    if words and all(word in ("true", "false") for word in words):
        likely.insert(0, dtypes.BOOL)
    elif words and all(word.lstrip("+-−").isdigit() and word not in ("-0", "−0") for word in words):
        likely.insert(0, dtypes.INT64)
    dtype = next((each for each in likely if each in allowed), likely[0])
    array = values.parse(words, dtype)
    if dtype == dtypes.FLOAT32:
        _refuse_other_widths(words, array)
    return array


def _refuse_other_widths(words: Sequence[str], singles: Array) -> None:
    """float32 was only a guess, so it must not turn a value into another."""
    is_hex = np.array([word.startswith("0x") for word in words], bool)
    doubles = values.parse(words, dtypes.FLOAT64)
    lost = (np.isinf(singles) != np.isinf(doubles)) | (bits.magnitude_bits(singles) == 0) & (doubles != 0)
    for position in np.flatnonzero(lost | is_hex).tolist():
        if not is_hex[position] or len(words[position]) != len("0x7fc00000"):
            raise InputError(f"value {position}, {brief(words[position])}, is not a float32; state the dtype")
