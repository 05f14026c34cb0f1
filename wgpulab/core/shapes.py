"""Shapes, axes and strides."""

import math
import operator
import re
from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from typing import Any, TypeAlias

from .errors import InputError, brief

Shape: TypeAlias = tuple[int, ...]

MAX_RANK = 32
# Shaders index with u32, and need room above the last element for a loop's final step.
MAX_ELEMENTS = 2**31 - 1
MAX_BYTES = 2**31

_LONGEST_SPEC = 1024  # characters or sizes; more is surely a tensor given by mistake
_TIMES = re.compile(r"[x×✕*]")
_INNERMOST = re.compile(r"[(\[][^()\[\]]*[)\]]")


def parse(spec: Any) -> Shape:
    """A shape from integers, or from text such as `2x3`, `2, 3`, `(2,3)`, `[2 3]`, `()` or `scalar`."""
    try:
        if isinstance(spec, Sized) and getattr(spec, "shape", None) != () and len(spec) > _LONGEST_SPEC:
            raise ValueError
        if isinstance(spec, str):
            shape = _from_text(spec)
        elif isinstance(spec, Set | Mapping | bytes):
            raise TypeError
        else:
            shape = tuple(map(operator.index, spec if isinstance(spec, Iterable) else [spec]))
    except (TypeError, ValueError):
        raise InputError(
            f"{brief(spec)} is not a shape. Write whole numbers, as in 4x1025, or () for a scalar.", "shape"
        ) from None
    if any(size < 0 for size in shape):
        raise InputError(f"Shape {brief(shape)} has a negative dimension.", "shape")
    check_size(shape)
    return shape


def _from_text(text: str) -> Shape:
    text = text.strip().lower().removeprefix("torch.size")
    if not text:
        raise ValueError
    for brackets in ("()", "[]"):
        if text[:1] + text[-1:] == brackets:
            text = text[1:-1].strip()
    if text in ("", "scalar"):
        return ()
    # One kind of separator only, so that 4x1,500 does not pass for three sizes.
    sizes = _TIMES.split(text) if _TIMES.search(text) else text.removesuffix(",").split("," if "," in text else None)
    # A leading zero is a thousands separator misread: 1,024 is not (1, 24).
    if any(re.fullmatch(r"0\d+", size.strip()) for size in sizes):
        raise ValueError
    return tuple(map(int, sizes))


def parse_several(spec: Any) -> tuple[Shape, ...]:
    """One shape, or one for each input: a list of shapes, that list as text, or text with `;` between them."""
    if isinstance(spec, str):
        listed = _INNERMOST.findall(spec)
        if listed and re.sub(r"[\s,]", "", _INNERMOST.sub("", spec)) in ("", "[]", "()"):
            return tuple(map(parse, listed))
        return tuple(map(parse, spec.split(";")))
    if isinstance(spec, list | tuple) and spec and all(isinstance(s, list | tuple | str) for s in spec):
        return tuple(map(parse, spec))
    return (parse(spec),)


def to_text(shape: Shape) -> str:
    return "x".join(map(str, shape)) or "scalar"


def check_size(shape: Shape, element_bytes: int = 1) -> None:
    """Refuse a tensor that is too large, before anything is allocated for it."""
    if len(shape) > MAX_RANK:
        raise InputError(f"Rank {len(shape)} is over the limit of {MAX_RANK}.", "shape")
    # Zeros are left out, since reducing an empty axis away leaves all the others.
    count = math.prod(size for size in shape if size)
    if count > MAX_ELEMENTS or count * element_bytes > MAX_BYTES:
        raise InputError(
            f"Shape {brief(shape)} is too large: a tensor is limited to 2 GiB and {MAX_ELEMENTS:,} elements.", "shape"
        )


def normalize_axis(axis: int, rank: int, field: str = "axis") -> int:
    if -rank <= axis < rank:
        return axis % rank
    allowed = f"it must be from {-rank} to {rank - 1}" if rank else "a scalar has no axes"
    raise InputError(f"Axis {axis} is out of range for an input of rank {rank}: {allowed}.", field)


def strides(shape: Sequence[int]) -> Shape:
    """Row-major strides, in elements."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def round_up(size: int, alignment: int) -> int:
    return ceil_div(size, alignment) * alignment


def power_of_two_above(number: int) -> int:
    """The least power of two that is at least `number`."""
    return 1 << max(number - 1, 0).bit_length()
