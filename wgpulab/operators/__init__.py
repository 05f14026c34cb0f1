"""The operators. Each lowers to its family's problem, and has a CPU reference of its own."""

import importlib
import pkgutil
import re
from typing import Any

from ..errors import UnsupportedError, unknown
from . import schemas
from .declarations import Op

# Each subpackage is a family, and lists its ops in OPS.
_FAMILIES = [
    importlib.import_module(f".{each.name}", __name__) for each in pkgutil.iter_modules(__path__) if each.ispkg
]
OPS: dict[str, Op] = dict(sorted((op.name, op) for family in _FAMILIES for op in family.OPS))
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
