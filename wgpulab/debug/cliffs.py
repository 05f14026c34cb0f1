"""The shapes at which kernels tend to break, as far as an op takes them."""

from collections.abc import Mapping
from functools import lru_cache

from ..check.arguments import make_case
from ..core import shapes
from ..core.errors import Error
from ..ops.spec.op import Op

CLIFFS = {
    "scalar": "()",
    "empty": "0x4",
    "1023": "4x1023",
    "1025": "4x1025",
    "rank 5": "2x3x2x3x4",
    "rank 8": "2x1x2x1x2x3x2x4",
}


@lru_cache(maxsize=512)
def cliffs_of(op: Op) -> Mapping[str, str]:
    """An op that needs its own rank, as Conv does, gets its example with an empty first or a long last axis."""
    if not op.is_in_onnx:
        return CLIFFS
    example = shapes.parse_several(op.example_shape)[0]
    fallbacks = {"empty": (0, *example[1:]), "1023": (*example[:-1], 1023), "1025": (*example[:-1], 1025)}
    found = {}
    for name, usual in CLIFFS.items():
        options = [usual, *([shapes.to_text(fallbacks[name])] if name in fallbacks else [])]
        if fitting := next((shape for shape in options if _takes(op, shape)), None):
            found[name] = fitting
    return found


def _takes(op: Op, shape: str) -> bool:
    try:
        op.validate(make_case(op.key, [], {"shape": shape}).node)
    except Error:
        return False
    return True
