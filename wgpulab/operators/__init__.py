"""The operators. Each lowers to its family's problem, and has a CPU reference of its own."""

import re
from typing import Any

from ..errors import UnsupportedError, unknown
from . import schemas
from .contract import ops as _contract
from .declarations import Op
from .reduce import reductions as _reductions
from .reduce import row_ops as _row_ops
from .scatter import ops as _scatter

OPS: dict[str, Op] = {
    op.name: op
    for op in sorted([*_row_ops.OPS, *_reductions.OPS, *_contract.OPS, *_scatter.OPS], key=lambda op: op.name)
}
_BY_LOWER_CASE = {name.lower(): op for name, op in OPS.items()}


def find(name: Any) -> Op:
    """The op with this name, in any case, with or without `ai.onnx.` before it."""
    key = re.sub(r"^ai\.onnx\.", "", str(name).strip().lower())
    if key in _BY_LOWER_CASE:
        return _BY_LOWER_CASE[key]
    for onnx_name in schemas.all_names():
        if onnx_name.lower() == key:
            raise UnsupportedError(f"wgpulab has no kernel for {onnx_name}. wl.ops() lists those it has.", "op")
    raise unknown("op", name, OPS)
